"""The associative deep belief network."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._checks import layer_seeds
from .._constructors import ESTIMATOR
from .._rows.statistics import ColumnStatistics
from .._typing import ClassWeight, Scalar
from .base_classifier import BaseClassifier, ClassSamplerMixin
from .base_network import BaseNetwork
from .base_rbm import BaseRBM
from .base_transformer import BaseRBMTransformer
from .classification_rbm import ClassificationRBM
from .inner_rbms import sample_stack
from .templates import layer_rbms


@dataclass(**ESTIMATOR)
class DeepBeliefClassifier(ClassSamplerMixin, BaseClassifier, BaseNetwork):
    """An associative deep belief network: a classification RBM on plain RBMs.

    Mean activations pass up through the plain layers, and the top RBM classifies them
    by its exact posterior. Fine-tuning lowers that posterior's log loss in every layer.
    ``sample`` goes from the top RBM down, through ``rbms_`` as they were pretrained.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or None, default=None
        The units of each layer, bottom first. None gives two layers, or one for each
        RBM that ``rbm`` lists, with their own ``n_components``.
    alpha : float in [0, 1] or None, default=None
        The generative share of the top RBM's objective. None takes that of ``rbm``.
        Unlike ``MLPClassifier``'s ``alpha`` it is no L2 penalty.
    rbm : estimator, list of estimators or None, default=None
        A template, or one for each layer, as in ``PretrainedMLPClassifier``.
    solver : {"scg", "lbfgs", "adam"}, default="scg"
        The solver of fine-tuning, as in ``PretrainedMLPClassifier``.
    max_iter : int or "auto", default="auto"
        The most iterations of fine-tuning, or Adam's epochs. 0 keeps the stack as it
        was pretrained. "auto" is as in ``PretrainedMLPClassifier``.
    weight_decay, group_lasso, shrink, linear_score, calibrate, early_stopping
        For fine-tuning, as in ``PretrainedMLPClassifier``.
    learning_rate, batch_size
        Likewise.
    input_dropout, hidden_dropout, validation_fraction, n_iter_no_change, tol, max_time
        Likewise.
    class_weight, unlabeled, categorical_features, n_bins, monotonic_cst, time_column
        Likewise.
    verbose, random_state
        Likewise.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    rbms_ : list of estimators
        The fitted RBMs, bottom first, before fine-tuning.
    coefs_ : list of ndarray
        The weights that classify: each layer's ``components_.T``, and last the top
        one's ``label_components_``, after fine-tuning.
    intercepts_ : list of ndarray
        Likewise each ``intercept_hidden_``, and last ``intercept_label_``.

    Notes
    -----
    The curves, the resolved settings and the other attributes are those of
    ``PretrainedMLPClassifier``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import DeepBeliefClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = DeepBeliefClassifier((32, 16), random_state=0).fit(X[::2], y[::2])
    >>> [type(rbm).__name__ for rbm in model.rbms_]
    ['BernoulliRBMTransformer', 'ClassificationRBM']
    """

    _associative = True
    _default_template = ClassificationRBM

    _: KW_ONLY
    class_weight: ClassWeight = None
    unlabeled: Scalar | None = None

    def _sample(self, n_samples: int, y: Any, random_state: Any, **chain: Any) -> Any:
        return sample_stack(self.rbms_, n_samples, y, random_state, **chain)

    def _layer_rbms(
        self, sizes: Sequence[int | None], statistics: ColumnStatistics, seed: int
    ) -> list[Any]:
        kinds: list[type[BaseRBM]] = [BaseRBMTransformer] * (len(sizes) - 1)
        seeds = layer_seeds(self.random_state, len(sizes))
        reason = "In this layer of a deep belief network"
        rbms = layer_rbms(
            self, sizes, [*kinds, ClassificationRBM], seeds, statistics, reason
        )
        self._hand_down(rbms, reason)
        return rbms
