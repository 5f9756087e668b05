"""Wild values: the few that lie so far out that they would set their column's scale."""

import math
import warnings
from collections.abc import Callable

import numpy as np
from scipy import sparse

from .._devices import to_host
from .._kernels.elementary import slices
from .._typing import Array, Matrix
from .matrices import chunk_slices, map_values
from .rows import Rows

#: A value is wild if it lies more than this many widths beyond the range of the others.
REACH = 5
# The most that can be wild at each end: a share of the values, or else a count.
_WILD_SHARE, _WILD_COUNT = 0.01, 3
_FEWEST_VALUES = 20
_COLUMNS_TO_A_PASS = 32
# With no more than this share off its median, a column has little to tell apart.
_RARE = 0.05
_FEWEST_ROWS_TO_WARN = 40
_SAMPLED_ROWS = 256
# The bulk of a squashed column lies within this many deviations of its median.
_BULK, _SQUASHED_REACH = 0.9, 0.05
_MOST_NAMED = 10
# Wild weights are so many times the next one, and so many times all the rest.
_WEIGHT_GAP, _MOST_OUTWEIGHED, _FEWEST_WEIGHTS = 20, 2, 100


def tame_range(values: Array, reach: float = REACH) -> tuple[float, float]:
    """The range of these numbers, without the wild ones."""
    values = np.sort(values)
    if len(values) < _FEWEST_VALUES:
        return float(values[0]), float(values[-1])
    n_outer = min(max(int(_WILD_SHARE * len(values)), _WILD_COUNT), len(values) // 10)
    ends = n_outer, len(values) - 1 - n_outer
    # Beside one value and a few others, there is no scale by which to judge.
    if np.count_nonzero(values != values[len(values) // 2]) <= 2 * n_outer:
        return float(values[0]), float(values[-1])
    while True:
        low, high = float(values[ends[0]]), float(values[ends[1]])
        margin = reach * (high - low)
        wider = (
            int(np.searchsorted(values, low - margin)),
            int(np.searchsorted(values, high + margin, "right")) - 1,
        )
        if wider == ends:
            return low, high
        ends = wider


def tame_ranges(rows: Rows) -> tuple[Array, Array]:
    """Of each column. Only those are read again whose ends lie far from their bulk."""
    low, high = rows.statistics.minimum.copy(), rows.statistics.maximum.copy()
    columns, reach = _bulk_reach(rows, _FEWEST_VALUES)
    suspects = columns[(high - low)[columns] > REACH * reach]
    for part in slices(len(suspects), _COLUMNS_TO_A_PASS):
        blocks = slices(len(rows), rows.block_length)
        values = np.vstack([_read(rows[block], suspects[part]) for block in blocks])
        for column, cells in zip(suspects[part], values.T, strict=True):
            low[column], high[column] = tame_range(cells[~np.isnan(cells)])
    return low, high


def confined(X: Matrix, low: Array, high: Array) -> Matrix:
    """X itself, or a copy in which each wild value stands at the end of its range."""
    # A flag or a share may take any value in [0, 1], whatever training saw.
    margin = REACH * np.where((low >= 0) & (high <= 1), 1, high - low)
    floor, ceiling = low - margin, high + margin
    if sparse.issparse(X):
        X = _with_stored_zeros(X, np.flatnonzero((floor > 0) | (ceiling < 0)))
    if not any(_leaves(X[part], floor, ceiling) for part in chunk_slices(X)):
        return X

    def confine(values: Array, *limits: Array) -> Array:
        low, high, floor, ceiling = limits
        return np.where(values < floor, low, np.where(values > ceiling, high, values))

    return map_values(X, confine, low, high, floor, ceiling)


def _leaves(X: Matrix, floor: Array, ceiling: Array) -> bool:
    if sparse.issparse(X):
        X, floor, ceiling = X.data, floor[X.indices], ceiling[X.indices]
    elif X.dtype.kind in "biu":  # Comparing them all would convert them all.
        X = X.astype(np.uint8) if X.dtype.kind == "b" else X
        X = np.stack([X.min(axis=0), X.max(axis=0)])
    return bool(((floor > X) | (ceiling < X)).any())


def _with_stored_zeros(X: Matrix, columns: Array) -> Matrix:
    """Where zero is wild. In training, hardly any of these columns' entries were."""
    n_rows = X.shape[0]
    if not len(columns) or X[:, columns].nnz == n_rows * len(columns):
        return X
    old = X.tocoo()
    rows = np.append(old.row, np.repeat(np.arange(n_rows), len(columns)))
    places = rows, np.append(old.col, np.tile(columns, n_rows))
    data = np.append(old.data, np.zeros(len(rows) - old.nnz, X.dtype))
    return sparse.csr_array((data, places), shape=X.shape)


def warn_of_squashed_columns(rows: Rows, name_of: Callable[[int], object]) -> None:
    """Those whose scale is set by outliers that are too many or too near to be wild."""
    columns, reach = _bulk_reach(rows, _FEWEST_ROWS_TO_WARN)
    deviation = np.sqrt(rows.statistics.variance[columns])
    if not (columns := columns[reach < _SQUASHED_REACH * deviation]).size:
        return
    shown = list(map(name_of, columns[:_MOST_NAMED].tolist()))
    more = f" and {len(columns) - len(shown)} more" if len(shown) < len(columns) else ""
    warnings.warn(
        f"Outliers or heavy tails set the scale of column(s) {shown}{more} of X, so "
        "the model can hardly tell the other values apart. Set n_bins='auto', or "
        "correct or clip them.",
        UserWarning,
        stacklevel=2,
    )


def _bulk_reach(rows: Rows, fewest_rows: int) -> tuple[Array, Array]:
    """Some columns, and how far from its median the bulk of each reaches in a sample.

    Ties with the median, as blank pixels, are left out.
    """
    columns = np.flatnonzero(~rows.statistics.within_unit_range)
    if len(rows) < fewest_rows or not columns.size:
        return columns[:0], np.zeros(0)
    some = rows[:: math.ceil(len(rows) / _SAMPLED_ROWS)]
    if sparse.issparse(some.X):
        counts = np.bincount(some.read().indices, minlength=some.X.shape[1])
        columns = columns[counts[columns] > _RARE * len(some)]
    sample = _read(some, columns)
    distances = np.abs(sample - _quantiles(sample, 0.5))
    differs = distances > 0
    varied = differs.sum(axis=0) > _RARE * np.isfinite(sample).sum(axis=0)
    reach = _quantiles(np.where(differs, distances, np.nan), _BULK)
    return columns[varied], reach[varied]


def _read(rows: Rows, columns: Array) -> Array:
    values = to_host(rows.read())[:, columns]
    return (values.toarray() if sparse.issparse(values) else values).astype(np.float64)


def _quantiles(values: Array, share: float) -> Array:
    """By column, without NaN. ``nanquantile`` loops, and warns of empty columns."""
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    places = (share * last).astype(int)
    return np.sort(values, axis=0)[places, np.arange(values.shape[1])]


def tame_weights(weights: Array) -> Array:
    """With any few that drown all the others scaled down together.

    Batches could not find the others' share of the gradient, nor the columns' scales.
    """
    if len(weights) < _FEWEST_WEIGHTS or weights.max() <= _WEIGHT_GAP * weights.min():
        return weights
    ranked = np.sort(weights[weights > 0])[::-1]
    if len(ranked) < _FEWEST_WEIGHTS:
        return weights
    most = max(int(_WILD_SHARE * len(ranked)), _WILD_COUNT)
    above, below = ranked[:most].cumsum(), ranked[::-1].cumsum()[::-1][1 : most + 1]
    wild = (ranked[:most] > _WEIGHT_GAP * ranked[1 : most + 1]) & (
        above > _MOST_OUTWEIGHED * below
    )
    if not wild.any():
        return weights
    last = np.flatnonzero(wild)[-1]
    factor = _MOST_OUTWEIGHED * below[last] / above[last]
    warnings.warn(
        f"sample_weight gives {last + 1} row(s) {above[last] / below[last]:.3g} times "
        f"the weight of all others together. They count {_MOST_OUTWEIGHED} times as "
        "much, so that the others are learned too.",
        UserWarning,
        stacklevel=2,
    )
    return np.where(
        weights >= ranked[last], np.maximum(factor * weights, ranked[last + 1]), weights
    )
