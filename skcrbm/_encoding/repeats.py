"""Rows that occur more than once.

Copies, from a bootstrap or a join, cannot be told from rows that really recur. So none
is merged or dropped, and they only shape the inner folds. Most sets of equal rows are
held out whole, so that the folds show how a model does on new rows. The others are
split, so that the folds also reward learning what recurs.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._frames.column import Column
from .._frames.tables import Table
from .._kernels.elementary import slices
from .._kernels.random import random_subset
from .._rows.matrices import COPIED_VALUES, chunk_length, read_block, values_per_row
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .codings.category import FEW_VALUES
from .codings.levels import USUAL_ROW

# The share of the sets of equal rows that is held out whole. At 1 a model does not
# learn products that each have one label, and at 0.5 it is overconfident on new people.
_HELD_OUT_WHOLE = 0.8


# The most columns on which chance is judged. More could only make a repeat less likely.
_MOST_COLUMNS = 1024


def input_numbers(table: Table) -> Array:
    """Number the rows, so that those with equal inputs have the same number."""
    return np.unique(_row_keys(table), return_inverse=True)[1]


def repeats_as_groups(table: Table, rows: Rows, inputs: Array) -> Array | None:
    """Return groups for the inner folds, or None if no two rows need to stay together.

    ``inputs`` has the ``input_numbers`` of the whole table.
    """
    own = inputs[rows.index]
    sizes = np.bincount(own)[own]
    pairs = combined(own, rows.labels)
    agrees = np.bincount(pairs)[pairs] == sizes
    is_candidate = (sizes > 1) & agrees & (sizes <= USUAL_ROW * len(rows))
    if not is_candidate.any():
        return None
    # Repeats that chance explains, as those of a truth table, will recur in new rows
    # too.
    places, by_chance = chance_repeats(table, rows.index)
    is_small = sizes[places] <= USUAL_ROW * len(rows)
    found = np.mean(sizes[sizes <= USUAL_ROW * len(rows)] - 1)
    expected = by_chance[is_small].mean() if is_small.any() else 0
    share = _HELD_OUT_WHOLE * max(1 - expected / found, 0)
    is_whole = is_candidate & (
        np.random.default_rng(0).random(len(inputs))[own] < share
    )
    if not is_whole.any():
        return None
    return np.where(is_whole, own, len(inputs) + np.arange(len(rows)))


def chance_repeats(table: Table, index: Array) -> tuple[Array, Array]:
    """Return some places in ``index``, and how many other rows would equal each.

    That is if every column were drawn from its own frequencies.
    """
    width = min(table.shape[1], _MOST_COLUMNS)
    places = random_subset(len(index), COPIED_VALUES // width)
    table = table[index[places]]
    if not table.separate:
        X = read_block(table.matrix)
        n_entries = np.ravel((X != 0).sum(axis=0))
        table = replace(table, matrix=X[:, np.argsort(-n_entries)[:width]])
    n_repeats = np.full(len(places), len(index) - 1.0)
    for column in _telling_columns(table):
        codes = np.unique(column.values, return_inverse=True)[1]
        n_repeats *= (np.bincount(codes)[codes] - 1) / max(len(codes) - 1, 1)
    return places, n_repeats


def combined(first: Array, second: Array) -> Array:
    """A number for each distinct pair."""
    numbers = np.unique(second, return_inverse=True)[1]
    return np.unique(first * (numbers.max() + 1) + numbers, return_inverse=True)[1]


def _is_unrepeated_text(column: Column) -> bool:
    is_long_text = column.content == "text" and len(column) >= FEW_VALUES
    return is_long_text and len(np.unique(column.values)) == len(column)


def _telling_columns(table: Table) -> list[Column]:
    """All but the columns of text in which nothing recurs, such as new identifiers."""
    return [c for c in table.columns if not _is_unrepeated_text(c)] or table.columns


def _row_keys(table: Table) -> Array:
    """A hash of each row."""
    if table.separate:
        cells = [_bits(column.values) for column in _telling_columns(table)]
        return _hashes(np.column_stack(cells))
    X = table.matrix
    parts = slices(X.shape[0], chunk_length(8 * values_per_row(X), X))
    return np.concatenate([_hashes(read_block(X, part)) for part in parts])


def _bits(values: Array) -> Array:
    """A copy in 64 bits. Integers keep all of theirs, so long codes stay apart."""
    if values.dtype.kind in "iu":
        return values.astype(np.uint64)
    return np.add(values, 0.0, dtype=np.float64).view(np.uint64)


def _hashes(X: Matrix) -> Array:
    """A hash of each row. Zeros add nothing to it, so a sparse row has the same."""
    factors = np.random.SFC64(0).random_raw(X.shape[1]) | np.uint64(1)
    bits = _bits(X.data if sparse.issparse(X) else X)
    # Round numbers differ in their high bits alone, which a product would lose.
    bits ^= bits >> np.uint64(32)
    bits *= factors[X.indices] if sparse.issparse(X) else factors
    bits ^= bits >> np.uint64(32)
    if not sparse.issparse(X):
        return bits.sum(axis=1)
    return np.diff(np.append(np.uint64(0), bits.cumsum())[X.indptr])
