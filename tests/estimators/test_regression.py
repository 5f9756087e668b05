"""The regressors, and their predictive distribution."""

import warnings

import numpy as np
import pandas as pd
import pytest
from cases import PREDICTORS, regressor
from numpy.testing import assert_allclose, assert_array_equal
from oracle import finite_differences, negative_energies
from scipy.special import expit, logsumexp, softmax
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skcrbm import PretrainedMLPRegressor, RegressionRBM, RegressionRBMCV
from skcrbm._estimators.attributes import read_model
from skcrbm._kernels.random import Generator
from skcrbm._rbm import network
from skcrbm._rbm.batch import Batch
from skcrbm._rbm.energy import log_posterior
from skcrbm._rbm.gradient import Objective, Workspace, loss_gradient
from skcrbm._rbm.parameters import Layer, NetworkParameters

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (1600, 2))
SIGNAL, NOISE = X[:, 0] + X[:, 1] ** 2, RNG.normal(size=1600)
TRAIN, TEST = np.s_[:800], np.s_[800:]
NAMES = "regressor", "regressor_search", "regression_network"
each_regressor = pytest.mark.parametrize(
    "template", [PREDICTORS[n] for n in NAMES], ids=NAMES
)


def default(y, kind=RegressionRBM, **settings):
    return kind(random_state=0, **settings).fit(X[TRAIN], y[TRAIN])


@pytest.fixture(scope="module", params=[RegressionRBM, RegressionRBMCV])
def skewed(request):
    y = SIGNAL + 0.2 * np.exp(0.6 * NOISE)
    options = {"alphas": [0], "cv": 3} if request.param is RegressionRBMCV else {}
    return default(y, request.param, **options), y


def test_the_posterior_and_its_summaries_against_enumeration():
    rbm = regressor(n_components=3, max_iter=5, n_target_bins=7, calibrate=False).fit(
        X, SIGNAL
    )
    assert rbm.sharpness_ > 1
    joint = logsumexp(negative_energies(rbm, rbm.encode(X[:5])), axis=1)
    chances, edges = softmax(rbm.sharpness_ * joint, axis=1), rbm.target_edges_
    mean, deviation = rbm.predict(X[:5], return_std=True)
    assert_allclose(mean, chances @ rbm.target_knots_)
    squares = np.diff(edges**3) / (3 * np.diff(edges))
    middles = (edges[1:] + edges[:-1]) / 2
    assert_allclose(deviation**2, chances @ squares - (chances @ middles) ** 2)
    for row, quantiles in zip(
        chances, rbm.predict_quantiles(X[:5], [0.1, 0.6]), strict=True
    ):
        assert_allclose(np.interp(quantiles, edges, np.r_[0, row.cumsum()]), [0.1, 0.6])
    density = np.exp(rbm.log_density(X[:5], rbm.target_knots_[:5]))
    assert_allclose(density, np.diag(chances / np.diff(edges)), atol=1e-5)


@pytest.mark.usefixtures("each_kernel_path")
def test_the_gradient_with_shared_labels_and_a_inverse_temperature():
    rbm, _ = read_model(regressor(n_bins=None, n_components=3).fit(X, SIGNAL)).scaled(
        float, None
    )
    batch = Batch(
        X[:4], np.array([0, 0.3, 2.5, rbm.parameters.shape[2] - 1]), np.arange(1.0, 5)
    )
    work = Workspace(rbm.parameters, objective := Objective(0, False, 1), 4)

    def loss():
        logits, knots = log_posterior(rbm, batch.inputs), range(rbm.parameters.shape[2])
        return -np.mean(
            batch.weights
            * [
                np.interp(y, knots, row)
                for y, row in zip(batch.labels, logits, strict=True)
            ]
        )

    assert loss_gradient(rbm, batch, objective, work, Generator(0)) == pytest.approx(
        loss()
    )
    assert_allclose(
        work.gradient.vector, finite_differences(loss, rbm.parameters.vector), atol=1e-5
    )


def test_the_gradient_of_a_linear_output():
    rng = np.random.default_rng(0)
    layers = [
        Layer(rng.normal(size=shape), rng.normal(size=shape[1]))
        for shape in [(2, 3), (3, 1)]
    ]
    free, gradient = NetworkParameters(layers, float), NetworkParameters(layers, float)
    model, batch = (
        network.Network(free.layers, [], loss="squared_error"),
        Batch(X[:5], SIGNAL[:5], np.arange(1.0, 6)),
    )

    def loss():
        outputs = (
            expit(X[:5] @ free.layers[0].weights + free.layers[0].bias)
            @ free.layers[1].weights
        )
        return (
            batch.weights
            @ (outputs[:, 0] + free.layers[1].bias - batch.labels) ** 2
            / 2
        )

    assert network.loss_gradient(model, batch, gradient.layers) == pytest.approx(loss())
    assert_allclose(gradient.vector, finite_differences(loss, free.vector), atol=1e-6)


def test_density_quantiles_and_draws_are_one_distribution(skewed):
    model, y = skewed
    values, levels = (
        np.linspace(y.min() - 1, y.max() + 1, 40_001),
        np.linspace(0, 1, 21),
    )
    density = np.exp(model.log_density(X[[900] * len(values)], values))
    below = density.cumsum() * (values[1] - values[0])
    assert below[-1] == pytest.approx(1, abs=3e-3)
    quantiles = model.predict_quantiles(X[900:], levels)
    assert (np.diff(quantiles) >= 0).all()
    assert_allclose(np.interp(quantiles[0], values, below), levels, atol=3e-3)
    draws = model.sample_y(X[[900]], 20_000, random_state=0)[0]
    assert_allclose((draws <= quantiles[0, :, None]).mean(axis=1), levels, atol=0.012)
    assert_allclose(
        np.ravel(model.predict(X[[900]], True)), [draws.mean(), draws.std()], atol=0.02
    )


def test_intervals_cover_what_they_say_and_nothing_leaves_the_range(skewed):
    model, y = skewed
    low, high = model.predict_quantiles(X[TEST], [0.1, 0.9]).T
    assert 0.74 < np.mean((low <= y[TEST]) & (y[TEST] <= high)) < 0.87
    assert np.mean(high - low) < 0.5
    far = model.predict_quantiles(100 * X, [0, 1])
    assert y[TRAIN].min() <= far.min() < far.max() <= y[TRAIN].max()
    assert np.isfinite(model.log_density(X[:2], [-1e6, 1e6])).all()


def test_two_right_answers():
    y = np.sign(NOISE) * (2 + X[:, 0]) + 0.1 * NOISE[::-1]
    rows = np.zeros((3, 2))
    left, middle, right = default(y).log_density(rows, [-2, 0, 2])
    assert min(left, right) > middle + 3


@pytest.mark.parametrize("kind", [RegressionRBM, PretrainedMLPRegressor])
def test_the_cells_put_no_floor_under_the_error(kind):
    rbm = RegressionRBM(n_target_bins=8)
    model = (
        default(SIGNAL, n_target_bins=8)
        if kind is RegressionRBM
        else default(SIGNAL, kind, rbm=rbm)
    )
    grid = getattr(model, "rbms_", [model])[0].target_knots_
    rounding = np.abs(SIGNAL[TEST, None] - grid).min(axis=1)
    assert np.std(model.predict(X[TEST]) - SIGNAL[TEST]) < 0.35 * np.sqrt(
        np.mean(rounding**2)
    )


def test_prices_over_four_orders_of_magnitude():
    y = 10 ** (2 + 2 * X[:, 0] + 0.05 * NOISE)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        medians = default(y).predict_quantiles(X[TEST], 0.5)[:, 0]
    assert np.std(np.log10(medians / y[TEST])) < 0.08


@pytest.mark.parametrize(
    "y",
    [
        np.random.default_rng(1).poisson(np.exp(2 + SIGNAL)),
        np.maximum(SIGNAL + 0.1 * NOISE - 0.7, 0),
        np.array([1, 2.5, 10])[np.digitize(SIGNAL + 0.1 * NOISE, [0, 0.7])],
    ],
    ids=["counts", "mostly zeros", "few values"],
)
def test_draws_are_values_that_the_target_takes(y):
    model = default(y)
    draws, common = model.sample_y(X[TEST], random_state=0)[:, 0], np.median(y)
    assert model.score(X[TEST], y[TEST]) > 0.8
    assert (draws % 0.5 == 0).all() == (y % 0.5 == 0).all()
    assert np.mean(draws == common) == pytest.approx(np.mean(y == common), abs=0.05)
    if np.mean(y == common) > 0.2:
        assert np.mean(model.predict_quantiles(X[TEST], 0.5) == common) > 0.2


@each_regressor
@pytest.mark.parametrize("value", [0, -3.3, 1e15])
def test_a_constant(template, value):
    model = clone(template).fit(X[:50], np.full(50, value))
    assert_array_equal(model.predict(X[50:55]), value)
    if hasattr(model, "sample_y"):
        assert_array_equal(
            [model.sample_y(X[:1], 2), model.predict_quantiles(X[:1], [0, 1])], value
        )


def test_draws_of_counts_follow_a_scale_that_is_no_decimal():
    counts = np.random.default_rng(0).poisson(np.exp(2 + X[:400, 0]))
    rbm = RegressionRBM(8, max_iter=3, dtype="float64", random_state=0)
    plain, scaled = (
        rbm.fit(X[:400], y).sample_y(X[:400], random_state=0)
        for y in (counts, counts / 3 + np.pi)
    )
    assert_allclose(3 * (scaled - np.pi), plain, atol=1e-9)


@each_regressor
@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-9), (-5, 1e9)])
def test_answers_follow_a_shift_and_a_scale(template, shift, scale):
    rows = X[:200].astype(np.float32)
    plain, moved = (
        clone(template).fit(rows, y)
        for y in (SIGNAL[:200], shift + scale * SIGNAL[:200])
    )
    calls = [lambda m: m.predict(rows)]
    if hasattr(plain, "sample_y"):
        calls += [
            lambda m: m.predict_quantiles(rows, [0.2]),
            lambda m: m.sample_y(rows, random_state=0),
        ]
        found = moved.log_density(rows, shift + scale * 0.3) + np.log(scale)
        assert_allclose(found, plain.log_density(rows, 0.3), atol=1e-3)
    for call in calls:
        assert call(plain).dtype == np.float32
        assert_allclose(
            (call(moved) - np.float64(shift)) / scale, call(plain), atol=1e-3
        )


@each_regressor
@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([np.nan, *range(9)], "y contains NaN"),
        (pd.Series([None, *range(9)], dtype="Int64"), "y contains NaN"),
        (list("abcdefghij"), "y must hold numbers"),
        (np.ones((10, 2)), "MultiOutputRegressor"),
        (range(9), "9 values for 10 rows"),
    ],
)
def test_bad_targets_are_named(template, y, cause):
    with pytest.raises(ValueError, match=cause):
        clone(template).fit(X[:10], y)


@pytest.mark.parametrize("levels", [[1.1], [], [np.nan], [[0.5]], "half"])
def test_bad_levels_are_named(levels):
    with pytest.raises((TypeError, ValueError), match="quantiles"):
        regressor().fit(X, SIGNAL).predict_quantiles(X, levels)


@pytest.mark.parametrize("first", [1, 5])
def test_a_stream_outgrows_its_first_rows(first):
    y, rbm = SIGNAL + 0.1 * NOISE, RegressionRBM(random_state=0)
    lowest = np.argsort(y[TRAIN])[:first]
    rbm.partial_fit(X[lowest], y[lowest])
    for start in np.tile(np.arange(0, 800, 200), 8):
        rbm.partial_fit(X[start : start + 200], y[start : start + 200])
    assert rbm.score(X[TEST], y[TEST]) > 0.93


def test_weights_choose_between_two_populations():
    y, weights = SIGNAL + 3 * (NOISE > 0), np.where(NOISE > 0, 9, 1)
    rbm = RegressionRBM(random_state=0).fit(X, y, weights)
    assert np.mean(rbm.predict(X) - SIGNAL) == pytest.approx(2.7, abs=0.15)


@pytest.mark.filterwarnings("ignore:X has values between")
def test_a_generative_regressor_draws_rows_with_their_targets():
    rbm = default(
        SIGNAL, alpha=1, n_components=16, n_bins=8, sampler="pcd", n_gibbs_steps=3
    )
    rows, y = rbm.sample(300, n_steps=60, random_state=0)
    assert rbm.sharpness_ == 1
    assert np.corrcoef(rows[:, 0], y)[0, 1] > 0.6
    assert rbm.sample(100, -0.7, n_steps=60, random_state=0)[0][:, 0].mean() < -0.4
    joint = rbm.log_likelihood(X[:3], SIGNAL[:3], log_partition=0)
    assert_allclose(joint + rbm.free_energy(X[:3]), rbm.log_density(X[:3], SIGNAL[:3]))


@pytest.mark.parametrize("solver", ["scg", "lbfgs", "adam"])
def test_the_network_starts_at_the_rbms_mean_and_improves_on_it(solver):
    y = 50 + 10 * SIGNAL
    options = {"rbm": RegressionRBM(16, max_iter=3), "solver": solver}
    start, tuned = (
        default(y, PretrainedMLPRegressor, max_iter=n, **options) for n in (0, 30)
    )
    assert start.score(X[TEST], start.rbms_[0].predict(X[TEST])) > 0.97
    assert tuned.score(X[TEST], y[TEST]) > start.score(X[TEST], y[TEST])


@pytest.mark.parametrize("seed", range(3))
def test_two_branches_keep_their_shares_to_the_end_of_the_range(seed):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 4, (2000, 1))
    y = rng.choice([-1, 1], 2000) * np.sqrt(X[:, 0]) + rng.normal(0, 0.12, 2000)
    rbm = RegressionRBM(random_state=seed).fit(X, y)
    draws = rbm.sample_y([[1], [2], [3], [3.9]], 2000, random_state=0)
    assert_allclose((draws > 0).mean(axis=1), 0.5, atol=0.2)


def test_quantiles_pass_through_a_pipeline(mixed):
    X, y = mixed[0][:, :5], mixed[0][:, 5]
    pipeline = make_pipeline("passthrough", regressor()).fit(X, y)
    expected = pipeline[-1].predict_quantiles(X, [0.1, 0.9])
    assert_array_equal(pipeline.predict(X, quantiles=[0.1, 0.9]), expected)
    with pytest.raises(ValueError, match="either return_std or quantiles"):
        pipeline.predict(X, quantiles=0.5, return_std=True)


@pytest.mark.parametrize(
    "options", [{}, {"hidden_layer_sizes": 8, "pretraining": None}]
)
def test_a_network_stays_in_the_targets_range_and_balances(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = np.maximum(X[:, 0] - 1, 0)
    model = PretrainedMLPRegressor(n_bins=None, random_state=0, **options).fit(X, y)
    found = model.predict(np.vstack([X, 30 * X]))
    assert y.min() < found.min() < 0.001 < found.max() < y.max()
    assert found[:600].sum() == pytest.approx(y.sum(), rel=1e-4)
