"""One column of a user's table, whichever library it came from."""

import reprlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np

from .._typing import Array
from .cells import content_and_value, iso_seconds, number_in

#: What a column may hold, in the words of a message.
CONTENTS = {
    "number": "numbers",
    "text": "text",
    "datetime": "dates",
    "duration": "durations",
    "time": "times of day",
}


@dataclass(frozen=True)
class Column:
    """A column, whose ``values`` are numbers or else indices into ``levels``.

    A missing value is NaN or the index -1. Dates and times count in seconds.
    ``where`` names the column for a message.
    """

    where: str
    content: str
    values: Array
    levels: list[Any] | None = None
    has_categorical_dtype: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Column":
        return replace(self, values=self.values[rows])

    @cached_property
    def missing(self) -> Array:
        return self.values != self.values if self.levels is None else self.values < 0

    @cached_property
    def numbers(self) -> Array:
        if self.levels is None:
            return self.values.astype(np.float64, copy=False)
        return np.array([*self.levels, np.nan], np.float64)[self.values]

    @cached_property
    def with_dates_read(self) -> "Column":
        """A column of dates, if this one is wholly text in ISO 8601."""
        seconds = list(map(iso_seconds, self.levels or []))
        if self.content != "text" or None in seconds:
            return self
        return Column(self.where, "datetime", np.array([*seconds, np.nan])[self.values])

    def coded(self) -> tuple[Array, list[Any]]:
        """Each cell's index into a list of the distinct values, or -1; and the list."""
        if self.levels is not None:
            return self.values, self.levels
        codes = np.full(len(self), -1)
        present = ~self.missing
        levels, codes[present] = np.unique(self.values[present], return_inverse=True)
        return codes, levels.tolist()

    def without(self, marker: Any) -> "Column":
        """The column with a missing value in place of ``marker``."""
        if self.levels is None:
            if isinstance(marker, Real) and (marked := self.values == marker).any():
                return replace(self, values=np.where(marked, np.nan, self.values))
            return self
        if marker not in self.levels:
            return self
        code = self.levels.index(marker)
        codes = np.where(self.values == code, -1, self.values - (self.values > code))
        levels = [level for level in self.levels if level != marker]
        content = self.content
        if content == "text" and all(isinstance(level, Real) for level in levels):
            content = "number"
        return replace(self, content=content, values=codes, levels=levels)

    def require(self, content: str) -> "Column":
        """The column as the ``content`` that it held in ``fit``, or else an error."""
        if self.content == content:
            return self
        if self.missing.all():
            return Column(self.where, content, np.full(len(self), np.nan))
        if self.with_dates_read.content == content:
            return self.with_dates_read
        example = ""
        if self.content == "text" and self.levels:
            # The culprit may be one stray cell among numbers or dates.
            read = iso_seconds if content == "datetime" else number_in
            strays = [level for level in self.levels if read(level) is None]
            example = f", such as {reprlib.repr((strays or self.levels)[0])}"
        raise ValueError(
            f"{self.where} held {CONTENTS[content]} in fit, and now has "
            f"{CONTENTS[self.content]}{example}."
        )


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
            return from_array(values, where)
    return _from_objects(series.to_list(), where)


def from_array(values: Array, where: str) -> Column:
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
    return _from_objects(values.tolist(), where)


def _from_objects(objects: list[Any], where: str, categorical: bool = False) -> Column:
    if not categorical and set(map(type, objects)) <= {float, type(None)}:
        return Column(where, "number", np.array(objects, np.float64))
    try:
        code_of = dict.fromkeys(objects, -1)
    except TypeError:
        unhashable = next(cell for cell in objects if type(cell).__hash__ is None)
        raise _refusal(unhashable, where) from None
    contents: set[str] = set()
    levels: dict[Any, int] = {}
    for cell in code_of:
        content, value = content_and_value(cell)
        if content == "other" and not categorical:
            raise _refusal(cell, where)
        if content is not None:
            code_of[cell] = levels.setdefault(value, len(levels))
            contents.add("text" if content == "other" else content)
    if len(contents) > 1 and contents != {"number", "text"}:
        mixture = " and ".join(sorted(CONTENTS[content] for content in contents))
        raise ValueError(f"{where} mixes {mixture}. Convert it to one type.")
    codes = np.fromiter(map(code_of.__getitem__, objects), np.intp, len(objects))
    content = "text" if "text" in contents else next(iter(contents), "number")
    return Column(where, content, codes, list(levels), categorical)


def _refusal(cell: Any, where: str) -> TypeError:
    return TypeError(
        f"{where} has {reprlib.repr(cell)}, of type {type(cell).__name__}. Each cell "
        "of this argument must be a string, a number, a date, a time or missing."
    )
