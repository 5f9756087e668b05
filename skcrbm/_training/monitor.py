"""The one rule for when a run stops, with the curves that it leaves."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

from .._runtime.deadline import NEVER, Deadline
from .._runtime.progress import Progress
from .._runtime.tasks import Iterations, Observer, Task
from .._typing import Array

#: The fewest epochs that show where a held-out curve is going.
FEWEST_TO_JUDGE = 4
# The largest loss, in nats, of which margins are shares. A larger one is mostly noise
# that no model can lower.
_LARGEST_BASE = 0.4
# The share by which a loss must exceed the reference's for its run to be dropped. Such
# a run does not catch up.
_CLEARLY_WORSE = 0.01


def exceeds(loss: Any, least: float, share: float) -> Any:
    """Whether a loss lies above the ``least`` by more than this share of it."""
    return loss > least + share * min(abs(least), _LARGEST_BASE)


@dataclass
class History:
    """The losses after each iteration, and ``curves`` of other measures by name.

    ``initial_losses`` are the training and validation loss before the first one.
    """

    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    initial_losses: tuple[float | None, float | None] = (None, None)
    best_loss: float = math.inf
    best_iteration: int | None = None


@dataclass
class Monitor:
    """A solver's callback, which remembers the vector of least validation loss.

    It stops a run after ``patience`` checks in a row that fail to beat the best loss
    by more than ``tol``. It prunes a run whose best loss is 1% worse than that of the
    ``reference`` curve after as many epochs. It begins no iteration that would end
    after the ``deadline``, if that takes as long as the last one.

    With ``tracks`` it records diagnostic curves too. A ``probe`` replaces the solver's
    loss. After each iteration, ``report`` gets a function that makes the run's result
    as it stands, and may also ask to stop.
    """

    patience: float = math.inf
    tol: float = 0.0
    report: Callable[[Callable[[], Any]], bool] | None = None
    tracks: bool = True
    reference: Sequence[float] = ()
    deadline: Deadline = NEVER
    probe: Callable[[], float] | None = None
    history: History = field(default_factory=History)
    latest_loss: float | None = None
    best_vector: Array | None = None
    _result_of: Callable[[Array], Any] = field(default=lambda vector: vector)
    _validation_loss: Callable[[Array], float] | None = None
    _measures: dict[str, Callable[[], float]] = field(default_factory=dict)
    _n_failed_checks: int = 0
    _loss_to_beat: float = math.inf
    _began_at: float = 0.0
    is_late: bool = False
    has_stopped: bool = False

    def copy(self, reference: Sequence[float] = ()) -> "Monitor":
        """A monitor with the same rules for a new run, which has this curve to beat."""
        return replace(self, history=History(), reference=reference)

    def start(self, result_of: Callable[[Array], Any]) -> None:
        self._result_of = result_of
        self._began_at = perf_counter()

    def release(self) -> None:
        """Forget the run, which refers to this monitor and would keep X alive."""
        self._result_of = lambda vector: vector

    @property
    def only_records(self) -> bool:
        """Whether it neither looks at the model nor can stop a run."""
        looks = self.probe or self._validation_loss or self._measures or self.report
        return not looks and self.deadline == NEVER

    def watch(self, validation_loss: Callable[[Array], float]) -> None:
        self._validation_loss = validation_loss

    def track(self, measures: dict[str, Callable[[], float]]) -> None:
        self._measures = measures

    def check(self, vector: Array, *, sets_the_pace: bool = True) -> None:
        """Consider ``vector`` as a candidate, if there is a loss to watch.

        Unless it ``sets_the_pace``, a run is not stopped for failing to beat it.
        """
        if self._validation_loss is None:
            return
        history = self.history
        loss = self.latest_loss = self._validation_loss(vector)
        if sets_the_pace:
            improved = loss < self._loss_to_beat - self.tol
            self._n_failed_checks = 0 if improved else self._n_failed_checks + 1
            self._loss_to_beat = min(self._loss_to_beat, loss)
        if loss < history.best_loss:
            history.best_loss = loss
            history.best_iteration = len(history.losses)
            self.best_vector = vector.copy()

    def __call__(self, vector: Array, loss: float, moved: bool) -> bool:
        history = self.history
        history.losses.append(self.probe() if self.probe else loss)
        if moved:
            self.check(vector)
        if self.latest_loss is not None:
            history.validation_losses.append(self.latest_loss)
        for name, measure in self._measures.items():
            history.curves.setdefault(name, []).append(measure())
        now = perf_counter()
        self.is_late = now - self._began_at > self.deadline.seconds_left
        self._began_at = now
        asked = self.report is not None and self.report(lambda: self._result_of(vector))
        self.has_stopped = asked or self.out_of_patience
        return self.has_stopped

    @property
    def out_of_patience(self) -> bool:
        best = self.history.best_loss
        n_checks = len(self.history.validation_losses)
        to_beat = self.reference[:n_checks] if n_checks >= FEWEST_TO_JUDGE else ()
        if to_beat and exceeds(best, min(to_beat), _CLEARLY_WORSE):
            return True
        return self.is_late or self._n_failed_checks >= self.patience

    def best_or(self, last: Array) -> Array:
        return last if self.best_vector is None else self.best_vector

    @contextmanager
    def reporting(
        self,
        run: Task,
        n_iterations: int,
        observer: Observer,
        finish: Callable[[Any], Any],
        label: str = "",
    ) -> Iterator[None]:
        """Show progress and call any callbacks. ``finish`` completes a run's result."""
        progress = None
        if observer.title and n_iterations:
            progress = Progress(
                observer.title, n_iterations, len(self.history.losses), self.deadline
            )
        iterations = Iterations(run, n_iterations)

        def report(result: Callable[[], Any]) -> bool:
            if progress:
                progress.advance(self.history.losses[-1], self.latest_loss, label)
            # Training goes on writing to the arrays of the result.
            return iterations.advance(
                lambda: observer.snapshot(finish(deepcopy(result()))),
                last=self.out_of_patience,
            )

        if progress or run.context:
            self.report = report
        try:
            yield
            iterations.close()
        finally:
            self.report = None  # It refers to the monitor, which would keep X alive.
            if progress:
                progress.close()
