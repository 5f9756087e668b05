"""The partition function and the likelihood, against enumeration."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import (
    binary_states,
    free_energy,
    joint_probabilities,
    seeds,
    weight_sizes,
    with_random_weights,
)
from scipy import sparse
from scipy.special import logsumexp

from skcrbm import BernoulliRBMTransformer, ClassificationRBM, GaussianRBMTransformer

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

sizes = st.integers(1, 5)


def gaussian_model(n_classes, size):
    X = np.array([[0, -15], [1, 25], [1, 0.0]])
    rbm = with_random_weights(X, 3, n_classes, size, 0, "auto")
    rbm.components_[:, 1] /= 10
    rbm.visible_variance_[1] = 80
    return rbm


@given(sizes, sizes, st.sampled_from([0, 3]), weight_sizes, seeds)
def test_exact_likelihood_of_two_valued_rows(
    n_visible, n_hidden, n_classes, size, seed
):
    X = binary_states(n_visible) if n_classes else 3 * binary_states(n_visible) - 1
    rbm = with_random_weights(X, n_hidden, n_classes, size, seed)
    expected = logsumexp(-free_energy(rbm, X))
    assert_allclose(rbm.log_partition(), [expected, 0], atol=1e-8)
    for rows in X, sparse.csr_array(X):
        assert_allclose(
            rbm.log_likelihood(rows), -free_energy(rbm, X) - expected, atol=1e-8
        )
    if n_classes:
        joint = np.exp(rbm.log_likelihood(X, np.full(len(X), 2)))
        assert_allclose(joint, joint_probabilities(rbm, X)[:, 2], atol=1e-9)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_gaussian_density_integrates_to_one_in_the_users_units(n_classes):
    grid = np.array([(bit, x) for bit in (0, 1) for x in np.arange(-200, 200, 0.5)])
    density = np.exp(gaussian_model(n_classes, 1.0).log_likelihood(grid))
    assert_allclose(0.5 * density.sum(), 1)


def test_gaussian_hidden_units_are_normalised():
    X = binary_states(4)
    rbm = with_random_weights(X, 30, 0, 0.3, 0, "hidden")
    assert_allclose(np.exp(rbm.log_likelihood(X)).sum(), 1)


@pytest.mark.parametrize("method", ["ais", "reverse"])
@pytest.mark.parametrize(
    "rbm",
    [
        with_random_weights(3 * binary_states(6)[:40] - 1, 5, 0, 0.5, 0),
        with_random_weights(binary_states(6)[:40], 5, 3, 1.0, 0),
        with_random_weights(binary_states(6)[:40], 3, 0, 0.5, 0, "hidden"),
        gaussian_model(2, 1.0),
    ],
    ids=["mapped", "labels", "gaussian hidden", "gaussian visible"],
)
def test_estimates_agree_with_the_sum(rbm, method):
    value, error = rbm.log_partition(method=method, n_runs=2000, n_steps=300)
    assert 0 < error < 0.02
    assert abs(value - rbm.log_partition()[0]) < 4 * error


def test_the_standard_error_is_the_spread_between_seeds():
    rbm = with_random_weights(binary_states(6), 5, 0, 1.0, 0)
    options = {"method": "ais", "n_steps": 20, "n_runs": 200}
    results = [rbm.log_partition(random_state=seed, **options) for seed in range(60)]
    values, errors = np.transpose(results)
    assert_allclose(errors.mean(), values.std(), rtol=0.3)
    assert rbm.log_partition(**options) == rbm.log_partition(**options)


def test_hasty_estimates_err_on_their_own_sides():
    states = binary_states(8)
    rbm = with_random_weights(states, 8, 0, 3.0, 0)
    probabilities = joint_probabilities(rbm, states).ravel()
    draws = np.random.default_rng(0).choice(states, 1000, p=probabilities)
    forward, reverse = (
        np.mean(
            [
                rbm.log_partition(
                    *X, method=method, n_steps=3, n_runs=2, random_state=seed
                )[0]
                for seed in range(50)
            ]
        )
        for method, X in [("ais", []), ("reverse", [draws])]
    )
    assert forward + 0.3 < rbm.log_partition()[0] < reverse - 0.3


def test_a_trained_model_of_20_units_is_estimated_within_a_tenth(digits):
    X = digits[0] > 8
    rbm = BernoulliRBMTransformer(20, max_iter=30, random_state=0).fit(X)
    exact, error = rbm.log_partition()
    assert error == 0
    assert abs(rbm.log_partition(method="ais", n_steps=3000)[0] - exact) < 0.1
    assert abs(rbm.log_partition(X, method="reverse", n_steps=3000)[0] - exact) < 0.1


def test_a_given_partition_function_is_used():
    X = binary_states(3)
    rbm = with_random_weights(X, 2, 0, 1.0, 0)
    assert_allclose(rbm.log_likelihood(X, log_partition=2), -rbm.free_energy(X) - 2)


def test_grey_values_draw_a_warning():
    rbm = with_random_weights(binary_states(2), 2, 0, 1.0, 0)
    for row in [0.5, 1], [0, 2]:
        with pytest.warns(UserWarning, match="not normalised"):
            rbm.log_likelihood([[0, 1], row])


def test_what_cannot_be_computed_is_refused():
    rbm = with_random_weights(np.eye(100), 100, 0, 0.01, 0)
    for options, cause in [
        ({"method": "exact"}, r"2\^100 states.*limit is 2\^25"),
        ({"method": "guess"}, "method"),
        ({"n_runs": 1}, "n_runs"),
        ({"n_steps": 0}, "n_steps"),
        ({"X": np.eye(100)}, "X has no effect"),
    ]:
        with pytest.raises(ValueError, match=cause):
            rbm.log_partition(**options)
    assert rbm.log_partition(n_steps=5)[1] > 0


@pytest.mark.parametrize(
    "kind", [BernoulliRBMTransformer, GaussianRBMTransformer, ClassificationRBM]
)
def test_the_monitors_follow_training(wine, kind):
    X, y = wine
    rbm = kind(5, max_iter=4, dtype="float64", warm_start=True, random_state=0)
    if kind is ClassificationRBM:
        rbm.set_params(calibrate=False)
    for _ in range(2):
        rbm.fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2])
    assert len(rbm.reconstruction_curve_) == len(rbm.free_energy_gap_curve_) == 8
    best, errors = rbm.best_iteration_ - 1, rbm.reconstruction_error(X[1::2])
    gap = rbm.free_energy(X[1::2]).mean() - rbm.free_energy(X[::2]).mean()
    assert_allclose(rbm.free_energy_gap(X[::2], X[1::2]), gap)
    assert_allclose(rbm.free_energy_gap_curve_[best], gap)
    assert_allclose(rbm.reconstruction_curve_[best], errors.mean())
    if hasattr(rbm, "inverse_transform"):
        rows = rbm.inverse_transform(rbm.transform(X[1::2]))
        assert_allclose(errors, np.square(rows - X[1::2]).mean(axis=1))
    assert kind(2, max_iter=1).fit(X, y).free_energy_gap_curve_ is None
