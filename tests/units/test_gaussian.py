"""Gaussian visible and hidden units, and learned variances."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import (
    assert_frequencies,
    binary_states,
    free_energy,
    seeds,
    state_numbers,
    with_random_weights,
)
from scipy import sparse
from scipy.special import log_expit, logsumexp, softmax
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer

from skcrbm import ClassificationRBM, GaussianRBMTransformer

LEARNERS = [
    GaussianRBMTransformer(8, random_state=0),
    GaussianRBMTransformer(8, sampler="pcd", momentum=0.5, random_state=0),
    ClassificationRBM(8, alpha=1, n_bins=None, random_state=0),
]


@pytest.fixture(scope="module")
def clusters():
    """Two clusters, with deviations of 30 and 0.2 within each."""
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 2
    return y[:, None] * [300, 1.5] + 5 + rng.normal(size=(2000, 2)) * [30, 0.2], y


@settings(max_examples=15)
@given(st.integers(1, 4), st.sampled_from([0.1, 1.0, 4.0]), seeds)
def test_pseudo_likelihood_is_the_conditional_density(n_hidden, size, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(2, 1.5, (6, 2)), np.arange(6) % 2])
    rbm = with_random_weights(X, n_hidden, 0, size, seed, gaussian="auto")
    rbm.visible_variance_[:2] = 0.3, 2.0
    grid, energy = np.arange(-120, 120, 0.1), free_energy(rbm, X)
    expected = log_expit(free_energy(rbm, np.where([0, 0, 1], 1 - X, X)) - energy)
    for only in np.eye(3, dtype=bool)[:2]:
        for i, row in enumerate(X):
            line = np.where(only, grid[:, None], row)
            expected[i] += -energy[i] - logsumexp(-free_energy(rbm, line), b=0.1)
    for rows in X, sparse.csr_array(X):
        assert_allclose(rbm.score_samples(rows), expected, atol=1e-6)
        assert_allclose(rbm.free_energy(rows), energy, atol=1e-9)


def test_gaussian_hidden_units_against_integration():
    X = binary_states(3)
    rbm = with_random_weights(X, 2, 0, 0.7, 0, gaussian="hidden")
    pre_activation, grid = (
        X @ rbm.components_.T + rbm.intercept_hidden_,
        np.arange(-20, 20, 0.1),
    )
    terms = pre_activation[..., None] * grid - grid**2 / 2
    energy = -X @ rbm.intercept_visible_ - logsumexp(terms, axis=2, b=0.1).sum(axis=1)
    assert_allclose(rbm.free_energy(X), energy)
    assert_allclose(rbm.transform(X), softmax(terms, axis=2) @ grid)
    flips = (energy[state_numbers(np.abs(X - flip))] for flip in np.eye(3))
    assert_allclose(rbm.score_samples(X), sum(log_expit(f - energy) for f in flips))
    chains, rng = np.zeros((20_000, 3)), np.random.RandomState(0)
    for _ in range(40):
        chains = rbm.gibbs(chains, random_state=rng)
    assert_frequencies(state_numbers(chains), softmax(-energy))


@pytest.mark.parametrize("template", LEARNERS)
def test_variances_are_learned_down_to_the_floor(clusters, template, monkeypatch):
    X, y = clusters
    rbm = clone(template).set_params(learning_rate=0.03, weight_decay=0)
    assert_allclose(rbm.fit(X, y).visible_variance_, [30**2, 0.2**2], rtol=0.3)
    monkeypatch.setattr("skcrbm._training.rbm_trainer._LEAST_VARIANCE", 0.5)
    rbm.set_params(max_iter=10).fit(X, y)
    assert_allclose(rbm.visible_variance_, X.var(axis=0) / 2, rtol=0.01)
    rbm.set_params(learn_variance=False).fit(X, y)
    assert_allclose(rbm.visible_variance_, X.var(axis=0))


@pytest.mark.parametrize("gaussian", ["visible", "hidden", "auto"])
def test_the_watched_loss_is_the_negative_score(mixed, gaussian):
    X = mixed[0]
    rbm = GaussianRBMTransformer(4, gaussian=gaussian, max_iter=20, dtype="float64")
    rbm.set_params(random_state=0).fit(X[::2], X_val=X[1::2])
    assert_allclose(rbm.best_validation_loss_, -rbm.score(X[1::2]), rtol=1e-6)


@pytest.mark.parametrize("gaussian", ["visible", "hidden"])
def test_a_stream_equals_one_fit(mixed, gaussian):
    X = mixed[0]
    rbm = GaussianRBMTransformer(4, gaussian=gaussian, sampler="pcd", dtype="float64")
    whole = clone(rbm.set_params(random_state=0)).set_params(max_iter=5).fit(X)
    for _ in range(5):
        rbm.partial_fit(X)
    assert_allclose(rbm.visible_variance_, whole.visible_variance_)
    assert_allclose(rbm.free_energy(X), whole.free_energy(X), atol=1e-6)


@pytest.mark.parametrize(("gaussian", "bound"), [("visible", 0.4), ("hidden", 0.6)])
@pytest.mark.filterwarnings("ignore:Outliers or heavy tails")
def test_defaults_train_on_raw_columns(gaussian, bound):
    X = load_breast_cancer().data  # Its deviations run from 0.003 to 600.
    X = np.column_stack(
        [X, np.exp(X[:, 0]), X[:, 1] + 1.7e9, X[:, 2] > 90, 0 * X[:, 3]]
    )
    rbm = GaussianRBMTransformer(gaussian=gaussian, random_state=0).fit(X)
    error = (rbm.inverse_transform(rbm.transform(X)) - X)[:, :-1] / X.std(axis=0)[:-1]
    assert np.mean(error**2) < bound
    assert rbm.loss_curve_[-1] < rbm.loss_curve_[0] / 1.5


def test_the_unit_of_a_column_changes_nothing(wine):
    X, factors = wine[0], np.geomspace(1e-6, 1e6, 13)
    rbm = GaussianRBMTransformer(8, max_iter=10, dtype="float64", random_state=0)
    scaled = clone(rbm).fit(X * factors)
    assert_allclose(scaled.transform(X * factors), rbm.fit_transform(X), atol=1e-8)
    assert_allclose(scaled.visible_variance_, rbm.visible_variance_ * factors**2)
    assert_allclose(scaled.score(X * factors), rbm.score(X) - np.log(factors).sum())


@pytest.mark.parametrize(
    ("gaussian", "ink", "expected"),
    [
        ("visible", 0, "gggg"),
        ("hidden", 0, "bbbb"),
        ("auto", 0, "bggg"),
        ("auto", 1, "bbbg"),
    ],
)
def test_each_choice_of_units(gaussian, ink, expected):
    grey = np.random.default_rng(0).random((200, 4))
    pixels = np.clip(6 * grey[:, 1:3] - 4, 0, 1)
    X = np.c_[grey[:, 0] < 0.3, pixels if ink else grey[:, 1:3] / 2, 2 * grey[:, 3]]
    rbm = GaussianRBMTransformer(2, gaussian=gaussian, max_iter=1).fit(X)
    assert "".join(unit[0] for unit in rbm.visible_units_) == expected


def test_settings_that_gaussian_hidden_units_cannot_have(mixed):
    for name, value in ("learn_variance", True), ("sparsity_target", 0.1):
        with pytest.raises(ValueError, match=name):
            GaussianRBMTransformer(gaussian="hidden", **{name: value}).fit(mixed[0])
    started = GaussianRBMTransformer(2).partial_fit(mixed[0])
    with pytest.raises(ValueError, match="other hidden units"):
        started.set_params(gaussian="hidden").partial_fit(mixed[0])
