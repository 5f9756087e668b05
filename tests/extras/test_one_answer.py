"""One model gives one answer, whatever holds the rows and whatever runs it."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cases import PREDICTORS, hybrid, regressor, sales, titles
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor

import skcrbm

onnxruntime = pytest.importorskip("onnxruntime", reason="needs `make test-extras`")
N = 200
DAYS = pd.date_range("2021-03-01", periods=N, freq="31h")
KINDS = {
    "float": lambda k: np.sqrt(k) * 1.5,
    "integer": lambda k: k,
    "long code": lambda k: pd.Categorical(2**60 + k % 3),
    "flag": lambda k: k % 2 == 0,
    "nullable": lambda k: pd.array(k, "Int64"),
    "text": lambda k: np.array(["a", "b ", "c", "b"], object)[k % 4],
    "category": lambda k: pd.Categorical.from_codes(k % 3, ["x", "y", "z"]),
    "title": lambda k: titles(N)[0]["title"].to_numpy(object)[k],
    "date": lambda k: DAYS[k],
    "zoned": lambda k: DAYS.tz_localize("UTC").tz_convert("Europe/Berlin")[k],
    "iso": lambda k: DAYS.strftime("%Y-%m-%d")[k],
    "duration": lambda k: pd.to_timedelta(k, "h"),
}


def random_table(rng):
    """Some kinds of column, half of them with missing values, and a target of all."""
    X = pd.DataFrame()
    y = np.zeros(N)
    for kind in rng.choice(list(KINDS), 7, replace=False).tolist():
        numbers = rng.permutation(N)
        X[kind] = KINDS[kind](numbers)
        y += titles(N)[1][numbers] if kind == "title" else numbers % 12 / 12
        if kind != "flag" and rng.random() < 0.5:
            X[kind] = X[kind].mask(rng.random(N) < 0.1)
    return X, y


def onnx_inputs(X):
    def values(column):
        if column.name in ("date", "zoned", "iso", "when"):
            column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
        if column.dtype.kind == "m":
            column = column.dt.total_seconds()
        if column.dtype.kind in "biuf":
            return column.to_numpy(float, na_value=np.nan)
        if column.dtype == "category":
            column = column.cat.rename_categories(str)
        return column.astype(object).fillna("").to_numpy(object)

    return {name: values(X[name])[:, None] for name in X}


def run(graph, output, inputs):
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(
        [output], inputs
    )[0]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
def test_every_path_gives_the_answer_of_a_batch(seed):
    X, y = random_table(np.random.default_rng(seed))
    model = clone([*PREDICTORS.values(), hybrid(), regressor(alpha=0)][seed % 6])
    regression = is_regressor(model)
    model.fit(X[:170], y[:170] if regression else y[:170] > np.median(y))
    method = "predict" if regression else "decision_function"
    predict = getattr(model, method)
    X = X[170:].reset_index(drop=True)
    expected = predict(X)
    arrow = pa.Table.from_pandas(X)
    tables = [X, arrow, arrow.to_batches()[0], pl.from_arrow(arrow), arrow.to_pylist()]
    for table in tables:
        assert_allclose(predict(table), expected, atol=1e-9)
        singly = [predict(table[k : k + 1])[0] for k in range(len(X))]
        assert_allclose(singly, expected, atol=1e-9)
        reasons = model.explain(table)
        assert reasons.data.shape == X.shape
        assert_allclose(
            reasons.base_values + reasons.values.sum(1), expected, atol=1e-6
        )
    assert_array_equal(getattr(pickle.loads(pickle.dumps(model)), method)(X), expected)
    found = run(
        model.to_onnx(), "variable" if regression else "probabilities", onnx_inputs(X)
    )
    served = found[:, 0] if regression else np.diff(np.log(found))[:, 0]
    assert_allclose(served, expected, atol=1e-6)


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_every_path_fills_related_numbers_alike(alpha):
    rng = np.random.default_rng(0)
    related = rng.normal(size=(N, 2)) @ rng.normal(size=(2, 14))
    X = pd.DataFrame(related + rng.normal(0, 0.1, related.shape)).add_prefix("x")
    X = X.assign(idle=rng.normal(size=N), text=np.resize(["a", "b"], N), date=DAYS)
    X["count"] = np.arange(N)
    X.loc[::7, "x3"] = np.nan
    model = regressor(alpha=alpha, n_bins=8).fit(X[:170], related[:170, 0])
    # The rows lack from no cell to all, and some are later ones.
    X = X[140:].mask(rng.random(X[140:].shape) < np.linspace(0, 1, 60)[:, None])
    expected = model.predict(X)
    singly = [model.predict(X[k : k + 1])[0] for k in range(len(X))]
    assert_allclose(singly, expected, atol=1e-7)
    reasons = model.explain(X)
    assert_allclose(reasons.base_values + reasons.values.sum(1), expected, atol=1e-6)
    served = run(model.to_onnx(), "variable", onnx_inputs(X))[:, 0]
    assert_allclose(served, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["regressor", "regressor_search"])
def test_onnx_gives_the_intervals_of_earlier_and_later_rows(name):
    X, y = sales(300)
    model = clone(PREDICTORS[name]).fit(X[:700], np.maximum(y[:700] - 108, 0))
    levels = [0, 0.1, 0.5, 0.95]
    graph = model.to_onnx(quantiles=levels)
    found = run(graph, "quantiles", onnx_inputs(X))
    assert_allclose(found, model.predict_quantiles(X, levels), atol=1e-7)
    with pytest.raises(ValueError, match="predicts no quantiles"):
        clone(PREDICTORS["regression_network"]).fit(X, y).to_onnx(quantiles=0.5)


def test_onnx_knows_its_classes_and_the_spellings_of_pandas():
    X = pd.DataFrame({"band": pd.cut(np.arange(60) / 10, [-1, 0.5, 2, 9])})
    model = hybrid().fit(X, np.resize(["no", "yes"], 60))
    graph = model.to_onnx()
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    assert json.loads(metadata["classes"]) == ["no", "yes"]
    assert metadata["skcrbm_version"] == skcrbm.__version__
    found = run(graph, "probabilities", {"band": X.astype(str).to_numpy(object)})
    assert_allclose(found, model.predict_proba(X))
    model.fit(pd.DataFrame({"c": [1, "1", "x"] * 20}), np.arange(60) % 2)
    with pytest.raises(ValueError, match="both written '1'"):
        model.to_onnx()


def test_shap_draws_dates_missing_text_and_named_classes():
    shap = pytest.importorskip("shap")
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("Agg")
    X = pd.DataFrame(
        {"day": DAYS, "job": np.resize([None, "a", "b"], N), "x": range(N)}
    )
    model = hybrid().fit(X, np.resize(["p", "q", "r"], N))
    reasons = shap.Explanation(**model.explain(X))
    assert list(reasons.output_names) == ["p", "q", "r"]
    of_one = reasons[:, :, 0]
    shap.plots.bar(of_one[0], show=False)
    shap.plots.force(of_one[0], matplotlib=True, show=False)
    for name in X:
        shap.plots.scatter(of_one[:, name], show=False)
    pyplot.close("all")


def test_dask_keeps_two_models_with_equal_parameters_apart(mixed):
    tokenize = pytest.importorskip("dask.base").tokenize
    X, y = mixed
    models = [hybrid().fit(X, labels) for labels in (y, y[::-1])]
    assert tokenize(models[0].predict) != tokenize(models[1].predict)
    back, _ = pytest.importorskip("dask").compute(models[0], 1, scheduler="synchronous")
    assert_array_equal(back.predict(X), models[0].predict(X))
