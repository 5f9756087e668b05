"""From a table's columns to units, and back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from .._checks import check_integer, check_option
from .._devices import on_device, place, to_host
from .._frames.column import Column
from .._frames.tables import Table
from .._kernels.elementary import slices
from .._kernels.random import Generator, random_subset
from .._rbm.layout import Layout
from .._rows.matrices import (
    COPIED_VALUES,
    MOST_DERIVED_BYTES,
    LazyMatrix,
    chunk_length,
    fits_in_memory,
)
from .._rows.statistics import full_range
from .._typing import Array, Matrix
from .binning import MOST_STATES, auto_intervals, auto_knots
from .codings.base import MEAN, Coding, Rules
from .codings.binned import Binned, JointKnots
from .codings.category import FEW_VALUES, WIDE, Category
from .codings.intervals import Intervals
from .codings.number import Number
from .evidence import Evidence

# A cell becomes two entries of a value and an index, and their copies take as much.
_BYTES_TO_A_CELL = 48
# The most bins of a whole table's derived column, which only refines the user's. Each
# hour of the day still has its own.
_MOST_DERIVED_BINS = 24
# The smallest images in common use have 8 by 8 pixels.
_FEWEST_PIXELS = 64


def check_bin_count(value: Any, name: str) -> int:
    if (count := check_integer(value, name, 2)) > MOST_STATES:
        raise ValueError(f"{name} is {count:,}, and the limit is {MOST_STATES:,}.")
    return count


@dataclass(frozen=True)
class ColumnChoice:
    """An estimator's parameters for columns. In a ``whole_table``, a value has a state.

    With ``keeps_numbers``, the estimator's other parameters ask for a unit a number.
    """

    categorical_features: Any = "auto"
    n_bins: Any = None
    whole_table: bool = False
    keeps_numbers: bool = False
    time_column: Any = None

    @classmethod
    def checked(cls, categorical_features: Any, n_bins: Any) -> "ColumnChoice":
        """Check the two parameters, and convert them to built-in types."""
        if n_bins is not None and str(n_bins) != "auto":
            n_bins = check_bin_count(n_bins, "n_bins")
        given = categorical_features
        if isinstance(given, str) or not np.iterable(given):
            check_option(given, "categorical_features", ("auto", "from_dtype"))
            return cls("auto", n_bins)
        plain = [v.item() if isinstance(v, np.generic) else v for v in given]
        return cls(plain, n_bins)

    def resolved(
        self, table: Table, n_rows: float, has_bins: bool | None
    ) -> "ColumnChoice":
        """A copy with a count or None in place of an ``n_bins`` of "auto".

        A model that is continued says whether it ``has_bins``.
        """
        if self.n_bins != "auto":
            return self
        if self.whole_table:
            return replace(self, n_bins=auto_intervals(n_rows, table.shape[1]))
        if has_bins is False or (has_bins is None and self.keeps_numbers):
            return replace(self, n_bins=None)
        n_columns = _columns_to_bin(table)
        if not (n_columns or has_bins):
            return replace(self, n_bins=None)
        return replace(self, n_bins=auto_knots(n_rows, n_columns or table.shape[1]))

    def listed(self, table: Table) -> Array:
        """A mask of the columns that ``categorical_features`` lists."""
        given = self.categorical_features
        mask = np.zeros(table.shape[1], bool)
        if isinstance(given, str):
            return mask
        if given and all(isinstance(item, bool) for item in given):
            if len(given) != len(mask):
                raise ValueError(
                    f"categorical_features is a mask of {len(given)} columns, but X "
                    f"has {len(mask)}."
                )
            return np.array(given)
        names = [] if table.column_names is None else table.column_names.tolist()
        for item in given:
            is_index = isinstance(item, int) and -len(mask) <= item < len(mask)
            if not (is_index or (isinstance(item, str) and item in names)):
                raise ValueError(
                    f"categorical_features has {item!r}, which is neither the name nor "
                    f"the index of one of the {len(mask)} columns of X."
                )
            mask[item if is_index else names.index(item)] = True
        return mask


@dataclass(frozen=True)
class Encoding:
    """A coding for each column.

    An unknown level is encoded as its column's mean; or as NaN, if the model ``infers``
    it from the rest of the row. A missing value that has no state is always NaN.
    """

    codings: Sequence[Coding]
    infers: bool = False

    @cached_property
    def bounds(self) -> list[int]:
        """Where each column's units start, and then where the last one's end."""
        return np.cumsum([0, *(coding.n_units for coding in self.codings)]).tolist()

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
        if on_device(table.matrix):
            return place(self._sparse(table).toarray(), table.matrix)
        if encodes_in_memory(table):
            return self._sparse(table)
        shape = table.shape[0], self.bounds[-1]
        dtype = np.dtype(table.dtype)
        return LazyMatrix(shape, dtype, lambda at: self._sparse(table[at]).toarray())

    def encode_row(self, table: Table) -> Matrix:
        """As ``encode`` for one row, but dense, since a sparse matrix outweighs it."""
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
        """A column's mean is one more unit at first, and is spread out at the end."""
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
            block = to_host(table.matrix[rows])
            return (block.toarray() if sparse.issparse(block) else block)[:, binned]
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
        sizes = [
            2
            if j in binned
            else c.n_units
            if isinstance(c, Number) and not c.is_empty
            else 1
            for j, c in enumerate(codings)
        ]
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


def encodes_in_memory(table: Table) -> bool:
    size = _BYTES_TO_A_CELL * math.prod(table.shape)
    return bool(table.separate) or fits_in_memory(size)


def learn_encoding(
    table: Table,
    choice: ColumnChoice,
    listed: Array,
    evidence: Evidence,
    previous: Encoding | None,
    *,
    streaming: bool,
    ordered: Mapping[int, Category],
) -> Encoding | None:
    """Learn from the rows of positive weight. None means one unit for each column.

    The ``listed`` ones of the user's columns are categories. Derived ones follow them.
    ``ordered`` has the empty codings of those whose order counts.
    """
    if not previous and not table.separate and _stays_as_it_is(table, choice, listed):
        return None
    rows = _rows_to_learn_from(table, np.flatnonzero(evidence.weights))
    columns = table[rows].columns
    codings = []
    for j, column in enumerate(columns):
        earlier = previous.codings[j] if previous else None
        if earlier is None or earlier.is_empty:
            # A column that was all missing has only now shown what it holds.
            empty = ordered.get(j) or _empty_coding(
                column, choice, any(listed[j : j + 1]), streaming
            )
            earlier = replace(empty, n_missing=earlier.n_missing if earlier else 0)
        codings.append(earlier)
    plain = all(isinstance(c, Number) and c.content == "number" for c in codings)
    may_show_text = streaming and any(column.missing.all() for column in columns)
    if plain and not (previous or may_show_text):
        return None
    row_counts = None if evidence.row_counts is None else evidence.row_counts[rows]
    rules = Rules(choice.n_bins, row_counts, streaming, choice.whole_table)
    coarse = rules
    if choice.whole_table:
        coarse = replace(rules, n_bins=min(choice.n_bins, _MOST_DERIVED_BINS))
    updated = [
        coding.updated(columns[j], rules if j < len(listed) else coarse)
        for j, coding in enumerate(codings)
    ]
    return Encoding(updated, choice.whole_table)


def _rows_to_learn_from(table: Table, rows: Array) -> Array:
    """All ``rows``; but of a large array, a sample and the rows with its extremes."""
    most = MOST_DERIVED_BYTES // (_BYTES_TO_A_CELL * table.shape[1])
    if table.separate or len(rows) <= most:
        return rows
    extremes = rows[:0]
    for part in slices(len(rows), chunk_length(table.shape[1], None)):
        candidates = np.append(extremes, rows[part])
        block = to_host(table.matrix[candidates])
        ends = np.array([np.fmin.reduce(block), np.fmax.reduce(block)])
        extremes = np.unique(candidates[(block == ends[:, None]).argmax(axis=1)])
    return np.union1d(rows[random_subset(len(rows), most)], extremes)


def _columns_to_bin(table: Table) -> int:
    """How many columns share the bins; 0 for sparse rows, pixels or a wide table.

    There a column says little that the others do not, and bins would only add weights.
    A few measurements beside many dummies are a table like any other.
    """
    n_rows, n_columns = table.shape
    if sparse.issparse(table.matrix):
        return 0
    if n_columns < _FEWEST_PIXELS:
        return n_columns
    table = table[random_subset(n_rows, max(COPIED_VALUES // n_columns, FEW_VALUES))]
    others = [j for j, c in enumerate(table.separate or []) if c.content != "number"]
    some = to_host(table.numbers(others))
    low, high = np.fmin.reduce(some), np.fmax.reduce(some)
    n_measured = np.count_nonzero(((low < some) & (some < high)).any(axis=0))
    if 0 < n_measured < min(n_columns / 2, WIDE):
        return int(n_measured)
    are_pixels = not others and 2 * full_range(low, high).sum() > n_columns
    return 0 if are_pixels or n_columns >= WIDE else n_columns


def _stays_as_it_is(table: Table, choice: ColumnChoice, listed: Array) -> bool:
    if sparse.issparse(table.matrix) and choice.whole_table:
        raise TypeError("A model of a whole table takes no sparse X. Pass X.toarray().")
    if not sparse.issparse(table.matrix):
        return choice.n_bins is None and not (listed.any() or choice.whole_table)
    if listed.any() or isinstance(choice.n_bins, int):
        name = "categorical_features" if listed.any() else "n_bins"
        raise ValueError(
            f"{name} would give every zero of a sparse X a unit. Pass X.toarray(), or "
            f"leave {name} at its default."
        )
    return True


def _empty_coding(
    column: Column, choice: ColumnChoice, listed: bool, streaming: bool
) -> Coding:
    if listed or column.has_categorical_dtype:
        return Category(column.content)
    column = column.with_dates_read
    if column.content == "text":
        return Category(column.content)
    if choice.whole_table:
        return Intervals(column.content)
    if choice.n_bins is None:
        return Number(column.content)
    # A stream's later rows may have more values than its first.
    if streaming or len(np.unique(column.numbers[~column.missing])) > 2:
        return Binned(column.content)
    return Number(column.content, two_valued=True)
