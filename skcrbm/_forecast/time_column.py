"""The date that orders the rows: which column it is, and its stretches of time."""

from numbers import Integral
from typing import Any

import numpy as np

from .._frames.column import Column
from .._frames.tables import Table
from .._rows.rows import Rows
from .._typing import Array

# The stretches of time that splits hold out whole, since neighbouring rows are near
# copies. Each of five folds then has stretches from all over the range.
_N_STRETCHES = 25
# The largest share of the rows on one date, for that date to be held out whole. A fold
# that held out more would leave too few rows to train on.
_LARGEST_SHARE = 0.1


def date_columns(table: Table, left_out: Array) -> dict[int, Column]:
    """The columns that are read as dates, by their numbers."""
    found = (
        (j, column.with_dates_read)
        for j, column in enumerate(table.separate or [])
        if not (left_out[j] or column.has_categorical_dtype)
    )
    return {j: column for j, column in found if column.content == "datetime"}


def time_column(given: Any, table: Table, dates: dict[int, Column]) -> int | None:
    """Resolve the parameter. "auto" takes the one of the ``dates`` that ends last."""
    names = [] if table.column_names is None else table.column_names.tolist()
    if isinstance(given, str) and given == "auto":
        present = {j: own.numbers[~own.missing] for j, own in dates.items()}
        ends = {j: _end(own) for j, own in present.items() if len(np.unique(own)) > 1}
        return max(ends, key=ends.__getitem__, default=None)
    n_columns = table.shape[1]
    is_index = isinstance(given, Integral) and not isinstance(given, bool)
    if is_index and -n_columns <= int(given) < n_columns:
        place = int(given) % n_columns
    elif isinstance(given, str) and given in names:
        place = names.index(given)
    else:
        raise ValueError(
            f"time_column is {given!r}, which is neither 'auto', None, nor the name or "
            f"the index of one of the {n_columns} columns of X."
        )
    if place not in dates:
        raise ValueError(
            f"time_column is {given!r}, which is not read as a date. It must hold "
            "dates, and be neither a category nor constrained by monotonic_cst."
        )
    return place


def _end(dates: Array) -> float:
    """The last date, but for any that stands for "never" and lies far beyond the rest.

    Such a column would otherwise always seem to end last.
    """
    distinct = np.unique(dates)
    usual = distinct[: len(distinct) - 1] if len(distinct) > 2 else distinct
    return float(
        usual[-1] if distinct[-1] - usual[-1] > np.ptp(usual) else distinct[-1]
    )


def _stretches(dates: Array) -> Array:
    """A group for each row: its stretch of time, or if it has none, one of its own."""
    _, of_row, counts = np.unique(dates, return_inverse=True, return_counts=True)
    numbers = ((counts.cumsum() - counts) * _N_STRETCHES // len(dates))[of_row]
    alone = np.isnan(dates) | (counts[of_row] > _LARGEST_SHARE * len(dates))
    return np.where(alone, _N_STRETCHES + np.arange(len(dates)), numbers)


def as_series(rows: Rows, dates: Array) -> Rows:
    """Have splits hold out stretches of time, unless the rows have groups already.

    ``dates`` has one for each row of the table.
    """
    labelled = rows.labelled().index
    if not len(labelled):
        return rows
    newest = labelled[np.nan_to_num(dates[labelled], nan=-np.inf).argmax()]
    groups = _stretches(dates[rows.index]) if rows.groups is None else rows.groups
    return rows.changed(groups=groups, newest=int(newest))
