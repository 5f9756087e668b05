"""What ``given`` leaves of a column: some of its values, or a range of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._encoding.codings.base import ExactCoding
from .._encoding.codings.intervals import Intervals
from .._frames.column import Column
from .._frames.containers import from_array
from .._kernels.random import Generator
from .._typing import Array


@dataclass(frozen=True)
class Condition:
    """For each state of a column, the share of its probability that is allowed.

    ``draw`` gives an allowed plain value for each of some states. A range has its two
    ``bounds``, and a single value is the one ``cell``.
    """

    shares: Array
    draw: Callable[[Array, Generator], Array]
    bounds: tuple[float, float] = np.nan, np.nan
    cell: Column | None = None


def condition(coding: ExactCoding, given: Any, where: str) -> Condition:
    """The condition for one value, a list, or a slice that includes both ends."""
    if isinstance(given, slice):
        return _within(coding, given, where)
    if isinstance(given, tuple) and len(given) == 2 and isinstance(coding, Intervals):
        raise ValueError(
            f"{where} is a pair, which is ambiguous: pass slice(low, high) for a "
            "range, or a list for just the two values."
        )
    several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
    values = list(given) if several else [given]
    if not values:
        raise ValueError(f"{where} is empty, so no row could be drawn.")
    found = dict(_outcome(coding, value, where) for value in values)
    outcomes = np.fromiter(found, object, len(found))
    states, log_shares = map(np.array, zip(*found.values(), strict=True))
    shares = np.exp(log_shares - log_shares.max())

    def draw(drawn: Array, rng: Generator) -> Array:
        order = np.argsort(states, kind="stable")
        ends = (shares / np.bincount(states, shares)[states])[order].cumsum()
        ranks = np.unique(states).searchsorted(drawn)
        places = ends[:-1].searchsorted(
            ranks + rng.uniform(np.empty(len(drawn))), "right"
        )
        return outcomes[order[places]]

    cell = _one_cell(coding, values[0], where) if len(found) == 1 else None
    return Condition(np.bincount(states, shares, coding.n_units), draw, cell=cell)


def _outcome(
    coding: ExactCoding, value: Any, where: str
) -> tuple[Any, tuple[int, float]]:
    """A plain value, with its state and its log probability within that."""
    column = _one_cell(coding, value, where)
    if column.missing[0] and not coding.n_missing:
        raise ValueError(f"{where} is missing, which that column never was in fit.")
    (decoded,) = [np.nan] if column.missing[0] else coding.possible(column)
    if decoded is None:
        raise ValueError(
            f"{where} is {value!r}, which is not among the values that the model has "
            "of that column, or lies outside their range."
        )
    return decoded, (int(coding.units_of(column)[0]), coding.log_share(column)[0])


def _within(coding: ExactCoding, given: slice, where: str) -> Condition:
    if not isinstance(coding, Intervals):
        raise ValueError(
            f"{where} is a range, but the column is a category: pass a list."
        )
    if given.step is not None:
        raise ValueError(f"{where} is a range with a step: pass a list of the values.")
    low, high = (
        default if end is None else coding.numbers(_one_cell(coding, end, where))[0]
        for end, default in ((given.start, -np.inf), (given.stop, np.inf))
    )
    bins = np.arange(len(coding.counts))

    def first_level(reached: Callable[[Array], Array]) -> Array:
        """The least level of each bin at which the values have ``reached`` a bound."""
        levels = np.zeros(len(bins))
        for width in 0.5 ** np.arange(1, np.finfo(float).nmant // 2):
            levels += width * ~reached(coding.values_at(bins, levels + width))
        return levels

    starts = first_level(lambda values: values >= low)
    shares = np.maximum(first_level(lambda values: values > high) - starts, 0)
    if not shares.any():
        # A range that only touches the column's values has no width among them.
        ends = [end for end in (given.start, given.stop) if end is not None]
        ends = [
            e
            for e in ends
            if coding.possible(_one_cell(coding, e, where))[0] is not None
        ]
        if ends and low <= high:
            return condition(coding, ends, where)
        raise ValueError(f"{where} is {given!r}, in which the model has no values.")

    def draw(drawn: Array, rng: Generator) -> Array:
        levels = starts[drawn] + shares[drawn] * rng.uniform(np.empty(len(drawn)))
        return np.clip(coding.values_at(drawn, levels), low, high)

    return Condition(np.pad(shares, (0, coding.n_units - len(bins))), draw, (low, high))


def _one_cell(coding: ExactCoding, value: Any, where: str) -> Column:
    return coding.read(from_array(np.fromiter([value], object, 1), where))
