"""Fine-tuning under the defaults: what held-out rows choose, and what it gains."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss

from skcrbm import (
    ClassificationRBM,
    DeepBeliefClassifier,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
)
from skcrbm._network.fine_tuning import FineTuningSettings
from skcrbm._network.penalty_path import PENALTIES, path_stages


@pytest.fixture(scope="module")
def distracted():
    """Most columns share a factor that says nothing of the target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12))
    X[:, 2:] += 3 * rng.normal(size=(3000, 1))
    return X, X[:, 0] - X[:, 1] + rng.normal(0, 0.3, 3000)


@pytest.mark.parametrize("solver", ["scg", "lbfgs"])
def test_it_repairs_a_generative_start(distracted, solver):
    X, y = distracted[0], distracted[1] > 0
    tuned = PretrainedMLPClassifier(alpha=1, solver=solver, random_state=0)
    unfolded = clone(tuned).set_params(max_iter=0)
    after, before = (
        log_loss(y[600:], m.fit(X[:600], y[:600]).predict_proba(X[600:]))
        for m in (tuned, unfolded)
    )
    assert after < 0.75 * before
    assert_allclose(tuned.held_out_losses_, [before, after], rtol=0.35)
    assert (tuned.alpha_, tuned.n_iter_) == (1, tuned.max_iter_)
    assert tuned.group_lasso_ == tuned.weight_decay_ > 0
    assert unfolded.held_out_losses_ is None


def test_it_repairs_a_regressor_too(distracted):
    X, y = distracted
    after, before = (
        PretrainedMLPRegressor(alpha=1, max_iter=n, random_state=0)
        .fit(X[:600], y[:600])
        .score(X[600:], y[600:])
        for n in ("auto", 0)
    )
    assert 1 - after < 0.75 * (1 - before)


def test_where_it_does_not_pay_the_unfolded_network_is_kept(distracted):
    X, y = distracted[0][:300], distracted[1][:300] > 0
    # Three iterations cannot recover from shrinking.
    tuned, unfolded = (
        PretrainedMLPClassifier(max_iter=n, random_state=0).fit(X, y) for n in (3, 0)
    )
    assert_array_equal(tuned.predict_proba(X), unfolded.predict_proba(X))
    assert (tuned.max_iter_, tuned.n_iter_, len(tuned.loss_curve_)) == (0, 3, 3)
    assert tuned.held_out_losses_[0] == tuned.held_out_losses_[1]


def test_typed_penalties_and_iterations_repeat_a_choice(distracted):
    X, y = distracted[0][:300], distracted[1][:300] > 0
    model = PretrainedMLPClassifier(16, alpha=1, random_state=0).fit(X, y)
    chosen = {n: getattr(model, f"{n}_") for n in (*PENALTIES, "max_iter")}
    typed = clone(model).set_params(**chosen).fit(X, y)
    assert model.max_iter_ > 25
    assert_array_equal(typed.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("max_iter", "decay", "free", "expected"),
    [
        (40, 0, PENALTIES, [(25, 8, 8), (12, 4, 4), (3, 2, 2)]),
        (100, 3, ["group_lasso"], [(25, 8, 8), (12, 4, 4), (12, 3, 3)]),
        (100, 3, [], [(25, 8, 0), (12, 4, 0), (63, 3, 0)]),
        (30, 3, [], [(30, 3, 0)]),
        (100, 50, ["group_lasso"], [(25, 50, 8)]),
        (1000, 0, [], [(1000, 0, 0)]),
    ],
)
def test_a_path_ends_at_a_typed_penalty(max_iter, decay, free, expected):
    settings = FineTuningSettings("scg", max_iter, decay, np.dtype(float))
    stages = path_stages(settings, frozenset(free), 8, 100)
    assert [(s.max_iter, s.weight_decay, s.group_lasso) for s in stages] == expected


@pytest.mark.parametrize("kind", [ClassificationRBM, DeepBeliefClassifier])
def test_a_column_that_was_constant_has_no_effect(wine, kind):
    X, y = wine
    model = kind(alpha=0.1, random_state=0).fit(np.c_[X, np.full(178, 5)], y)
    same, other = (model.predict_proba(np.c_[X, np.full(178, v)]) for v in (5, 5000))
    assert_allclose(other, same, atol=1e-9)


def test_wide_data_finds_its_few_telling_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 260))
    y = 1.5 * X[:, 7] + rng.logistic(size=3000) > 0
    rbm = ClassificationRBM(32, random_state=0).fit(X[:800], y[:800])
    assert rbm.group_lasso_ > 0
    assert log_loss(y[800:], rbm.predict_proba(X[800:])) < 0.65
