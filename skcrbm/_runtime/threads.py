"""Threads that cannot change a result.

A threaded BLAS rounds differently for each number of threads, and sampling turns a
last digit into another model. joblib gives its workers fewer threads than the parent,
so ``n_jobs`` would change the scores. Inside ``reproducible_threads`` BLAS therefore
runs on one thread, and the threads that it had work on tiles fixed by shape alone.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _BorrowedThreads:
    """BLAS's thread count is global: the first user in takes it, the last restores."""

    def __init__(self) -> None:
        self._undo = ExitStack()
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._n_users = 0
        self._helpers: ThreadPoolExecutor | None = None
        self._n_threads = 1

    @contextmanager
    def borrow(self) -> Iterator[None]:
        with self._lock:
            if not self._n_users:
                self._take()
            self._n_users += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_users -= 1
                if not self._n_users:
                    self._helpers, self._n_threads = None, 1
                    self._undo.close()

    def _take(self) -> None:
        self._undo = ExitStack()
        counts = [library.num_threads or 1 for library in _blas().lib_controllers]
        self._n_threads = max(counts, default=1)
        if self._n_threads > 1:
            self._undo.enter_context(_blas().limit(limits=1))
            self._helpers = self._undo.enter_context(
                ThreadPoolExecutor(self._n_threads - 1)
            )

    def run(self, task: Callable[[slice], object], tiles: Sequence[slice]) -> None:
        """Call ``task`` on every tile, in any order and on any thread."""
        helpers, n_threads = self._helpers, min(self._n_threads, len(tiles))
        errors = np.geterr()

        def run_share(first: int) -> None:
            with np.errstate(**errors):
                for tile in tiles[first::n_threads]:
                    task(tile)

        if helpers is None:
            for tile in tiles:
                task(tile)
            return
        shares = [helpers.submit(run_share, first) for first in range(1, n_threads)]
        try:
            run_share(0)
        finally:
            wait(shares)
        for share in shares:
            share.result()


_threads = _BorrowedThreads()
reproducible_threads = _threads.borrow
run_tiles = _threads.run

if hasattr(os, "register_at_fork"):
    # A forked child has neither the parent's helpers nor whoever held the lock.
    os.register_at_fork(after_in_child=_threads.reset)
