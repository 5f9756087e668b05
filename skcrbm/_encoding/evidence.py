"""How much the rows' weights and repeats tell.

Only the ratios of weights matter, and a repeated row is a new observation. There are
two exceptions, each of which shows by its form. In doubt, neither applies.

* A *table of counts* has whole weights, and no row twice with its target, where chance
  would have repeated many. Each row stands for as many observations as its weight.
* *Copies*, from a bootstrap or a join, are repeats that chance does not explain. They
  agree in the target, and a typical row has few. Together they are one observation.
"""

import math
from dataclasses import dataclass, replace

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

# The least share of repeats that chance must predict, for their absence to mark a table
# of counts. A weighted sample of a few hundred rows would almost never lack them all.
_MANY_REPEATS = 0.05
# The most copies of a typical row; the root of the distinct rows is a limit too. More
# are taken for the sales of a few products.
_FEW_COPIES = 10
# The largest share of a table that one observation's copies can have. A commoner row,
# such as "no claim, no cost", is nobody's own.
_USUAL_ROW = 0.1
# The largest share of repeated rows whose copies may disagree in the target. It is
# above zero, since the table that was copied has some repeats of its own.
_MOST_DISAGREEING = 0.1
# The expected number of chance repeats of a typical repeated row, from which on chance
# explains the repeats.
_LIKELY_REPEATS = 0.25
# Copies may hide among other repeats, if this many times more rows agree than chance
# would even give equal inputs. Holding such rows out together is safe if a column's
# typical value is spread over at least this many distinct inputs.
_EXCESS_OF_REPEATS = 1.25
_INPUTS_TO_A_VALUE = 2
# The most columns on which chance is judged. More could only make a repeat less likely.
_MOST_COLUMNS = 1024
# A table of counts is listed as enough rows for this many to lack the commonest label,
# which gives their rate within 3%; but as no fewer and no more than the two limits.
_RARE_ROWS = 1000
_FEWEST_LISTED = 10_000
_MOST_LISTED = 200_000


@dataclass(frozen=True)
class Evidence:
    """The rows' ``weights``, with those of copies moved to the first of them.

    Rows with the same number in ``inputs`` differ at most in the target. If they
    ``may_be_copies``, all of them train, but no split parts them. ``row_counts`` are
    the observations that each row stands for, as evidence that its levels recur.
    """

    weights: Array
    inputs: Array | None = None
    are_counts: bool = False
    may_be_copies: bool = False
    row_counts: Array | None = None

    @classmethod
    def of(cls, table: Table, rows: Rows, *, supervised: bool) -> "Evidence":
        """Judge the table's ``rows``, which are all of them."""
        weights = rows.weights
        rows = rows.where(weights > 0)
        has_text = any(column.content == "text" for column in table.separate or [])
        keys = None
        may_count = _are_whole(rows.labelled().weights)
        if has_text or may_count or supervised:
            keys = np.unique(_row_keys(table), return_inverse=True)[1]
        found = cls(weights)
        if keys is not None and len(rows.labelled()) > 1:
            found = cls._of_labelled(table, rows.labelled(), weights, keys, supervised)
        # Other weights are no evidence of recurring, or identifiers would be levels.
        is_short = len(rows) < FEW_VALUES and np.ptp(rows.weights) > 0
        counts = (found.weights > 0).astype(float)
        if found.are_counts or (is_short and _are_whole(rows.weights)):
            counts = found.weights
        elif has_text and (not supervised or rows.unlabelled()):
            assert keys is not None
            counts[rows.index] *= ~_are_later_copies(table, rows, keys[rows.index])
        return replace(found, row_counts=counts)

    @classmethod
    def _of_labelled(
        cls, table: Table, rows: Rows, weights: Array, inputs: Array, supervised: bool
    ) -> "Evidence":
        own = inputs[rows.index]
        if _are_whole(rows.weights) and _are_counts(table, rows, own):
            return cls(weights, inputs, are_counts=True)
        if not supervised:
            return cls(weights)
        if rows.groups is not None:
            own = _combined(own, rows.groups)
        repeats = _Repeats.of(table, rows, own)
        if repeats is None:
            return cls(weights, inputs if np.ptp(rows.weights) else None)
        if repeats.are_copies:
            weights = weights.copy()
            weights[rows.index] = np.bincount(repeats.first, rows.weights, len(rows))
        return cls(weights, inputs, may_be_copies=repeats.may_be_copies)

    def for_batches(self, rows: Rows, *, streaming: bool) -> Rows:
        """The rows as random batches need them, with no weight far above the rest."""
        if not self.are_counts:
            return self.without_heavy_rows(rows)
        labelled = rows.labelled()
        n_rows = len(labelled) if streaming else _rows_to_list(labelled)
        return _listed(labelled, n_rows).joined(rows.unlabelled())

    def without_heavy_rows(self, rows: Rows) -> Rows:
        """The rows with truncated weights, and with any possible copies as groups."""
        if self.inputs is None:
            return rows
        if self.may_be_copies and rows.groups is None:
            rows = rows.changed(groups=self.inputs[rows.index])
        labelled = rows.labelled()
        truncated = _truncated(labelled, self.inputs[labelled.index], len(self.inputs))
        return rows if truncated is labelled else truncated.joined(rows.unlabelled())


def _are_later_copies(table: Table, rows: Rows, inputs: Array) -> Array:
    """Without a target, copies are known only well enough to keep their text out."""
    repeats = _Repeats.of(table, rows, inputs)
    if not (repeats and repeats.are_copies):
        return np.zeros(len(rows), bool)
    is_usual = np.bincount(inputs)[inputs] > max(_USUAL_ROW * len(rows), _FEW_COPIES)
    return (repeats.first != np.arange(len(rows))) & ~is_usual


def _are_whole(weights: Array) -> bool:
    """Whether these could be counts, of which some exceed 1."""
    return bool((weights % 1 == 0).all() and weights.max(initial=0) > 1)


def _are_counts(table: Table, rows: Rows, inputs: Array) -> bool:
    if _combined(inputs, rows.labels).max() + 1 < len(rows):
        return False
    labels = np.unique(rows.labels, return_inverse=True)[1]
    same_label = _repeat_probabilities(labels, is_discrete=not rows.regression)
    # Rows with equal inputs would often agree in the target too. Where the inputs
    # determine the target there are none, and the columns' frequencies must tell.
    n_equal = np.bincount(inputs)[inputs] - 1
    n_repeats = n_equal.mean()
    if n_repeats * same_label.mean() < _MANY_REPEATS:
        n_repeats = np.minimum(_Chance.of(table, rows.index).n_repeats, 1).mean()
    return bool(n_repeats * same_label.mean() >= _MANY_REPEATS)


@dataclass(frozen=True)
class _Repeats:
    """What repeated inputs are. ``first`` has the place of each row's first copy."""

    first: Array
    are_copies: bool
    may_be_copies: bool

    @classmethod
    def of(cls, table: Table, rows: Rows, inputs: Array) -> "_Repeats | None":
        """None if no input is repeated, or if a typical one is repeated often."""
        _, first, inputs, sizes = np.unique(
            inputs, return_index=True, return_inverse=True, return_counts=True
        )
        repeated = sizes > 1
        few = min(_FEW_COPIES, math.sqrt(len(sizes)))
        if not repeated.any() or np.median(sizes) > few:
            return None
        disagree = np.bincount(inputs, rows.labels != rows.labels[first][inputs]) > 0
        of_row = np.where(disagree[inputs], np.arange(len(rows)), first[inputs])
        if disagree.sum() <= _MOST_DISAGREEING * repeated.sum():
            chance = _Chance.of(table, rows.index[first])
            expected = chance.n_repeats[repeated[chance.places]]
            if len(expected) and np.median(expected) < _LIKELY_REPEATS:
                return cls(of_row, True, False)
            # A few rows with one identifier are copies, whatever the other columns are.
            has_few = sizes <= few
            if (repeated & has_few).any() and _has_identifiers(
                table, rows.index[first]
            ):
                own = np.arange(len(rows))
                return cls(np.where(has_few[inputs], of_row, own), True, False)
        chance = _Chance.of(table, rows.index)
        pairs = _combined(inputs, rows.labels)
        agreeing = np.bincount(pairs)[pairs][chance.places] - 1
        found, expected = (
            np.minimum(n, few).sum() for n in (agreeing, chance.n_repeats)
        )
        is_fine = len(sizes) >= _INPUTS_TO_A_VALUE * chance.most_values
        return cls(
            of_row, False, bool(is_fine and found > _EXCESS_OF_REPEATS * expected)
        )


@dataclass(frozen=True)
class _Chance:
    """How many other rows would by chance equal each of the rows at these ``places``.

    That is if every column were drawn from its own frequencies. No column had more than
    ``most_values``.
    """

    places: Array
    n_repeats: Array
    most_values: int

    @classmethod
    def of(cls, table: Table, index: Array) -> "_Chance":
        width = min(table.shape[1], _MOST_COLUMNS)
        places = random_subset(len(index), COPIED_VALUES // width)
        table = table[index[places]]
        if not table.separate:
            X = read_block(table.matrix)
            n_entries = np.ravel((X != 0).sum(axis=0))
            table = replace(table, matrix=X[:, np.argsort(-n_entries)[:width]])
        columns = [
            (column, *np.unique(column.values, return_inverse=True))
            for column in _with_dummies_joined(_telling_columns(table))
        ]
        columns.sort(key=lambda found: -len(found[1]))
        n_repeats = np.full(len(places), len(index) - 1.0)
        before = np.arange(len(places))
        for column, values, codes in columns:
            # A product's price says nothing more, once the product is known to recur.
            recurs = _INPUTS_TO_A_VALUE * (before.max() + 1) <= len(places)
            if recurs and _determines(before, codes):
                continue
            is_whole = column.content == "text" or not (column.numbers % 1 > 0).any()
            # Many values of one row each are identifiers, unless they are all there is.
            is_discrete = is_whole and (len(values) < FEW_VALUES or len(columns) == 1)
            n_repeats *= _repeat_probabilities(codes, is_discrete=is_discrete)
            before = codes
        return cls(places, n_repeats, len(columns[0][1]))


def _determines(first: Array, second: Array) -> bool:
    """Whether rows with one code in ``first`` all have one code in ``second``."""
    by_code = np.zeros(first.max() + 1, second.dtype)
    by_code[first] = second
    return bool((by_code[first] == second).all())


def _has_identifiers(table: Table, index: Array) -> bool:
    """Whether these rows all differ in a column of text, and have more columns."""
    columns = _telling_columns(table) if table.separate else []
    return len(columns) > 1 and any(_is_unrepeated_text(c[index]) for c in columns)


def _is_unrepeated_text(column: Column) -> bool:
    is_long_text = column.content == "text" and len(column) >= FEW_VALUES
    return is_long_text and len(np.unique(column.values)) == len(column)


def _with_dummies_joined(columns: list[Column]) -> list[Column]:
    """Make one column of neighbouring flags that exclude each other, as dummies do."""
    joined: list[Column] = []
    n_dummies = 0
    for column in columns:
        is_flag = column.content == "number" and np.isin(column.numbers, (0, 1)).all()
        if is_flag and n_dummies and not (joined[-1].numbers * column.numbers).any():
            n_dummies += 1
            codes = joined[-1].numbers + n_dummies * column.numbers
            joined[-1] = Column(column.where, "number", codes)
        else:
            n_dummies = int(is_flag)
            joined.append(column)
    return joined


def _repeat_probabilities(codes: Array, *, is_discrete: bool) -> Array:
    """The probability that another row has each row's value.

    That a measurement has occurred once does not say that it could recur.
    """
    return (np.bincount(codes)[codes] - (not is_discrete)) / len(codes)


def _rows_to_list(rows: Rows) -> float:
    totals = np.bincount(np.unique(rows.labels, return_inverse=True)[1], rows.weights)
    rare_share = 1 - totals.max() / totals.sum()
    wanted = _RARE_ROWS / rare_share if rare_share else 0
    return min(max(wanted, _FEWEST_LISTED), _MOST_LISTED, totals.sum())


def _listed(rows: Rows, n_rows: float) -> Rows:
    """About ``n_rows`` rows, in which each is listed as often as its weight says.

    A row's repeats are spread evenly, since batches need not be shuffled.
    """
    repeats = np.round(rows.weights * (n_rows / rows.weights.sum()))
    repeats = np.maximum(repeats, 1).astype(np.intp)
    shared = replace(rows, weights=rows.weights / repeats)
    places = np.repeat(np.arange(len(rows)), repeats)
    turns = np.arange(len(places)) - (repeats.cumsum() - repeats)[places]
    return shared[places[np.argsort((turns + 0.5) / repeats[places], kind="stable")]]


def _truncated(rows: Rows, inputs: Array, n_rows: int) -> Rows:
    """Cap the weights at sqrt(n) times their mean, as in importance sampling.

    A heavier row would swamp every batch, held-out loss and penalty. Rows with equal
    inputs are scaled alike, which keeps their rates. The totals still balance under the
    full weights, in which a row counts at most as much as all the others together.
    """
    ordered = np.sort(rows.weights)[::-1]
    root = math.sqrt(len(rows))
    # If the k heaviest rows are capped, this is the cap that their mean gives.
    n_capped = np.arange(math.ceil(root))
    caps = ordered[::-1].cumsum()[::-1][n_capped] / (root - n_capped)
    if caps[0] >= ordered[0]:
        return rows
    largest = np.zeros(inputs.max() + 1)
    np.maximum.at(largest, inputs, rows.weights)
    factors = np.minimum(caps.min() / largest[inputs], 1)
    excess = np.ones(n_rows)
    excess[rows.index] = np.minimum(ordered[1:].sum() / largest[inputs], 1) / factors
    return replace(rows, weights=rows.weights * factors, excess=excess)


def _combined(first: Array, second: Array) -> Array:
    """A number for each distinct pair."""
    numbers = np.unique(second, return_inverse=True)[1]
    return np.unique(first * (numbers.max() + 1) + numbers, return_inverse=True)[1]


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
