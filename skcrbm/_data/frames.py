"""Writing rows as the kind of frame that ``fit`` got.

A frame's *schema* is of built-in types, so that a stored model needs none of the
libraries to open. polars and pyarrow describe their own types, as an empty Arrow file.
"""

import datetime
import io
from collections.abc import Callable, Sequence
from decimal import Decimal
from importlib import import_module
from typing import Any

import narwhals as nw
import numpy as np

from .._typing import Array
from .cells import EPOCH


def _moment(seconds: float) -> datetime.datetime:
    return EPOCH + datetime.timedelta(seconds=seconds)


#: From a number to a cell, by the name of the type that the column's cells had.
_CELL_TYPES: dict[str, Callable[[Any], Any]] = {
    "bool": lambda number: bool(round(number)),
    "int": round,
    "Decimal": lambda number: Decimal(repr(number)),
    "timedelta": lambda seconds: datetime.timedelta(seconds=seconds),
    "time": lambda seconds: _moment(seconds).time(),
    "date": lambda seconds: _moment(seconds).date(),
    "datetime": lambda seconds: _moment(seconds).replace(tzinfo=None),
    "zoned": _moment,
}


def schema_of(native: Any) -> dict[str, Any] | None:
    """None for a library whose frames cannot be written."""
    frame = nw.from_native(native, eager_only=True)
    library, types = frame.implementation.value, io.BytesIO()
    if library == "pandas":
        dtypes: Any = list(map(_pandas_dtype, native.dtypes))
    elif library == "polars" and nw.Object not in frame.schema.values():
        native.clear().write_ipc(types)
        dtypes = types.getvalue()
    elif library == "pyarrow":
        dtypes = native.schema.serialize().to_pybytes()
    else:
        return None
    cells = [
        _cell_type(series.drop_nulls().head(1).to_list())
        for series in frame.iter_columns()
    ]
    return {
        "library": library,
        "names": frame.columns,
        "dtypes": dtypes,
        "cells": cells,
    }


def as_rows(schema: dict[str, Any] | None, columns: Sequence[Array]) -> Any:
    """A frame, or without a schema an array. A blank is NaN in ``columns``."""
    if schema is None:
        return np.column_stack([c if has_text(c) else c.astype(float) for c in columns])
    library, names = import_module(schema["library"]), schema["names"]
    series = [
        as_series(schema, j, as_cells(schema, j, values))
        for j, values in enumerate(columns)
    ]
    if schema["library"] == "pyarrow":
        return library.table(series, names=names)
    return library.DataFrame(dict(zip(names, series, strict=True)))


def as_cells(schema: dict[str, Any], column: int, values: Array) -> list[Any]:
    """With None for a blank."""
    convert = _CELL_TYPES.get(schema["cells"][column], lambda number: number)
    return [
        cell
        if isinstance(cell, str | bytes)
        else None
        if cell != cell
        else convert(cell)
        for cell in values.tolist()
    ]


def as_series(schema: dict[str, Any], column: int, cells: list[Any]) -> Any:
    library, dtypes = import_module(schema["library"]), schema["dtypes"]
    if schema["library"] == "pyarrow":
        return library.array(cells, _arrow_types(dtypes)[column])
    if schema["library"] == "polars":
        return library.Series(
            cells, dtype=library.read_ipc(io.BytesIO(dtypes)).dtypes[column]
        )
    name, categories, ordered = dtypes[column]
    if categories is not None:
        known = {None, *categories}
        further = [cell for cell in dict.fromkeys(cells) if cell not in known]
        return library.Series(library.Categorical(cells, categories + further, ordered))
    if isinstance(name, bytes):
        name = library.ArrowDtype(_arrow_types(name)[0])
    return library.Series(cells, dtype=name)


def _arrow_types(schema: bytes) -> list[Any]:
    arrow = import_module("pyarrow")
    return arrow.ipc.read_schema(arrow.py_buffer(schema)).types


def has_text(values: Array) -> bool:
    return values.dtype == object and any(isinstance(v, str | bytes) for v in values)


def _pandas_dtype(dtype: Any) -> tuple[str | bytes, list[Any] | None, bool]:
    if hasattr(dtype, "pyarrow_dtype"):
        schema = import_module("pyarrow").schema([("", dtype.pyarrow_dtype)])
        return schema.serialize().to_pybytes(), None, False
    if not hasattr(dtype, "categories"):
        return str(dtype), None, False
    values = dtype.categories.tolist()
    if not all(type(value) in (str, bytes, bool, int, float) for value in values):
        values = None if dtype.categories.dtype.kind in "Mm" else list(map(str, values))
    return "category", values, bool(dtype.ordered)


def _cell_type(cells: list[Any]) -> str:
    for cell in cells:
        if isinstance(cell, datetime.datetime):
            return "zoned" if cell.tzinfo else "datetime"
        if isinstance(cell, datetime.timedelta):
            return "timedelta"
        return type(cell.item() if isinstance(cell, np.generic) else cell).__name__
    return ""
