"""Small estimators, which between them take every path of training."""

import pytest

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    DeepBeliefTransformer,
    GaussianRBMTransformer,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
    RBMImputer,
)

SMALL = {"n_components": 6, "max_iter": 2, "batch_size": 32, "dtype": "float64"}
SEED = {"random_state": 0}


def hybrid(**settings):
    return ClassificationRBM(**{"alpha": 0.3} | SMALL | SEED | settings)


def plain(**settings):
    return GaussianRBMTransformer(**{"gaussian": "auto"} | SMALL | SEED | settings)


def network(**settings):
    return PretrainedMLPClassifier(**{"rbm": hybrid(), "max_iter": 3} | SEED | settings)


ONE_OF_EACH = {
    "bernoulli": BernoulliRBMTransformer(**SMALL, **SEED),
    "gaussian": plain(),
    "hybrid": hybrid(),
    "network": network(),
    "stack": DeepBeliefTransformer(rbm=plain(), **SEED),
    "belief": DeepBeliefClassifier(rbm=hybrid(), max_iter=3, **SEED),
    "per_class": PerClassRBMClassifier(plain(), **SEED),
    "imputer": RBMImputer(plain(), max_iter=2, add_indicator=True, **SEED),
}
EVERY_PATH = ONE_OF_EACH | {
    "sgd": BernoulliRBMTransformer(**SMALL, solver="sgd", momentum=0, **SEED),
    "gaussian_hidden": plain(gaussian="hidden", sampler="pcd"),
    "stopping": plain(early_stopping=True),
    "discriminative": hybrid(alpha=0, class_weight="balanced", early_stopping=True),
    "persistent": hybrid(sampler="pcd", n_gibbs_steps=2, sparsity_target=0.1),
    "unlabelled": hybrid(unlabeled=2),
    "lbfgs": network(solver="lbfgs", freeze_hidden=True),
    "adam": network(hidden_layer_sizes=(5, 4), solver="adam"),
    "random_start": network(pretraining=None),
}
ROW_METHODS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "transform",
    "score_samples",
    "free_energy",
    "reconstruction_error",
]

each_estimator = pytest.mark.parametrize(
    "template", ONE_OF_EACH.values(), ids=ONE_OF_EACH
)
each_path = pytest.mark.parametrize("template", EVERY_PATH.values(), ids=EVERY_PATH)


def outputs(model, X):
    """What every deterministic method of the model makes of X."""
    return {
        name: getattr(model, name)(X) for name in ROW_METHODS if hasattr(model, name)
    }


def main_output(model, X):
    return (getattr(model, "predict_proba", None) or model.transform)(X)
