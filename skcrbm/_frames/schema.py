"""Writing rows as the kind of table that ``fit`` got.

A table's *schema* has a record of built-in types for each column, so that a stored
model opens without the table's library. polars and pyarrow describe their own types,
as an empty Arrow file.
"""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from importlib import import_module
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from .._typing import Array
from .cells import (
    CellType,
    as_cell,
    cell_type,
    content_and_value,
    written_offset,
    zone_name,
)
from .column import Column
from .tables import Table

Schema: TypeAlias = list[dict[str, Any]]


@dataclass(frozen=True)
class ColumnType:
    """What it takes to write one column of a ``library``'s table.

    Of a categorical column in pandas, ``dtype`` is that of the ``categories``.
    """

    library: str
    name: Any
    dtype: Any
    cell: CellType
    categories: list[Any] | None = None
    ordered: bool = False
    #: Whether the plain values are times on a wall, and no moments.
    has_wall_times: bool = False

    def cells(self, values: Array) -> Array:
        """The user's objects for these plain values, with None in place of NaN."""
        known = {content_and_value(cell)[1]: cell for cell in self.categories or []}
        plain = (
            values - written_offset(self.cell) if self.has_wall_times else values
        ).tolist()
        cells = (known[v] if v in known else as_cell(self.cell, v) for v in plain)
        return np.fromiter(cells, object, len(values))

    def series(self, cells: Array) -> Any:
        """The library's own column. A cell that is no category becomes one more."""
        if self.categories is None:
            return self._plain_series(cells.tolist(), self.dtype)
        library = import_module(self.library)
        categories = dict.fromkeys([*self.categories, *cells])
        categories.pop(None, None)
        if self.library == "polars":
            return self._plain_series(cells.tolist(), library.Enum(list(categories)))
        code_of = {cell: code for code, cell in enumerate(categories)}
        if self.library == "pandas":
            index = self._plain_series(list(categories), self.dtype)
            dtype = library.CategoricalDtype(index, self.ordered)
            codes = [code_of.get(cell, -1) for cell in cells]
            return library.Series(library.Categorical.from_codes(codes, dtype=dtype))
        return library.DictionaryArray.from_arrays(
            self._plain_series(list(map(code_of.get, cells)), self.dtype.index_type),
            self._plain_series(list(categories), self.dtype.value_type),
            ordered=self.ordered,
        )

    def _plain_series(self, cells: list[Any], dtype: Any) -> Any:
        """A series of ``dtype`` if that holds the cells, or else of any type."""
        library = import_module(self.library)
        if self.library == "numpy":
            return np.array([np.nan if c is None else c for c in cells], object)
        if self.library == "pandas" and str(dtype) == "bool" and None in cells:
            dtype = object  # pandas would turn None into False.
        build = library.array if self.library == "pyarrow" else library.Series
        keyword = "type" if self.library == "pyarrow" else "dtype"
        for attempt in dtype, None:
            with suppress(Exception):  # Each library has its own errors for this.
                return build(cells, **{keyword: attempt})
        return build([cell if cell is None else str(cell) for cell in cells])


def column_types(table: Table) -> list[ColumnType] | None:
    """Each column's type; None for a matrix, or a frame that we cannot write."""
    if (array := table.array) is not None:
        return [
            ColumnType("numpy", j, array.dtype.str, cell_type(array[~c.missing, j]))
            for j, c in enumerate(table.columns)
        ]
    if table.frame is None or sparse.issparse(table.matrix):
        return None
    frame = nw.from_native(table.frame, eager_only=True)
    if frame.implementation.value not in ("pandas", "polars", "pyarrow"):
        return None
    return list(map(_column_type, frame.iter_columns(), table.columns))


def stored_type(kind: ColumnType) -> dict[str, Any]:
    """Categories are stored as plain values; decimals as text, to keep each digit."""
    categories = kind.categories and [
        str(cell) if isinstance(cell, Decimal) else content_and_value(cell)[1]
        for cell in kind.categories
    ]
    return vars(kind) | {"dtype": _stored_dtype(kind), "categories": categories}


def opened_type(stored: dict[str, Any]) -> ColumnType:
    kind = ColumnType(**stored)
    categories = kind.categories and [as_cell(kind.cell, v) for v in kind.categories]
    return replace(kind, dtype=_opened_dtype(kind), categories=categories)


def as_rows(schema: Schema | None, columns: Sequence[Array]) -> Any:
    """A table of this schema, or without one an array, from columns of plain values."""
    if schema is None:
        return np.column_stack([c if has_text(c) else c.astype(float) for c in columns])
    pairs = zip(map(opened_type, schema), columns, strict=True)
    series = {kind.name: kind.series(kind.cells(values)) for kind, values in pairs}
    if (library := schema[0]["library"]) == "numpy":
        return as_dtype(np.column_stack(list(series.values())), schema[0]["dtype"])
    module = import_module(library)
    return module.table(series) if library == "pyarrow" else module.DataFrame(series)


def with_index_of(source: Any, rows: Any) -> Any:
    """``rows``, with the index of ``source`` if both are pandas frames."""
    both = all(map(nw.dependencies.is_pandas_dataframe, (source, rows)))
    return rows.set_axis(source.index) if both else rows


def as_frame_like(source: Any, numbers: Array) -> Any:
    """Give ``numbers`` the library, names and index of ``source``, if it is a frame."""
    if not nw.dependencies.is_into_dataframe(source):
        return numbers
    frame = nw.from_native(source, eager_only=True)
    columns = dict(zip(frame.columns, numbers.T, strict=True))
    found = nw.from_dict(columns, backend=frame.implementation).to_native()
    return with_index_of(source, found)


def as_dtype(objects: Array, dtype: str) -> Array:
    """An array of times or strings gets its type back. No string is cut short."""
    if (kind := np.dtype(dtype).kind) in "Mm":
        return np.where(objects != objects, np.array(None), objects).astype(dtype)
    return objects.astype(kind) if kind in "US" else objects


def has_text(values: Array) -> bool:
    return values.dtype == object and any(isinstance(v, str | bytes) for v in values)


def _column_type(series: Any, column: Column) -> ColumnType:
    library = series.implementation.value
    native = series.to_native()
    dtype = native.type if library == "pyarrow" else native.dtype
    categories = None
    ordered = bool(getattr(dtype, "ordered", False))
    if library == "pyarrow" and hasattr(dtype, "index_type"):
        categories = native.combine_chunks().dictionary.to_pylist()
    elif library == "pandas" and hasattr(dtype, "categories"):
        categories = dtype.categories.tolist()
        dtype = dtype.categories.dtype
    elif library == "polars" and series.dtype == nw.Enum:
        categories = dtype.categories.to_list()
        dtype = None
    cell = cell_type(categories or _typical_cells(series, column))
    return ColumnType(library, series.name, dtype, cell, categories, ordered)


def _typical_cells(series: Any, column: Column) -> Any:
    """The cells that show a column's type: its values, or of numbers the extremes."""
    if column.levels and series.dtype == nw.String:
        return column.levels
    rows = np.flatnonzero(~column.missing)
    if column.levels is not None or not len(rows):
        return np.fromiter(series.to_list(), object, len(column))[rows]
    values = column.values[rows]
    return [series.item(int(rows[end])) for end in (values.argmin(), values.argmax())]


def _stored_dtype(kind: ColumnType) -> Any:
    """A name, or an empty Arrow file and the column's place in it."""
    dtype = kind.dtype
    if dtype is None or isinstance(dtype, str):
        return dtype
    if kind.library == "polars":
        empty = import_module("polars").DataFrame(schema={"": dtype})
        return None if dtype.is_object() else (empty.write_ipc(None).getvalue(), 0)
    if kind.library == "pyarrow" or hasattr(dtype, "pyarrow_dtype"):
        field = "", getattr(dtype, "pyarrow_dtype", dtype)
        return import_module("pyarrow").schema([field]).serialize().to_pybytes(), 0
    if getattr(dtype, "tz", None):
        return f"datetime64[{dtype.unit}, {zone_name(dtype.tz)}]"
    if dtype.name == "string":
        return f"string[{dtype.storage}]"
    return str(dtype.subtype if hasattr(dtype, "fill_value") else dtype)


def _opened_dtype(kind: ColumnType) -> Any:
    if not isinstance(kind.dtype, tuple):
        return kind.dtype
    file, place = kind.dtype
    library = import_module(kind.library)
    if kind.library == "polars":
        return library.read_ipc(io.BytesIO(file)).dtypes[place]
    arrow = import_module("pyarrow")
    dtype = arrow.ipc.read_schema(arrow.py_buffer(file)).types[place]
    return dtype if kind.library == "pyarrow" else library.ArrowDtype(dtype)
