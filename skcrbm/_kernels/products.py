"""Matrix products, for dense rows and for centred sparse ones."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg import blas

from .._devices import empty, on_device
from .._runtime.threads import run_tiles
from .._typing import CSR, Array, Matrix
from . import add_sparse_back_projection, add_sparse_projection
from .elementary import slices

# Narrower or cheaper tiles cost more in repacking and hand-over than they gain.
_TILE_WIDTH = 192
_TILE_MULTIPLICATIONS = 10**7
_MOST_TILES = 32
_FEW_MULTIPLICATIONS = 10**5
_FEW_ROWS = 16


def matmul(left: Array, right: Array, out: Array) -> Array:
    """``left @ right``, in tiles where it is large enough to share among threads."""
    # dot is the cheaper call, and the faster outer product, but clears ``out`` first.
    if out.size * len(right) < _FEW_MULTIPLICATIONS or len(right) == 1:
        return np.dot(left, right, out=out)
    if on_device(out):
        return np.matmul(left, right, out=out)
    length = max(out.shape)
    most = min(length // _TILE_WIDTH, out.size * len(right) // _TILE_MULTIPLICATIONS)
    if most < 2:
        if len(left) <= _FEW_ROWS and not right.flags.c_contiguous:
            # BLAS repacks the large operand faster when it comes first, untransposed.
            out[:] = np.matmul(right.T, left.T).T
            return out
        return np.matmul(left, right, out=out)
    n_tiles = min(2 ** (most.bit_length() - 1), _MOST_TILES)
    tiles = list(slices(length, -(-length // n_tiles)))
    if len(out) == length:
        run_tiles(lambda rows: np.matmul(left[rows], right, out=out[rows]), tiles)
    else:
        run_tiles(lambda cut: np.matmul(left, right[:, cut], out=out[:, cut]), tiles)
    return out


@dataclass(slots=True)
class SparseRows:
    """The rows ``values - dense[0]``, never formed, and below them ``dense[1:]``.

    The values are kept as bare arrays: SciPy's slicing costs more than a batch's step.
    """

    csr: CSR
    dense: Array

    @classmethod
    def from_matrix(cls, values: Matrix, dense: Array) -> "SparseRows":
        return cls((values.data, values.indices, values.indptr), dense)

    @property
    def n_sparse(self) -> int:
        return len(self.csr[2]) - 1

    @property
    def values(self) -> Matrix:
        return sparse.csr_array(self.csr, shape=(self.n_sparse, self.dense.shape[1]))

    def __len__(self) -> int:
        return self.n_sparse + len(self.dense) - 1

    def __getitem__(self, rows: slice | Array) -> "SparseRows":
        """Some of the sparse rows."""
        if not isinstance(rows, slice):
            return self.from_matrix(self.values[rows], self.dense[:1])
        data, indices, indptr = self.csr
        start, stop, _ = rows.indices(self.n_sparse)
        entries = slice(indptr[start], indptr[stop])
        csr = data[entries], indices[entries], indptr[start : stop + 1] - entries.start
        return SparseRows(csr, self.dense[:1])


Inputs: TypeAlias = Array | SparseRows


def to_dense(inputs: Inputs) -> Array:
    if isinstance(inputs, SparseRows):
        (data, indices, indptr), n_sparse = inputs.csr, inputs.n_sparse
        out = np.empty((len(inputs), inputs.dense.shape[1]), inputs.dense.dtype)
        out[:n_sparse], out[n_sparse:] = -inputs.dense[0], inputs.dense[1:]
        out[np.repeat(np.arange(n_sparse), indptr[1:] - indptr[:-1]), indices] += data
        return out
    return inputs


def stack(inputs: Inputs, buffer: Array) -> Inputs:
    """``inputs`` on top of the rows that follow them in ``buffer``, as one operand."""
    n_rows = len(inputs)
    if isinstance(inputs, SparseRows):
        buffer[n_rows - 1] = inputs.dense[0]
        return SparseRows(inputs.csr, buffer[n_rows - 1 :])
    buffer[:n_rows] = inputs
    return buffer


def project(inputs: Inputs, weights: Array, out: Array | None = None) -> Array:
    """``inputs @ weights``."""
    if out is None:
        out = empty((len(inputs), weights.shape[1]), weights.dtype, weights)
    if not isinstance(inputs, SparseRows):
        return matmul(inputs, weights, out)
    n_sparse = inputs.n_sparse
    if inputs.dense.any():
        out[:n_sparse] = -matmul(inputs.dense, weights, out[n_sparse - 1 :])[0]
    else:
        out[:] = 0
    add_sparse_projection(inputs.csr, weights, out[:n_sparse])
    return out


def back_project(inputs: Inputs, signal: Array, out: Array) -> Array:
    """``inputs.T @ signal``."""
    if not isinstance(inputs, SparseRows):
        return matmul(inputs.T, signal, out)
    n_sparse = inputs.n_sparse
    dense_signal = np.vstack([-signal[:n_sparse].sum(axis=0), signal[n_sparse:]])
    matmul(inputs.dense.T, dense_signal, out)
    add_sparse_back_projection(inputs.csr, signal[:n_sparse], out)
    return out


def is_small(n_multiplications: int) -> bool:
    """Whether a product has nothing to gain from threads."""
    return n_multiplications < 2 * _TILE_MULTIPLICATIONS


def add_back_projection(
    inputs: Inputs, signal: Array, factor: float, out: Array
) -> None:
    """Add ``factor * inputs.T @ signal``, on one thread; sparse rows have no shift."""
    if isinstance(inputs, SparseRows):
        add_sparse_back_projection(inputs.csr, factor * signal, out)
    else:
        gemm = blas.sgemm if out.dtype == np.float32 else blas.dgemm
        gemm(factor, signal.T, inputs.T, 1.0, out.T, trans_b=True, overwrite_c=True)
