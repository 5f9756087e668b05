"""From the numbers and levels that models use back to the user's kind of cell.

A *cell type* is a name and one detail, of built-in types, so that it can be stored.
"""

import datetime
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from .cells import EPOCH, read_iso

CellType: TypeAlias = tuple[str, Any]
#: Of a column without any value.
UNKNOWN: CellType = "unknown", None


def cell_type(cells: Sequence[Any]) -> CellType:
    """The type that holds all of these cells, of which none is missing."""
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
    kinds = set(map(type, cells))

    def all_are(kind: Any) -> bool:
        return all(issubclass(each, kind) for each in kinds)

    if not cells:
        return UNKNOWN
    if all_are(str):
        is_iso = all(map(read_iso, cells))
        return ("iso", _iso_format(max(cells, key=len))) if is_iso else ("str", None)
    if all_are(bool):
        return "bool", None
    if all_are(int):
        # A float cannot hold the extremes of long IDs, and might round beyond them.
        extremes = min(cells), max(cells)
        return "int", {float(end): end for end in extremes if float(end) != end}
    if all_are(Decimal | int):
        return "Decimal", -min(int(Decimal(cell).as_tuple().exponent) for cell in cells)
    if all_are(datetime.date):
        timed = [cell for cell in cells if isinstance(cell, datetime.datetime)]
        return ("zoned" if timed[0].tzinfo else "datetime") if timed else "date", None
    if all_are(datetime.timedelta):
        return "timedelta", None
    name = kinds.pop().__name__ if len(kinds) == 1 else "mixed"
    return name, getattr(cells[0], "freqstr", None)


def as_cells(kind: CellType, values: Sequence[Any]) -> list[Any]:
    """Text stays as it is, and NaN becomes None."""
    name, detail = kind
    convert = _CONVERSIONS.get(name, lambda number, _: number)

    def as_cell(value: Any) -> Any:
        if isinstance(value, str | bytes):
            return value
        return convert(value, detail) if value == value else None

    return list(map(as_cell, values))


def stored_cell(cell: Any) -> Any:
    """A category in built-in types: as it is, or as its class and arguments."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    name = type(cell).__name__
    if type(cell) in (str, bytes, bool, int, float):
        return cell
    if name == "Interval":
        return name, stored_cell(cell.left), stored_cell(cell.right), cell.closed
    if name == "Period":
        return name, str(cell), cell.freqstr
    if name == "Timestamp":
        return name, cell.isoformat(), cell.tzinfo and zone_name(cell.tzinfo)
    if name == "timedelta":
        return name, cell.days, cell.seconds, cell.microseconds
    return (name, str(cell)) if name in _CONSTRUCTORS else str(cell)


def opened_cell(stored: Any) -> Any:
    if not isinstance(stored, tuple):
        return stored
    name, *arguments = stored
    return _CONSTRUCTORS[name](*map(opened_cell, arguments))


def zone_name(zone: datetime.tzinfo) -> str:
    """A name by which pandas finds a time zone again."""
    if file := re.search(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", str(zone)):
        return f"dateutil/{file[1]}"
    offset = zone.utcoffset(None)
    has_name = hasattr(zone, "key") or hasattr(zone, "zone")
    if offset is None or (has_name and "(" not in str(zone)):
        return str(zone)
    return str(datetime.timezone(offset))


def _moment(seconds: float) -> datetime.datetime:
    return EPOCH + datetime.timedelta(seconds=seconds)


def _naive(seconds: float) -> datetime.datetime:
    return _moment(seconds).replace(tzinfo=None)


def _iso_format(example: str) -> tuple[str, int, str]:
    """The separator of date and time, the length without the zone, and the zone."""
    example = example.strip()
    zone = re.search(r"(?<=:\d\d)[.\d]*(Z|[+-][\d:]+)$", example)
    suffix = zone[1] if zone else ""
    return "T" if "T" in example else " ", len(example) - len(suffix), suffix


def _iso_text(seconds: float, form: tuple[str, int, str]) -> str:
    separator, length, suffix = form
    zoned = read_iso(f"{EPOCH:%Y-%m-%dT%H:%M}{suffix}")
    shift = zoned and zoned.utcoffset()
    local = _naive(seconds) + (shift or datetime.timedelta())
    text = local.isoformat(separator, "microseconds")
    return text[: max(length, len("YYYY-MM-DD"))].ljust(length, "0") + suffix


def _decimal(number: float, n_places: int | None) -> Decimal:
    return Decimal(
        repr(number) if n_places is None else f"{number:.{max(n_places, 0)}f}"
    )


def _pandas(name: str) -> Callable[..., Any]:
    return lambda *arguments, **options: getattr(import_module("pandas"), name)(
        *arguments, **options
    )


_CONVERSIONS: dict[str, Callable[[Any, Any], Any]] = {
    "bool": lambda number, _: bool(round(number)),
    "int": lambda number, extremes: (extremes or {}).get(number, round(number)),
    "Decimal": _decimal,
    "str": lambda number, _: str(number),
    "iso": _iso_text,
    "timedelta": lambda seconds, _: datetime.timedelta(seconds=seconds),
    "time": lambda seconds, _: _moment(seconds).time(),
    "date": lambda seconds, _: _moment(seconds).date(),
    "datetime": lambda seconds, _: _naive(seconds),
    "zoned": lambda seconds, _: _moment(seconds),
    "Period": lambda seconds, frequency: _pandas("Period")(_naive(seconds), frequency),
}
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "Decimal": Decimal,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": datetime.timedelta,
    "Interval": _pandas("Interval"),
    "Period": _pandas("Period"),
    "Timedelta": _pandas("Timedelta"),
    "Timestamp": lambda text, zone: _pandas("Timestamp")(text, tz=zone),
}
