"""Single cells of a table: from Python's objects to plain values, and back.

A *plain value* is text or a number; dates and times count in seconds. A *cell type*
tells the way back. It is a name and one detail, in built-in types that can be stored.
"""

import datetime as dt
import re
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from importlib import import_module
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .date_text import (
    EPOCH,
    date_form,
    date_text,
    is_missing_date,
    iso_date,
    iso_form,
    iso_seconds,
    iso_text,
    naive_date,
    seconds_of,
)

CellType: TypeAlias = tuple[str, Any]
#: The cell type of a column without any value.
UNKNOWN: CellType = "unknown", None


def content_and_value(cell: Any) -> tuple[str | None, Any]:
    """What kind of value a cell holds, None if it is missing; and its plain value."""
    if isinstance(cell, str | bytes):
        return "text", str(cell) if isinstance(cell, str) else bytes(cell)
    if cell is None or type(cell).__name__ == "NAType" or cell != cell:
        return None, None
    cell = _python_object(cell)
    if isinstance(cell, dt.timedelta):
        return "duration", cell.total_seconds()
    if isinstance(cell, int | Real | Decimal):
        return "number", cell if type(cell) in (bool, int) else float(cell)
    if isinstance(cell, dt.time):
        return "time", seconds_of(dt.datetime.combine(EPOCH, cell))
    if isinstance(cell, dt.date) or type(cell).__name__ == "Period":
        return "datetime", seconds_of(getattr(cell, "start_time", cell))
    content = "text" if type(cell).__name__ == "Interval" else "other"
    return content, plain_interval(str(cell))


def plain_interval(text: str) -> str:
    """``(0, 30]`` for ``(0.0, 30.0]``: pandas shows either, by the column's dtype."""
    return re.sub(r"\.0(?=[,)\]])", "", text) if text.startswith(("(", "[")) else text


def number_in(value: Any) -> Decimal | None:
    """The exact number that a plain value is or spells, if any."""
    text = str(value).strip().casefold()
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def cell_type(present: Iterable[Any]) -> CellType:
    """The type that holds all of these cells, of which none is missing."""
    cells = list(present)
    if set(map(type, cells)) == {str}:
        cells = list(dict.fromkeys(cells))
    cells = list(map(_python_object, cells))
    names = {type(cell).__name__ for cell in cells}
    if not cells:
        return UNKNOWN
    if names == {"str"}:
        dates = (iso_date(cell) for cell in cells if not is_missing_date(cell))
        if next(dates, None) and all(dates):
            return "iso", iso_form(max(map(str.strip, cells), key=len))
        texts = [cell for cell in cells if not is_missing_date(cell)]
        if texts and (form := date_form(texts)):
            return "date text", form
    if names == {"int"}:
        # A float cannot hold the extremes of long IDs, and might round beyond them.
        extremes = min(cells), max(cells)
        return "int", {repr(float(n)): n for n in extremes if float(n) != n}
    if names <= {"Decimal", "int"}:
        return "Decimal", -min(int(Decimal(cell).as_tuple().exponent) for cell in cells)
    if timed := [cell for cell in cells if isinstance(cell, dt.datetime)]:
        offset = timed[0].utcoffset()
        return (
            ("datetime", None) if offset is None else ("zoned", offset.total_seconds())
        )
    if isinstance(cells[0], dt.timedelta):
        return "timedelta", None
    if names == {"Interval"}:
        end = _python_object(cells[0].left)
        zone = getattr(end, "tzinfo", None)
        return "Interval", (type(end).__name__, zone and zone_name(zone))
    name = names.pop() if len(names) == 1 else "mixed"
    return name, getattr(cells[0], "freqstr", None)


def as_cell(kind: CellType, value: Any) -> Any:
    """The cell for a plain value: None for NaN, and text if it has no other form."""
    name, detail = kind
    if not isinstance(value, str | bytes):
        convert = _FROM_NUMBER.get(name, lambda number, _: number)
        return convert(value, detail) if value == value else None
    if name == "Interval" and isinstance(value, str) and value.startswith(("(", "[")):
        return _interval(value, *detail)
    number = number_in(value) if name in ("bool", "int", "float", "Decimal") else None
    if number is None:
        return value
    if name == "Decimal":
        return number
    return as_cell(kind, float(number) if name == "float" else int(number))


def written_offset(kind: CellType) -> float:
    """The offset from UTC, in seconds, with which cells of this type are written."""
    name, detail = kind
    if name == "iso":
        return -(iso_seconds(f"{EPOCH:%Y-%m-%dT%H:%M}{detail[1]}") or 0)
    return detail or 0.0 if name == "zoned" else 0.0


def zone_name(zone: dt.tzinfo) -> str:
    """A name by which pandas finds a time zone again."""
    if file := re.search(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", str(zone)):
        return f"dateutil/{file[1]}"
    offset = zone.utcoffset(None)
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return str(name or (zone if offset is None else dt.timezone(offset)))


def _python_object(cell: Any) -> Any:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(
            f"{cell.dtype.kind}8[us]"
        )  # Nanoseconds would become an int.
    return cell.item() if isinstance(cell, np.generic) else cell


def _decimal(number: float, n_places: int | None) -> Decimal:
    text = repr(number) if n_places is None else f"{number:.{max(n_places, 0)}f}"
    return Decimal(text)


def _interval(text: str, end_type: str, zone: str | None) -> Any:
    """A ``pandas.Interval``, from text such as ``(0, 30]``."""
    pandas = import_module("pandas")
    parsers = {"int": int, "float": float, "Timedelta": pandas.Timedelta}
    parse = parsers.get(end_type, lambda end: pandas.Timestamp(end, tz=zone))
    closed = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}
    left, right = map(parse, plain_interval(text)[1:-1].split(", "))
    return pandas.Interval(left, right, closed[text[0] + text[-1]])


_FROM_NUMBER: dict[str, Callable[[Any, Any], Any]] = {
    "bool": lambda number, _: bool(round(number)),
    "int": lambda number, extremes: (extremes or {}).get(repr(number), round(number)),
    "Decimal": _decimal,
    "str": lambda number, _: str(number).removesuffix(".0"),
    "iso": iso_text,
    "date text": date_text,
    "timedelta": lambda seconds, _: dt.timedelta(seconds=seconds),
    "time": lambda seconds, _: naive_date(seconds).time(),
    "date": lambda seconds, _: naive_date(seconds).date(),
    "datetime": lambda seconds, _: naive_date(seconds),
    "zoned": lambda seconds, _: naive_date(seconds).replace(tzinfo=EPOCH.tzinfo),
    "Period": lambda seconds, freq: import_module("pandas").Period(
        naive_date(seconds), freq
    ),
}
