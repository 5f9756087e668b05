"""From a table's columns to units, and back."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from .._checks import check_integer, check_option
from .._devices import on_device, place
from .._kernels.random import Generator
from .._models.layout import Layout
from .._typing import Array, Matrix
from .cells import Cells, parsed
from .columns.base import MEAN, Coding, Rules
from .columns.binned import Binned
from .columns.category import WIDE, Category
from .columns.number import Number
from .knots import auto_bins, auto_intervals, jumps
from .matrices import LazyMatrix, fits_in_memory
from .tables import Table

_MOST_BINS = 10_000
_MANY_ROWS = 10**6
# An array may be on disk, so its columns are learned from a sample of this many cells.
_SAMPLED_CELLS = 2**23
# Two entries, each with its value and its index, and as much again on the way.
_BYTES_TO_A_CELL = 48
_FEWEST_NUMERALS, _NUMERAL_SHARE = 20, 0.9


@dataclass(frozen=True)
class ColumnChoice:
    """An estimator's two parameters. ``number_coding`` codes every number, if given."""

    categorical_features: Any = "auto"
    n_bins: Any = None
    number_coding: type[Coding] | None = None

    @classmethod
    def checked(cls, categorical_features: Any, n_bins: Any) -> "ColumnChoice":
        """With values of built-in types."""
        if n_bins is not None and not (isinstance(n_bins, str) and n_bins == "auto"):
            n_bins = check_integer(n_bins, "n_bins", 2)
            if n_bins > _MOST_BINS:
                raise ValueError(
                    f"n_bins is {n_bins:,}, and the limit is {_MOST_BINS:,}."
                )
        given = categorical_features
        if isinstance(given, str) or not np.iterable(given):
            return cls(
                check_option(given, "categorical_features", ("auto", "from_dtype")),
                n_bins,
            )
        return cls(
            [v.item() if isinstance(v, np.generic) else v for v in given], n_bins
        )

    def listed(self, table: Table) -> Array:
        """A mask of the columns that ``categorical_features`` lists."""
        given, mask = self.categorical_features, np.zeros(table.shape[1], bool)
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
            is_index = isinstance(item, Integral) and -len(mask) <= int(item) < len(
                mask
            )
            if not (is_index or (isinstance(item, str) and item in names)):
                raise ValueError(
                    f"categorical_features has {item!r}, which is neither the name nor "
                    f"the index of one of the {len(mask)} columns of X."
                )
            mask[item if is_index else names.index(item)] = True
        return mask


@dataclass(frozen=True)
class Encoding:
    """If it ``infers``, a cell without a state is missing, and else at the mean."""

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
        return any(
            isinstance(c, Category) and len(c.levels) >= WIDE for c in self.codings
        )

    @property
    def absences(self) -> Array:
        """A mask of the units for a blank, in the columns that have had values too."""
        absent = np.zeros(self.bounds[-1], bool)
        for coding, stop in zip(self.codings, self.bounds[1:], strict=True):
            absent[stop - 1] = coding.n_blank > 0 and not coding.is_empty
        return absent

    def layout(self) -> Layout:
        return Layout.side_by_side([coding.layout() for coding in self.codings])

    def names(self, columns: Sequence[str]) -> list[str]:
        pairs = zip(self.codings, columns, strict=True)
        return [name for coding, column in pairs for name in coding.names(column)]

    def encode(self, table: Table) -> Matrix:
        """Sparse; but dense on a device, and lazy for an array too large for that."""
        if on_device(table.matrix):
            return place(self._sparse(table).toarray(), table.matrix)
        if table.cells or fits_in_memory(_BYTES_TO_A_CELL * math.prod(table.shape)):
            return self._sparse(table)
        shape, dtype = (table.shape[0], self.bounds[-1]), np.dtype(table.dtype)
        return LazyMatrix(
            shape, dtype, lambda rows: self._sparse(table[rows]).toarray()
        )

    def decode(self, units: Array, rng: Generator | None) -> list[Array]:
        pairs = zip(self.codings, self.parts, strict=True)
        return [coding.decode(units[:, part], rng) for coding, part in pairs]

    def sources(self, old: "Encoding") -> Array:
        """Each unit's place in an earlier encoding, or -1."""
        triples = zip(self.codings, old.codings, old.bounds, strict=False)
        found = [(new.sources(was), start) for new, was, start in triples]
        return np.concatenate([np.where(at < 0, -1, at + start) for at, start in found])

    def inherited(self, old: "Encoding", weights: Array) -> Array:
        triples = zip(self.codings, old.codings, old.parts, strict=True)
        return np.vstack(
            [new.inherited(was, weights[part]) for new, was, part in triples]
        )

    def _sparse(self, table: Table) -> Matrix:
        """A column's mean is one more unit at first, and is spread out at the end."""
        n_units, units, values = self.bounds[-1], [], []
        for j, (coding, cells) in enumerate(
            zip(self.codings, table.columns, strict=True)
        ):
            for own, shares in coding.encode(cells):
                units.append(np.where(own == MEAN, n_units + j, own + self.bounds[j]))
                values.append(shares)
        data, indices = (
            np.stack(values, axis=1, dtype=table.dtype),
            np.stack(units, axis=1),
        )
        stored = data != 0
        ends = np.append(0, stored.sum(axis=1).cumsum())
        parts, n_rows = (data[stored], indices[stored], ends), table.shape[0]
        if parts[1].max(initial=0) < n_units:
            return sparse.csr_array(parts, shape=(n_rows, n_units))
        X = sparse.csr_array(parts, shape=(n_rows, n_units + len(self.codings)))
        mean = np.concatenate(
            [coding.mean for coding in self.codings], dtype=table.dtype
        )
        mean *= np.nan if self.infers else 1
        means = sparse.csr_array((mean, np.arange(n_units), self.bounds))
        return (X[:, :n_units] + X[:, n_units:] @ means).sorted_indices()


def learn_encoding(
    table: Table,
    choice: ColumnChoice,
    rows: Array,
    labels: Array | None,
    previous: Encoding | None,
    *,
    streaming: bool,
) -> Encoding | None:
    """From the ``rows`` and their ``labels``; None if each column is one unit."""
    listed = choice.listed(table)
    if not previous and not table.cells and _stays_as_it_is(table, choice, listed):
        return None
    some = slice(
        None,
        None,
        1 if table.cells else math.ceil(len(rows) * table.shape[1] / _SAMPLED_CELLS),
    )
    columns = table[rows[some]].columns
    codings = [
        previous.codings[j]
        if previous and not previous.codings[j].is_empty
        else _empty_coding(cells, choice, listed[j], streaming)
        for j, cells in enumerate(columns)
    ]
    if previous:  # A column that was all blank has only now shown what it holds.
        pairs = zip(codings, previous.codings, strict=True)
        codings = [replace(new, n_blank=old.n_blank) for new, old in pairs]
    elif all(isinstance(c, Number) and c.content == "number" for c in codings):
        return None
    n_bins, found = choice.n_bins, None
    if not isinstance(n_bins, int):
        # A stream's first batch says nothing of how many rows will come.
        n_bins = auto_bins(_MANY_ROWS if streaming else len(rows), len(columns))
        if choice.number_coding:
            n_bins = auto_intervals(_MANY_ROWS if streaming else len(rows))
        binned = any(isinstance(coding, Binned) for coding in codings)
        if binned and labels is not None and not (previous or streaming):
            found = _jumps(columns, codings, labels[some])
    rules = Rules(n_bins, streaming)
    return Encoding(
        [
            coding.updated(
                columns[j], replace(rules, jumps=found[j]) if found else rules
            )
            for j, coding in enumerate(codings)
        ],
        infers=choice.number_coding is not None,
    )


def _stays_as_it_is(table: Table, choice: ColumnChoice, listed: Array) -> bool:
    if sparse.issparse(table.matrix) and choice.number_coding:
        raise TypeError("A model of a whole table takes no sparse X. Pass X.toarray().")
    if not sparse.issparse(table.matrix):
        return choice.n_bins is None and not (listed.any() or choice.number_coding)
    if listed.any() or isinstance(choice.n_bins, int):
        name = "categorical_features" if listed.any() else "n_bins"
        raise ValueError(
            f"{name} would give every zero of a sparse X a unit. Pass X.toarray(), or "
            f"leave {name} at its default."
        )
    return True


def _empty_coding(
    cells: Cells, choice: ColumnChoice, listed: bool, streaming: bool
) -> Coding:
    if cells.content == "text" and not listed:
        _warn_of_numbers_as_text(cells)
    by_dtype = (
        cells.has_categorical_dtype and choice.categorical_features == "from_dtype"
    )
    if listed or by_dtype or cells.content == "text":
        return Category(cells.content)
    if choice.number_coding:
        return choice.number_coding(cells.content)
    if choice.n_bins is None:
        return Number(cells.content)
    values = cells.numbers[~cells.blank]
    inner = values[
        (values > values.min(initial=np.inf)) & (values < values.max(initial=-np.inf))
    ]
    # A stream's later rows may have more values than its first.
    if streaming or len(inner):
        return Binned(cells.content)
    return Number(cells.content, two_valued=True)


def _jumps(
    columns: Sequence[Cells], codings: Sequence[Coding], labels: Array
) -> list[Array] | None:
    known = np.flatnonzero((labels >= 0) | (labels.dtype.kind == "f"))
    numbers = [
        coding.updated(cells, Rules(0)).encode(cells)[0][0].astype(float)
        if isinstance(coding, Category)
        else cells.numbers
        for cells, coding in zip(columns, codings, strict=True)
    ]
    return (
        jumps([values[known] for values in numbers], labels[known])
        if len(known)
        else None
    )


def _warn_of_numbers_as_text(cells: Cells) -> None:
    """Whole numbers alone may well be codes, such as postcodes."""
    levels = cells.levels or []
    if len(levels) < _FEWEST_NUMERALS:
        return
    numbers = [parsed(level) for level in levels]
    words = [level for level, n in zip(levels, numbers, strict=True) if n is None]
    if len(words) > (1 - _NUMERAL_SHARE) * len(levels):
        return
    if words or any(number and number % 1 for number in numbers):
        cause = f", because of cells such as {words[0]!r}" if words else ""
        warnings.warn(
            f"{cells.where} has numbers stored as text{cause}, so it is read as a "
            "category. Convert it, for example with pandas.to_numeric(column, "
            "errors='coerce'), or list it in categorical_features if it is one.",
            UserWarning,
            stacklevel=2,
        )
