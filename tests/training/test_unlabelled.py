"""Rows without a label."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skcrbm import ClassificationRBM, DeepBeliefClassifier, PretrainedMLPClassifier

RBM = ClassificationRBM(
    6,
    n_bins=None,
    group_lasso=0,
    max_iter=5,
    dtype="float64",
    unlabeled=-1,
    random_state=0,
)
NESTED = {"rbm": RBM, "max_iter": 3, "unlabeled": -1, "random_state": 0}
MODELS = [
    RBM,
    PretrainedMLPClassifier((6, 5), pretraining="labels_throughout", **NESTED),
    PretrainedMLPClassifier((6, 5), pretraining="unsupervised", **NESTED),
    DeepBeliefClassifier(**NESTED),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda e: type(e).__name__)


@pytest.fixture(scope="module")
def partly(wine):
    return wine[0], np.where(np.arange(178) % 4, -1, wine[1])


@each_model
def test_they_train_every_rbm_but_are_neither_a_class_nor_scored(partly, model):
    X, y = partly
    fitted = clone(model).set_params(early_stopping=False).fit(X, y)
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert fitted.score(X, y) == np.mean(fitted.predict(X[::4]) == y[::4])
    for rbm in getattr(fitted, "rbms_", [fitted]):
        assert rbm._training_state["statistics"]["n_rows"] == 178


@each_model
def test_validation_takes_labelled_rows_alone(partly, model):
    X, y = partly
    fitted = clone(model).set_params(early_stopping=True, validation_fraction=0.2)
    bottom = getattr(fitted.fit(X, y), "rbms_", [fitted])[0]
    assert bottom._training_state["statistics"]["n_rows"] == 178 - 9
    curves = [
        clone(model).fit(X, y, X_val=X[::step], y_val=y[::step]).validation_loss_curve_
        for step in (1, 4)
    ]
    assert_allclose(*curves)
    with pytest.raises(ValueError, match="y_val has no labelled row"):
        fitted.fit(X, y, X_val=X[1:4], y_val=y[1:4])


def test_class_weights_and_bias_compensation_ignore_them(partly):
    X, y = partly
    options = {"early_stopping": False, "max_iter": 0, "class_weight": "balanced"}
    network = PretrainedMLPClassifier(**NESTED | options).fit(X, y)
    (rbm,) = network.rbms_
    shift = network.intercepts_[0] - rbm.intercept_hidden_
    assert_allclose(shift, rbm.label_components_.mean(axis=1))


def test_no_weight_leaves_them_out(partly):
    X, y = partly
    without = clone(RBM).fit(X[::4], y[::4])
    for fitted in (
        clone(RBM).set_params(unlabeled_weight=0).fit(X, y),
        clone(RBM).fit(X, y, y >= 0),
    ):
        assert_array_equal(fitted.components_, without.components_)


@pytest.mark.parametrize("copies", [(1, 7), (7, 1)])
def test_their_term_is_a_mean_with_its_own_factor(copies):
    """The visible bias feels the two generative terms alone, in a known proportion."""
    labelled, unlabelled = (np.ones((20 * n, 1)) for n in copies)
    X = np.vstack([labelled, 0 * unlabelled])
    y = np.r_[np.arange(len(labelled)) % 2, np.full(len(unlabelled), -1)]
    rbm = clone(RBM).set_params(alpha=0.1, unlabeled_weight=0.3, sampler="pcd")
    rbm.set_params(batch_size=20, max_iter=300, momentum=0).fit(X, y)
    assert_allclose(np.exp(rbm.log_likelihood([[1.0]])), 0.25, atol=0.03)


def test_they_place_the_boundary():
    rng = np.random.default_rng(0)
    truth = np.arange(600) % 2
    X = (rng.random((600, 40)) < np.where(truth[:, None], 0.7, 0.3)) ^ (
        np.arange(40) < 20
    )
    X = np.hstack([X, rng.random((600, 80)) < 0.5])
    y = np.where(np.arange(600) < 4, truth, -1)
    semi = ClassificationRBM(16, unlabeled=-1, random_state=0).fit(X, y)
    alone = clone(semi).fit(X[:4], y[:4])
    assert semi.score(X, truth) > max(0.95, alone.score(X, truth) + 0.05)


def test_a_stream_equals_one_fit_and_may_lack_labels(partly):
    X, y = partly
    stream = clone(RBM).set_params(
        sampler="pcd", alpha=0.1, batch_size=16, linear_score=False
    )
    whole = clone(stream).fit(X, y)
    for _ in range(5):
        stream.partial_fit(X, y, classes=[-1, 0, 1, 2])
    assert_allclose(stream.components_, whole.components_, atol=1e-9)
    for rbm in stream, clone(stream):
        rbm.partial_fit(X[y < 0], y[y < 0], classes=[0, 1, 2])
        assert np.isfinite(rbm.predict_proba(X)).all()
    assert not np.allclose(stream.components_, whole.components_)


@pytest.mark.parametrize(
    ("names", "marker", "container"),
    [
        (["a", "b", "c"], -1, list),
        (["a", "b", "c"], -1, pd.Series),
        (["a", "b", "c"], "?", np.array),
        ([1.0, 2.0, 5.0], np.nan, np.array),
        (["a", "b", "c"], np.nan, pd.Categorical),
        ([-1, 1, 3], 0, np.array),
    ],
)
@pytest.mark.parametrize("model", MODELS[:2], ids=lambda e: type(e).__name__)
def test_any_marker(partly, model, names, marker, container):
    X, y = partly
    labels = container([[*names, marker][index] for index in y])
    fitted = clone(model).set_params(unlabeled=marker).fit(X, labels)
    assert fitted.classes_.tolist() == names
    assert fitted.score(X, labels) == clone(model).fit(X, y).score(X, y)


def test_minus_one_is_an_ordinary_label_by_default(partly):
    assert ClassificationRBM(2, max_iter=1).fit(*partly).classes_[0] == -1


def test_other_methods_sum_over_a_missing_label(partly):
    X, y = partly
    rbm = clone(RBM).fit(X, y)
    expected = np.where(y < 0, rbm.free_energy(X), rbm.free_energy(X, np.abs(y)))
    assert_allclose(rbm.free_energy(X, y), expected)


@each_model
def test_what_cannot_be_meant_is_refused(partly, model):
    X, y = partly
    for arguments, cause in [
        ((y.astype(str),), "unlabeled='-1'"),
        ((y.astype(np.uint8),), "unlabeled=255"),
        ((np.full(178, -1),), "no labelled row"),
        ((y, y < 0), "zero for every labelled row"),
    ]:
        with pytest.raises(ValueError, match=cause):
            clone(model).fit(X, *arguments)


def test_few_noisy_labels_are_not_learned_by_heart_among_unlabelled_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 10))
    y = (X[:, 0] + 2 * rng.normal(size=2000) > 0).astype(int)
    rbm = ClassificationRBM(32, unlabeled=-1, random_state=0)
    rbm.fit(X[:800], np.where(np.arange(800) < 80, y[:800], -1))
    of_truth = rbm.predict_proba(X[800:])[np.arange(1200), y[800:]]
    assert -np.log(of_truth).mean() < np.log(2)
