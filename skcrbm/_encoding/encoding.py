"""From a table's columns to units, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from .._frames.tables import Table
from .._kernels.elementary import slices
from .._kernels.random import Generator
from .._rbm.layout import Layout
from .._rows.matrices import (
    LazyMatrix,
    chunk_length,
    placed_like,
    read_dense,
)
from .._typing import Array, Matrix
from .coding_choice import encodes_in_memory, learn_codings
from .codings.base import MEAN, Coding
from .codings.binned import Binned, JointKnots
from .codings.category import WIDE, Category
from .misreading import warn_of_misread_columns
from .plain_numbers import PlainNumbers
from .step import Learned, Step, TrainingTable


@dataclass(frozen=True)
class Encoding(Step):
    """A coding for each column.

    An unknown level is encoded as its column's mean; or as NaN, if the model ``infers``
    it from the rest of the row. A missing value that has no state is always NaN.
    """

    stored_names = "codings infers"

    codings: Sequence[Coding]
    infers: bool = False

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        if codings := learn_codings(data, []):
            return cls(codings, data.request.choice.whole_table)._learned(data, None)
        return PlainNumbers.learn(data)

    def update(self, data: TrainingTable) -> Learned:
        updated = replace(self, codings=learn_codings(data, self.codings))
        return updated._learned(replace(data, unit_sources=updated.sources(self)), self)

    def _learned(self, data: TrainingTable, earlier: "Encoding | None") -> Learned:
        warn_of_misread_columns(
            self.categories, earlier.categories if earlier else {}, data
        )
        rows = replace(data.rows, X=self.encode(data.extended), layout=self.layout())
        counts = [coding.n_missing for coding in self.codings]
        return self, replace(data, rows=rows, missing_counts=counts)

    def apply(self, data: Table) -> Matrix:
        """Encode new rows. A single one is dense, which is faster to make."""
        if data.shape[0] > 1:
            return self.encode(data)
        return placed_like(self._dense_row(data), data.matrix)

    @cached_property
    def bounds(self) -> list[int]:
        """Where each column's units start, and then where the last one's end."""
        return np.cumsum([0, *(coding.n_units for coding in self.codings)]).tolist()

    @property
    def owners(self) -> Array:
        """The column of each unit."""
        return np.repeat(np.arange(len(self.codings)), np.diff(self.bounds))

    @property
    def parts(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.bounds)]

    @property
    def is_wide(self) -> bool:
        return any(len(c.levels) >= WIDE for c in self.categories.values())

    @cached_property
    def categories(self) -> dict[int, Category]:
        return {j: c for j, c in enumerate(self.codings) if isinstance(c, Category)}

    @property
    def absences(self) -> Array:
        """A mask of the units for absence, in the columns that have had values too."""
        absent = np.zeros(self.bounds[-1], bool)
        for coding, stop in zip(self.codings, self.bounds[1:], strict=True):
            absent[stop - 1] = coding.n_missing > 0 and not coding.is_empty
        return absent

    def layout(self) -> Layout:
        return Layout.side_by_side([coding.layout() for coding in self.codings])

    def names(self, columns: Sequence[str]) -> list[str]:
        pairs = zip(self.codings, columns, strict=True)
        return [name for coding, column in pairs for name in coding.names(column)]

    def read(self, table: Table) -> Table:
        """The table with each column as its coding takes it."""
        if not (table.separate and self._has_dates):
            return table
        pairs = zip(self.codings, table.separate, strict=True)
        return replace(table, separate=[coding.read(own) for coding, own in pairs])

    def encode(self, table: Table) -> Matrix:
        """The units as a sparse matrix; dense on a device, and lazy for a huge X."""
        if encodes_in_memory(table) or not table.is_numpy:
            return placed_like(self._sparse(table), table.matrix)
        shape = table.shape[0], self.bounds[-1]
        dtype = np.dtype(table.dtype)
        return LazyMatrix(shape, dtype, lambda at: self._sparse(table[at]).toarray())

    def _dense_row(self, table: Table) -> Array:
        units, values = self._entries(self.read(table))
        n_units = self.bounds[-1]
        row = np.bincount(units[0], values[0], n_units)
        if row[n_units:].any():  # A column is at its mean.
            return self._sparse(table).toarray()
        return row[None, :n_units].astype(table.dtype, copy=False)

    def decode(self, units: Array, rng: Generator | None) -> list[Array]:
        """Each column's plain values: drawn, or without ``rng`` the typical ones."""
        columns = [np.full(len(units), np.nan) for _ in self.codings]
        for j, part in enumerate(self.parts):
            if not self.codings[j].is_empty:
                columns[j] = self.codings[j].decode(units[:, part], rng)
        return columns

    def with_made_up_values(self, columns: list[Array]) -> list[Array]:
        """Give identifiers new values, in place. All rows must come in one call."""
        for j, category in self.categories.items():
            category.make_up_values(columns[j])
        return columns

    def sources(self, old: "Encoding") -> Array:
        """Each unit's place in an earlier encoding, or -1."""
        triples = zip(self.codings, old.codings, old.bounds, strict=False)
        found = [(new.sources(was), start) for new, was, start in triples]
        return np.concatenate([np.where(at < 0, -1, at + start) for at, start in found])

    def inherited(self, old: "Encoding", weights: Array) -> Array:
        """Weights for these units that act as those for the ``old`` ones did."""
        triples = zip(self.codings, old.codings, old.parts, strict=True)
        return np.vstack([new.inherited(was, weights[at]) for new, was, at in triples])

    def _sparse(self, table: Table) -> Matrix:
        """Build the sparse units.

        A cell that stands at its column's mean first gets one extra unit. The last
        product replaces that by the means of all the column's units.
        """
        n_rows = table.shape[0]
        n_units = self.bounds[-1]
        units, values = self._entries(self.read(table))
        stored = values != 0
        ends = np.append(0, stored.sum(axis=1).cumsum()).astype(units.dtype)
        parts = values[stored], units[stored], ends
        if parts[1].max(initial=0) < n_units:
            return sparse.csr_array(parts, shape=(n_rows, n_units))
        X = sparse.csr_array(parts, shape=(n_rows, n_units + len(self.codings)))
        mean = np.concatenate([c.mean for c in self.codings], dtype=table.dtype)
        mean *= np.nan if self.infers else 1
        means = sparse.csr_array((mean, np.arange(n_units), self.bounds))
        return (X[:, :n_units] + X[:, n_units:] @ means).sorted_indices()

    def _entries(self, table: Table) -> tuple[Array, Array]:
        """For each row, the units that its cells turn on, and their values."""
        n_rows = table.shape[0]
        n_units = self.bounds[-1]
        plan = self._plan
        fits = max(len(plan.owners) * n_rows, 2 * n_units) < 2**31
        units = np.empty((n_rows, len(plan.owners)), np.int32 if fits else np.int64)
        values = np.empty(units.shape, table.dtype)
        for part in slices(n_rows, chunk_length(4 * len(plan.owners), None)):
            if not plan.knots:
                break
            found = plan.knots.encode(self._binned_numbers(table, part))
            for entry, own, shares in zip(plan.binned_entries, *found, strict=True):
                units[part, entry] = own
                values[part, entry] = shares
        for j, first in plan.others:
            coding = self.codings[j]
            if coding.is_empty:
                entries = [(np.array(coding.n_units - 1), np.array(1))]
            else:
                entries = coding.encode(table.column(j))
            for entry, (own, shares) in enumerate(entries, first):
                units[:, entry] = own
                values[:, entry] = shares
        at_mean = units == MEAN
        units += plan.first_units
        for entry in np.flatnonzero(at_mean.any(axis=0)):
            j = plan.owners[entry]
            units[at_mean[:, entry], entry] = n_units + j
            if not self.codings[j].n_missing:
                values[at_mean[:, entry] & table.column(j).missing, entry] = np.nan
        return units, values

    def _binned_numbers(self, table: Table, rows: slice) -> Array:
        binned = self._plan.binned
        if not table.separate and self._plan.bins_only_numbers:
            return read_dense(table.matrix, rows)[:, binned]
        columns = (table.column(j).require(self.codings[j].content) for j in binned)
        return np.array([column.numbers[rows] for column in columns]).T

    @cached_property
    def _has_dates(self) -> bool:
        return any(coding.content == "datetime" for coding in self.codings)

    @cached_property
    def _plan(self) -> "_Plan":
        return _Plan(self.codings, self.bounds)


class _Plan:
    """Where each column's entries stand in a row. Binned ones are encoded together."""

    def __init__(self, codings: Sequence[Coding], bounds: list[int]) -> None:
        binned = {
            j: c
            for j, c in enumerate(codings)
            if isinstance(c, Binned) and not c.is_empty
        }
        sizes = [1 if coding.is_empty else coding.n_entries for coding in codings]
        firsts = np.cumsum(sizes) - sizes
        self.owners = np.repeat(np.arange(len(codings)), sizes)
        self.first_units = np.take(bounds, self.owners).astype(np.int32)
        self.binned = np.array(list(binned), np.intp)
        self.binned_entries = firsts[self.binned], firsts[self.binned] + 1
        self.bins_only_numbers = all(c.content == "number" for c in binned.values())
        self.knots = JointKnots(list(binned.values())) if binned else None
        self.others = [
            (j, int(firsts[j])) for j in range(len(codings)) if j not in binned
        ]
