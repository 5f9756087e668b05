"""Deep networks and deep belief networks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    DeepBeliefTransformer,
    GaussianRBMTransformer,
    PretrainedMLPClassifier,
)

TEMPLATE = ClassificationRBM(
    n_bins=None,
    group_lasso=0,
    linear_score=False,
    max_iter=10,
    batch_size=16,
    dtype="float64",
)
PLAIN = BernoulliRBMTransformer(max_iter=3)
G, B, C = GaussianRBMTransformer, BernoulliRBMTransformer, ClassificationRBM
KINDS = {
    "labels_on_top": [G, B, C],
    "labels_throughout": [C, C, C],
    "unsupervised": [G, B, B],
    None: [],
}


def deep(kind=PretrainedMLPClassifier, **options):
    shared = {"hidden_layer_sizes": (9, 8, 7), "rbm": TEMPLATE, "random_state": 0}
    if kind is PretrainedMLPClassifier:
        shared["pretraining"] = "labels_on_top"
    return kind(**shared | options)


def drives(fitted, X):
    for weights, bias in zip(fitted.coefs_, fitted.intercepts_, strict=True):
        yield X @ weights + bias
        X = expit(X @ weights + bias)


@pytest.mark.parametrize("solver", ["scg", "lbfgs", "adam"])
@pytest.mark.parametrize("pretraining", KINDS)
def test_every_kind_of_pretraining_learns(wine, pretraining, solver):
    X, y = wine
    fitted = deep(pretraining=pretraining, solver=solver, group_lasso=0)
    fitted.set_params(weight_decay=0.003 if solver == "adam" else 0)
    fitted.set_params(max_iter=100, batch_size=8 if solver == "adam" else "auto")
    fitted.fit(X[::2], y[::2])
    assert [type(rbm) for rbm in fitted.rbms_] == KINDS[pretraining]
    assert [w.shape for w in fitted.coefs_] == [(13, 9), (9, 8), (8, 7), (7, 3)]
    *_, logits = drives(fitted, X)
    assert_allclose(fitted.predict_proba(X), softmax(logits, axis=1), atol=1e-10)
    assert fitted.score(X[1::2], y[1::2]) > 0.85


@pytest.mark.parametrize("compensate", [False, True])
def test_each_layer_learns_from_what_the_network_gives_it(wine, compensate):
    X, y = wine
    weights = np.linspace(1, 5, len(y))
    fitted = deep(pretraining="labels_throughout", alpha=[1, 0.1, 0], max_iter=0)
    fitted.set_params(early_stopping=False, bias_compensation=compensate)
    fitted.fit(X, y, weights)
    assert [rbm.alpha_ for rbm in fitted.rbms_] == [1, 0.1, 0]
    assert len({rbm.random_state for rbm in fitted.rbms_}) == 3
    frequencies = np.bincount(y, weights) / weights.sum()
    for depth, rbm in enumerate(fitted.rbms_):
        assert_allclose(clone(rbm).fit(X, y, weights).components_, rbm.components_)
        bias = rbm.intercept_hidden_ + compensate * rbm.label_components_ @ frequencies
        assert_array_equal(fitted.coefs_[depth], rbm.components_.T)
        assert_allclose(fitted.intercepts_[depth], bias)
        X = expit(X @ rbm.components_.T + bias)


def test_freezing_leaves_every_hidden_layer(wine):
    before, after = (
        deep(freeze_hidden=True, max_iter=n).fit(*wine).coefs_ for n in (0, 10)
    )
    assert list(map(np.array_equal, before, after)) == [True, True, True, False]


@pytest.mark.parametrize("kind", [PretrainedMLPClassifier, DeepBeliefClassifier])
def test_held_out_rows_reach_no_layer(wine, kind):
    X, y = wine
    weights = np.arange(len(y)) % 3 > 0
    model = deep(kind, max_iter=3, early_stopping=True)
    with_zeros = clone(model).fit(np.where(weights[:, None], X, 1e3), y, weights)
    model.fit(X[weights], y[weights])
    assert_allclose(with_zeros.predict_proba(X), model.predict_proba(X), atol=1e-8)
    counts = {rbm._training_state["statistics"]["n_rows"] for rbm in model.rbms_}
    assert counts == {weights.sum() - 12}


@pytest.mark.parametrize("kind", [PretrainedMLPClassifier, DeepBeliefClassifier])
def test_frozen_layers_reproduce_the_stack(wine, kind):
    fitted = deep(kind, max_iter=5).fit(*wine)
    frozen = list(map(FrozenEstimator, fitted.rbms_))
    for rbms in frozen, [*frozen[:2], TEMPLATE]:
        again = clone(fitted).set_params(rbm=rbms).fit(*wine)
        assert again.rbms_[0] is fitted.rbms_[0]
        assert_array_equal(again.predict_proba(wine[0]), fitted.predict_proba(wine[0]))
    for options, cause in [
        ({"rbm": [TEMPLATE, *frozen[1:]]}, "still to train"),
        ({"rbm": frozen[::2], "hidden_layer_sizes": None}, "number of features"),
        ({"rbm": frozen[2]}, "a list of 3"),
        ({"rbm": frozen, "alpha": 0.5}, "alpha has no effect"),
        ({"rbm": [G(gaussian="hidden"), PLAIN, TEMPLATE]}, "logistic"),
        ({"alpha": [0, 0, 0]}, "one value for each of the 1"),
    ]:
        with pytest.raises(ValueError, match=cause):
            clone(fitted).set_params(**options).fit(*wine)


def test_nested_parameters_need_one_template():
    with pytest.raises(ValueError, match="rbm is a list"):
        DeepBeliefClassifier(rbm=[PLAIN, TEMPLATE]).set_params(rbm__max_iter=1)


@pytest.mark.parametrize("template", [PLAIN, G(max_iter=3), G(gaussian="hidden")])
def test_a_stack_of_one_is_the_transformer(wine, template):
    X, weights = wine[0], np.linspace(1, 5, 178)
    stack = DeepBeliefTransformer(5, rbm=template, random_state=3)
    single = clone(template).set_params(n_components=5, random_state=3)
    codes = single.fit(X, None, weights).transform(X)
    assert_array_equal(stack.fit(X, None, weights).transform(X), codes)
    assert_array_equal(stack.inverse_transform(codes), single.inverse_transform(codes))


@pytest.mark.parametrize("alpha", ["auto", 0.5])
def test_a_stack_of_one_is_the_classifier(wine, alpha):
    options = {"alpha": alpha, "class_weight": {0: 3}, "random_state": 3}
    stack = DeepBeliefClassifier(5, max_iter=0, **options).fit(*wine)
    single = ClassificationRBM(5, **options).fit(*wine)
    assert_allclose(stack.predict_proba(wine[0]), single.predict_proba(wine[0]))


@pytest.mark.parametrize(
    ("template", "kinds"),
    [(PLAIN, [B, B, B]), (G(max_iter=3), [G, B, B]), (G(gaussian="hidden"), [B, B, G])],
)
def test_a_transformer_is_its_layers_in_a_row(wine, template, kinds):
    template = clone(template).set_params(dtype="float64", max_iter=3)
    stack = deep(DeepBeliefTransformer, rbm=template).fit(wine[0])
    assert [type(rbm) for rbm in stack.rbms_] == kinds
    codes = wine[0]
    for rbm in stack.rbms_:
        codes = clone(rbm).fit_transform(codes)
    assert_allclose(stack.transform(wine[0]), codes)
    rows = codes
    for rbm in stack.rbms_[::-1]:
        rows = rbm.inverse_transform(rows)
    assert_array_equal(stack.inverse_transform(codes), rows)


def test_a_default_stack_reconstructs_its_rows(digits):
    X = digits[0][:600]
    stack = DeepBeliefTransformer((64, 64), random_state=0).fit(X)
    error = stack.inverse_transform(stack.transform(X)) - X
    assert np.mean(error**2) < X.var(axis=0).mean() / 2


def test_the_belief_network_classifies_by_its_top_posterior(wine):
    X, y = wine
    *below, top = (
        fitted := deep(DeepBeliefClassifier, max_iter=0, calibrate=False).fit(X, y)
    ).rbms_
    codes = below[1].transform(below[0].transform(X))
    assert_allclose(fitted.predict_proba(X), top.predict_proba(codes), atol=1e-10)


@pytest.mark.parametrize("solver", ["scg", "lbfgs", "adam"])
def test_fine_tuning_moves_every_layer_through_the_posterior(wine, solver):
    X, y = wine
    before, after = (
        deep(DeepBeliefClassifier, solver=solver, max_iter=n, calibrate=False).fit(
            X, y, X_val=X, y_val=y
        )
        for n in (0, 40)
    )
    assert not any(map(np.allclose, before.coefs_, after.coefs_))
    *_, drive, _ = drives(after, X)
    gains = np.logaddexp(0, drive[..., None] + after.coefs_[-1]).sum(axis=1)
    posterior = softmax(gains + after.intercepts_[-1], axis=1)
    assert_allclose(after.predict_proba(X), posterior, atol=1e-10)
    assert_allclose(after.best_validation_loss_, log_loss(y, posterior))
    assert after.best_validation_loss_ < before.best_validation_loss_ / 2


@pytest.mark.parametrize("kind", [PretrainedMLPClassifier, DeepBeliefClassifier])
def test_sparse_input_gives_the_dense_stack(mixed, kind):
    X, y = mixed
    dense, rows = deep(kind, max_iter=5).fit(X, y), sparse.csr_array(X)
    from_sparse = clone(dense).fit(rows, y)
    assert_allclose(from_sparse.predict_proba(rows), dense.predict_proba(X), atol=1e-6)


def test_labels_train_every_layer_unless_a_list_names_a_plain_one(wine):
    for rbm, kinds in (None, [C, C]), ([PLAIN, TEMPLATE], [B, C]):
        model = PretrainedMLPClassifier((5, 4), rbm=rbm, random_state=0).fit(*wine)
        assert list(map(type, model.rbms_)) == kinds
