"""Threads that cannot change a result.

A threaded BLAS rounds differently for each number of threads, and sampling turns a
last digit into another model. joblib gives its workers fewer threads than the parent,
so ``n_jobs`` would change the scores. Inside ``reproducible_threads`` BLAS therefore
runs on one thread, and the threads that it had work on tiles fixed by shape alone.

A limit is always lifted by the thread that set it, since no other may be able to.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# Each tile costs a copy of what the tiles share, even if one thread runs them all.
_MOST_TILES = 32


def even_tiles(length: int, count: int) -> list[slice]:
    """Cut ``range(length)`` into about ``count`` tiles, for ``run_tiles``."""
    step = -(-length // min(count, _MOST_TILES))
    return [slice(start, start + step) for start in range(0, length, step)]


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> int:
    return max((lib.num_threads or 1 for lib in _blas().lib_controllers), default=1)


class _Team:
    """The helper threads of one caller. They start when it first has work to share."""

    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._helpers: list[tuple[threading.Thread, SimpleQueue[Any]]] = []

    def run(self, job: Callable[[slice], object], tiles: Sequence[slice]) -> None:
        n_shares = min(self.n_threads, len(tiles))
        errors = np.geterr()
        while len(self._helpers) < n_shares - 1:
            inbox: SimpleQueue[Any] = SimpleQueue()
            helper = threading.Thread(target=_help, args=[inbox], daemon=True)
            helper.start()
            self._helpers.append((helper, inbox))
        ends = [len(tiles) * share // n_shares for share in range(n_shares + 1)]
        # A pool's futures would take longer than many a share.
        failures: SimpleQueue[Exception | None] = SimpleQueue()
        for (_, inbox), start, stop in zip(
            self._helpers, ends[1:], ends[2:], strict=False
        ):
            inbox.put((job, tiles[start:stop], errors, failures))
        for tile in tiles[: ends[1]]:
            job(tile)
        for _ in range(n_shares - 1):
            if failure := failures.get():
                raise failure

    def dismiss(self) -> None:
        for helper, inbox in self._helpers:
            inbox.put(None)
            helper.join()


def _help(inbox: "SimpleQueue[Any]") -> None:
    """Run the jobs that arrive in ``inbox``, with BLAS on one thread, until None."""
    with ExitStack() as own:
        _limit(own)
        for job, tiles, errors, failures in iter(inbox.get, None):
            try:
                with np.errstate(**errors):
                    for tile in tiles:
                        job(tile)
            except Exception as error:
                failures.put(error)
            else:
                failures.put(None)


class _Share(threading.local):
    """The running thread's team, which is None outside ``reproducible_threads``."""

    team: _Team | None = None
    #: Set once another of the jobs has failed, among which this thread runs one.
    cancelled: threading.Event | None = None


class _CancelledError(Exception):
    """Ends a job whose result nobody will read."""


class _Threads:
    """Limits BLAS to one thread while any thread is inside ``reproducible_threads``.

    Some BLAS libraries have one limit for the process, and others one for each thread.
    A worker of a pool may end before the others, so a separate *keeper* thread holds
    the process-wide limit for as long as any of them needs it.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._share = _Share()
        self._lock = threading.Lock()
        self._keeper: _Team | None = None
        self._n_users = 0

    def count(self) -> int:
        return team.n_threads if (team := self._share.team) else 1

    @contextmanager
    def borrow(self) -> Iterator[None]:
        if self._share.team:
            yield
            return
        own = ExitStack()
        try:
            with self._lock:
                self._n_users += 1
                self._share.team = team = _Team(self._take(own))
                own.callback(team.dismiss)
            yield
        finally:
            self._share.team = None
            with self._lock:
                self._n_users -= 1
                own.close()
                if self._keeper and not self._n_users:
                    self._keeper.dismiss()
                    self._keeper = None

    @contextmanager
    def unshared(self) -> Iterator[None]:
        """Run all tiles on the calling thread, which changes no result."""
        team = self._share.team
        self._share.team = self._share.team and _Team(1)
        try:
            yield
        finally:
            self._share.team = team

    def _take(self, own: ExitStack) -> int:
        """Limit BLAS to one thread; return how many it had, or 1 if that fails."""
        if (n_threads := _blas_threads()) == 1:
            return 1
        if not (self._keeper or threading.current_thread() is threading.main_thread()):
            # An empty job starts one helper, which holds the limit until dismissed.
            # An executor would refuse work once the main thread has returned.
            self._keeper = _Team(2)
            self._keeper.run(lambda _: None, [slice(0), slice(0)])
        return n_threads if _limit(own) else 1

    def run(self, job: Callable[[slice], object], tiles: Sequence[slice]) -> None:
        """Call ``job`` on every tile, in any order and on any thread."""
        if (team := self._share.team) and team.n_threads > 1:
            team.run(job, tiles)
        else:
            for tile in tiles:
                job(tile)

    def run_jobs(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Return the results of independent jobs. A free thread takes the next one."""
        team = self._share.team
        if not team or min(team.n_threads, len(jobs)) < 2:
            return [job() for job in jobs]
        results: dict[int, Result] = {}
        waiting = iter(list(enumerate(jobs)))
        cancelled = threading.Event()
        config = get_config()

        def work(_: slice) -> None:
            self._share.cancelled = cancelled
            try:
                with self.unshared(), config_context(**config):
                    for number, job in waiting:
                        self.stop_if_cancelled()
                        results[number] = job()
            except _CancelledError:
                pass  # The job that failed first gives the error.
            except BaseException:
                cancelled.set()
                raise
            finally:
                self._share.cancelled = None

        try:
            team.run(work, [slice(0)] * min(team.n_threads, len(jobs)))
        finally:
            cancelled.set()  # Ctrl-C may come while this thread waits for the others.
        return [results[number] for number in range(len(jobs))]

    def stop_if_cancelled(self) -> None:
        """End a long job early if another has failed, or Ctrl-C was pressed."""
        if (cancelled := self._share.cancelled) and cancelled.is_set():
            raise _CancelledError


def _limit(undo: ExitStack) -> bool:
    """Try to limit BLAS to one thread, and return whether that took effect."""
    if _blas_threads() == 1:
        return True
    undo.enter_context(_blas().limit(limits=1))
    return _blas_threads() == 1


_threads = _Threads()
reproducible_threads = _threads.borrow
run_tiles = _threads.run
run_jobs = _threads.run_jobs
stop_if_cancelled = _threads.stop_if_cancelled
unshared = _threads.unshared
thread_count = _threads.count

if hasattr(os, "register_at_fork"):
    # A forked child has neither the parent's helpers nor whoever held the lock.
    os.register_at_fork(after_in_child=_threads.reset)
