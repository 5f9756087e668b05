"""A number that goes missing only at prediction is filled from the other numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skcrbm import (
    ClassificationRBM,
    PretrainedMLPRegressor,
    RegressionRBM,
    RegressionRBMCV,
)
from skcrbm._encoding.conditional_means import N_STEPS, _solved


@pytest.fixture(scope="module")
def twins():
    """Two near copies and an idle column. The target has their level and difference."""
    level, drift, idle, noise = np.random.default_rng(0).normal(size=(4, 1000))
    return np.column_stack(
        [level, level + 0.1 * drift, idle]
    ), level + drift + noise / 4


@pytest.mark.parametrize(
    "model",
    [PretrainedMLPRegressor(), RegressionRBM(alpha=0.01), RegressionRBMCV(alphas=[0])],
    ids=["network", "hybrid", "search"],
)
def test_without_one_of_two_near_copies_the_other_tells_the_level(model, twins):
    X, y = twins
    model.set_params(random_state=0).fit(X, y)
    level = X[:, 0]
    for gone in [np.nan, 0, 0], [0, np.nan, 0]:
        assert np.sqrt(np.mean(np.square(model.predict(X + gone) - level))) < 0.25


def test_a_classifier_keeps_what_the_other_copy_tells(twins):
    X, y = twins
    model = ClassificationRBM(random_state=0).fit(X, y > 0)
    rows = X + np.array([0, np.nan, 0])
    assert np.mean(model.predict(rows) == (X[:, 0] > 0)) > 0.9
    found = model.predict_proba(rows)
    assert_allclose(model.predict_proba(sparse.csr_array(rows)), found)
    assert_allclose(model.predict_proba(rows.astype(np.float32)), found, atol=1e-4)


def test_a_column_that_no_other_tells_gets_its_mean(twins):
    X, y = twins
    model = RegressionRBM(n_bins=8, max_iter=1, random_state=0).fit(X, y)
    own = model.visible_columns_ == 2
    found = model.encode(X[:5] + np.array([0, 0, np.nan]))[:, own]
    assert_allclose(found, np.tile(model.encode(X)[:, own].mean(axis=0), (5, 1)))


def test_a_constraint_holds_where_a_near_copy_is_missing(twins):
    X, _ = twins
    model = RegressionRBM(monotonic_cst=[1, 0, 0], n_bins=8, random_state=0)
    model.fit(X, -X[:, 1])
    rows = np.linspace([-2, np.nan, 0], [2, np.nan, 0])
    assert np.diff(model.predict(rows)).min() > -1e-9


def test_the_steps_reach_the_conditional_mean_of_a_normal_distribution():
    rng = np.random.default_rng(0)
    covariance = np.cov(rng.normal(size=(12, 40)))
    values = rng.normal(size=(N_STEPS + 1, 12))
    missing = np.arange(12) < np.arange(len(values))[:, None]
    found = _solved(np.where(missing, np.nan, values), np.linalg.inv(covariance))
    for k, row in enumerate(values):
        means = covariance[:k, k:] @ np.linalg.solve(covariance[k:, k:], row[k:])
        assert_allclose(found[k], np.append(means, row[k:]), atol=1e-8)
