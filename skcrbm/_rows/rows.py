"""Reading the user's rows in blocks, so that X is never copied or converted whole."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._devices import block_factor, host_view, on_device, place
from .._kernels.elementary import slices
from .._kernels.random import random_subset
from .._rbm.batch import Batch
from .._rbm.layout import Layout
from .._rbm.scaling import Scaling
from .._typing import Array, Matrix
from .matrices import COPIED_VALUES, chunk_length, is_out_of_core, values_per_row
from .statistics import ColumnStatistics, column_statistics


@dataclass(frozen=True)
class Rows:
    """The rows ``X[index]``, each with a label and a positive weight.

    A label is a class index, which is -1 for an unlabelled row; or in a ``regression``
    a real number. An encoded table has a ``layout``. No split parts the rows of one of
    the ``groups``, which are numbered.
    """

    X: Matrix
    index: Array
    labels: Array
    weights: Array
    layout: Layout | None = None
    regression: bool = False
    groups: Array | None = None
    #: For each row of X, the factor by which its weight was truncated, if any was.
    excess: Array | None = None
    #: Each row's linear scores, while an RBM trains on it.
    scores: Array | None = None
    #: Where the rows form a series, the row of X that comes last. Neighbouring rows are
    #: then alike, and that one holds what no other does.
    newest: int | None = None
    #: The share of the rows that may be no copy of another. Priors count only those.
    distinct_share: float = 1.0

    @classmethod
    def with_positive_weight(
        cls, X: Matrix, labels: Array, weights: Array, layout: Layout | None = None
    ) -> "Rows":
        rows = cls(X, np.arange(len(weights)), labels, weights, layout)
        return rows.where(weights > 0)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, part: slice | Array) -> "Rows":
        return replace(
            self,
            index=self.index[part],
            labels=self.labels[part],
            weights=self.weights[part],
            groups=None if self.groups is None else self.groups[part],
            scores=None if self.scores is None else self.scores[part],
        )

    def at_most(self, n_rows: int) -> "Rows":
        """All rows, or a random subset of this many."""
        return self if len(self) <= n_rows else self[random_subset(len(self), n_rows)]

    def subsample(self, width: int) -> "Rows":
        """As many rows as are cheap to copy at this ``width``."""
        return self.at_most(COPIED_VALUES // width)

    def for_totals(self, X: Matrix = None) -> "Rows":
        """Return the rows with their weights in full, under which totals balance.

        Where training has cross-fitted columns, ``X`` is the matrix that ``predict``
        would read.
        """
        rows = self if X is None else self.with_inputs(X)
        if self.excess is None:
            return rows
        weights = self.weights * self.excess[self.index]
        return replace(rows, weights=weights, excess=None)

    def where(self, mask: Array) -> "Rows":
        """Select rows by a mask. If it keeps all of them, no array is copied."""
        return self if mask.all() else self[mask]

    def labelled(self) -> "Rows":
        return self if self.regression else self.where(self.labels >= 0)

    def unlabelled(self) -> "Rows":
        return self[:0] if self.regression else self[self.labels < 0]

    def joined(self, other: "Rows") -> "Rows":
        """These and ``other`` rows of the same matrix."""
        if not other:
            return self
        groups = None
        if self.groups is not None:
            # Rows without groups get new ones, of one row each.
            alone = self.groups.max(initial=0) + 1 + np.arange(len(other))
            groups = np.append(
                self.groups, alone if other.groups is None else other.groups
            )
        return replace(
            self,
            index=np.append(self.index, other.index),
            labels=np.append(self.labels, other.labels),
            weights=np.append(self.weights, other.weights),
            groups=groups,
        )

    def without_labels(self) -> "Rows":
        """Give all rows the label 0, and put them in the order of the matrix."""
        in_order = not (np.diff(self.index) < 0).any()
        rows = self if in_order else self[np.argsort(self.index)]
        return rows.changed(labels=np.zeros(len(rows), np.intp), regression=False)

    def changed(self, **fields: Any) -> "Rows":
        """As ``replace``, for a change under which any known statistics stay true."""
        rows = copy(self)
        vars(rows).update(fields)
        return rows

    def with_inputs(self, X: Matrix) -> "Rows":
        """The same rows of another matrix of the same units."""
        return self if X is self.X else replace(self, X=X)

    def viewed_on_host(self) -> "Rows":
        """These rows, with a NumPy view of X if it is a tensor in main memory."""
        return self.changed(X=host_view(self.X))

    def with_features(self, X: Matrix) -> "Rows":
        """The same rows of a matrix with other columns."""
        return replace(self, X=X, layout=None)

    def portable(self) -> "Rows":
        """What a worker needs of these rows. A memory map travels by its name."""
        if is_out_of_core(self.X):
            return self
        rows = replace(self, excess=None, newest=None)
        return replace(rows, X=self.read(), index=np.arange(len(self)))

    def read(self) -> Matrix:
        """The rows in the user's units, not to be written to."""
        index = self.index
        if on_device(index):
            return self.X[index]
        if index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all():
            return self.X[index[0] : index[-1] + 1]
        return self.X[index]

    @cached_property
    def statistics(self) -> ColumnStatistics:
        rows = self.viewed_on_host()
        blocks = (rows[part] for part in slices(len(rows), rows.block_length))
        found = column_statistics((block.read(), block.weights) for block in blocks)
        return replace(found, layout=self.layout, distinct_share=self.distinct_share)

    @cached_property
    def density(self) -> float:
        """The share of values that are not zero, in some rows."""
        some = self.subsample(self.X.shape[1]).read()
        n_entries = np.count_nonzero(some.data if sparse.issparse(some) else some)
        return n_entries / math.prod(some.shape)

    @property
    def block_length(self) -> int:
        """How many rows to read at once. A block and its scaled copy make one chunk."""
        return chunk_length(2 * values_per_row(self.X), self.X)


class ScaledRows:
    """Rows that hand out scaled batches, with weights divided by ``mean_weight``.

    With ``compress``, the batches of a dense matrix are sparse too.
    """

    def __init__(
        self,
        rows: Rows,
        scaling: Scaling,
        dtype: DTypeLike,
        mean_weight: float | None = None,
        compress: bool = False,
    ) -> None:
        self._compresses = compress and not sparse.issparse(rows.X)
        self.is_sparse = compress or sparse.issparse(rows.X)
        self.rows, self.scaling = place((rows, scaling), rows.X)
        self.dtype = dtype
        self.mean_weight = mean_weight or float(rows.weights.mean())
        self._chunks: dict[int, list[Batch]] = {}
        #: All the rows, if they are few enough to keep a scaled copy.
        self.kept: Batch | None = None
        if len(rows) * values_per_row(rows.X) <= block_factor(rows.X) * COPIED_VALUES:
            self.kept = self[:]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice | Array) -> Batch:
        if self.kept is not None:
            return self.kept[part]
        rows = self.rows[part]
        scale = self.scaling.compress if self._compresses else self.scaling.transform
        inputs = scale(rows.read(), self.dtype)
        weights = (rows.weights / self.mean_weight).astype(self.dtype)
        return Batch(inputs, rows.labels, weights, rows.scores)

    def chunks(self, width: int) -> Iterator[Batch]:
        """Batches for a pass that needs arrays of ``width`` values for a row."""
        X = self.rows.X
        size = chunk_length(max(width, values_per_row(X)), X)
        chunks = map(self.__getitem__, slices(len(self), size))
        if self.kept is None:
            return chunks
        # The same batches serve every pass, since sparse ones keep their transposes.
        if size not in self._chunks:
            self._chunks[size] = list(chunks)
        return iter(self._chunks[size])
