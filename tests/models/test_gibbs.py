"""``gibbs`` against the enumerated distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import (
    assert_frequencies,
    binary_states,
    free_energy,
    negative_energies,
    state_numbers,
    with_random_weights,
)
from scipy.special import logsumexp, softmax

pytestmark = pytest.mark.usefixtures("each_kernel_path")

N_CHAINS = 20_000


def run_chains(rbm, start, *labels):
    rng = np.random.RandomState(0)
    X = np.tile(start, (N_CHAINS, 1))
    for _ in range(40):
        X = rbm.gibbs(X, *labels, random_state=rng)
    return X


@pytest.mark.parametrize("n_classes", [0, 3])
def test_chains_reach_the_marginal(n_classes):
    states = binary_states(3)
    rbm = with_random_weights(states[:6], 3, n_classes, 1.0, 0)
    X = run_chains(rbm, states[0].astype(np.float32))
    assert X.dtype == np.float32
    assert_array_equal(np.unique(X), [0, 1])
    assert_frequencies(state_numbers(X), softmax(-free_energy(rbm, states)))


def test_chains_with_a_label_reach_its_conditional():
    states = binary_states(3)
    rbm = with_random_weights(states, 3, 3, 1.0, 0)
    X = run_chains(rbm, states[0], np.full(N_CHAINS, 2))
    expected = softmax(logsumexp(negative_energies(rbm, states), axis=1)[:, 2])
    assert_frequencies(state_numbers(X), expected)


def test_mapped_columns_are_sampled_in_the_users_units():
    low, span = np.array([-1.0, 2.0]), np.array([2.0, 1.5])
    states = low + span * binary_states(2)
    rbm = with_random_weights(states, 2, 0, 0.5, 0)
    X = run_chains(rbm, states[0])
    assert_array_equal(np.unique(X, axis=0), states)
    assert_frequencies(
        state_numbers((X - low) / span), softmax(-free_energy(rbm, states))
    )


def test_gaussian_column_reaches_its_density():
    rbm = with_random_weights(np.array([[0, -1.5], [1, 2.5], [1, 0.0]]), 2, 2, 0.5, 0)
    X = run_chains(rbm, [0.0, 0.0])
    edges = np.linspace(-20, 20, 4001)
    grid = np.array([(bit, x) for bit in (0, 1) for x in edges[:-1] + 0.005])
    expected = softmax(-free_energy(rbm, grid)).reshape(-1, 100).sum(axis=1)
    assert_frequencies((40 * X[:, 0] + np.floor(X[:, 1] + 20)).astype(int), expected)


def test_the_seed_is_the_calls_own():
    X = np.zeros((200, 4))
    rbm = with_random_weights(X, 3, 0, 0.5, 0).set_params(random_state=0)
    assert_allclose(rbm.gibbs(X, random_state=1), rbm.gibbs(X, random_state=1))
    assert (rbm.gibbs(X) != rbm.gibbs(X)).any()
