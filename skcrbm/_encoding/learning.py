"""Learning from the training rows how to read a table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

import numpy as np
from scipy import sparse

from .._forecast.time_column import date_columns, stretches, time_column
from .._frames.cells import UNKNOWN, content_and_value
from .._frames.clocks import WEEK
from .._frames.column import Column
from .._frames.schema import ColumnType, Schema, column_types, opened_type, stored_type
from .._frames.tables import Table
from .._rows.rows import Rows
from .._typing import Array
from .._whole_table.relation_search import learn_orders, learn_relations
from .calendar import Calendar
from .codings.category import FEW_VALUES, Category
from .compression import compress, learn_maps, map_units
from .conditional_means import learn_conditional_means
from .derived import Derivation, Derived
from .encoding import ColumnChoice, Encoding, encodes_in_memory, learn_encoding
from .evidence import Evidence
from .fill_values import learn_fill_values
from .misreading import warn_if_misread
from .reader import Reader
from .words import LearnedWords, Words, learn_words


@dataclass(frozen=True)
class Purpose:
    """What an estimator asks of its reader, beside the user's choice.

    A predictor derives inputs from the columns that are not ``constrained``. It gives
    the ``folds`` of some rows, by which the scores of words are learned.
    """

    supervised: bool
    learns_fill_values: bool
    streaming: bool
    constrained: Array | None
    folds: Callable[[Rows], Array]


def learn_reader(
    table: Table,
    given: Rows,
    evidence: Evidence,
    choice: ColumnChoice,
    purpose: Purpose,
    previous: Reader | None,
) -> tuple[Reader, Rows]:
    """A new reader, or the ``previous`` one updated; and the table's training rows.

    ``given`` has the labels and groups of all rows.
    """
    weights = evidence.weights
    earlier = _to_continue(previous, choice)
    n_rows = np.inf if purpose.streaming else int(np.count_nonzero(weights))
    choice = choice.resolved(
        table, n_rows, None if previous is None else previous.n_bins is not None
    )
    listed = choice.listed(table)
    reader = replace(earlier, time_column=None, forecast=None, conditional_means=None)
    reader = replace(reader, n_bins=choice.n_bins)
    texts: dict[int, LearnedWords] = {}
    if purpose.constrained is not None and not purpose.streaming:
        dates = date_columns(table, listed | purpose.constrained)
        dates = {j: column[weights > 0] for j, column in dates.items()}
        ordering = time_column(choice.time_column, table, dates)
        rows = replace(given, weights=weights).where(weights > 0)
        if rows.groups is None and ordering is not None:
            rows = replace(rows, groups=stretches(dates[ordering].numbers))
        rows = evidence.without_heavy_rows(rows).labelled()
        derived, texts = _derive(table, dates, rows, purpose, previous)
        reader = replace(reader, derived=derived, time_column=ordering)
    if choice.whole_table:
        reader = _with_rules(
            reader, table, listed, weights > 0, not (previous or purpose.streaming)
        )
    extended = reader.derived.extended(
        table, {j: own.to_train_on for j, own in texts.items()}
    )
    if not previous or previous.encoding:
        encoding = learn_encoding(
            extended,
            choice,
            listed,
            evidence,
            earlier.encoding,
            streaming=purpose.streaming,
            ordered=_ordered_categories(table, purpose.constrained),
        )
        reader = replace(reader, encoding=encoding)
        _warn_of_columns(table, reader, earlier, listed, purpose.streaming)
    encoding = reader.encoding
    X = encoding.encode(extended) if encoding else table.numbers()
    layout = encoding.layout() if encoding else None
    rows = Rows.with_positive_weight(X, given.labels, weights, layout)
    if earlier.schema or not previous:
        schema = _schema(table, encoding, purpose.supervised, earlier.schema)
        reader = replace(reader, schema=schema)
    # A model stored in format 1 does not know the range of its earlier rows.
    if not previous or previous.low is not None:
        reader = _with_ranges(reader, earlier.encoding, rows)
    rows = rows.with_inputs(map_units(X, reader.maps, compress))
    if purpose.learns_fill_values and not (previous or purpose.streaming):
        reader = replace(reader, fill_values=learn_fill_values(rows.labelled()))
    rows = rows.with_inputs(reader.filled(rows.X))
    if encoding and purpose.constrained is not None and not purpose.streaming:
        # Through a filled column, a constrained one could move a prediction either way.
        left_out = purpose.constrained[reader.unit_columns(table.shape[1])]
        found = learn_conditional_means(rows, left_out)
        reader = replace(reader, conditional_means=found)
    if not (texts and encoding):
        return reader, rows
    extended = reader.derived.extended(table, {j: t.scores for j, t in texts.items()})
    return reader, rows.changed(as_predicted=reader.final(encoding.encode(extended)))


def _to_continue(previous: Reader | None, choice: ColumnChoice) -> Reader:
    chosen = choice.categorical_features, choice.n_bins
    earlier = previous or Reader(chosen)
    names = "categorical_features", "n_bins"
    for name, old, new in zip(names, earlier.choice, chosen, strict=True):
        if old != new:
            raise ValueError(
                f"{name} is {new!r}, but the model to continue has {old!r}."
            )
    return earlier


def _ordered_categories(table: Table, constrained: Array | None) -> dict[int, Category]:
    """Empty codings for the constrained columns whose dtype orders their levels."""
    found = {}
    if constrained is not None and constrained.any():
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


def _derive(
    table: Table,
    dates: dict[int, Column],
    rows: Rows,
    purpose: Purpose,
    previous: Reader | None,
) -> tuple[Derived, dict[int, LearnedWords]]:
    """The derivations, and by their sources those that are words.

    A model that is continued keeps its inputs, and learns their words anew.
    """
    found: dict[int, Derivation] = {}
    constrained = np.asarray(purpose.constrained)
    if previous:
        found = {each.source: each for each in previous.derived.derivations}
        texts = [j for j, each in found.items() if isinstance(each, Words)]
    else:
        calendars = filter(None, starmap(Calendar.of, dates.items()))
        found = {calendar.source: calendar for calendar in calendars}
        texts = [
            j
            for j, column in enumerate(table.separate or [])
            if column.with_dates_read.content == "text" and not constrained[j]
        ]
    learned = {}
    for j in texts:
        column = table.columns[j]
        own = learn_words(j, column, rows, purpose.folds, is_required=j in found)
        if own and own.words.suffixes == found.get(j, own.words).suffixes:
            found[j] = own.words
            learned[j] = own
    return Derived(list(found.values())), learned


def _with_rules(
    reader: Reader, table: Table, listed: Array, rows: Array, is_first: bool
) -> Reader:
    """Find a whole table's calendars, relations and orders. That needs all its rows.

    A model that is continued keeps them, but for the orders that these rows break.
    """
    if sparse.issparse(table.matrix) or not encodes_in_memory(table):
        return reader
    numbers = {
        j: column.with_dates_read[rows]
        for j, column in enumerate(table.columns)
        if not (listed[j] or column.has_categorical_dtype)
        and column.with_dates_read.content != "text"
    }
    if not is_first:
        kept = [
            (low, high, is_strict)
            for low, high, is_strict in reader.orders
            if {low, high} <= numbers.keys()
            and not (numbers[low].numbers > numbers[high].numbers).any()
        ]
        return replace(reader, orders=kept)
    # The bins of a date follow the seasons by themselves.
    calendars = (
        Calendar.of(j, column, longest=WEEK)
        for j, column in numbers.items()
        if column.content == "datetime"
    )
    derived = Derived([*filter(None, calendars), *learn_relations(numbers)])
    return replace(reader, derived=derived, orders=learn_orders(numbers))


def _warn_of_columns(
    table: Table, reader: Reader, earlier: Reader, listed: Array, streaming: bool
) -> None:
    before = earlier.encoding.categories if earlier.encoding else {}
    for j, category in reader.encoding.categories.items() if reader.encoding else ():
        if j < len(listed):  # The others are derived.
            column = table.columns[j]
            warn_if_misread(
                category,
                before.get(j),
                column,
                is_declared=listed[j] or column.has_categorical_dtype,
                has_words=j in reader.derived.sources,
                streaming=streaming,
            )


def _with_ranges(reader: Reader, before: Encoding | None, rows: Rows) -> Reader:
    """Update the ranges and maps by these rows. They were for the units ``before``."""
    statistics = rows.statistics
    sources = np.arange(len(statistics.mean))
    if reader.encoding and before:
        sources = reader.encoding.sources(before)

    def carried_over(by_unit: Array | None) -> Array:
        if by_unit is None:
            return np.full(len(sources), np.nan)
        return np.append(by_unit, np.nan)[sources]

    low = carried_over(reader.low)
    high = carried_over(reader.high)
    maps = {int(np.argmax(sources == unit)): m for unit, m in reader.maps.items()}
    if reader.fill_values is not None:
        reader = replace(reader, fill_values=carried_over(reader.fill_values))
    seen = statistics.observed > 0
    return replace(
        reader,
        low=np.fmin(low, np.where(seen, statistics.minimum, np.nan)),
        high=np.fmax(high, np.where(seen, statistics.maximum, np.nan)),
        maps=learn_maps(rows, maps, low, high),
    )


def _schema(
    table: Table, encoding: Encoding | None, supervised: bool, earlier: Schema | None
) -> Schema | None:
    kinds = column_types(table)
    if kinds is None or (earlier and earlier[0]["library"] != kinds[0].library):
        return earlier
    schema = []
    for j, kind in enumerate(kinds):
        if earlier:
            kind = _widened(opened_type(earlier[j]), kind)
        if encoding and kind.categories:
            kind = _without_identifiers(kind, encoding.codings[j], supervised)
        schema.append(stored_type(kind))
    return schema


def _widened(old: ColumnType, new: ColumnType) -> ColumnType:
    """A stream's column keeps its first type, but may gain categories or fractions."""
    if old.categories is not None and new.categories is not None:
        if set(old.categories) <= set(new.categories):
            return new
        return replace(
            old, categories=[*dict.fromkeys(old.categories + new.categories)]
        )
    gains_fractions = old.cell[0] in ("bool", "int") and new.cell[0] == "float"
    is_outgrown = old.cell == UNKNOWN or (gains_fractions and old.categories is None)
    return replace(new, name=old.name) if is_outgrown else old


def _without_identifiers(kind: ColumnType, coding: Any, supervised: bool) -> ColumnType:
    """Drop from a column's type the categories that the model does not hold.

    A model of the rows also keeps a few unused ones, so that its draws have the same
    dtype. Many would be the identifiers of rows that it never saw.
    """
    categories = kind.categories or []
    held = set(coding.values if isinstance(coding, Category) else ())
    kept = [cell for cell in categories if content_and_value(cell)[1] in held]
    dropped_some = isinstance(coding, Category) and coding.n_pooled and not coding.rare
    few_unused = len(categories) - len(kept) <= max(len(kept), FEW_VALUES)
    keeps_all = few_unused and not (supervised or dropped_some)
    return kind if keeps_all else replace(kind, categories=kept)
