"""What a fitted model of a whole table makes of the user's rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from .._data.codings.base import LATER, MEAN, ExactCoding
from .._data.codings.category import Category
from .._data.codings.intervals import Intervals
from .._data.column import Column
from .._data.encoding import Encoding
from .._data.matrices import chunk_length, new_result
from .._data.misreading import warn_of_unknown_levels
from .._data.rows import Rows
from .._data.tables import Table
from .._devices import to_host
from .._kernels.elementary import slices, spread
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._models import table as model_of
from .._models.distribution import STRAY
from .._models.fitted import FittedRBM
from .._models.missing import draw_missing, fill
from .._models.rbm import RBM
from .._runtime.memory import require_memory
from .._typing import Array
from .given import Condition
from .pairs import UnseenPairs
from .rbm import IMPUTING_STEPS, hidden_means

# So many start chains in a cluster of one row in a thousand.
_MOST_CODES = 4096
# Where each row weighs the codes for itself, fewer will do.
_CODES_FOR_EACH_ROW = 512
# How much a state's rarity counts, beside its disagreement with the rest of the row.
_RARITY = 0.25
# So many rows share in each code, which then gives none of them away.
_NEIGHBOURS = 8


@dataclass(frozen=True)
class TableModel:
    """A fitted model of a whole table. Its chains start at the packed ``codes``.

    Methods return columns of plain values, as ``Coding.decode`` does.
    """

    model: FittedRBM
    encoding: Encoding
    codes: Array
    unseen: UnseenPairs
    fine_tuned: bool = False

    @property
    def codings(self) -> list[ExactCoding]:
        """A column that had no value in ``fit`` acts as a category without levels."""
        return [
            Category(c.content, c.n_missing) if c.is_empty else cast(ExactCoding, c)
            for c in self.encoding.codings
        ]

    def _read(self, table: Table) -> Iterator[tuple[ExactCoding, Column]]:
        return zip(self.codings, self.encoding.read(table).columns, strict=True)

    def states(self, table: Table) -> Array:
        """Each cell's state, or a negative number where it has none."""
        warn_of_unknown_levels(self.encoding, table)
        pairs = self._read(table)
        return np.column_stack([coding.units_of(column) for coding, column in pairs])

    def log_shares(self, table: Table) -> Array:
        pairs = self._read(table)
        return np.column_stack([coding.log_share(column) for coding, column in pairs])

    def state_scores(self, states: Array) -> Array:
        """log p(state | the row's other cells); 0 for a cell without one."""
        rbm = self._rbm(np.float64)
        units = np.maximum(states, 0) + np.array(self.encoding.bounds[:-1])
        scores = np.empty(states.shape)
        for part, rows in self._chunks(rbm, states):
            found = model_of.log_conditionals(rbm, rows)
            scores[part] = np.take_along_axis(found, units[part], axis=1)
        return np.where(states < 0, 0, scores)

    def ordinariness(self, table: Table) -> Array:
        """Each cell's log probability against what is usual in its column, if lower."""
        warn_of_unknown_levels(self.encoding, table)
        pairs = self._read(table)
        found = [coding.remoteness(column) for coding, column in pairs]
        remoteness, states = map(np.column_stack, zip(*found, strict=True))
        starts = np.array(self.encoding.bounds[:-1])
        log_shares = np.log(np.maximum(self.model.mean, STRAY))
        usual = np.add.reduceat(np.exp(log_shares) * log_shares, starts)
        expected = (1 - _RARITY) * log_shares[
            np.maximum(states, 0) + starts
        ] + _RARITY * usual
        scores = np.minimum(self.state_scores(states) - expected, 0)
        return scores * (states >= 0) - remoteness

    def conditional(self, states: Array, column: int) -> tuple[Array, Array]:
        rbm = self._rbm(np.float64)
        coding = self.codings[column]
        values, of_value, shares = coding.outcomes()
        if coding.n_missing:
            values = [*values, np.nan]
            of_value = np.append(of_value, coding.missing_unit)
            shares = np.append(shares, 1)
        if not values:
            raise ValueError("column is one that fit ignored, so it has no states.")
        states = np.where(np.arange(states.shape[1]) == column, MEAN, states)
        units = self.encoding.bounds[column] + of_value
        probabilities = new_result((len(states), len(values)), np.float64, None)
        for part, rows in self._chunks(rbm, states):
            found = model_of.log_conditionals(rbm, rows)[:, units]
            probabilities[part] = np.exp(found) * shares
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        dtype = object if isinstance(coding, Category) else float
        return np.array(values, dtype), probabilities

    def imputations(
        self, table: Table, rng: Generator | None
    ) -> tuple[list[Array], list[Array]]:
        """Each column's mask of missing cells, and their draws or best values."""
        pairs = self._read(table)
        masks = [column.missing & (not coding.is_empty) for coding, column in pairs]
        missing = np.column_stack(masks)
        rows = np.flatnonzero(missing.any(axis=1))
        states = np.where(missing, MEAN, self.states(table))[rows]
        if not len(rows):
            return masks, [np.empty(0)] * len(masks)
        found = self._drawn_values(states, rng) if rng else self._best_values(states)
        filled = [values[mask[rows]] for values, mask in zip(found, masks, strict=True)]
        return masks, self.encoding.with_made_up_values(filled)

    def _best_values(self, states: Array) -> list[Array]:
        """For every cell its mean or likeliest level, given that it is not absent."""
        rbm = model_of.without_states(self._rbm(np.float64), self.encoding.absences)
        found = []
        for _, rows in self._chunks(rbm, states):
            if self.fine_tuned:
                probabilities = to_dense(fill(rbm, rows)) - rbm.visible.low
            else:
                probabilities = np.exp(model_of.log_conditionals(rbm, rows))
            found.append(self.encoding.decode(self._by_level(probabilities), None))
        return _joined(found)

    def _drawn_values(self, states: Array, rng: Generator) -> list[Array]:
        """Draw a value, never a missing one, for each cell without a state."""
        rbm = model_of.without_states(self._rbm(np.float32), self.encoding.absences)
        codes = self._codes(_CODES_FOR_EACH_ROW)
        emissions = model_of.log_emissions(self._rbm(np.float32), codes)
        found = []
        for _, rows in self._chunks(rbm, states):
            known = np.nan_to_num(rows - rbm.visible.low)
            hidden = model_of.draw_starts(codes, known @ emissions, 1, rng)
            units = self._run_chains(rbm, rows, hidden, IMPUTING_STEPS, rng)
            found.append(self.encoding.decode(units, rng))
        return _joined(found)

    def sample(
        self, given: Mapping[int, Condition], count: int, n_steps: int, rng: Generator
    ) -> list[Array]:
        """Rows whose columns meet these conditions, by their numbers."""
        parts = self.encoding.parts
        require_memory(8 * count * len(parts), f"n_samples={count:,}", "Lower it")
        rbm = self._rbm(np.float32)
        codes = self._codes(_MOST_CODES)
        log_weights = np.zeros((1, len(codes)))
        for column, condition in given.items():
            log_weights += model_of.restrict(
                rbm, parts[column], condition.shares, codes
            )
        found = []
        free = np.full((1, len(rbm.visible.low)), np.nan, np.float32)
        for part in slices(count, chunk_length(max(rbm.parameters.shape), None)):
            n_rows = len(range(count)[part])
            hidden = model_of.draw_starts(codes, log_weights, n_rows, rng)
            units = self._run_chains(rbm, free, hidden, n_steps, rng)
            found.append(self.encoding.decode(units, rng))
            for column, condition in given.items():
                states = units[:, parts[column]].argmax(axis=1)
                found[-1][column] = condition.draw(states, rng)
        return self.encoding.with_made_up_values(_joined(found))

    def _run_chains(
        self, rbm: RBM, rows: Array, hidden: Array, n_steps: int, rng: Generator
    ) -> Array:
        """The visible units after so many steps, with the cells of ``rows`` clamped.

        A chain that ends with an unseen pair goes on until it has none. After as many
        steps again it gives up, since the clamped cells may force one.
        """
        low = rbm.visible.low
        best = model_of.run_clamped(rbm, rows, hidden, n_steps, rng)
        missing = np.broadcast_to(np.isnan(rows), best.shape)
        fewest = self.unseen.count(best - low)
        running = np.flatnonzero(fewest)
        latest = best[running]
        for _ in range(n_steps):
            if not len(running):
                break
            latest = draw_missing(rbm, latest, missing[running], None, 1, rng, True)
            counts = self.unseen.count(latest - low)
            better = counts < fewest[running]
            best[running[better]] = latest[better]
            fewest[running[better]] = counts[better]
            running = running[counts > 0]
            latest = latest[counts > 0]
        return best - low

    def _by_level(self, probabilities: Array) -> Array:
        """Scale each pool's probability down to that of its commonest value."""
        for coding, start in zip(self.codings, self.encoding.bounds, strict=False):
            if isinstance(coding, Category) and coding.n_pooled:
                share = max(coding.rare_counts, default=1) / coding.n_pooled
                probabilities[:, start + len(coding.levels)] *= share
        return probabilities

    def _rbm(self, dtype: DTypeLike) -> RBM:
        return self.model.scaled(dtype, None)[0]

    def _codes(self, most: int) -> Array:
        n_hidden = self.model.parameters.shape[1]
        bits = np.unpackbits(self.codes[:most], axis=1, count=n_hidden)
        return bits.astype(np.float32)

    def _chunks(self, rbm: RBM, states: Array) -> Iterator[tuple[slice, Array]]:
        """Scaled rows, with NaN for all units of a cell that has no state."""
        low = rbm.visible.low
        bounds = np.array(self.encoding.bounds)
        for part in slices(len(states), chunk_length(max(rbm.parameters.shape), None)):
            own = spread(states[part] + bounds[:-1], bounds) == np.arange(len(low))
            rows = np.where(spread(states[part] < 0, bounds), np.nan, low + own)
            for j in np.flatnonzero((states[part] == LATER).any(axis=0)):
                units = self.encoding.parts[j]
                recent = cast(Intervals, self.codings[j]).recent_shares
                rows[states[part, j] == LATER, units] = low[units] + recent
            yield part, rows.astype(low.dtype)


def threshold(scores: Array, weights: Array, share: float) -> float:
    """The score below which about this share of the rows lies, or for 0 the far ones.

    Far is Tukey's fence, but below the lowest tenth of the rows, since a common level
    can put a whole quarter apart. Where most rows score alike it is one nat.
    """
    # Equal rows can differ in their last digits.
    distinct, of_row = np.unique(scores.round(9), return_inverse=True)
    up_to = np.bincount(of_row, weights).cumsum() / weights.sum()
    if not share or len(distinct) == 1:
        lower, upper = distinct[up_to.searchsorted([0.1, 0.75])]
        return float(lower - max(1.5 * (upper - lower), 1))
    # Tied rows go together: those that fit into the share, or else the lowest.
    last = max(up_to.searchsorted(share * (1 + 1e-9), "right") - 1, 0)
    return float(distinct[last : last + 2].mean())


def _joined(chunks: Sequence[Sequence[Array]]) -> list[Array]:
    return list(map(np.concatenate, zip(*chunks, strict=True)))


def training_codes(
    model: FittedRBM, rows: Rows, earlier: Array | None, n_seen: int, rng: Generator
) -> Array:
    """Hidden states like those of training rows, packed into bits and shuffled.

    Rows are drawn by weight. A state is drawn from the mean of a row's and its nearest
    neighbours' hidden means, so that it keeps the row's cluster but not the row.
    In a stream, these rows replace their share of the ``earlier`` codes, which is
    their share of the ``n_seen`` rows so far.
    """
    share = 1 if earlier is None else min(len(rows) / n_seen, 1)
    n_new = math.ceil(_MOST_CODES * share)
    # Evenly spaced draws keep each row's share better than independent ones would.
    places = (np.arange(n_new) + rng.uniform(np.empty(1))) / n_new * rows.weights.sum()
    drawn = rows.weights.cumsum()[:-1].searchsorted(places)
    chosen, repeats = np.unique(drawn, return_counts=True)
    means = to_host(hidden_means(model, rows[chosen].read()))
    means = _with_neighbours(means.astype(np.float32)).repeat(repeats, axis=0)
    codes = np.packbits(rng.uniform(means) < means, axis=1)
    if earlier is not None:
        codes = np.vstack([codes, earlier[n_new:]])
    return codes[rng.permutation(len(codes))]


def _with_neighbours(points: Array) -> Array:
    """The mean of each point and its nearest others."""
    count = min(_NEIGHBOURS, len(points))
    squares = np.square(points).sum(axis=1)
    found = np.empty_like(points)
    for part in slices(len(points), chunk_length(len(points), None)):
        distances = squares - 2 * points[part] @ points.T
        found[part] = points[distances.argpartition(count - 1)[:, :count]].mean(axis=1)
    return found
