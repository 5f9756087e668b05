"""How the units of an encoded table belong together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Layout:
    """For each unit its column, and its kind, which is "" where any will do.

    The knots of a binned number are ``ordered``. ``line`` is the column's linear term
    at each, and ``ramp`` scales the free step from the knot before.
    """

    columns: Array
    kinds: Array
    ordered: Array
    line: Array
    ramp: Array

    @classmethod
    def of_units(cls, kinds: Sequence[str]) -> "Layout":
        """One column, whose units have no order."""
        zeros = np.zeros(len(kinds))
        return cls(zeros.astype(int), np.array(kinds), zeros > 0, zeros, zeros + 1)

    @classmethod
    def of_knots(cls, line: Array, ramp: Array, n_others: int = 0) -> "Layout":
        """One group; ``ramp`` has a scale for each pair of neighbouring knots."""
        layout = cls.of_units(["one_of_k"] * (len(line) + n_others))
        knots = slice(len(line))
        layout.ordered[knots], layout.line[knots] = True, line
        layout.ramp[knots] = np.append(0, ramp)[knots]
        return layout

    @classmethod
    def side_by_side(cls, columns: Sequence["Layout"]) -> "Layout":
        _, *parts = zip(*(vars(column).values() for column in columns), strict=True)
        numbers = np.repeat(np.arange(len(columns)), list(map(len, parts[0])))
        return cls(numbers, *map(np.concatenate, parts))

    @property
    def grouped(self) -> Array:
        return self.kinds == "one_of_k"

    def groups(self) -> Iterator[tuple[slice, slice]]:
        """Each one-of-K group, and the part that is centred: any knots, or else all."""
        bounds = np.flatnonzero(np.diff(self.columns, prepend=-1, append=-1))
        for start, stop in pairwise(bounds.tolist()):
            if self.kinds[start] == "one_of_k":
                n_knots = int(self.ordered[start:stop].sum())
                yield (
                    slice(start, stop),
                    slice(start, start + n_knots if n_knots else stop),
                )
