"""An analysis of drawn or imputed rows finds what the real rows hold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cases import tabular
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from skcrbm import RBMImputer, RBMOutlierDetector, TabularRBM

N = 1000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc"))
    X["age"] = rng.integers(20, 60, N)
    X["group"] = rng.choice(list("pqr"), N)
    signal = X["a"] + X["b"] / 2 + X["age"] / 20 + (X["group"] == "q")
    X["y"] = signal + rng.normal(size=N)
    X["bought"] = X["c"] + rng.logistic(size=N) > 0
    return X


def coefficients(X):
    inputs = X[["a", "b"]].assign(age=X["age"] / 12, q=X["group"] == "q", one=1)
    linear = np.linalg.lstsq(inputs.astype(float), X["y"], rcond=None)[0][:-1]
    return np.append(linear, LogisticRegression().fit(X[["c"]], X["bought"]).coef_)


def test_drawn_rows_keep_slopes_effects_and_logistic_coefficients(survey):
    drawn = TabularRBM(random_state=0).fit(survey).sample(10_000, random_state=0)
    # The real rows' own standard errors are from 3% to 8%.
    assert_allclose(coefficients(drawn), coefficients(survey), rtol=0.07)


def test_multiple_imputation_keeps_them_too(survey, rng):
    hidden = (rng.random(survey.shape) < 0.3) & survey.columns.isin(["a", "age"])
    X = survey.mask(hidden)
    tables = TabularRBM(random_state=0).fit(X).impute(X, n_draws=10, random_state=0)
    pooled = np.mean(list(map(coefficients, tables)), axis=0)
    # Which cells are hidden moves a coefficient too. This is two standard errors.
    assert_allclose(pooled, coefficients(survey), atol=0.07)


@pytest.fixture(scope="module")
def stays():
    """Stays start on business days in opening hours, and last longer in one ward."""
    rng = np.random.default_rng(0)
    days = pd.DatetimeIndex(rng.choice(pd.bdate_range("2020", "2024"), N))
    hours = pd.to_timedelta(rng.integers(9 * 60, 17 * 60, N), "min")
    start = (days + hours).tz_localize("Europe/Paris")
    ward = rng.choice(["day", "surgery"], N)
    nights = rng.integers(1, 6, N) + 6 * (ward == "surgery")
    price = rng.lognormal(8, 0.5, N).round()
    X = pd.DataFrame(
        {
            "start": start,
            "end": start + pd.to_timedelta(nights, "D"),
            "ward": ward,
            "price": price,
            "covered": (price * rng.uniform(0.4, 1, N)).round(),
            "extras": rng.exponential(500, N).round(2),
        }
    )
    X["total"] = X["price"] + X["extras"]
    return X, TabularRBM(random_state=0).fit(X)


def nights(X):
    return (X["end"] - X["start"]) / pd.Timedelta(days=1)


def assert_consistent(rows):
    assert (rows["start"] <= rows["end"]).all()
    assert (rows["covered"] <= rows["price"]).all()
    assert nights(rows).between(0, 14).mean() > 0.98
    assert np.isclose(rows["price"] + rows["extras"], rows["total"]).mean() > 0.95
    assert (rows["start"].dt.day_of_week < 5).all()
    assert rows["start"].dt.hour.between(9, 16).all()


def test_drawn_rows_keep_totals_orders_and_calendars(stays):
    X, rbm = stays
    drawn = pickle.loads(pickle.dumps(rbm)).sample(2000, random_state=0)
    assert drawn.dtypes.equals(X.dtypes)
    assert_consistent(drawn)
    by_ward = (nights(rows).groupby(rows["ward"]).mean() for rows in (drawn, X))
    assert_allclose(*by_ward, atol=0.6)
    assert_consistent(rbm.gibbs(X, random_state=0))


@pytest.mark.parametrize("name", ["start", "end", "price", "total"])
def test_any_member_of_a_relation_can_be_given_or_imputed(stays, name):
    X, rbm = stays
    drawn = rbm.sample(300, given={name: X[name][0]}, random_state=0)
    assert (drawn[name] == X[name][0]).all()
    assert_consistent(drawn)
    low, high = X[name].sort_values().iloc[[400, 600]]
    drawn = rbm.sample(300, given={name: slice(low, high)}, random_state=0)
    assert drawn[name].between(low, high).all()
    assert_consistent(drawn)
    incomplete = X[:300].assign(**{name: None})
    for filled in rbm.impute(incomplete), *rbm.impute(incomplete, n_draws=1):
        assert filled.drop(columns=name).equals(incomplete.drop(columns=name))
        assert_consistent(filled)


def test_scores_and_conditionals_know_the_relation_in_the_users_units(rng):
    X = pd.DataFrame({"a": rng.normal(50, 10, N), "t": rng.choice(list("xy"), N)})
    X["b"] = 2 * X["a"] + rng.normal(0, 0.2, N)
    rbm = TabularRBM(random_state=0).fit(X)
    values = np.linspace(98, 102, 801)
    rows = pd.DataFrame({"a": 50.0, "t": "x", "b": values})
    density = np.exp(rbm.score_cells(rows)["b"])
    assert_allclose(density.mean() * 4, 1, atol=0.05)
    assert_allclose(np.sqrt(np.cov(values, aweights=density)), 0.2, rtol=0.25)
    states, probabilities = rbm.conditional(rows[:1], "b")
    assert probabilities[0, abs(states - 100) < 4].sum() > 0.99
    # The density of a is 0.04 at its mean, and that of the noise is 2 at 0.
    joint = np.exp(
        rbm.log_likelihood(rows, log_partition=rbm.log_partition(n_steps=300)[0])
    )
    assert_allclose(joint.mean() * 4, 0.04 / 2, rtol=0.35)


def test_a_text_column_does_not_spoil_a_nearly_determined_number(rng):
    X = pd.DataFrame({"a": rng.normal(50, 10, N), "t": rng.choice(list("xy"), N)})
    truth = 2 * X["a"] + rng.normal(0, 0.2, N)
    X["b"] = truth.mask(np.arange(N) % 5 == 0)
    misses = (RBMImputer(random_state=0).fit_transform(X)["b"] - truth)[::5]
    assert np.sqrt(np.mean(misses**2)) < 0.3


def test_a_product_with_typos_and_missing_values_is_found(rng):
    X = pd.DataFrame({"count": rng.integers(1, 40, N), "each": rng.lognormal(3, 1, N)})
    X["amount"] = X["count"] * X["each"] * np.where(np.arange(N) < 10, 100, 1)
    drawn = tabular(n_bins=16, max_iter=30).fit(X.mask(rng.random(X.shape) < 0.1))
    drawn = drawn.sample(500, random_state=0).dropna()
    assert np.isclose(drawn["count"] * drawn["each"], drawn["amount"]).mean() > 0.9


def test_flags_that_mostly_agree_get_no_residual_but_a_sum_of_counts_does(rng):
    common = rng.random((N, 1)) < 0.4
    flags = (common ^ (rng.random((N, 4)) < 0.02)).astype(int)
    X = pd.DataFrame(flags, columns=list("abcd"))
    X[["adults", "children"]] = rng.integers(4, size=(N, 2))
    X["guests"] = X["adults"] + X["children"]
    model = tabular().fit(X)
    residuals = {name.split()[0] for name in model.visible_names_ if "residual" in name}
    assert residuals == {"guests"}


def test_the_first_of_a_month_stays_so_and_a_weekend_keeps_its_effect(rng):
    months = rng.choice(pd.date_range("2015", periods=100, freq="MS"), N)
    days = pd.Series(rng.choice(pd.date_range("2020", "2023"), N))
    sold = 5 * (days.dt.day_of_week >= 5) + rng.normal(size=N)
    X = pd.DataFrame({"month": months, "day": days, "sold": sold})
    rbm = TabularRBM(random_state=0).fit(X)
    drawn = rbm.sample(N, random_state=0)
    assert (drawn["month"].dt.day == 1).mean() > 0.98
    assert_allclose(
        drawn["sold"].groupby(drawn["day"].dt.day_of_week >= 5).mean(), [0, 5], atol=0.5
    )
    assert rbm.sample(100, given={"day": "2021-06-05"})["sold"].median() > 4


@pytest.mark.parametrize("factor", [100, 0.01])
@pytest.mark.parametrize("n_wrong", [2, 20])
def test_gross_errors_do_not_hide_each_other(factor, n_wrong, rng):
    X = pd.DataFrame(rng.normal(size=(2 * N, 3)), columns=list("abc"))
    is_wrong = np.arange(2 * N) < n_wrong
    X["income"] = rng.lognormal(8, 0.5, 2 * N) * np.where(is_wrong, factor, 1)
    detector = RBMOutlierDetector(TabularRBM(max_iter=40), random_state=0).fit(X)
    flagged = detector.predict(X) < 0
    assert flagged[is_wrong].mean() >= 0.9
    assert flagged[~is_wrong].mean() < 0.005
    assert_array_equal(detector.score_cells(X[is_wrong]).idxmin(axis=1), "income")


def test_a_row_that_breaks_a_relation_is_odd_but_a_later_one_is_not(stays):
    X, _ = stays
    detector = RBMOutlierDetector(TabularRBM(max_iter=60), random_state=0).fit(X)
    backwards = X[:50].assign(end=X["start"] - pd.Timedelta(days=20))
    assert (detector.predict(backwards) < 0).mean() > 0.9
    local = {
        n: X[n].dt.tz_localize(None) + pd.Timedelta(weeks=260) for n in X.columns[:2]
    }
    assert (detector.predict(X.assign(**local)) < 0).mean() < 0.03


def test_a_clean_table_of_related_numbers_has_few_outliers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"height": rng.normal(170, 9, 2000)})
    X["weight"] = (X["height"] - 100) * rng.lognormal(0, 0.1, 2000)
    assert np.mean(RBMOutlierDetector(random_state=0).fit_predict(X) < 0) < 0.015
