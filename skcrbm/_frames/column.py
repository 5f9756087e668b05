"""One column of a user's table, whichever library it came from."""

import datetime as dt
import reprlib
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from .._typing import Array
from .cells import content_and_value, number_in
from .clocks import Clock, clock_of, moments_of, wall_times
from .date_text import (
    has_year_last,
    is_day_first,
    is_missing_date,
    spelled_date,
)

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
    Dates with a ``clock`` are moments, and those without are times on some wall. Where
    each cell had its own offset from UTC, or NaN for none, those are its ``offsets``.
    ``where`` names the column for a message.
    """

    where: str
    content: str
    values: Array
    levels: list[Any] | None = None
    has_categorical_dtype: bool = False
    clock: Clock | None = None
    offsets: Array | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Column":
        offsets = None if self.offsets is None else self.offsets[rows]
        part = replace(self, values=self.values[rows], offsets=offsets)
        for name in "_parsed", "with_dates_read":  # Parsing is slow.
            if (known := vars(self).get(name)) is not None:
                vars(part)[name] = part if known is self else known[rows]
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
        """The column as ``fit`` reads it: as dates, if its text spells dates.

        Each cell counts by its own wall clock, unless the column has a named zone.
        """
        column = self._parsed
        if (
            column.content == "text"
            and (order := is_day_first(self.levels or [])) is not None
        ):
            column = self.parsed(day_first=order)
        return column.as_dates(None) if isinstance(column.clock, float) else column

    def parsed(self, day_first: bool | None) -> "Column":
        """Return dates if all the text spells some. There "" and "NaT" are missing."""
        levels = self.levels or [] if self.content == "text" else []
        dates = []
        for level in levels:
            dates.append(spelled_date(level, day_first))
            if not (dates[-1] or is_missing_date(level)):
                return self
        if not any(dates):
            return self
        by_level = from_dates([*dates, None], self.where)
        # "Z" names the zone UTC, whereas "+00:00" may be London's winter.
        if by_level.clock == "UTC" and any("+" in level for level in levels):
            by_level = replace(by_level, clock=0.0)
        return by_level[self.values]

    @cached_property
    def _parsed(self) -> "Column":
        return self.parsed(None)

    def as_dates(self, clock: Clock | None) -> "Column":
        """Read the column as dates of one that had this ``clock`` in ``fit``, or none.

        With a clock, a cell with an offset is converted, and one without is on that
        clock. With none, each cell counts by its own wall clock.
        """
        column = self.require("datetime")
        values = column.numbers
        if column.offsets is not None:
            lacks_offset = np.isnan(column.offsets)
            walls = np.where(
                lacks_offset,
                wall_times(values, column.clock or 0.0),
                values + column.offsets,
            )
            values = (
                walls
                if clock is None
                else np.where(lacks_offset, moments_of(walls, clock), values)
            )
        elif column.clock is None and clock is not None:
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
        if self._parsed.content == content:
            return self._parsed
        example = ""
        if self.content == "text" and self.levels:
            # The culprit may be one stray cell among numbers or dates.
            read = spelled_date if content == "datetime" else number_in
            strays = [level for level in self.levels if read(level) is None]
            example = f", such as {reprlib.repr((strays or self.levels)[0])}"
            if content == "datetime" and strays and has_year_last(strays[0]):
                example += ", whose day and month could be either way round"
        raise ValueError(
            f"{self.where} held {CONTENTS[content]} in fit, and now has "
            f"{CONTENTS[self.content]}{example}."
        )


def from_dates(objects: list[Any], where: str) -> Column:
    """Read each cell by itself, since the two of autumn's repeated hour are equal.

    The column has the clock of its latest date with a time zone.
    """
    contents, values = zip(*map(content_and_value, objects), strict=True)
    if "other" in contents:
        raise refusal(objects[contents.index("other")], where)
    if len(held := set(filter(None, contents))) > 1:
        raise mixture_error(held, where)
    seconds = np.array(values, np.float64)
    offsets = np.array(list(map(_offset, objects)))
    if not (has_zone := ~np.isnan(offsets)).any():
        return Column(where, "datetime", seconds)
    clock = clock_of(objects[np.where(has_zone, seconds, -np.inf).argmax()]) or 0.0
    seconds = np.where(has_zone, seconds, moments_of(seconds, clock))
    return Column(where, "datetime", seconds, clock=clock, offsets=offsets)


def _offset(cell: Any) -> float:
    has_zone = getattr(cell, "tzinfo", None) is not None
    return cell.utcoffset().total_seconds() if has_zone else np.nan


def mixture_error(contents: set[str], where: str) -> ValueError:
    mixture = " and ".join(sorted(CONTENTS[content] for content in contents))
    return ValueError(f"{where} mixes {mixture}. Convert it to one type.")


def refusal(cell: Any, where: str) -> TypeError:
    return TypeError(
        f"{where} has {reprlib.repr(cell)}, of type {type(cell).__name__}. Each cell "
        "of this argument must be a string, a number, a date, a time or missing."
    )
