"""Brute-force answers for small models, from the manual's formulas alone."""

import itertools

import numpy as np
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

from skcrbm import BernoulliRBMTransformer, ClassificationRBM, GaussianRBMTransformer

seeds = st.integers(0, 2**16)
weight_sizes = st.sampled_from([0.01, 1.0, 5.0, 30.0, 300.0])


def binary_states(n_units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=n_units)))


def state_numbers(states):
    """Each row's place in ``binary_states``."""
    return (states @ 2 ** np.arange(states.shape[1])[::-1]).round().astype(int)


def with_random_weights(X, n_hidden, n_classes, size, seed, gaussian=None):
    """An estimator that has learned its columns from X, but has random parameters."""
    if n_classes:
        rbm = ClassificationRBM(n_hidden, alpha=1, n_bins=None, max_iter=0)
        X = np.tile(X, (n_classes, 1))
        rbm.fit(X, np.arange(len(X)) % n_classes)
    elif gaussian:
        rbm = GaussianRBMTransformer(n_hidden, gaussian=gaussian, max_iter=0).fit(X)
    else:
        rbm = BernoulliRBMTransformer(n_hidden, max_iter=0).fit(X)
    rng = np.random.default_rng(seed)
    for name, value in vars(rbm).items():
        if name.startswith(("components_", "label_components_", "intercept_")):
            setattr(rbm, name, size * rng.normal(size=value.shape))
    # What the rows bore out says nothing of these weights.
    rbm._units["reliability"] = None
    return rbm


def negative_energies(rbm, X):
    """-E for every row of X, hidden state and class."""
    hidden = binary_states(len(rbm.components_))
    bias = rbm.intercept_visible_
    visible = np.where(
        rbm.visible_units_ == "gaussian",
        -((X - bias) ** 2) / (2 * rbm.visible_variance_),
        bias * (X - rbm.feature_offset_),
    ).sum(axis=1)
    both = visible[:, None] + (X @ rbm.components_.T + rbm.intercept_hidden_) @ hidden.T
    if not hasattr(rbm, "label_components_"):
        return both[:, :, None]
    return both[:, :, None] + hidden @ rbm.label_components_ + rbm.intercept_label_


def free_energy(rbm, X):
    return -logsumexp(negative_energies(rbm, X), axis=(1, 2))


def scaled_negative_energies(rbm, Z):
    """The same for a model in scaled units."""
    p, units = rbm.parameters, rbm.visible
    hidden = binary_states(p.shape[1])
    visible = np.where(
        units.continuous,
        -((Z - p.visible_bias) ** 2) / (2 * p.variance),
        p.visible_bias * (Z - units.low),
    ).sum(axis=1)
    visible -= rbm.hidden_centre * (Z @ p.weights).sum(axis=1)
    both = visible[:, None] + (Z @ p.weights + p.hidden_bias) @ hidden.T
    if not p.has_labels:
        return both[:, :, None]
    return both[:, :, None] + hidden @ p.label_weights.T + p.label_bias


def finite_differences(function, vector, step=1e-5):
    """The gradient of ``function()``, which reads ``vector``."""
    gradient = np.empty_like(vector)
    for i, value in enumerate(vector.copy()):
        vector[i] = value + step
        above = function()
        vector[i] = value - step
        gradient[i] = (above - function()) / (2 * step)
        vector[i] = value
    return gradient


def assert_frequencies(outcomes, probabilities):
    """Independent draws match a distribution, within five standard errors."""
    n = len(outcomes)
    frequencies = np.bincount(outcomes, minlength=len(probabilities)) / n
    bound = 5 * np.sqrt(probabilities * (1 - probabilities) / n) + 1 / n
    np.testing.assert_array_less(np.abs(frequencies - probabilities), bound)


def joint_probabilities(rbm, X):
    """p(row, class), for rows X that cover every state."""
    return softmax(logsumexp(negative_energies(rbm, X), axis=1))
