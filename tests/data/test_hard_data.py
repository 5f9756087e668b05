"""Awkward tables get a sound model from the defaults, or a message with the cause."""

import warnings

import numpy as np
import pytest
from cases import hybrid
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.pipeline import make_pipeline

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
)

each_default = pytest.mark.parametrize(
    "kind", [ClassificationRBM, PretrainedMLPClassifier]
)


@each_default
def test_heavy_imbalance(kind):
    rng = np.random.default_rng(0)
    y = np.arange(4000) // 2 % 100 == 0
    X = rng.normal(size=(4000, 4)) + 1.5 * y[:, None]
    plain, balanced = (
        kind(class_weight=weights, random_state=0).fit(X[::2], y[::2])
        for weights in (None, "balanced")
    )
    chances = plain.predict_proba(X[1::2])[:, 1]
    assert roc_auc_score(y[1::2], chances) > 0.95
    assert 0.005 < chances.mean() < 0.02
    assert recall_score(y[1::2], balanced.predict(X[1::2])) >= 0.7


@each_default
def test_far_more_columns_than_rows(kind):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 2
    X = rng.normal(size=(240, 800)) + y[:, None] * (np.arange(800) < 80)
    assert kind(random_state=0).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


@each_default
def test_moderately_heavy_tails_need_no_warning(kind):
    rng = np.random.default_rng(0)
    y = np.arange(1000) // 2 % 2
    X = rng.standard_t(2, size=(1000, 5)) + 2 * y[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = kind(random_state=0).fit(X[::2], y[::2])
    linear = LogisticRegression().fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > linear.score(X[1::2], y[1::2]) - 0.03


@pytest.mark.parametrize(("dtype", "value"), [("f4", 3e38), ("f8", 1.7e308)])
def test_a_score_that_overflows_is_refused(wine, dtype, value):
    model = hybrid().fit(*wine)
    row = np.full((1, 13), value, dtype)
    row[0, ::2], row[0, 0] = -value, np.nan
    for method in model.predict_log_proba, model.free_energy:
        with pytest.raises(ValueError, match="values too large"):
            method(row)


def test_scores_of_rows_see_a_far_value(wine):
    X = wine[0][[0, 0]]
    X[1, 4] = 1e6
    usual, odd = hybrid().fit(*wine).free_energy(X)
    assert odd > usual + 1e6


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_mostly_zero_columns_are_compressed_only_where_a_value_is_far(container):
    X = np.zeros((200, 30))
    for column in range(30):  # From 1 to 30 inked rows, as at the edge of an image.
        X[: column + 1, column] = np.linspace(1, 255, column + 1)
    X[-1, 20] = 1e9
    units = hybrid().fit(container(X), np.arange(200) % 2).encode(X)
    assert np.argwhere(units != X).tolist() == [[199, 20]]
    assert 255 < units[-1, 20] <= 2550


@pytest.mark.parametrize(
    ("kind", "container"),
    [(ClassificationRBM, sparse.csr_array), (PretrainedMLPClassifier, np.asarray)],
)
def test_blanks_that_tell_of_the_class_are_used(kind, container):
    rng = np.random.default_rng(0)
    y = np.arange(3000) // 2 % 2
    X = rng.normal(size=(3000, 4)) + 0.3 * y[:, None]
    X[rng.random(3000) < np.where(y, 0.7, 0.05), 0] = np.nan
    X[rng.random(3000) < 0.2, 1] = np.nan
    model = kind(16, n_bins=None, random_state=0).fit(container(X[::2]), y[::2])
    flagged = make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression())
    rival = flagged.fit(X[::2], y[::2]).decision_function(X[1::2])
    ours = model.decision_function(container(X[1::2]))
    assert roc_auc_score(y[1::2], ours) > roc_auc_score(y[1::2], rival) - 0.015
    assert model.visible_names_.tolist() == ["x0", "x1", "x2", "x3"]
    assert np.isnan(model.encode(X)).any(axis=0).tolist() == [False, True, False, False]


@pytest.mark.parametrize("kind", [DeepBeliefClassifier, PerClassRBMClassifier])
def test_a_class_with_one_row_is_a_class(wine, kind):
    X, y = wine[0], np.r_[9, wine[1][1:]]
    model = kind(random_state=0).fit(X[::2], y[::2])
    assert model.classes_.tolist() == [0, 1, 2, 9]
    assert model.score(X[1::2], y[1::2]) > 0.85


def test_what_cannot_finish_is_refused(digits):
    rbm = BernoulliRBMTransformer(100, max_iter=0).fit(np.tile(digits[0], 2))
    with pytest.raises(ValueError, match=r"2\^100 .*limit is 2\^25"):
        rbm.log_partition(method="exact")
    for method in rbm.sample, rbm.anneal, rbm.log_partition:
        with pytest.raises(ValueError, match="the limit is 100,000,000"):
            method(n_steps=10**12)
