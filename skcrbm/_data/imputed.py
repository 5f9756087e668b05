"""A user's own table with its blanks filled in, or with them put back."""

from collections.abc import Sequence
from importlib import import_module
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from .._typing import Array
from .frames import as_cells, as_series, has_text, schema_of


def is_marker(missing_values: Any) -> bool:
    """Whether it is a value that stands for a blank, and not a blank itself."""
    return isinstance(missing_values, str | Real) and missing_values == missing_values


def with_filled_blanks(
    table: Any,
    schema: dict[str, Any] | None,
    blanks: Sequence[Array],
    values: Sequence[Array],
) -> Any:
    """A copy of a frame or an array, with each column's ``values`` in its ``blanks``.

    ``schema`` is that of ``fit``. Only a column that cannot hold its values changes
    type.
    """
    own = schema_of(table) if nw.dependencies.is_into_dataframe(table) else None
    if own is None:
        array = (
            np.asarray(table) if hasattr(table, "dtype") else np.array(table, object)
        )
        plain = array.dtype.kind in "biuf" and not any(map(has_text, values))
        array = array.astype(
            (np.float32 if array.dtype == np.float32 else float) if plain else object
        )
        for j, (blank, new) in enumerate(zip(blanks, values, strict=True)):
            array[blank, j] = (
                new
                if plain or schema is None
                else np.array(as_cells(schema, j, new), object)
            )
        return array
    frame = nw.from_native(table, eager_only=True)
    for j, (series, blank, new) in enumerate(
        zip(frame.iter_columns(), blanks, values, strict=True)
    ):
        if not blank.any():
            continue
        # A column that is all blank says nothing of its type.
        typed = schema if blank.all() and schema else own
        cells = np.fromiter(series.to_list(), object, len(blank))
        cells[blank] = np.fromiter(as_cells(typed, j, new), object, len(new))
        table = _with_column(
            table,
            own,
            j,
            typed if typed["library"] == own["library"] else None,
            cells.tolist(),
        )
    return table.copy() if own["library"] == "pandas" else table


def _with_column(
    table: Any,
    own: dict[str, Any],
    column: int,
    typed: dict[str, Any] | None,
    cells: list[Any],
) -> Any:
    library, name = import_module(own["library"]), own["names"][column]
    series = (
        (library.array if own["library"] == "pyarrow" else library.Series)(cells)
        if typed is None
        else as_series(typed, column, cells)
    )
    if own["library"] == "pyarrow":
        return table.set_column(column, name, series)
    if own["library"] == "polars":
        return table.with_columns(series.alias(name))
    table = table.copy(deep=False)
    table.isetitem(column, series.set_axis(table.index))
    return table


def rearranged(table: Any, kept: Array, zeros: Array, added: dict[str, Array]) -> Any:
    """A table's ``kept`` columns, some of them as ``zeros``, and then others."""
    if isinstance(table, np.ndarray):
        table = np.column_stack([table[:, kept], *added.values()])
        table[:, kept.searchsorted(zeros)] = 0
        return table
    frame = nw.from_native(table, eager_only=True)
    names, backend = frame.columns, frame.implementation
    new = {names[j]: np.zeros(len(frame)) for j in zeros} | added
    frame = (
        frame.with_columns(
            nw.new_series(n, values, backend=backend) for n, values in new.items()
        )
        if new
        else frame
    )
    return frame[
        :, [*kept.tolist(), *range(len(names), len(names) + len(added))]
    ].to_native()


def array_with_blanks(
    rows: Any, n_columns: int, kept: list[int], indicated: list[int], marker: Any
) -> Array:
    """From the ``kept`` columns, followed by a flag for each ``indicated`` one."""
    rows = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
    numeric = rows.dtype.kind in "biuf" and not isinstance(marker, str)
    dtype = np.promote_types(rows.dtype, np.float32) if numeric else object
    out = np.full(
        (len(rows), n_columns), blank := np.nan if marker is None else marker, dtype
    )
    out[:, kept] = rows[:, : len(kept)]
    out[:, indicated] = np.where(rows[:, len(kept) :] == 1, blank, out[:, indicated])
    return out


def frame_with_blanks(
    table: Any, names: list[Any], kept: list[int], indicated: list[int], marker: Any
) -> Any:
    """As ``array_with_blanks``, for the columns of these ``names``."""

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
