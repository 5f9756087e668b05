"""Warnings about columns of text that a model cannot use, or that look misread."""

import re
import reprlib
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from .._frames.column import Column
from .._frames.date_text import has_year_last, is_day_first, spelled_date
from .._frames.tables import Table
from .codings.category import COMMON_ROWS, Category
from .codings.levels import is_hash, level_label, level_name
from .step import TrainingTable

# The fewest numbers or dates for each other value, for text to be taken for them.
# Columns with no more, such as "1", "2", "3 or more", lose little as levels.
_NUMBERS_TO_A_STRAY = 9
_CURRENCIES = r"USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN|SEK|PLN|ZAR|Rs\.?|kr\.?"
# A number with any separators, a currency before it or a short unit after it. Letters
# at its front or after a hyphen, or a zero before further digits, mark a code instead.
_NUMBER = re.compile(
    rf"\(?[-+]?(?:[^\w\s#]|[A-Z]{{1,2}}\$|(?:{_CURRENCIES}) )? ?[-+]?"
    r"(?!0\d)[.,]?\d+(?:[.,'\s]\d+)*(?:[eE][-+]?\d+)? ?(?!-\w)[^\d\s]{0,8}"
)
# What follows a number. The commonest among so many levels is the column's unit.
_UNIT = re.compile(r"[\d.,]+(\D+)")
_LEVELS_FOR_A_UNIT = 100
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A date that lacks its century, whose day and month could be either, or that has words
# of another language.
_UNCLEAR_DATE = re.compile(
    r"(?:\d\d?([/.-])\d\d?\1(?:\d\d|\d{4})"
    rf"|(?:\d\d?\W*{_MONTH}\W*|{_MONTH}\W*\d\d?\W+)\d\d"
    r"|\d\d?\W+(?:[^\W\d]+\W+){1,3}(?:19|20)\d\d"
    r"|\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일])(?:$|[T ,:])",
    re.IGNORECASE,
)
# The least share of training rows with a value of their own, for new values to be
# ordinary and raise no warning.
_USUAL_SHARE = 0.01
_N_EXAMPLES = 3


def warn_of_misread_columns(
    categories: Mapping[int, Category],
    earlier: Mapping[int, Category],
    data: TrainingTable,
) -> None:
    """Give each of the user's categories its one warning, if it needs one."""
    for j, category in categories.items():
        if j < len(data.listed):  # The others are derived.
            column = data.table.column(j)
            _warn_if_misread(
                category,
                earlier.get(j),
                column,
                is_declared=data.listed[j] or column.has_categorical_dtype,
                has_words=j in data.derived_sources,
                streaming=data.request.streaming,
            )


def _warn_if_misread(
    category: Category,
    earlier: Category | None,
    column: Column,
    *,
    is_declared: bool,
    has_words: bool,
    streaming: bool,
) -> None:
    """Give a column of ``fit`` its one warning, unless ``earlier`` rows have had it.

    A column ``is_declared`` a category by its dtype or by ``categorical_features``.
    """
    is_new = earlier is None or earlier.is_empty
    is_ignored = category.pooled_share > 0.5 and (
        earlier is None or earlier.pooled_share <= 0.5
    )
    if is_new and not is_declared and (cause := _misreading(column)):
        _warn(
            f"{column.where} {cause} If it holds codes, list it in "
            "categorical_features."
        )
    elif is_ignored and not has_words:
        _warn_of_pooling(category, column, streaming)


def warn_of_unknown_levels(categories: Mapping[int, Category], table: Table) -> None:
    """Name each column whose values at prediction are mostly none of its levels."""
    for j, category in categories.items():
        if j < table.shape[1]:  # The others are derived.
            _warn_if_unknown(category, table.column(j))


def _warn_if_unknown(category: Category, column: Column) -> None:
    if not category.levels:
        return
    values, counts = category.unknown(column)
    if values and category.pooled_share >= _USUAL_SHARE:
        values = [v for v, n in zip(values, counts, strict=True) if n >= COMMON_ROWS]
        counts = counts[counts >= COMMON_ROWS]
    if values and 2 * counts.sum() > (~column.missing).sum():
        levels = [level_name(v, "text") if is_hash(v) else v for v in category.levels]
        treatment = "a rare level" if category.has_pool else "the column's mean"
        _warn(
            f"{column.where} mostly has values that fit did not learn, such as "
            f"{_examples(values, column.content)}, which count as {treatment}. Its "
            f"levels include {_examples(levels, category.content)}. Convert the values "
            "to those, or fit again on rows that have them."
        )


def _misreading(column: Column) -> str | None:
    """Say why text that looks like numbers or dates is read as text, and the cure."""
    levels = column.levels or [] if column.content == "text" else []
    by_kind: dict[str, list[Any]] = defaultdict(list)
    strays = by_kind["stray"]
    unit = _commonest_unit(levels[:_LEVELS_FOR_A_UNIT])
    for level in levels:
        by_kind[_kind_of(level, unit)].append(level)
        if (_NUMBERS_TO_A_STRAY + 1) * len(strays) > len(levels):
            return None
    unclear = by_kind["unclear date"]
    is_settled = strays and is_day_first(unclear) is not None
    if len(unclear) > len(by_kind["number"]) and not is_settled:
        return (
            "looks like dates, but is read as text, since they could be read in more "
            f"than one way or are not in English, such as {_examples(unclear, 'text')}."
            " Convert it, as with pandas.to_datetime and its format."
        )
    if strays:
        return (
            "looks like numbers or dates, but is read as text because of "
            f"{_examples(strays, 'text')}. Convert it, as with pandas.to_numeric or "
            "pandas.to_datetime and errors='coerce'."
        )
    if len(levels) <= _NUMBERS_TO_A_STRAY:
        return None
    return (
        f"looks like numbers, such as {_examples(levels, 'text')}, but is read as "
        "text. Strip any units and separators, and use pandas.to_numeric."
    )


def _commonest_unit(levels: list[Any]) -> str:
    """A long unit such as "square feet" differs from a street by being in every row."""
    found = (_UNIT.fullmatch(own.strip()) for own in levels if isinstance(own, str))
    units = Counter(match[1] for match in found if match)
    return max(units, key=units.__getitem__, default="")


def _kind_of(level: Any, unit: str) -> str:
    if not isinstance(level, str):
        return "stray" if isinstance(level, bytes) else "number"
    text = level.strip()
    if _UNCLEAR_DATE.match(text) and (has_year_last(text) or not spelled_date(text)):
        return "unclear date"
    if _NUMBER.fullmatch(text.removesuffix(unit)):
        return "number"
    return "date" if spelled_date(text) else "stray"


def _warn_of_pooling(category: Category, column: Column, streaming: bool) -> None:
    exception = " but for its common levels" * bool(category.levels and not streaming)
    until = " until they recur" if streaming else ""
    pooled, _ = category.unknown(column)
    _warn(
        f"{column.where} is ignored{exception}, since {category.pooled_share:.0%} of "
        f"its values are too rare to learn from{until}, such as "
        f"{_examples(pooled, column.content)}. If it holds numbers or dates, convert "
        "it, as with pandas.to_numeric or pandas.to_datetime. If it holds several "
        "columns, read the file with its own separator. Drop identifiers."
    )


def _examples(values: list[Any], content: str) -> str:
    some = values[:_N_EXAMPLES]
    shown = [level_label(v, content) if content == "datetime" else v for v in some]
    return ", ".join(map(reprlib.repr, shown))


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=3)
