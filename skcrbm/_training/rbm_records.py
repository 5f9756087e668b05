"""What goes into the training of an RBM, and what comes out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._models.coding import Coding
from .._models.gradient import Objective
from .._models.parameters import RBMParameters
from .._models.sparsity import Sparsity
from .._typing import Array
from .columns import ColumnStatistics
from .rows import Rows


@dataclass(frozen=True)
class RBMSettings:
    """The checked settings of one run.

    A model that has no generative term takes no ``mean_field_steps``, and one that has
    seen no unlabelled row has no ``unlabelled_weight``.
    """

    n_hidden: int
    n_classes: int
    objective: Objective
    unlabelled_weight: float
    mean_field_steps: int
    visible_units: str
    gaussian_hidden: bool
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
    """The rows of one call. The last two are of the stream so far, these included."""

    labelled: Rows
    unlabelled: Rows
    validation: Rows | None
    statistics: ColumnStatistics
    n_unlabelled: int


@dataclass(frozen=True)
class Checkpoint:
    """A trained RBM, in the user's units, and all it takes to train it further.

    Where the model is an average, ``lead`` is how far the solver is ahead of it.
    ``generative`` says whether it has ever been trained to model its rows.
    """

    folded: RBMParameters
    coding: Coding
    statistics: ColumnStatistics
    n_unlabelled: int
    generative: bool
    moments: Array
    n_steps: int
    lead: Array | None
    chains: dict[str, Array]
    noise_state: Any

    def state(self) -> dict[str, Any]:
        """All but ``folded``, as arrays and built-in types, fit to be stored."""
        state = {name: value for name, value in vars(self).items() if name != "folded"}
        return state | {name: vars(state[name]) for name in ("coding", "statistics")}

    @classmethod
    def from_state(cls, folded: RBMParameters, state: dict[str, Any]) -> "Checkpoint":
        records: dict[str, Any] = {
            "coding": Coding(**state["coding"]),
            "statistics": ColumnStatistics(**state["statistics"]),
        }
        return cls(folded, **state | records)
