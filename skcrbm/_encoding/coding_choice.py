"""Which coding each column gets, and the rows from which it learns."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._frames.cells import content_and_value
from .._frames.column import Column
from .._frames.schema import column_types
from .._frames.tables import Table
from .._kernels.elementary import slices
from .._kernels.random import random_subset
from .._rows.matrices import (
    MOST_DERIVED_BYTES,
    chunk_length,
    fits_in_memory,
    read_block,
)
from .._typing import Array
from .codings.base import Coding, Rules
from .codings.binned import Binned
from .codings.category import FEW_VALUES, Category
from .codings.intervals import Intervals
from .codings.number import Number
from .column_choice import ColumnChoice
from .step import TrainingTable

# A cell becomes two entries of a value and an index, and their copies take as much.
_BYTES_TO_A_CELL = 48
# The most bins of a whole table's derived column, which only refines the user's. Each
# hour of the day still has its own.
_MOST_DERIVED_BINS = 24
# A predictor's date has this many bins for each of a number's. A level can jump from
# one day to the next, and a jump inside a bin is noise that stops the training early.
_DATE_BINS_FOR_EACH = 3
# With fewer rows, the further bins of a monthly series would take up its seasons.
_ROWS_TO_A_DATE_BIN = 10
# The most falling pairs of rows for each rising one, in a column that rises with a
# date. Some dates are mistyped, and some rows are entered late.
_MOST_FALLING = 0.05


def encodes_in_memory(table: Table) -> bool:
    size = _BYTES_TO_A_CELL * math.prod(table.shape)
    return bool(table.separate) or fits_in_memory(size)


def learn_codings(data: TrainingTable, previous: Sequence[Coding]) -> list[Coding]:
    """Learn a coding for each column, or update the ``previous`` ones.

    The list is empty if each column stays one unit as it is.
    """
    table = data.extended
    choice = data.request.choice
    streaming = data.request.streaming
    listed = data.listed
    evidence = data.evidence
    fixed: dict[int, Coding] = dict(
        _ordered_categories(data.table, data.request.constrained)
    )
    for j in np.flatnonzero(data.unbinned).tolist():
        fixed[len(listed) + j] = Number("number", two_valued=True)
    if not previous and not table.separate and _stays_as_it_is(table, choice, listed):
        return []
    rows = _rows_to_learn_from(table, data.rows.index)
    columns = table[rows].columns
    codings = []
    for j, column in enumerate(columns):
        earlier = previous[j] if previous else None
        if earlier is None or earlier.is_empty:
            # A column that was all missing has only now shown what it holds.
            empty = fixed.get(j) or _empty_coding(
                column, choice, any(listed[j : j + 1]), streaming
            )
            earlier = replace(empty, n_missing=earlier.n_missing if earlier else 0)
        codings.append(earlier)
    plain = all(coding.is_plain_number for coding in codings)
    may_show_text = streaming and any(column.missing.all() for column in columns)
    if plain and not (previous or may_show_text):
        return []
    distinct = None if evidence.distinct is None else evidence.distinct[rows]
    rules = Rules(
        choice.n_bins,
        evidence.row_counts[rows],
        distinct,
        streaming,
        choice.whole_table,
    )
    rising = _rising_with_a_date(columns[: len(listed)]) if choice.whole_table else []

    def rules_of(j: int) -> Rules:
        if choice.whole_table and j >= len(listed):
            return replace(rules, n_bins=min(choice.n_bins, _MOST_DERIVED_BINS))
        if data.request.predicts and choice.n_bins and codings[j].content == "datetime":
            n_bins = min(
                _DATE_BINS_FOR_EACH * choice.n_bins, len(rows) // _ROWS_TO_A_DATE_BIN
            )
            return replace(rules, n_bins=max(n_bins, choice.n_bins))
        return replace(rules, rises_with_date=j in rising)

    return [coding.updated(columns[j], rules_of(j)) for j, coding in enumerate(codings)]


def _rising_with_a_date(columns: Sequence[Column]) -> set[int]:
    """The numbers that are larger on the later date, in nearly all pairs of rows."""
    read = [column.with_dates_read for column in columns]
    dates = [column.numbers for column in read if column.content == "datetime"]
    others = np.random.default_rng(0).permutation(len(read[0]) if dates else 0)
    rising = set()
    for j, column in enumerate(read):
        for own in dates if column.content == "number" else ():
            orders = np.sign(own - own[others]) * np.sign(
                column.numbers - column.numbers[others]
            )
            n_rising = (orders > 0).sum()
            if (
                n_rising >= FEW_VALUES
                and (orders < 0).sum() <= _MOST_FALLING * n_rising
            ):
                rising.add(j)
    return rising


def _rows_to_learn_from(table: Table, rows: Array) -> Array:
    """All ``rows``; but of a large array, a sample and the rows with its extremes."""
    most = MOST_DERIVED_BYTES // (_BYTES_TO_A_CELL * table.shape[1])
    if table.separate or len(rows) <= most:
        return rows
    extremes = rows[:0]
    for part in slices(len(rows), chunk_length(table.shape[1], None)):
        candidates = np.append(extremes, rows[part])
        block = read_block(table.matrix, candidates)
        ends = np.array([np.fmin.reduce(block), np.fmax.reduce(block)])
        extremes = np.unique(candidates[(block == ends[:, None]).argmax(axis=1)])
    return np.union1d(rows[random_subset(len(rows), most)], extremes)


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


def _ordered_categories(table: Table, constrained: Array) -> dict[int, Category]:
    """Empty codings for the constrained columns whose dtype orders their levels."""
    found = {}
    if constrained.any():
        for j, kind in enumerate(column_types(table) or []):
            # The order of a polars Enum is that of its categories.
            if (
                constrained[j]
                and kind.categories
                and (kind.ordered or kind.library == "polars")
            ):
                levels = [content_and_value(cell)[1] for cell in kind.categories]
                content = table.columns[j].content
                found[j] = Category(
                    content, 0, levels, [0] * len(levels), is_ordered=True
                )
    return found
