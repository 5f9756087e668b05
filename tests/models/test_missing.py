"""Missing values: inference against enumeration, and every estimator on them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import (
    binary_states,
    free_energy,
    joint_probabilities,
    negative_energies,
    seeds,
    with_random_weights,
)
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    DeepBeliefTransformer,
    GaussianRBMTransformer,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
    RBMImputer,
)
from skcrbm._rows.rows import Rows

QUICK = {"max_iter": 4, "dtype": "float64", "random_state": 0}
RBM, GAUSSIAN = (
    ClassificationRBM(6, n_bins=None, group_lasso=0, **QUICK),
    GaussianRBMTransformer(6, **QUICK),
)
ESTIMATORS = [
    BernoulliRBMTransformer(6, early_stopping=True, **QUICK),
    GaussianRBMTransformer(6, sampler="pcd", early_stopping=True, **QUICK),
    GaussianRBMTransformer(6, gaussian="hidden", **QUICK),
    ClassificationRBM(6, n_bins=None, group_lasso=0, early_stopping=True, **QUICK),
    ClassificationRBM.textbook(6, alpha=0, momentum=0, **QUICK),
    PretrainedMLPClassifier(rbm=RBM, max_iter=3, random_state=0),
    PretrainedMLPClassifier(rbm=RBM, max_iter=3, pretraining=None, random_state=0),
    DeepBeliefClassifier(rbm=RBM, max_iter=3, random_state=0),
    DeepBeliefTransformer(rbm=GAUSSIAN, random_state=0),
    PerClassRBMClassifier(GAUSSIAN, random_state=0),
    RBMImputer(GAUSSIAN, max_iter=2, random_state=0),
]
# Row i hides the columns that are 1 in the i-th of all patterns.
STATES = binary_states(4)
HOLED = np.where(STATES, np.nan, STATES[np.arange(16) * 7 % 16])
AGREES = (np.isnan(HOLED[:, None]) | (HOLED[:, None] == STATES)).all(axis=2)


def with_missing(X, share=0.3):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


def output(fitted, X):
    result = fitted.predict_proba(X) if is_classifier(fitted) else fitted.transform(X)
    return result.toarray() if sparse.issparse(result) else result


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [0, 3])
def test_inference_is_close_to_the_exact_marginal(n_classes, seed):
    rbm = with_random_weights(STATES, 3, n_classes, 0.7, seed)
    joint = AGREES[..., None] * joint_probabilities(rbm, STATES)
    joint /= joint.sum(axis=(1, 2), keepdims=True)
    by_hidden = softmax(logsumexp(negative_energies(rbm, STATES), axis=2), axis=1)
    hidden = joint.sum(axis=2) @ by_hidden @ binary_states(3)
    error = np.abs(rbm.transform(HOLED) - hidden).mean()
    from_means = np.abs(rbm.transform(np.nan_to_num(HOLED, nan=0.5)) - hidden).mean()
    assert error < min(0.015, from_means / 1.5)
    if n_classes:
        assert_allclose(rbm.predict_proba(HOLED), joint.sum(axis=1), atol=0.03)
    else:
        filled = RBMImputer(FrozenEstimator(rbm)).fit_transform(HOLED)
        assert_allclose(filled, joint.sum(axis=2) @ STATES, atol=0.03)


@given(st.sampled_from([0, 3]), st.sampled_from([0.1, 1.0, 10.0]), seeds)
def test_the_free_energy_bounds_the_exact_marginal(n_classes, size, seed):
    rbm = with_random_weights(STATES, 3, n_classes, size, seed)
    exact = -logsumexp(-free_energy(rbm, STATES)[None], b=AGREES, axis=1)
    slack = rbm.free_energy(HOLED) - exact
    assert slack.min() > -1e-9
    assert size > 0.1 or slack.max() < 0.02


def test_a_missing_gaussian_value_is_integrated_in_the_users_units():
    rbm = with_random_weights(np.array([[0, -15], [1, 25.0]]), 2, 0, 0.4, 0, "auto")
    rbm.components_[:, 1] /= 20
    grid = np.array([(1, x) for x in np.arange(-300, 300, 0.5)])
    energy = free_energy(rbm, grid)
    assert 0 < rbm.free_energy([[1, np.nan]])[0] + logsumexp(-energy, b=0.5) < 0.02
    filled = RBMImputer(FrozenEstimator(rbm)).fit(grid).transform([[1, np.nan]])
    assert_allclose(filled[0], softmax(-energy) @ grid, atol=0.2)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_statistics_leave_missing_values_out(container):
    rng = np.random.default_rng(0)
    X = with_missing(rng.poisson(1, (90_000, 5)) + [0, 3, -9, 0, 0])  # noqa: RUF005
    X[:60_000, 1] = X[40_000:, 2] = X[:, 4] = np.nan
    weights, seen = rng.random(len(X)), np.ma.masked_invalid(X)
    found = Rows(container(X), np.arange(len(X)), weights, weights).statistics
    mean = np.ma.average(seen, axis=0, weights=weights)
    variance = np.ma.average((seen - mean) ** 2, axis=0, weights=weights)
    expected = mean, variance, seen.min(axis=0), seen.max(axis=0)
    results = found.mean, found.variance, found.minimum, found.maximum
    assert_allclose(results, [values.filled(0) for values in expected])
    assert found.n_missing == np.isnan(X).sum()


@pytest.mark.parametrize("template", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_every_estimator_takes_missing_values(mixed, template):
    X, y = with_missing(mixed[0]), mixed[1]
    X[0] = np.nan
    X.setflags(write=False)
    fitted = clone(template).fit(X, y)
    result = output(fitted, X)
    assert np.isfinite(result).all()
    assert np.isfinite(getattr(fitted, "loss_curve_", [])).all()
    assert_array_equal(output(fitted, X), result)
    assert_allclose(output(fitted, X[5:8]), result[5:8], atol=1e-10)
    complete = ~np.isnan(X).any(axis=1)
    assert_allclose(output(fitted, X[complete]), result[complete], atol=1e-10)
    assert output(fitted, X.astype(np.float32)).dtype == np.float32
    rows = sparse.csr_array(X)
    assert_allclose(output(clone(template).fit(rows, y), rows), result, atol=1e-6)
    assert np.isnan(rows.data).sum() == np.isnan(X).sum()


@pytest.mark.parametrize("kind", [ClassificationRBM, PretrainedMLPClassifier])
def test_missing_values_in_the_validation_rows_alone(wine, kind):
    X, y = wine
    model = kind(6, alpha=0.1, max_iter=5, calibrate=False, random_state=0)
    model.fit(X, y, X_val=with_missing(X), y_val=y)
    if kind is ClassificationRBM:  # It learns this after the last epoch.
        model._units["reliability"] = None
    truth = model.predict_log_proba(with_missing(X))[np.arange(len(y)), y]
    assert_allclose(model.best_validation_loss_, -truth.mean(), rtol=1e-4)


def test_a_model_that_never_modelled_its_rows_takes_the_means(wine):
    X, incomplete = wine[0], with_missing(wine[0])
    means = np.where(np.isnan(incomplete), X.mean(axis=0), incomplete)
    for model in (
        RBM,
        PretrainedMLPClassifier(4, n_bins=None, pretraining=None, early_stopping=False),
    ):
        fitted = clone(model).fit(*wine)
        assert_allclose(fitted.predict_proba(incomplete), fitted.predict_proba(means))


def test_a_network_infers_through_its_first_rbm(wine):
    X, y = with_missing(wine[0]), wine[1]
    network = PretrainedMLPClassifier(
        (6, 5), rbm=RBM, pretraining="labels_on_top", random_state=0
    ).fit(X, y)
    filled = RBMImputer(FrozenEstimator(network.rbms_[0])).fit_transform(X)
    assert_array_equal(network.predict_proba(X), network.predict_proba(filled))


def test_inference_beats_the_means(digits):
    X, y = with_missing(digits[0][:1000], 0.4), digits[1][:1000]
    auto, means = (
        ClassificationRBM(64, alpha=alpha, group_lasso=0, random_state=0).fit(
            X[::2], y[::2]
        )
        for alpha in ("auto", 0)
    )
    assert auto.alpha_ > 0
    assert auto.score(X[1::2], y[1::2]) > means.score(X[1::2], y[1::2])


def test_a_stream_may_start_without_a_column(wine):
    X = wine[0].copy()
    X[:50, 0] = np.nan
    rbm = clone(GAUSSIAN).partial_fit(X[:50]).partial_fit(X[50:])
    assert_allclose(rbm.feature_mean_, np.nanmean(X, axis=0))
    assert 0.5 < rbm.visible_variance_[0] / np.nanvar(X[:, 0]) < 1.001


def test_missing_values_score_nothing():
    rbm = with_random_weights(STATES, 3, 0, 0.0, 0)
    n_observed = 4 - np.isnan(HOLED).sum(axis=1)
    assert_allclose(rbm.score_samples(HOLED), -np.log(2) * n_observed)
    assert_allclose(rbm.log_likelihood(HOLED), -np.log(2) * n_observed, atol=1e-12)
    assert_allclose(rbm.reconstruction_error(HOLED), 0.25 * (n_observed > 0))
    assert_array_equal(np.unique(rbm.gibbs(HOLED, random_state=0)), [0, 1])


def test_tiny_values_with_missing_classify_as_well(wine):
    X, y = with_missing(wine[0]) * 1e-6, wine[1]
    rbm = ClassificationRBM(random_state=0).fit(X[::2], y[::2])
    assert rbm.score(X[1::2], y[1::2]) > 0.88
