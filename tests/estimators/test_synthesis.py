"""Drawn rows lie on their columns' own values, keep rules, and meet conditions."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcrbm import RBMImputer, RBMOutlierDetector, TabularRBM


def draws(column, n_draws=4000):
    X = pd.DataFrame({"x": column, "other": np.arange(len(column)) % 2})
    rbm = TabularRBM(max_iter=0, random_state=0).fit(X)
    return rbm.sample(n_draws, random_state=0)["x"]


STEPS = np.random.default_rng(0).integers(0, 5000, 600)
START = pd.Timestamp("2021-01-04 07:00")


@pytest.mark.parametrize(
    ("origin", "step"),
    [
        (0, 500),
        (0.0, 0.5),
        (0.1, 0.25),
        (3, 7),
        (START, pd.Timedelta(hours=1)),
        (START, pd.Timedelta(weeks=1)),
        (pd.Timedelta(0), pd.Timedelta(days=1)),
    ],
)
def test_draws_stay_on_a_columns_step(origin, step):
    real = pd.Series(STEPS) * step + origin
    drawn = draws(real)
    multiples = (drawn - origin) / step
    assert_allclose(multiples, multiples.round(), atol=1e-6)
    assert drawn.isin(real).mean() < 0.5


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Asia/Kolkata"])
def test_midnights_stay_midnights_in_their_zone(zone):
    days = pd.date_range("2020-01-01", periods=1000, tz=zone)
    drawn = draws(pd.Series(days[STEPS % 1000]))
    assert (drawn == drawn.dt.normalize()).all()
    assert drawn.isin(days[STEPS % 1000]).mean() < 0.7


def test_a_recurring_value_is_drawn_as_often_as_it_occurs():
    real = np.random.default_rng(0).normal(10, 3, 3000)
    real[:30] = 9.99
    real[30:45] = 12.345678
    drawn = draws(real, 30_000)
    assert_allclose([(drawn == x).mean() for x in real[[0, 30]]], [0.01, 0.005], 0.25)
    assert drawn.isin(real[45:]).mean() < 0.002


def test_a_loose_relation_keeps_to_the_few_values_of_its_members():
    rng = np.random.default_rng(0)
    marks = rng.integers(0, 45, 2000)
    felt = (1.3 * marks).round() + rng.integers(-1, 2, 2000)
    X = pd.DataFrame({"heat": marks / 50, "felt": felt / 66}).round(4)
    drawn = TabularRBM(max_iter=10, random_state=0).fit(X).sample(1000, random_state=0)
    assert drawn["felt"].isin(X["felt"]).mean() > 0.9
    assert drawn["felt"].corr(drawn["heat"]) > 0.99


def test_closely_tied_columns_are_drawn_with_their_real_shares():
    rng = np.random.default_rng(0)
    answers = rng.normal(size=(3000, 1)) + rng.normal(0, 0.3, (3000, 12))
    X = np.digitize(answers, [0, 0.8, 1.5])
    drawn = TabularRBM(random_state=0).fit(X).sample(6000, random_state=0)
    for level in range(4):
        shares = ((rows == level).mean(axis=0) for rows in (drawn, X))
        assert_allclose(*shares, atol=0.03)


def test_many_closely_tied_numbers_are_drawn_with_their_real_spread():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 1)) + rng.normal(0, 0.05, (1000, 36))
    drawn = TabularRBM(random_state=0).fit(X).sample(1500, random_state=0)
    quartiles = (np.quantile(rows, [0.25, 0.5, 0.75], axis=0) for rows in (drawn, X))
    assert_allclose(*quartiles, atol=0.2)


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    internet = rng.choice(["none", "dsl", "fibre"], 1500)
    extras = {
        name: np.where(internet == "none", "no internet", rng.choice(["y", "n"], 1500))
        for name in ["tv", "backup"]
    }
    age = rng.integers(18, 80, 1500) + 15 * (internet == "none")
    X = pd.DataFrame({"internet": internet, **extras, "age": age})
    # So short a run leaves the model itself unsure of the rule.
    return X, TabularRBM(max_iter=8, random_state=0).fit(X)


def contradictions(rows):
    return ((rows["internet"] == "none") != (rows["tv"] == "no internet")).mean()


def test_levels_that_never_meet_are_kept_apart(customers):
    X, rbm = customers
    states, chances = rbm.conditional(X.assign(backup=None), "tv")
    wrong = chances[X["internet"] != "none"][:, states == "no internet"]
    assert wrong.mean() > 0.005
    drawn = pickle.loads(pickle.dumps(rbm)).sample(4000, random_state=0)
    assert contradictions(drawn) < 0.001
    assert_allclose((drawn["internet"] == "none").mean(), 1 / 3, atol=0.08)
    (filled,) = rbm.impute(X.assign(tv=None, backup=None), n_draws=1, random_state=0)
    assert contradictions(filled) < 0.001


def test_an_unseen_pair_can_still_be_given(customers):
    given = {"internet": "none", "tv": "y"}
    assert contradictions(customers[1].sample(20, given=given, random_state=0)) == 1


def test_a_stream_keeps_no_pair_apart_that_an_earlier_batch_had():
    alike = pd.DataFrame({"a": list("xy") * 100, "b": list("xy") * 100})
    rbm = TabularRBM(random_state=0)
    rbm.partial_fit(alike.assign(b=list("yx") * 100)).partial_fit(alike)
    drawn = rbm.sample(500, random_state=0)
    assert 0.3 < (drawn["a"] == drawn["b"]).mean() < 0.7


@pytest.fixture(scope="module")
def free(customers):
    return customers[1].sample(120_000, random_state=0)


@pytest.mark.parametrize(
    ("column", "given"),
    [
        ("internet", ["none", "dsl"]),
        ("age", slice(30, 41)),
        ("age", slice(None, 25)),
        ("age", (20, 21, 90)),
    ],
)
def test_a_list_or_a_range_selects_among_the_models_own_rows(
    customers, free, column, given
):
    rbm = customers[1]
    is_range = isinstance(given, slice)
    allowed = range(given.start or 18, given.stop + 1) if is_range else given
    expected = free[free[column].isin(allowed)]
    drawn = rbm.sample(3000, given={column: given}, random_state=1)
    assert set(drawn[column]) == set(allowed)
    for name in {column, "internet"}:
        shares = [rows[name].value_counts(normalize=True) for rows in (drawn, expected)]
        assert shares[0].sub(shares[1], fill_value=0).abs().max() < 0.05


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"age": (20, 30)}, "'age'.* a pair.* slice"),
        ({"tv": []}, "'tv'. is empty"),
        ({"tv": ["y", "maybe"]}, "'maybe'"),
        ({"tv": slice("n", "y")}, "is a category"),
        ({"age": slice(200, 300)}, "no values"),
        ({"age": slice(50, 40)}, "no values"),
        ({"age": slice(20, 40, 5)}, "with a step"),
    ],
)
def test_a_condition_that_cannot_be_met_is_refused_by_name(customers, given, cause):
    with pytest.raises(ValueError, match=cause):
        customers[1].sample(given=given)


def test_a_range_may_hold_only_the_largest_value():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    rbm = TabularRBM(max_iter=1, random_state=0).fit(X)
    drawn = rbm.sample(5, given={"a": slice(X["a"].max(), None)}, random_state=0)
    assert (drawn["a"] == X["a"].max()).all()


def test_a_range_of_dates():
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400), "n": range(400)})
    rbm = TabularRBM(max_iter=1, random_state=0).fit(X)
    week = slice(X["day"][100], X["day"][106])
    drawn = rbm.sample(300, given={"day": week}, random_state=0)
    assert set(drawn["day"]) == set(X["day"][100:107])


def test_one_step_from_the_start_gives_no_training_row_away():
    X = pd.DataFrame(np.random.default_rng(0).choice(list("abcd"), (60, 20)))
    rbm = TabularRBM(n_components=128, group_lasso=0, max_iter=60, random_state=0)
    drawn = rbm.fit(X).sample(200, n_steps=1, random_state=0)
    assert (drawn.to_numpy()[:, None] == X.to_numpy()).all(axis=2).sum() < 4


def test_the_lasso_keeps_noise_from_being_learned_by_heart():
    X = pd.DataFrame(np.random.default_rng(0).choice(list("abcd"), (400, 10)))
    gaps = []
    for lasso in "auto", 0:
        rbm = TabularRBM(group_lasso=lasso, random_state=0).fit(X[:200])
        gaps.append(rbm.score(X[:200]) - rbm.score(X[200:]))
    assert gaps[0] < gaps[1] / 3


def test_a_few_rows_of_a_wide_table_need_little_more_memory_than_the_model():
    X = np.random.default_rng(0).normal(size=(100, 500))
    rbm = TabularRBM(n_components=64, max_iter=0).fit(X)
    rbm.sample()
    tracemalloc.start()
    rbm.sample(10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * rbm.components_.nbytes


@pytest.mark.parametrize("model", [TabularRBM, RBMOutlierDetector])
def test_cell_scores_of_a_frame_are_a_frame(model):
    X = pd.DataFrame({"a": list("xyz") * 4, "b": np.arange(12.0)}, np.arange(12)[::-1])
    fitted = model(random_state=0).fit(X)
    scores = fitted.score_cells(X)
    assert scores.index.equals(X.index)
    assert scores.columns.equals(X.columns)
    in_polars = fitted.score_cells(pl.DataFrame(X.to_dict("list")))
    assert in_polars.columns == ["a", "b"]
    assert_array_equal(in_polars, scores)
    unnamed = X.set_axis([3, 1], axis=1)
    assert model().fit(unnamed).score_cells(unnamed).columns.tolist() == [3, 1]
    assert isinstance(model().fit(X.to_numpy()).score_cells(X.to_numpy()), np.ndarray)


@pytest.mark.parametrize("model", [TabularRBM, RBMImputer])
def test_the_lasso_keeps_a_rare_group(model):
    rng = np.random.default_rng(0)
    amount = np.r_[rng.uniform(10, 100, 1985), rng.uniform(5000, 9000, 15)]
    X = pd.DataFrame({"kind": np.where(amount > 100, "bank", "shop"), "amount": amount})
    fitted = model(random_state=0).fit(X)
    fill = fitted.impute if model is TabularRBM else fitted.transform
    assert fill(X.tail(1).assign(amount=np.nan))["amount"].item() > 4000


@pytest.mark.parametrize("n_rows", [20, 100, 400])
@pytest.mark.parametrize("model", [TabularRBM, RBMImputer])
def test_the_lasso_lets_a_small_table_be_learned(model, n_rows):
    X = pd.DataFrame({"pet": ["cat", "dog"] * 200, "kg": [4, 20, 5, 30] * 100})[:n_rows]
    fitted = model(random_state=0).fit(X)
    fill = fitted.impute if model is TabularRBM else fitted.transform
    cat, dog = fill(X[:2].assign(kg=np.nan))["kg"]
    assert cat < 10
    assert dog > 20
