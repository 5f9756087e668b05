"""Exact gradients against finite differences, sampled ones against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import (
    assert_frequencies,
    binary_states,
    finite_differences,
    scaled_negative_energies,
    seeds,
    state_numbers,
    weight_sizes,
)
from scipy import sparse
from scipy.special import expit, log_softmax, logsumexp, softmax

from skcrbm._kernels.products import SparseRows
from skcrbm._kernels.random import Generator
from skcrbm._network.objective import NetworkObjective
from skcrbm._rbm import completion
from skcrbm._rbm.batch import Batch
from skcrbm._rbm.energy import RBM, MeanField
from skcrbm._rbm.gradient import Objective, Workspace, loss_gradient
from skcrbm._rbm.missing import fill
from skcrbm._rbm.network import HiddenDropout, Network
from skcrbm._rbm.parameters import Layer, RBMParameters
from skcrbm._rbm.scaling import Scaling
from skcrbm._rbm.units.layers import HIDDEN_KINDS, VisibleLayer
from skcrbm._rows.rows import Rows, ScaledRows

pytestmark = pytest.mark.usefixtures("each_kernel_path")

sizes = st.integers(1, 4)


def random_problem(
    n_visible, n_hidden, n_classes, size=0.7, seed=0, gaussian=(), variances=False
):
    rng = np.random.default_rng(seed)
    parameters = RBMParameters(n_visible, n_hidden, n_classes, np.float64, variances)
    parameters.vector[:] = size * rng.normal(size=len(parameters.vector))
    is_gaussian = np.isin(np.arange(n_visible), gaussian)
    if variances:
        parameters.log_variance *= is_gaussian
    low, gap = -rng.random(n_visible), 1 + rng.random(n_visible)
    units = VisibleLayer.of(
        np.where(is_gaussian, "gaussian", "bernoulli"), low, gap, np.arange(n_visible)
    )
    Z = low + gap * (rng.random((5, n_visible)) < 0.5)
    Z = np.where(is_gaussian, rng.normal(size=Z.shape), Z)
    labels = rng.integers(max(n_classes, 1), size=5)
    return RBM(parameters, units, 0.5), Batch(Z, labels, rng.uniform(0.2, 2, 5))


def gradient_of(rbm, batch, objective, work=None, noise=None):
    work = work or Workspace(rbm.parameters, objective, len(batch))
    loss = loss_gradient(rbm, batch, objective, work, noise or Generator(0))
    return loss, work.gradient.vector.copy()


def of_labels(table, batch):
    """The weighted mean, over the rows, of the entry for each row's label."""
    return np.mean(batch.weights * table[np.arange(len(batch)), batch.labels])


def log_loss(rbm, batch):
    joint = logsumexp(scaled_negative_energies(rbm, batch.inputs), axis=1)
    return -of_labels(log_softmax(joint, axis=1), batch)


def mean_free_energy(rbm, batch):
    return -of_labels(
        logsumexp(scaled_negative_energies(rbm, batch.inputs), axis=1), batch
    )


def log_joint_of_hidden_and_label(rbm):
    """Unnormalised, with the visible units summed or integrated out."""
    p, units = rbm.parameters, rbm.visible
    hidden = binary_states(p.shape[1])
    top_down = (hidden - rbm.hidden_centre) @ p.weights.T
    by_unit = np.where(
        units.continuous,
        top_down * p.visible_bias + (p.variance * top_down**2 + np.log(p.variance)) / 2,
        top_down * units.low + np.logaddexp(0, units.gap * (top_down + p.visible_bias)),
    )
    joint = (by_unit.sum(axis=1) + hidden @ p.hidden_bias)[:, None]
    return joint + hidden @ p.label_weights.T + p.label_bias if p.has_labels else joint


def assert_mean_is(samples, expected):
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    assert error.max() < 0.003, "the comparison would be too loose to mean anything"
    np.testing.assert_array_less(
        np.abs(samples.mean(axis=0) - expected), 5 * error + 1e-7
    )


@given(sizes, sizes, st.integers(2, 4), weight_sizes, seeds)
def test_discriminative_gradient(n_visible, n_hidden, n_classes, size, seed):
    rbm, batch = random_problem(n_visible, n_hidden, n_classes, size, seed)
    noise = Generator(0)
    loss, gradient = gradient_of(rbm, batch, Objective(0.0, False, 1), noise=noise)
    assert_allclose(loss, log_loss(rbm, batch), atol=1e-9)
    expected = finite_differences(lambda: log_loss(rbm, batch), rbm.parameters.vector)
    assert_allclose(gradient, expected, atol=1e-6)
    assert (noise.permutation(20) == Generator(0).permutation(20)).all(), (
        "it drew noise"
    )


@pytest.mark.parametrize("head", ["softmax", "frozen", "associative"])
@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), seeds)
def test_network_gradient(head, hidden_sizes, seed):
    rng = np.random.default_rng(seed)
    widths = [3, *hidden_sizes, 3]
    layers = [
        Layer(rng.normal(size=widths[i : i + 2]), rng.normal(size=widths[i + 1]))
        for i in range(len(widths) - 1)
    ]
    X, y, weights = rng.normal(size=(7, 3)), rng.integers(3, size=7), rng.random(7)
    scalings = [Scaling(rng.normal(size=n), 1 + rng.random(n)) for n in widths[:-2]]
    n_free = 1 if head == "frozen" else len(layers)
    network = Network(layers, scalings, head == "associative", "log_loss")
    objective = NetworkObjective(network, n_free, 0.1, np.float64)
    vector = objective.start.copy()

    def loss():
        free = objective.layers_of(vector)
        *hidden, top = [*layers[:-n_free], *free]
        output = X
        for layer, scaling in zip(hidden, scalings, strict=True):
            pre_activation = (output - scaling.centre) / scaling.scale @ layer.weights
            pre_activation += layer.bias
            output = expit(pre_activation)
        logits = top.bias + output @ top.weights
        if network.associative:
            logits = top.bias + np.logaddexp(
                0, pre_activation[..., None] + top.weights
            ).sum(1)
        fit = -np.average(log_softmax(logits, axis=1)[range(7), y], weights=weights)
        return fit + 0.05 * sum((layer.weights**2).sum() for layer in free)

    expected = finite_differences(loss, vector)
    for matrix in (X, sparse.csr_array(X)):
        rows = Rows(matrix, np.arange(7), y, weights)
        rows = ScaledRows(rows, scalings[0], np.float64)
        value, gradient = objective.loss_gradient(vector, rows.chunks(4))
        assert_allclose(value, loss())
        assert_allclose(gradient, expected, atol=1e-7)


@pytest.mark.parametrize("associative", [False, True])
def test_network_gradient_under_hidden_dropout(associative):
    rng = np.random.default_rng(0)
    layers = [Layer(rng.normal(size=(4, 4)), rng.normal(size=4)) for _ in range(4)]
    scalings = [Scaling(rng.random(4), 1 + rng.random(4))] * 3
    network = Network(layers, scalings, associative, "log_loss")
    objective = NetworkObjective(network, 4, 0, np.float64)
    batch = Batch(rng.normal(size=(6, 4)), rng.integers(4, size=6), rng.random(6))

    def loss_gradient():
        return objective.summed_loss_gradient(batch, HiddenDropout(0.4, Generator(0)))

    expected = finite_differences(lambda: loss_gradient()[0], objective.free.vector)
    assert_allclose(loss_gradient()[1], expected, atol=1e-7)
    assert loss_gradient()[0] != objective.summed_loss_gradient(batch)[0]
    factors = HiddenDropout(0.4, Generator(0)).factors(np.empty(100_000))
    assert_allclose([factors.mean(), np.mean(factors == 0)], [1, 0.4], atol=0.01)


@pytest.mark.parametrize(
    ("n_classes", "alpha", "gaussian", "variances"),
    [
        (0, 1.0, (), False),
        (3, 1.0, (), False),
        (3, 0.3, (1,), False),
        (2, 0.6, (0, 1, 2), False),
        (0, 1.0, (0, 1, 2), True),
        (3, 0.4, (0, 2), True),
    ],
)
def test_pcd_estimates_the_exact_gradient(n_classes, alpha, gaussian, variances):
    rbm, batch = random_problem(3, 2, n_classes, 0.5, 0, gaussian, variances)

    def loss():
        log_partition = logsumexp(log_joint_of_hidden_and_label(rbm))
        generative = mean_free_energy(rbm, batch) + batch.weights.mean() * log_partition
        return alpha * generative + (1 - alpha) * log_loss(rbm, batch)

    # Far more chains than rows: each phase must be a mean over its own count.
    objective, noise = Objective(alpha, True, 10), Generator(0)
    work = Workspace(rbm.parameters, objective, len(batch), np.zeros((10_000, 2)))
    samples = [gradient_of(rbm, batch, objective, work, noise)[1] for _ in range(42)]
    expected = finite_differences(loss, rbm.parameters.vector)
    if variances:
        expected[-3:] *= rbm.visible.continuous  # A Bernoulli unit has no variance.
    assert_mean_is(np.array(samples[2:]), expected)


@pytest.mark.parametrize(
    ("n_classes", "incomplete", "unlabelled"),
    [(0, True, False), (3, True, False), (3, False, True), (3, True, True)],
)
def test_what_rows_lack_is_summed_out_of_the_gradient(
    n_classes, incomplete, unlabelled
):
    rbm, batch = random_problem(3, 2, n_classes, size=0.5)
    rbm = replace(rbm, mean_field=MeanField(np.zeros(3), 2))
    states = rbm.visible.low + rbm.visible.gap * binary_states(3)
    if incomplete:
        batch.inputs[[0, 1, 1, 3], [0, 1, 2, 2]] = np.nan
    agrees = (np.isnan(batch.inputs[:, None]) | (batch.inputs[:, None] == states)).all(
        2
    )

    def loss():
        joint = log_softmax(logsumexp(scaled_negative_energies(rbm, states), axis=1))
        observed = logsumexp(joint[None], axis=1, b=agrees[..., None])
        if unlabelled:
            return -np.mean(batch.weights * logsumexp(observed, axis=1))
        return -of_labels(observed, batch)

    if unlabelled:
        batch.labels[:] = -1
    objective, noise = Objective(1.0, True, 8), Generator(0)
    repeated = replace(batch[np.arange(10_000) % 5], n_unlabelled=10_000 * unlabelled)
    n_labelled = len(repeated.labelled())
    work = Workspace(rbm.parameters, objective, n_labelled, None, repeated.n_unlabelled)
    samples = [gradient_of(rbm, repeated, objective, work, noise)[1] for _ in range(22)]
    expected = finite_differences(loss, rbm.parameters.vector)
    assert_mean_is(np.array(samples[2:]), expected)


@pytest.mark.parametrize("gaussian", [(), (0, 2), "hidden"])
def test_gradient_through_mean_field(gaussian):
    visible = () if gaussian == "hidden" else gaussian
    rbm, batch = random_problem(4, 3, 0, 0.5, 0, visible, variances=bool(visible))
    rbm = replace(
        rbm,
        mean_field=MeanField(np.full(4, 0.1), 3),
        hidden=HIDDEN_KINDS["gaussian" if gaussian == "hidden" else "bernoulli"],
    )
    rows, units = batch.inputs, rbm.visible
    rows[[0, 1], [0, 3]] = np.nan
    cells = np.random.default_rng(0).random(rows.shape) < 0.5

    def loss():
        means = fill(rbm, np.where(cells, np.nan, rows))
        high, truth = ((z - units.low) / units.gap for z in (means, rows))
        probability = np.where(
            units.continuous, 1, np.where(truth > 0.5, high, 1 - high)
        )
        losses = units.continuous * (means - rows) ** 2 / 2 - np.log(probability)
        return batch.weights @ np.nansum(cells * losses, axis=1)

    gradient = rbm.parameters.astype(np.float64)
    value = completion.loss_gradient(rbm, rows, cells, batch.weights, gradient)
    assert_allclose(value, loss())
    expected = finite_differences(loss, rbm.parameters.vector)
    assert_allclose(gradient.vector, expected, atol=1e-7)


@pytest.mark.parametrize("alpha", [0.0, 1e-9])
def test_the_discriminative_term_sees_missing_values_as_prediction_does(alpha):
    rbm, batch = random_problem(3, 4, 3)
    rbm = replace(rbm, mean_field=MeanField(np.zeros(3), 3))
    batch.inputs[[0, 1, 1], [0, 1, 2]] = np.nan
    filled = replace(batch, inputs=fill(rbm, batch.inputs))
    loss, gradient = gradient_of(rbm, batch, Objective(alpha, False, 1))
    assert_allclose(loss, log_loss(rbm, filled))
    expected = finite_differences(lambda: log_loss(rbm, filled), rbm.parameters.vector)
    assert_allclose(gradient, expected, atol=1e-7)


@pytest.mark.parametrize("persistent", [False, True])
def test_gradient_with_gaussian_hidden_units(persistent):
    rbm, batch = random_problem(3, 2, 0, size=0.3)
    rbm = RBM(rbm.parameters, rbm.visible, hidden=HIDDEN_KINDS["gaussian"])
    p, units = rbm.parameters, rbm.visible
    states = units.low + units.gap * binary_states(3)

    def negative_free_energy(Z):
        squares = np.square(Z @ p.weights + p.hidden_bias).sum(axis=1)
        return (Z - units.low) @ p.visible_bias + squares / 2

    # CD keeps its visible means; its chains' ends are then held as they fell.
    objective, noise = Objective(1.0, persistent, 10), Generator(0)
    work = Workspace(p, objective, 5, np.zeros((10_000, 2)))
    samples = [gradient_of(rbm, batch, objective, work, noise)[1] for _ in range(42)]

    def loss():
        data = -np.mean(batch.weights * negative_free_energy(batch.inputs))
        if persistent:
            return data + batch.weights.mean() * logsumexp(negative_free_energy(states))
        return data + np.mean(batch.weights * negative_free_energy(work.visible[5:]))

    if persistent:
        assert_mean_is(np.array(samples[2:]), finite_differences(loss, p.vector))
    else:
        assert_allclose(samples[-1], finite_differences(loss, p.vector), atol=1e-7)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_persistent_chains_reach_the_model_distribution(n_classes):
    rbm, batch = random_problem(3, 3, n_classes, size=1.0)
    objective, noise = Objective(1.0, True, 1), Generator(0)
    work = Workspace(rbm.parameters, objective, len(batch), np.zeros((20_000, 3)))
    for _ in range(60):
        gradient_of(rbm, batch, objective, work, noise)
    expected = softmax(logsumexp(log_joint_of_hidden_and_label(rbm), axis=1))
    assert_frequencies(state_numbers(work.chains), expected)


@pytest.mark.parametrize("n_steps", [1, 3])
@pytest.mark.parametrize(
    ("n_classes", "alpha", "gaussian"), [(0, 1.0, ()), (3, 1.0, ()), (3, 0.4, (1,))]
)
def test_cd_has_the_expectation_of_its_own_update(n_classes, alpha, gaussian, n_steps):
    rbm, batch = random_problem(3, 2, n_classes, gaussian=gaussian)
    p, units, hidden = rbm.parameters, rbm.visible, binary_states(2)
    field = p.visible_bias + (hidden - rbm.hidden_centre) @ p.weights.T
    means = np.where(
        units.continuous, field, units.low + units.gap * expit(units.gap * field)
    )
    label_given_hidden = np.ones((4, 1))
    if n_classes:
        label_given_hidden = softmax(hidden @ p.label_weights.T + p.label_bias, axis=1)
    next_hidden = softmax(scaled_negative_energies(rbm, means), axis=1)
    transition = np.einsum("hy,hgy->hg", label_given_hidden, next_hidden)
    first = softmax(scaled_negative_energies(rbm, batch.inputs), axis=1)
    last_hidden = batch.weights @ first[range(5), :, batch.labels] / 5
    last_hidden = last_hidden @ np.linalg.matrix_power(transition, n_steps - 1)
    ends = last_hidden[:, None] * label_given_hidden

    def contrast():
        negative = -(
            ends * logsumexp(scaled_negative_energies(rbm, means), axis=1)
        ).sum()
        generative = mean_free_energy(rbm, batch) - negative
        return alpha * generative + (1 - alpha) * log_loss(rbm, batch)

    objective, noise = Objective(alpha, False, n_steps), Generator(0)
    repeated = batch[np.arange(10_000) % 5]
    samples = [gradient_of(rbm, repeated, objective, noise=noise)[1] for _ in range(30)]
    assert_mean_is(np.array(samples), finite_differences(contrast, p.vector))


@pytest.mark.parametrize(
    "objective", [Objective(0.0, False, 1), Objective(0.4, True, 1)]
)
def test_weights_act_as_repeated_rows(objective):
    rbm, batch = random_problem(3, 2, 3)
    counts = np.array([1, 3, 2, 1, 4])
    weighted = Batch(batch.inputs, batch.labels, counts / counts.mean())
    repeated = Batch(batch.inputs, batch.labels, np.ones(5))[
        np.repeat(range(5), counts)
    ]
    results = [
        gradient_of(
            rbm,
            rows,
            objective,
            Workspace(rbm.parameters, objective, 11, np.eye(11, 2)),
        )
        for rows in (weighted, repeated)
    ]
    assert_allclose(results[0][0], results[1][0])
    assert_allclose(results[0][1], results[1][1], atol=1e-12)


@given(st.sampled_from([0.0, 0.3, 1.0]), st.booleans(), st.integers(1, 5), seeds)
def test_sparse_rows_give_the_dense_gradient(alpha, persistent, n_rows, seed):
    rbm, batch = random_problem(4, 3, 3, 0.7, seed, (2,), variances=seed % 2 == 1)
    batch, low = batch[:n_rows], rbm.visible.low
    rows = SparseRows.from_matrix(sparse.csr_array(batch.inputs - low), -low[None])
    objective = Objective(alpha, persistent, 2)
    dense, from_sparse = (
        gradient_of(
            rbm,
            Batch(inputs, batch.labels, batch.weights),
            objective,
            Workspace(rbm.parameters, objective, 5, np.eye(5, 3)),
        )[1]
        for inputs in (batch.inputs, rows)
    )
    assert_allclose(from_sparse, dense, atol=1e-12)


@pytest.mark.parametrize("persistent", [False, True])
def test_dropout_touches_the_discriminative_term_alone(persistent):
    rbm, batch = random_problem(3, 4, 3)
    noisy = Batch(batch.inputs[::-1].copy(), batch.labels, batch.weights)
    hybrid = Objective(0.3, persistent, 2, dropout=lambda inputs, noise: noisy.inputs)
    loss, gradient = gradient_of(rbm, batch, hybrid)
    noisy_loss, discriminative = gradient_of(rbm, noisy, Objective(0.0, False, 1))
    _, generative = gradient_of(rbm, batch, Objective(1.0, persistent, 2))
    assert_allclose(loss, noisy_loss)
    assert_allclose(gradient, 0.7 * discriminative + 0.3 * generative, atol=1e-12)


def test_a_share_of_the_batch_estimates_the_generative_term_without_bias():
    """The rows are sorted and weighted unevenly, so no fixed ones would do."""
    rbm, batch = random_problem(3, 2, 3)
    batch = batch[np.repeat(range(5), [1, 3, 1, 5, 1])]
    noise = Generator(0)

    def gradients(share, count):
        objective = Objective(0.3, False, 1, generative_share=share)
        return np.array(
            [gradient_of(rbm, batch, objective, noise=noise)[1] for _ in range(count)]
        )

    whole, part = gradients(1.0, 3000), gradients(0.25, 3000)
    assert part.std(axis=0).mean() > 1.5 * whole.std(axis=0).mean()
    assert_mean_is(part - whole, 0)
