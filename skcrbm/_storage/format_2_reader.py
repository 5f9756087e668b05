"""Migrating the reader of format 2, which had one schema and kept identifiers."""

import io
import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._encoding.codings.category import FEW_VALUES
from .._frames.cells import CellType, cell_type, content_and_value
from .._frames.date_text import iso_seconds


def reader_from_format_2(reader: dict[str, Any]) -> dict[str, Any]:
    listed, n_bins = reader["choice"]
    columns = reader["columns"] and [
        _column_from_format_2(column, reader["infers"]) for column in reader["columns"]
    ]
    schema = reader["schema"]
    for j, cell in enumerate(schema["cells"] if schema and columns else []):
        if cell == "Period":
            columns[j] = _with_periods_as_dates(columns[j])
    if schema and columns and schema["library"] == "polars" and find_spec("polars"):
        schema = schema | {"dtypes": _without_identifiers(schema["dtypes"], columns)}
    return reader | {
        "choice": ("auto" if isinstance(listed, str) else listed, n_bins),
        "maps": {},
        "infers_missing": reader["infers"],
        "n_bins": _bin_count(n_bins, columns or []),
        "columns": columns,
        "schema": schema
        and [
            _type_from_format_2(schema, j, columns[j] if columns else {})
            for j in range(len(schema["names"]))
        ],
    }


def _bin_count(n_bins: Any, columns: list[dict[str, Any]]) -> int | None:
    """What "auto" came to was not stored, so the most that any column has must do."""
    if n_bins != "auto":
        return n_bins
    counts = [
        len(column["knots"]) - 1
        if "knots" in column
        else len(column.get("cuts", [])) + 1
        for column in columns
    ]
    return max(*counts, 2) if counts else None


def _column_from_format_2(column: dict[str, Any], whole_table: bool) -> dict[str, Any]:
    if column["coding"] == "intervals":
        at_gap = np.zeros(len(column["cuts"]), bool)
        column = column | {"at_gap": at_gap, "ties": np.empty((3, 0))}
    if column["coding"] != "category":
        # Its step is a lattice that all its values lay on.
        spacing = column["step"] if np.isfinite(column["step"]) else 0.0
        origins = np.array([[-np.inf], [0.0]])[:, : int(np.isfinite(column["step"]))]
        return column | {"spacing": spacing, "origins": origins}
    numbers = [value for value in column["rare"] if not isinstance(value, str | bytes)]
    column = column | {"first_unused": int(max(numbers, default=-1)) + 1}
    n_values = len(column["levels"]) + len(column["rare"])
    mostly_once = 2 * column["rare_counts"].count(1) > n_values
    if mostly_once or not whole_table:
        return column | {"rare": [], "rare_counts": []}
    return column


def _without_identifiers(file: bytes, columns: list[dict[str, Any]]) -> bytes:
    """The dtypes of a polars frame, with text in place of each Enum of identifiers."""
    polars = import_module("polars")
    frame = polars.read_ipc(io.BytesIO(file))
    for series, column in zip(frame, columns, strict=True):
        if series.dtype == polars.Enum and column["n_pooled"] > sum(column["counts"]):
            frame = frame.cast({series.name: polars.String})
    return bytes(frame.write_ipc(None).getvalue())


def _with_periods_as_dates(column: dict[str, Any]) -> dict[str, Any]:
    """The levels of a categorical of pandas' periods were their text."""
    levels = list(map(_period_seconds, column["levels"]))
    rare = list(map(_period_seconds, column["rare"]))
    return column | {"content": "datetime", "levels": levels, "rare": rare}


def _period_seconds(text: str) -> float:
    return float(content_and_value(import_module("pandas").Period(text))[1])


def _type_from_format_2(
    schema: dict[str, Any], place: int, column: dict[str, Any]
) -> dict[str, Any]:
    cell: CellType = schema["cells"][place] or "unknown", None
    dtype: Any = schema["dtypes"], place
    categories = None
    ordered = False
    if schema["library"] == "pandas":
        name, categories, ordered = schema["dtypes"][place]
        dtype = (name, 0) if isinstance(name, bytes) else name
        if name == "category":
            dtype = None
            cell, categories = _categories_from_format_2(cell[0], categories or [])
    if categories and "levels" in column:
        held = {*column["levels"], *column["rare"]}
        many_unused = len(categories) - len(held) > max(len(held), FEW_VALUES)
        if many_unused or (column["n_pooled"] and not column["rare"]):
            categories = [category for category in categories if category in held]
    return {
        "library": schema["library"],
        "name": schema["names"][place],
        "dtype": dtype,
        "cell": cell,
        "categories": categories,
        "ordered": ordered,
    }


def _categories_from_format_2(name: str, old: list[Any]) -> tuple[CellType, list[Any]]:
    """Their cell type and plain values. All but built-in types were stored as text."""
    if name in ("str", "bytes", "bool", "int", "float"):
        return cell_type(old), old
    if name == "Period":
        frequency = import_module("pandas").Period(old[0]).freqstr
        return (name, frequency), list(map(_period_seconds, old))
    if name != "Interval":
        seconds = [iso_seconds(text) for text in old if name == "date"]
        return (name, None), old if name == "Decimal" else seconds
    text = "".join(old)
    if re.search(r"\d-\d|:", text):
        zone = "UTC" if re.search(r":\d\d[+-]", text) else None
        return (name, ("Timedelta" if "days" in text else "Timestamp", zone)), old
    return (name, ("float" if re.search("[.e]|inf", text) else "int", None)), old
