"""What the weights of the rows mean.

Only their ratios matter, with one exception. A *table of counts* has whole weights that
the label does not determine, and no row twice with its target, where chance would have
repeated many. Each of its rows stands for as many observations as its weight.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._frames.tables import Table
from .._rows.rows import Rows
from .._typing import Array
from .codings.category import FEW_VALUES
from .repeats import chance_repeats, combined, input_numbers, with_repeats

# The least share of repeats that chance must predict, for their absence to mark a table
# of counts. A weighted sample of a few hundred rows would almost never lack them all.
_MANY_REPEATS = 0.05
# A table of counts is listed as enough rows for this many to lack the commonest label,
# which gives their rate within 3%; but as no fewer and no more than the two limits.
_RARE_ROWS = 1000
_FEWEST_LISTED = 10_000
_MOST_LISTED = 200_000


@dataclass(frozen=True)
class Evidence:
    """What is known of a table's rows beside their values.

    Rows with the same number in ``inputs`` differ at most in the target, and those with
    the same one in ``distinct`` not at all. Each row counts as ``row_counts``
    observations of its levels.
    """

    row_counts: Array
    inputs: Array | None = None
    distinct: Array | None = None
    are_counts: bool = False
    supervised: bool = False

    @classmethod
    def of(cls, table: Table, rows: Rows, *, supervised: bool) -> "Evidence":
        """Judge the table's ``rows``, which are all of them."""
        labelled = rows.where(rows.weights > 0).labelled()
        ones = (rows.weights > 0).astype(float)
        may_count = _may_be_counts(labelled)
        if not (may_count or supervised or table.separate):
            return cls(ones)
        inputs = input_numbers(table)
        if may_count and _lacks_repeats(table, labelled, inputs[labelled.index]):
            return cls(rows.weights, inputs, None, True, supervised)
        # A short table cannot show that it lacks repeats. In a longer one, other
        # weights are no evidence that a level recurs, or identifiers would become
        # levels.
        if may_count and ones.sum() < FEW_VALUES:
            return cls(rows.weights, inputs, None, False, supervised)
        return cls(ones, inputs, combined(inputs, rows.labels), False, supervised)

    @property
    def n_repeated(self) -> int | None:
        """How many rows equal an earlier one; None if the rows were not compared."""
        if self.distinct is None:
            return None
        distinct = self.distinct[self.row_counts > 0]
        return len(distinct) - len(np.unique(distinct))

    def with_repeats(self, table: Table, rows: Rows, listed: Array) -> Rows:
        """Prepare a supervised model's folds and priors for any repeated rows."""
        if not (self.supervised and self.n_repeated):
            return rows
        assert self.inputs is not None
        return with_repeats(table, rows, self.inputs, listed)

    def for_batches(self, rows: Rows, *, streaming: bool) -> Rows:
        """Prepare the rows for random batches, in which no weight may dominate."""
        if not self.are_counts:
            return self.without_heavy_rows(rows)
        labelled = rows.labelled()
        n_rows = len(labelled) if streaming else _rows_to_list(labelled)
        return _listed(labelled, n_rows).joined(rows.unlabelled())

    def without_heavy_rows(self, rows: Rows) -> Rows:
        """Truncate the weights that would swamp the others."""
        labelled = rows.labelled()
        if self.inputs is None or not (self.supervised and labelled):
            return rows
        truncated = _truncated(labelled, self.inputs[labelled.index], len(self.inputs))
        return rows if truncated is labelled else truncated.joined(rows.unlabelled())


def _may_be_counts(rows: Rows) -> bool:
    """Whether the weights are whole, and more than a weight for each class."""
    weights = rows.weights
    if len(rows) < 2 or (weights % 1).any() or weights.max() <= 1:
        return False
    labels = np.zeros(len(rows), np.intp) if rows.regression else rows.labels
    return len(np.unique(combined(labels, weights))) > len(np.unique(labels))


def _lacks_repeats(table: Table, rows: Rows, inputs: Array) -> bool:
    """Whether no row occurs twice with its target, though chance would repeat many."""
    if combined(inputs, rows.labels).max() + 1 < len(rows):
        return False
    _, labels, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
    # That a measurement has occurred once does not say that it could recur.
    same_label = np.mean(counts[labels] - rows.regression) / len(rows)
    # Rows with equal inputs would often agree in the target too. Where the inputs
    # determine the target there are none, and the columns' frequencies must tell.
    n_equal = np.mean(np.bincount(inputs)[inputs] - 1)
    if n_equal * same_label >= _MANY_REPEATS:
        return True
    _, by_chance = chance_repeats(table, rows.index, free_only=True)
    return bool(np.minimum(by_chance, 1).mean() * same_label >= _MANY_REPEATS)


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
