"""What all held-out searches share: the runs of their candidates on their folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

from .._checks import draw_seeds
from .._devices import on_device
from .._rbm.distribution import Grid
from .._runtime.threads import run_jobs
from .._training.monitor import Monitor
from .._training.records import Checkpoint, RBMSettings, TrainingSet
from .auto import DataShape
from .calibration import balanced, calibrated_grid, labels_to_balance
from .linear_score import LinearScore
from .plans import Fold, RBMPlan
from .settings import rbm_settings
from .single_run import Run, prepare_rows

Result = TypeVar("Result")
#: Values for some of an RBM's parameters, in place of "auto".
Candidate: TypeAlias = dict[str, Any]


def side_by_side(jobs: Sequence[Callable[[], Result]], like: Any) -> list[Result]:
    """Run jobs in threads, unless they are for a device, which would queue them."""
    return [job() for job in jobs] if on_device(like) else run_jobs(jobs)


class FoldRuns:
    """Makes the runs of a search for the "auto" settings of ``plan``.

    The rows have this ``shape``, and any linear ``score``. All candidates of one fold
    share its rows and its seed, so that they differ by their settings alone.
    """

    def __init__(
        self,
        plan: RBMPlan,
        shape: DataShape,
        folds: Sequence[Fold],
        score: LinearScore | None,
        seed: int,
    ) -> None:
        self.plan = plan
        self.folds = folds
        self.seed = seed
        self._shape = shape
        self._score = score
        self._settings: dict[str, RBMSettings] = {}
        self._data = self.side_by_side([partial(self._rows_of, fold) for fold in folds])

    def plan_of(self, candidate: Candidate) -> tuple[RBMPlan, RBMSettings]:
        plan = self.plan.with_parameters(**candidate)
        if (key := repr(candidate)) not in self._settings:
            shape = self._shape
            self._settings[key] = rbm_settings(plan.given, shape, shape.n_epoch_rows)
        return plan, self._settings[key]

    def run(
        self,
        candidate: Candidate,
        fold: int,
        monitor: Monitor,
        data: TrainingSet | None = None,
    ) -> Run:
        """The candidate's run with a fold's seed, on its rows or on this ``data``."""
        plan, settings = self.plan_of(candidate)
        data = data or self._data[fold]
        if not settings.linear_score:  # A purely generative candidate has none.
            data = replace(
                data, labelled=data.labelled.changed(scores=None), score=None
            )
        seed = self.seed ^ fold
        plan = plan.with_parameters(random_state=seed)
        return Run(plan, settings, data, monitor, draw_seeds(seed, 2))

    def side_by_side(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        return side_by_side(jobs, self.folds[0].kept.X)

    def calibrated(self, grid: Grid, models: Sequence[Checkpoint]) -> Grid:
        """Calibrate the quantiles on the folds' models, balanced as the final one."""
        judged = (
            (
                balanced([model], labels_to_balance(self.plan, fold.kept))[0].model,
                fold.held_out,
            )
            for model, fold in zip(models, self.folds, strict=True)
        )
        return calibrated_grid(grid, judged)

    def _rows_of(self, fold: Fold) -> TrainingSet:
        data = prepare_rows(self.plan, fold.kept, fold.held_out)
        return self._score.added_to(data, fold.is_kept) if self._score else data
