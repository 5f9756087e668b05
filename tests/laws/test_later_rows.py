"""A model is fitted on the past, and used on the future."""

import datetime as dt
import pickle
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import hybrid, regressor, sales, tabular
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, root_mean_squared_error

from skcrbm import (
    ClassificationRBM,
    PretrainedMLPRegressor,
    RBMImputer,
    RBMOutlierDetector,
    RegressionRBM,
    RegressionRBMCV,
)

PAST = 1200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(
    scope="module", params=[RegressionRBM, RegressionRBMCV, PretrainedMLPRegressor]
)
def forecaster(request):
    X, y = sales(500)
    return request.param(random_state=0).fit(X[:PAST], y[:PAST]), X, y


def days(numbers):
    return pd.Timestamp("2020") + pd.to_timedelta(numbers, "D")


def coverage(model, X, y):
    low, high = model.predict_quantiles(X, [0.1, 0.9]).T
    return np.mean((low <= y) & (y <= high))


def test_the_calendar_and_the_trend_go_on(forecaster):
    model, X, y = forecaster
    assert model.time_column_ == "when"
    # The noise is 2, and staying at the last day would add a bias of 2.5.
    assert root_mean_squared_error(y[PAST:], model.predict(X[PAST:])) < 3


def test_reasons_speak_of_the_users_columns(forecaster):
    model, X, _ = forecaster
    found = model.explain(X[PAST - 9 : PAST + 9])
    assert found.values.shape == (18, 2)
    total = found.base_values + found.values.sum(axis=1)
    assert_allclose(total, model.predict(X[PAST - 9 : PAST + 9]))
    assert model.feature_importances_.shape == (2,)
    parts = {name.partition("=")[0].partition("~")[0] for name in model.visible_names_}
    assert parts == {"when", "when hour", "when weekday", "price"}


def test_every_container_and_a_stored_copy_forecast_alike(forecaster):
    model, X, _ = forecaster
    X = X[PAST - 3 : PAST + 3]
    expected = model.predict(X)
    assert_allclose([model.predict(X[k : k + 1])[0] for k in range(6)], expected)
    assert_allclose(model.predict(X.astype({"when": str})), expected)
    assert_allclose(model.predict(pl.from_pandas(X)), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)


def test_all_answers_widen_alike_for_later_rows_of_a_wandering_level(rng):
    day = np.repeat(np.arange(500), 3)
    level = pd.Series(rng.normal(0, 6, 500)).ewm(alpha=0.05).mean().to_numpy()
    X = pd.DataFrame({"day": days(day), "x": rng.normal(size=len(day))})
    y = X["x"] + level[day] + rng.normal(0, 0.3, len(day))
    model = RegressionRBM(random_state=0).fit(X[:PAST], y[:PAST])
    assert 0.65 < coverage(model, X[PAST:], y[PAST:]) < 0.98
    rows = X.iloc[[600, -1]].assign(x=0.0)
    _, deviations = model.predict(rows, return_std=True)
    assert deviations[1] > 1.2 * deviations[0]
    draws = model.sample_y(rows, 20_000, random_state=0)
    assert_allclose(draws.std(axis=1), deviations, rtol=0.05)
    quantiles = model.predict_quantiles(rows, [0.1, 0.9])
    assert_allclose(np.quantile(draws, [0.1, 0.9], axis=1).T, quantiles, atol=0.3)
    grid = np.linspace(*quantiles[1], 2000)
    density = np.exp(model.log_density(rows.iloc[[1] * len(grid)], grid))
    assert_allclose(density.mean() * np.ptp(grid), 0.8, atol=0.05)


@pytest.mark.parametrize("noise", [0, 20], ids=["row number", "price"])
def test_a_column_that_advances_with_the_date_does_not_stop_the_trend(rng, noise):
    day = np.arange(750)
    X = pd.DataFrame({"day": days(day), "other": day + rng.normal(0, noise, 750)})
    y = 0.03 * X["other"] + rng.normal(size=750)
    model = RegressionRBM(random_state=0).fit(X[:600], y[:600])
    # Without the trend, the later rows lie 2.3 higher on average.
    assert abs(np.mean(model.predict(X[600:]) - y[600:])) < 0.7


def test_a_second_date_does_not_seem_to_fall_behind_the_first(rng):
    delay = rng.integers(1, 15, 750)
    X = pd.DataFrame({"order": days(range(750)), "ship": days(np.arange(750) + delay)})
    y = delay + rng.normal(size=750)
    model = RegressionRBM(random_state=0).fit(X[:600], y[:600])
    assert root_mean_squared_error(y[600:], model.predict(X[600:])) < 1.1 * y.std()


@pytest.mark.parametrize("phase", [0, 1, 4])
def test_a_season_goes_on_beside_a_jump_and_through_a_stream(rng, phase):
    day = np.arange(900)
    X = pd.DataFrame({"day": days(day)})
    mean = 50 + 3 * np.cos(2 * np.pi * day / 365.25 + phase) + 10 * (day > 680)
    y = mean + rng.normal(size=900)
    model = RegressionRBM(random_state=0).fit(X[:750], y[:750])
    assert "yearly wave" in model.summary().notes["later rows"]
    # A season that is lost adds an error of about 2.
    assert root_mean_squared_error(mean[750:], model.predict(X[750:])) < 1
    for start in range(750, 800, 10):
        model.partial_fit(X[start : start + 10], y[start : start + 10])
    assert root_mean_squared_error(mean[800:], model.predict(X[800:])) < 1


@pytest.mark.parametrize("phase", [0, 1, 4])
def test_opposite_seasons_go_on_though_they_cancel(rng, phase):
    day, south = np.repeat(np.arange(1100), 2), np.tile([False, True], 1100)
    X = pd.DataFrame({"day": days(day), "shop": np.where(south, "south", "north")})
    mean = 50 + 3 * np.cos(2 * np.pi * day / 365.25 + phase + np.pi * south)
    y = mean + rng.normal(size=len(day))
    model = RegressionRBM(random_state=0).fit(X[:1800], y[:1800])
    # Seasons that are lost add an error of over 2.
    assert root_mean_squared_error(mean[1800:], model.predict(X[1800:])) < 1


@pytest.mark.parametrize("jump", [10, -10])
def test_a_late_jump_outlasts_the_new_year_beside_a_year_column(rng, jump):
    day, shop = np.repeat(np.arange(180, 1580), 3), np.tile(np.arange(3), 1400)
    X = pd.DataFrame({"day": days(day), "year": days(day).year})
    X["shop"] = np.array(["small", "medium", "large"])[shop]
    mean = (50 + jump * (day > 1220)) * 4**shop
    y, past = mean * rng.normal(1, 0.02, len(day)), day < 1350
    model = RegressionRBM(random_state=0).fit(X[past], y[past])
    # A jump that ends in January adds an error of a tenth.
    assert np.abs(model.predict(X[~past]) / mean[~past] - 1).mean() < 0.02


def test_a_season_that_grows_does_not_seem_to_end_the_trend(rng):
    month = np.arange(144)
    X = pd.DataFrame({"month": pd.date_range("2010", periods=144, freq="MS")})
    y = (100 + 2 * month) * (1 + 0.2 * np.sin(month * np.pi / 6)) + rng.normal(
        0, 5, 144
    )
    model = RegressionRBM(random_state=0).fit(X[:120], y[:120])
    assert root_mean_squared_error(y[120:], model.predict(X[120:])) < 15


def test_a_trend_that_has_ended_is_not_followed(rng):
    X = pd.DataFrame({"day": days(range(750))})
    y = 0.03 * np.minimum(np.arange(750), 510) + rng.normal(0, 0.3, 750)
    model = RegressionRBM(random_state=0).fit(X[:600], y[:600])
    assert abs(np.mean(model.predict(X[600:]) - y[600:])) < 0.7


def test_a_falling_count_never_turns_negative(rng):
    X = pd.DataFrame({"day": days(np.arange(600))})
    model = RegressionRBM(random_state=0).fit(X, rng.poisson(np.linspace(60, 2, 600)))
    later = pd.DataFrame({"day": days([610, 900, 50_000])})
    draws = model.sample_y(later, 100, random_state=0)
    assert model.predict(later).min() > 0
    assert min(draws.min(), model.predict_quantiles(later, 0.01).min()) >= 0
    assert not (draws % 1).any()


def test_later_probabilities_are_no_worse_for_having_the_date(rng):
    level = np.repeat(rng.normal(0, 1.5, 50), 30)
    X = pd.DataFrame({"day": days(np.arange(1500) // 3), "x": rng.normal(size=1500)})
    y = rng.random(1500) < expit(2 * X["x"] + level)

    def loss(X):
        model = ClassificationRBM(random_state=0).fit(X[:PAST], y[:PAST])
        return log_loss(y[PAST:], model.predict_proba(X[PAST:]))

    assert loss(X) < 1.05 * loss(X[["x"]])


def test_a_birth_date_is_an_ordinary_number(rng):
    born = rng.integers(3000, size=2000)
    X = pd.DataFrame({"born": days(born)})
    y = np.sin(born / 300) + rng.normal(0, 0.2, 2000)
    model = RegressionRBM(random_state=0).fit(X[:PAST], y[:PAST])
    assert model.score(X[PAST:], y[PAST:]) > 0.9
    assert 0.74 < coverage(model, X[PAST:], y[PAST:]) < 0.87


def test_the_time_column_is_the_date_that_the_rows_follow_unless_it_is_typed(rng):
    X, y = sales(40)
    X.insert(0, "opened", X["when"] + pd.to_timedelta(rng.integers(900, size=120), "D"))
    order = rng.permutation(120)
    with pytest.warns(UserWarning, match="'when'.*Name the right one in time_column"):
        assert regressor().fit(X.iloc[order], y[order]).time_column_ == "when"
    automatic = regressor().fit(X, y)
    assert automatic.time_column_ == "when"
    later = X.assign(when=X["when"] + pd.Timedelta(days=99))
    typed = regressor(time_column="when").fit(X, y)
    assert_array_equal(typed.predict(later), automatic.predict(later))
    assert regressor(time_column=0).fit(X, y).time_column_ == "opened"
    assert regressor(time_column=None).fit(X, y).time_column_ is None
    for wrong, cause in (
        ("price", "not read as a date"),
        ("day", "neither"),
        (False, "neither"),
    ):
        with pytest.raises(ValueError, match=cause):
            regressor(time_column=wrong).fit(X, y)


def test_the_calendar_is_that_of_the_columns_own_clock():
    naive, y = sales(300)
    zoned, _ = sales(300, "America/New_York")
    model = regressor().fit(zoned, y)
    is_part = [name.startswith("when ") for name in model.visible_names_]
    expected = regressor().fit(naive, y).encode(naive)[:, is_part]
    elsewhere = zoned.assign(when=zoned["when"].dt.tz_convert("Asia/Tokyo"))
    for same in zoned, naive, elsewhere:
        assert_array_equal(model.encode(same)[:, is_part], expected)
        assert_array_equal(model.encode(same), model.encode(zoned))


def test_a_given_time_is_on_the_columns_own_clock():
    X, _ = sales(40, "America/Los_Angeles")
    ends = "2022-01-10 08:00", "2022-01-10 16:00"
    drawn = tabular().fit(X).sample(50, given={"when": slice(*ends)}, n_steps=2)
    assert drawn["when"].between(*ends).all()


def test_missing_values_and_nanoseconds_leave_iso_text_a_date():
    X, y = sales(20)
    X.loc[:1, "when"] = pd.NaT
    text = np.datetime_as_string(X["when"].to_numpy("M8[ns]")).tolist()
    as_text = X.assign(when=["", *text[1:]])
    assert text[1] == "NaT"
    assert_array_equal(
        regressor().fit(as_text, y).encode(as_text), regressor().fit(X, y).encode(X)
    )


def test_the_repeated_hour_of_autumn_is_two_moments():
    first = dt.datetime(2024, 10, 26, 20, 30, tzinfo=dt.timezone.utc)
    moments = (first + dt.timedelta(hours=hour) for hour in range(12))
    rows = [{"d": each.astimezone(ZoneInfo("Europe/Berlin"))} for each in moments]
    assert_array_equal(np.diff(hybrid().fit(rows, [0, 1] * 6).encode(rows)[:, 0]), 3600)


def test_a_row_is_not_odd_for_being_later_but_a_typo_is(rng):
    X, _ = sales(300)
    X = X.assign(number=np.arange(900), amount=rng.lognormal(size=900))
    detector = RBMOutlierDetector(random_state=0).fit(X[:600])
    assert (detector.predict(X[600:]) < 0).mean() < 0.05
    typo = X[-1:].assign(when=pd.Timestamp("2202-01-01"))
    assert detector.predict(typo)[0] < 0


def test_later_rows_are_imputed_as_well_as_earlier_ones(rng):
    X, _ = sales(300)
    X["cost"] = X["price"] + rng.normal(0, 0.3, 900)
    imputer = RBMImputer(random_state=0).fit(X[:600])
    misses = imputer.transform(X.assign(cost=np.nan))["cost"] - X["cost"]
    assert np.mean(misses[600:] ** 2) < 1.25 * np.mean(misses[:600] ** 2)


def daily(rng, level, noise=1.0):
    X = pd.DataFrame({"day": days(range(len(level))), "x": rng.normal(size=len(level))})
    return X, level + X["x"].to_numpy() + rng.normal(0, noise, len(level))


def later_error(X, y, n_past):
    model = RegressionRBM(random_state=0).fit(X[:n_past], y[:n_past])
    return root_mean_squared_error(y[n_past:], model.predict(X[n_past:]))


@pytest.mark.parametrize("ago", [25, 45, 365])
def test_a_jump_is_followed_and_is_no_trend(rng, ago):
    X, y = daily(rng, 20.0 + 12 * (np.arange(1000) >= 760 - ago))
    assert later_error(X, y, 760) < 1.5


@pytest.mark.parametrize("factor", [0.1, 2])
def test_one_odd_last_day_is_no_jump(rng, factor):
    X = pd.DataFrame({"day": days(np.arange(900))})
    y = rng.normal(50, 1, 900)
    y[749] *= factor
    model = RegressionRBM(random_state=0).fit(X[:750], y[:750])
    assert abs(model.predict(X[750:]).mean() - 50) < 0.5


def test_a_delivery_that_may_be_missing_is_not_the_time_column(rng):
    ordered = pd.Series(days(np.arange(300)))
    delivered = ordered.mask(rng.random(300) < 0.3) + pd.Timedelta(days=3)
    X = pd.DataFrame({"delivered": delivered, "ordered": ordered})
    assert regressor().fit(X, rng.normal(size=300)).time_column_ == "ordered"


def test_a_later_rows_own_value_counts_though_it_rose_over_time(rng):
    rate = np.arange(600) // 100
    X, y = daily(rng, 50.0 - 4 * rate)
    model = RegressionRBM(random_state=0).fit(X.assign(rate=rate), y)
    low, high = model.predict(pd.DataFrame({"day": days(610), "x": 0, "rate": [0, 5]}))
    assert low - high > 10


@pytest.mark.parametrize("typo", ["2023-01-01", "2120-01-01", "1920-01-01"])
def test_a_mistyped_date_does_not_end_the_forecast(rng, typo):
    X, y = daily(rng, np.linspace(20, 50, 900))
    X.loc[50, "day"] = pd.Timestamp(typo)
    assert later_error(X, y, 720) < 1.6  # Without the trend it is 3.6.


def test_a_new_level_does_not_widen_all_intervals(rng):
    is_new = (np.arange(1500) > 1000) & (rng.random(1500) < 0.4)
    X, y = daily(rng, 20.0 + 40 * is_new)
    X["kind"] = np.where(is_new, "new", "old")
    model = RegressionRBM(random_state=0).fit(X[:PAST], y[:PAST])
    assert np.diff(model.predict_quantiles(X[PAST:], [0.1, 0.9])).mean() < 4


@pytest.mark.parametrize("size", [1, 20])
def test_a_stream_keeps_the_trend_and_follows_a_jump(rng, size):
    X, y = daily(rng, np.linspace(20, 40, 800) + 8 * (np.arange(800) >= 640))
    model = RegressionRBM(random_state=0).fit(X[:600], y[:600])
    for start in range(600, 740, size):
        model.partial_fit(X[start : start + size], y[start : start + size])
        if start + size == 620:
            assert root_mean_squared_error(y[620:640], model.predict(X[620:640])) < 1.5
    assert model.time_column_ == "day"
    assert root_mean_squared_error(y[740:], model.predict(X[740:])) < 2


def test_a_few_rows_that_need_new_bins_hardly_move_a_fitted_model(rng):
    X, y = daily(rng, np.linspace(20, 40, 610))
    model = RegressionRBM(random_state=0).fit(X[:600], y[:600])
    before, n_units = model.predict(X[:500]), model.components_.shape[1]
    model.partial_fit(X[600:], y[600:])
    assert model.components_.shape[1] > n_units
    assert root_mean_squared_error(before, model.predict(X[:500])) < 0.2


def test_a_stream_that_launches_a_small_shop_keeps_the_large_ones_level(rng):
    day, shop = np.divmod(np.arange(4000), 5)
    kept = (shop > 0) | (day >= 500)
    day, shop = day[kept], shop[kept]
    X = pd.DataFrame({"day": days(day), "shop": np.array(list("abcde"))[shop]})
    sizes = np.array([10, 20, 100, 300, 2500])[shop]
    y = sizes * np.exp(day / 1000 + rng.normal(0, 0.05, len(day)))
    model = RegressionRBM(random_state=0).fit(X[day < 500], y[day < 500])
    for start in range(500, 700, 10):
        batch = (start <= day) & (day < start + 10)
        model.partial_fit(X[batch], y[batch])
    later = (day >= 700) & (day < 730) & (shop == 4)
    assert model.predict(X[later]).mean() == pytest.approx(y[later].mean(), rel=0.1)


def test_a_stream_learns_targets_that_fit_never_saw(rng):
    X = rng.normal(size=(4000, 3))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(0, 0.5, 4000)
    low = np.flatnonzero(y[:1000] < 0)
    model = RegressionRBM(random_state=0).fit(X[low], y[low])
    for start in range(1000, 3000, 500):
        model.partial_fit(X[start : start + 500], y[start : start + 500])
    assert root_mean_squared_error(y[3000:], model.predict(X[3000:])) < 0.7


def test_a_stream_follows_a_change_in_the_classes_shares(rng):
    X, logits = daily(rng, np.where(np.arange(1100) < 700, -1.5, 1.5), noise=0)
    y = rng.random(1100) < expit(logits)
    model = ClassificationRBM(random_state=0).fit(X[:700], y[:700])
    for start in range(700, 900, 10):
        model.partial_fit(X[start : start + 10], y[start : start + 10])
    found = model.predict_proba(X[900:])[:, 1].mean()
    assert_allclose(found, expit(logits[900:]).mean(), atol=0.12)


def test_what_rises_with_the_date_makes_no_later_row_odd(rng):
    X, _ = daily(rng, np.zeros(900))
    X = X.assign(year=X["day"].dt.year, miles=rng.exponential(size=900).cumsum())
    detector = RBMOutlierDetector(random_state=0).fit(X[:700])
    assert (detector.predict(X[700:]) < 0).mean() < 0.1
    assert detector.predict(X[-1:].assign(x=9.0))[0] < 0
