"""The one held-out search: candidates, run on folds, and judged by their curves.

Each round tries some changes to the best candidate so far, on the first folds. A run
that falls behind the best one's curve is pruned. The winner then runs on the other
folds. A single RBM keeps its settings and epochs, and a CV estimator keeps its models.
Both calibrate their quantiles on the winner's held-out predictions.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from .._checks import draw_seeds
from .._models.distribution import Grid
from .._runtime.deadline import Deadline
from .._runtime.progress import Progress
from .._runtime.tasks import Task
from .._typing import Array
from .auto import DataShape
from .calibration import balanced, calibrated_grid, labels_to_balance
from .linear_score import with_linear_score
from .monitor import Monitor, exceeds
from .records import Checkpoint, RBMPlan, RBMResult, RBMSettings, TrainingSet
from .settings import rbm_settings
from .single_run import Run, as_inner_fit, prepare_rows
from .splits import Fold

#: Values for some of an RBM's parameters, in place of "auto".
Candidate: TypeAlias = dict[str, Any]
# The typical difference of two candidates' losses on one row, as a share of the loss.
_NOISE_OF_A_ROW = 0.6


@dataclass(frozen=True)
class HeldOutCurve:
    """A candidate's held-out ``losses`` after each epoch, and any model that is kept.

    Where none is, ``models_after`` gives each fold's model after a late epoch.
    """

    losses: list[float]
    seconds: float
    result: RBMResult | None = None
    models_after: Callable[[int], list[Checkpoint]] | None = None


@dataclass
class Search:
    """A search for the "auto" settings of ``plan``, on rows of this ``shape``.

    If it ``keeps_models``, each fold's model stops by itself, as a copy of ``stopping``
    says. Otherwise they advance together, and have one curve: that of their mean loss.
    Another regulariser must beat the best so far by the share ``margin``. The plan's
    deadline also leaves time for ``n_later`` runs after the search.
    """

    plan: RBMPlan
    shape: DataShape
    folds: Sequence[Fold]
    stopping: Monitor
    seed: int
    margin: float
    keeps_models: bool = False
    n_later: int = 1
    task: Task = field(default_factory=lambda: Task(None))
    n_jobs: int | None = None
    progress: Progress | None = None
    candidates: list[Candidate] = field(default_factory=list, init=False)
    #: Each candidate's least loss and seconds on each curve, or NaN if it was not run.
    losses: list[Array] = field(default_factory=list, init=False)
    seconds: list[Array] = field(default_factory=list, init=False)
    best: int = field(default=0, init=False)
    #: The best candidate's curves.
    curves: list[HeldOutCurve] = field(default_factory=list, init=False)
    _data: dict[int, TrainingSet] = field(default_factory=dict, init=False)

    def run(self, rounds: Iterable[Sequence[Candidate]], n_first: int = 1) -> None:
        """Compare the candidates on the ``n_first`` curves, and finish the best."""
        for changes in rounds:
            if changes and self._has_time_for(len(changes) * n_first):
                self._compare(changes, range(n_first))
        later = range(n_first, self._n_curves)
        self.curves += self._train([self.best], later)[self.best]

    def plan_of(self, candidate: Candidate) -> tuple[RBMPlan, RBMSettings]:
        plan = self.plan.with_parameters(**candidate)
        return plan, rbm_settings(plan.given, self.shape, self.shape.n_epoch_rows)

    def calibrated(self, grid: Grid, models: Sequence[Checkpoint]) -> Grid:
        """Calibrate the quantiles on the folds' models, balanced as the final one."""
        judged = (
            (balanced([model], labels_to_balance(self.plan, kept))[0].model, held_out)
            for model, (kept, held_out) in zip(models, self.folds, strict=True)
        )
        return calibrated_grid(grid, judged)

    def share_of_time(self, n_later: int) -> Deadline:
        """An even share of the time left, for a run that ``n_later`` must follow."""
        return self.plan.deadline.share(1 / (self._turns(n_later) + 1))

    @property
    def _n_curves(self) -> int:
        return len(self.folds) if self.keeps_models else 1

    def _compare(self, changes: Sequence[Candidate], places: range) -> None:
        so_far = self.candidates[self.best] if self.candidates else {}
        numbers = range(len(self.candidates), len(self.candidates) + len(changes))
        self.candidates += [so_far | change for change in changes]
        for table in self.losses, self.seconds:
            table += [np.full(self._n_curves, np.nan) for _ in numbers]
        curves = {self.best: self.curves} | self._train(numbers, places)
        means = np.nanmean(self.losses, axis=1)
        least = min(curves, key=means.__getitem__)
        # No alpha is safer than another, so the best one wins outright.
        margin = 0.0 if "alpha" in changes[0] else self.margin
        if exceeds(means[self.best], means[least], margin):
            self.best = least
        self.curves = curves[self.best]

    def _train(
        self, numbers: Sequence[int], places: range
    ) -> dict[int, list[HeldOutCurve]]:
        """The runs of one call do not see each other, so ``n_jobs`` changes nothing."""
        pairs = [(number, place) for place in places for number in numbers]
        found: Iterator[HeldOutCurve]
        if self.keeps_models:
            found = in_turns((self._job(*pair) for pair in pairs), self.n_jobs)
        else:
            # These curves hold running descents, which no worker could send back.
            found = (self._all_folds(*pair) for pair in pairs)
        curves: dict[int, list[HeldOutCurve]] = {number: [] for number in numbers}
        for (number, place), curve in zip(pairs, found, strict=True):
            curves[number].append(curve)
            self.losses[number][place] = min(curve.losses)
            self.seconds[number][place] = curve.seconds
            if self.progress:
                self.progress.advance(None, min(curve.losses))
        return curves

    def _job(self, number: int, fold: int) -> Any:
        run = self._run(number, fold, self._stopping(fold))
        return delayed(_own_curve)(run, self.task.subtask("fold").for_worker())

    def _all_folds(self, number: int, place: int) -> HeldOutCurve:
        stopping = self._stopping(place)
        watching = replace(self.stopping, patience=math.inf)
        runs = [self._run(number, k, watching.copy()) for k in range(len(self.folds))]
        return _mean_curve(runs, stopping)

    def _stopping(self, place: int) -> Monitor:
        reference = self.curves[place].losses if place < len(self.curves) else ()
        stopping = self.stopping.copy(reference)
        n_left = self._n_curves - max(place + 1, len(self.curves))
        stopping.deadline = self.share_of_time(n_left + self.n_later)
        return stopping

    def _run(self, number: int, fold: int, monitor: Monitor) -> Run:
        seed = self.seed ^ fold
        plan, settings = self.plan_of(self.candidates[number] | {"random_state": seed})
        seeds = draw_seeds(seed, 2)
        if fold not in self._data:
            data = prepare_rows(plan, *self.folds[fold])
            self._data[fold] = with_linear_score(data, settings, seeds[0])
        data = self._data[fold]
        if not settings.linear_score:  # A purely generative candidate has none.
            data = replace(
                data, labelled=data.labelled.changed(scores=None), score=None
            )
        return Run(plan, settings, data, monitor, seeds)

    def _has_time_for(self, n_runs: int) -> bool:
        """Whether ``n_runs`` more leave enough time for those that must be made."""
        if not self.candidates:
            return True
        n_needed = self._n_curves - len(self.curves) + self.n_later
        needed = self._turns(n_runs + n_needed) * np.nanmax(self.seconds)
        return bool(needed <= self.plan.deadline.seconds_left)

    def _turns(self, n_runs: int) -> int:
        n_workers = effective_n_jobs(self.n_jobs) if self.keeps_models else 1
        return math.ceil(n_runs / n_workers)


def noise_margin(folds: Sequence[Fold]) -> float:
    """The share by which a candidate must win on these folds, to be more than lucky."""
    return _NOISE_OF_A_ROW / math.sqrt(sum(len(held_out) for _, held_out in folds))


def in_turns(jobs: Iterator[Any], n_jobs: int | None) -> Iterator[Any]:
    """Prepare one job for each worker at a time, and yield the results in order.

    Not every backend of joblib can yield them by itself.
    """
    while turn := list(islice(jobs, effective_n_jobs(n_jobs))):
        yield from Parallel(n_jobs, batch_size=1)(turn)


def _own_curve(run: Run, task: Task) -> HeldOutCurve:
    began = perf_counter()
    result = as_inner_fit(run.plan, run.data.labelled, task, run.train)
    return HeldOutCurve(
        result.history.validation_losses, perf_counter() - began, result
    )


def _mean_curve(runs: Sequence[Run], stopping: Monitor) -> HeldOutCurve:
    """Stop all runs at once. If each stopped by itself, the lucky would run longest."""
    began = perf_counter()
    shares = [run.data.validation.weights.sum() for run in runs if run.data.validation]
    descents = [run.begin() for run in runs]
    # Only a regression is asked for its models. Its best epoch is among the last.
    n_kept = 1 + (0 if math.isinf(stopping.patience) else int(stopping.patience))
    recent: deque[list[Array]] = deque(maxlen=n_kept)

    def mean_loss(_: Array) -> float:
        latest = [run.monitor.history.validation_losses[-1] for run in runs]
        return float(np.average(latest, weights=shares))

    def models_after(epoch: int) -> list[Checkpoint]:
        vectors = recent[min(epoch - len(losses), 0) - 1]
        return [own.model_of(v) for own, v in zip(descents, vectors, strict=True)]

    stopping.watch(mean_loss)
    stopping.start(lambda vector: vector)
    for _ in zip(*(descent.epochs for descent in descents), strict=True):
        if runs[0].data.grid:
            recent.append([descent.vector.copy() for descent in descents])
        if stopping(np.empty(0), math.nan, True):
            break
    losses = stopping.history.validation_losses
    return HeldOutCurve(losses, perf_counter() - began, None, models_after)
