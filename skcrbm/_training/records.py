"""The settings and rows of one run of an RBM, and the state in which it ends."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._devices import to_host
from .._rbm.distribution import Grid
from .._rbm.fitted import FittedRBM
from .._rbm.gradient import Objective
from .._rbm.parameters import Layer, RBMParameters
from .._rbm.scaling import RBMScaling
from .._rbm.sparsity import Sparsity
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import UnitChoice
from .._typing import Array


@dataclass(frozen=True)
class RBMSettings:
    """The checked settings of one run.

    A model that has no generative term takes no ``mean_field_steps``, and one that has
    seen no unlabelled row has no ``unlabelled_weight``.
    """

    n_hidden: int
    n_classes: int
    objective: Objective
    has_temperature: bool
    #: The inverse temperature at a purely discriminative start, and the deviation of
    #: the hidden units' pre-activations there.
    inverse_temperature: float
    first_deviation: float
    #: Whether every column is a one-of-K group that is to be drawn.
    whole_table: bool
    #: The share of the hidden units that see each number through its linear term alone.
    linear_share: float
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
        return int(self.linear_share * self.n_hidden)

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
