"""What a fitted model of a whole table makes of the user's rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from .._data.cells import from_array
from .._data.columns.base import MEAN, ExactCoding
from .._data.columns.category import Category
from .._data.encoding import Encoding
from .._data.matrices import chunk_length, new_result
from .._data.rows import Rows
from .._data.tables import Table
from .._devices import to_host
from .._kernels.elementary import slices, spread
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._models import table as model_of
from .._models.fitted import FittedRBM
from .._models.missing import fill
from .._models.rbm import RBM
from .._runtime.memory import require_memory
from .._typing import Array
from .rbm import hidden_means

_MOST_CODES = 4096
# Where each row weighs the codes for itself, fewer will do.
_CODES_FOR_EACH_ROW = 512
_IMPUTING_STEPS = 20
# How much a state's rarity counts, beside its disagreement with the rest of the row.
_RARITY = 0.25
_LEAST_SHARE = 1e-6


@dataclass(frozen=True)
class TableModel:
    """``codes`` are packed into bits. Columns come as ``Coding.decode`` has them."""

    model: FittedRBM
    encoding: Encoding
    codes: Array
    fine_tuned: bool = False

    @property
    def codings(self) -> list[ExactCoding]:
        return cast(list[ExactCoding], self.encoding.codings)

    def states(self, table: Table, *, blanks_missing: bool = False) -> Array:
        """Each cell's state, or -1 where it has none."""
        found = [
            np.where(
                cells.blank & blanks_missing & (not coding.is_empty),
                MEAN,
                coding.units_of(cells),
            )
            for coding, cells in zip(self.codings, table.columns, strict=True)
        ]
        return np.column_stack(found)

    def log_shares(self, table: Table, *, in_units: bool = True) -> Array:
        pairs = zip(self.codings, table.columns, strict=True)
        return np.column_stack(
            [coding.log_share(cells, in_units=in_units) for coding, cells in pairs]
        )

    def state_scores(self, states: Array) -> Array:
        """log p(state | the row's other cells); 0 for a cell without one."""
        rbm, units = self._rbm(np.float64), states + np.array(self.encoding.bounds[:-1])
        scores = np.empty(states.shape)
        for part, rows in self._chunks(rbm, states):
            found = model_of.log_conditionals(rbm, rows)
            scores[part] = np.take_along_axis(found, units[part], axis=1)
        return np.where(states < 0, 0, scores)

    def ordinariness(self, table: Table) -> Array:
        """Each cell's log probability against what is usual in its column, if lower."""
        states, mean = self.states(table), np.maximum(self.model.mean, _LEAST_SHARE)
        own = np.log(mean)[states + np.array(self.encoding.bounds[:-1])]
        usual = np.add.reduceat(mean * np.log(mean), self.encoding.bounds[:-1])
        scores = self.state_scores(states) - (1 - _RARITY) * own - _RARITY * usual
        return np.minimum(scores, 0) * (states >= 0) + self.log_shares(
            table, in_units=False
        )

    def conditional(self, states: Array, column: int) -> tuple[Array, Array]:
        rbm, coding, own = (
            self._rbm(np.float64),
            self.codings[column],
            self.encoding.parts[column],
        )
        values, of_value, shares = coding.outcomes()
        if coding.n_blank:
            values, of_value, shares = (
                [*values, np.nan],
                np.append(of_value, coding.blank_unit),
                np.append(shares, 1),
            )
        states = np.where(np.arange(states.shape[1]) == column, MEAN, states)
        chances = new_result((len(states), len(values)), np.float64, None)
        for part, rows in self._chunks(rbm, states):
            chances[part] = (
                np.exp(model_of.log_conditionals(rbm, rows)[:, own])[:, of_value]
                * shares
            )
        chances /= chances.sum(axis=1, keepdims=True)
        return np.array(
            values, object if isinstance(coding, Category) else float
        ), chances

    def imputations(
        self, table: Table, rng: Generator | None
    ) -> tuple[list[Array], list[Array]]:
        """For each column its blanks, and their values: drawn, or else the best."""
        pairs = zip(self.codings, table.columns, strict=True)
        blanks = [cells.blank & (not coding.is_empty) for coding, cells in pairs]
        rows = np.flatnonzero(reduce(np.logical_or, blanks))
        if not len(rows):
            return blanks, [np.empty(0)] * len(blanks)
        states = self.states(table[rows], blanks_missing=True)
        found = self._drawn_values(states, rng) if rng else self._best_values(states)
        return blanks, [
            values[blank[rows]] for values, blank in zip(found, blanks, strict=True)
        ]

    def _best_values(self, states: Array) -> list[Array]:
        """For every cell its mean or likeliest level, if it is not to be blank."""

        def chances_in(rows: Array) -> Array:
            if self.fine_tuned:
                return to_dense(fill(rbm, rows)) - rbm.visible.low
            return np.exp(model_of.log_conditionals(rbm, rows))

        rbm = model_of.without_states(self._rbm(np.float64), self.encoding.absences)
        chances = (chances_in(rows) for _, rows in self._chunks(rbm, states))
        return _joined(
            [self.encoding.decode(self._by_level(each), None) for each in chances]
        )

    def _drawn_values(self, states: Array, rng: Generator) -> list[Array]:
        """For the cells without a state, draws that are not blank."""
        rbm = model_of.without_states(self._rbm(np.float32), self.encoding.absences)
        codes = self._codes(_CODES_FOR_EACH_ROW)
        emissions, found = model_of.log_emissions(self._rbm(np.float32), codes), []
        for _, rows in self._chunks(rbm, states):
            hidden = model_of.draw_starts(rbm, rows, codes, emissions, 1, rng)
            found.append(
                self._decoded(
                    rbm,
                    model_of.run_clamped(rbm, rows, hidden, _IMPUTING_STEPS, rng),
                    rng,
                )
            )
        return _joined(found)

    def sample(
        self, given: Array, count: int, n_steps: int, rng: Generator
    ) -> list[Array]:
        """Rows whose cells have the ``given`` states, where those are not -1."""
        require_memory(8 * count * len(given), f"n_samples={count:,}", "Lower it")
        rbm, codes = self._rbm(np.float32), self._codes(_MOST_CODES)
        ((_, row),), found = self._chunks(rbm, given[None]), []
        emissions = model_of.log_emissions(rbm, codes)
        for part in slices(count, chunk_length(max(rbm.parameters.shape), None)):
            hidden = model_of.draw_starts(
                rbm, row, codes, emissions, len(range(count)[part]), rng
            )
            found.append(
                self._decoded(
                    rbm, model_of.run_clamped(rbm, row, hidden, n_steps, rng), rng
                )
            )
        return _joined(found)

    def _by_level(self, chances: Array) -> Array:
        """A pool competes with the other levels by its commonest one alone."""
        for coding, start in zip(self.codings, self.encoding.bounds, strict=False):
            if isinstance(coding, Category) and coding.rare:
                chances[:, start + len(coding.levels)] *= (
                    coding.rare_counts[0] / coding.n_pooled
                )
        return chances

    def _rbm(self, dtype: DTypeLike) -> RBM:
        return self.model.scaled(dtype, None)[0]

    def _codes(self, most: int) -> Array:
        n_hidden = self.model.parameters.shape[1]
        return np.unpackbits(self.codes[:most], axis=1, count=n_hidden).astype(
            np.float32
        )

    def _chunks(self, rbm: RBM, states: Array) -> Iterator[tuple[slice, Array]]:
        """Scaled rows, with NaN for all units of a cell that has no state."""
        low, bounds = rbm.visible.low, np.array(self.encoding.bounds)
        for part in slices(len(states), chunk_length(max(rbm.parameters.shape), None)):
            own = spread(states[part] + bounds[:-1], bounds) == np.arange(len(low))
            yield (
                part,
                np.where(spread(states[part] < 0, bounds), np.nan, low + own).astype(
                    low.dtype
                ),
            )

    def _decoded(self, rbm: RBM, rows: Array, rng: Generator) -> list[Array]:
        return self.encoding.decode(rows - rbm.visible.low, rng)


def held_state(coding: ExactCoding, value: Any, where: str) -> tuple[int, Any]:
    """The state of a value that is to be held fixed, and the value as it is decoded."""
    cells = from_array(np.fromiter([value], object, 1), where)
    if cells.blank[0] and not coding.n_blank:
        raise ValueError(f"{where} is blank, which that column never was in fit.")
    if not (cells.blank[0] or coding.is_possible(cells)[0]):
        raise ValueError(
            f"{where} is {value!r}, which is not among that column's values in fit, or "
            "lies outside their range."
        )
    codes, values = cells.coded()
    return int(coding.units_of(cells)[0]), [*values, np.nan][codes[0]]


def _joined(chunks: Sequence[Sequence[Array]]) -> list[Array]:
    return list(map(np.concatenate, zip(*chunks, strict=True)))


def training_codes(
    model: FittedRBM, rows: Rows, earlier: Array | None, n_seen: int, rng: Generator
) -> Array:
    """In random order, for rows drawn by weight from all that were ``n_seen``."""
    n_new = (
        _MOST_CODES
        if earlier is None
        else math.ceil(_MOST_CODES * min(len(rows) / n_seen, 1))
    )
    # Evenly spaced draws keep each row's share better than independent ones would.
    places = (np.arange(n_new) + rng.uniform(np.empty(1))) / n_new * rows.weights.sum()
    chosen, repeats = np.unique(
        rows.weights.cumsum()[:-1].searchsorted(places), return_counts=True
    )
    means = np.repeat(
        to_host(hidden_means(model, rows[chosen].read())), repeats, axis=0
    )
    codes = np.packbits(rng.uniform(means) < means, axis=1)
    if earlier is not None:
        codes = np.vstack([codes, earlier[n_new:]])
    return codes[rng.permutation(len(codes))]
