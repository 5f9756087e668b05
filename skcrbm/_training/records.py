"""What goes into the training of an RBM, and what comes out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.rows import Rows
from .._data.statistics import ColumnStatistics
from .._data.unit_choice import UnitChoice
from .._devices import to_host
from .._models.distribution import Grid
from .._models.fitted import FittedRBM
from .._models.gradient import Objective
from .._models.parameters import RBMParameters
from .._models.scaling import RBMScaling
from .._models.sparsity import Sparsity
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
    sharpened: bool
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
    input_dropout: float
    sparsity: Sparsity | None
    batch_size: int
    n_epochs: int
    shuffle: bool
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class TrainingSet:
    """The rows of one call; the counts are of the stream so far, these included.

    A regression's labels are positions on its ``grid``.
    """

    labelled: Rows
    unlabelled: Rows
    validation: Rows | None
    statistics: ColumnStatistics
    n_unlabelled: int
    grid: Grid | None = None


@dataclass(frozen=True)
class TrainingState:
    """All it takes to train a model further, and nothing that prediction needs.

    Where the model is an average, ``lead`` is how far the solver is ahead of it.
    """

    scaling: RBMScaling
    statistics: ColumnStatistics
    n_unlabelled: int
    moments: Array
    n_steps: int
    lead: Array | None
    chains: dict[str, Array]
    rng_state: Any


@dataclass(frozen=True)
class Checkpoint:
    model: FittedRBM
    state: TrainingState

    @classmethod
    def of(
        cls, scaled: RBMParameters, state: TrainingState, mean_field_steps: int
    ) -> "Checkpoint":
        scaling, statistics = state.scaling, state.statistics
        parameters = scaling.unscale_rbm(to_host(scaled))
        variance = parameters.variance if parameters.has_variances else scaling.scale**2
        variance = np.where(scaling.continuous, variance, 1.0)
        kinds = scaling.visible_units, scaling.hidden_units
        units = *kinds, variance, scaling.offset, scaling.span, scaling.columns
        seen = statistics.mean, statistics.variance, statistics.observed > 0
        return cls(FittedRBM(parameters, *units, *seen, mean_field_steps), state)
