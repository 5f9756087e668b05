"""The ridge regression whose prediction an RBM gets, and folds into its weights."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

from skcrbm import ClassificationRBM, RegressionRBM
from skcrbm._kernels.random import Generator
from skcrbm._rbm.batch import Batch
from skcrbm._rbm.energy import RBM, fold_score
from skcrbm._rbm.gradient import Objective, Workspace, loss_gradient
from skcrbm._rbm.parameters import Layer, RBMParameters
from skcrbm._rows.ridge import choose_penalties, ridge
from skcrbm._rows.rows import Rows
from skcrbm._rows.unit_choice import choose_scaling
from skcrbm._tuning.design import Design


def rows_of(X, weights):
    return Rows(X, np.arange(len(weights)), np.zeros(len(weights), int), weights)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_it_is_a_weighted_ridge_on_standardised_columns(container):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3)) * [1, 50, 2] + [0, 0, 1e9]
    y, weights = rng.normal(size=(80, 2)), rng.uniform(1, 3, 80)
    rows = rows_of(container(X), weights)
    design = Design.of(rows.statistics, np.zeros(3, bool))
    model = ridge(design.moments(rows, y), np.full(3, 5.0))
    Z = (X - X.mean(axis=0)) / np.sqrt(rows.statistics.variance)
    expected = Ridge(5.0).fit(Z, y, weights).predict(Z)
    assert_allclose(design.predictions(rows, model), expected, atol=1e-6)
    layer = design.of_units(model, rows.statistics.mean)
    assert_allclose(X @ layer.weights + layer.bias, expected, atol=1e-6)


def test_the_evidence_switches_idle_columns_off():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 30))
    y = (X[:, :1] + rng.normal(size=(400, 1))) / np.sqrt(2)
    rows = rows_of(X, np.ones(400))
    design = Design.of(rows.statistics, np.zeros(30, bool))
    penalties = choose_penalties(design.moments(rows, y), design.groups, design.kinds)
    assert penalties[0] < 4
    assert np.median(penalties[1:]) > 200


def test_few_rows_show_the_difference_of_two_very_near_copies():
    rng = np.random.default_rng(0)
    common, own = rng.normal(size=(2, 3200))
    X = np.column_stack([common, common + own / 20, rng.normal(size=(3200, 3))])
    truth = expit(3 * own)
    y = rng.random(3200) < truth
    found = ClassificationRBM(random_state=0).fit(X[:200], y[:200]).predict_proba(X)
    assert log_loss(y[200:], found[200:]) < log_loss(y[200:], truth[200:]) + 0.1


@pytest.mark.parametrize("alpha", [0, 0.4])
def test_the_gradient_of_the_score_weights(alpha):
    """The first term sees the rows' own scores, and the second the folded weights."""
    rng = np.random.default_rng(0)
    X, scores = rng.integers(2, size=(6, 4)).astype(float), rng.normal(size=(6, 2))
    batch = Batch(X, np.arange(6) % 3, np.ones(6), scores)
    statistics = rows_of(X, np.ones(6)).statistics
    scaling = choose_scaling(
        statistics, "bernoulli", centering=False, standardise=False
    )
    parameters = RBMParameters(4, 5, 3, np.float64, n_scores=2)
    parameters.vector[:] = rng.normal(size=len(parameters.vector))
    score = Layer(rng.normal(size=(4, 2)), rng.normal(size=2))

    def evaluate(alpha, batch, folds):
        own = parameters.astype(np.float64)
        if folds:
            fold_score(parameters, score, own)
        rbm = RBM(own, scaling.layer(np.float64), folded_score=score if folds else None)
        objective = Objective(alpha, False, 1)
        work = Workspace(own, objective, 6)
        return loss_gradient(rbm, batch, objective, work, Generator(0)), work.gradient

    loss, first = evaluate(0, batch, False)
    expected = first.score_weights
    if alpha:
        _, second = evaluate(1, Batch(X, batch.labels, batch.weights), True)
        chained = score.weights.T @ second.weights
        chained += np.outer(score.bias, second.hidden_bias)
        expected = (1 - alpha) * expected + alpha * chained
    assert_allclose(evaluate(alpha, batch, True)[1].score_weights, expected, atol=1e-12)
    parameters.score_weights[1, 2] += 1e-6
    slope = (evaluate(0, batch, False)[0] - loss) / 1e-6
    assert first.score_weights[1, 2] == pytest.approx(slope, abs=1e-5)


def test_a_score_of_noise_is_not_trusted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"id": rng.integers(300, size=3000).astype(str)})
    y = rng.normal(size=3000)
    model = RegressionRBM(max_iter=3, random_state=0).fit(X[:900], y[:900])
    assert model.linear_score_
    assert model.score(X[900:], y[900:]) > -0.03


def test_its_memory_does_not_grow_with_the_levels():
    def peak(n_levels):
        X = pd.DataFrame({"shop": (np.arange(20_000) % n_levels).astype(str)})
        model = ClassificationRBM(2, max_iter=1, group_lasso=0, random_state=0)
        tracemalloc.start()
        try:
            model.fit(X, np.arange(20_000) % 2)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(5001) < 1.2 * peak(1501)
