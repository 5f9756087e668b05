"""Frames, sparse formats and odd arrays give the model of a plain array."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import EVERYONE, ONE_OF_EACH, each_estimator, hybrid, main_output
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

NAMES = ["flag", "other", "count"]


def frame(X, **dtypes):
    return pd.DataFrame(X, columns=NAMES).astype(dtypes)


def polars(X, *dtypes):
    table = pl.DataFrame(X, schema=NAMES, orient="row").fill_nan(None)
    return table.cast(dict(zip(NAMES, dtypes, strict=True)))


def long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def split_and_unsorted(X):
    X = sparse.csr_array(X[:, ::-1])
    parts = X.data.repeat(2) / 2, 2 - X.indices.repeat(2), 2 * X.indptr
    return sparse.csr_array(parts, shape=X.shape)


def strided(X):
    room = np.zeros((2 * len(X), 3 * X.shape[1]))
    room[::-2, ::3] = X
    room.setflags(write=False)
    return room[::-2, ::3]


CONTAINERS = {
    "list": lambda X: X.tolist(),
    "objects": lambda X: np.where(np.isnan(X), None, X),
    "fortran": np.asfortranarray,
    "strided": strided,
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=9).astype(int), mask=X != X),
    "nullable": lambda X: frame(X, flag=bool, other="boolean", count="Int64"),
    "all_nullable": lambda X: frame(X).convert_dtypes(),
    "pandas_objects": lambda X: frame(X).convert_dtypes().astype(object),
    "decimals": lambda X: frame(X).assign(flag=list(map(Decimal, X[:, 0]))),
    "pandas_sparse": lambda X: frame(X).astype(pd.SparseDtype(float, 0)),
    "sparse_missing_values": lambda X: frame(X).astype(pd.SparseDtype(float, np.nan)),
    "sparse_ones": lambda X: frame(X).astype(pd.SparseDtype(float, 1)),
    "one_sparse": lambda X: frame(X, flag=pd.SparseDtype(float, 0)),
    "polars": lambda X: polars(X, pl.Float64, pl.UInt8, pl.Int64),
    "polars_mixed": lambda X: polars(X, pl.Boolean, pl.Boolean, pl.Decimal(9, 2)),
    "pyarrow": lambda X: polars(X, pl.Boolean, pl.UInt8, pl.Int64).to_arrow(),
    "long_indices": long_indices,
    "split_and_unsorted": split_and_unsorted,
    "csc_matrix": sparse.csc_matrix,
    "coo_duplicates": lambda X: split_and_unsorted(X).tocoo(),
} | {kind: getattr(sparse, f"{kind}_array") for kind in ("bsr", "dia", "dok", "lil")}


@pytest.fixture(scope="module")
def counts(mixed):
    X = mixed[0][:60, [0, 1, 4]]
    X[::7, 1:] = np.nan
    return X, mixed[1][:60]


@each_estimator
def test_all_give_the_same_result_and_none_is_changed(template, counts):
    X, y = counts
    expected = main_output(clone(template).fit(X, y), X)
    for name, convert in CONTAINERS.items():
        given = convert(X)
        before = pickle.dumps(given)
        found = main_output(clone(template).fit(given, y), given)
        found = found.toarray() if sparse.issparse(found) else found
        assert found.dtype == np.float64, name
        assert_allclose(found, expected, atol=1e-6, err_msg=name)
        assert not sparse.issparse(given) or same_entries(given, pickle.loads(before))
        assert sparse.issparse(given) or repr(given) == repr(pickle.loads(before))


def same_entries(X, other):
    parts = [name for name in ("data", "indices", "indptr") if hasattr(X, name)]
    return all(
        repr(list(getattr(X, n))) == repr(list(getattr(other, n))) for n in parts
    )


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "?"])
def test_small_types_are_computed_in_float64(mixed, dtype):
    X, y = mixed[0][:, :3], mixed[1]
    for given in X.astype(dtype), sparse.csc_array(X.astype(dtype.replace("f2", "i1"))):
        found = hybrid().fit(given, y).predict_proba(given)
        assert_allclose(found, hybrid().fit(X, y).predict_proba(X), atol=1e-9)


@pytest.mark.parametrize(
    "given",
    [
        lambda X: frame(X).astype("Float32"),
        lambda X: polars(X, pl.Float32, pl.Float32, pl.Float32),
    ],
)
def test_float32_frames_give_float32(counts, given):
    X, y = given(counts[0]), counts[1]
    assert hybrid().fit(X, y).predict_proba(X).dtype == np.float32


def test_lazy_and_empty_frames_are_refused(counts):
    X, y = counts
    with pytest.raises(ValueError, match="0 feature"):
        hybrid().fit(frame(X)[[]], y)
    with pytest.raises(TypeError, match="collect"):
        hybrid().fit(polars(X, float, float, float).lazy(), y)


@pytest.mark.parametrize("name", ["hybrid", "network", "belief", "per_class"])
@pytest.mark.parametrize(
    "convert",
    [
        lambda y: pd.Series(y + 5, dtype="Int64"),
        lambda y: pd.Series(y > 0, dtype="boolean"),
        lambda y: pd.Series(y.astype(str), dtype="string"),
        lambda y: pd.Series(pd.Categorical(y.astype(str), ["9", "2", "1", "0"])),
        lambda y: pl.Series(y.astype(str), dtype=pl.Categorical),
        lambda y: pl.Series(y > 0),
    ],
)
def test_labels_in_a_series_come_back_as_they_went_in(counts, name, convert):
    X, y = counts[0], convert(counts[1])
    plain, model = np.array(y.to_list()), clone(ONE_OF_EACH[name])
    expected = clone(model).fit(X, plain).predict(X)
    assert list(map(repr, model.fit(X, y).predict(X).tolist())) == list(
        map(repr, expected.tolist())
    )
    assert model.score(X, y) == np.mean(expected == plain)


@pytest.mark.parametrize(
    "y",
    [
        pd.Series([0, 1, None] * 20, dtype="Int64"),
        pd.Series(["a", "b", None] * 20, dtype="string"),
        pd.Series(["a", "b", None] * 20, dtype="category"),
        pl.Series(["a", "b", None] * 20),
        [0, 1, np.nan] * 20,
        ["a", "b", np.nan] * 20,
    ],
)
def test_missing_labels_are_refused_unless_they_mark_unlabelled_rows(counts, y):
    with pytest.raises(ValueError, match=r"y has missing labels.*unlabeled=np.nan"):
        hybrid().fit(counts[0], y)
    expected = hybrid(unlabeled=2).fit(counts[0], np.arange(60) % 3)
    found = hybrid(unlabeled=np.nan).fit(counts[0], y)
    assert_array_equal(found.components_, expected.components_)


@pytest.mark.parametrize("name", ["search", "regression_network", "detector"])
def test_dicts_and_single_rows_give_the_frames_answers(loans, name):
    X, y = loans[0][:120].astype({"job": "category"}), loans[2][:120]
    records = [
        {key: value for key, value in reversed(row.items()) if not pd.isna(value)}
        for row in X.to_dict("records")
    ]
    model = clone(EVERYONE[name]).fit(X, y)
    expected = main_output(model, X)
    assert_allclose(main_output(model, records), expected)
    for row in range(10):
        for one in X[row : row + 1], records[row : row + 1]:
            assert_allclose(main_output(model, one), expected[row : row + 1])
    from_records = clone(model).fit(X.to_dict("records"), y)
    assert from_records.feature_names_in_.tolist() == list(X)
    assert_allclose(main_output(from_records, X), expected)


def test_bad_dicts_and_single_rows_are_refused(loans, mixed):
    X, y = loans[0][:120], loans[2][:120]
    model = clone(EVERYONE["hybrid"]).fit(X, y)
    for rows, cause in [
        ([{"agee": 30}], r"no columns in fit: \['agee'\]"),
        ([{"age": "thirty"}], "'age' of X held numbers in fit"),
        ([{"age": [30]}], r"'age' of X has \[30\]"),
        ([{"age": np.inf}], "'age' of X contains infinity"),
        ([{"age": 30}, [30]], "mixes dicts"),
        (X[:1].assign(age="thirty"), "'age' of X held numbers in fit"),
        (X.iloc[:1, ::-1], "same order"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            model.predict(rows)
    with pytest.raises(ValueError, match="no names in fit"):
        model.fit(*mixed).predict([{"x0": 1}])
    with pytest.raises(TypeError, match="strings as keys"):
        model.fit([{0: 1}, {0: 2}], [0, 1])
