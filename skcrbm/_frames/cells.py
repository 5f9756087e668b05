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
from dateutil.parser import isoparse

CellType: TypeAlias = tuple[str, Any]
#: The cell type of a column without any value.
UNKNOWN: CellType = "unknown", None
#: Dates count in seconds from here.
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)
# The parser would also take codes such as 20240131, 20240131-07 and 2024W05 for dates.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ])|\d{8}T")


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
        return "time", _seconds(dt.datetime.combine(EPOCH, cell))
    if isinstance(cell, dt.date) or type(cell).__name__ == "Period":
        return "datetime", _seconds(getattr(cell, "start_time", cell))
    content = "text" if type(cell).__name__ == "Interval" else "other"
    return content, plain_interval(str(cell))


def plain_interval(text: str) -> str:
    """``(0, 30]`` for ``(0.0, 30.0]``: pandas shows either, by the column's dtype."""
    return re.sub(r"\.0(?=[,)\]])", "", text) if text.startswith(("(", "[")) else text


def iso_date(text: Any) -> dt.datetime | None:
    """The date that is written in ISO 8601, and None for anything else."""
    if not (isinstance(text, str) and _ISO_DATE.match(text := text.strip())):
        return None
    try:
        return isoparse(text)
    except (ValueError, OverflowError):
        return None


def iso_seconds(text: Any) -> float | None:
    """The plain value of a date written in ISO 8601, and None for anything else."""
    date = iso_date(text)
    return None if date is None else _seconds(date)


def is_missing_date(text: Any) -> bool:
    """Whether NumPy and pandas would read this text among dates as a missing one."""
    return isinstance(text, str) and text.strip() in ("", "NaT")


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
            return "iso", _iso_form(max(map(str.strip, cells), key=len))
    if names == {"int"}:
        # A float cannot hold the extremes of long IDs, and might round beyond them.
        extremes = min(cells), max(cells)
        return "int", {repr(float(n)): n for n in extremes if float(n) != n}
    if names <= {"Decimal", "int"}:
        return "Decimal", -min(int(Decimal(cell).as_tuple().exponent) for cell in cells)
    if timed := [cell for cell in cells if isinstance(cell, dt.datetime)]:
        return "zoned" if timed[0].tzinfo else "datetime", None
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


def _seconds(date: dt.date) -> float:
    """A date without a zone counts as UTC."""
    if not isinstance(date, dt.datetime):
        date = dt.datetime.combine(date, dt.time())
    return (date if date.tzinfo else date.replace(tzinfo=EPOCH.tzinfo)).timestamp()


def _naive(seconds: float) -> dt.datetime:
    epoch = EPOCH.replace(tzinfo=None)
    # The last moment, which databases write for "never", rounds up to the year 10000.
    return epoch + min(dt.timedelta(seconds=seconds), dt.datetime.max - epoch)


def _iso_form(example: str) -> tuple[str, str]:
    """The date with zeros for its digits, as in 0000-00-00 00:00; and its zone."""
    zone = re.search(r"[T ][\d:.,]+(Z|[+-][\d:]+)$", example)
    suffix = zone[1] if zone else ""
    return re.sub(r"\d", "0", example.removesuffix(suffix)), suffix


def _iso_text(seconds: float, form: tuple[str, str]) -> str:
    zeros, zone = form
    local = _naive(seconds - (iso_seconds(f"{EPOCH:%Y-%m-%dT%H:%M}{zone}") or 0))
    digits = iter(re.sub(r"\D", "", local.isoformat()))
    return re.sub("0", lambda _: next(digits, "0"), zeros) + zone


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
    "iso": _iso_text,
    "timedelta": lambda seconds, _: dt.timedelta(seconds=seconds),
    "time": lambda seconds, _: _naive(seconds).time(),
    "date": lambda seconds, _: _naive(seconds).date(),
    "datetime": lambda seconds, _: _naive(seconds),
    "zoned": lambda seconds, _: _naive(seconds).replace(tzinfo=EPOCH.tzinfo),
    "Period": lambda seconds, freq: import_module("pandas").Period(
        _naive(seconds), freq
    ),
}
