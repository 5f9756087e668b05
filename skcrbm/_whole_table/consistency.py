"""Making decoded rows agree with their derived columns, and keep their orders."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias, cast

import numpy as np

from .._encoding.calendar import Calendar
from .._encoding.codings.base import Coding, ExactCoding
from .._encoding.codings.intervals import Intervals
from .._encoding.derived import Derived
from .._encoding.encoding import Encoding
from .._encoding.reader import Reader
from .._frames.column import Column
from .._kernels.random import Generator
from .._typing import Array
from .orders import Order, Orders
from .relation_search import LARGEST_TERM
from .relations import Relation

# A value that misses by this share of its range is exact, but for rounding.
_ROUNDING = 1e-8
# The most by which a date may be more frequent than the one that it moves to, as a
# factor. A frequent date, such as the first of a month, is a rule of its own.
_RARER_DATE = 4


#: A relation by the column that it determines, or an order by its two columns.
Rule: TypeAlias = tuple[int, ...]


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
    #: The rules that draws do not keep.
    dropped: Collection[Rule] = ()

    @classmethod
    def of(cls, reader: Reader, dropped: Collection[Rule] = ()) -> "Consistency":
        assert reader.encoding
        orders = reader.step(Orders) or Orders()
        kept = [order for order in orders.orders if order[:2] not in dropped]
        return cls(reader.encoding.codings, reader.derived, kept, dropped)

    @property
    def rules(self) -> list[Rule]:
        """All the relations, the tightest first, and then the orders."""
        relations = [own for own, _ in self.derived.of_kind(Relation, self.n_columns)]
        relations.sort(key=lambda relation: relation.looseness)
        return [(own.source,) for own in relations] + [
            order[:2] for order in self.orders
        ]

    def reconcile(
        self, columns: list[Array], units: Array, rng: Generator | None
    ) -> None:
        """Bring columns that were decoded from these ``units`` under all the rules."""
        bounds = self.bounds(len(units))
        if rng:
            self.draw_together(columns, bounds, rng)
        else:
            self.average_together(columns, bounds, units)
        self.force_orders(columns, bounds)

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

    def draw_together(
        self, columns: list[Array], bounds: Array, rng: Generator
    ) -> None:
        """Move drawn values to their hours, weekdays and residuals."""
        for j in self.members:
            columns[j] = columns[j].astype(float)
        for calendar, place in self.derived.of_kind(Calendar, self.n_columns):
            self._to_calendar(calendar, columns, place, bounds)
        self._solve_relations(columns, bounds, rng)
        self._mend_calendars(columns, bounds)

    def average_together(
        self, columns: list[Array], bounds: Array, units: Array
    ) -> None:
        """Move typical values towards their relations, as a Kalman filter would.

        Each moves by its share of the doubt, which the probabilities ``units`` show.
        """
        relations = list(self.derived.of_kind(Relation, self.n_columns))
        parts = Encoding(self.codings).parts
        used = {j for own, place in relations for j in [*own.members, place]}
        variances = {j: self._number(j).variances(units[:, parts[j]]) for j in used}
        for j in used & self.members:
            variances[j] *= ~np.isnan(bounds[0, :, j])
        # The tightest come first, to tell the most, and last, to be kept.
        relations.sort(key=lambda pair: pair[0].looseness)
        for relation, place in relations + relations[-2::-1]:
            values = [columns[j] for j in relation.members]
            slopes = np.exp(
                [relation.log_slopes(k, own) for k, own in enumerate(values)]
            )
            doubts = np.square(slopes) * [variances[j] for j in relation.members]
            total = np.maximum(
                doubts.sum(axis=0) + variances[place], np.finfo(float).tiny
            )
            now = relation.residuals(values)
            for k, j in enumerate(relation.members):
                gain = doubts[k] / total
                wanted = relation.solved(k, values, now + gain * (columns[place] - now))
                if relation.is_product:
                    # A product says nothing of a member that is zero, as a gift's total
                    # is.
                    wanted = self._number(j).unless_zero(wanted, units[:, parts[j]])
                rows = (gain > 0) & ~np.isnan(wanted)
                columns[j] = columns[j].copy()
                ends = bounds[:, rows, j]
                found = self._number(j).valid(
                    wanted[rows].clip(*ends), *ends, drawn=False
                )
                columns[j][rows] = found
                variances[j][rows] *= 1 - gain[rows]
        self._mend_calendars(columns, bounds)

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
        """Move one cell of each broken order; if possible, one in no relation."""
        related = set().union(*self.derived.members)
        for low, high, _ in self.orders:
            turns = (high, low), (low, high)
            for own, other in sorted(turns, key=lambda pair: pair[0] in related):
                rows = (columns[low] > columns[high]) & ~np.isnan(bounds[0, :, own])
                wanted = columns[other][rows]
                ends = bounds[:, rows, own]
                columns[own][rows] = self._number(own).valid(wanted, *ends, drawn=False)

    def _number(self, column: int) -> Intervals:
        return cast(Intervals, self.codings[column])

    def _mend_calendars(self, columns: list[Array], bounds: Array) -> None:
        """Move the dates whose own hour or weekday has never occurred."""
        for calendar, place in self.derived.of_kind(Calendar, self.n_columns):
            dates = Column(
                "", "datetime", columns[calendar.source], clock=calendar.clock
            )
            codings = cast(list[ExactCoding], self.codings[place:])
            pairs = zip(codings, calendar.columns([dates]), strict=False)
            possible = [coding.possible(part) for coding, part in pairs]
            stays = np.not_equal(possible, np.array(None)).all(axis=0)
            only_odd = np.where(stays[:, None], np.nan, bounds)
            self._to_calendar(calendar, columns, place, only_odd)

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
        least_rows = coding.n_rows_of(dates) / _RARER_DATE
        pending = np.ones(len(dates), bool)
        for found in calendar.nearest(dates.copy(), parts):
            found = coding.valid(found, -np.inf, np.inf, drawn=True)
            fits = pending & (low <= found) & (found <= high)
            fits &= coding.n_rows_of(found) >= least_rows
            dates[fits] = found[fits]
            pending &= ~fits

    def _solve_relations(
        self, columns: list[Array], bounds: Array, rng: Generator
    ) -> None:
        """Solve each row's relations in turn. Their members are then fixed."""
        relations = [
            (own, place)
            for own, place in self.derived.of_kind(Relation, self.n_columns)
            if (own.source,) not in self.dropped
        ]
        free = ~np.isnan(bounds[0])
        done = np.zeros((len(relations), len(free)), bool)
        for _ in relations:
            turns = [_turns(own, free[:, own.members]) for own, _ in relations]
            chosen = np.where(done, np.inf, turns).argmin(axis=0)
            for number in np.unique(chosen):
                relation, place = relations[number]
                rows = np.flatnonzero(chosen == number)
                cells = rows[:, None], relation.members
                drawn = ~np.isnan(bounds[0][cells])
                largest = (drawn * relation.strengths).max(axis=1, keepdims=True)
                movable = free[cells] & np.isfinite(relation.errors)
                is_strong = LARGEST_TERM * relation.strengths >= largest
                movable &= (movable & is_strong).any(axis=1, keepdims=True)
                self._solve(relation, place, columns, rows, bounds, movable, rng)
                free[cells] &= ~movable.any(axis=1, keepdims=True)
                done[number, rows] = True

    def _solve(
        self,
        relation: Relation,
        place: int,
        columns: list[Array],
        rows: Array,
        bounds: Array,
        movable: Array,
        rng: Generator,
    ) -> None:
        """The first movable member takes the residual, and the next what it cannot."""
        residual = self._number(place)
        # The model may draw a residual as absent though all its members are there.
        residuals = columns[place][rows]
        others = residual.overall_quantiles(rng.uniform(residuals))
        residuals = np.where(np.isnan(residuals), others, residuals)
        # A residual that fills a bin is exact. Any other could as well be a little off:
        # among members with few values, one recurs by chance.
        slack = relation.looseness * ~residual.atoms[residual.of(residuals)]
        values = [columns[j][rows] for j in relation.members]
        pending = ~np.isnan(relation.residuals(values))
        for k, j in enumerate(relation.members):
            moves = pending & movable[:, k]
            coding = self._number(j)
            wanted = relation.solved(k, values, residuals)[moves]
            reach = abs(relation.solved(k, values, residuals + slack)[moves] - wanted)
            low, high = bounds[:, rows[moves], j]
            found = coding.recurring_near(wanted, values[k][moves], reach)
            found = coding.valid(found.clip(low, high), low, high, drawn=True)
            if k and coding.atoms.all():  # A price list gets no price that it lacks.
                found = np.where(coding.n_rows_of(found) > 1, found, values[k][moves])
            values[k][moves] = columns[j][rows[moves]] = found
            pending[moves] = abs(found - wanted) > reach + _ROUNDING * (high - low)


def _turns(relation: Relation, free: Array) -> Array:
    """When each row solves a relation, given which of its members are ``free``.

    First come those that tell their one free member, the best first. Then come those
    whose first member is fixed, and last the others, in the order of their dependence.
    """
    n_free = free.sum(axis=1)
    errors = np.minimum(relation.errors, 1)[free.argmax(axis=1)]
    return np.where(n_free <= 1, errors, 2 + free[:, 0])
