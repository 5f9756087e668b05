"""Writing rows as the kind of table that ``fit`` got.

A table's *schema* has a record of built-in types for each column, so that a stored
model opens without the table's library. polars and pyarrow describe their own types,
as an empty Arrow file.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
from scipy import sparse

from .._typing import Array
from .cell_types import (
    UNKNOWN,
    CellType,
    as_cells,
    cell_type,
    opened_cell,
    stored_cell,
    zone_name,
)
from .cells import content_and_value, plain_interval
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

    def series(self, values: Array) -> Any:
        """The library's own column, from numbers or levels with NaN where missing."""
        if self.categories is not None:
            return self._categorical(values.tolist(), self.categories)
        return self.of_cells(as_cells(self.cell, values.tolist()))

    def of_cells(self, cells: list[Any]) -> Any:
        library = import_module(self.library)
        if self.library == "numpy":
            column = np.fromiter(cells, object, len(cells))
            return np.where([cell is None for cell in cells], np.nan, column)
        if self.library == "pyarrow":
            return library.array(cells, self.dtype)
        return library.Series(cells, dtype=self.dtype)

    def _categorical(self, values: list[Any], categories: list[Any]) -> Any:
        """A value that is none of the categories becomes one more."""
        library = import_module(self.library)
        code_of = {content_and_value(cell)[1]: k for k, cell in enumerate(categories)}
        values = [
            v if v in code_of or not isinstance(v, str) else plain_interval(v)
            for v in values
        ]
        further = [v for v in dict.fromkeys(values) if v == v and v not in code_of]
        code_of |= {value: k for k, value in enumerate(further, len(categories))}
        categories = categories + as_cells(self.cell, further)
        codes = np.array([code_of.get(value, -1) for value in values], np.intp)
        if self.library == "pandas":
            holds_all = self.cell[0] == "str" or not has_text(np.array(further, object))
            index = library.Index(categories, dtype=self.dtype if holds_all else object)
            return library.Series(
                library.Categorical.from_codes(codes, index, self.ordered)
            )
        if self.library == "polars":
            cells = np.array([*categories, None], object)[codes].tolist()
            return library.Series(
                cells, dtype=library.Enum(categories) if self.ordered else self.dtype
            )
        fits = len(categories) < 2 ** (self.dtype.index_type.bit_width - 1)
        indices = library.array(
            codes, self.dtype.index_type if fits else None, codes < 0
        )
        dictionary = library.array(categories, self.dtype.value_type)
        return library.DictionaryArray.from_arrays(
            indices, dictionary, ordered=self.ordered
        )


def column_types(table: Table) -> list[ColumnType] | None:
    """None for a matrix of numbers, or a library whose frames cannot be written."""
    if table.array is not None:
        dtype = table.array.dtype.str
        return [
            ColumnType(
                "numpy", j, dtype, cell_type(_as_objects(cells[~column.missing]))
            )
            for j, (cells, column) in enumerate(
                zip(table.array.T, table.columns, strict=True)
            )
        ]
    if table.frame is None or sparse.issparse(table.matrix):
        return None
    frame = nw.from_native(table.frame, eager_only=True)
    library = frame.implementation.value
    if library not in ("pandas", "polars", "pyarrow"):
        return None
    pairs = zip(frame.iter_columns(), table.columns, strict=True)
    return [_column_type(library, series, column) for series, column in pairs]


def stored_type(kind: ColumnType) -> dict[str, Any]:
    categories = kind.categories and list(map(stored_cell, kind.categories))
    return vars(kind) | {"dtype": _stored_dtype(kind), "categories": categories}


def opened_type(stored: dict[str, Any]) -> ColumnType:
    kind = ColumnType(**stored)
    categories = kind.categories and list(map(opened_cell, kind.categories))
    return replace(kind, dtype=_opened_dtype(kind), categories=categories)


def as_rows(schema: Schema | None, columns: Sequence[Array]) -> Any:
    """A table of this schema, or without one an array.

    NaN is missing in ``columns``.
    """
    if schema is None:
        return np.column_stack([c if has_text(c) else c.astype(float) for c in columns])
    kinds = list(map(opened_type, schema))
    series = {
        kind.name: kind.series(values)
        for kind, values in zip(kinds, columns, strict=True)
    }
    if kinds[0].library == "numpy":
        return as_dtype(np.column_stack(list(series.values())), kinds[0].dtype)
    library = import_module(kinds[0].library)
    return (library.table if kinds[0].library == "pyarrow" else library.DataFrame)(
        series
    )


def with_index_of(source: Any, rows: Any) -> Any:
    """``rows``, with the index of ``source`` if both are pandas frames."""
    both = all(map(nw.dependencies.is_pandas_dataframe, (source, rows)))
    return rows.set_axis(source.index) if both else rows


def as_dtype(objects: Array, dtype: str) -> Array:
    """An array of times gets its type back.

    Text stays objects, which cuts none short.
    """
    if np.dtype(dtype).kind not in "Mm":
        return objects
    return np.where(objects != objects, np.array(None), objects).astype(dtype)


def has_text(values: Array) -> bool:
    return values.dtype == object and any(isinstance(v, str | bytes) for v in values)


def _as_objects(cells: Array) -> list[Any]:
    kind = cells.dtype.kind
    return (cells.astype(f"{kind}8[us]") if kind in "Mm" else cells).tolist()


def _column_type(library: str, series: Any, column: Column) -> ColumnType:
    native = series.to_native()
    present = np.flatnonzero(~column.missing)
    if series.dtype.is_integer() and len(present):
        cells = [series.min(), series.max()]
    elif column.levels is None and series.dtype != nw.Object:
        cells = [series.item(int(row)) for row in present[:1]]
    else:
        cells = np.fromiter(series.to_list(), object, len(column))[present].tolist()
    dtype = native.type if library == "pyarrow" else native.dtype
    kind = ColumnType(library, series.name, dtype, cell_type(cells))
    if library == "pandas" and hasattr(dtype, "categories"):
        index = dtype.categories
        kind = replace(
            kind,
            dtype=index.dtype,
            categories=index.tolist(),
            ordered=bool(dtype.ordered),
        )
    elif library == "polars" and series.dtype == nw.Enum:
        categories = dtype.categories.to_list()
        kind = replace(kind, dtype=None, categories=categories, ordered=True)
    elif library == "pyarrow" and hasattr(dtype, "index_type"):
        categories = native.combine_chunks().dictionary.to_pylist()
        kind = replace(kind, categories=categories, ordered=dtype.ordered)
    if kind.categories and kind.cell == UNKNOWN:
        return replace(kind, cell=cell_type(kind.categories))
    return kind


def _stored_dtype(kind: ColumnType) -> Any:
    """A name, or an empty Arrow file and the column's place in it."""
    dtype = kind.dtype
    if kind.library == "numpy" or dtype is None:
        return dtype
    if kind.library == "polars":
        polars = import_module("polars")
        if dtype == polars.Object:
            return None
        file = io.BytesIO()
        polars.DataFrame(schema={"": dtype}).write_ipc(file)
        return file.getvalue(), 0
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
