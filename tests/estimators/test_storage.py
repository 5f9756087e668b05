"""Stored models keep opening. The files in ``stored`` are never written again."""

import io
import pickle
import pickletools
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from cases import (
    each_estimator,
    each_path,
    everyone,
    outputs,
    tabular,
    uneven_weights,
    whole_table_outputs,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_regressor

import skcrbm
from skcrbm import RBMImputer
from skcrbm._storage import format as storage

FOLDER = Path(__file__).parents[1] / "stored"
FILES = {
    version: pickle.loads((FOLDER / f"format_{version}.pickle").read_bytes())
    for version in range(1, storage.FORMAT_VERSION + 1)
}
WHOLE_TABLES = pickle.loads((FOLDER / "format_4_whole_tables.pickle").read_bytes())


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator FrozenEstimator")
@pytest.mark.parametrize(
    ("version", "name"),
    [(v, name) for v, file in FILES.items() for name in file["models"]],
)
def test_a_released_model_opens_whole(version, name):
    file = FILES[version]
    X, y = pd.DataFrame(file["X"], columns=file["columns"]), file["y"]
    model = pickle.loads(file["models"][name])
    y = file["target"] if is_regressor(model) else y
    # The changelog has the upgrade steps for the parameters that were removed.
    removed = {"anchor", "anchor_"} if "coefs_" in vars(model) else set()
    if name == "regression_network":
        removed.add("bias_compensation")
    assert {n for n in file["public"][name] if not hasattr(model, n)} <= removed
    for method, expected in file["outputs"][name].items():
        compare = assert_allclose if expected.dtype.kind == "f" else assert_array_equal
        compare(getattr(model, method)(X[:8]), expected)
    if hasattr(model, "sample"):
        drawn = model.sample(2, n_steps=2)
        assert np.isfinite(
            np.asarray(drawn[0] if type(drawn) is tuple else drawn, float)[:, 0]
        ).all()
    if hasattr(model, "partial_fit"):
        assert model.n_iter_ + 1 == model.partial_fit(X, y).n_iter_
    assert outputs(clone(model).fit(X, y), X).keys() >= file["outputs"][name].keys()


@pytest.mark.parametrize("version", [v for v in FILES if "derived" in FILES[v]])
def test_a_released_model_keeps_its_calendar_forecast_and_words(version):
    stored, rows, expected = FILES[version]["derived"]
    model = pickle.loads(stored)
    assert {"when hour", "title words"} < {
        n.split("~")[0] for n in model.visible_names_
    }
    for method, found in outputs(model, rows).items():
        assert_allclose(found, expected[method])


@pytest.mark.parametrize("name", WHOLE_TABLES["models"])
def test_a_released_model_keeps_its_relations_orders_and_tilts(name):
    model = pickle.loads(WHOLE_TABLES["models"][name])
    found = whole_table_outputs(model, WHOLE_TABLES["rows"])
    for method, expected in WHOLE_TABLES["outputs"][name].items():
        tables = pd.DataFrame(found[method]), pd.DataFrame(expected)
        pd.testing.assert_frame_equal(*tables, obj=method)


def test_todays_models_hold_what_the_latest_file_does():
    """If this fails, raise FORMAT_VERSION, migrate, and store a new file."""
    file = FILES[storage.FORMAT_VERSION]
    X, y = pd.DataFrame(file["X"], columns=file["columns"]), file["y"]
    stored = [pickle.loads(data) for n, data in file["models"].items() if n != "frozen"]
    kinds = {name for name in skcrbm.__all__ if hasattr(getattr(skcrbm, name), "fit")}
    assert {type(model).__name__ for model in stored} == kinds

    def layout(value):
        value = vars(value) if hasattr(value, "fit") else value
        if isinstance(value, dict):
            return {name: layout(item) for name, item in value.items()}
        return None

    for model in stored:
        target = file["target"] if is_regressor(model) else y
        assert layout(clone(model).fit(X, target)) == layout(model)


@each_path
def test_pickle_and_joblib_change_no_bit(template, table, tmp_path):
    X, y = table
    model = clone(template).fit(X, y, uneven_weights(len(y)))
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    for copy in pickle.loads(pickle.dumps(model)), mapped:
        for name, expected in outputs(model, X).items():
            assert_array_equal(getattr(copy, name)(X), expected)
    if hasattr(model, "warm_start"):
        further = (m.set_params(warm_start=True).fit(X, y) for m in (mapped, model))
        assert_array_equal(*(m.components_ for m in further))


@everyone
def test_a_stored_model_names_no_private_module_and_no_frame_library(template, loans):
    model = clone(template)
    if isinstance(model, RBMImputer):
        model.set_params(rbm=tabular())
    stored = pickle.dumps(model.fit(loans[0][:200], loans[2][:200]))
    assert b"pandas." not in stored
    texts = {arg for _, arg, _ in pickletools.genops(stored) if isinstance(arg, str)}
    assert {text for text in texts if text.startswith(("skcrbm", "sklearn"))} == {
        "skcrbm"
    }


@each_estimator
def test_a_newer_format_is_refused(template, mixed, monkeypatch):
    model, file = clone(template).fit(*mixed), io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 99)
        stored = pickle.dumps(model)
        joblib.dump(model, file)
    for load in lambda: pickle.loads(stored), lambda: joblib.load(file):
        file.seek(0)
        with pytest.raises(ValueError, match=r"newer skcrbm, in format version 99"):
            load()


def test_a_stored_model_that_lacks_a_parameter_gets_its_default(mixed):
    model = skcrbm.ClassificationRBM(4, max_iter=1, momentum=0.5).fit(*mixed)
    state = model.__getstate__()
    del state["momentum"]
    opened = skcrbm.ClassificationRBM.__new__(skcrbm.ClassificationRBM)
    opened.__setstate__(state)
    assert vars(opened)["momentum"] == 0.9
    assert_array_equal(opened.predict_proba(mixed[0]), model.predict_proba(mixed[0]))
