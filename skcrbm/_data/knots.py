"""Where a binned column gets its knots: at quantiles, and where the target jumps."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._typing import Array

_MOST_BINS, _FEWEST_BINS = 32, 4
_ROWS_TO_A_BIN = 32
_MOST_KNOTS_IN_ALL = 4096
# Beside a value that fills many bins, the other values still get bins this full.
_FEWEST_ROWS_IN_A_BIN = 8
_MOST_CELLS_FOR_JUMPS = 10**6
_MOST_JUMPS = 64
# A straight slope makes a fifth of a split's difference this near to it, a step all.
_NEAR_SHARE, _FEWEST_NEAR, _LEAST_STEEPNESS = 0.1, 4, 0.6
_RESOLUTIONS = 86_400, 1, 0.1, 0.01, 0.001, 0.0001


def auto_bins(n_rows: int, n_columns: int) -> int:
    """As many as the rows can fill, and fewer where there are hundreds of columns."""
    by_rows = max(n_rows // _ROWS_TO_A_BIN, 2 * _FEWEST_BINS)
    return max(min(by_rows, _MOST_KNOTS_IN_ALL // n_columns, _MOST_BINS), _FEWEST_BINS)


def auto_intervals(n_rows: int) -> int:
    """For a model of the column itself: it must learn how each relates to the rest."""
    return min(max(round(math.sqrt(n_rows) / 2), _FEWEST_BINS), _MOST_BINS)


def quantile_knots(values: Array, n_bins: int) -> Array:
    """Some of ``values``. One that fills a bin alone is fenced by its neighbours."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= n_bins + 1:
        return distinct
    heavy = (counts >= len(values) / n_bins) & (counts > 1)
    rest = np.repeat(distinct, counts * ~heavy)
    if heavy.any():
        affordable = min(n_bins - heavy.sum(), len(rest) // _FEWEST_ROWS_IN_A_BIN)
        n_bins = max(affordable, 2)
    quantiles = rest[np.linspace(0, len(rest) - 1, n_bins + 1).round().astype(int)]
    return np.union1d(quantiles, distinct[np.convolve(heavy, [1, 1, 1], "same") > 0])


def resolution(values: Array, *, temporal: bool = False) -> float:
    """The coarsest usual step of which all values are multiples, or else 0."""
    for step in _RESOLUTIONS[0 if temporal else 1 :]:
        multiples = values / step
        # Decimals are not exact, least of all in float32.
        slack = 0 if step >= 1 else np.minimum(1e-7 * np.abs(multiples), 0.01)
        if (np.abs(multiples - multiples.round()) <= slack).all():
            return float(step)
    return 0.0


def rounded(values: Array, step: float) -> Array:
    if step >= 1:
        return np.round(values / step) * step
    return np.round(values, round(-math.log10(step))) if step else values


def least_gain(n_classes: int) -> float:
    """In nats: what the best of some thousand splits hardly ever gains by chance."""
    return 8.0 + n_classes


def jumps(columns: Sequence[Array], labels: Array) -> list[Array]:
    """For each column, pairs of neighbouring values between which the target jumps.

    A small tree proposes them, so it finds thresholds that hold only along with others.
    """
    from sklearn import tree  # It is slow to import.

    some = slice(
        None, None, math.ceil(len(labels) * len(columns) / _MOST_CELLS_FOR_JUMPS)
    )
    # Ranks, since the tree would round a timestamp to float32. NaN comes last.
    distinct, ranks = zip(
        *(np.unique(values[some], return_inverse=True) for values in columns),
        strict=True,
    )
    X, y = np.column_stack(ranks).astype(np.float32), labels[some]
    options: dict[str, Any] = {"max_leaf_nodes": _MOST_JUMPS, "min_samples_leaf": 3}
    if y.dtype.kind == "f":
        y = np.unique(y, return_inverse=True)[1].astype(float)
        y, kind, least = (
            y / (y.std() or 1),
            tree.DecisionTreeRegressor,
            2 * least_gain(2),
        )
    else:
        kind, least = (
            tree.DecisionTreeClassifier,
            least_gain(len(np.unique(y))) / math.log(2),
        )
        options["criterion"] = "entropy"
    fitted = kind(min_impurity_decrease=least / len(y), random_state=0, **options).fit(
        X, y
    )
    members = fitted.decision_path(X).tocsc()
    found: list[list[Array]] = [[] for _ in columns]
    for node in np.flatnonzero(fitted.tree_.feature >= 0):
        column, threshold = fitted.tree_.feature[node], fitted.tree_.threshold[node]
        rows = members.indices[members.indptr[node] : members.indptr[node + 1]]
        rows = rows[np.argsort(X[rows, column], kind="stable")]
        n_left = int(np.count_nonzero(X[rows, column] <= threshold))
        pair = distinct[column][int(threshold) : int(threshold) + 2]
        if not np.isnan(pair).any() and _is_step(y[rows], n_left):
            found[column].append(pair)
    return [np.reshape(pairs, (-1, 2)) for pairs in found]


def _is_step(y: Array, n_left: int) -> bool:
    """Whether the rows next to a split differ almost as its two whole sides do."""
    n_near = max(int(_NEAR_SHARE * len(y)), _FEWEST_NEAR)

    def mean(part: Array) -> Any:
        if y.dtype.kind == "f":
            return part.mean(keepdims=True)
        return np.bincount(part, minlength=y.max() + 1) / len(part)

    left, right = y[:n_left], y[n_left:]
    whole, near = mean(right) - mean(left), mean(right[:n_near]) - mean(left[-n_near:])
    return bool(near @ whole > _LEAST_STEEPNESS * (whole @ whole))
