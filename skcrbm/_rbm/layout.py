"""How the units of an encoded table belong together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from .._typing import Array


@dataclass(frozen=True)
class Layout:
    """For each unit its column, and its kind, which is "" where any will do.

    The knots of a binned number are ``ordered``, and lie at ``values``. ``line`` is the
    column's linear term at each, and ``ramp`` scales the free step from the knot
    before, or a level's own weights. The weights of a group's ``centred`` units, which
    come first, average zero.
    """

    columns: Array
    kinds: Array
    ordered: Array
    centred: Array
    line: Array
    ramp: Array
    values: Array

    @classmethod
    def of_units(cls, kinds: Sequence[str]) -> "Layout":
        """One column, whose units have no order."""
        zeros = np.zeros(len(kinds))
        units = np.array(kinds)
        masks = zeros > 0, units == "one_of_k"
        return cls(zeros.astype(int), units, *masks, zeros, zeros + 1, zeros.copy())

    @classmethod
    def of_columns(cls, n_columns: int) -> "Layout":
        """Columns of one unit each."""
        return replace(cls.of_units([""] * n_columns), columns=np.arange(n_columns))

    @classmethod
    def of_levels(cls, scales: Array, has_absence: bool) -> "Layout":
        """One group, with a scale for each level."""
        layout = cls.of_units(["one_of_k"] * (len(scales) + has_absence))
        layout.ramp[: len(scales)] = scales
        return layout

    @classmethod
    def of_knots(
        cls,
        line: Array,
        ramp: Array,
        has_absence: bool = False,
        values: Array | None = None,
    ) -> "Layout":
        """One group; ``ramp`` has a scale for each pair of neighbouring knots."""
        layout = cls.of_units(["one_of_k"] * (len(line) + has_absence))
        knots = slice(len(line))
        layout.ordered[knots] = True
        layout.centred[max(len(line), 1) :] = False
        layout.line[knots] = line
        layout.values[knots] = line if values is None else values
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

    @property
    def ramps(self) -> Array:
        """Which coordinates are ramps. A number's first one is its linear term."""
        return self.ordered & (np.diff(self.columns, prepend=-1) == 0)

    def groups(self) -> Iterator[tuple[slice, slice]]:
        """Each one-of-K group, and the part of it that is centred."""
        bounds = np.flatnonzero(np.diff(self.columns, prepend=-1, append=-1))
        for start, stop in pairwise(bounds.tolist()):
            if self.kinds[start] == "one_of_k":
                n_centred = int(self.centred[start:stop].sum())
                yield slice(start, stop), slice(start, start + n_centred)
