"""How much the rows' weights and repeats tell: weights count rows, and copies do not.

A table of four cities has many equal rows, each of which is a new observation. A join
or a bootstrap has equal rows too, and they are one observation. The two differ in
whether chance explains the repeats.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._data.codings.category import FEW_VALUES
from .._data.matrices import COPIED_VALUES
from .._data.rows import Rows
from .._devices import to_host
from .._kernels.elementary import slices
from .._typing import Array, Matrix


def counted(rows: Rows, *, streaming: bool = False) -> Rows:
    """Relist the rows, one for each observation, with the same total weight.

    Copies are merged, and a heavy row is listed several times, so that batches draw it
    by its weight. What is one observation forms a group, which no split parts.
    """
    labelled = rows.labelled()
    if not labelled:
        return rows
    blocks = slices(len(labelled), labelled.block_length)
    keys = np.concatenate([_row_keys(labelled[part].read()) for part in blocks])
    inputs = np.unique(keys, return_inverse=True)[1]
    even = labelled.weights.min() == labelled.weights.max()
    if even and inputs.max() + 1 == len(labelled):
        return rows
    pairs = _combined(inputs, labelled.labels)
    if _are_counts(labelled, inputs, pairs):
        most = len(labelled) if even or streaming else _enough_rows(labelled)
        n_observations = max(min(labelled.weights.sum(), most), len(labelled))
    else:
        groups = inputs if labelled.groups is None else labelled.groups
        _, first, copies = np.unique(
            _combined(pairs, groups), return_index=True, return_inverse=True
        )
        weights = np.bincount(copies, labelled.weights)[copies]
        labelled = replace(labelled, weights=weights, groups=groups)[np.sort(first)]
        n_observations = len(labelled)
    repeats = np.round(labelled.weights * (n_observations / labelled.weights.sum()))
    repeats = np.maximum(repeats, 1).astype(np.intp)
    shared = replace(labelled, weights=labelled.weights / repeats)
    return shared[np.repeat(np.arange(len(shared)), repeats)].joined(rows.unlabelled())


def _enough_rows(rows: Rows) -> float:
    """The rows to list: 10,000 to 200,000, so that 1,000 lack the commonest label.

    More would hardly change the rates.
    """
    totals = np.bincount(np.unique(rows.labels, return_inverse=True)[1], rows.weights)
    return 1000 / np.clip(1 - totals.max() / totals.sum(), 0.005, 0.1)


def _are_counts(rows: Rows, inputs: Array, pairs: Array) -> bool:
    """Whether equal inputs are mostly separate observations.

    They are if they have different labels. So they are if a row drawn from each
    column's own frequencies would mostly be one of the table's.
    """
    shares = np.bincount(inputs, rows.weights) / rows.weights.sum()
    n_labels = np.bincount(inputs[np.unique(pairs, return_index=True)[1]])
    if shares @ (n_labels > 1) > 0.5:
        return True
    if len(shares) * rows.X.shape[1] > COPIED_VALUES:
        return False
    distinct = to_host(rows[np.unique(inputs, return_index=True)[1]].read())
    columns = rows.layout.columns if rows.layout else np.arange(rows.X.shape[1])
    by_chance = np.ones(len(shares))
    for column in range(columns[-1] + 1):
        keys = _row_keys(distinct[:, np.flatnonzero(columns == column)])
        values = np.unique(keys, return_inverse=True)[1]
        by_chance *= np.bincount(values, shares)[values]
        # A measurement's own frequencies would explain any repeat.
        if values.max() >= FEW_VALUES or by_chance.sum() <= 0.5:
            return False
    return True


def _combined(first: Array, second: Array) -> Array:
    """A number for each distinct pair."""
    numbers = np.unique(second, return_inverse=True)[1]
    return np.unique(first * (numbers.max() + 1) + numbers, return_inverse=True)[1]


def _row_keys(X: Matrix) -> Array:
    """A hash of each row. Zeros add nothing to it, so a sparse row has the same."""
    X = to_host(X)
    factors = np.random.SFC64(0).random_raw(X.shape[1]) | np.uint64(1)
    values = X.data if sparse.issparse(X) else X
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    # Round numbers differ in their high bits alone, which a product would lose.
    bits ^= bits >> np.uint64(32)
    bits *= factors[X.indices] if sparse.issparse(X) else factors
    bits ^= bits >> np.uint64(32)
    if not sparse.issparse(X):
        return bits.sum(axis=1)
    return np.diff(np.append(np.uint64(0), bits.cumsum())[X.indptr])
