"""How much less certain a target is in a row that lacks some numbers."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from .._frames.tables import Table
from .._kernels.elementary import slices
from .._rows.matrices import chunk_length, read_dense
from .._rows.missing import has_missing
from .._typing import Array, Matrix
from .conditional_means import ConditionalMeans
from .reader import Reader

# The rows with a missing number whose errors count as much as the calculated ratio.
_ROWS_FOR_A_RATIO = 30
# The missing values from which a model has half learned how unsure to be without them.
_ROWS_TO_LEARN = 200
# In predicted variances. One mistyped target must not widen the intervals of others.
_LARGEST_SQUARE = 50


def missing_variances(reader: Reader, variances: Array) -> Array:
    """What the lack of each number adds to the variance of the target.

    That is the variance of the column's share of the predictions, as far as the other
    columns do not tell it. The more rows of training lacked the number, the more of
    this the model has learned by itself.
    """
    unknown = np.ones(len(variances))
    if encoding := reader.encoding:
        unknown = np.ones(len(encoding.codings))
        unknown[list(encoding.categories)] = 0
        if step := reader.step(ConditionalMeans):
            columns = encoding.owners[step.places[step.starts]]
            unknown[columns] -= np.square(np.nan_to_num(step.weights))
    counts = reader.missing_counts(len(variances))
    unlearned = 1 if counts is None else _ROWS_TO_LEARN / (_ROWS_TO_LEARN + counts)
    return variances * unknown[: len(variances)] * unlearned


def missing_ratios(
    added: Array, table: Table, variances: Array, errors: Array
) -> Array:
    """The ``added`` variances as shares of what a model predicts by itself.

    The training rows in ``table`` have these predicted ``variances`` and ``errors``.
    Those with missing numbers correct the ratios, which may so become negative.
    """
    usual = variances.mean()
    ratios = added / usual
    columns = np.flatnonzero(added)
    missing = _missing(table, columns)
    if not missing.nnz:
        return ratios
    own = (variances @ missing + usual) / (missing.sum(axis=0) + 1)
    ratios[columns] = np.maximum((usual + added[columns]) / own - 1, 0)
    squares = np.minimum(np.square(errors) / variances, _LARGEST_SQUARE)
    excess = squares - 1 - missing @ ratios[columns]
    ratios[columns] += lsqr(missing, excess, damp=np.sqrt(_ROWS_FOR_A_RATIO))[0]
    return ratios


def widening_of(table: Table, ratios: Array) -> Array | None:
    """The factor for each row's spread; None if no row has a missing number.

    ``ratios`` has each column's missing variance over the usual one of a prediction.
    """
    columns = np.flatnonzero(ratios)
    added = np.maximum(_missing(table, columns) @ ratios[columns], 0)
    return np.sqrt(1 + added) if added.any() else None


def _missing(table: Table, columns: Array) -> Matrix:
    """Sparse ones where these columns lack a value."""
    n_rows = table.shape[0]
    if table.separate and len(columns):
        masks = [table.separate[j].missing for j in columns]
        return sparse.csr_array(np.column_stack(masks), dtype=float)
    if table.separate or not has_missing(table.matrix):
        return sparse.csr_array((n_rows, len(columns)))
    parts = slices(n_rows, chunk_length(table.shape[1], None))
    masks = [np.isnan(read_dense(table.matrix, part))[:, columns] for part in parts]
    return sparse.vstack([sparse.csr_array(own, dtype=float) for own in masks], "csr")
