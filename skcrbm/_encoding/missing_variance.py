"""How much less certain a target is in a row that lacks some numbers."""

import numpy as np

from .._frames.tables import Table
from .._kernels.elementary import slices
from .._rows.matrices import chunk_length, read_dense
from .._rows.missing import has_missing
from .._typing import Array
from .conditional_means import ROWS_FOR_ABSENCE, ConditionalMeans
from .reader import Reader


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
    unlearned = 1 if counts is None else ROWS_FOR_ABSENCE / (ROWS_FOR_ABSENCE + counts)
    return variances * unknown[: len(variances)] * unlearned


def widening_of(table: Table, ratios: Array) -> Array | None:
    """The factor for each row's spread; None if no row has a missing number.

    ``ratios`` has each column's missing variance over the usual one of a prediction.
    """
    n_rows, n_columns = table.shape
    added = np.zeros(n_rows)
    if table.separate:
        for j in np.flatnonzero(ratios).tolist():
            added += ratios[j] * table.separate[j].missing
    elif has_missing(table.matrix):
        for part in slices(n_rows, chunk_length(n_columns, None)):
            added[part] = np.isnan(read_dense(table.matrix, part)) @ ratios
    return np.sqrt(1 + added) if added.any() else None
