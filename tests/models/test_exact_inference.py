"""What the estimators compute exactly, against sums over every state."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import (
    binary_states,
    free_energy,
    negative_energies,
    seeds,
    weight_sizes,
    with_random_weights,
)
from scipy import sparse
from scipy.special import expit, log_expit, log_softmax, logsumexp, softmax

pytestmark = pytest.mark.usefixtures("each_kernel_path")

sizes = st.integers(1, 5)
class_counts = st.integers(2, 4)


def mixed_rows(n_visible, seed):
    """Columns that are binary, Gaussian and grey in turn."""
    rng = np.random.default_rng(seed)
    kinds = [
        lambda: rng.random(12) < 0.5,
        lambda: rng.normal(2, 3, 12),
        lambda: rng.random(12),
    ]
    return np.column_stack([kinds[i % 3]() for i in range(n_visible)]).astype(float)


@given(sizes, sizes, class_counts, weight_sizes, seeds)
def test_posterior(n_visible, n_hidden, n_classes, size, seed):
    X = mixed_rows(n_visible, seed)
    rbm = with_random_weights(X, n_hidden, n_classes, size, seed)
    expected = log_softmax(logsumexp(negative_energies(rbm, X), axis=1), axis=1)
    assert_allclose(rbm.predict_log_proba(X), expected, rtol=1e-9, atol=1e-8)
    assert_allclose(rbm.predict_proba(X), np.exp(expected), atol=1e-8)
    assert (rbm.predict(X) == expected.argmax(axis=1)).all()
    scores = expected[:, 1] - expected[:, 0] if n_classes == 2 else expected
    assert_allclose(rbm.decision_function(X), scores, rtol=1e-9, atol=1e-8)

    single = rbm.predict_log_proba(X.astype(np.float32))
    assert single.dtype == np.float32
    assert_allclose(single, expected, rtol=1e-4, atol=3e-5 * max(size, 1))


@given(sizes, sizes, st.sampled_from([0, 2, 3]), weight_sizes, seeds)
def test_free_energy_and_transform(n_visible, n_hidden, n_classes, size, seed):
    X = mixed_rows(n_visible, seed)
    rbm = with_random_weights(X, n_hidden, n_classes, size, seed)
    by_hidden_state = softmax(logsumexp(negative_energies(rbm, X), axis=2), axis=1)
    for rows in (X, sparse.csr_array(X)):
        assert_allclose(rbm.free_energy(rows), free_energy(rbm, X), atol=1e-8)
        expected = by_hidden_state @ binary_states(n_hidden)
        assert_allclose(rbm.transform(rows), expected, atol=1e-8)


@given(sizes, sizes, class_counts, weight_sizes, seeds)
def test_free_energy_with_labels(n_visible, n_hidden, n_classes, size, seed):
    X = mixed_rows(n_visible, seed)
    y = np.arange(len(X)) % n_classes
    rbm = with_random_weights(X, n_hidden, n_classes, size, seed)
    expected = -logsumexp(negative_energies(rbm, X), axis=1)[np.arange(len(X)), y]
    assert_allclose(rbm.free_energy(X, y), expected, atol=1e-8)


@given(sizes, sizes, weight_sizes, seeds)
def test_pseudo_likelihood_of_binary_rows(n_visible, n_hidden, size, seed):
    X = binary_states(n_visible)
    rbm = with_random_weights(X[seed % 2 :], n_hidden, 0, size, seed)
    expected = sum(
        log_expit(free_energy(rbm, np.abs(X - flip)) - free_energy(rbm, X))
        for flip in np.eye(n_visible)
    )
    assert_allclose(rbm.score_samples(X), expected, rtol=1e-9, atol=1e-8)
    assert_allclose(rbm.score_samples(sparse.csr_array(X)), expected, atol=1e-8)
    assert_allclose(rbm.score(X), expected.mean())
    single = rbm.score_samples(X.astype(np.float32))
    assert_allclose(single, expected, rtol=1e-4, atol=1e-5 * max(size, 1))


@given(sizes, sizes, weight_sizes, seeds)
def test_pseudo_likelihood_of_grey_mapped_and_outlying_values(
    n_visible, n_hidden, size, seed
):
    X = mixed_rows(n_visible, seed)
    rbm = with_random_weights(X[:8], n_hidden, 0, size, seed)
    low, span = rbm.feature_offset_, rbm.feature_scale_
    expected = 0
    for i, only in enumerate(np.eye(n_visible, dtype=bool)):
        off, on = (free_energy(rbm, np.where(only, x, X)) for x in (low, low + span))
        t = np.clip((X[:, i] - low[i]) / span[i], 0, 1)
        expected += t * log_expit(off - on) + (1 - t) * log_expit(on - off)
    assert_allclose(rbm.score_samples(X), expected, rtol=1e-9, atol=1e-8)


@given(sizes, sizes, seeds)
def test_inverse_transform_is_the_conditional_mean(n_visible, n_hidden, seed):
    rbm = with_random_weights(mixed_rows(n_visible, seed), n_hidden, 0, 0.5, seed)
    hidden = binary_states(n_hidden)
    field = rbm.intercept_visible_ + hidden @ rbm.components_
    span = rbm.feature_scale_
    expected = rbm.feature_offset_ + span * expit(span * field)
    assert_allclose(rbm.inverse_transform(hidden), expected, atol=1e-10)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_rows_do_not_depend_on_their_chunk(n_classes):
    rng = np.random.default_rng(0)
    X = (rng.random((3000, 4)) < 0.5).astype(float)
    y = [rng.integers(3, size=len(X))] if n_classes else []
    rbm = with_random_weights(X, 400, n_classes, 0.1, 0)
    assert_allclose(rbm.transform(X)[-5:], rbm.transform(X[-5:]))
    last = rbm.free_energy(X[-5:], *(labels[-5:] for labels in y))
    assert_allclose(rbm.free_energy(X, *y)[-5:], last)
