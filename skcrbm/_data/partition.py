"""Cutting a column's range into cells."""

import numpy as np
from scipy.special import ndtr

from .._typing import Array

_FEWEST_REPEATS = 4
# No cell spans a gap of this share of the range, with this share of the rows each side.
_WIDE_GAP, _LEAST_SIDE = 0.1, 0.02


def cell_starts(distinct: Array, counts: Array, n_cells: int, reach: float) -> Array:
    """Which of the values are the first of a cell.

    Normal values would get cells of one width, out to ``reach`` deviations.
    """
    if len(counts) <= n_cells and counts.mean() >= _FEWEST_REPEATS:
        return np.arange(len(counts))
    heavy = (counts >= counts.sum() / n_cells) & (counts >= _FEWEST_REPEATS)
    rest = np.where(heavy, 0, counts)
    levels = ndtr(np.linspace(-reach, reach, max(n_cells - heavy.sum(), 2) + 1))
    wanted = (levels[1:-1] - levels[0]) / (levels[-1] - levels[0]) * rest.sum()
    cuts = np.searchsorted(rest.cumsum() - rest / 2, wanted)
    alone = np.flatnonzero(heavy)
    below = counts.cumsum()[:-1] / counts.sum()
    gaps = (np.diff(distinct) > _WIDE_GAP * np.ptp(distinct)) & (
        np.minimum(below, 1 - below) >= _LEAST_SIDE
    )
    starts = np.unique(
        np.concatenate([[0], cuts, alone, alone + 1, np.flatnonzero(gaps) + 1])
    )
    return starts[starts < len(counts)]


def cell_edges(distinct: Array, counts: Array, starts: Array) -> tuple[Array, Array]:
    """Halfway between the cells' values; and any one value that a cell holds."""
    alone = np.diff(starts, append=len(distinct)) == 1
    repeated = (counts[starts] >= _FEWEST_REPEATS) | (counts.mean() >= _FEWEST_REPEATS)
    atoms = np.where(
        alone & (repeated | (len(distinct) == 1)), distinct[starts], np.nan
    )
    if len(distinct) == 1:
        return distinct[0] + np.array([-0.5, 0.5]) * max(
            abs(distinct[0]) * 1e-6, 1
        ), atoms
    halves = np.diff(distinct) / 2
    inner = distinct[starts[1:]] - halves[starts[1:] - 1]
    # An atom at either end stands in the middle of its cell.
    low, high = halves[[0, -1]] * ~np.isnan(atoms[[0, -1]])
    return np.concatenate([[distinct[0] - low], inner, [distinct[-1] + high]]), atoms
