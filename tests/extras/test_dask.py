"""Searches and blocks on a Dask cluster, which is bound to loopback."""

import time

import joblib
import numpy as np
import pytest
from cases import DEFAULTS, EVERYONE, hybrid, main_output, network, plain, sales
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

distributed = pytest.importorskip("distributed", reason="needs `make test-extras`")
da = pytest.importorskip("dask.array", reason="needs `make test-extras`")
wrappers = pytest.importorskip("dask_ml.wrappers", reason="needs `make test-extras`")

GRID = {"alpha": [0, 0.01, 0.1, 1], "hidden_layer_sizes": [4, 8]}


@pytest.fixture
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def search_scores(X, y, scoring):
    search = GridSearchCV(network(), GRID, scoring=scoring, cv=3, error_score="raise")
    return search.fit(X, y).cv_results_["mean_test_score"]


def test_searches_and_cross_validation_give_the_local_scores(client, wine):
    def run():
        folds = cross_val_score(plain(), wine[0], cv=3, error_score="raise")
        return np.r_[search_scores(*wine, "neg_log_loss"), folds]

    expected = run()
    with (
        joblib.parallel_config("dask", n_jobs=-1),
        distributed.get_task_stream() as stream,
    ):
        assert_array_equal(run(), expected)
    assert stream.data


def test_every_estimator_fits_under_the_backend_as_without_it(client, wine):
    """Dask's backend sends a job away even where ``n_jobs`` is 1."""
    X, amounts = sales(60)
    fits = [(template, *wine) for template in EVERYONE.values()]
    fits += [(template, X, amounts > 110) for template in DEFAULTS.values()]
    for template, X, y in fits:
        expected = main_output(clone(template).fit(X, y), X)
        with joblib.parallel_config("dask", n_jobs=-1):
            assert_array_equal(main_output(clone(template).fit(X, y), X), expected)


def test_a_search_survives_the_loss_of_a_worker(client, wine):
    victim, survivor = client.nthreads()

    def score(model, X, y):
        return model.predict_proba(X)[np.arange(len(y)), y].mean()

    def score_or_shut_down(model, X, y):
        worker = distributed.get_worker()
        if worker.address == victim:
            worker.loop.add_callback(worker.close, executor_wait=False)
            time.sleep(600)  # Its process ends first, and this task never reports.
        return score(model, X, y)

    expected = search_scores(*wine, score)
    with joblib.parallel_config("dask", n_jobs=-1):
        assert_array_equal(search_scores(*wine, score_or_shut_down), expected)
    assert list(client.nthreads()) == [survivor]


def test_a_dask_array_trains_block_by_block(client, mixed):
    X, y = mixed
    blocks, labels = da.from_array(X, (30, -1)), da.from_array(y, 30)
    for template, options in (
        (hybrid(sampler="pcd"), {"classes": range(3)}),
        (plain(), {}),
    ):
        expected = clone(template)
        for start in 0, 30, 60:
            expected.partial_fit(X[start:][:30], y[start:][:30], **options)
        model = wrappers.Incremental(template, shuffle_blocks=False)
        model.fit(blocks, labels, **options)
        assert_array_equal(model.estimator_.components_, expected.components_)
        name = "predict_proba" if options else "transform"
        lazy = getattr(model, name)(blocks)
        assert lazy.numblocks == (3, 1)
        np.testing.assert_allclose(lazy.compute(), main_output(expected, X))
