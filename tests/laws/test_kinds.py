"""What comes back is of the kind that went in."""

import datetime
import pickle
from contextlib import suppress
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import EVERYONE, hybrid, tabular
from dateutil import tz
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skcrbm import RBMImputer

N = 120
STEPS = np.random.default_rng(0).permutation(N).tolist()
CODES = [None, *np.random.default_rng(1).integers(3, size=N - 1).tolist()]
DAYS = pd.date_range("2024", periods=N)


def gapped(values):
    return [None, *list(values)[1:]]


def pandas(values, dtype=None):
    column = pd.Series(values, dtype=dtype)
    return pd.DataFrame({"c": column, "n": STEPS}).set_axis(np.arange(N)[::-1] * 2)


def categorical(levels, ordered=False):
    return pandas(pd.Categorical.from_codes([-1, *CODES[1:]], levels, ordered))


def polars(values, dtype):
    return pl.DataFrame({"c": pl.Series(values, dtype=dtype), "n": STEPS})


def arrow(values, dtype=None):
    return pa.table({"c": pa.array(values, dtype), "n": STEPS})


WORDS = [code if code is None else ["low", "mid", "high"][code] for code in CODES]
TABLES = {
    "intervals": categorical(pd.IntervalIndex.from_breaks([0, 18, 65, 90]), True),
    "real intervals": categorical(pd.IntervalIndex.from_breaks([0, 0.5, 1, 2])),
    "intervals of dates": categorical(
        pd.IntervalIndex.from_breaks(DAYS[[0, 50, 100, 110]].tz_localize("CET"))
    ),
    "long levels": categorical([2**60, 2**60 + 1, 2**60 + 2]),
    "date levels": categorical([datetime.date(2024, month, 1) for month in (3, 1, 2)]),
    "zoned levels": categorical(DAYS[[0, 100, 110]].tz_localize("CET")),
    "decimal levels": categorical([Decimal("0.50"), Decimal("1.5"), Decimal(2)]),
    "period levels": categorical(pd.period_range("2024", periods=3, freq="Q")),
    "number levels": categorical([10, 70, 30, 99], True),
    "offset": pandas(gapped(DAYS.tz_localize("+05:30"))),
    "nanoseconds": pandas(gapped(DAYS.as_unit("ns") + pd.Timedelta(7, "ns"))),
    "periods": pandas(gapped(pd.period_range("2010-01", periods=N, freq="M"))),
    "python strings": pandas(WORDS, "string[python]"),
    "long integers": pandas(gapped(2**63 - 1 - k for k in STEPS), "Int64"),
    "small integers": pandas(gapped(STEPS), "UInt8"),
    "enum": polars(WORDS, pl.Enum(["low", "mid", "unused", "high"])),
    "polars categorical": polars(WORDS, pl.Categorical),
    "Int128": polars(gapped(10**20 + 10**18 * k for k in STEPS), pl.Int128),
    "polars decimal": polars(gapped(Decimal(k) / 8 for k in STEPS), pl.Decimal(9, 3)),
    "decimal128": arrow(
        gapped(Decimal(k * 7919) / 10**6 for k in STEPS), pa.decimal128(18, 6)
    ),
    "dictionary": pa.table(
        {
            "c": pa.DictionaryArray.from_arrays(
                CODES, ["low", "mid", "high"], ordered=True
            ),
            "n": STEPS,
        }
    ),
}
with suppress(AttributeError):  # pandas 2 cannot itself use the zones of dateutil 4.
    TABLES["dateutil"] = pandas(gapped(DAYS.tz_localize(tz.gettz("Europe/Paris"))))
if hasattr(pa, "string_view"):
    TABLES["string_view"] = arrow(WORDS, pa.string_view())
each_table = pytest.mark.parametrize("X", TABLES.values(), ids=TABLES)
DRAWING = [name for name, model in EVERYONE.items() if hasattr(model, "sample")]


def kind(table):
    if isinstance(table, pa.Table):
        column = table["c"].combine_chunks()
        return table.schema, getattr(column, "dictionary", None)
    dtype = table["c"].dtype
    return (
        type(table),
        list(table.columns),
        list(table.dtypes),
        repr(getattr(dtype, "categories", None)),
    )


def cells(table):
    return nw.from_native(table)["c"].to_list()


@each_table
def test_every_model_draws_the_kind_of_table_that_it_got(X):
    for name in DRAWING:
        model = pickle.loads(
            pickle.dumps(clone(EVERYONE[name]).fit(X, np.arange(N) % 2))
        )
        drawn = model.sample(60, n_steps=2, random_state=0)
        if type(drawn) is not tuple:
            assert kind(drawn) == kind(X), name
        elif nw.from_native(X)["c"].dtype not in (nw.Categorical, nw.Enum):
            assert kind(drawn[0]) == kind(X), name
        else:  # A predictor keeps no category that it has no unit for.
            assert set(filter(pd.notna, cells(drawn[0]))) <= set(cells(X)), name


@each_table
def test_imputing_keeps_the_kind_and_every_other_cell(X):
    imputer = RBMImputer(tabular(), max_iter=1).fit(X)
    filled = [imputer.rbm_.impute(X), *imputer.rbm_.impute(X, n_draws=1)]
    if not nw.from_native(X)["c"].dtype.is_numeric():
        filled.append(imputer.transform(X))
    for table in filled:
        assert kind(table) == kind(X)
        assert pd.notna(cells(table)[0])
        assert cells(table)[1:] == cells(X)[1:]
        if isinstance(X, pd.DataFrame):
            assert table.index.equals(X.index)


def test_a_step_from_a_frame_of_numbers_keeps_its_index_and_dtypes():
    X = pandas(np.linspace(0, 9, N), "float32").astype({"n": "uint8"})
    stepped = hybrid().fit(X, np.arange(N) % 2).gibbs(X)
    assert stepped.index.equals(X.index)
    assert stepped.dtypes.equals(X.dtypes)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%dT%H:%M:%S.%f+02:00",
        "%Y%m%dT%H%M%S",
    ],
)
@pytest.mark.parametrize(
    "convert", [lambda X: X, pl.from_pandas, lambda X: X.to_numpy()]
)
def test_dates_come_back_as_the_text_that_they_were(form, convert):
    X = convert(pandas(gapped(DAYS.strftime(form))))
    model = tabular().fit(X)
    for rows in model.sample(30, n_steps=2, random_state=0), model.impute(X):
        text = pd.Series(
            rows[:, 0] if isinstance(rows, np.ndarray) else cells(rows)
        ).dropna()
        assert pd.to_datetime(text, format=form).between(DAYS[0], DAYS[-1]).all()


def test_a_missing_value_does_not_rename_the_intervals():
    X = pd.DataFrame({"age": pd.cut([20, 40, 60, np.nan] * 30, [0, 30, 50, 99])})
    model = hybrid().fit(X, np.arange(N) % 2)
    assert_array_equal(model.encode(X[:3]), np.eye(3, 4))
    assert_array_equal(model.encode(X[:4]), np.eye(4))


@pytest.mark.parametrize("name", ["intervals", "date levels", "decimal levels"])
def test_a_conditional_is_over_the_columns_own_levels(name):
    X = TABLES[name]
    states, _ = tabular().fit(X).conditional(X, "c")
    assert set(states[:-1]) == set(X["c"].cat.categories)
    assert np.isnan(states[-1])


def test_an_object_column_is_typed_by_all_its_cells():
    X = pandas([0, *np.linspace(0.1, 0.4, N - 1)], object).assign(t=WORDS)
    model = tabular().fit(X)
    assert 0.1 < model.sample(50, random_state=0)["c"].median() < 0.4
    batch = X[:2].assign(c=pd.Series([0, None], X.index[:2], object))
    assert 0.1 < model.impute(batch)["c"].iloc[1] < 0.4


@pytest.mark.parametrize("name", ["tabular", "regressor"])
@pytest.mark.parametrize("seed", range(3))
def test_values_one_float_apart(name, seed):
    sums = np.random.default_rng(seed).dirichlet([1, 1, 1], 500).sum(axis=1)
    X = pd.DataFrame({"sum": sums, "id": 10**18 + np.arange(500) * (seed + 1)})
    drawn = clone(EVERYONE[name]).fit(X, sums).sample(50, n_steps=2, random_state=0)
    drawn = drawn[0] if type(drawn) is tuple else drawn
    assert ((X.min() <= drawn) & (drawn <= X.max())).all(axis=None)
    assert drawn["id"].between(X["id"].min(), X["id"].max()).all()


@pytest.mark.parametrize("form", ["2024W0{}", "20240101-0{}"])
def test_a_code_that_looks_like_a_date_comes_back_as_it_was(form):
    X = pandas([form.format(step % 3 + 1) for step in STEPS])
    drawn = tabular().fit(X).sample(50, n_steps=2, random_state=0)
    assert set(drawn["c"]) == set(X["c"])


def test_an_interval_is_its_level_outside_a_categorical_too():
    X = TABLES["intervals"]
    model = tabular().fit(X)
    assert_array_equal(model.encode(X.astype({"c": object})), model.encode(X))
    adult = pd.Interval(18, 65)
    assert cells(model.sample(2, given={"c": adult}, n_steps=2)) == [adult] * 2


@pytest.mark.parametrize(
    ("table", "small"), [(pandas, "UInt8"), (polars, pl.UInt8), (arrow, pa.uint8())]
)
def test_a_batch_keeps_its_dtype_unless_that_cannot_hold_the_imputation(table, small):
    batch = table(gapped(step % 3 for step in STEPS), small)
    large = tabular().fit(pandas([1000 + step for step in STEPS])).impute(batch)
    assert 1000 <= cells(large)[0] < 1000 + N
    assert cells(large)[1:] == cells(batch)[1:]
    digits = tabular().fit(pandas([str(step % 3) for step in STEPS])).impute(batch)
    assert kind(digits) == kind(batch)
    assert cells(digits)[0] in (0, 1, 2)


@pytest.mark.parametrize("name", ["tabular", "regressor", "gaussian"])
def test_a_stream_of_whole_numbers_may_go_on_with_fractions(name):
    model = clone(EVERYONE[name]).partial_fit(pandas(STEPS, "uint8"), STEPS)
    model.partial_fit(pandas(gapped(100.25 * step for step in STEPS)), STEPS)
    drawn = model.sample(300, n_steps=2, random_state=0)
    drawn = (drawn[0] if type(drawn) is tuple else drawn)["c"].dropna()
    assert drawn.max() > 255
    assert (drawn % 1).any()


def test_a_stream_of_flags_may_go_on_with_missing_ones():
    model = tabular().partial_fit(pandas([True, False] * (N // 2)))
    model.partial_fit(pandas([True, None] * (N // 2)))
    assert set(model.sample(99, n_steps=2, random_state=0)["c"]) == {True, False, None}


def test_a_stream_keeps_the_categories_that_a_later_batch_lacks():
    X = TABLES["intervals"]
    later = X[X["c"].cat.codes == 1]
    later = later.assign(c=later["c"].cat.remove_unused_categories())
    model = tabular().partial_fit(X).partial_fit(later)
    assert kind(model.sample(50, n_steps=2, random_state=0)) == kind(X)


def test_drawn_strings_can_be_read_again():
    X = np.array([["low", "high"] * (N // 2), STEPS]).T
    model = tabular().fit(X)
    drawn = model.sample(20, n_steps=2, random_state=0)
    assert drawn.dtype.kind == "U"
    assert set(drawn[:, 1]) <= set(X[:, 1])
    assert np.isfinite(model.score_samples(drawn)).all()


def test_an_array_of_dates_is_imputed_beside_its_indicator():
    X = np.array(gapped(DAYS.date), "M8[D]")[:, None]
    filled = RBMImputer(tabular(), max_iter=1, add_indicator=True).fit_transform(X)
    assert filled[1:, 0].tolist() == DAYS.date[1:].tolist()
    assert filled[:2, 1].tolist() == [True, False]


def test_the_last_moment_of_the_calendar_can_be_given():
    X = polars([*DAYS.to_pydatetime()[1:], datetime.datetime.max], pl.Datetime)
    drawn = tabular().fit(X).sample(given={"c": datetime.datetime.max}, n_steps=2)
    assert cells(drawn) == [datetime.datetime.max]
