"""Warnings about columns of text that a model cannot use, or that look misread."""

import reprlib
import warnings
from collections.abc import Container, Mapping
from typing import Any

from .._frames.cells import iso_seconds, number_in
from .._frames.column import Column
from .._frames.tables import Table
from .codings.category import COMMON_ROWS, FEW_VALUES, Category, level_label
from .step import TrainingTable

# The fewest numbers or dates for each other value, for text to be taken for them.
# Columns with fewer, such as "1", "2", "3 or more", lose little as levels.
_NUMBERS_TO_A_STRAY = 9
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
    strays = _strays(column) if is_new and not is_declared else []
    if category.pooled_share > 0.5 and (earlier is None or earlier.pooled_share <= 0.5):
        pooled, _ = category.unknown(column)
        if strays or not has_words or _are_mostly_digits(pooled):
            _warn_of_pooling(category, column, strays or pooled, has_words, streaming)
    elif strays:
        _warn(
            f"{column.where} looks like numbers or dates, but is read as text because "
            f"of {_examples(strays, column.content)}. Convert it, as with "
            "pandas.to_numeric or pandas.to_datetime and errors='coerce'. If it holds "
            "codes, list it in categorical_features."
        )


def warn_of_unknown_levels(
    categories: Mapping[int, Category], table: Table, but: Container[int] = ()
) -> None:
    """Name each column whose values at prediction are mostly none of its levels."""
    n_columns = table.shape[1]
    for j, category in categories.items():
        if j < n_columns and j not in but:
            _warn_if_unknown(category, table.column(j))


def _warn_if_unknown(category: Category, column: Column) -> None:
    if not category.levels:
        return
    values, counts = category.unknown(column)
    if values and category.pooled_share >= _USUAL_SHARE:
        values = [v for v, n in zip(values, counts, strict=True) if n >= COMMON_ROWS]
        counts = counts[counts >= COMMON_ROWS]
    if values and 2 * counts.sum() > (~column.missing).sum():
        treatment = "a rare level" if category.has_pool else "the column's mean"
        _warn(
            f"{column.where} mostly has values that fit did not learn, such as "
            f"{_examples(values, column.content)}, which count as {treatment}. Its "
            f"levels include {_examples(category.levels, category.content)}. Convert "
            "the values to those, or fit again on rows that have them."
        )


def _strays(column: Column) -> list[Any]:
    """The few values that are neither numbers nor dates, where all the others are."""
    levels = column.levels or [] if column.content == "text" else []
    strays = []
    for level in levels:
        if number_in(level) is None and iso_seconds(level) is None:
            strays.append(level)
            if (_NUMBERS_TO_A_STRAY + 1) * len(strays) > len(levels):
                return []
    return strays


def _are_mostly_digits(values: list[Any]) -> bool:
    """Whether these are amounts such as "$1,200", rather than words with a number."""
    text = "".join(map(str, values[:FEW_VALUES]))
    return sum(map(str.isdigit, text)) > 2 * sum(map(str.isalpha, text))


def _warn_of_pooling(
    category: Category,
    column: Column,
    shown: list[Any],
    has_words: bool,
    streaming: bool,
) -> None:
    used = ["common levels"] * bool(category.levels and not streaming)
    used += ["characters"] * has_words
    exception = f" but for its {' and '.join(used)}" if used else ""
    until = " until they recur" if streaming else ""
    _warn(
        f"{column.where} is ignored{exception}, since {category.pooled_share:.0%} of "
        f"its values are too rare to learn from{until}, such as "
        f"{_examples(shown, column.content)}. If it holds numbers or dates, convert "
        "it, as with pandas.to_numeric or pandas.to_datetime. If it holds several "
        "columns, read the file with its own separator. Drop identifiers."
    )


def _examples(values: list[Any], content: str) -> str:
    some = values[:_N_EXAMPLES]
    shown = [level_label(v, content) if content == "datetime" else v for v in some]
    return ", ".join(map(reprlib.repr, shown))


def _warn(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=3)
