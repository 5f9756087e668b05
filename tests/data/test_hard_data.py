"""Awkward tables get a sound model from the defaults, or a message with the cause."""

import warnings

import numpy as np
import pandas as pd
import pytest
from cases import each_estimator, hybrid, main_output
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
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
    RBMImputer,
)

each_default = pytest.mark.parametrize(
    "kind", [ClassificationRBM, PretrainedMLPClassifier]
)
OUTLIERS = "Outliers or heavy tails"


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
    X = rng.normal(size=(240, 3000)) + y[:, None] * (np.arange(3000) < 150)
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
    assert np.isfinite(model.predict_log_proba(row)).all()
    with pytest.raises(ValueError, match="values too large"):
        model.free_energy(row)


@each_estimator
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_wild_value_counts_as_the_end_of_its_column(template, wine, container):
    tame, y = wine[0] + 1.7e9 * (np.arange(13) == 12), wine[1]
    tame[0, 4], tame[1, 12] = tame[:, 4].max(), tame[:, 12].min()
    tame[2, 0], wild = np.nan, tame.copy()
    wild[0, 4], wild[1, 12], wild[2, 0] = 1e12, 0, np.nan
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = main_output(clone(template).fit(container(wild), y), container(wild))
    expected = main_output(clone(template).fit(container(tame), y), container(tame))
    if isinstance(template, RBMImputer):  # It gives observed values back as they are.
        found, expected = found[2, 0], expected[2, 0]
    assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


def test_scores_of_rows_see_a_wild_value(wine):
    X = wine[0][[0, 0]]
    X[1, 4] = 1e6
    usual, odd = hybrid().fit(*wine).free_energy(X)
    assert odd > usual + 1e6


@each_estimator
def test_squashed_columns_are_named_once(template, wine):
    X, y = wine[0].copy(), wine[1]
    X[::20, 2], X[5::20, 7], X[::3, 7], X[:, 0] = -1e9, 999_999, np.nan, 0
    X[9, 0] = 1e9  # A rare count: the zeros have nothing to tell apart.
    frame = pd.DataFrame(X, columns=list("abcdefghijklm"))
    for given, named in (frame, "'c', 'h'"), (sparse.csr_array(X), "2, 7"):
        with pytest.warns(UserWarning, match=rf"{OUTLIERS}.*\[{named}\] ") as caught:
            clone(template).fit(given, y)
        assert len(caught) == 1


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_mostly_blank_columns_lose_only_a_wild_value(container):
    X = np.zeros((200, 30))
    for column in range(30):  # From 1 to 30 inked rows, as at the edge of an image.
        X[: column + 1, column] = np.linspace(1, 255, column + 1)
    wild = X.copy()
    X[-1, 20], wild[-1, 20] = 255, 1e9
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        rbm = hybrid().fit(container(wild), np.arange(200) % 2)
    assert_allclose(rbm.feature_mean_, X.mean(axis=0))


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
    model = kind(16, random_state=0).fit(container(X[::2]), y[::2])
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
