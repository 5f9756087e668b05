"""Unfolding and fine-tuning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, rel_entr, softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skcrbm import ClassificationRBM, GaussianRBMTransformer, PretrainedMLPClassifier

solvers = pytest.mark.parametrize("solver", ["scg", "lbfgs"])


def network(**options):
    template = ClassificationRBM(
        10, n_bins=None, group_lasso=0, linear_score=False, max_iter=30, batch_size=16
    )
    return PretrainedMLPClassifier(**{"rbm": template, "random_state": 0} | options)


def activations(fitted, X):
    return expit(X @ fitted.coefs_[0] + fitted.intercepts_[0])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_attributes_apply_to_x_as_given(wine, n_classes):
    X, y = wine[0], wine[1] % n_classes
    fitted = network().fit(X, y)
    assert [weights.shape for weights in fitted.coefs_] == [(13, 10), (10, n_classes)]
    logits = activations(fitted, X) @ fitted.coefs_[1] + fitted.intercepts_[1]
    assert_allclose(fitted.predict_proba(X), softmax(logits, axis=1), atol=1e-12)


@pytest.mark.parametrize("compensate", [False, True])
def test_plain_unfolding_copies_the_rbm(wine, compensate):
    X, y = wine
    weights = np.linspace(1, 5, len(y))
    fitted = network(
        max_iter=0,
        refit_output=False,
        calibrate=False,
        bias_compensation=compensate,
        early_stopping=False,
        class_weight={1: 2},
    ).fit(X, y, weights)
    (rbm,) = fitted.rbms_
    totals = np.bincount(y, weights) * [1, 2, 1]
    shift = compensate * rbm.label_components_ @ totals / totals.sum()
    assert fitted.n_iter_ == 0
    assert_array_equal(fitted.coefs_[0], rbm.components_.T)
    assert_array_equal(fitted.coefs_[1], rbm.label_components_)
    assert_allclose(fitted.intercepts_[0], rbm.intercept_hidden_ + shift)
    assert_array_equal(fitted.intercepts_[1], rbm.intercept_label_)


def test_refit_is_the_weighted_ridge_solution(wine):
    X, y = wine
    weights = np.linspace(1, 5, len(y))
    plain, refitted = (
        network(
            max_iter=0, early_stopping=False, refit_output=refit, calibrate=False
        ).fit(X, y, weights)
        for refit in (False, True)
    )
    error = plain.rbms_[0].predict_log_proba(X) - plain.predict_log_proba(X)
    error -= error.mean(axis=1, keepdims=True)
    hidden = activations(plain, X)
    covariance = np.cov(np.hstack([hidden, error]).T, aweights=weights, bias=True)
    ridge = 1e-4 * np.trace(covariance[:10, :10]) / 10 * np.eye(10)
    expected = np.linalg.solve(covariance[:10, :10] + ridge, covariance[:10, 10:])
    assert_allclose(refitted.coefs_[1] - plain.coefs_[1], expected, atol=1e-7)
    offset = np.average(error - hidden @ expected, axis=0, weights=weights)
    assert_allclose(refitted.intercepts_[1] - plain.intercepts_[1], offset, atol=1e-7)


def test_refit_brings_the_network_close_to_the_rbm(wine):
    X, y = wine
    divergence = {}
    for refit in (False, True):
        fitted = network(max_iter=0, alpha=0.5, refit_output=refit).fit(X[::2], y[::2])
        both = (model.predict_proba(X[1::2]) for model in (*fitted.rbms_, fitted))
        divergence[refit] = rel_entr(*both).sum(axis=1).mean()
    assert divergence[True] < min(0.005, divergence[False])


def test_refit_survives_saturated_units(wine):
    rbm = ClassificationRBM(5, max_iter=3, random_state=0).fit(*wine)
    rbm.intercept_hidden_ = np.full(5, 1e4)
    fitted = network(rbm=FrozenEstimator(rbm), max_iter=0, calibrate=False).fit(*wine)
    assert_allclose(
        fitted.predict_proba(wine[0]), rbm.predict_proba(wine[0]), atol=1e-6
    )


@solvers
def test_a_frozen_hidden_layer_leaves_a_logistic_regression(wine, solver):
    X, y = wine
    fitted = network(solver=solver, freeze_hidden=True, group_lasso=0)
    fitted.set_params(weight_decay=0.01, max_iter=1000, rbm__dtype="float64").fit(X, y)
    assert_array_equal(fitted.coefs_[0], fitted.rbms_[0].components_.T)
    hidden = activations(fitted, X)
    optimum = LogisticRegression(C=100 / len(y), tol=1e-10, max_iter=1000).fit(
        hidden, y
    )
    assert_allclose(fitted.predict_proba(X), optimum.predict_proba(hidden), atol=1e-4)


@solvers
@pytest.mark.parametrize("labels", ["true", "wrong"])
def test_fine_tuning_never_worsens_the_validation_loss(wine, solver, labels):
    X, y = wine
    X_val, y_val = X[1::2], y[1::2] if labels == "true" else (y[1::2] + 1) % 3
    unfolded, tuned = (
        network(solver=solver, max_iter=max_iter, calibrate=False, shrink=1)
        .set_params(rbm__max_iter=5)
        .fit(X[::2], y[::2], X_val=X_val, y_val=y_val)
        for max_iter in (0, 200)
    )
    before, after = (log_loss(y_val, m.predict_proba(X_val)) for m in (unfolded, tuned))
    assert_allclose(tuned.best_validation_loss_, after, rtol=1e-4)
    assert len(tuned.loss_curve_) == len(tuned.validation_loss_curve_) == tuned.n_iter_
    if labels == "true":
        assert after < before / 2
    else:
        assert (after, tuned.best_iteration_) == (before, 0)
        assert (
            len(set(tuned.validation_loss_curve_) - {tuned.best_validation_loss_}) == 6
        )


@pytest.mark.parametrize("pretraining", ["labels_on_top", "unsupervised"])
def test_validation_rows_stay_out_of_pretraining(pretraining):
    X, y = np.eye(40), np.arange(40) % 2  # Column i tells whether row i was seen.
    seen = [
        network(
            pretraining=pretraining,
            max_iter=max_iter,
            early_stopping=True,
            validation_fraction=0.25,
        )
        .fit(X, y)
        .rbms_[0]
        .feature_mean_
        > 0
        for max_iter in (0, 20)
    ]
    assert seen[0].sum() == 30
    assert_array_equal(*seen)


@solvers
@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ({"pretraining": None}, []),
        ({"pretraining": "unsupervised"}, [GaussianRBMTransformer]),
        (
            {"pretraining": "unsupervised", "freeze_hidden": True},
            [GaussianRBMTransformer],
        ),
        ({"pretraining": "labels_throughout"}, [ClassificationRBM]),
    ],
)
def test_baselines_learn(wine, options, kinds, solver):
    X, y = wine
    fitted = network(solver=solver, **options).set_params(rbm__max_iter=100)
    fitted.fit(X[::2], y[::2], X_val=X[::2], y_val=y[::2])
    assert [type(rbm) for rbm in fitted.rbms_] == kinds
    assert fitted.coefs_[0].shape == (13, 10)
    assert fitted.score(X[1::2], y[1::2]) > 0.8


def test_outer_settings_win_and_the_template_is_left_alone(wine):
    template = ClassificationRBM(
        7, alpha=0.2, class_weight="balanced", max_iter=2, random_state=1
    )
    inherited = network(rbm=template).fit(*wine).rbms_[0]
    assert (inherited.n_components, inherited.alpha) == (7, 0.2)
    assert inherited.class_weight is None
    outer = network(
        rbm=template, hidden_layer_sizes=(5,), alpha=[0.0], class_weight={0: 2}
    )
    (rbm,) = outer.fit(*wine).rbms_
    assert (rbm.n_components, rbm.alpha, rbm.class_weight) == (5, 0, {0: 2})
    assert not hasattr(template, "components_")
    reseeded = clone(outer).set_params(rbm__random_state=2).fit(*wine)
    assert_array_equal(reseeded.coefs_[0], outer.coefs_[0])


def test_a_frozen_rbm_is_unfolded_as_it_is(wine):
    rbm = ClassificationRBM(6, max_iter=5, random_state=0).fit(*wine)
    weights = rbm.components_.copy()
    frozen = network(rbm=FrozenEstimator(rbm))
    assert_array_equal(
        clone(frozen).set_params(max_iter=0).fit(*wine).coefs_[0], weights.T
    )
    assert not np.allclose(frozen.fit(*wine).coefs_[0], weights.T)
    assert_array_equal(rbm.components_, weights)


def test_a_frozen_rbm_must_match(wine):
    X, y = wine
    frozen = FrozenEstimator(ClassificationRBM(6, max_iter=1).fit(X, y))
    for options, data, cause in [
        ({}, (X[:, :5], y), "number of features"),
        ({}, (X, y + 1), "classes"),
        ({"hidden_layer_sizes": 7}, wine, "hidden_layer_sizes"),
        ({"alpha": 0.5}, wine, "alpha"),
        ({"pretraining": None}, wine, "pretraining"),
        ({"pretraining": "unsupervised"}, wine, "pretraining"),
        ({"rbm": FrozenEstimator(ClassificationRBM())}, wine, "fitted"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            network(**{"rbm": frozen} | options).fit(*data)


def test_nested_parameters_act_on_the_template_or_a_default_one():
    assert PretrainedMLPClassifier().set_params(rbm__alpha=0.5).rbm.alpha == 0.5
    both = PretrainedMLPClassifier().set_params(rbm=ClassificationRBM(), rbm__alpha=0.5)
    assert both.rbm.alpha == 0.5


def test_sparse_input_gives_the_dense_network(mixed):
    X, y = mixed
    dense = network(max_iter=5).set_params(rbm__dtype="float64").fit(X, y)
    rows = sparse.csc_array(X)
    from_sparse = clone(dense).fit(rows, y)
    assert_allclose(from_sparse.predict_proba(rows), dense.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("frozen", [False, True])
def test_adam_finds_the_optimum_of_the_full_batch_solvers(wine, frozen):
    options = {"freeze_hidden": frozen, "group_lasso": 0, "weight_decay": 0.02}
    exact = network(solver="lbfgs", max_iter=500, **options).fit(*wine)
    adam = network(solver="adam", max_iter=400, input_dropout=0, **options).fit(*wine)
    assert_allclose(
        adam.predict_proba(wine[0]), exact.predict_proba(wine[0]), atol=0.02
    )
    assert np.array_equal(adam.coefs_[0], adam.rbms_[0].components_.T) == frozen


@pytest.mark.parametrize("name", ["learning_rate", "batch_size", "input_dropout"])
def test_adams_settings_are_refused_by_the_other_solvers(wine, name):
    with pytest.raises(ValueError, match=f"{name} has no effect"):
        network(**{name: 1}).fit(*wine)


def test_adam_returns_its_best_epoch(wine):
    X, y = wine
    fitted = network(
        solver="adam", pretraining=None, learning_rate=0.1, calibrate=False
    )
    fitted.fit(X[::2], y[::2], X_val=X[1::2], y_val=y[1::2])
    assert 0 < fitted.best_iteration_ < fitted.n_iter_
    loss = log_loss(y[1::2], fitted.predict_proba(X[1::2]))
    assert_allclose(loss, min(fitted.validation_loss_curve_), rtol=1e-4)
