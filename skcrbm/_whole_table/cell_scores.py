"""How likely the cells of a whole table are, each given the rest of its row."""

import math
from collections.abc import Iterator

import numpy as np

from .._encoding.codings.base import MEAN
from .._encoding.codings.category import Category
from .._frames.column import Column
from .._frames.tables import Table
from .._rbm.distribution import STRAY
from .._rbm.groups import log_conditionals
from .._rows.matrices import new_result
from .._typing import Array
from .model import TableModel
from .relations import Relation

# How much a state's rarity counts, beside its disagreement with the rest of the row.
_RARITY = 0.25
# How far the fence lies below the lowest tenth of the scores, in that tenth's distance
# to the upper quartile. This is Tukey's factor.
_FENCE = 1.5
# The factors of e by which that tenth thins out before the fence, to 0.5% of the rows.
_TAIL_FACTORS = 3
# The levels of the quantiles that stand for one bin of a residual.
_QUANTILE_LEVELS = (np.arange(8) + 0.5) / 8


def cell_scores(model: TableModel, table: Table) -> Array:
    """log p(cell | the rest of its row), in the user's units.

    A member of a relation has the probability of the residual that it gives.
    """
    columns = model.read(table)
    states = model.states(columns)
    shares = _log_shares(model, columns)
    cell_scores = _state_scores(model, states) + shares
    for j in set().union(*model.reader.derived.members):
        others = model.without(states, j)
        cell_scores[:, j] = (
            _column_scores(model, others, j, states[:, j]) + shares[:, j]
        )
        for relation, place, rows in _relations_of(model, j, columns, states):
            found = _column_scores(model, others[rows], place, states[rows, place])
            found += _residual_shares(model, relation, place, j, columns)[rows]
            cell_scores[rows, j] = (
                np.minimum(found, 0) if model.number(j).step >= 1 else found
            )
    return cell_scores[:, : model.n_columns]


def log_row_shares(model: TableModel, table: Table) -> Array:
    """What takes the log probability of each row's states to that of the row.

    A derived column tells nothing new, so it is summed out; or for a relation, the
    member that the residual determines. That is exact for one such column.
    """
    columns = model.read(table)
    shares = _log_shares(model, columns)
    if not model.reader.derived.derivations:
        return shares.sum(axis=1)
    states = model.states(columns)
    cell_scores = _state_scores(model, states)
    shares[:, model.n_columns :] = -cell_scores[:, model.n_columns :]
    for relation, place in model.relations:
        j = relation.source
        rows = (states[:, place] >= 0) & ~columns[place].missing
        shares[rows, place] = _residual_shares(model, relation, place, j, columns)[rows]
        shares[rows, j] = -cell_scores[rows, j]
    return shares.sum(axis=1)


def conditional(model: TableModel, table: Table, column: int) -> tuple[Array, Array]:
    """A column's values, and their probabilities given the rest of each row."""
    coding = model.codings[column]
    values, of_value, shares = coding.outcomes()
    if coding.n_missing:
        values = [*values, np.nan]
        of_value = np.append(of_value, coding.missing_unit)
        shares = np.append(shares, 1)
    if not values:
        raise ValueError("column is one that fit ignored, so it has no states.")
    columns = model.read(table)
    states = model.without(model.states(columns), column)
    probabilities = new_result((len(states), len(values)), np.float64, None)
    for part, found in _distributions(model, states, column):
        probabilities[part] = np.exp(found[:, of_value]) * shares
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    for relation, place in _loosest_first(model, column):
        _follow(model, relation, place, column, columns, states, probabilities)
    dtype = object if isinstance(coding, Category) else float
    return np.array(values, dtype), probabilities


def ordinariness(model: TableModel, table: Table) -> Array:
    """Each cell's log probability against what is usual in its column, if lower.

    What is odd about a derived cell counts against the oddest one that it tells.
    """
    columns = model.read(table)
    pairs = zip(model.codings, columns, strict=True)
    found = [coding.remoteness(column) for coding, column in pairs]
    remoteness, states = map(np.column_stack, zip(*found, strict=True))
    n_own = model.n_columns
    unknown = model.states(columns) == MEAN
    for _, place in model.relations:
        states[unknown[:, place], place] = MEAN
        remoteness[unknown[:, place], place] = 0
    starts = np.array(model.encoding.bounds[:-1])
    log_shares = np.log(np.maximum(model.model.mean, STRAY))
    usual = np.add.reduceat(np.exp(log_shares) * log_shares, starts)
    own = log_shares[np.maximum(states, 0) + starts]
    # A rare residual is a disagreement between cells, and counts in full.
    rarity = np.full(len(usual), _RARITY)
    rarity[[place for _, place in model.relations]] = 1
    expected = (1 - rarity) * own + rarity * usual
    cell_scores = np.minimum(_state_scores(model, states) - expected, 0)
    cell_scores = cell_scores * (states >= 0) - remoteness
    rows = np.arange(len(cell_scores))
    told = {
        place: np.compress(np.isfinite(own.errors), own.members)
        for own, place in model.relations
    }
    for place, source in enumerate(model.reader.derived.sources, n_own):
        members = told.get(place, np.array([source]))
        cell_scores[rows, members[cell_scores[:, members].argmin(1)]] += cell_scores[
            :, place
        ]
    return cell_scores[:, :n_own]


def threshold(cell_scores: Array, weights: Array, share: float) -> float:
    """The score below which about this share of the rows lies, or for 0 the far ones.

    Far is Tukey's fence, but below the lowest tenth of the rows, since a common level
    can put a whole quarter apart. Where most rows score alike, it is as far as the
    tail takes to thin out, and at least one nat.
    """
    # Equal rows can differ in their last digits.
    distinct, of_row = np.unique(cell_scores.round(9), return_inverse=True)
    up_to = np.bincount(of_row, weights).cumsum() / weights.sum()
    if not share or len(distinct) == 1:
        lowest, lower, upper = distinct[up_to.searchsorted([0.05, 0.1, 0.75])]
        # Rows thin out by a factor of e in each nat at least, unless they are wrong.
        tail = _TAIL_FACTORS * min((lower - lowest) / math.log(2), 1)
        return float(lower - max(_FENCE * (upper - lower), tail, 1))
    # Tied rows go together: those that fit into the share, or else the lowest.
    last = max(up_to.searchsorted(share * (1 + 1e-9), "right") - 1, 0)
    return float(distinct[last : last + 2].mean())


def _log_shares(model: TableModel, columns: list[Column]) -> Array:
    pairs = zip(model.codings, columns, strict=True)
    return np.column_stack([coding.log_share(column) for coding, column in pairs])


def _state_scores(model: TableModel, states: Array) -> Array:
    """log p(state | the row's other states); 0 for a cell without one."""
    rbm = model.rbm(np.float64)
    units = np.maximum(states, 0) + np.array(model.encoding.bounds[:-1])
    cell_scores = np.empty(states.shape)
    for part, rows in model.chunks(rbm, states):
        found = log_conditionals(rbm, rows)
        cell_scores[part] = np.take_along_axis(found, units[part], axis=1)
    return np.where(states < 0, 0, cell_scores)


def _distributions(
    model: TableModel, states: Array, column: int
) -> Iterator[tuple[slice, Array]]:
    """The log probabilities of one column's states, for some rows at a time."""
    rbm = model.rbm(np.float64)
    for part, rows in model.chunks(rbm, states):
        yield part, log_conditionals(rbm, rows, column)


def _column_scores(model: TableModel, others: Array, column: int, own: Array) -> Array:
    """log p(a column's ``own`` states | the ``others``); 0 for a cell without one."""
    cell_scores = np.zeros(len(own))
    for part, found in _distributions(model, others, column):
        cell_scores[part] = found[np.arange(len(found)), np.maximum(own[part], 0)]
    return np.where(own < 0, 0, cell_scores)


def _loosest_first(model: TableModel, column: int) -> list[tuple[Relation, int]]:
    """The relations that tell a column. The last that a row has counts."""
    errors = [
        (own.errors[own.members.index(column)], number)
        for number, (own, _) in enumerate(model.relations)
        if column in own.members
    ]
    return [model.relations[k] for error, k in sorted(errors)[::-1] if error < np.inf]


def _relations_of(
    model: TableModel, column: int, columns: list[Column], states: Array
) -> Iterator[tuple[Relation, int, Array]]:
    """Also the column of each one's residual, and the rows that have it."""
    for relation, place in _loosest_first(model, column):
        yield relation, place, (states[:, place] >= 0) & ~columns[place].missing


def _residual_shares(
    model: TableModel,
    relation: Relation,
    place: int,
    member: int,
    columns: list[Column],
) -> Array:
    """log p(a member's value | the state of the residual), in the member's units."""
    residual = model.number(place)
    coding = model.number(member)
    values = coding.numbers(columns[member])
    slopes = relation.log_slopes(relation.members.index(member), values)
    slopes += np.log(max(coding.step, 1))
    has_density = residual.has_density(columns[place])
    return residual.log_share(columns[place]) + np.where(has_density, slopes, 0)


def _follow(
    model: TableModel,
    relation: Relation,
    place: int,
    column: int,
    columns: list[Column],
    states: Array,
    probabilities: Array,
) -> None:
    """In place, give a column's bins the probabilities that a residual implies."""
    coding = model.number(column)
    residual = model.number(place)
    n_bins = len(coding.counts)
    own = relation.members.index(column)
    values = [model.number(j).numbers(columns[j]) for j in relation.members]
    rows = np.flatnonzero(~np.isnan(relation.solved(own, values, np.zeros(1))))
    bins = np.arange(len(residual.counts))
    outcomes = residual.quantiles(
        bins.repeat(len(_QUANTILE_LEVELS)), np.tile(_QUANTILE_LEVELS, len(bins))
    )
    for part, found in _distributions(model, states[rows], place):
        at = rows[part]
        solved = relation.solved(own, [v[at, None] for v in values], outcomes)
        cells = coding.of(solved) + n_bins * np.arange(len(at))[:, None]
        weights = np.exp(found[:, bins]).repeat(len(_QUANTILE_LEVELS), axis=1)
        totals = np.bincount(cells.ravel(), weights.ravel(), len(at) * n_bins)
        totals = totals.reshape(len(at), n_bins)
        present = probabilities[at, :n_bins].sum(axis=1) / totals.sum(axis=1)
        probabilities[at, :n_bins] = totals * present[:, None]
