"""Telling the user, and any callbacks, of each iteration of a run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any

from .._training.monitor import Monitor
from .callbacks import Iterations, Task
from .parameter_checks import check_verbose
from .progress import Progress


@contextmanager
def reporting(run: Task, monitor: Monitor, n_iterations: int) -> Iterator[None]:
    """Around the run that ``monitor`` watches, whose result ``_store`` takes."""
    estimator, progress = run.estimator, None
    if check_verbose(estimator.verbose) and n_iterations:
        title = type(estimator).__name__
        progress = Progress(title, n_iterations, len(monitor.losses))
    iterations = Iterations(run, n_iterations)

    def snapshot(result: Callable[[], Any]) -> dict[str, Any]:
        # Training goes on writing to the arrays of the result.
        model = copy(estimator)
        model._store(deepcopy(result()))
        model._store_curves(monitor)
        return vars(model)

    def report(result: Callable[[], Any]) -> bool:
        if progress:
            progress.advance(monitor.losses[-1], monitor.latest_loss)
        last = monitor.out_of_patience
        return iterations.advance(lambda: snapshot(result), last=last)

    if progress or run.context:
        heeding = monitor.interruption
        monitor.report = (lambda r: heeding.absorb(report, r)) if heeding else report
    try:
        yield
        iterations.close()
    finally:
        monitor.report = None  # It refers to the monitor, which would keep X alive.
        if progress:
            progress.close()


@contextmanager
def reporting_fine_tuning(
    fit: Task, monitor: Monitor, n_iterations: int
) -> Iterator[None]:
    run = fit.subtask("fine-tuning", n_iterations).begin()
    with reporting(run, monitor, n_iterations):
        yield
    run.end()
