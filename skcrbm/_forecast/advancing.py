"""The numbers that later rows have beyond their training range, such as a row number.

A model sees such a value at its column's last knot. The level must be measured with
the column there too, or the part of a trend that it has taken up would end. A year
advances as well. With the day of the year it spells the date, so a jump that the two
have taken up would end in January.
"""

import math

import numpy as np
from scipy import sparse

from .._rbm.layout import Layout
from .._typing import Array, Matrix
from .later_rows import with_units_at

# The stretches of the rows over which a column must advance. A price that is raised
# now and then stays level over some of them, and may stay where it is.
_N_STRETCHES = 10
# The latest of them, in which most values must lie beyond all the earlier ones.
_N_LATEST = 2
# The most rows that are looked at. A hundred give the median of a stretch well enough.
_MOST_ROWS = 1000
# The least sum of a column's knots in a row that has the number.
_PRESENT = 0.5


def with_advanced_columns(units: Matrix, dates: Array, layout: Layout | None) -> Matrix:
    """Put each advancing column at its last knot. The rows' ``dates`` ascend."""
    if layout is None or units.shape[0] < _N_STRETCHES:
        return units
    knots = np.flatnonzero(layout.ordered)
    columns, owners = np.unique(layout.columns[knots], return_inverse=True)
    of_column = sparse.csr_array(
        (knots + 1.0, (knots, owners)), (units.shape[1], len(columns))
    )
    step = math.ceil(units.shape[0] / _MOST_ROWS)
    some = sparse.csr_array(units[::step])
    places = (some @ of_column).toarray()
    places[(some @ of_column.sign()).toarray() < _PRESENT] = np.nan
    for sign in 1, -1:
        stretches = np.array_split(sign * places, _N_STRETCHES)
        medians = np.array(list(map(_medians, stretches)))
        earlier = np.fmax.reduce(np.vstack(stretches[:-_N_LATEST]))
        latest = _medians(np.vstack(stretches[-_N_LATEST:]))
        advances = (np.diff(medians, axis=0) > 0).all(axis=0) & (latest > earlier)
        for column in columns[advances | _are_years(sign * places, dates[::step])]:
            own = np.flatnonzero(layout.columns == column)
            last = own[layout.ordered[own]][-1 if sign > 0 else 0]
            units = with_units_at(units, own, own == last)
    return units


def _are_years(places: Array, dates: Array) -> Array:
    """Which columns rise with each new year of the ``dates``, and only then."""
    years = dates.astype("datetime64[s]").astype("datetime64[Y]").astype(int)
    rises = np.sign(np.diff(years))[:, None]
    return rises.any() & (np.sign(np.diff(places, axis=0)) == rises).all(axis=0)


def _medians(values: Array) -> Array:
    """The median of each column's values that are not NaN."""
    middles = (~np.isnan(values)).sum(axis=0) // 2
    return np.sort(values, axis=0)[middles, np.arange(values.shape[1])]
