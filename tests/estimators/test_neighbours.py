"""What other libraries hand over: Arrow data, routed groups and ordered categories."""

import dataclasses
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import everyone, hybrid, plain, regressor, search, tabular
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_validate

from skcrbm import PretrainedMLPClassifier, RBMImputer, RegressionRBM


@everyone
def test_no_estimator_passes_for_a_dataclass(template):
    assert not dataclasses.is_dataclass(template)


def test_a_null_in_an_arrow_dictionary_is_missing(mixed):
    X, y = mixed
    with_null = pa.chunked_array(
        [pa.array([None, *y[1:].tolist()]).dictionary_encode()]
    )
    for model in hybrid(), regressor():
        with pytest.raises(ValueError, match="missing"):
            model.fit(X, with_null)
    with pytest.raises(ValueError, match="groups has missing"):
        hybrid().fit(X, y, groups=with_null)


@pytest.mark.parametrize("name", [int, lambda k: uuid.UUID(int=k), lambda k: (k, "a")])
def test_routed_groups_of_any_kind_reach_the_inner_folds(mixed, name):
    X, y = mixed
    numbers = np.arange(90) // 5
    groups = pd.Series([name(int(number)) for number in numbers])
    options = {"return_estimator": True, "return_indices": True, "error_score": "raise"}
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            search(), X, y, cv=GroupKFold(2), params={"groups": groups}, **options
        )
    rows = found["indices"]["train"][0]
    expected = search().fit(X[rows], y[rows], groups=numbers[rows])
    assert_array_equal(
        found["estimator"][0].predict_proba(X), expected.predict_proba(X)
    )


def test_too_many_folds_are_refused(mixed):
    with pytest.raises(ValueError, match="limit is 1,000 folds"):
        search(cv=10**9).fit(*mixed)


@pytest.mark.parametrize(("library", "kind"), [("pandas", pd), ("polars", pl)])
def test_the_imputer_follows_set_output_for_a_record_batch(library, kind):
    X = pa.RecordBatch.from_pydict({"t": [None, "x", "y"] * 20, "n": np.arange(60.0)})
    imputer = RBMImputer(tabular(), max_iter=1).set_output(transform=library)
    filled = imputer.fit_transform(X)
    assert isinstance(filled, kind.DataFrame)
    assert set(filled["t"]) == {"x", "y"}


@pytest.mark.parametrize("marker", [-1, 0])
def test_the_indicator_knows_the_marker(marker):
    X = np.where(np.eye(30, 3), marker, np.arange(1, 91).reshape(30, 3))
    imputer = RBMImputer(plain(), max_iter=0, missing_values=marker, add_indicator=True)
    assert_array_equal(imputer.fit(X).indicator_.transform(X), np.eye(30, 3))


@pytest.mark.parametrize("model", [PretrainedMLPClassifier(), RegressionRBM()])
@pytest.mark.parametrize("convert", [lambda X: X, pa.table])
def test_an_ordered_categorical_can_be_constrained(model, convert):
    rng = np.random.default_rng(0)
    grades = pd.CategoricalDtype(
        ["low", "fair", "unseen", "good", "best"], ordered=True
    )
    codes = rng.choice([0, 1, 3, 4, -1], 600)
    X = pd.DataFrame({"grade": pd.Categorical.from_codes(codes, dtype=grades)})
    y = np.array([-2, 1, 0, 0, 2])[codes] + rng.logistic(size=600) > 0
    model = clone(model).set_params(monotonic_cst={"grade": 1}, random_state=0)
    model.fit(convert(X), y)
    rows = [{"grade": grade} for grade in grades.categories]
    found = getattr(model, "decision_function", model.predict)(rows)
    assert np.diff(found).min() > -1e-9
    assert found[-1] > found[0] + 0.4
    with pytest.raises(ValueError, match="ordered categorical"):
        model.fit(X.astype(object), y)
