"""Restricted Boltzmann machines, and networks unfolded from them, for scikit-learn."""

from ._constructors import finish_constructors as _finish_constructors
from ._estimators.belief_classifier import DeepBeliefClassifier
from ._estimators.belief_transformer import DeepBeliefTransformer
from ._estimators.bernoulli_rbm import BernoulliRBMTransformer
from ._estimators.classification_cv import ClassificationRBMCV
from ._estimators.classification_rbm import ClassificationRBM
from ._estimators.gaussian_rbm import GaussianRBMTransformer
from ._estimators.imputer import RBMImputer
from ._estimators.outlier_detector import RBMOutlierDetector
from ._estimators.per_class import PerClassRBMClassifier
from ._estimators.pretrained_mlp import PretrainedMLPClassifier
from ._estimators.pretrained_regressor import PretrainedMLPRegressor
from ._estimators.regression_cv import RegressionRBMCV
from ._estimators.regression_rbm import RegressionRBM
from ._estimators.tabular_rbm import TabularRBM
from ._versions import show_versions

__version__ = "0.4.0"
__all__ = [
    "BernoulliRBMTransformer",
    "ClassificationRBM",
    "ClassificationRBMCV",
    "DeepBeliefClassifier",
    "DeepBeliefTransformer",
    "GaussianRBMTransformer",
    "PerClassRBMClassifier",
    "PretrainedMLPClassifier",
    "PretrainedMLPRegressor",
    "RBMImputer",
    "RBMOutlierDetector",
    "RegressionRBM",
    "RegressionRBMCV",
    "TabularRBM",
    "show_versions",
]

# Pickles then name the public path, and survive any move of the private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__

_finish_constructors(globals()[name] for name in __all__)
