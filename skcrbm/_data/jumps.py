"""Values of a binned column at which the target jumps, and which so deserve knots."""

import math
from collections.abc import Sequence

import numpy as np

from .._typing import Array
from .binning import FEWEST_ROWS, MOST_BINS

# The share of a node's rows, on each side of its split, that count as next to it.
_NEAR_SHARE = 0.1


def least_gain(n_classes: int) -> float:
    """The gain in nats that the best of a thousand splits hardly reaches by chance."""
    return 8.0 + n_classes


def jumps(columns: Sequence[Array], labels: Array, *, regression: bool) -> list[Array]:
    """For each column, pairs of neighbouring values between which the target jumps.

    A small tree proposes them, so it finds thresholds that hold only along with others.
    """
    from sklearn import tree  # It is slow to import.

    # The tree gets ranks, since it would round a timestamp to float32. NaN comes last.
    distinct, ranks = zip(
        *(np.unique(values, return_inverse=True) for values in columns),
        strict=True,
    )
    X = np.column_stack(ranks).astype(np.float32)
    y = np.unique(labels, return_inverse=True)[1]
    if regression:
        y = y / (y.std() or 1)
        model = tree.DecisionTreeRegressor()
        least = 2 * least_gain(2)
    else:
        model = tree.DecisionTreeClassifier(criterion="entropy")
        least = least_gain(y.max() + 1) / math.log(2)
    model.set_params(max_leaf_nodes=2 * MOST_BINS, min_samples_leaf=3, random_state=0)
    model.set_params(min_impurity_decrease=least / len(y)).fit(X, y)

    def mean(part: Array) -> Array:
        if regression:
            return part.mean(keepdims=True)
        return np.bincount(part, minlength=model.n_classes_) / len(part)

    def is_step(left: Array, right: Array) -> bool:
        """Whether the rows next to a split differ almost as its two sides do."""
        n_near = max(int(_NEAR_SHARE * (len(left) + len(right))), FEWEST_ROWS)
        whole = mean(right) - mean(left)
        near = mean(right[:n_near]) - mean(left[-n_near:])
        # A step makes all of the difference there, and a line twice that share.
        halfway = (1 + 2 * _NEAR_SHARE) / 2
        return bool(near @ whole > halfway * (whole @ whole))

    members = model.decision_path(X).tocsc()
    found: list[list[Array]] = [[] for _ in columns]
    for node in np.flatnonzero(model.tree_.feature >= 0):
        column = model.tree_.feature[node]
        threshold = model.tree_.threshold[node]
        rows = members.indices[members.indptr[node] : members.indptr[node + 1]]
        rows = rows[np.argsort(X[rows, column], kind="stable")]
        n_left = np.count_nonzero(X[rows, column] <= threshold)
        pair = distinct[column][int(threshold) : int(threshold) + 2]
        if not np.isnan(pair).any() and is_step(y[rows[:n_left]], y[rows[n_left:]]):
            found[column].append(pair)
    return [np.reshape(pairs, (-1, 2)) for pairs in found]
