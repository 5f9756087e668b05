"""A user's own table with its missing values filled in, or with them put back."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._rows.matrices import in_memory, map_values
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .cells import UNKNOWN, content_and_value
from .schema import ColumnType, Schema, as_dtype, column_types, has_text, opened_type
from .tables import Table


def is_marker(missing_values: Any) -> bool:
    """Whether it is an ordinary value that stands for a missing one."""
    return isinstance(missing_values, str | Real) and missing_values == missing_values


def with_missing_for(table: Table, marker: Any) -> Table:
    """The table with a missing value in place of each cell that equals ``marker``."""
    is_missing = not np.ndim(marker) and content_and_value(marker)[0] is None
    if not (is_missing or is_marker(marker)):
        raise TypeError(
            f"missing_values must be a number, a string or None, got {marker!r}."
        )
    if is_missing or (isinstance(marker, str) and not table.separate):
        return table
    if table.separate:
        return replace(table, separate=[c.without(marker) for c in table.separate])
    if marker == 0 and sparse.issparse(table.matrix):
        raise ValueError("Sparse input cannot have missing_values=0; make it dense.")
    matrix = map_values(table.matrix, lambda x: np.where(x == marker, np.nan, x))
    return replace(table, matrix=matrix)


def incomplete_columns(table: Table) -> list[int]:
    if table.separate:
        return [j for j, column in enumerate(table.separate) if column.missing.any()]
    ones = np.ones(table.shape[0], np.intp)
    observed = Rows.with_positive_weight(table.matrix, ones, ones).statistics.observed
    return np.flatnonzero(observed < 1).tolist()


def missing_flags(table: Table, columns: list[int]) -> Matrix:
    """Where these columns have missing values; sparse if the table is."""
    if table.separate:
        return np.column_stack([table.separate[j].missing for j in columns])
    values = in_memory(table.matrix)[:, np.array(columns)]
    return values != values


def filled_in(
    table: Table, schema: Schema | None, masks: Sequence[Array], values: Sequence[Array]
) -> Any:
    """A copy of the user's table, with each column's ``values`` under its mask.

    ``schema`` is that of ``fit``. Only a column that cannot hold its values changes
    its type.
    """
    own = column_types(table)
    if own is None:
        columns = [column.numbers for column in table.columns]
        dtype = object if any(map(has_text, values)) else table.dtype
        array = np.column_stack(columns).astype(dtype)
        for j, (mask, new) in enumerate(zip(masks, values, strict=True)):
            array[mask, j] = new
        return array
    out: Any = table.frame if table.array is None else table.array.astype(object)
    if own[0].library == "pandas":
        out = out.copy()
    for j, (kind, mask, new) in enumerate(zip(own, masks, values, strict=True)):
        if not mask.any():
            continue
        if schema:
            kind = _type_to_fill(kind, opened_type(schema[j]), bool(mask.all()))
        if kind.library == "numpy":
            out[mask, j] = kind.cells(new)
            continue
        old = nw.from_native(out)[:, j]
        cells = np.fromiter(old.to_list(), object, len(mask))
        cells[mask] = kind.cells(new)
        series = kind.series(cells)
        if kind.library == "pandas":
            out.isetitem(j, series.set_axis(out.index))
        elif kind.library == "polars":
            if series.dtype.is_temporal() and not mask.all():
                series = old.to_native().fill_null(series)  # Objects lose nanoseconds.
            out = out.with_columns(series.alias(kind.name))
        else:
            out = out.set_column(j, out.field(j).with_type(series.type), series)
    return out if table.array is None else as_dtype(out, table.array.dtype.str)


def _type_to_fill(own: ColumnType, fitted: ColumnType, empty: bool) -> ColumnType:
    """The type from ``fit``, where a batch's column is ``empty`` or holds objects."""
    if fitted.cell == UNKNOWN or own.categories is not None:
        return own
    own = replace(own, has_wall_times=fitted.has_wall_times)
    if fitted.cell[0] == "date text" and own.cell[0] in ("str", "date text"):
        return replace(
            own, cell=fitted.cell
        )  # A batch may not show where its days stand.
    if empty and fitted.library == own.library:
        return replace(fitted, name=own.name)
    if own.library == "numpy" or str(own.dtype) == "object":
        return replace(own, cell=fitted.cell)
    return replace(own, dtype=None, cell=fitted.cell) if empty else own


def rearranged(table: Any, kept: Array, flags: Matrix | None, names: Any) -> Any:
    """A copy of a table's ``kept`` columns, and then any ``flags`` of these names."""
    if nw.dependencies.is_into_dataframe(table):
        frame = nw.from_native(table, eager_only=True)
        width = frame.shape[1]
        for name, own in zip(names, [] if flags is None else flags.T, strict=True):
            series = nw.new_series(name, own, backend=frame.implementation)
            frame = frame.with_columns(series)
        return frame[:, [*kept.tolist(), *range(width, frame.shape[1])]].to_native()
    table = table[:, kept]
    if flags is None:
        return table
    if sparse.issparse(table):
        return sparse.hstack([table, flags], "csr")
    if table.dtype.kind in "USMm":  # These cannot hold flags.
        table = table.astype(object)
    return np.concatenate([table, flags], axis=1)


def array_with_missing(
    rows: Any, n_columns: int, kept: list[int], indicated: list[int], marker: Any
) -> Array:
    """Put missing values back into the ``kept`` columns, where later flags say so."""
    rows = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
    numeric = rows.dtype.kind in "biuf" and not isinstance(marker, str)
    dtype = np.promote_types(rows.dtype, np.float32) if numeric else object
    missing = np.nan if marker is None else marker
    out = np.full((len(rows), n_columns), missing, dtype)
    out[:, kept] = rows[:, : len(kept)]
    out[:, indicated] = np.where(rows[:, len(kept) :] == 1, missing, out[:, indicated])
    return out


def frame_with_missing(
    table: Any, names: list[Any], kept: list[int], indicated: list[int], marker: Any
) -> Any:
    """As ``array_with_missing``, for the columns of these ``names``."""

    def column(j: int) -> Any:
        if j not in kept:
            return nw.lit(marker, nw.Float64 if marker is None else None)
        if j not in indicated:
            return nw.nth(kept.index(j))
        observed = ~nw.nth(len(kept) + indicated.index(j)).cast(nw.Boolean)
        values = nw.when(observed).then(nw.nth(kept.index(j)))
        return values if marker is None else values.otherwise(nw.lit(marker))

    frame = nw.from_native(table, eager_only=True)
    return frame.select(column(j).alias(n) for j, n in enumerate(names)).to_native()
