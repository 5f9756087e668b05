"""A fitted model of a whole table, and the states of the user's rows under it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from .._encoding.calendar import Calendar
from .._encoding.codings.base import LATER, MEAN, ExactCoding
from .._encoding.codings.category import Category
from .._encoding.codings.intervals import Intervals
from .._encoding.derived import Derivation
from .._encoding.encoding import Encoding
from .._encoding.reader import STEPS, Reader
from .._encoding.step import Step
from .._frames.column import Column
from .._frames.tables import Table
from .._kernels.elementary import slices, spread
from .._rbm.energy import RBM
from .._rbm.fitted import FittedRBM
from .._rows.matrices import chunk_length
from .._typing import Array
from .consistency import Consistency, Rule
from .orders import Orders
from .pairs import UnseenPairs
from .relations import Relation
from .tilts import Tilts

#: The reader's steps for a whole table, and the kinds of column that it derives.
TABLE_STEPS: list[type[Step]] = [Orders, *STEPS]
TABLE_DERIVATIONS: list[type[Derivation]] = [Calendar, Relation]


@dataclass(frozen=True)
class DrawingAids:
    """Chains start at ``codes``, avoid ``unseen`` pairs, and end with ``tilts``.

    Those of whole rows also add the ``bias_shifts`` that raking found.
    """

    codes: Array
    unseen: UnseenPairs = field(default_factory=UnseenPairs)
    tilts: Tilts = field(default_factory=Tilts)
    #: The relations and orders that would change the shares of a drawn column.
    dropped_rules: Collection[Rule] = ()
    bias_shifts: Array | float = 0.0


@dataclass(frozen=True)
class TableModel:
    """An RBM with its reader, in which derived columns follow the user's."""

    model: FittedRBM
    reader: Reader
    aids: DrawingAids
    fine_tuned: bool = False

    @property
    def encoding(self) -> Encoding:
        assert self.reader.encoding
        return self.reader.encoding

    @cached_property
    def consistency(self) -> Consistency:
        return Consistency.of(self.reader, self.aids.dropped_rules)

    @cached_property
    def codings(self) -> list[ExactCoding]:
        """A column that had no value in ``fit`` acts as a category without levels."""
        return [
            Category(c.content, c.n_missing) if c.is_empty else cast(ExactCoding, c)
            for c in self.encoding.codings
        ]

    @property
    def n_columns(self) -> int:
        """How many of the columns are the user's."""
        return len(self.codings) - len(self.reader.derived.sources)

    @property
    def relations(self) -> list[tuple[Relation, int]]:
        """Each with the column of its residual."""
        return list(self.reader.derived.of_kind(Relation, self.n_columns))

    def number(self, column: int) -> Intervals:
        return cast(Intervals, self.codings[column])

    def read(self, table: Table) -> list[Column]:
        """All columns, as their codings take them."""
        return self.encoding.read(self.reader.prepared(table)).columns

    def states(self, columns: list[Column]) -> Array:
        """Each cell's state, or a negative number where it has none."""
        pairs = zip(self.codings, columns, strict=True)
        states = np.column_stack([coding.units_of(column) for coding, column in pairs])
        for relation, place in self.relations:
            # A fitted slope was tested on the training range alone.
            is_later = (states[:, relation.members] == LATER).any(axis=1)
            states[is_later & (not relation.is_identity), place] = MEAN
        return states

    def without(self, states: Array, column: int) -> Array:
        """The states with none for a column, nor for what is derived from it."""
        members = enumerate(self.reader.derived.members, self.n_columns)
        states = states.copy()
        states[:, [column, *(place for place, own in members if column in own)]] = MEAN
        return states

    def codes(self, most: int | None = None) -> Array:
        n_hidden = self.model.parameters.shape[1]
        bits = np.unpackbits(self.aids.codes[:most], axis=1, count=n_hidden)
        return bits.astype(np.float32)

    def rbm(self, dtype: DTypeLike) -> RBM:
        return self.model.scaled(dtype, None)[0]

    def chunks(self, rbm: RBM, states: Array) -> Iterator[tuple[slice, Array]]:
        """Scaled rows, with NaN for all units of a cell that has no state."""
        low = rbm.visible.low
        bounds = np.array(self.encoding.bounds)
        for part in slices(len(states), chunk_length(max(rbm.parameters.shape), None)):
            own = spread(states[part] + bounds[:-1], bounds) == np.arange(len(low))
            rows = np.where(spread(states[part] < 0, bounds), np.nan, low + own)
            for j in np.flatnonzero((states[part] == LATER).any(axis=0)).tolist():
                units = self.encoding.parts[j]
                recent = self.number(j).recent_shares
                rows[states[part, j] == LATER, units] = low[units] + recent
            yield part, rows.astype(low.dtype)
