"""One model of a whole table: draws, imputations, conditionals and odd cells."""

import itertools

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import WHOLE_TABLES, tabular
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_frequencies, joint_probabilities
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from skcrbm import GaussianRBMTransformer, RBMImputer, RBMOutlierDetector, TabularRBM

ROWS = pd.DataFrame(
    itertools.product("abc", [1, 2, 7], [False, True]), columns=["u", "n", "flag"]
)


def numbers(rows):
    return pd.MultiIndex.from_frame(ROWS).get_indexer(
        pd.MultiIndex.from_frame(rows.astype(ROWS.dtypes))
    )


@pytest.fixture(scope="module")
def tiny():
    """With random weights, one rare state, and the probability of each of ROWS."""
    rbm, rng = (
        tabular(n_components=3, max_iter=0).fit(pd.concat([ROWS] * 4)),
        np.random.default_rng(0),
    )
    rbm.components_ = rng.normal(size=rbm.components_.shape)
    rbm.intercept_visible_[2] -= 7
    return rbm, joint_probabilities(rbm, rbm.encode(ROWS)).reshape(3, 3, 2)


@pytest.fixture(scope="module")
def fitted(loans):
    return TabularRBM(random_state=0).fit(loans[0][:800])


def test_likelihood_conditionals_and_cell_scores_against_enumeration(tiny):
    rbm, joint = tiny
    assert_allclose(rbm.log_likelihood(ROWS), np.log(joint.ravel()))
    given_rest = [joint / joint.sum(axis, keepdims=True) for axis in range(3)]
    assert_allclose(rbm.score_cells(ROWS), np.log(given_rest).reshape(3, -1).T)
    assert_allclose(rbm.score_samples(ROWS), np.log(given_rest).sum(axis=0).ravel())
    states, chances = rbm.conditional(ROWS[:2].assign(n=np.nan), "n")
    assert states.tolist() == [1, 2, 7]
    assert_allclose(chances, given_rest[1][0].T)


def test_draws_against_enumeration(tiny):
    rbm, joint = tiny
    assert_frequencies(
        numbers(rbm.sample(5000, n_steps=30, random_state=0)), joint.ravel()
    )
    assert joint[2].sum() < 0.01
    rare = rbm.sample(5000, given={"u": "c"}, n_steps=30, random_state=0)
    assert_frequencies(numbers(rare) - 12, joint[2].ravel() / joint[2].sum())
    holed = ROWS.iloc[[1] * 2000].assign(u=None, n=np.nan)
    drawn = pd.concat(rbm.impute(holed, n_draws=2, random_state=0))
    assert_frequencies(
        numbers(drawn) // 2, joint[:, :, 1].ravel() / joint[:, :, 1].sum()
    )


def test_the_likelihood_is_normalised_in_the_users_units():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.gamma(2, 100, 400), rng.poisson(20, 400)])
    rbm = tabular(n_components=3).fit(X)
    amounts, counts = np.linspace(0, 1500, 3001), np.arange(45)
    rows = np.array(list(itertools.product(amounts, counts)))
    assert np.exp(rbm.log_likelihood(rows)).sum() * 0.5 == pytest.approx(1, abs=0.01)


def test_well_separated_clusters_keep_their_shares():
    rng = np.random.default_rng(0)
    cluster = rng.choice(3, 1500, p=[0.7, 0.25, 0.05])
    X = 10 * cluster[:, None] + rng.normal(size=(1500, 8))
    rbm = TabularRBM(random_state=0).fit(X)
    found = np.round(rbm.sample(3000, random_state=0) / 10).astype(int)
    # From seed to seed, the two large shares move by about 0.02.
    gaps = np.bincount(found[:, 0]) / 3000 - np.bincount(cluster) / 1500
    assert (abs(gaps) < [0.03, 0.03, 0.02]).all()
    assert np.mean(found == np.median(found, axis=1, keepdims=True)) > 0.98
    assert np.mean(rbm.sample(200, given={0: 20.0}, random_state=0) > 15) > 0.93


def test_drawn_rows_are_valid_new_and_like_the_real_ones(fitted, loans):
    X, drawn = loans[0][:800], fitted.sample(2000, random_state=0)
    assert drawn.dtypes.equals(X.dtypes)
    assert_allclose(drawn.isna().mean(), X.isna().mean(), atol=0.04)
    assert np.mean(drawn["debt"] == 0) == pytest.approx(
        np.mean(X["debt"] == 0), abs=0.05
    )
    assert drawn["debt"].between(0, X["debt"].max()).all()
    assert not drawn["debt"][drawn["debt"] > 0].isin(X["debt"]).any()
    assert drawn["age"].corr(drawn["since"].astype("int64")) > 0.9
    medians = (rows.groupby("job")["income"].median() for rows in (drawn, X))
    assert_allclose(*medians, rtol=0.15)


def test_given_values_come_back_as_they_are(fitted):
    given = {"age": 33, "income": None, "since": pd.Timestamp("2020-11-01")}
    drawn = fitted.sample(5, given=given, random_state=0)
    assert (drawn["age"] == 33).all()
    assert (drawn["since"] == given["since"]).all()
    assert drawn["income"].isna().all()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"job": "spy"}, r"given\['job'\] is 'spy'"),
        ({"age": 200}, r"given\['age'\] is 200"),
        ({"age": 33.5}, r"given\['age'\] is 33.5"),
        ({"age": "old"}, r"given\['age'\] held numbers"),
        ({"age": None}, r"given\['age'\] is missing"),
        ({"height": 1}, "given has 'height'"),
    ],
)
def test_what_cannot_be_given_is_refused_by_name(fitted, given, cause):
    with pytest.raises(ValueError, match=cause):
        fitted.sample(given=given)


@pytest.fixture(scope="module")
def holed(loans):
    X = loans[0].dropna().astype({"age": "Int64", "owner": "boolean"})
    hidden = np.random.default_rng(0).random(X.shape) < 0.2
    return X, X.mask(hidden), pd.DataFrame(hidden, X.index, X.columns)


def test_the_imputer_fills_a_mixed_frame(holed):
    X, with_holes, hidden = holed
    imputer = RBMImputer(random_state=0).fit(with_holes)
    for filled in imputer.transform(with_holes), imputer.rbm_.impute(with_holes):
        pd.testing.assert_frame_equal(filled.mask(hidden), with_holes)
        assert filled.notna().all(axis=None)
        told = hidden["age"] & ~hidden["since"]
        assert (filled["age"] - X["age"])[told].std() < 0.35 * X["age"].std()
        assert (filled["job"] == X["job"])[hidden["job"]].mean() > 0.58
    draws = [
        rows["income"]
        for rows in imputer.rbm_.impute(with_holes, n_draws=19, random_state=0)
    ]
    ranks = (np.array(draws) < X["income"].to_numpy()).sum(axis=0)[hidden["income"]]
    assert 0.7 < np.mean(abs(ranks - 9.5) < 8) < 0.9


@pytest.mark.parametrize("rbm", [tabular(), GaussianRBMTransformer(4, max_iter=2)])
def test_every_call_draws_anew_and_a_seed_repeats_them(wine, rbm):
    X = np.where(np.eye(178, 13), np.nan, wine[0])
    one, two = (
        RBMImputer(rbm, sample_posterior=True, random_state=0).fit(X) for _ in range(2)
    )
    first, second = one.transform(X), one.transform(X)
    assert_array_equal(first, two.transform(X))
    assert_array_equal(first != second, np.isnan(X) & (first != second))
    assert np.mean((first != second)[np.isnan(X)]) > 0.8


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, pa.Table.from_pandas])
def test_the_imputers_options_on_a_frame(convert):
    X = convert(
        pd.DataFrame(
            {"c": ["a", "?", "b", "a"] * 5, "none": np.nan, "n": [1, 2, None, 4] * 5}
        )
    )
    imputer = clone(WHOLE_TABLES["table_imputer"]).set_params(
        missing_values="?", add_indicator=True
    )
    with pytest.warns(UserWarning, match=r"without any observed values: \['none'\]"):
        filled = nw.from_native(imputer.fit_transform(X))
    assert filled.columns == imputer.get_feature_names_out().tolist()
    assert set(filled["c"].to_list()) == {"a", "b"}
    assert filled["missingindicator_c"].to_list() == [False, True, False, False] * 5
    kept = nw.from_native(imputer.set_params(keep_empty_features=True).fit_transform(X))
    assert kept["none"].to_list() == [0] * 20


def test_imputed_numbers_keep_within_their_range():
    rng = np.random.default_rng(0)
    X = np.maximum(rng.normal(size=(400, 1)) + 0.3 * rng.normal(size=(400, 4)), 0) * 9
    holed = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    assert (
        RBMImputer(GaussianRBMTransformer(8, max_iter=20), max_iter=5, random_state=0)
        .fit_transform(holed)
        .min()
        == 0
    )


def test_a_stream_outgrows_its_first_rows(loans):
    X, rbm = loans[0], TabularRBM(random_state=0)
    rbm.partial_fit(X.nsmallest(2, "age"))
    for start in np.tile(np.arange(0, 1200, 300), 3):
        rbm.partial_fit(X[start : start + 300])
    drawn = rbm.sample(1000, n_steps=20, random_state=0)
    assert_allclose(
        drawn["age"].quantile([0.2, 0.8]), X["age"].quantile([0.2, 0.8]), atol=6
    )
    assert set(drawn["job"].dropna()) == {"clerk", "cook", "nurse"}


def test_the_detector_names_odd_cells_among_its_training_rows(loans):
    X, odd = loans[0][:800].copy(), np.arange(800) < 20
    X.loc[:17, "age"] = 18 + (X["age"][:18] + np.arange(18) - 2) % 52
    X.loc[18:19, "debt"] = [1e9, -5000]
    detector = RBMOutlierDetector(contamination=0.025, random_state=0).fit(X)
    assert roc_auc_score(odd, -detector.score_samples(X)) > 0.95
    assert (detector.predict(X) == -1).sum() == 20
    oddest = detector.score_cells(X[odd]).idxmin(axis=1)
    assert oddest[:18].isin(["age", "since"]).mean() > 0.9
    assert oddest[18] == "debt"


def test_the_detector_does_not_depend_on_units_or_on_random_blanks(loans):
    X = loans[0][:300]
    other = X.assign(debt=X["debt"] * 1e6 + 3, age=X["age"] / 7)
    first, second = (
        clone(WHOLE_TABLES["detector"]).fit(rows).score_cells(rows)
        for rows in (X, other)
    )
    assert_allclose(first, second, atol=1e-6)
    assert abs(np.corrcoef(first.sum(axis=1), X["income"].isna())[0, 1]) < 0.3
