"""Rows that occur more than once.

Copies, from a bootstrap or a join, cannot be told from rows that really recur. So none
is merged or dropped, and they only shape the inner folds and the priors. A set of equal
rows is held out whole, so that the folds show how a model does on new rows. A set with
a level of its own, such as a product's code, can be learned by heart without harm to
new rows. Some of those are split, so that the folds reward that too.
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

# The share of such sets that is held out whole. At 1 a model does not
# learn products that each have one label, and at 0.5 it is overconfident on new people.
_HELD_OUT_WHOLE = 0.8


# The most columns on which chance is judged. More could only make a repeat less likely.
_MOST_COLUMNS = 1024
# The expected repeats of a row below which further columns change no decision.
_NO_CHANCE = 1e-4


def input_numbers(table: Table) -> Array:
    """Number the rows, so that those with equal inputs have the same number."""
    return np.unique(_row_keys(table), return_inverse=True)[1]


def with_repeats(table: Table, rows: Rows, inputs: Array, listed: Array) -> Rows:
    """Give the rows their ``distinct_share``, and groups unless they have some.

    ``inputs`` has the ``input_numbers`` of the whole table. The ``listed`` columns are
    categories, whatever they hold.
    """
    # A set goes by its first row, since the hashes differ between containers.
    _, firsts, own = np.unique(
        inputs[rows.index], return_index=True, return_inverse=True
    )
    own = firsts[own]
    sizes = np.bincount(own)[own]
    pairs = combined(own, rows.labels)
    agrees = np.bincount(pairs)[pairs] == sizes
    is_small = sizes <= USUAL_ROW * len(rows)
    is_repeat = (sizes > 1) & agrees & is_small
    if not is_repeat.any():
        return rows
    # Repeats that chance explains, as those of a truth table, recur in new rows too.
    places, by_chance = chance_repeats(table, rows.index)
    expected = by_chance[is_small[places]].mean() if is_small[places].any() else 0
    unexplained = max(1 - expected / np.mean(sizes[is_small] - 1), 0)
    has_level = _has_own_level(table, rows.index, own, listed)
    shares = unexplained * is_repeat * np.where(has_level, _HELD_OUT_WHOLE, 1)
    # A row that recurs more often than there are distinct rows will come again.
    shares /= 1 + np.square(sizes / len(firsts))
    rows = rows.changed(distinct_share=float(1 - np.mean(shares * (1 - 1 / sizes))))
    is_whole = np.random.default_rng(0).random(len(own))[own] < shares
    if rows.groups is not None or not is_whole.any():
        return rows
    return rows.changed(
        groups=np.where(is_whole, own, len(inputs) + np.arange(len(rows)))
    )


def _has_own_level(table: Table, index: Array, inputs: Array, listed: Array) -> Array:
    """Whether each of these rows has a level that only its repeats share."""
    found = np.zeros(len(index), bool)
    firsts = np.unique(inputs, return_index=True)[1]
    for j in (
        range(table.shape[1]) if table.separate else np.flatnonzero(listed).tolist()
    ):
        column = table.column(j)
        if listed[j] or column.has_categorical_dtype or column.content == "text":
            codes = np.unique(column.values[index], return_inverse=True)[1]
            recurs = np.bincount(codes) > 1
            found |= (
                (np.bincount(codes[firsts], minlength=len(recurs)) == 1) & recurs
            )[codes]
    return found


def chance_repeats(
    table: Table, index: Array, *, free_only: bool = False
) -> tuple[Array, Array]:
    """Return some places in ``index``, and how many other rows would equal each.

    That is if every column were drawn from its own frequencies. With ``free_only``, a
    column that follows from another, as a price does from the item, is left out.
    """
    width = min(table.shape[1], _MOST_COLUMNS)
    places = random_subset(len(index), COPIED_VALUES // width)
    table = table[index[places]]
    if not table.separate:
        X = read_block(table.matrix)
        n_entries = np.ravel((X != 0).sum(axis=0))
        table = replace(table, matrix=X[:, np.argsort(-n_entries)[:width]])
    n_repeats = np.full(len(places), len(index) - 1.0)
    columns = _telling_columns(table)
    coded = [np.unique(own.values, return_inverse=True)[1] for own in columns]
    counted: list[Array] = []
    for codes in sorted(coded, key=np.max, reverse=True):
        if n_repeats.max() < _NO_CHANCE:
            break
        if not (
            free_only and any(combined(o, codes).max() == o.max() for o in counted)
        ):
            counted.append(codes)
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
