"""A memory-mapped X gives the model of an array, and is never read into memory."""

import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
from cases import (
    EVERY_PATH,
    ONE_OF_EACH,
    each_estimator,
    each_path,
    hybrid,
    main_output,
    network,
    outputs,
    plain,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier

from skcrbm._rows import matrices


@pytest.fixture
def on_disk(tmp_path):
    def store(X):
        np.save(tmp_path / "X.npy", X)
        return np.load(tmp_path / "X.npy", mmap_mode="r")

    return store


@pytest.fixture
def lazy_layers(monkeypatch):
    return lambda: monkeypatch.setattr(matrices, "MOST_DERIVED_BYTES", 0)


@each_path
def test_a_memory_map_gives_the_same_bits(template, table, on_disk):
    X, y = table
    expected, mapped = outputs(clone(template).fit(X, y), X), on_disk(X)
    for name, found in outputs(clone(template).fit(mapped, y), mapped).items():
        assert type(found) is np.ndarray
        assert_array_equal(found, expected[name])


@each_estimator
@pytest.mark.parametrize("dtype", ["u1", ">i2", ">f8", "longdouble"])
def test_any_type_on_disk(template, mixed, on_disk, dtype):
    X, y = mixed[0][:, [0, 1, 4]], mixed[1]
    mapped = on_disk(X.astype(dtype))
    found = main_output(clone(template).fit(mapped, y), mapped)
    assert found.dtype == np.float64
    assert_allclose(found, main_output(clone(template).fit(X, y), X), atol=1e-6)


def test_a_marker_on_disk(mixed, on_disk):
    X = mixed[0][:, [0, 1, 4]].astype(np.uint8)
    X[::4, 2] = 255
    imputer = clone(ONE_OF_EACH["imputer"])
    expected = imputer.fit_transform(np.where(X == 255, np.nan, X))
    found = imputer.set_params(missing_values=255).fit_transform(on_disk(X))
    assert_allclose(found, expected)


@pytest.mark.parametrize(
    "template",
    [
        ONE_OF_EACH["stack"],
        ONE_OF_EACH["belief"],
        network(hidden_layer_sizes=(5, 4, 3), pretraining="labels_throughout"),
    ],
)
def test_layers_too_large_to_keep_are_computed_again(template, table, lazy_layers):
    X, y = table
    expected = main_output(clone(template).fit(X, y), X)
    lazy_layers()
    assert_allclose(main_output(clone(template).fit(X, y), X), expected, atol=1e-7)


LARGE_BATCHES = {"max_iter": 1, "batch_size": 500, "dtype": "float32"}
BIG = {
    "rbm": hybrid(**LARGE_BATCHES, early_stopping=True),
    "deep": network(
        hidden_layer_sizes=(100, 4), rbm=hybrid(**LARGE_BATCHES), max_iter=1
    ),
    "per_class": clone(ONE_OF_EACH["per_class"]).set_params(rbm=plain(**LARGE_BATCHES)),
    "imputer": clone(ONE_OF_EACH["imputer"]).set_params(
        rbm=plain(**LARGE_BATCHES), max_iter=0
    ),
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [*((name, np.float32) for name in BIG), ("rbm", np.uint8), ("deep", np.uint8)],
)
def test_memory_grows_by_bookkeeping_alone(
    name, dtype, on_disk, lazy_layers, monkeypatch
):
    # Few rows are kept coded, which here would look like growth.
    monkeypatch.setattr("skcrbm._rows.rows.COPIED_VALUES", 10_000)
    rng = np.random.default_rng(0)
    X = rng.integers(256, size=(48_000, 200), dtype=np.uint8).astype(dtype)
    if dtype is np.float32:
        X[::50, 0] = np.nan
    X, y, peaks = on_disk(X), rng.integers(2, size=len(X)), []
    lazy_layers()
    for n_rows in 99, 24_000, 48_000:  # The first loads what loads lazily.
        tracemalloc.start()
        try:
            model = clone(BIG[name]).fit(X[:n_rows], y[:n_rows])
            if is_classifier(model):
                model.predict(X[:n_rows])
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    # The smallest copy of a row, or a mask over it, would take 200 bytes.
    assert (peaks[2] - peaks[1]) / 24_000 < 150


@pytest.mark.parametrize("make", [hybrid, plain])
def test_a_stream_of_blocks_resumes_from_a_pickle(make, table, on_disk):
    X, y = on_disk(table[0]), table[1]
    options = {"classes": [0, 1, 2]} if make is hybrid else {}
    straight, resumed = make(sampler="pcd"), make(sampler="pcd")
    for block in np.s_[:40], np.s_[40:47], np.s_[47:]:
        straight.partial_fit(X[block], y[block], **options)
        resumed.partial_fit(X[block], y[block], **options)
        resumed = pickle.loads(pickle.dumps(resumed))
    assert_array_equal(resumed.components_, straight.components_)


# In old versions, SciPy's L-BFGS has reference cycles of its own.
@pytest.mark.parametrize("name", [name for name in EVERY_PATH if name != "lbfgs"])
@pytest.mark.parametrize("verbose", [0, 1])
def test_a_fit_lets_go_of_its_rows_at_once(name, table, verbose):
    model = clone(EVERY_PATH[name]).set_params(verbose=verbose).fit(*table)
    X = table[0].copy()
    alive = weakref.ref(X)
    gc.disable()
    try:
        model.fit(X, table[1])
        del X
        assert alive() is None
    finally:
        gc.enable()
