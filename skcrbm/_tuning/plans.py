"""What goes into the fit of an RBM, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._checks import Parameters
from .._rbm.distribution import Grid
from .._rbm.predictor import Predictor
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._runtime.deadline import NEVER, Deadline
from .._runtime.tasks import Observer
from .._training.monitor import History
from .._training.records import Checkpoint, RBMSettings
from .._typing import Array, Matrix
from .auto import Defaults


@dataclass(frozen=True)
class RBMPlan:
    """An RBM to be trained, whose ``parameters`` may still say "auto".

    A classifier has ``classes``. A regressor learns its ``grid`` unless it is given
    one. A ``population`` takes the place of the rows in choosing units and scales. The
    layer of a network is not asked for quantiles.
    ``signs`` has each column's monotone constraint. Where the rows have cross-fitted
    columns, totals balance on the matrix ``as_predicted``.
    """

    defaults: Defaults
    parameters: dict[str, Any]
    observer: Observer
    classes: Array | None = None
    grid: Grid | None = None
    population: ColumnStatistics | None = None
    is_layer: bool = False
    keeps_fold_models: bool = False
    deadline: Deadline = NEVER
    signs: Array | None = None
    as_predicted: Matrix = None

    @property
    def given(self) -> Parameters:
        return Parameters(self.parameters)

    @property
    def has_labels(self) -> bool:
        return self.defaults.target is not None

    @property
    def title(self) -> str | None:
        """Under which progress is shown, if it is."""
        return self.observer.title

    def with_parameters(self, **parameters: Any) -> "RBMPlan":
        return replace(self, parameters=self.parameters | parameters)

    def limited(
        self, deadline: Deadline, signs: Array | None, as_predicted: Matrix = None
    ) -> "RBMPlan":
        """Return a copy for the rows of one fit. The earlier deadline holds."""
        deadline = min(self.deadline, deadline)
        return replace(self, deadline=deadline, signs=signs, as_predicted=as_predicted)

    def without_validation(self) -> "RBMPlan":
        return replace(self, defaults=replace(self.defaults, validates=False))


@dataclass(frozen=True)
class Fold:
    """Rows to train on, and rows to watch. ``is_kept`` masks the labelled rows."""

    kept: Rows
    held_out: Rows
    is_kept: Array


@dataclass(frozen=True)
class FoldModel:
    """An RBM that has not seen the held-out rows of its ``fold``."""

    fold: Fold
    checkpoint: Checkpoint


@dataclass(frozen=True)
class RBMResult:
    """A trained RBM. Its ``seeds`` split the rows, and start the random stream.

    One that is read back in order to continue has its ``group_lasso``, but neither
    ``settings`` nor ``parameters``. A network's layer has the ``fold_models`` of its
    search.
    """

    checkpoint: Checkpoint
    history: History
    seeds: list[int]
    grid: Grid | None = None
    settings: RBMSettings | None = None
    parameters: dict[str, Any] | None = None
    fold_models: Sequence[FoldModel] = ()
    group_lasso: float = 0.0

    @property
    def committee(self) -> Predictor:
        return Predictor.of_rbms(
            [self.checkpoint.model], self.grid.means if self.grid else None
        )
