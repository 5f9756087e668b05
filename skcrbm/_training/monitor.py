"""The one early-stopping rule, with the curves and the progress report."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from .._typing import Array


@dataclass
class Monitor:
    """A solver's callback, which remembers the vector of least validation loss.

    It asks to stop after ``patience`` checks in a row that fail to beat the best loss
    by more than ``tol``. The curves have one entry for each iteration, and may start
    from those of an earlier run. ``curves`` follow whatever else is tracked.
    """

    patience: int
    tol: float
    verbose: bool
    losses: list[float] = field(default_factory=list)
    validation_losses: list[float] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    best_loss: float = math.inf
    best_iteration: int = 0
    best_vector: Array | None = None
    _validation_loss: Callable[[Array], float] | None = None
    _measures: dict[str, Callable[[], float]] = field(default_factory=dict)
    _latest_loss: float = math.nan
    _n_failed_checks: int = 0

    def watch(self, validation_loss: Callable[[Array], float]) -> None:
        self._validation_loss = validation_loss

    def track(self, measures: dict[str, Callable[[], float]]) -> None:
        self._measures = measures

    def check(self, vector: Array) -> None:
        """Consider ``vector`` as a candidate, if there is a loss to watch."""
        if self._validation_loss is None:
            return
        loss = self._latest_loss = self._validation_loss(vector)
        improved = loss < self.best_loss - self.tol
        self._n_failed_checks = 0 if improved else self._n_failed_checks + 1
        if loss < self.best_loss:
            self.best_loss, self.best_iteration = loss, len(self.losses)
            self.best_vector = vector.copy()

    def __call__(self, vector: Array, loss: float, moved: bool) -> bool:
        self.losses.append(loss)
        if moved:
            self.check(vector)
        watching = self._validation_loss is not None
        if watching:
            self.validation_losses.append(self._latest_loss)
        for name, measure in self._measures.items():
            self.curves.setdefault(name, []).append(measure())
        if self.verbose:
            suffix = f", validation loss {self._latest_loss:.6g}" if watching else ""
            print(f"Iteration {len(self.losses)}: loss {loss:.6g}{suffix}")
        return self._n_failed_checks >= self.patience

    def best_or(self, last: Array) -> Array:
        return last if self.best_vector is None else self.best_vector
