"""Reading the user's rows in blocks, so that X is never copied or converted whole."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._kernels.arrays import slices
from .._kernels.noise import Noise
from .._kernels.products import Inputs
from .._models.batch import Batch
from .._models.coding import Scaling
from .._typing import Array, Matrix

# Counts of stored values: in a block that is coded at once, in a data set that is kept
# coded, and in the widest array of a chunk that is evaluated at once.
_BLOCK_VALUES = 2**17
_KEPT_VALUES = 2**20
_CHUNK_VALUES = 2**18


@dataclass(frozen=True)
class Rows:
    """The rows ``X[index]``, each with a class index and a positive weight.

    The class index of an unlabelled row is -1.
    """

    X: Matrix
    index: Array
    labels: Array
    weights: Array

    @classmethod
    def with_positive_weight(cls, X: Matrix, labels: Array, weights: Array) -> "Rows":
        index = np.flatnonzero(weights)
        return cls(X, index, labels[index], weights[index])

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, part: slice | Array) -> "Rows":
        return Rows(self.X, self.index[part], self.labels[part], self.weights[part])

    def labelled(self) -> "Rows":
        return self[self.labels >= 0]

    def unlabelled(self) -> "Rows":
        return self[self.labels < 0]

    def joined(self, other: "Rows") -> "Rows":
        """These and ``other`` rows of the same matrix."""
        parts = (
            (getattr(self, n), getattr(other, n))
            for n in ("index", "labels", "weights")
        )
        return Rows(self.X, *map(np.concatenate, parts)) if len(other) else self

    def with_inputs(self, X: Matrix) -> "Rows":
        """The same rows of another matrix."""
        return replace(self, X=X)

    def read(self) -> Matrix:
        """The rows in the user's units, not to be written to."""
        index = self.index
        if index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all():
            return self.X[index[0] : index[-1] + 1]
        return self.X[index]

    @property
    def block_length(self) -> int:
        return max(_BLOCK_VALUES // values_per_row(self.X), 1)


def values_per_row(X: Matrix) -> int:
    return max(X.nnz // X.shape[0], 1) if sparse.issparse(X) else X.shape[1]


def chunk_length(width: int) -> int:
    """How many rows to evaluate at once, if each needs arrays of ``width`` values."""
    return max(_CHUNK_VALUES // width, 1)


def hold_out(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """Split into training and validation rows, in the same proportion in each class.

    Every class keeps at least one training row.
    """
    order = Noise(seed).permutation(len(rows))
    labels = rows.labels[order]
    counts = np.bincount(labels)
    by_class = np.argsort(labels, kind="stable")
    rank = np.empty(len(rows))
    rank[by_class] = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
    spare = np.flatnonzero(rank < counts[labels] - 1)
    if not spare.size:
        raise ValueError(
            f"early_stopping cannot hold out any of the {len(rows)} sample(s): each "
            "class needs its only row for training. Pass X_val or turn it off."
        )
    quantile = (rank[spare] + 0.5) / counts[labels[spare]]
    n_held = max(math.ceil(round(fraction * len(rows), 9)), 1)
    held = np.zeros(len(rows), bool)
    held[order[spare[np.argsort(quantile, kind="stable")[:n_held]]]] = True
    return rows[~held], rows[held]


class CodedRows:
    """Rows that hand out coded batches, with weights divided by ``mean_weight``."""

    def __init__(
        self,
        rows: Rows,
        scaling: Scaling,
        dtype: DTypeLike,
        mean_weight: float | None = None,
    ) -> None:
        self.rows, self.scaling, self.dtype = rows, scaling, dtype
        self.mean_weight = mean_weight or float(rows.weights.mean())
        self._kept: Batch | None = None
        if len(rows) * values_per_row(rows.X) <= _KEPT_VALUES:
            self._kept = self[:]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Array) -> Batch:
        if self._kept is not None:
            return self._kept[part]
        rows = self.rows[part]
        inputs = self.scaling.encode(rows.read(), self.dtype)
        weights = (rows.weights / self.mean_weight).astype(self.dtype)
        return Batch(inputs, rows.labels, weights)

    def batches(self, size: int, order: Array | None = None) -> Iterator[Batch]:
        if self._kept is not None and order is None and size >= len(self._kept):
            yield self._kept
            return
        for part in slices(len(self), size * max(self.rows.block_length // size, 1)):
            block = self[part if order is None else order[part]]
            if len(block) <= size:
                yield block
            else:
                yield from (block[batch] for batch in slices(len(block), size))

    def chunks(self, width: int) -> Iterator[Batch]:
        """Batches for a pass that needs arrays of ``width`` values for a row."""
        return self.batches(chunk_length(max(width, values_per_row(self.rows.X))))


def map_rows(
    function: Callable[[Inputs, slice], Array],
    X: Matrix,
    scaling: Scaling,
    dtype: DTypeLike,
    width: int,
) -> Array:
    """Join ``function(coded rows, their place in X)`` over chunks of X."""
    out = None
    length = chunk_length(max(width, values_per_row(X)))
    for part in slices(X.shape[0], length):
        result = function(scaling.encode(X[part], dtype), part)
        if out is None:
            out = np.empty((X.shape[0], *result.shape[1:]), dtype)
        out[part] = result
    assert out is not None
    return out
