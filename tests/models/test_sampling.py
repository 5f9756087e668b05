"""Samples, tempering and annealing against the enumerated distribution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import (
    assert_frequencies,
    binary_states,
    free_energy,
    joint_probabilities,
    negative_energies,
    state_numbers,
    with_random_weights,
)
from scipy.special import expit, logsumexp, softmax
from sklearn.frozen import FrozenEstimator

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    DeepBeliefTransformer,
    PerClassRBMClassifier,
)

N = 20_000
STATES = binary_states(3)
samplers = pytest.mark.parametrize("n_temperatures", [1, 4])


def draw(model, y=(), **options):
    return model.sample(N, *y, **{"n_steps": 40, "random_state": 0} | options)


@samplers
@pytest.mark.parametrize("gaussian", [None, "hidden"])
def test_samples_of_a_plain_rbm(gaussian, n_temperatures):
    states = [-1, 2, 0] + STATES * [2, 1.5, 1]
    rbm = with_random_weights(states[:6], 2, 0, 0.5, 0, gaussian)
    X = draw(rbm, n_temperatures=n_temperatures)
    assert_array_equal(np.unique(X, axis=0), states)
    outcomes = state_numbers((X - states[0]) / [2, 1.5, 1])
    assert_frequencies(outcomes, softmax(-rbm.free_energy(states)))


@samplers
def test_samples_with_and_without_labels(n_temperatures):
    rbm = with_random_weights(STATES[:6], 3, 3, 1.0, 0)
    joint = joint_probabilities(rbm, STATES)
    X, y = draw(rbm, n_temperatures=n_temperatures)
    assert_frequencies(3 * state_numbers(X) + y, joint.ravel())
    wanted = np.arange(N) % 2 * 2
    X, y = draw(rbm, [wanted], n_temperatures=n_temperatures)
    assert_array_equal(y, wanted)
    for label in 0, 2:
        conditional = joint[:, label] / joint[:, label].sum()
        assert_frequencies(state_numbers(X[y == label]), conditional)


@samplers
def test_samples_of_a_gaussian_column(n_temperatures):
    rbm = with_random_weights(np.array([[0, -1.5], [1, 2.5], [1, 0.0]]), 2, 2, 0.5, 0)
    rbm.visible_variance_[1] = 1.2
    X, _ = draw(rbm, n_temperatures=n_temperatures)
    grid = np.array([(bit, x) for bit in (0, 1) for x in np.arange(-20, 20, 0.01)])
    expected = softmax(-free_energy(rbm, grid + [0, 0.005]))  # noqa: RUF005
    outcomes = (40 * X[:, 0] + np.floor(X[:, 1] + 20)).astype(int)
    assert_frequencies(outcomes, expected.reshape(-1, 100).sum(axis=1))


def test_tempering_weighs_modes_that_plain_chains_cannot_cross():
    states = binary_states(6)
    rbm = with_random_weights(states, 4, 0, 0, 0)
    rbm.components_[:] = 4
    rbm.intercept_hidden_[:], rbm.intercept_visible_[:] = -12, -8 + 0.3
    expected = softmax(-free_energy(rbm, states)) @ states.mean(axis=1)
    plain, tempered = (
        rbm.sample(2000, n_steps=n_steps, n_temperatures=n, random_state=0).mean()
        for n_steps, n in [(1600, 1), (400, 8)]
    )
    assert abs(tempered - expected) < 0.03 < abs(plain - expected)


def test_means_average_to_the_models_mean():
    rbm = with_random_weights(STATES, 3, 0, 1.0, 0)
    X = draw(rbm, means=True)
    assert ((X > 0) & (X < 1)).all()
    expected = softmax(-free_energy(rbm, STATES)) @ STATES
    assert_allclose(X.mean(axis=0), expected, atol=0.01)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_samples_of_a_deep_belief_network(n_classes):
    bottom = with_random_weights(STATES, 2, 0, 1.5, 0)
    top = with_random_weights(binary_states(2), 3, n_classes, 1.0, 1)
    kind = DeepBeliefClassifier if n_classes else DeepBeliefTransformer
    stack = kind(rbm=[FrozenEstimator(bottom), FrozenEstimator(top)])
    stack.fit(STATES, np.arange(8) % 2)
    on = expit(binary_states(2) @ bottom.components_ + bottom.intercept_visible_)
    given_hidden = np.where(STATES[:, None], on, 1 - on).prod(axis=2)
    expected = given_hidden @ joint_probabilities(top, binary_states(2))
    if not n_classes:
        assert_frequencies(state_numbers(draw(stack)), expected.ravel())
        return
    X, y = draw(stack)
    assert_frequencies(2 * state_numbers(X) + y, expected.ravel())
    X, y = draw(stack, [1], means=True)
    assert (y == 1).all()
    assert_allclose(
        X.mean(0), expected[:, 1] @ STATES / expected[:, 1].sum(), atol=0.01
    )


def test_samples_of_one_rbm_for_each_class():
    model = PerClassRBMClassifier(BernoulliRBMTransformer(2), random_state=0)
    model.fit(STATES, list("aaaaaabb"))
    X, y = draw(model)
    assert_frequencies((y == "b").astype(int), np.array([0.75, 0.25]))
    for label, rbm in zip("ab", model.rbms_, strict=True):
        expected = softmax(-free_energy(rbm, STATES))
        assert_frequencies(state_numbers(X[y == label]), expected)
    assert model.sample(2, "b", n_steps=1)[1].tolist() == ["b", "b"]


@pytest.mark.parametrize(("n_classes", "label"), [(0, None), (3, None), (3, 1)])
def test_annealing_finds_the_lowest_energy(n_classes, label):
    states = binary_states(8)
    rbm = with_random_weights(states, 5, n_classes, 1.0, 1)
    by_class = negative_energies(rbm, states).max(axis=1)
    if label is not None:
        by_class[:, np.arange(n_classes) != label] = -np.inf
    result = rbm.anneal(50, label, n_steps=400, random_state=0)
    X, y = result if n_classes else (result, 0)
    excess = by_class.max() - by_class[state_numbers(X), y]
    assert excess.min() == 0
    # A draw from the model itself lies several nats above the minimum.
    assert np.median(excess) < 0.05


def test_annealing_at_one_temperature_samples_it():
    options = {"initial_temperature": 2, "final_temperature": 2, "n_steps": 30}
    rbm = with_random_weights(np.array([[0, -1.5], [1, 2.5], [1, 0.0]]), 2, 2, 0.7, 0)
    X, y = rbm.anneal(N, random_state=0, **options)
    grid = np.array([(bit, x) for bit in (0, 1) for x in np.arange(-19.995, 20, 0.01)])
    expected = softmax(logsumexp(negative_energies(rbm, grid) / 2, axis=1))
    outcomes = (40 * X[:, 0] + np.floor(X[:, 1] + 20)).astype(int)
    assert_frequencies(2 * outcomes + y, expected.reshape(-1, 100, 2).sum(1).ravel())

    rbm = with_random_weights(STATES, 2, 0, 0.7, 0, "hidden")
    X = rbm.anneal(N, random_state=0, **options)
    assert_frequencies(state_numbers(X), softmax(-rbm.free_energy(STATES) / 2))


def test_a_trained_model_draws_its_classes_in_the_users_units(wine):
    X, y = wine
    rbm = ClassificationRBM(alpha=1, visible_units="gaussian", random_state=0)
    rbm.fit(X, np.array(list("abc"))[y])
    for index, label in enumerate("abc"):
        drawn, _ = rbm.sample(100, label, n_steps=100, random_state=0)
        error = drawn.mean(axis=0) - X[y == index].mean(axis=0)
        assert np.abs(error / X.std(axis=0)).max() < 0.6


def test_the_seed_is_the_calls_own():
    rbm = with_random_weights(STATES, 3, 0, 0.5, 0)
    for method in rbm.sample, rbm.anneal:
        first, second = (method(30, n_steps=1, random_state=1) for _ in range(2))
        assert_array_equal(first, second)
        assert (first != method(30, n_steps=1, random_state=2)).any()


def test_a_discriminative_model_warns(wine):
    rbm = ClassificationRBM(2, visible_units="gaussian", max_iter=1).fit(*wine)
    for call in rbm.sample, rbm.anneal, lambda: rbm.log_likelihood(wine[0]):
        with pytest.warns(UserWarning, match="alpha 0") as caught:
            call()
        assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("method", "name", "value"),
    [
        ("sample", "n_samples", 0),
        ("sample", "n_steps", 0),
        ("sample", "n_temperatures", 0),
        ("sample", "means", "yes"),
        ("sample", "y", 7),
        ("sample", "y", [0, 1]),
        ("anneal", "initial_temperature", 0),
        ("anneal", "final_temperature", 5),
    ],
)
@pytest.mark.parametrize("n_classes", [0, 2])
def test_bad_arguments_are_named(n_classes, method, name, value):
    rbm = with_random_weights(STATES, 2, n_classes, 1.0, 0)
    with pytest.raises((TypeError, ValueError), match=rf"\b{name}\b"):
        getattr(rbm, method)(**{name: value})
