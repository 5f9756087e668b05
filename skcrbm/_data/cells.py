"""Single cells: from Python's objects to the numbers and levels that models use."""

import datetime
import re
import reprlib
from decimal import Decimal, InvalidOperation
from numbers import Real
from typing import Any

import numpy as np

#: Dates count in seconds from here.
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


def content_and_value(cell: Any) -> tuple[str | None, Any]:
    """What kind of value a cell holds, None if it is missing; and the plain value."""
    if isinstance(cell, str | bytes):
        return "text", str(cell) if isinstance(cell, str) else bytes(cell)
    if cell is None or type(cell).__name__ == "NAType" or cell != cell:
        return None, None
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return "duration", seconds_of(cell)
    if isinstance(cell, Real | np.bool_ | Decimal):
        plain = cell.item() if isinstance(cell, np.generic) else cell
        return "number", plain if type(plain) in (bool, int) else float(plain)
    if isinstance(cell, datetime.time):
        return "time", seconds_of(datetime.datetime.combine(EPOCH, cell))
    if isinstance(cell, datetime.date | np.datetime64):
        return "datetime", seconds_of(cell)
    if type(cell).__name__ == "Period":
        return "datetime", seconds_of(cell.start_time)
    return "other", plain_interval(str(cell))


def plain_interval(text: str) -> str:
    """``(0, 30]`` for ``(0.0, 30.0]``: pandas shows either, by the column's dtype."""
    return re.sub(r"\.0(?=[,)\]])", "", text) if text.startswith(("(", "[")) else text


def seconds_of(time: Any) -> Any:
    """A duration's seconds, or a date's since 1970. One with no zone counts as UTC."""
    if isinstance(time, np.ndarray | np.generic):
        since: Any = time
        since = since - np.datetime64(0, "s") if time.dtype.kind == "M" else since
        seconds = since.astype("m8[us]") / np.timedelta64(1, "s")
        return seconds if time.ndim else float(seconds)
    if isinstance(time, datetime.timedelta):
        return time.total_seconds()
    if not isinstance(time, datetime.datetime):
        time = datetime.datetime.combine(time, datetime.time())
    return (time if time.tzinfo else time.replace(tzinfo=EPOCH.tzinfo)).timestamp()


def read_iso(text: Any) -> datetime.datetime | None:
    """The date in some text.

    Digits alone, as in 20240131, may just as well be a code.
    """
    if not isinstance(text, str) or text.isdigit():
        return None
    try:
        # Python 3.10 does not know the Z.
        return datetime.datetime.fromisoformat(text.strip().replace("Z", "+00:00"))
    except ValueError:
        return None


def number_in(value: Any) -> Decimal | None:
    """The exact number that a level is or spells, if any."""
    text = str(value).strip().casefold()
    try:
        number = Decimal({"true": "1", "false": "0"}.get(text, text))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def refusal(cell: Any, where: str) -> TypeError:
    return TypeError(
        f"{where} has {reprlib.repr(cell)}, of type {type(cell).__name__}. Each cell "
        "of this argument must be a string, a number, a date, a time or missing."
    )
