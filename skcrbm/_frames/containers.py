"""From the arrays and series of any library to a ``Column``."""

import datetime as dt
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .cells import content_and_value
from .clocks import clock_of
from .column import Column, from_dates, mixture_error, refusal


def from_series(series: Any, where: str) -> Column:
    """Read a narwhals series."""
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return _from_objects(series.to_list(), where, categorical=True)
    is_number = dtype.is_float() or dtype.is_integer()
    has_numpy_type = is_number or dtype in (nw.Boolean, nw.Datetime, nw.Duration)
    if has_numpy_type and dtype not in (nw.Int128, nw.UInt128):
        values = series.to_numpy()
        # Nulls turn integers into floats, which would merge long IDs.
        converted = dtype.is_integer() and values.dtype.kind == "f"
        if not (converted and (values + 1 == values).any()):
            column = from_array(values, where)
            if getattr(dtype, "time_zone", None) and not column.missing.all():
                latest = series.item(int(np.nanargmax(column.values)))
                return replace(column, clock=clock_of(latest))
            return column
    return _from_objects(series.to_list(), where)


def from_pandas(values: Any, where: str) -> Column | None:
    """The column of one of pandas' usual arrays, for which narwhals outweighs a row."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return Column(where, "number", values)
    if (name := values.dtype.name) in ("str", "string", "object", "category"):
        return _from_objects(python_objects(values), where, name == "category")
    return None


def python_objects(values: Any) -> list[Any]:
    """The cells of a pandas array. Arrow lists its text in a fifth of pandas' time."""
    if getattr(values.dtype, "storage", None) == "pyarrow" and values.dtype.type is str:
        values = values.__arrow_array__().to_numpy()
    return values.tolist()


def from_array(values: Array, where: str, categorical: bool = False) -> Column:
    kind = values.dtype.kind
    if kind in "biuf":
        return Column(where, "number", values)
    if kind in "Mm":
        content = "datetime" if kind == "M" else "duration"
        since = values - np.datetime64(0, "s") if kind == "M" else values
        return Column(where, content, since.astype("m8[us]") / np.timedelta64(1, "s"))
    if kind in "US":
        with suppress(ValueError):  # An array of strings has lost its columns' types.
            return Column(where, "number", values.astype(np.float64))
    return _from_objects(values.tolist(), where, categorical)


def _from_objects(objects: list[Any], where: str, categorical: bool = False) -> Column:
    types = set(map(type, objects))
    if types == {str}:
        places = dict(zip(dict.fromkeys(objects), count()))
        numbers = np.fromiter(map(places.__getitem__, objects), np.intp, len(objects))
        return Column(where, "text", numbers, list(places), categorical)
    if not categorical and types <= {float, type(None)}:
        return Column(where, "number", np.array(objects, np.float64))
    has_dates = any(issubclass(kind, dt.datetime) for kind in types)
    if has_dates and not categorical:
        return from_dates(objects, where)
    try:
        code_of = dict.fromkeys(objects, -1)
    except TypeError:
        unhashable = next(cell for cell in objects if type(cell).__hash__ is None)
        raise refusal(unhashable, where) from None
    contents: set[str] = set()
    levels: dict[Any, int] = {}
    for cell in code_of:
        content, value = content_and_value(cell)
        if content == "other" and not categorical:
            raise refusal(cell, where)
        if content is not None:
            code_of[cell] = levels.setdefault(value, len(levels))
            contents.add("text" if content == "other" else content)
    if len(contents) > 1 and contents != {"number", "text"}:
        raise mixture_error(contents, where)
    codes = np.fromiter(map(code_of.__getitem__, objects), np.intp, len(objects))
    content = "text" if "text" in contents else next(iter(contents), "number")
    column = Column(where, content, codes, list(levels), categorical)
    if not has_dates:
        return column
    cells = {code: cell for cell, code in code_of.items()}
    by_level = from_dates([*map(cells.get, range(len(levels))), None], where)[codes]
    return replace(column, clock=by_level.clock, offsets=by_level.offsets)
