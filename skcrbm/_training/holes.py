"""Holes in the user's matrix."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._kernels.arrays import slices
from .._typing import Array, Matrix
from .rows import chunk_length


def has_holes(X: Matrix) -> bool:
    values = X.data if sparse.issparse(X) else X
    return values.dtype.kind == "f" and math.isnan(values.min(initial=0))


def fill_holes(
    X: Matrix, infer: Callable[[Array], Array], dtype: DTypeLike, width: int
) -> Matrix:
    """A copy of X, with what ``infer`` makes of dense rows written to their holes.

    Sparse rows stay sparse, and X without holes comes back as it is.
    """
    if not has_holes(X):
        return X
    X = X.astype(dtype)
    if sparse.issparse(X):
        X.sum_duplicates()
    for part in slices(X.shape[0], chunk_length(max(width, X.shape[1]))):
        block = X[part]
        if not has_holes(block):
            continue
        if not sparse.issparse(X):
            np.copyto(block, infer(block), "same_kind", np.isnan(block))
            continue
        entries = block.tocoo()
        holes = np.flatnonzero(np.isnan(entries.data))
        inferred = infer(block.toarray())[entries.row[holes], entries.col[holes]]
        X.data[X.indptr[part.start] + holes] = inferred
    return X
