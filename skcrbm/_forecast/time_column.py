"""The date that orders the rows: which column it is, and its stretches of time."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np

from .._frames.column import Column
from .._frames.tables import Table
from .._rows.rows import Rows
from .._rows.statistics import usual_range
from .._typing import Array

# The stretches of time that splits hold out whole, since neighbouring rows are near
# copies. Each spans about two knots of the date, which a model can still bridge.
_N_STRETCHES = 50
# The largest share of the rows on one date, for that date to be held out whole. A fold
# that held out more would leave too few rows to train on.
_LARGEST_SHARE = 0.1
# The largest share of steps back in time, for rows to follow a date. A panel that is
# sorted by shop has one for each shop, and so stays below this with four dates a shop.
_MOST_STEPS_BACK = 0.25


def date_columns(table: Table, left_out: Array) -> dict[int, Column]:
    """The columns that are read as dates, by their numbers."""
    found = (
        (j, column.with_dates_read)
        for j, column in enumerate(table.separate or [])
        if not (left_out[j] or column.has_categorical_dtype)
    )
    return {j: column for j, column in found if column.content == "datetime"}


def time_column(given: Any, table: Table, dates: dict[int, Column]) -> int | None:
    """Resolve the parameter. ``dates`` are the columns that it may name."""
    names = [] if table.column_names is None else table.column_names.tolist()
    if isinstance(given, str) and given == "auto":
        return _date_that_the_rows_follow(dates)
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


def _date_that_the_rows_follow(dates: dict[int, Column]) -> int | None:
    """Choose the date by whose order the rows are listed, also within each shop.

    Among equals it takes the densest: the most dates in the narrowest range. A birth or
    an expiry is spread more widely than the events, and a delivery may be missing.
    """
    present = {j: own.numbers[~own.missing] for j, own in dates.items()}
    varying = {j: own for j, own in present.items() if len(own) and np.ptp(own)}
    if len(varying) < 2:
        return next(iter(varying), None)
    steps = {j: np.sign(np.diff(own)) for j, own in varying.items()}
    # The share of the steps that go the rarer way, which is a half for shuffled rows.
    against = {
        j: min((own > 0).sum(), (own < 0).sum()) / (own != 0).sum()
        for j, own in steps.items()
    }
    is_ordered = min(against.values()) <= _MOST_STEPS_BACK
    spacings = {j: np.ptp(usual_range(own)) / len(own) for j, own in varying.items()}
    chosen = min(varying, key=lambda j: (against[j] * is_ordered, spacings[j]))
    if not is_ordered:
        warnings.warn(
            f"{dates[chosen].where} is taken for the time column, since it is the "
            f"densest of {len(varying)} date columns, and the order of the "
            "rows follows none. Name the right one in time_column, or pass None.",
            UserWarning,
            stacklevel=2,
        )
    return chosen


def _stretches(dates: Array) -> Array:
    """A group for each row: its stretch of time, or if it has none, one of its own."""
    _, of_row, counts = np.unique(dates, return_inverse=True, return_counts=True)
    numbers = ((counts.cumsum() - counts) * _N_STRETCHES // len(dates))[of_row]
    alone = np.isnan(dates) | (counts[of_row] > _LARGEST_SHARE * len(dates))
    # Later rows are predicted from the newest stretch, so no fold may lack all of it.
    alone |= numbers == numbers[~np.isnan(dates)].max()
    return np.where(alone, _N_STRETCHES + np.arange(len(dates)), numbers)


def as_series(rows: Rows, dates: Array) -> Rows:
    """Have splits hold out stretches of time, unless the rows have groups already.

    ``dates`` has one for each row of the table.
    """
    labelled = rows.labelled().index
    if np.isnan(dates[labelled]).all():
        return rows
    newest = labelled[(dates[labelled] == usual_range(dates[labelled])[1]).argmax()]
    groups = _stretches(dates[rows.index]) if rows.groups is None else rows.groups
    return rows.changed(groups=groups, newest=int(newest))
