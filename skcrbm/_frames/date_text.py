"""Dates as text: reading them, and writing others in the same form."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from dateutil.parser import isoparse, parse

#: Dates count in seconds from here.
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)
# The parser would also take codes such as 20240131, 20240131-07 and 2024W05 for dates.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d($|[T ])|\d{8}T")
# The other forms that may be a whole date. All have a year of four digits.
_YEAR_FIRST = re.compile(r"\d{4}([/.-])\d\d?\1\d\d?($|[T ,])")
_YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2\d{4}($|[T ,])")
_MONTH_NAME = re.compile(r"(?=.{8,48}$)(?=.*[A-Za-z]{3})(?=.*(?<!\d)\d{4}(?!\d))")
_N_MONTHS = 12
# What the parser fills in for a part that the text lacks. The two differ in every part.
_DEFAULTS = dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 9)
# The cells from which the form of a column's dates is found.
_N_EXAMPLES = 60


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
    return None if date is None else seconds_of(date)


def spelled_date(text: Any, day_first: bool | None = None) -> dt.datetime | None:
    """Return the whole date that the text spells in only one way, if it does.

    ``day_first`` settles a date such as 03/04/2024.
    """
    if not isinstance(text, str):
        return None
    if date := iso_date(text := text.strip()):
        return date
    numbers = _YEAR_LAST.match(text)
    if numbers and day_first is None and _could_be_either(numbers):
        return None
    has_numbers_only = numbers or _YEAR_FIRST.match(text)
    if not (has_numbers_only or _MONTH_NAME.match(text)):
        return None
    read = partial(
        parse, text, dayfirst=bool(numbers and day_first), tzinfos=_offset_only
    )
    try:
        dates = {read(default=own) for own in _DEFAULTS[: 1 if has_numbers_only else 2]}
    except (ValueError, OverflowError):
        return None
    return dates.pop() if len(dates) == 1 else None


def is_day_first(texts: Iterable[Any]) -> bool | None:
    """Whether dates such as 31/12/2024 begin with the day.

    It is None if no date tells, or if some begin with the day and some with the month.
    """
    found = (_YEAR_LAST.match(text.strip()) for text in texts if isinstance(text, str))
    pairs = [(int(numbers[1]), int(numbers[3])) for numbers in found if numbers]
    orders = {
        first > second for first, second in pairs if max(first, second) > _N_MONTHS
    }
    return orders.pop() if len(orders) == 1 else None


def has_year_last(text: Any) -> bool:
    """Whether it is a date in numbers, whose day and month may be in either order."""
    return isinstance(text, str) and bool(_YEAR_LAST.match(text.strip()))


def is_missing_date(text: Any) -> bool:
    """Whether NumPy and pandas would read this text among dates as a missing one."""
    return isinstance(text, str) and text.strip() in ("", "NaT")


def seconds_of(date: dt.date) -> float:
    """A date without a zone counts as UTC."""
    if not isinstance(date, dt.datetime):
        date = dt.datetime.combine(date, dt.time())
    return (date if date.tzinfo else date.replace(tzinfo=EPOCH.tzinfo)).timestamp()


def naive_date(seconds: float) -> dt.datetime:
    epoch = EPOCH.replace(tzinfo=None)
    # The last moment, which databases write for "never", rounds up to the year 10000.
    return epoch + min(dt.timedelta(seconds=seconds), dt.datetime.max - epoch)


def iso_form(example: str) -> tuple[str, str]:
    """The date with zeros for its digits, as in 0000-00-00 00:00; and its zone."""
    zone = re.search(r"[T ][\d:.,]+(Z|[+-][\d:]+)$", example)
    suffix = zone[1] if zone else ""
    return re.sub(r"\d", "0", example.removesuffix(suffix)), suffix


def iso_text(seconds: float, form: tuple[str, str]) -> str:
    zeros, zone = form
    local = naive_date(seconds - (iso_seconds(f"{EPOCH:%Y-%m-%dT%H:%M}{zone}") or 0))
    digits = iter(re.sub(r"\D", "", local.isoformat()))
    return re.sub("0", lambda _: next(digits, "0"), zeros) + zone


def date_form(texts: Sequence[str]) -> str | None:
    """Find the format for ``date_text`` in which most of these dates are written."""
    if not spelled_date(texts[0], True):
        return None
    day_first = is_day_first(texts)
    # The shortest show whether a day or a month is padded with a zero.
    examples = [*sorted(texts, key=len)[: _N_EXAMPLES // 2], *texts[: _N_EXAMPLES // 2]]
    dates = {text: date for text in examples if (date := spelled_date(text, day_first))}
    if dates.keys() != set(examples):
        return None
    forms = sorted({_form_of(text, date, day_first) for text, date in dates.items()})
    return max(
        forms, key=lambda form: sum(_written(d, form) == t for t, d in dates.items())
    )


def date_text(seconds: float, form: str) -> str:
    return _written(naive_date(seconds), form)


def _written(date: dt.datetime, form: str) -> str:
    names = {letter: date.strftime(f"%{letter}") for letter in "aAbBp"}
    capitals = {f"{letter}_upper": name.upper() for letter, name in names.items()}
    return form.format(date=date, hour=(date.hour - 1) % 12 + 1, **names, **capitals)


def _form_of(text: str, date: dt.datetime, day_first: bool | None) -> str:
    """Replace each number or word by the first unused field that gives it."""
    day_and_month = ["date.day", "date.month"][:: 1 if day_first else -1]
    if re.search("[A-Za-z]{3}", text):
        day_and_month = ["date.day"]
    hour = "hour" if re.search("(?i)[ap]m", text) else "date.hour"
    numbers = ["date.year", *day_and_month, hour, "date.minute", "date.second"]
    fields = [[f"{{{name}:02}}", f"{{{name}}}"] for name in numbers]
    fields += [
        [f"{{{n}{case}}}" for n in pair for case in ("", "_upper")]
        for pair in ("bB", "aA", "p")
    ]

    def field_of(token: re.Match[str]) -> str:
        for spellings in fields:
            for spelling in spellings:
                if _written(date, spelling) == token[0]:
                    fields.remove(spellings)
                    return spelling
        return token[0].replace("{", "{{").replace("}", "}}")

    return re.sub(r"\d+|[A-Za-z]+|[{}]", field_of, text)


def _could_be_either(numbers: re.Match[str]) -> bool:
    first = int(numbers[1])
    second = int(numbers[3])
    return first != second and max(first, second) <= _N_MONTHS


def _offset_only(_: str | None, offset: int | None) -> int | None:
    """An abbreviation such as CST may mean several zones, so only an offset counts."""
    return offset
