"""Interleaved timing, and its results."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    """One row of the table."""

    work: str
    figure: float
    unit: str
    detail: str


@dataclass(frozen=True)
class Timed:
    seconds: float
    outcome: Any


def interleave(repeats: int, *runs: Callable[[], Any]) -> list[Timed]:
    """Take turns, and give each run's median time with what it last returned."""
    times: list[list[float]] = [[] for _ in runs]
    outcomes = [None] * len(runs)
    for _ in range(repeats):
        for index, run in enumerate(runs):
            # The last run's BLAS or OpenMP threads spin for a while before they sleep.
            time.sleep(0.15)
            start = time.perf_counter()
            outcomes[index] = run()
            times[index].append(time.perf_counter() - start)
    return list(map(Timed, map(statistics.median, times), outcomes))


def peak_bytes(run: Callable[[], Any]) -> int:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def speed_up(
    work: str,
    ours: Timed,
    theirs: Timed,
    measure: str,
    quality: Callable[[Any], float],
) -> Result:
    detail = (
        f"{ours.seconds:.3g} s against {theirs.seconds:.3g} s; {measure} "
        f"{quality(ours.outcome):.2f} against {quality(theirs.outcome):.2f}"
    )
    return Result(work, theirs.seconds / ours.seconds, "x as fast", detail)


def slow_down(work: str, ours: Timed, base: Timed) -> Result:
    detail = f"{ours.seconds:.3g} s against {base.seconds:.3g} s"
    return Result(work, ours.seconds / base.seconds, "x the time", detail)
