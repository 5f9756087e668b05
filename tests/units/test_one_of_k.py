"""One-of-K groups against enumeration, beside a Bernoulli unit."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import (
    assert_frequencies,
    finite_differences,
    joint_probabilities,
    negative_energies,
    scaled_negative_energies,
)
from scipy.special import log_softmax, logsumexp

from skcrbm import ClassificationRBM, GaussianRBMTransformer, RegressionRBM
from skcrbm._estimators.attributes import read_model, read_reader
from skcrbm._kernels.random import Generator
from skcrbm._rbm import completion
from skcrbm._rbm.basis import Basis, RowBasis
from skcrbm._rbm.batch import Batch
from skcrbm._rbm.dropout import InputDropout
from skcrbm._rbm.gradient import Objective, Workspace, loss_gradient, start_chains
from skcrbm._rbm.missing import fill
from skcrbm._rbm.scaling import Scaling

pytestmark = pytest.mark.usefixtures("each_kernel_path")

ROWS = pd.DataFrame(itertools.product("abc", [0, 1], "xy"), columns=["u", "flag", "v"])


def numbers(rows):
    index = pd.MultiIndex.from_frame(ROWS)
    return index.get_indexer(pd.MultiIndex.from_frame(rows.astype(ROWS.dtypes)))


def random_model(n_classes, n_hidden=3, **options):
    X = ROWS.iloc[np.arange(40) % 17 % 12]
    if n_classes:
        rbm = ClassificationRBM(n_hidden, alpha=1, max_iter=0)
    else:
        rbm = GaussianRBMTransformer(n_hidden, gaussian="auto", max_iter=0)
    rbm.set_params(dtype="float64", **options).fit(X, np.arange(40) % max(n_classes, 1))
    rng = np.random.default_rng(1)
    for name, value in vars(rbm).items():
        if name.startswith(("components_", "label_components_", "intercept_")):
            setattr(rbm, name, rng.normal(size=value.shape))
    return rbm


@pytest.mark.parametrize("n_hidden", [3, 6])  # Either layer has the fewer states.
def test_posterior_and_likelihood(n_hidden):
    rbm = random_model(3, n_hidden)
    assert rbm.visible_names_.tolist() == ["u=a", "u=b", "u=c", "flag", "v=x", "v=y"]
    joint = joint_probabilities(rbm, rbm.encode(ROWS))
    assert_allclose(rbm.predict_proba(ROWS), joint / joint.sum(axis=1, keepdims=True))
    assert_allclose(rbm.log_likelihood(ROWS), np.log(joint.sum(axis=1)))
    assert_allclose(rbm.log_likelihood(ROWS, [2] * 12), np.log(joint[:, 2]))
    for method in "ais", "reverse":
        estimate, _ = rbm.log_partition(method=method, n_steps=100)
        assert estimate == pytest.approx(rbm.log_partition()[0], abs=0.08)


@pytest.mark.parametrize("gaussian", ["auto", "hidden"])
def test_the_pseudo_likelihood_conditions_on_whole_columns(gaussian):
    rbm = random_model(0, gaussian=gaussian)
    joint = rbm.log_likelihood(ROWS).reshape(3, 2, 2)
    assert logsumexp(joint) == pytest.approx(0, abs=1e-9)
    expected = sum(log_softmax(joint, axis) for axis in range(3))
    assert_allclose(rbm.score_samples(ROWS), expected.ravel())


@pytest.mark.parametrize("n_temperatures", [1, 3])
def test_samples(n_temperatures):
    rbm = random_model(2)
    X, y = rbm.sample(4000, n_steps=30, n_temperatures=n_temperatures, random_state=0)
    assert X.dtypes.equals(ROWS.dtypes)
    assert_frequencies(
        2 * numbers(X) + y, joint_probabilities(rbm, rbm.encode(ROWS)).ravel()
    )


def test_a_gibbs_step_keeps_the_distribution_and_annealing_finds_its_peak():
    rbm = random_model(0)
    probabilities = joint_probabilities(rbm, rbm.encode(ROWS))[:, 0]
    start = ROWS.iloc[np.random.default_rng(0).choice(12, 5000, p=probabilities)]
    assert_frequencies(numbers(rbm.gibbs(start, random_state=0)), probabilities)
    peak = negative_energies(rbm, rbm.encode(ROWS)).max(axis=(1, 2)).argmax()
    assert (
        np.bincount(numbers(rbm.anneal(30, n_steps=60, random_state=0))).argmax()
        == peak
    )


def scaled_problem(n_classes):
    estimator = random_model(n_classes)
    rbm, scaling = read_model(estimator).scaled(np.float64, None)
    return replace(rbm, hidden_centre=0.3), scaling.transform(
        estimator.encode(ROWS), np.float64
    )


@pytest.mark.parametrize(("alpha", "unlabelled"), [(0, False), (0.4, False), (1, True)])
def test_the_gradient_of_both_terms(alpha, unlabelled):
    rbm, Z = scaled_problem(2)
    rows, labels = np.tile([0, 3, 4, 9, 10], 200), np.tile([0, 1, 1, 0, 1], 200)
    sizes = (0, 1000) if unlabelled else (1000, 0)
    batch = Batch(Z[rows], labels, np.ones(1000), n_unlabelled=sizes[1])
    objective = Objective(alpha, True, 2)

    def loss():
        joint = log_softmax(logsumexp(scaled_negative_energies(rbm, Z), axis=1))
        marginal = logsumexp(joint, axis=1)[rows].mean()
        own = marginal if unlabelled else joint[rows, labels].mean()
        return (1 - alpha) * marginal - own

    work = Workspace(rbm.parameters, objective, sizes[0], None, sizes[1])
    rng, found = Generator(0), []
    if alpha:
        start_chains(rbm, batch, work.chains, rng)
    for _ in range(60):
        loss_gradient(rbm, batch, objective, work, rng)
        found.append(work.gradient.vector.copy())
    expected = finite_differences(loss, rbm.parameters.vector)
    assert_allclose(np.mean(found[10:], axis=0), expected, atol=0.01 * alpha + 1e-8)
    assert np.abs(expected).max() > 0.05


def test_the_gradient_through_mean_field():
    rbm, Z = scaled_problem(0)
    cells = (np.random.default_rng(0).random((12, 3)) < 0.5)[:, [0, 0, 0, 1, 2, 2]]
    gradient = rbm.parameters.astype(float)

    def loss():
        return (
            rbm.visible.loss(fill(rbm, np.where(cells, np.nan, Z)), Z) * cells
        ).sum()

    assert completion.loss_gradient(
        rbm, Z, cells, np.ones(12), gradient
    ) == pytest.approx(loss())
    assert_allclose(
        gradient.vector, finite_differences(loss, rbm.parameters.vector), atol=1e-6
    )


@pytest.fixture
def basis(loans):
    rbm = RegressionRBM(2, n_bins=5, max_iter=0).fit(*loans[:2])
    rows = RowBasis.of(read_reader(rbm).encoding.layout(), rbm.feature_mean_, float)
    return rbm, rows, Basis([(rows, 0, 1)])


def test_the_basis_is_inverted_and_transposed(basis):
    _, rows, flat = basis
    matrix = np.column_stack([flat.expand(unit) for unit in np.eye(len(rows.last))])
    vector = np.random.default_rng(0).normal(size=len(matrix))
    assert_allclose(
        flat.coordinates(matrix @ vector),
        np.linalg.pinv(matrix) @ matrix @ vector,
        atol=1e-9,
    )
    expected = matrix.T @ vector
    flat.contract(vector)
    assert_allclose(vector, expected, atol=1e-12)


def test_the_shortest_coordinates_of_a_straight_line_are_mostly_its_slope(basis):
    rbm, rows, _ = basis
    age = rbm.visible_columns_ == 1
    weights = (rows.layout.line * age)[:, None]
    rows.centre(weights, np.zeros(1))
    slope, *ramps = rows.coordinates(weights)[age, 0]
    assert slope**2 > np.square(ramps).sum()


def test_dropout_takes_whole_columns(basis, loans):
    rbm, rows, _ = basis
    units = rbm.encode(loans[0])
    scaling = Scaling(np.zeros(units.shape[1]), np.ones(units.shape[1]))
    kept = InputDropout.at_rate(0.25, scaling, float, rows.layout)(units, Generator(0))
    totals = kept[:, rbm.visible_columns_ == 2].sum(axis=1)
    assert set(np.round(0.75 * totals, 9)) == {0, 1}
    assert totals.mean() == pytest.approx(1, abs=0.06)
