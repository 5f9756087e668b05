"""What goes into the training of an RBM, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._checks import Parameters
from .._devices import to_host
from .._rbm.distribution import Grid
from .._rbm.fitted import Committee, FittedRBM
from .._rbm.gradient import Objective
from .._rbm.parameters import Layer, RBMParameters
from .._rbm.scaling import RBMScaling
from .._rbm.sparsity import Sparsity
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import UnitChoice
from .._runtime.deadline import NEVER, Deadline
from .._runtime.tasks import Observer
from .._tuning.auto import Defaults
from .._typing import Array
from .._whole_table.pairs import UnseenPairs
from .._whole_table.tilts import Tilts
from .monitor import History


@dataclass(frozen=True)
class RBMPlan:
    """An RBM to be trained, whose ``parameters`` may still say "auto".

    A classifier has ``classes``. A regressor learns its ``grid`` unless it is given
    one. A ``population`` takes the place of the rows in choosing units and scales. The
    layer of a network is not asked for quantiles.
    ``signs`` has each column's monotone constraint.
    """

    task: Defaults
    parameters: dict[str, Any]
    observer: Observer
    classes: Array | None = None
    grid: Grid | None = None
    population: ColumnStatistics | None = None
    is_layer: bool = False
    keeps_fold_models: bool = False
    deadline: Deadline = NEVER
    signs: Array | None = None

    @property
    def given(self) -> Parameters:
        return Parameters(self.parameters)

    @property
    def has_labels(self) -> bool:
        return self.task.target is not None

    @property
    def title(self) -> str | None:
        """Under which progress is shown, if it is."""
        return self.observer.title

    def with_parameters(self, **parameters: Any) -> "RBMPlan":
        return replace(self, parameters=self.parameters | parameters)

    def limited(self, deadline: Deadline, signs: Array | None) -> "RBMPlan":
        """A copy with these constraints, and the earlier of the two deadlines."""
        return replace(self, deadline=min(self.deadline, deadline), signs=signs)

    def without_validation(self) -> "RBMPlan":
        return replace(self, task=replace(self.task, validates=False))


@dataclass(frozen=True)
class RBMSettings:
    """The checked settings of one run.

    A model that has no generative term takes no ``mean_field_steps``, and one that has
    seen no unlabelled row has no ``unlabelled_weight``.
    """

    task: Defaults
    n_hidden: int
    n_classes: int
    objective: Objective
    has_temperature: bool
    unlabelled_weight: float
    mean_field_steps: int
    units: UnitChoice
    learn_variance: bool
    centering: bool
    init: str
    solver: str
    learning_rate: float
    schedule: str
    average: bool
    momentum: float
    weight_decay: float
    group_lasso: float
    input_dropout: float
    sparsity: Sparsity | None
    batch_size: int
    n_epochs: int
    shuffle: bool
    linear_score: bool
    calibrate: bool
    dtype: np.dtype[Any]

    @property
    def n_linear(self) -> int:
        """How many of the hidden units, which come first, are linear."""
        return int(self.task.linear_share * self.n_hidden)

    @property
    def samples(self) -> bool:
        """Whether the objective has a generative term."""
        return bool(self.objective.alpha or self.unlabelled_weight)


@dataclass(frozen=True)
class TrainingSet:
    """The rows of one call; the counts are of the stream so far, these included.

    A regression's labels are positions on its ``grid``. ``signs`` has each visible
    unit's monotone constraint. A linear ``score`` applies to the user's units, and the
    labelled rows then have their cross-fitted ``scores``.
    """

    labelled: Rows
    unlabelled: Rows
    validation: Rows | None
    statistics: ColumnStatistics
    n_unlabelled: int
    grid: Grid | None = None
    signs: Array | None = None
    score: Layer | None = None

    @property
    def n_scores(self) -> int:
        return len(self.score.bias) if self.score else 0


@dataclass(frozen=True)
class TrainingState:
    """All it takes to train a model further, and nothing that prediction needs.

    Where the model is an average, ``lead`` is how far the solver is ahead of it.
    ``label_shift`` was added to the label biases after the solver had finished.
    """

    scaling: RBMScaling
    statistics: ColumnStatistics
    n_unlabelled: int
    moments: Array
    n_steps: int
    lead: Array | None
    chains: Array | None
    rng_state: Any
    label_shift: Array | None = None


@dataclass(frozen=True)
class Checkpoint:
    model: FittedRBM
    state: TrainingState

    @classmethod
    def of(
        cls, scaled: RBMParameters, state: TrainingState, mean_field_steps: int
    ) -> "Checkpoint":
        scaling = state.scaling
        statistics = state.statistics
        parameters = scaling.unscale_rbm(to_host(scaled))
        variance = parameters.variance if parameters.has_variances else scaling.scale**2
        variance = np.where(scaling.continuous, variance, 1.0)
        kinds = scaling.visible_units, scaling.hidden_units
        units = *kinds, variance, scaling.offset, scaling.span, scaling.columns
        seen = statistics.mean, statistics.variance, statistics.observed > 0
        return cls(FittedRBM(parameters, *units, *seen, mean_field_steps), state)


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

    A model of a whole table has ``codes``, at which its chains start, ``unseen``
    pairs, which they avoid, and ``tilts``, with which they end. One that is read back
    in order to continue needs only the ``group_lasso`` of its ``settings``, and no
    ``parameters``. A network's layer has the ``fold_models`` of its search.
    """

    checkpoint: Checkpoint
    history: History
    seeds: list[int]
    grid: Grid | None = None
    codes: Array | None = None
    settings: RBMSettings | None = None
    parameters: dict[str, Any] | None = None
    unseen: UnseenPairs | None = None
    tilts: Tilts | None = None
    fold_models: Sequence[FoldModel] = ()
    group_lasso: float = 0.0

    @property
    def committee(self) -> Committee:
        return Committee(
            [self.checkpoint.model], self.grid.means if self.grid else None
        )
