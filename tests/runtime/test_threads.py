"""Threads change no result."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import each_path, outputs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from skcrbm import (
    ClassificationRBM,
    ClassificationRBMCV,
    PretrainedMLPClassifier,
)
from skcrbm._runtime.threads import (
    reproducible_threads,
    run_jobs,
    run_tiles,
    stop_if_cancelled,
    thread_count,
)
from skcrbm._solvers.stochastic import StochasticSolver
from skcrbm._training.rbm_trainer import RBMTrainer


@pytest.fixture
def sharing_small_models(monkeypatch):
    monkeypatch.setattr("skcrbm._kernels.products._SHARED_STEP", 0)


@pytest.mark.parametrize(("n_hidden", "shared"), [(200, False), (1400, True)])
def test_only_large_models_share_their_steps(monkeypatch, n_hidden, shared):
    counts, step = {1}, StochasticSolver.step

    def counted(*arguments):
        counts.add(thread_count())
        step(*arguments)

    monkeypatch.setattr(StochasticSolver, "step", counted)
    X = np.random.default_rng(0).random((128, 800))
    with threadpool_limits(2):
        ClassificationRBM(n_hidden, batch_size=64, max_iter=1, group_lasso=0).fit(
            X, X[:, 0] > 0.5
        )
    assert max(counts) == 1 + shared


@pytest.mark.parametrize(
    "kind", [ClassificationRBM, ClassificationRBMCV, PretrainedMLPClassifier]
)
def test_a_search_uses_the_threads_that_blas_has_and_they_change_no_bit(
    kind, mixed, monkeypatch
):
    seen, take_steps = set(), RBMTrainer.take_steps

    def watched(*arguments):
        seen.add(threading.get_ident())
        time.sleep(1e-4)  # Or one thread might take all the jobs.
        return take_steps(*arguments)

    monkeypatch.setattr(RBMTrainer, "take_steps", watched)
    found = []
    for n_threads in (1, 2, 3):
        seen.clear()
        with threadpool_limits(n_threads):
            found.append(kind(random_state=0).fit(*mixed).predict_proba(mixed[0]))
        assert len(seen) == n_threads
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_failed_job_ends_the_others(error):
    begun = threading.Event()

    def endless():
        begun.set()
        while True:
            stop_if_cancelled()
            time.sleep(1e-3)

    def job():
        if threading.current_thread() is not threading.main_thread():
            endless()
        begun.wait()
        raise error

    with threadpool_limits(2), reproducible_threads(), pytest.raises(error):
        run_jobs([job, job])


@pytest.mark.usefixtures("sharing_small_models")
def test_thread_count_changes_no_bit_of_a_large_model_and_is_restored():
    rng = np.random.default_rng(0)
    X, y = rng.random((300, 800), np.float32), rng.integers(3, size=300)
    template = ClassificationRBM(500, alpha=0.5, batch_size=100, max_iter=2)
    network = PretrainedMLPClassifier(rbm=template, max_iter=3, random_state=0)
    results = []
    for n_threads in (1, 2, 3):
        with threadpool_limits(n_threads):
            before = threadpool_info()
            results.append(network.fit(X, y).predict_proba(X))
            assert threadpool_info() == before
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@each_path
def test_many_threads_predict_as_one_does_and_change_no_input(template, table):
    X, y, weights = table[0].copy(), table[1].copy(), 1.0 + table[1]
    model = clone(template).fit(X, y, weights)
    parts = [X[start:] for start in range(8)]
    expected = [outputs(model, part) for part in parts]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(outputs, [model] * 8, parts))
    np.testing.assert_equal(found, expected)
    for given, original in zip((X, y, weights), (*table, 1.0 + table[1]), strict=True):
        assert_array_equal(given, original)


@pytest.mark.usefixtures("sharing_small_models")
def test_sparse_steps_are_shared_without_changing_a_bit():
    rng = np.random.default_rng(0)
    X, y = 1.0 * (rng.random((256, 800)) < 0.2), rng.integers(9, size=256)
    found = []
    for n_threads in (1, 2, 3):
        with threadpool_limits(n_threads):
            model = ClassificationRBM(500, alpha=0, max_iter=2, random_state=0)
            found.append(model.fit(X, y).components_)
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


IN_A_NEW_PROCESS = """
import threading
from threadpoolctl import threadpool_info, threadpool_limits
from skcrbm._runtime.threads import reproducible_threads

def counts():
    return {i["num_threads"] for i in threadpool_info() if i["user_api"] == "blas"}

def borrow(entered, may_leave, seen):
    with reproducible_threads():
        entered.set()
        may_leave.wait()
        seen.append(counts())

def overlap():
    runs = [(threading.Event(), threading.Event(), []) for _ in range(2)]
    threads = [threading.Thread(target=borrow, args=run) for run in runs]
    for thread, run in zip(threads, runs):
        thread.start()
        run[0].wait()
    for thread, run in zip(threads, runs):
        run[1].set()
        thread.join()
    return runs[1][2]

before = counts()
assert overlap() == [{1}]
assert counts() == before
with threadpool_limits(3):
    overlap()
    assert counts() == {3}
assert counts() == before
"""


def test_the_first_of_two_threads_may_leave_first():
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    subprocess.run(
        [sys.executable, "-c", IN_A_NEW_PROCESS], check=True, env=environment
    )


SERVE = """
import threading, numpy as np, skcrbm
from threadpoolctl import threadpool_limits
threadpool_limits(2)
X = np.random.default_rng(0).normal(size=(60, 5))
model = skcrbm.ClassificationRBM(max_iter=0).fit(X, X[:, 0] > 0)

def serve():
    threading.main_thread().join()
    print(len(model.predict(X[:50])))

threading.Thread(target=serve).start()
"""


def test_a_thread_predicts_after_the_main_one_has_returned():
    run = subprocess.run(
        [sys.executable, "-c", SERVE], capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == "50", run.stderr


def test_a_helpers_failure_reaches_the_caller():
    def task(tile):
        if tile:
            raise MemoryError("of a helper")

    with (
        threadpool_limits(2),
        reproducible_threads(),
        pytest.raises(MemoryError, match="helper"),
    ):
        run_tiles(task, [0, 1])


@each_path
def test_one_row_gets_the_answer_that_it_gets_among_many(template, table):
    X, model = table[0], clone(template).fit(*table)
    for name, expected in outputs(model, X).items():
        for row in range(3):
            assert_allclose(
                getattr(model, name)(X[row : row + 1]),
                expected[row : row + 1],
                rtol=1e-6,
                atol=1e-8,
            )
