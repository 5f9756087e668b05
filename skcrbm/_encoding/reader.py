"""All that stands between a user's table and a model's visible units."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from .._devices import on_device, place, to_host
from .._forecast.later_rows import Forecast, LaterRows
from .._frames.schema import Schema, as_rows
from .._frames.tables import Table
from .._kernels.random import Generator
from .._rows.matrices import map_values
from .._rows.missing import has_missing
from .._typing import Array, Matrix
from .._whole_table.consistency import Consistency
from .._whole_table.relation_search import Order
from .compression import Maps, compress, expand, log_slopes, map_units
from .conditional_means import ConditionalMeans
from .derived import Derived
from .encoding import Encoding
from .misreading import warn_of_unknown_levels


@dataclass(frozen=True)
class Reader:
    """Turns a table into units and back. With no ``encoding``, a column is one unit.

    ``low`` and ``high`` are each unit's range in training, or NaN if it had no value.
    ``maps`` compress far values, and ``fill_values`` then replace missing ones. Rows go
    back as a table of ``schema``. ``choice`` has the estimator's two parameters,
    and ``n_bins`` what the second came to. The encoding also has the ``derived``
    columns. A ``forecast`` serves the rows that lie late in the ``time_column``.
    A predictor's ``conditional_means`` fill numbers that training never saw missing.
    The rows of a whole table keep the ``orders``.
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
    conditional_means: ConditionalMeans | None = None
    orders: list[Order] = field(default_factory=list)

    @property
    def consistency(self) -> Consistency:
        """The rules between the columns of a whole table."""
        assert self.encoding
        return Consistency(self.encoding.codings, self.derived, self.orders)

    def read(self, table: Table) -> Matrix:
        """The units of new rows, for a model that sums missing values out."""
        return self._read(table, dense_row=False)[0]

    def read_dated(
        self, table: Table, *, dense_row: bool = True
    ) -> tuple[Matrix, LaterRows | None]:
        """The units to predict from, and the forecast if any row is a later one."""
        units, later = self._read(table, dense_row)
        if self.conditional_means:
            units = self.conditional_means.filled(units)
        return units, later

    def _read(self, table: Table, dense_row: bool) -> tuple[Matrix, LaterRows | None]:
        if not self.encoding:
            return self.units(table), None
        # A column with words is meant to get new values.
        warn_of_unknown_levels(self.encoding, table, but=self.derived.sources)
        if dense_row and table.shape[0] == 1 and not on_device(table.matrix):
            units = self.final(self.encoding.encode_row(self.derived.extended(table)))
        else:
            units = self.units(table)
        forecast = self.forecast
        dates = self.dates(table) if forecast else None
        if not forecast or dates is None or not (later := forecast.later_rows(dates)):
            return units, None
        units = with_date_units(units, forecast.places, forecast.recent, later.mask)
        return units, later

    def dates(self, table: Table) -> Array | None:
        """Each row's date in any time column."""
        if self.time_column is None or not self.encoding:
            return None
        coding = self.encoding.codings[self.time_column]
        return coding.read(table.columns[self.time_column]).numbers

    def units(self, table: Table) -> Matrix:
        return self.final(self.uncompressed(table))

    def final(self, uncompressed: Matrix) -> Matrix:
        return self.filled(map_units(uncompressed, self.maps, compress))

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
            if self.encoding.infers:
                bounds = self.consistency.bounds(len(values))
                if rng:
                    self.consistency.draw_together(decoded, bounds, rng)
                else:
                    self.consistency.average_together(decoded, bounds, values)
                self.consistency.force_orders(decoded, bounds)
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


def with_date_units(
    X: Matrix, places: Array, units: Array, rows: Array | None = None
) -> Matrix:
    """X, sparse, with these ``units`` at ``places``, in the masked rows or in all."""
    rows = np.ones(X.shape[0], bool) if rows is None else rows
    X = sparse.csr_array(X, copy=True)
    X.data[np.isin(X.indices, places) & np.repeat(rows, np.diff(X.indptr))] = 0
    row = np.zeros((1, X.shape[1]), X.dtype)
    row[0, places] = units
    X += sparse.csr_array(rows[:, None].astype(X.dtype)) @ sparse.csr_array(row)
    return X.sorted_indices()


def _filled(values: Array, fill_values: Array) -> Array:
    return np.where(np.isnan(values), fill_values, values)
