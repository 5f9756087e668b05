"""Frames as they are: text, dates and blanks, in any library."""

import datetime
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import (
    EVERYONE,
    ONE_OF_EACH,
    hybrid,
    main_output,
    network,
    plain,
    search,
    tabular,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from skcrbm import ClassificationRBM

LIBRARIES = {
    "pandas": lambda X: X,
    "nullable": lambda X: X.convert_dtypes(),
    "arrow_backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda X: X.astype(
        {"job": pd.CategoricalDtype(["nurse", "spy", "cook", "clerk"])}
    ),
    "polars": pl.from_pandas,
    "enum": lambda X: pl.from_pandas(X).cast(
        {"job": pl.Enum(["nurse", "cook", "clerk"]), "since": pl.Date}
    ),
    "pyarrow": pa.Table.from_pandas,
    "dictionary": lambda X: pa.Table.from_pandas(X.astype({"job": "category"})),
    "objects": lambda X: X.to_numpy(object),
}
each_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


@pytest.fixture(scope="module")
def small(loans):
    return loans[0][:150], loans[2][:150]


@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("name", [name for name in EVERYONE if "imputer" not in name])
def test_every_library_gives_the_same_model(small, name):
    (X, y), template = small, EVERYONE[name]
    model = clone(template).fit(X, y)
    expected = main_output(model, X)
    for library, convert in LIBRARIES.items():
        assert_allclose(main_output(model, convert(X)), expected, err_msg=library)
        if name in ("hybrid", "regressor"):
            assert_allclose(
                main_output(clone(template).fit(convert(X), y), X), expected
            )


@pytest.mark.parametrize("n_bins", [None, 4])
def test_the_weights_apply_to_the_encoded_rows(small, n_bins):
    rbm = plain(n_bins=n_bins).fit(small[0])
    units, names = rbm.encode(small[0]), rbm.visible_names_.tolist()
    drive = rbm.intercept_hidden_ + units @ rbm.components_.T
    assert_allclose(rbm.transform(small[0]), expit(drive), atol=1e-7)
    assert names[:4] == ["job=clerk", "job=cook", "job=nurse", "job absent"]
    assert_array_equal(
        units[:, names.index("income absent")], small[0]["income"].isna()
    )
    assert {"owner", "age~18" if n_bins else "age"} <= set(names)


def test_numbers_alone_stay_one_unit_each(table):
    assert_array_equal(hybrid().fit(*table).encode(table[0]), table[0])


def test_a_value_is_shared_between_its_knots_and_a_frequent_one_stands_alone():
    x = np.r_[np.zeros(60), np.arange(1.0, 42)][:, None]
    rbm = plain(n_bins=3).fit(x)
    assert rbm.visible_names_.tolist() == ["x0~0", "x0~1", "x0~21", "x0~41"]
    expected = [[1, 0, 0, 0], [1, 0, 0, 0], [0, 0.75, 0.25, 0], [0, 0, 0, 1]]
    assert_allclose(rbm.encode([[-5], [0], [6], [1e9]]), expected)
    assert_allclose(rbm.encode([[np.nan]])[0], rbm.feature_mean_, atol=0.01)


def test_knots_go_where_the_class_jumps_along_with_other_columns():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(3000, 5))
    y = (X[:, 0] > 0.77) & (X[:, 1] < 1.93) & (X[:, 2] > 0.41)
    model = ClassificationRBM(32, n_bins="auto", random_state=0).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.99


def test_new_levels_count_as_the_pool_or_else_as_the_mean():
    y, new = np.arange(40) % 2, pd.DataFrame({"c": ["new", None]})
    common = hybrid(alpha=0).fit(pd.DataFrame({"c": list("aaab") * 10}), y)
    assert_allclose(common.encode(new), [[0.75, 0.25]] * 2)
    pooled = hybrid(alpha=0).fit(pd.DataFrame({"c": list("ab") * 19 + ["x", "y"]}), y)
    assert pooled.visible_names_.tolist() == ["c=a", "c=b", "c rare"]
    assert_allclose(pooled.encode(new), [[0, 0, 1], [0.475, 0.475, 0.05]])


def test_an_id_column_changes_nothing(small):
    X, y = small
    with_ids = X.assign(id=[f"row {i}" for i in range(len(X))])
    model = hybrid().fit(with_ids, y)
    is_own = model.visible_columns_ == X.shape[1]
    assert model.visible_names_[is_own].tolist() == ["id rare"]
    assert_allclose(model.components_[:, is_own], 0, atol=1e-9)


@pytest.mark.parametrize(
    ("given", "levels"),
    [
        ("auto", "bc"),
        ("from_dtype", "bc"),
        (["a"], "abc"),
        ([-3], "abc"),
        (np.array([True, True, False]), "abc"),
    ],
)
def test_which_columns_are_categories(given, levels):
    codes = np.arange(30) % 3
    X = pd.DataFrame({"a": codes, "b": pd.Categorical(codes), "c": codes.astype(str)})
    rbm = plain(categorical_features=given).fit(X)
    assert {name[0] for name in rbm.visible_names_ if "=" in name} == set(levels)
    assert_array_equal(rbm.encode(X.assign(a=codes * 1.0, b=codes)), rbm.encode(X))


def test_long_ids_stay_apart_beside_a_blank():
    ids = [2**60, 2**60 + 1] * 5
    rbm = plain(categorical_features=[0]).fit(pl.DataFrame({"id": ids}))
    units = rbm.encode(pl.DataFrame({"id": [*ids[:2], None]}))
    assert_array_equal(units[:2], [[1, 0], [0, 1]])
    assert_allclose(
        units[2], 0.5, atol=0.01
    )  # With nothing to go by, it infers the mean.


def test_postcodes_are_no_quantity_and_match_when_read_as_numbers():
    codes = [f"{code:05}" for code in range(30)] * 2
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        rbm = plain().fit(pa.table({"postcode": codes, "x": range(60)}))
    assert rbm.visible_names_[1] == "postcode=00001"
    units = rbm.encode(pd.DataFrame({"postcode": range(30), "x": 0}))
    assert_array_equal(units[:, :30], np.eye(30))


def test_numbers_stored_as_text_draw_a_warning_with_the_cure(small):
    X = small[0].assign(total=[" ", *map(str, np.arange(149) / 4)])
    with pytest.warns(UserWarning, match=r"'total' of X .* because of ' '.*to_numeric"):
        hybrid().fit(X, small[1])


@pytest.mark.parametrize("name", ["job", "age", "income", "since"])
def test_a_column_that_is_all_blank_may_have_any_type(small, name):
    X, model = small[0], hybrid(n_bins=4).fit(*small)
    found = [
        model.predict_proba(X.assign(**{name: blank}))
        for blank in (None, np.nan, pd.NaT)
    ]
    found.append(
        model.predict_proba(
            pl.from_pandas(X).with_columns(pl.lit(None, pl.String).alias(name))
        )
    )
    assert_allclose(found, [found[0]] * 4)


@pytest.mark.parametrize("name", ["pandas", "polars", "pyarrow"])
def test_columns_in_another_order_are_refused(small, name):
    X, convert = small[0][["age", "debt", "job"]], LIBRARIES[name]
    model = hybrid().fit(convert(X), small[1])
    with pytest.raises(ValueError, match="same order"):
        model.predict(convert(X[["debt", "age", "job"]]))


@pytest.mark.parametrize("n_bins", [None, 4])
def test_a_column_that_was_all_blank_is_ignored(small, n_bins):
    X = small[0].assign(notes=np.nan)
    model = hybrid(n_bins=n_bins).fit(X, small[1])
    for notes in "text", 1e6:
        assert_allclose(
            model.predict_proba(X.assign(notes=notes)), model.predict_proba(X)
        )


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("age", "n.a.", "held numbers in fit, and now has text, such as 'n.a.'"),
        ("age", pd.Timestamp(0), "held numbers in fit, and now has dates"),
        ("since", "1/2/2020", "held dates in fit, and now has text, such as '1/2"),
    ],
)
@pytest.mark.parametrize("n_bins", [None, 4])
def test_a_column_that_changes_its_kind_is_refused(small, name, value, cause, n_bins):
    X, y = small
    for columns in X, X[[name]]:
        with pytest.raises(ValueError, match=f"Column '{name}' of X {cause}"):
            hybrid(n_bins=n_bins).fit(columns, y).predict(
                columns.assign(**{name: value})
            )


def test_dates_and_times_count_in_seconds():
    hour = datetime.timedelta(hours=1)
    moments = [datetime.datetime(1970, 1, 1) + k * hour for k in (1, 2)]
    X = pl.DataFrame(
        {"at": moments, "took": [hour, 2 * hour], "time": [m.time() for m in moments]}
    )
    zoned = X.with_columns(pl.col("at").dt.convert_time_zone("Asia/Tokyo"))
    for given in X, zoned, X.to_pandas(), zoned.to_pandas(), zoned.to_arrow():
        rbm = plain().fit(given)
        assert_array_equal(rbm.encode(given), [[3600] * 3, [7200] * 3])
        assert schema(rbm.sample(2, n_steps=2)) == schema(given)


def schema(rows):
    if isinstance(rows, np.ndarray):
        return rows.dtype
    return rows.dtypes.to_dict() if isinstance(rows, pd.DataFrame) else rows.schema


@each_library
def test_rows_come_back_as_the_frame_that_fit_got(small, convert):
    X = convert(small[0])
    rbm = tabular().fit(X)
    for rows in rbm.sample(40, n_steps=2, random_state=0), rbm.gibbs(X), rbm.impute(X):
        assert type(rows) is type(X)
        assert schema(rows) == schema(X)


@pytest.mark.parametrize(
    "name", ["bernoulli", "hybrid", "stack", "belief", "per_class"]
)
@pytest.mark.parametrize("n_bins", [None, 4])
@pytest.mark.parametrize("means", [False, True])
def test_drawn_rows_are_valid(small, name, n_bins, means):
    X, y = small
    model = clone(ONE_OF_EACH[name]).set_params(n_bins=n_bins).fit(X, y)
    drawn = model.sample(60, n_steps=2, means=means, random_state=0)
    drawn = drawn[0] if isinstance(drawn, tuple) else drawn
    assert drawn.dtypes.equals(X.dtypes)
    assert drawn["job"].dropna().isin(X["job"]).all()
    for column in "age", "income", "debt", "since":
        assert drawn[column].dropna().between(X[column].min(), X[column].max()).all()
    assert (drawn["since"] == drawn["since"].dt.normalize()).all()


def test_a_wide_category_makes_no_dense_copy():
    n_rows, n_levels = 20_000, 3000
    X = pd.DataFrame({"shop": (np.arange(n_rows) % n_levels).astype(str)})
    # The linear score takes a fixed amount, which test_linear_score.py bounds.
    rbm = hybrid(alpha=0, max_iter=1, batch_size=500, linear_score=False)
    model = network(rbm=rbm, max_iter=1, linear_score=False)
    model.fit(X[:99], np.arange(99) % 2)  # Loads what loads lazily.
    tracemalloc.start()
    try:
        y = np.random.default_rng(0).integers(2, size=n_rows)
        model.fit(X, y).predict(X + "new")
        assert model.encode(X).nnz == n_rows
        assert tracemalloc.get_traced_memory()[1] < n_rows * n_levels / 4
    finally:
        tracemalloc.stop()


def test_sparse_input_is_never_binned(mixed):
    X, y = sparse.csr_array(mixed[0]), mixed[1]
    assert len(hybrid(n_bins="auto").fit(X, y).visible_names_) == 6
    with pytest.raises(ValueError, match="n_bins would give every zero"):
        hybrid(n_bins=4).fit(X, y)


def test_an_array_too_large_to_encode_at_once_gives_the_same_model(table, monkeypatch):
    expected = network(n_bins=4).fit(*table).predict_proba(table[0])
    monkeypatch.setattr("skcrbm._rows.matrices.MOST_DERIVED_BYTES", 0)
    assert_allclose(
        network(n_bins=4).fit(*table).predict_proba(table[0]), expected, atol=1e-6
    )


@pytest.mark.parametrize("n_bins", [None, "auto"])
def test_a_stream_learns_levels_blanks_and_ranges_that_come_late(loans, n_bins):
    X, _, y = loans
    first = X[X["job"] == "clerk"].dropna().nsmallest(3, "age").assign(job=np.nan)
    rbm = ClassificationRBM(
        32, alpha=0.01, n_bins=n_bins, group_lasso=0, random_state=0
    )
    rbm.partial_fit(first, y[first.index], classes=[0, 1])
    for start in np.tile(np.arange(0, 900, 150), 5):
        rbm.partial_fit(X[start : start + 150], y[start : start + 150])
    assert {"job=cook", "income absent"} <= set(rbm.visible_names_)
    whole = clone(rbm).fit(X[:900], y[:900])
    assert rbm.score(X[900:], y[900:]) > whole.score(X[900:], y[900:]) - 0.055


def test_new_states_leave_the_model_as_it_was(loans):
    X, _, y = loans
    early = X[(X["job"] == "clerk") | (X["job"] == "nurse")].dropna().query("age > 40")
    rbm = hybrid(n_bins=4, calibrate=False).fit(early, y[early.index])
    expected, n_units = rbm.predict_proba(early), len(rbm.visible_names_)
    rbm.set_params(warm_start=True, max_iter=0).fit(X, y)
    assert len(rbm.visible_names_) > n_units + 2
    assert_allclose(rbm.predict_proba(early), expected, atol=1e-3)
    with pytest.raises(
        ValueError, match="n_bins is 5, but the model to continue has 4"
    ):
        rbm.set_params(n_bins=5).fit(X, y)


def test_a_value_that_is_set_wins_and_the_outer_one_first(small):
    def n_units(model):
        return len(model.fit(*small).visible_names_)

    two, six = n_units(hybrid(n_bins=2)), n_units(hybrid(n_bins=6))
    assert n_units(network(rbm=hybrid(n_bins=6))) == six
    assert n_units(network(rbm=hybrid(n_bins=6), n_bins=2)) == two < six
    deferring = search(n_bins="auto", rbm=hybrid(n_bins="auto"))
    assert n_units(network(rbm=deferring)) == n_units(hybrid(n_bins="auto"))
    frozen = FrozenEstimator(hybrid(n_bins=6).fit(*small))
    assert n_units(network(rbm=frozen)) == six
    with pytest.raises(ValueError, match="n_bins has no effect"):
        n_units(network(rbm=frozen, n_bins=2))


@pytest.mark.parametrize("name", ["network", "regression_network"])
def test_an_exported_network_takes_the_same_frame(small, name):
    model = clone(EVERYONE[name]).fit(*small)
    X = small[0].assign(job="new", age=np.nan)
    exported = pickle.loads(pickle.dumps(model.to_sklearn()))
    ours = main_output(model, X)
    # An exported regressor may leave the range of the training targets.
    theirs = main_output(exported, X).clip(ours.min(), ours.max())
    assert_allclose(theirs, ours, atol=1e-7)
    assert ours.std() > 0.01


def test_the_gradient_of_fine_tuning_is_that_for_the_coordinates(small):
    start, tuned = (
        network(
            n_bins=4,
            solver="lbfgs",
            max_iter=n,
            early_stopping=False,
            weight_decay=10,
            group_lasso=0,
        ).fit(*small)
        for n in (0, 60)
    )
    # So much decay has its optimum near zero, which a wrong gradient would not find.
    assert np.abs(tuned.coefs_[0]).max() < 1e-3 < np.abs(start.coefs_[0]).max()


def test_a_model_that_has_predicted_reads_by_its_next_fit():
    model = ClassificationRBM(4, max_iter=1, group_lasso=0, random_state=0)
    for levels in "ab", "xyz":
        X = pd.DataFrame({"c": list(levels) * 4})
        model.fit(X, np.arange(len(X)) % 2).predict(X)
        assert_array_equal(model.encode(X).argmax(axis=1), list(range(len(levels))) * 4)
