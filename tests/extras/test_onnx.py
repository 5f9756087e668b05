"""``to_onnx`` under onnxruntime."""

import numpy as np
import pandas as pd
import pytest
from cases import PREDICTORS, hybrid, network, regressor, sales, titles
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError

from skcrbm import DeepBeliefClassifier, PretrainedMLPClassifier, RegressionRBM

onnx = pytest.importorskip("onnx", reason="needs `make test-extras`")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs `make test-extras`")

MODELS = PREDICTORS | {
    "default": PretrainedMLPClassifier(random_state=0),
    "inferring": hybrid(max_iter=10),
    "inferring bins": hybrid(n_bins=4, max_iter=10),
    "discriminative": hybrid(alpha=0),
    "deep": network(hidden_layer_sizes=(5, 4)),
    "random start": network(pretraining=None),
    "on a search": network(rbm=PREDICTORS["search"]),
    "belief": DeepBeliefClassifier(rbm=hybrid(), max_iter=3, random_state=0),
    "plain regressor": regressor(n_bins=None),
}


def feeds(X):
    def values(column):
        if column.dtype.kind == "M":
            column = (column - pd.Timestamp(0, tz=column.dt.tz)).dt.total_seconds()
        if column.dtype.kind in "biuf":
            return column.to_numpy(float)
        return column.astype(object).fillna("").map(str).to_numpy(object)

    return {name: values(X[name])[:, None] for name in X}


def assert_same_answers(model, X, inputs):
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    if is_regressor(model):
        (found,) = session.run(["variable"], inputs)
        assert_allclose(found[:, 0], model.predict(X), atol=1e-7)
        return
    labels, probabilities = session.run(["label", "probabilities"], inputs)
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-7)
    assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("name", MODELS)
def test_a_frame_with_every_kind_of_column(loans, name):
    X, risk, late = loans
    rows = np.arange(len(X))
    X = X.assign(
        debt=np.where(rows == 3, 1e9, X["debt"]),
        shop=np.where(rows % 40, (rows % 7).astype(str), rows.astype(str)),
        floor=pd.Categorical(rows % 3),
        empty=np.nan,
    )
    model = clone(MODELS[name])
    y = risk if is_regressor(model) else np.array(["on time", "late"])[late]
    model.fit(X[:400], y[:400])
    later = X[400:460].reset_index(drop=True).astype({"owner": float})
    later.loc[0, ["job", "shop"]] = "never seen"
    later.loc[1:2, ["debt", "empty"]] = [[1e12, 3], [-1e6, 3]]
    for j in range(later.shape[1]):
        later.iloc[10 + j : 13 + j, j] = None
    assert_same_answers(model, later, feeds(later))


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_the_calendar_and_the_forecast_come_from_the_date(name, zone):
    X, y = sales(900, zone)
    X["row"] = np.arange(len(X), dtype=float)
    model = clone(PREDICTORS[name])
    model.fit(X[:2000], y[:2000] if is_regressor(model) else y[:2000] > 130)
    X.loc[7, "when"] = pd.NaT
    assert_same_answers(model, X, feeds(X))


@pytest.mark.parametrize("name", ["search", "regression_network"])
def test_a_yearly_wave_goes_on(name):
    hour = 8 * np.arange(2700)
    day = hour / 24
    X = pd.DataFrame({"when": pd.Timestamp("2020") + pd.to_timedelta(hour, "h")})
    noise = np.random.default_rng(0).normal(size=len(day))
    y = 50 + 3 * np.cos(2 * np.pi * day / 365.25) + 3 * (day > 680) + noise
    model = clone(PREDICTORS[name])
    model.fit(X[:2250], y[:2250] if is_regressor(model) else y[:2250] > 51)
    assert "yearly wave" in model.summary().notes["later rows"]
    X.loc[7, "when"] = pd.NaT
    assert_same_answers(model, X, feeds(X))


@pytest.mark.parametrize("name", ["search", "regression_network"])
def test_words_are_scored_from_the_raw_text(name):
    X, y = titles(400)
    X["job"] = np.resize(["cook", "cook ", "", "nurse", "nurse"], 400)
    X["title"] += np.where(y > 1, " \u4e00\u4e8c", " \U0001f600")
    model = clone(PREDICTORS[name])
    model.fit(X, y if is_regressor(model) else np.digitize(y, [1, 2]))
    assert any("words" in name for name in model.visible_names_)
    odd = [
        "",
        "a",
        "SE\u0301NIOR\n" + "Пилот".upper(),
        "chief \U0001f600\x02",
        "x " * 4998 + "chief",
    ]
    X.loc[:4, "title"] = odd
    for rows in X[:40], X[:1]:
        assert_same_answers(model, rows, feeds(rows))


@pytest.mark.parametrize("options", [{}, {"n_bins": 4, "categorical_features": [4]}])
@pytest.mark.parametrize("classes", [[3, 5, 9], [True, False, True], [0.0, 2.0, 1.0]])
def test_an_array_is_one_input(table, options, classes):
    X, y = table
    model = hybrid(**options).fit(X, np.array(classes)[y])
    X = X + (np.arange(90) % 9 == 0)[:, None] * [0, 0, 0, 0, 50, np.nan]
    assert_same_answers(model, X, {"X": X})


def test_a_frame_of_numbers_keeps_its_names_whatever_they_are(mixed):
    X = pd.DataFrame(mixed[0], columns=["X", "skcrbm0_Add0", "a b", "$", "é", "0"])
    assert_same_answers(hybrid().fit(X, mixed[1]), X, feeds(X))
    with pytest.raises(ValueError, match="called 'label'"):
        hybrid().fit(X.rename(columns={"X": "label"}), mixed[1]).to_onnx()
    with pytest.raises(NotFittedError):
        hybrid().to_onnx()


def test_quantiles_follow_the_forecast_and_widen_for_missing_numbers():
    X, y = sales(200)
    model = RegressionRBM(random_state=0).fit(X[:500], y[:500] - 50)
    X = X[480:].assign(price=X["price"].mask(X.index % 2 == 0))
    graph = model.to_onnx(quantiles=[0.1, 0.9]).SerializeToString()
    (found,) = onnxruntime.InferenceSession(graph).run(["quantiles"], feeds(X))
    assert_allclose(found, model.predict_quantiles(X, [0.1, 0.9]), atol=1e-6)
    assert np.diff(found[::2]).mean() > 1.5 * np.diff(found[1::2]).mean()


def test_hashed_levels_are_matched_and_not_written():
    X = pd.DataFrame({"who": [f"name {k}ß" for k in range(60)] * 3})
    model = hybrid(max_iter=10).fit(X, np.arange(180) % 2)
    assert b"name 17" not in model.to_onnx().SerializeToString()
    X.loc[0, "who"] = "nobody"
    assert_same_answers(model, X, feeds(X))


def test_a_batch_of_no_rows_gives_no_answers():
    X, y = titles(300)
    X = X.assign(when=sales(100)[0]["when"], kind=list("abc") * 100)
    graph = regressor().fit(X, y).to_onnx(quantiles=0.5).SerializeToString()
    found = onnxruntime.InferenceSession(graph).run(None, feeds(X[:0]))
    assert [own.shape for own in found] == [(0, 1), (0, 1)]
