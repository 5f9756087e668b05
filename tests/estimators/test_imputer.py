"""RBMImputer, and the conventions that it shares with scikit-learn's imputers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import plain, tabular
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.impute import SimpleImputer

from skcrbm import GaussianRBMTransformer, RBMImputer

IMPUTER = RBMImputer(GaussianRBMTransformer(4, max_iter=3), max_iter=2, random_state=0)


@pytest.fixture(scope="module")
def holed(mixed):
    X = mixed[0].copy()
    X[::3, 0] = X[1::4, 3] = X[::5, 5] = np.nan
    X.setflags(write=False)
    return X


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_observed_values_never_change(holed, dtype, container):
    X = holed.astype(dtype)
    filled = clone(IMPUTER).fit_transform(container(X))
    assert sparse.issparse(filled) == (container is not np.asarray)
    assert filled.dtype == dtype
    filled = filled.toarray() if sparse.issparse(filled) else filled
    assert np.isfinite(filled).all()
    assert_array_equal(np.where(np.isnan(X), np.nan, filled), X)


def test_complete_rows_come_back_as_a_copy(holed, mixed):
    result = clone(IMPUTER).fit(holed).transform(mixed[0])
    assert_array_equal(result, mixed[0])
    assert not np.shares_memory(result, mixed[0])


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("add_indicator", [False, True])
@pytest.mark.parametrize("keep_empty_features", [False, True])
def test_columns_are_those_of_simple_imputer(holed, add_indicator, keep_empty_features):
    X = pd.DataFrame(holed, columns=list("abcdef"), index=np.arange(90) + 5)
    X = X.assign(b=np.nan, c=X["c"].astype("boolean").mask(X["e"] > 1))
    options = {
        "add_indicator": add_indicator,
        "keep_empty_features": keep_empty_features,
    }
    ours, theirs = (
        clone(imputer)
        .set_params(**options)
        .set_output(transform="pandas")
        .fit_transform(X)
        for imputer in (IMPUTER, SimpleImputer())
    )
    assert ours.columns.equals(theirs.columns)
    assert ours.index.equals(X.index)
    inferred = list("acdf")
    assert_array_equal(ours.drop(columns=inferred), theirs.drop(columns=inferred))


def test_other_markers(holed):
    expected = clone(IMPUTER).fit_transform(holed)
    marked = np.nan_to_num(holed, nan=-1)
    for marker, X in (-1, marked), (None, holed), (pd.NA, pd.DataFrame(holed)):
        imputer = clone(IMPUTER).set_params(missing_values=marker)
        assert_allclose(imputer.fit_transform(X), expected)
    imputer.set_params(missing_values=-1, add_indicator=True)
    result = imputer.fit_transform(sparse.csr_array(marked)).toarray()
    assert_array_equal(result[:, 6:], np.isnan(holed)[:, [0, 3, 5]])
    both = np.where(np.arange(len(holed))[:, None] % 2, marked, holed)
    assert_allclose(imputer.fit_transform(both)[:, :6], expected)
    text = np.where(np.isnan(holed), "?", holed.astype(object))
    imputer.set_params(missing_values="?")
    assert_allclose(imputer.fit_transform(text)[:, :6], expected)
    with pytest.raises(ValueError, match="missing_values=0"):
        imputer.set_params(missing_values=0).fit(sparse.csr_array(marked))


def test_the_default_is_far_better_than_the_means(wine):
    X = wine[0]
    holes = np.random.default_rng(0).random(X.shape) < 0.2
    ours, means = (
        ((imputer.fit_transform(np.where(holes, np.nan, X)) - X) / X.std(axis=0))[holes]
        for imputer in (RBMImputer(random_state=0), SimpleImputer())
    )
    assert ours.std() < 0.8 * means.std()


def test_fine_tuning_learns_one_hot_groups_and_leaves_the_rbm():
    rng = np.random.default_rng(0)
    X = np.eye(3)[rng.integers(3, size=(600, 8))].reshape(600, -1)
    holes = rng.random(X.shape) < 0.2
    holed = np.where(holes, np.nan, X)
    plain, tuned = (
        RBMImputer(max_iter=n, random_state=0).fit(holed) for n in (0, "auto")
    )
    assert_array_equal(plain.rbm_.components_, tuned.rbm_.components_)
    # Where a hole is alone in its group, the other two values decide it.
    alone = holes & (holes.reshape(600, 8, 3).sum(axis=2).repeat(3, axis=1) == 1)
    before, after = (
        np.abs(m.transform(holed) - X)[alone].mean() for m in (plain, tuned)
    )
    assert after < min(0.1, before / 2)


@pytest.mark.parametrize("marker", [np.nan, -1])
def test_inverse_transform_puts_the_blanks_back(wine, marker):
    X = np.where(np.eye(*wine[0].shape, -5) * (np.arange(13) % 2), marker, wine[0])
    X[:, 4] = marker
    imputer = RBMImputer(plain(), max_iter=1, missing_values=marker, add_indicator=True)
    with pytest.warns(UserWarning, match=r"without any observed values: \[4\]"):
        filled = imputer.fit_transform(X)
    np.testing.assert_array_equal(imputer.inverse_transform(filled), X)
    with pytest.raises(ValueError, match="transform gives 19 columns"):
        imputer.inverse_transform(X)
    with pytest.raises(ValueError, match="add_indicator=True"):
        RBMImputer(plain(), max_iter=0).fit(wine[0]).inverse_transform(wine[0])


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas, pa.table])
def test_inverse_transform_gives_the_frame_back(loans, convert):
    X = convert(loans[0][:200].assign(empty=np.nan))
    imputer = RBMImputer(tabular(), max_iter=0, add_indicator=True)
    assert imputer.inverse_transform(imputer.fit_transform(X)).equals(X)


@pytest.mark.parametrize("other", [[1.0, 2.0, 3.0], ["a", "b", "a"]])
def test_a_kept_empty_column_keeps_new_values_and_fills_the_rest(other):
    X = pd.DataFrame({"other": other * 10, "empty": np.nan})
    imputer = RBMImputer(max_iter=1, keep_empty_features=True, random_state=0).fit(X)
    filled = imputer.transform(X[:3].assign(empty=[np.nan, 7, np.nan]))
    assert np.asarray(filled)[:, 1].tolist() == [0, 7, 0]
