"""Reading the user's rows in blocks, so that X is never copied or converted whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from .._devices import on_device, place, room
from .._kernels.elementary import slices
from .._kernels.noise import Noise
from .._models.batch import Batch
from .._models.coding import Scaling
from .._typing import Array, Matrix
from .matrices import chunk_length, values_per_row

# Counts of stored values: in a block that is coded at once, and in a data set that is
# kept coded.
_BLOCK_VALUES = 2**17
_KEPT_VALUES = 2**20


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
        return cls(X, np.arange(len(weights)), labels, weights).where(weights > 0)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, part: slice | Array) -> "Rows":
        return Rows(self.X, self.index[part], self.labels[part], self.weights[part])

    def where(self, mask: Array) -> "Rows":
        """As indexing, but no copy if all stay: beside a large X, these are large."""
        return self if mask.all() else self[mask]

    def labelled(self) -> "Rows":
        return self.where(self.labels >= 0)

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
        if on_device(index):
            return self.X[index]
        if index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all():
            return self.X[index[0] : index[-1] + 1]
        return self.X[index]

    @property
    def block_length(self) -> int:
        return max(room(self.X) * _BLOCK_VALUES // values_per_row(self.X), 1)


def hold_out(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """Split into training and validation rows, in the same proportion in each class.

    Every class keeps at least one training row.
    """
    n_spare = len(rows) - np.count_nonzero(np.bincount(rows.labels))
    if not n_spare:
        raise ValueError(
            f"early_stopping cannot hold out any of the {len(rows)} sample(s): each "
            "class needs its only row for training. Pass X_val or turn it off."
        )
    n_held = min(max(math.ceil(round(fraction * len(rows), 9)), 1), n_spare)
    held = np.zeros(len(rows), bool)
    held[_stratified_order(rows.labels, Noise(seed))[:n_held]] = True
    return rows[~held], rows[held]


def _stratified_order(labels: Array, noise: Noise) -> Array:
    """A shuffle whose every beginning is stratified. One row of each class ends it."""
    order = noise.permutation(len(labels))
    return order[np.argsort(_quantiles_in_class(labels[order]), kind="stable")]


def _quantiles_in_class(labels: Array) -> Array:
    quantiles, ends = np.empty(len(labels)), np.bincount(labels).cumsum()
    for places in np.split(np.argsort(labels, kind="stable"), ends[:-1]):
        quantiles[places] = np.arange(0.5, len(places)) / len(places)
        quantiles[places[-1:]] = np.inf
    return quantiles


class CodedRows:
    """Rows that hand out coded batches, with weights divided by ``mean_weight``."""

    def __init__(
        self,
        rows: Rows,
        scaling: Scaling,
        dtype: DTypeLike,
        mean_weight: float | None = None,
    ) -> None:
        self.rows, self.scaling = place((rows, scaling), rows.X)
        self.dtype = dtype
        self.mean_weight = mean_weight or float(rows.weights.mean())
        self._kept: Batch | None = None
        if len(rows) * values_per_row(rows.X) <= room(rows.X) * _KEPT_VALUES:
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

    def batches(self, size: int, shuffler: Noise | None = None) -> Iterator[Batch]:
        order = shuffler.permutation(len(self), self.rows.X) if shuffler else None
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
        X = self.rows.X
        return self.batches(chunk_length(max(width, values_per_row(X)), X))
