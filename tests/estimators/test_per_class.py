"""One RBM for each class."""

import joblib
import numpy as np
import pytest
from cases import plain
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression

from skcrbm import (
    BernoulliRBMTransformer,
    GaussianRBMTransformer,
    PerClassRBMClassifier,
)

MODEL = PerClassRBMClassifier(GaussianRBMTransformer(5, max_iter=10), random_state=0)


def energies(fitted, X):
    return np.column_stack([rbm.free_energy(X) for rbm in fitted.rbms_])


def test_the_softmax_layer_is_the_weighted_logistic_regression(wine):
    X, y = wine
    weights = np.linspace(1, 5, len(y))
    fitted = clone(MODEL).set_params(weight_decay=0.01, class_weight={1: 3})
    F = energies(fitted.fit(X, y, weights), X)
    logits = F @ fitted.energy_coef_ + fitted.energy_intercept_
    assert_allclose(fitted.predict_proba(X), softmax(logits, axis=1))

    weights = weights * np.where(y == 1, 3, 1)
    F -= F.mean(axis=1, keepdims=True)
    F /= np.sqrt(np.cov(F.T, aweights=weights, bias=True).trace() / 3)
    optimum = LogisticRegression(C=100 / weights.sum(), tol=1e-10).fit(F, y, weights)
    assert_allclose(fitted.predict_proba(X), optimum.predict_proba(F), atol=1e-4)


def test_each_rbm_has_its_own_rows_but_the_units_of_all(wine):
    X, y = wine
    weights = np.linspace(1, 5, len(y))
    template = BernoulliRBMTransformer(3, max_iter=1)
    fitted = PerClassRBMClassifier(template).fit(X, y, weights)
    for label, rbm in enumerate(fitted.rbms_):
        mean = np.average(X, axis=0, weights=weights * (y == label))
        assert_allclose(rbm.feature_mean_, mean)
        assert_allclose(rbm.feature_scale_[0], np.ptp(X[:, 0]))


def test_a_column_within_the_unit_range_for_one_class_stays_gaussian():
    X = np.array([[0.0], [1.0], [0.5], [5.0], [9.0], [7.0]])
    fitted = PerClassRBMClassifier(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    assert [rbm.visible_units_[0] for rbm in fitted.rbms_] == ["gaussian"] * 2
    assert_array_equal(fitted.predict(X), [0, 0, 0, 1, 1, 1])


def test_n_jobs_changes_no_bit(wine):
    with joblib.parallel_backend("threading"):
        serial, parallel = (
            clone(MODEL).set_params(n_jobs=n).fit(*wine) for n in (1, 2)
        )
    assert_array_equal(serial.predict_proba(wine[0]), parallel.predict_proba(wine[0]))
    assert len({rbm.random_state for rbm in serial.rbms_}) == 3


def test_a_class_without_weight_gets_no_probability(wine):
    X, y = wine
    model = PerClassRBMClassifier(plain(max_iter=20), random_state=0).fit(X, y, y != 2)
    assert model.predict_proba(X)[:, 2].max() < 0.01
    assert model.score(X[y != 2], y[y != 2]) > 0.9
    assert 2 not in model.sample(50, n_steps=1, random_state=0)[1]
    with pytest.raises(ValueError, match="class 2 had no row"):
        model.sample(1, y=2)


def test_bagging_copes_with_a_rare_class(wine):
    X, y = wine[0][:131], wine[1][:131]
    bag = BaggingClassifier(
        PerClassRBMClassifier(plain(max_iter=20)), 6, random_state=0
    ).fit(X, y)
    assert any(member.class_prior_[2] == 0 for member in bag.estimators_)
    assert bag.score(X, y) > 0.9


def test_a_column_that_was_constant_says_nothing_later(wine):
    X, y = np.column_stack([wine[0], np.zeros(len(wine[0]))]), wine[1]
    model = PerClassRBMClassifier(plain(max_iter=20), random_state=0).fit(X, y)
    before, X[:, -1] = model.score(X, y), 100
    assert model.score(X, y) == before > 0.9
