"""The one rule for when a run stops, with the curves that it leaves."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .._checks import Parameters
from .._runtime.interruption import Interruption
from .._runtime.progress import Progress
from .._runtime.tasks import Iterations, Task
from .._typing import Array

# What a run sees that starts after Ctrl-C, so that upper layers are not left random.
_ROWS_AFTER_INTERRUPTION = 10_000
# In nats. A larger loss is mostly noise that no model can lower, so margins stop here.
_LARGEST_BASE = 0.4
_FIRST_PACED_CHECK, _PACE_MARGIN = 8, 0.04


def exceeds(loss: Any, least: float, share: float) -> Any:
    """Whether a loss lies above another by more than this share of it."""
    return loss > least + share * min(abs(least), _LARGEST_BASE)


@dataclass
class Monitor:
    """A solver's callback, which remembers the vector of least validation loss.

    It asks to stop after ``patience`` checks in a row that fail to beat the best loss
    by more than ``tol``, or if it takes twice as long as the validation losses ``pace``
    to get as low.

    The curves have one entry for each iteration, and may start
    from those of an earlier run. ``curves`` follow whatever else it ``tracks``, and a
    ``probe`` stands in for the solver's loss.

    After each iteration ``report`` gets a function that makes the run's result as it
    stands. It too may ask to stop.
    """

    patience: float = math.inf
    tol: float = 0.0
    report: Callable[[Callable[[], Any]], bool] | None = None
    interruption: Interruption | None = None
    tracks: bool = True
    pace: Sequence[float] = ()
    probe: Callable[[], float] | None = None
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    initial_losses: tuple[float | None, float | None] = (None, None)
    latest_loss: float | None = None
    best_loss: float = math.inf
    best_iteration: int = 0
    best_vector: Array | None = None
    _result_of: Callable[[Array], Any] = field(default=lambda vector: vector)
    _validation_loss: Callable[[Array], float] | None = None
    _measures: dict[str, Callable[[], float]] = field(default_factory=dict)
    _n_failed_checks: int = 0
    _least_rows: int = 0

    @classmethod
    def of(cls, given: Parameters) -> "Monitor":
        return cls(given.integer("n_iter_no_change", 1), given.real("tol", 0))

    def start(self, result_of: Callable[[Array], Any]) -> None:
        self._result_of = result_of
        if self.interrupted():
            self._least_rows = _ROWS_AFTER_INTERRUPTION

    def watch(self, validation_loss: Callable[[Array], float]) -> None:
        self._validation_loss = validation_loss

    def track(self, measures: dict[str, Callable[[], float]]) -> None:
        self._measures = measures

    def check(self, vector: Array) -> None:
        """Consider ``vector`` as a candidate, if there is a loss to watch."""
        if self._validation_loss is None:
            return
        loss = self.latest_loss = self._validation_loss(vector)
        improved = loss < self.best_loss - self.tol
        self._n_failed_checks = 0 if improved else self._n_failed_checks + 1
        if loss < self.best_loss:
            self.best_loss, self.best_iteration = loss, len(self.losses)
            self.best_vector = vector.copy()

    def __call__(self, vector: Array, loss: float, moved: bool) -> bool:
        self.losses.append(self.probe() if self.probe else loss)
        if moved:
            self.check(vector)
        if self.latest_loss is not None:
            self.validation_losses.append(self.latest_loss)
        for name, measure in self._measures.items():
            self.curves.setdefault(name, []).append(measure())
        asked = self.report is not None and self.report(lambda: self._result_of(vector))
        return asked or self.out_of_patience

    @property
    def out_of_patience(self) -> bool:
        count = len(self.validation_losses)
        behind = (
            len(self.pace) > 0
            and count >= _FIRST_PACED_CHECK
            and exceeds(self.best_loss, min(self.pace[: count // 2]), _PACE_MARGIN)
        )
        return behind or self._n_failed_checks >= self.patience

    def interrupted(self, n_rows_seen: int = 0) -> bool:
        requested = self.interruption is not None and self.interruption.requested
        return requested and n_rows_seen >= self._least_rows

    def best_or(self, last: Array) -> Array:
        return last if self.best_vector is None else self.best_vector

    @contextmanager
    def reporting(
        self,
        run: Task,
        n_iterations: int,
        title: str | None,
        snapshot: Callable[[Any], dict[str, Any]],
    ) -> Iterator[None]:
        """Heed the run's Ctrl-C and callbacks; under any ``title``, show progress."""
        shown = title and n_iterations
        progress = (
            Progress(str(title), n_iterations, len(self.losses)) if shown else None
        )
        iterations, self.interruption = Iterations(run, n_iterations), run.interruption

        def report(result: Callable[[], Any]) -> bool:
            if progress:
                progress.advance(self.losses[-1], self.latest_loss)
            last = self.out_of_patience
            return iterations.advance(lambda: snapshot(result()), last=last)

        if progress or run.context:
            heeding = self.interruption
            self.report = partial(heeding.absorb, report) if heeding else report
        try:
            yield
            iterations.close()
        finally:
            self.report = None  # It refers to the monitor, which would keep X alive.
            if progress:
                progress.close()
