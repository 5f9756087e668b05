"""All that stands between a user's table and a model's visible units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._devices import on_device, place, to_host
from .._kernels.random import Generator
from .._typing import Array, Matrix
from .blanks import stand_ins
from .encoding import ColumnChoice, Encoding, learn_encoding
from .frames import as_rows, schema_of
from .matrices import map_values
from .missing import has_missing
from .outliers import confined, tame_ranges
from .rows import Rows
from .tables import Table


@dataclass(frozen=True)
class Reader:
    """Without an ``encoding``, each column is one unit.

    ``low`` and ``high`` are each unit's range in training, and ``stand_ins`` what takes
    the place of its blanks. Rows go back as a frame of ``schema``. ``choice`` is the
    two parameters that all this was learned by.
    """

    choice: tuple[Any, Any] = ("auto", None)
    encoding: Encoding | None = None
    low: Array | None = None
    high: Array | None = None
    stand_ins: Array | None = None
    schema: dict[str, Any] | None = None

    def read(self, table: Table, *, tame: bool = True) -> Matrix:
        """The units; a model that scores rows must see the wild values as they are."""
        X = self.encoding.encode(table) if self.encoding else table.numbers()
        return self.prepared(X, tame=tame)

    def prepared(self, X: Matrix, *, tame: bool = True) -> Matrix:
        if tame and self.low is not None and self.high is not None:
            X = confined(X, self.low, self.high)
        if self.stand_ins is None or not has_missing(X):
            return X
        return map_values(X, _filled, self.stand_ins)

    def rows(self, units: Array, rng: Generator | None) -> Any:
        """The table for these states, or without ``rng`` for these means."""
        if not (self.encoding or self.schema):
            return units
        values = to_host(units).astype(np.float64)
        columns = self.encoding.decode(values, rng) if self.encoding else list(values.T)
        rows = as_rows(self.schema, columns)
        if self.schema or rows.dtype == object:
            return rows
        return (
            place(rows.astype(units.dtype), units)
            if on_device(units)
            else rows.astype(units.dtype)
        )


@dataclass(frozen=True)
class Purpose:
    """What an estimator asks of its reader, beside the user's choice.

    Every reader returns frames for a table with more than numbers; some always do.
    """

    supervised: bool = False
    learns_from_blanks: bool = False
    returns_frames: bool = False
    streaming: bool = False


def learn_reader(
    table: Table,
    labels: Array,
    weights: Array,
    choice: ColumnChoice,
    purpose: Purpose,
    previous: Reader | None,
) -> tuple[Reader, Rows]:
    """A reader that starts from this table or goes on with it, and its rows."""
    chosen, encoding = (choice.categorical_features, choice.n_bins), None
    if previous:
        _require_same_choice(previous.choice, chosen)
    if not previous or previous.encoding:
        kept = np.flatnonzero(weights > 0)
        known = labels[kept] if purpose.supervised else None
        earlier = previous.encoding if previous else None
        encoding = learn_encoding(
            table, choice, kept, known, earlier, streaming=purpose.streaming
        )
    schema = previous.schema if previous else _schema(table, purpose)
    X = Reader(encoding=encoding).read(table)
    rows = Rows.with_positive_weight(
        X, labels, weights, encoding.layout() if encoding else None
    )
    reader = replace(previous or Reader(chosen), encoding=encoding, schema=schema)
    # A model of the first stored format does not know the range of its earlier rows.
    if not previous or previous.low is not None:
        reader = _with_ranges(reader, rows, previous)
    statistics = rows.statistics
    if reader.low is not None and np.any(
        (statistics.minimum < reader.low) | (statistics.maximum > reader.high)
    ):
        rows = rows.with_inputs(replace(reader, stand_ins=None).prepared(X))
    if purpose.learns_from_blanks and not (previous or purpose.streaming):
        reader = replace(reader, stand_ins=stand_ins(rows.labelled()))
    return reader, rows.with_inputs(reader.prepared(rows.X, tame=False))


def _filled(values: Array, stand_ins: Array) -> Array:
    return np.where(np.isnan(values), stand_ins, values)


def _require_same_choice(before: Any, now: Any) -> None:
    for name, old, new in zip(
        ["categorical_features", "n_bins"], before, now, strict=True
    ):
        if old != new:
            raise ValueError(
                f"{name} is {new!r}, but the model to continue has {old!r}."
            )


def _schema(table: Table, purpose: Purpose) -> dict[str, Any] | None:
    mixed = any(cells.content != "number" for cells in table.cells or [])
    wanted = table.frame is not None and (mixed or purpose.returns_frames)
    return schema_of(table.frame) if wanted else None


def _with_ranges(reader: Reader, rows: Rows, previous: Reader | None) -> Reader:
    """A column without any value so far has no range, and so no wild values."""
    ends = np.where(rows.statistics.observed > 0, tame_ranges(rows), np.nan)
    if previous and previous.low is not None and previous.high is not None:
        before = np.column_stack([[previous.low, previous.high], [np.nan] * 2])
        sources = np.arange(ends.shape[1])
        if reader.encoding and previous.encoding:
            sources = reader.encoding.sources(previous.encoding)
        ends = np.array(
            [np.fmin(ends[0], before[0, sources]), np.fmax(ends[1], before[1, sources])]
        )
    return replace(reader, low=ends[0], high=ends[1])
