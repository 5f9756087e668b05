"""A monotone constraint holds exactly, even against the data."""

import numpy as np
import pandas as pd
import pytest
from cases import TYPED_TUNING, hybrid, network, plain, regressor, search
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss

from skcrbm import (
    ClassificationRBM,
    DeepBeliefClassifier,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
    RegressionRBM,
    RegressionRBMCV,
)

FAST = {"max_iter": 8, "learning_rate": 0.05, "dtype": "float32"}
MODELS = {
    "rbm": hybrid(**FAST),
    "compiled": hybrid(alpha=0, n_bins=8, **FAST),
    "sgd": hybrid(alpha=0, solver="sgd", momentum=0, weight_decay=0, **FAST),
    "untrained": hybrid(max_iter=0, n_bins=8),
    "search": search(rbm=hybrid(**FAST)),
    "network": network(rbm=hybrid(**FAST), n_bins=8, shrink=0.1, max_iter=30),
    "unfolded search": network(
        rbm=search(rbm=hybrid(n_components=5, **FAST)), max_iter=0
    ),
    "deep": network(hidden_layer_sizes=(5, 4), solver="lbfgs", max_iter=30),
    "adam": network(solver="adam", learning_rate=0.1, pretraining=None, n_bins=8),
    "frozen hidden": network(
        rbm=plain(), pretraining="unsupervised", freeze_hidden=True, group_lasso=0
    ),
    "belief": DeepBeliefClassifier(rbm=hybrid(**FAST), max_iter=20, **TYPED_TUNING),
    "regressor": regressor(**FAST),
    "regressor search": RegressionRBMCV(regressor(alpha=0, **FAST), cv=2),
    "ordinal": PretrainedMLPRegressor(
        rbm=regressor(**FAST), max_iter=30, **TYPED_TUNING
    ),
    "linear": PretrainedMLPRegressor(6, rbm=regressor(**FAST), max_iter=30),
}
SIGNS = {"wave": 1, "against": -1, "flag": 1}
SWEEP = np.r_[-1e6, -50, np.linspace(-4, 4, 81), 50, 1e6]


def table(seed, n_rows=300):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["wave", "against", "free"])
    X["free"] += X["wave"]
    X["flag"] = rng.integers(2, size=n_rows).astype(float)
    X["job"] = rng.choice(list("abc"), n_rows)
    y = np.sin(3 * X["wave"]) + X["against"] * (X["job"] != "a") - X["flag"] + X["free"]
    y[0] = 12
    X.loc[::9, ["free", "against"]] = np.nan
    return X, y


def assert_monotone(model, X):
    rows = X.iloc[np.repeat(np.arange(20), len(SWEEP))].copy()
    rows.iloc[: 3 * len(SWEEP), :4] = np.nan
    for column, sign in SIGNS.items():
        swept = rows.assign(**{column: np.tile(SWEEP, 20)})
        if not is_regressor(model):
            answers = model.decision_function(swept)
        elif hasattr(model, "predict_quantiles"):
            quantiles = model.predict(swept, quantiles=[0.02, 0.3, 0.5, 0.9, 0.999])
            answers = np.column_stack([model.predict(swept), quantiles])
        else:
            answers = model.predict(swept)
        steps = sign * np.diff(answers.reshape(20, len(SWEEP), -1), axis=1)
        assert steps.min() > -1e-9, column


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", MODELS)
def test_no_step_goes_the_wrong_way(name, seed):
    X, y = table(seed)
    model = clone(MODELS[name]).set_params(monotonic_cst=SIGNS, random_state=seed)
    assert_monotone(model.fit(X, y if is_regressor(model) else y > 0), X)


def test_without_a_constraint_the_sweep_finds_such_a_step():
    X, y = table(0)
    with pytest.raises(AssertionError):
        assert_monotone(clone(MODELS["network"]).fit(X, y > 0), X)


def test_it_holds_in_a_stream_a_template_and_a_frozen_rbm():
    X, y = table(0)
    rbm = hybrid(n_bins=8, monotonic_cst=[1, -1, 0, 1, 0], **FAST)
    assert_monotone(network(rbm=rbm).fit(X, y > 0), X)
    for start in range(0, 300, 50):
        rbm.partial_fit(X[start : start + 50], y[start : start + 50] > 0, [False, True])
    assert_monotone(rbm, X)
    assert_monotone(network(rbm=FrozenEstimator(rbm)).fit(X, y > 0), X)
    free = FrozenEstimator(hybrid().fit(X, y > 0))
    with pytest.raises(ValueError, match="fitted with this monotonic_cst"):
        network(rbm=free, monotonic_cst=SIGNS).fit(X, y > 0)


@pytest.mark.parametrize("kind", [PretrainedMLPClassifier, PretrainedMLPRegressor])
def test_a_true_constraint_costs_little(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = (X[:, 0] > 0.5) * 2 - X[:, 1] * (X[:, 2] > 0) + rng.normal(0, 0.5, 4000)
    template = (RegressionRBM if is_regressor(kind()) else ClassificationRBM)(
        64, group_lasso=0
    )
    losses = []
    for signs in None, [1, -1, 0]:
        model = kind(rbm=template, monotonic_cst=signs, random_state=0)
        if is_regressor(model):
            errors = model.fit(X[:1000], y[:1000]).predict(X[1000:]) - y[1000:]
            losses.append(errors.std() / y.std())
        else:
            model.fit(X[:1000], y[:1000] > 0.5)
            losses.append(log_loss(y[1000:] > 0.5, model.predict_proba(X[1000:])))
    assert losses[1] < losses[0] + 0.005


@pytest.mark.parametrize("make", [hybrid, search, network])
def test_what_cannot_be_kept_is_refused_by_name(make):
    X, y = table(0, 60)
    for signs, labels, cause in [
        ({"job": 1}, y > 0, "'job', which is a category"),
        ({"wave": 1}, np.digitize(y, [-1, 1]), "y has 3 classes"),
        ({"wage": 1}, y > 0, r"\['wage'\]"),
        ({"wave": 2}, y > 0, "'wave' has 2"),
        ([1, 0], y > 0, "each of the 5 columns"),
        ("up", y > 0, "each of the 5 columns"),
    ]:
        with pytest.raises(ValueError, match=f"monotonic_cst.*{cause}"):
            make(monotonic_cst=signs).fit(X, labels)
