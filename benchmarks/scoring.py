"""Fitting and scoring, on one thread in each of joblib's workers."""

import argparse
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, wait
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from .data import Split, load_table


class Score(NamedTuple):
    error: float
    log_loss: float
    seconds: float


def fit_and_score(
    model: Any, data: Split, clock: Callable[[], float] = time.perf_counter
) -> Score:
    """The test error in per cent, the test log loss, and the time to fit."""
    start = clock()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(data.X, data.y)
    seconds = clock() - start
    probabilities = model.predict_proba(data.X_test).astype(np.float64)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    wrong = model.classes_[probabilities.argmax(axis=1)] != data.y_test
    loss = log_loss(data.y_test, probabilities, labels=model.classes_)
    return Score(100 * float(wrong.mean()), loss, seconds)


def table_folds(name: str, folder: Path | None) -> Iterator[Split]:
    """Three stratified folds of a table's first 6,000 rows."""
    X, y = (part[:6000] for part in load_table(name, folder))
    for train, test in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        yield Split(X[train], y[train], X[test], y[test])


def add_jobs_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, default=-1, help="joblib's n_jobs")


def run_all(
    function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], n_jobs: int
) -> list[Any]:
    jobs = (delayed(_on_one_thread)(function, *arguments) for arguments in calls)
    return Parallel(n_jobs, batch_size=1)(jobs)


def in_a_fresh_process(
    function: Callable[..., Any], *arguments: Any, mapped_files: bool = True
) -> tuple[Any, float]:
    """The result of a call, and its process's peak memory in MB.

    Without ``mapped_files``, the pages that belong to files do not count.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(os.getpid).result())
        peak = 0
        run = pool.submit(function, *arguments)
        while wait([run], timeout=0.005).not_done:
            memory = process.memory_info()
            peak = max(peak, memory.rss - (0 if mapped_files else memory.shared))
        return run.result(), peak / 1e6


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with threadpool_limits(1):
        return function(*arguments)
