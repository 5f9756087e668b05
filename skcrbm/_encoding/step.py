"""What each step of the reader must do, and what it learns from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from .._frames.column import Column
from .._frames.tables import Table
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .column_choice import ColumnChoice
from .evidence import Evidence

if TYPE_CHECKING:
    from .derived import Derivation


@dataclass(frozen=True)
class Request:
    """What an estimator asks of its reader."""

    choice: ColumnChoice
    #: The kinds of derived column to look for, in their order.
    derivations: Sequence[type["Derivation"]]
    #: A mask of the columns under a monotone constraint.
    constrained: Array
    #: Gives each row's fold, for the columns that are cross-fitted.
    folds: Callable[[Rows], Array]
    #: Whether the model has a target, and whether its rows may be filled and explained.
    supervised: bool
    predicts: bool
    learns_fill_values: bool
    #: Whether these rows are one batch of a stream.
    streaming: bool


@dataclass(frozen=True)
class TrainingTable:
    """The training rows on their way through the steps.

    ``table`` is the user's, of which ``categorical_features`` has ``listed`` some
    columns. The ``rows`` are those of positive weight, and have no matrix until they
    are encoded.
    """

    request: Request
    table: Table
    listed: Array
    evidence: Evidence
    rows: Rows
    #: The table with its derived columns, and the user's column of each of those.
    extended: Table
    derived_sources: Sequence[int] = ()
    #: Which of the derived columns stay one unit, with values from 0 to 1.
    unbinned: Sequence[bool] = ()
    #: Where ``extended`` has cross-fitted columns, the table as ``predict`` reads it.
    as_predicted: Table | None = None
    #: If the reader is updated, each unit's place among the earlier ones, or -1.
    unit_sources: Array | None = None
    #: Once the columns are encoded, how many missing values each has had so far.
    missing_counts: Sequence[int] = ()

    @cached_property
    def ordered_columns(self) -> dict[int, Column]:
        """The rows' columns of numbers or dates that are neither category nor text."""
        return {
            j: column.with_dates_read[self.rows.index]
            for j, column in enumerate(self.table.columns)
            if not (self.listed[j] or column.has_categorical_dtype)
            and column.with_dates_read.content != "text"
        }

    def with_units(self, X: Matrix) -> "TrainingTable":
        return replace(self, rows=self.rows.with_inputs(X))

    def carried_over(self, by_unit: Array) -> Array:
        """Move a value for each earlier unit to today's units. New ones get NaN."""
        if self.unit_sources is None:
            return by_unit
        return np.append(by_unit, np.nan)[self.unit_sources]


class Step(ABC):
    """One step from a table to a model's visible units.

    As scikit-learn's ``fit_transform`` does, ``learn`` and ``update`` also return the
    training rows after the step, which may differ from what ``apply`` makes of them.
    """

    #: The fields that a stored model keeps.
    stored_names: ClassVar[str]

    @classmethod
    @abstractmethod
    def learn(cls, data: TrainingTable) -> "Learned":
        """Learn the step from the first rows. It is None if they do not need it."""

    @abstractmethod
    def update(self, data: TrainingTable) -> "Learned":
        """Return a copy for a model that goes on: in a stream, or from a warm start."""

    @abstractmethod
    def apply(self, data: Any) -> Any:
        """Transform new rows, which are a ``Table`` until they are encoded."""


Learned: TypeAlias = tuple[Step | None, TrainingTable]
