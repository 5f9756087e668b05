"""Any parameter may change between two calls."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from cases import ONE_OF_EACH, hybrid, plain, regressor, tabular
from sklearn.base import clone, is_regressor

CHANGES = {
    "n_components": 7,
    "alpha": 1,
    "categorical_features": [0],
    "n_bins": 3,
    "n_target_bins": 2,
    "visible_units": "bernoulli",
    "gaussian": "hidden",
    "learn_variance": False,
    "sampler": "other",
    "n_gibbs_steps": 5,
    "solver": "sgd",
    "learning_rate": 0.004,
    "learning_rate_schedule": "linear",
    "average": False,
    "momentum": 0.5,
    "weight_decay": 0.3,
    "group_lasso": 0.05,
    "input_dropout": 0.7,
    "linear_score": True,
    "monotonic_cst": [0, 0, 0, 0, 0, -1],
    "sparsity_target": 0.4,
    "batch_size": 7,
    "max_iter": 1,
    "shuffle": False,
    "centering": False,
    "early_stopping": True,
    "dtype": "float32",
    "random_state": 1,
    "class_weight": {0: 5},
    "unlabeled": 2,
}
# They say where a model starts or ends, what is shown, or how another parameter acts.
OTHERS = {"init", "warm_start", "verbose", "sparsity_strength", "unlabeled_weight"}
OTHERS |= {"validation_fraction", "n_iter_no_change", "tol", "calibrate", "time_column"}
MODELS = [
    hybrid(),
    plain(),
    ONE_OF_EACH["bernoulli"],
    regressor(n_bins=None),
    tabular(),
]


@pytest.mark.parametrize("template", MODELS, ids=lambda model: type(model).__name__)
def test_a_change_takes_effect_or_is_refused_by_name(template, mixed):
    if is_regressor(template):
        mixed = mixed[0], mixed[0][:, -1]
    fitted = clone(template).set_params(warm_start=True).fit(*mixed)
    unchanged = deepcopy(fitted).fit(*mixed).components_
    for name in sorted(template.get_params().keys() - OTHERS):
        value = (
            {"cd": "pcd", "pcd": "cd"}[fitted.sampler]
            if name == "sampler"
            else CHANGES[name]
        )
        model = deepcopy(fitted).set_params(**{name: value})
        before, refusal = pickle.dumps(model), ""
        try:
            model.fit(*mixed)
        except ValueError as error:
            refusal = str(error)
        if refusal:
            assert name in refusal
            assert pickle.dumps(model) == before
        else:
            assert np.isfinite(model.transform(mixed[0])).all()
            assert not np.array_equal(model.components_, unchanged), name


@pytest.mark.parametrize("alphas", [(0, 1), (1, 0), (0, 0.1)])
def test_variances_come_and_go_with_alpha(wine, alphas):
    model = hybrid(warm_start=True, max_iter=30)
    for alpha in alphas:
        model.set_params(alpha=alpha).fit(*wine)
    assert model.learn_variance_ == bool(alphas[1])
    assert model.score(*wine) > 0.85


def test_a_stream_may_leave_the_unit_range(digits):
    X, y = digits[0][:600] / 16, digits[1][:600]
    model = hybrid(alpha=0.1, n_components=32)
    for _ in range(8):
        model.partial_fit(X, y, classes=range(10))
    before, X[0, 20] = model.score(X, y), 1.01
    assert model.partial_fit(X, y).score(X, y) > before - 0.05
    assert model.visible_units_[20] == "gaussian"
