"""All that stands between a user's table and a model's visible units."""

from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any

import numpy as np
from scipy import sparse

from .._devices import place, to_host
from .._kernels.random import Generator
from .._models.forecast import Forecast, LaterRows
from .._typing import Array, Matrix
from .calendar import Calendar
from .cells import UNKNOWN, content_and_value
from .codings.category import FEW_VALUES, Category
from .compression import Maps, compress, expand, learn_maps, log_slopes, map_units
from .derived import Derived
from .encoding import ColumnChoice, Encoding, learn_encoding
from .evidence import Evidence
from .fill_values import learn_fill_values
from .frames import ColumnType, Schema, as_rows, column_types, opened_type, stored_type
from .matrices import map_values
from .missing import has_missing
from .rows import Rows
from .tables import Table
from .timeline import date_columns, time_column


@dataclass(frozen=True)
class Reader:
    """Turns a table into units and back. With no ``encoding``, a column is one unit.

    ``low`` and ``high`` are each unit's range in training, or NaN if it had no value.
    ``maps`` compress far values, and ``fill_values`` then replace missing ones. Rows go
    back as a table of ``schema``. ``choice`` has the estimator's two parameters,
    and ``n_bins`` what the second came to. The encoding also has the ``derived``
    columns. A ``forecast`` serves the rows that lie late in the ``time_column``.
    """

    choice: tuple[Any, Any] = ("auto", None)
    encoding: Encoding | None = None
    low: Array | None = None
    high: Array | None = None
    maps: Maps = field(default_factory=dict)
    fill_values: Array | None = None
    schema: Schema | None = None
    n_bins: int | None = None
    derived: Derived = field(default_factory=Derived)
    time_column: int | None = None
    forecast: Forecast | None = None

    def read(self, table: Table) -> Matrix:
        """The units of new rows, as at prediction."""
        return self.read_dated(table)[0]

    def read_dated(self, table: Table) -> tuple[Matrix, LaterRows | None]:
        """The units, and the forecast if any row is later than those of ``fit``."""
        if not self.encoding:
            return self.units(table), None
        self.encoding.warn_of_unknown_levels(table)
        units = self.units(table)
        forecast = self.forecast
        dates = self.dates(table) if forecast else None
        if not forecast or dates is None or not (later := forecast.later_rows(dates)):
            return units, None
        part = self.encoding.parts[forecast.column]
        return with_date_units(units, part, forecast.recent, later.mask), later

    def dates(self, table: Table) -> Array | None:
        """Each row's date in any time column."""
        if self.time_column is None or not self.encoding:
            return None
        coding = self.encoding.codings[self.time_column]
        return coding.read(table.columns[self.time_column]).numbers

    def units(self, table: Table) -> Matrix:
        return self.filled(map_units(self.uncompressed(table), self.maps, compress))

    def unit_columns(self, n_columns: int) -> Array:
        """The user's column of each unit."""
        sizes = np.diff(self.encoding.bounds) if self.encoding else 1
        return np.repeat([*range(n_columns), *self.derived.sources], sizes)

    def uncompressed(self, table: Table) -> Matrix:
        """The units before any map. A column that was empty in ``fit`` stays so."""
        if self.encoding:
            return self.encoding.encode(self.derived.extended(table))
        if self.low is None or not (empty := np.isnan(self.low)).any():
            return table.numbers()
        X = table.numbers(np.flatnonzero(empty).tolist())
        return map_values(X, lambda values, gone: np.where(gone, np.nan, values), empty)

    def filled(self, X: Matrix) -> Matrix:
        if self.fill_values is None or not has_missing(X):
            return X
        return map_values(X, _filled, self.fill_values)

    def log_slopes(self, table: Table, continuous: Array) -> Array | float:
        """What takes a row's log density from the compressed units to the user's."""
        maps = {unit: knots for unit, knots in self.maps.items() if continuous[unit]}
        return log_slopes(self.uncompressed(table), maps) if maps else 0.0

    def rows(self, units: Array, rng: Generator | None) -> Any:
        """The table for these drawn states, or without ``rng`` for these means.

        Means of plain numbers stay an array, since a column of flags cannot hold them.
        """
        units = map_units(units, self.maps, expand)[:]
        if not (self.encoding or (self.schema and rng)):
            return units
        values = to_host(units).astype(np.float64)
        if self.encoding:
            decoded = self.encoding.decode(values, rng)
            columns = self.encoding.with_made_up_values(decoded)
            columns = columns[: len(columns) - len(self.derived.sources)]
        else:
            columns = list(self.within_range(values).T)
        rows = as_rows(self.schema, columns)
        if self.schema or rows.dtype == object:
            return rows
        return place(rows.astype(units.dtype), units)

    def with_constants(self, X: Matrix) -> Matrix:
        """The units, with each one that never varied in ``fit`` at its value there."""
        if self.low is None or not (self.low == self.high).any():
            return X
        constants = np.where(self.low == self.high, self.low, np.nan)
        return map_values(X, lambda values, fixed: _filled(fixed, values), constants)

    def within_range(self, units: Array) -> Array:
        if self.low is None or self.high is None:
            return units
        return np.clip(units, np.nan_to_num(self.low), np.nan_to_num(self.high))


@dataclass(frozen=True)
class Purpose:
    """What an estimator asks of its reader, beside the user's choice.

    A predictor derives inputs from the columns that are not ``constrained``.
    """

    supervised: bool = False
    learns_fill_values: bool = False
    streaming: bool = False
    constrained: Array | None = None


def learn_reader(
    table: Table,
    labels: Array,
    evidence: Evidence,
    choice: ColumnChoice,
    purpose: Purpose,
    previous: Reader | None,
) -> tuple[Reader, Rows]:
    """A new reader, or the ``previous`` one updated; and the table's training rows."""
    weights = evidence.weights
    chosen = choice.categorical_features, choice.n_bins
    earlier = previous or Reader(chosen)
    names = "categorical_features", "n_bins"
    for name, old, new in zip(names, earlier.choice, chosen, strict=True):
        if old != new:
            raise ValueError(
                f"{name} is {new!r}, but the model to continue has {old!r}."
            )
    n_rows = np.inf if purpose.streaming else int(np.count_nonzero(weights))
    choice = choice.resolved(
        table, n_rows, None if previous is None else previous.n_bins is not None
    )
    listed = choice.listed(table)
    derived = earlier.derived
    ordering = None
    if purpose.constrained is not None:
        dates = date_columns(table, listed | purpose.constrained)
        dates = {j: column[weights > 0] for j, column in dates.items()}
        if not purpose.streaming:
            ordering = time_column(choice.time_column, table, dates)
        if not (previous or purpose.streaming):
            derived = Derived(list(filter(None, starmap(Calendar.of, dates.items()))))
    own = table
    table = derived.extended(table)
    listed = np.pad(listed, (0, len(derived.sources)))
    encoding = None
    if not previous or previous.encoding:
        encoding = learn_encoding(
            table,
            choice,
            listed,
            evidence,
            earlier.encoding,
            streaming=purpose.streaming,
        )
    X = encoding.encode(table) if encoding else table.numbers()
    layout = encoding.layout() if encoding else None
    rows = Rows.with_positive_weight(X, labels, weights, layout)
    schema = earlier.schema
    if schema or not previous:
        schema = _schema(own, encoding, purpose.supervised, schema)
    reader = replace(
        earlier,
        encoding=encoding,
        schema=schema,
        n_bins=choice.n_bins,
        derived=derived,
        time_column=ordering,
        forecast=None,
    )
    # A model stored in format 1 does not know the range of its earlier rows.
    if not previous or previous.low is not None:
        reader = _with_ranges(reader, earlier.encoding, rows)
    rows = rows.with_inputs(map_units(X, reader.maps, compress))
    if purpose.learns_fill_values and not (previous or purpose.streaming):
        reader = replace(reader, fill_values=learn_fill_values(rows.labelled()))
    return reader, rows.with_inputs(reader.filled(rows.X))


def with_date_units(
    X: Matrix, part: slice, units: Array, rows: Array | None = None
) -> Matrix:
    """Sparse X with these ``units`` in one ``part``, in the masked rows or in all."""
    rows = np.ones(X.shape[0], bool) if rows is None else rows
    X = X.copy()
    in_part = (part.start <= X.indices) & (X.indices < part.stop)
    X.data[in_part & np.repeat(rows, np.diff(X.indptr))] = 0
    row = np.zeros((1, X.shape[1]), X.dtype)
    row[0, part] = units
    X += sparse.csr_array(rows[:, None].astype(X.dtype)) @ sparse.csr_array(row)
    return X.sorted_indices()


def _filled(values: Array, fill_values: Array) -> Array:
    return np.where(np.isnan(values), fill_values, values)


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
