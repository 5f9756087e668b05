"""One column of a user's table, whichever library it came from."""

import datetime
import reprlib
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from .._typing import Array

#: What a column may hold, in the words of a message.
CONTENTS = {
    "number": "numbers",
    "text": "text",
    "datetime": "dates",
    "duration": "durations",
    "time": "times of day",
}
EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
_LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Cells:
    """``values`` are numbers with NaN for a blank, or indices into ``levels`` with -1.

    Dates and times count in seconds. ``where`` names the column for a message.
    """

    where: str
    content: str
    values: Array
    levels: list[Any] | None = None
    has_categorical_dtype: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Cells":
        return replace(self, values=self.values[rows])

    @cached_property
    def blank(self) -> Array:
        return self.values != self.values if self.levels is None else self.values < 0

    @cached_property
    def numbers(self) -> Array:
        if self.levels is None:
            return self.values.astype(np.float64, copy=False)
        return np.array([*self.levels, np.nan], np.float64)[self.values]

    def coded(self) -> tuple[Array, list[Any]]:
        """Each cell's index into a list of values, or -1."""
        if self.levels is not None:
            return self.values, self.levels
        codes, present = np.full(len(self), -1), ~self.blank
        levels, codes[present] = np.unique(self.values[present], return_inverse=True)
        return codes, levels.tolist()

    def without(self, marker: Any) -> "Cells":
        """With a blank in place of ``marker``."""
        if self.levels is None:
            if (
                not isinstance(marker, Real)
                or not (marked := self.values == marker).any()
            ):
                return self
            return replace(self, values=np.where(marked, np.nan, self.values))
        if marker not in self.levels:
            return self
        code, levels = (
            self.levels.index(marker),
            [n for n in self.levels if n != marker],
        )
        codes = np.where(self.values == code, -1, self.values - (self.values > code))
        only_numbers = self.content == "text" and all(
            isinstance(n, Real) for n in levels
        )
        return replace(
            self,
            values=codes,
            levels=levels,
            content="number" if only_numbers else self.content,
        )

    def require(self, content: str) -> "Cells":
        """These cells, if they hold what they did in ``fit``, or nothing at all."""
        if self.content == content:
            return self
        if self.blank.all():
            return Cells(self.where, content, np.full(len(self), np.nan))
        example = ""
        if self.content == "text" and self.levels:
            # The culprit may be one stray cell among numbers.
            words = [level for level in self.levels if parsed(level) is None]
            example = f", such as {reprlib.repr((words or self.levels)[0])}"
        raise ValueError(
            f"{self.where} held {CONTENTS[content]} in fit, and now has "
            f"{CONTENTS[self.content]}{example}."
        )


def parsed(level: Any) -> float | None:
    try:
        return float(level)
    except ValueError:
        return None


def from_series(series: Any, where: str) -> Cells:
    """From a narwhals series."""
    dtype = series.dtype
    if dtype in (nw.Categorical, nw.Enum):
        return _from_objects(series.to_list(), where, categorical=True)
    if (
        dtype.is_float()
        or dtype.is_integer()
        or dtype in (nw.Boolean, nw.Datetime, nw.Duration)
    ):
        values = series.to_numpy()
        # Nulls turn integers into floats, which would merge long IDs.
        merges = dtype.is_integer() and values.dtype.kind == "f"
        if not (merges and (np.abs(values) >= _LARGEST_EXACT_INTEGER).any()):
            return from_array(values, where)
    return _from_objects(series.to_list(), where)


def from_array(values: Array, where: str) -> Cells:
    kind = values.dtype.kind
    if kind in "biuf":
        return Cells(where, "number", values)
    if kind in "Mm":
        since = values - np.datetime64(0, "s") if kind == "M" else values
        seconds = since.astype("m8[us]") / np.timedelta64(1, "s")
        return Cells(where, "datetime" if kind == "M" else "duration", seconds)
    if kind in "US":
        try:  # An array of strings has lost its columns' types.
            return Cells(where, "number", values.astype(np.float64))
        except ValueError:
            pass
    return _from_objects(values.tolist(), where)


def _from_objects(objects: list[Any], where: str, categorical: bool = False) -> Cells:
    if not categorical and set(map(type, objects)) <= {float, type(None)}:
        return Cells(where, "number", np.array(objects, np.float64))
    try:
        distinct = dict.fromkeys(objects)
    except TypeError:
        unhashable = next(cell for cell in objects if type(cell).__hash__ is None)
        raise _refusal(unhashable, where) from None
    contents: set[str] = set()
    levels: dict[Any, int] = {}
    for cell in distinct:
        content, value = _content_and_value(cell, where, categorical)
        distinct[cell] = (
            -1 if content is None else levels.setdefault(value, len(levels))
        )
        contents |= {content} if content else set()
    if len(contents) > 1 and contents != {"number", "text"}:
        mixture = " and ".join(sorted(CONTENTS[content] for content in contents))
        raise ValueError(f"{where} mixes {mixture}. Convert it to one type.")
    codes = np.fromiter(map(distinct.__getitem__, objects), np.intp, len(objects))
    content = "text" if "text" in contents else next(iter(contents), "number")
    return Cells(where, content, codes, list(levels), categorical)


def _content_and_value(cell: Any, where: str, categorical: bool) -> tuple[Any, Any]:
    """Its content is None for a blank, and its value of a built-in type."""
    if isinstance(cell, str | bytes):
        return "text", str(cell) if isinstance(cell, str) else bytes(cell)
    if cell is None or type(cell).__name__ == "NAType" or cell != cell:
        return None, None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cells = from_array(np.array([cell]), where)
        return cells.content, float(cells.values[0])
    if isinstance(cell, Real | np.bool_ | Decimal):
        plain = cell.item() if isinstance(cell, np.generic) else cell
        return "number", plain if type(plain) in (bool, int) else float(plain)
    if isinstance(cell, datetime.timedelta):
        return "duration", cell.total_seconds()
    if isinstance(cell, datetime.time):
        return "time", _seconds(datetime.datetime.combine(EPOCH, cell))
    if isinstance(cell, datetime.datetime):
        return "datetime", _seconds(cell)
    if isinstance(cell, datetime.date):
        return "datetime", _seconds(datetime.datetime.combine(cell, datetime.time()))
    if categorical:  # The intervals of pandas.cut, for one.
        return "text", str(cell)
    raise _refusal(cell, where)


def _seconds(moment: datetime.datetime) -> float:
    """Without a time zone it counts as UTC, as it does in NumPy."""
    return (
        moment if moment.tzinfo else moment.replace(tzinfo=EPOCH.tzinfo)
    ).timestamp()


def _refusal(cell: Any, where: str) -> TypeError:
    return TypeError(
        f"{where} has {reprlib.repr(cell)}, of type {type(cell).__name__}. Each cell "
        "of this argument must be a string, a number, a date, a time or blank."
    )
