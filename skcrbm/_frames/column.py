"""One column of a user's table, whichever library it came from."""

import datetime as dt
import reprlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._typing import Array
from .cells import content_and_value, is_missing_date, iso_date, number_in
from .clocks import Clock, clock_of, moments_of, wall_times

#: What a column may hold, in the words of a message.
CONTENTS = {
    "number": "numbers",
    "text": "text",
    "datetime": "dates",
    "duration": "durations",
    "time": "times of day",
}
_MISSING_TEXT = "(missing)"


@dataclass(frozen=True)
class Column:
    """A column, whose ``values`` are numbers or else indices into ``levels``.

    A missing value is NaN or the index -1. Dates and times count in seconds.
    Dates with a ``clock`` are moments, and those without are times on some wall.
    ``where`` names the column for a message.
    """

    where: str
    content: str
    values: Array
    levels: list[Any] | None = None
    has_categorical_dtype: bool = False
    clock: Clock | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Column":
        part = replace(self, values=self.values[rows])
        if vars(self).get("with_dates_read", self) is not self:  # Parsing is slow.
            vars(part)["with_dates_read"] = self.with_dates_read[rows]
        return part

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
        """As dates, if it is text in ISO 8601. There "" and "NaT" are missing."""
        dates = []
        for level in self.levels or [] if self.content == "text" else []:
            dates.append(iso_date(level))
            if not (dates[-1] or is_missing_date(level)):
                return self
        if not any(dates):
            return self
        by_level = _from_dates([*dates, None], self.where)
        return by_level[self.values]

    def as_dates(self, clock: Clock | None) -> "Column":
        """The column as dates of one that had this ``clock`` in ``fit``, or none.

        A time without a zone is on that clock.
        """
        column = self.require("datetime")
        values = column.numbers
        if column.clock is None and clock is not None:
            values = moments_of(values, clock)
        elif column.clock is not None and clock is None:
            values = wall_times(values, column.clock)
        return Column(self.where, "datetime", values, clock=clock)

    def coded(self) -> tuple[Array, list[Any]]:
        """Each cell's index into a list of the distinct values, or -1; and the list."""
        if self.levels is not None:
            return self.values, self.levels
        codes = np.full(len(self), -1)
        present = ~self.missing
        levels, codes[present] = np.unique(self.values[present], return_inverse=True)
        return codes, levels.tolist()

    def cells(self) -> Array:
        """Numbers, or else only text, as objects. Plots take nothing else."""
        if self.content == "number":
            if self.levels is None:
                return self.values.astype(object)
            return np.array([*self.levels, np.nan], object)[self.values]
        if self.content == "text":
            texts = [*map(str, self.levels or []), _MISSING_TEXT]
            return np.array(texts, object)[self.values]
        seconds = wall_times(self.numbers, self.clock or 0.0)
        distinct, places = np.unique(seconds[~self.missing], return_inverse=True)
        if self.content == "datetime":
            moments = np.round(distinct * 1e6).astype(np.int64).astype("M8[us]")
            texts = np.datetime_as_string(moments, "auto").tolist()
        else:
            texts = [str(dt.timedelta(seconds=own)) for own in distinct.tolist()]
        cells = np.full(len(self), _MISSING_TEXT, object)
        cells[~self.missing] = np.array(texts, object)[places]
        return cells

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
        levels = self.levels if content == "datetime" else None
        if self.missing.all() or (levels and all(map(is_missing_date, levels))):
            return Column(self.where, content, np.full(len(self), np.nan))
        if self.with_dates_read.content == content:
            return self.with_dates_read
        example = ""
        if self.content == "text" and self.levels:
            # The culprit may be one stray cell among numbers or dates.
            read = iso_date if content == "datetime" else number_in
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
    if not categorical and any(issubclass(kind, dt.datetime) for kind in types):
        return _from_dates(objects, where)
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
        raise _mixture(contents, where)
    codes = np.fromiter(map(code_of.__getitem__, objects), np.intp, len(objects))
    content = "text" if "text" in contents else next(iter(contents), "number")
    return Column(where, content, codes, list(levels), categorical)


def _from_dates(objects: list[Any], where: str) -> Column:
    """Read each cell by itself, since the two of autumn's repeated hour are equal.

    The column has the clock of its latest date with a time zone.
    """
    contents, values = zip(*map(content_and_value, objects), strict=True)
    if "other" in contents:
        raise _refusal(objects[contents.index("other")], where)
    if len(held := set(filter(None, contents))) > 1:
        raise _mixture(held, where)
    seconds = np.array(values, np.float64)
    has_zone = np.array([getattr(cell, "tzinfo", None) is not None for cell in objects])
    if not has_zone.any():
        return Column(where, "datetime", seconds)
    clock = clock_of(objects[np.where(has_zone, seconds, -np.inf).argmax()]) or 0.0
    seconds = np.where(has_zone, seconds, moments_of(seconds, clock))
    return Column(where, "datetime", seconds, clock=clock)


def _mixture(contents: set[str], where: str) -> ValueError:
    mixture = " and ".join(sorted(CONTENTS[content] for content in contents))
    return ValueError(f"{where} mixes {mixture}. Convert it to one type.")


def _refusal(cell: Any, where: str) -> TypeError:
    return TypeError(
        f"{where} has {reprlib.repr(cell)}, of type {type(cell).__name__}. Each cell "
        "of this argument must be a string, a number, a date, a time or missing."
    )
