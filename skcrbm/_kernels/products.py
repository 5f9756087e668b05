"""Matrix products, for dense rows and for centred sparse ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .. import _kernels as kernels
from .._devices import CACHE_LINE, empty, on_device, zeros
from .._runtime.threads import even_tiles, run_tiles, thread_count
from .._typing import CSR, Array, Matrix
from .selection import compiled
from .sparse import as_matrix
from .steps import Factors

# A thread's tile of a product has at least this width and this many multiplications.
# Smaller tiles cost more in repacking and hand-over than they gain.
_TILE_WIDTH = 192
_TILE_MULTIPLICATIONS = 10**7
#: Up to this density, a sparse product is faster than BLAS on the dense rows.
SPARSE_SHARE = 0.3
# The fewest weights that a sparse product must touch for threads to share it. Fewer are
# done before another thread can help.
_SHARED_WEIGHTS = 2**20
# The fewest multiplications of a training step's first product for threads to share its
# products. Those then take nearly all of its time.
_SHARED_STEP = 2**26


def shares_steps(n_weights: int, n_rows: float) -> bool:
    """Whether a training step on so many dense rows is large enough for threads."""
    return n_weights * n_rows >= _SHARED_STEP


def matmul(left: Array, right: Array, out: Array) -> Array:
    """``left @ right``, in tiles where it is large enough to share among threads."""
    if on_device(out) or len(left) == 1:
        return np.matmul(left, right, out=out)
    if len(right) == 1:  # For an outer product, dot is several times as fast.
        return np.dot(left, right, out=out)
    length = max(out.shape)
    most = min(length // _TILE_WIDTH, out.size * len(right) // _TILE_MULTIPLICATIONS)
    if most < 2:
        return np.matmul(left, right, out=out)
    tiles = even_tiles(length, 2 ** (most.bit_length() - 1))
    if len(out) == length:
        run_tiles(lambda rows: np.matmul(left[rows], right, out=out[rows]), tiles)
    else:
        run_tiles(lambda cut: np.matmul(left, right[:, cut], out=out[:, cut]), tiles)
    return out


@dataclass(slots=True)
class SparseRows:
    """Centred sparse rows, optionally stacked on top of some dense rows.

    It stands for the rows ``values - dense[0]``, which are never formed, followed by
    ``dense[1:]``. ``csr`` holds the bare arrays of ``values``, since SciPy's slicing
    costs more than a training step. A solver that keeps track of ``-dense[0] @
    weights`` can supply it as ``offset``.
    """

    csr: CSR
    dense: Array
    offset: Array | None = None
    _by_column: CSR | None = None

    @classmethod
    def from_matrix(cls, values: Matrix, dense: Array) -> "SparseRows":
        places = (
            a.astype(np.int32, copy=False) for a in (values.indices, values.indptr)
        )
        return cls((values.data, *places), dense)

    @property
    def n_sparse(self) -> int:
        return len(self.csr[2]) - 1

    @property
    def values(self) -> Matrix:
        return as_matrix(self.csr, self.dense.shape[1])

    def __len__(self) -> int:
        return self.n_sparse + len(self.dense) - 1

    def __getitem__(self, rows: slice | Array) -> "SparseRows":
        """Select among the sparse rows; any dense rows are left out."""
        if not isinstance(rows, slice):
            return self.from_matrix(self.values[rows], self.dense[:1])
        data, indices, indptr = self.csr
        start, stop, _ = rows.indices(self.n_sparse)
        entries = slice(indptr[start], indptr[stop])
        csr = data[entries], indices[entries], indptr[start : stop + 1] - entries.start
        return SparseRows(csr, self.dense[:1])

    def factors(self, delta: Array) -> Factors:
        """Return the factors of ``rows.T @ delta``, for the sparse rows alone."""
        columns = self._by_column or kernels.transposed(self.csr, self.dense.shape[1])
        self._by_column = columns
        delta = delta[: self.n_sparse]
        width = delta.shape[1]
        total = delta.sum(axis=0)
        lanes = CACHE_LINE // delta.itemsize
        if width % lanes and width > lanes:  # Have every row start on a cache line.
            padded = zeros((len(delta), width - width % -lanes), delta.dtype, None)
            padded[:, :width] = delta
            delta = padded
        return columns, self.dense[0], np.ascontiguousarray(delta), total


Inputs: TypeAlias = Array | SparseRows


def to_dense(inputs: Inputs) -> Array:
    if isinstance(inputs, SparseRows):
        data, indices, indptr = inputs.csr
        n_sparse = inputs.n_sparse
        out = np.empty((len(inputs), inputs.dense.shape[1]), inputs.dense.dtype)
        out[:n_sparse] = -inputs.dense[0]
        out[n_sparse:] = inputs.dense[1:]
        out[np.repeat(np.arange(n_sparse), indptr[1:] - indptr[:-1]), indices] += data
        return out
    return inputs


def stored_like(rows: Array, others: Inputs) -> Inputs:
    """Make drawn ``rows`` sparse, if ``others`` is sparse and few units are on."""
    if not (isinstance(others, SparseRows) and compiled()):
        return rows
    shift = others.dense[:1]
    csr = kernels.compressed(rows, -shift[0], np.ones_like(shift[0]))
    return SparseRows(csr, shift) if len(csr[0]) <= SPARSE_SHARE * rows.size else rows


def stack(parts: Sequence[Inputs], buffer: Array) -> Inputs:
    """Stack ``parts`` vertically, for one matrix product.

    ``buffer`` has a row for every row of the parts, and already ends with the last
    part.
    """
    *upper, last = parts
    if not upper:
        return last
    n_upper = len(buffer) - len(last)
    if not isinstance(upper[0], SparseRows):
        start = 0
        for part in upper:
            buffer[start : start + len(part)] = part
            start += len(part)
        return buffer
    shift = upper[0].dense
    csr = _joined([part.csr for part in parts if isinstance(part, SparseRows)])
    if isinstance(last, SparseRows):
        return SparseRows(csr, shift)
    buffer[n_upper - 1] = shift[0]
    return SparseRows(csr, buffer[n_upper - 1 :])


def _joined(parts: Sequence[CSR]) -> CSR:
    data, indices, indptr = parts[0]
    for more, columns, ends in parts[1:]:
        indptr = np.concatenate([indptr, ends[1:] + indptr[-1]])
        data, indices = np.concatenate([data, more]), np.concatenate([indices, columns])
    return data, indices, indptr


def _add_projection(X: CSR, weights: Array, out: Array) -> None:
    """Add ``X @ weights`` to ``out``; threads share the rows of a large product."""
    data, indices, indptr = X
    n_touched = len(data) * out.shape[1]
    if thread_count() == 1 or n_touched < _SHARED_WEIGHTS:
        kernels.add_sparse_projection(X, weights, out)
        return

    def add_block(rows: slice) -> None:
        block = data, indices, indptr[rows.start : rows.stop + 1]
        kernels.add_sparse_projection(block, weights, out[rows])

    n_blocks = min(thread_count(), 2 * n_touched // _SHARED_WEIGHTS)
    run_tiles(add_block, even_tiles(len(out), n_blocks))


def project(inputs: Inputs, weights: Array, out: Array | None = None) -> Array:
    """``inputs @ weights``."""
    if out is None:
        out = empty((len(inputs), weights.shape[1]), weights.dtype, weights)
    if not isinstance(inputs, SparseRows):
        return matmul(inputs, weights, out)
    n_sparse = inputs.n_sparse
    if inputs.offset is not None:
        out[:] = inputs.offset
    elif len(inputs.dense) > 1 or inputs.dense.any():
        out[:n_sparse] = -matmul(inputs.dense, weights, out[n_sparse - 1 :])[0]
    else:
        out[:] = 0
    _add_projection(inputs.csr, np.ascontiguousarray(weights), out[:n_sparse])
    return out


def back_project(inputs: Inputs, delta: Array, out: Array) -> Array:
    """``inputs.T @ delta``."""
    if not isinstance(inputs, SparseRows):
        return matmul(inputs.T, delta, out)
    columns, _, padded, total = inputs.factors(delta)
    matmul(inputs.dense.T, np.vstack([-total, delta[inputs.n_sparse :]]), out)
    _add_projection(columns, padded, out)
    return out


def weighted_sum(inputs: Inputs, weights: Array, out: Array) -> None:
    """``weights @ inputs``."""
    if not isinstance(inputs, SparseRows):
        matmul(inputs.T, weights[:, None], out[:, None])
        return
    own, others = weights[: inputs.n_sparse], weights[inputs.n_sparse :]
    np.multiply(inputs.dense[0], -own.sum(), out=out)
    if len(others):
        out += others @ inputs.dense[1:]
    kernels.add_weighted_rows(inputs.csr, own, out)
