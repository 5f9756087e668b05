"""skops files, and ONNX."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import EVERYONE, each_path, hybrid, main_output, network, outputs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skcrbm
from skcrbm import PretrainedMLPRegressor
from skcrbm._storage import format as storage

skops = pytest.importorskip("skops.io", reason="needs `make test-extras`")
skl2onnx = pytest.importorskip("skl2onnx", reason="needs `make test-extras`")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs `make test-extras`")

OURS = [f"skcrbm.{name}" for name in skcrbm.__all__]


@each_path
def test_skops_needs_to_trust_the_estimators_alone(template, table):
    X, y = pd.DataFrame(table[0], columns=list("abcdef")), table[1]
    model = clone(template).fit(X, y)
    copy = skops.loads(skops.dumps(model), trusted=OURS)
    if hasattr(model, "warm_start"):
        model, copy = (m.set_params(warm_start=True).fit(X, y) for m in (model, copy))
    for name, expected in outputs(model, X).items():
        assert_array_equal(getattr(copy, name)(X), expected)


def test_skops_refuses_a_newer_format(mixed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        stored = skops.dumps(network().fit(*mixed))
    with pytest.raises(ValueError, match="format version 99"):
        skops.loads(stored, trusted=OURS)


@pytest.mark.parametrize("names", [["b", "c", "a"], [7, -1, 7]])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-5), ("f8", 1e-9)])
def test_onnx_gives_the_same_probabilities(wine, names, dtype, tolerance):
    X, y = wine[0].astype(dtype), np.array(names)[wine[1]]
    ours = network(hidden_layer_sizes=(6, 5), max_iter=20).fit(X, y)
    graph = skl2onnx.to_onnx(ours.to_sklearn(), X[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    labels, probabilities = session.run(None, {"X": X})
    assert_array_equal(labels, ours.predict(X))
    assert_allclose(probabilities, ours.predict_proba(X), atol=tolerance)


@pytest.mark.parametrize("name", ["network", "regressor_search", "tabular", "detector"])
@pytest.mark.parametrize("convert", [lambda X: X, pl.from_pandas])
def test_skops_stores_a_model_of_a_frame(loans, name, convert):
    X = convert(loans[0][:200])
    model = clone(EVERYONE[name]).fit(X, loans[2][:200])
    copy = skops.loads(skops.dumps(model), trusted=OURS)
    assert_array_equal(main_output(copy, X), main_output(model, X))


def test_onnx_refuses_an_encoder_and_takes_a_plain_regressor(wine):
    X, y = wine
    with pytest.raises(RuntimeError, match="FunctionTransformer"):
        skl2onnx.to_onnx(network(n_bins=4).fit(X, y).to_sklearn(), X[:1])
    ours = PretrainedMLPRegressor(4, n_bins=None, max_iter=3, random_state=0).fit(X, y)
    graph = skl2onnx.to_onnx(ours.to_sklearn(), X[:1]).SerializeToString()
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    found = session.run(None, {"X": X})[0][:, 0]
    ends = np.array([y.min(), y.max()], float)
    ends += (y.mean() - ends) / (len(y) + 1)
    assert_allclose(found.clip(*ends), ours.predict(X), atol=1e-9)


@pytest.mark.parametrize("telling", [False, True])
def test_onnx_fills_blanks_as_the_network_does(wine, telling):
    X, y = wine[0].copy(), wine[1]
    X[(y == 0) if telling else slice(None, None, 9), 3] = np.nan
    rbm = hybrid(alpha="auto" if telling else 0)
    ours = network(rbm=rbm).fit(X, y)
    with pytest.warns(UserWarning, match="impute=True"):
        ours.to_sklearn()
    X[::7, 5] = np.nan
    graph = skl2onnx.to_onnx(
        ours.to_sklearn(impute=True), X[:1].astype("f4"), options={"zipmap": False}
    )
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    assert_allclose(
        session.run(None, {"X": X.astype("f4")})[1], ours.predict_proba(X), atol=1e-4
    )
    with pytest.raises(ValueError, match="infers a missing value"):
        network().fit(X, y).to_sklearn(impute=True)
