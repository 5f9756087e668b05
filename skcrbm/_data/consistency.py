"""Making decoded rows agree with their derived columns, and keep their orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from .._kernels.random import Generator
from .._typing import Array
from .calendar import Calendar
from .codings.base import Coding, ExactCoding
from .codings.intervals import Intervals
from .column import Column
from .derived import Derived
from .relation_search import Order
from .relations import Relation


@dataclass(frozen=True)
class Consistency:
    """The rules between the columns of a whole table, which has these ``codings``.

    Its methods change ``columns`` of plain values in place. ``bounds`` has two arrays
    of the user's cells: the least and the largest value to which each may be moved, or
    NaN if it must stay.
    """

    codings: Sequence[Coding]
    derived: Derived
    orders: Sequence[Order]

    @cached_property
    def n_columns(self) -> int:
        """How many of the columns are the user's."""
        return len(self.codings) - len(self.derived.sources)

    @cached_property
    def members(self) -> set[int]:
        """The columns that any rule reads."""
        in_orders = {j for order in self.orders for j in order[:2]}
        return in_orders.union(*self.derived.members)

    def bounds(self, n_rows: int) -> Array:
        """Every cell may move within its column's range."""
        bounds = np.full((2, n_rows, self.n_columns), np.nan)
        for j in self.members:
            bounds[:, :, j] = np.array(self._number(j).value_range)[:, None]
        return bounds

    def apply(self, columns: list[Array], bounds: Array, rng: Generator | None) -> None:
        """Move numbers to their residuals, and dates to their hours and weekdays.

        Without ``rng`` the values are the typical ones. A date then moves only if its
        own hour or weekday has never occurred, as does one that a relation has moved.
        """
        for j in self.members:
            columns[j] = columns[j].astype(float)
        calendars = list(self.derived.of_kind(Calendar, self.n_columns))
        for calendar, place in calendars if rng else ():
            self._to_calendar(calendar, columns, place, bounds)
        self._solve_relations(columns, bounds, rng)
        for calendar, place in calendars:
            dates = columns[calendar.source]
            parts = calendar.columns(
                [Column("", "datetime", dates, clock=calendar.clock)]
            )
            codings = cast(list[ExactCoding], self.codings[place:])
            possible = [c.possible(own) for c, own in zip(codings, parts, strict=False)]
            stays = np.not_equal(possible, np.array(None)).all(axis=0)
            only_odd = np.where(stays[:, None], np.nan, bounds)
            self._to_calendar(calendar, columns, place, only_odd)

    def breaks_an_order(self, columns: list[Array], bounds: Array) -> Array:
        """Which rows do so with a cell that could be otherwise."""
        free = ~np.isnan(bounds[0])
        broken = np.zeros(len(free), bool)
        for low, high, is_strict in self.orders:
            compare = np.greater_equal if is_strict else np.greater
            broken |= compare(columns[low], columns[high]) & (
                free[:, low] | free[:, high]
            )
        return broken

    def force_orders(self, columns: list[Array], bounds: Array) -> None:
        for low, high, _ in self.orders:
            for own, other in (high, low), (low, high):
                rows = (columns[low] > columns[high]) & ~np.isnan(bounds[0, :, own])
                wanted = columns[other][rows]
                ends = bounds[:, rows, own]
                columns[own][rows] = self._number(own).valid(wanted, *ends, drawn=False)

    def _number(self, column: int) -> Intervals:
        return cast(Intervals, self.codings[column])

    def _to_calendar(
        self, calendar: Calendar, columns: list[Array], place: int, bounds: Array
    ) -> None:
        dates = columns[calendar.source]
        coding = self._number(calendar.source)
        low, high = bounds[:, :, calendar.source]
        parts = [
            np.array([v if isinstance(v, float) else np.nan for v in own.tolist()])
            for own in columns[place : place + len(calendar.parts)]
        ]
        # A date that recurs, such as the first of a month, moves only to another.
        recurs = np.isin(dates, coding.ties[0])
        pending = np.ones(len(dates), bool)
        for found in calendar.nearest(dates.copy(), parts):
            found = coding.valid(found, -np.inf, np.inf, drawn=True)
            fits = pending & (low <= found) & (found <= high)
            fits &= ~recurs | np.isin(found, coding.ties[0])
            dates[fits] = found[fits]
            pending &= ~fits

    def _solve_relations(
        self, columns: list[Array], bounds: Array, rng: Generator | None
    ) -> None:
        """Each row first solves those whose first member is fixed, and then the rest.

        A solved relation's members are fixed from then on.
        """
        relations = list(self.derived.of_kind(Relation, self.n_columns))
        free = ~np.isnan(bounds[0])
        done = np.zeros((len(relations), len(free)), bool)
        for _ in relations:
            turns = [
                np.where(
                    free[:, own.source], self.n_columns, free[:, own.members].sum(1)
                )
                for own, _ in relations
            ]
            chosen = np.where(done, np.inf, turns).argmin(axis=0)
            for number in np.unique(chosen):
                relation, place = relations[number]
                rows = np.flatnonzero(chosen == number)
                residuals = self._present(columns[place][rows], place, rng)
                self._solve(relation, residuals, columns, rows, bounds, free, rng)
                free[rows[:, None], relation.members] = False
                done[number, rows] = True

    def _present(self, residuals: Array, place: int, rng: Generator | None) -> Array:
        """The model may draw a residual as absent though all its members are there."""
        coding = self._number(place)
        levels = rng.uniform(residuals) if rng else np.full(len(residuals), 0.5)
        return np.where(
            np.isnan(residuals), coding.overall_quantiles(levels), residuals
        )

    def _solve(
        self,
        relation: Relation,
        residuals: Array,
        columns: list[Array],
        rows: Array,
        bounds: Array,
        free: Array,
        rng: Generator | None,
    ) -> None:
        """The first free member takes the residual, and the next what it cannot."""
        values = [columns[j][rows] for j in relation.members]
        pending = ~np.isnan(relation.residuals(values))
        for place, j in enumerate(relation.members):
            moves = pending & free[rows, j]
            wanted = relation.solved(place, values, residuals)[moves]
            low, high = bounds[:, rows[moves], j]
            found = self._number(j).valid(
                wanted.clip(low, high), low, high, drawn=bool(rng)
            )
            values[place][moves] = columns[j][rows[moves]] = found
            pending[moves] = (wanted < low) | (wanted > high)
