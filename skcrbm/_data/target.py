"""A regression's target: its checks, and the cells of the grid that stands for it."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from .._devices import to_host
from .._models.distribution import Grid
from .._typing import Array
from .cells import from_array
from .outliers import tame_range
from .partition import cell_edges, cell_starts

_MOST_CELLS, _FEWEST_CELLS = 48, 6
# In deviations of a normal target: its cells are of one width out to here.
_EVEN_REACH = 2.6
# Skewed targets are common and their tails count, so a wild value lies further out.
_WILD_REACH = 20
_SUMMARY_LENGTH = 4096
# A later batch asks for a new grid if one cell holds this share of it, and so many.
_OVERFULL, _FEWEST_TO_SPLIT = 0.5, 16


def check_target(y: Any, n_rows: int, name: str) -> Array:
    if y is None:
        raise ValueError(
            f"A regressor requires {name} to be passed, but the target {name} is None."
        )
    values = np.asarray(to_host(y))
    if values.ndim == 2 and values.shape[1] > 1:
        raise ValueError(
            f"{name} has {values.shape[1]} targets, and this model takes one. Wrap it "
            "in sklearn.multioutput.MultiOutputRegressor."
        )
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} is {values.dtype}.")
    cells = from_array(column_or_1d(values.astype(values.dtype), warn=True), name)
    if cells.content != "number":
        raise ValueError(
            f"{name} must hold numbers, but it has {cells.content} values."
        )
    if len(cells) != n_rows:
        raise ValueError(f"{name} has {len(cells)} values for {n_rows} rows.")
    if cells.blank.any():
        raise ValueError(f"{name} contains NaN or another blank. Drop those rows.")
    if not np.abs(cells.numbers).max() < math.sqrt(np.finfo(float).max) / 1e6:
        raise ValueError(f"{name} contains infinity, or a value too large to square.")
    return cells.numbers


def without_wild_values(y: Array, counted: Array) -> Array:
    """One would stretch the last cell, and with it every mean."""
    low, high = tame_range(y[counted], _WILD_REACH)
    if len(wild := y[counted & ((y < low) | (y > high))]):
        warnings.warn(
            f"y has {len(wild)} wild value(s), such as {wild[0]:g}, far outside the "
            f"range of the others, {low:g} to {high:g}. They count as the nearer end "
            "of it.",
            UserWarning,
            stacklevel=2,
        )
    return np.clip(y, low, high)


def auto_cells(n_rows: int) -> int:
    """The root of the rows, as for a histogram, within what is cheap."""
    return min(max(round(math.sqrt(n_rows)), _FEWEST_CELLS), _MOST_CELLS)


def learn_grid(y: Array, n_asked: int | None, n_rows: int) -> Grid:
    """Cells at quantiles, thinner in the tails. A value that fills one has it alone."""
    distinct, counts = np.unique(y, return_counts=True)
    starts = cell_starts(distinct, counts, n_asked or auto_cells(n_rows), _EVEN_REACH)
    edges, atoms = cell_edges(distinct, counts, starts)
    step = lattice_step(distinct)
    edges[[0, -1]] = (
        min(edges[0], distinct[0] - step / 2),
        max(edges[-1], distinct[-1] + step / 2),
    )
    totals = np.add.reduceat(counts, starts).astype(float)
    low, high = float(distinct[0]), float(distinct[-1])
    return Grid(edges, atoms, totals, low, high, step, n_asked=n_asked)


def lattice_step(distinct: Array) -> float:
    """The least gap, if all gaps are multiples of it, as those of counts are; or 0."""
    if len(gaps := np.diff(distinct)) < 2:
        return 0.0
    multiples = gaps / gaps.min()
    on_lattice = (
        multiples.max() < 1e6 and np.abs(multiples - multiples.round()).max() < 1e-4
    )
    return float(np.ptp(distinct) / multiples.round().sum()) if on_lattice else 0.0


def continued_grid(grid: Grid, y: Array, n_cells: int | None) -> Grid:
    """With these targets counted in; laid out anew if they do not fit it."""
    cells, n_rows = grid.cells_of(y), int(grid.counts.sum()) + len(y)
    counts = np.bincount(cells, minlength=len(grid.counts))
    has_atom = ~np.isnan(grid.atoms)
    fits = (
        n_cells == grid.n_asked
        and grid.low <= y.min()
        and y.max() <= grid.high
        and not (has_atom[cells] & (grid.atoms[cells] != y)).any()
        and (counts * ~has_atom).max() < max(_OVERFULL * len(y), _FEWEST_TO_SPLIT)
        and (has_atom.all() or 2 * len(counts) > (n_cells or auto_cells(n_rows)))
    )
    if fits:
        return replace(grid, counts=grid.counts + counts)
    # The earlier targets are gone, so quantiles of the grid stand in for them.
    thinning = min(_SUMMARY_LENGTH / n_rows, 1)
    earlier = grid.typical_values(math.ceil(thinning * (n_rows - len(y))))
    later = np.sort(y)[
        np.linspace(0, len(y) - 1, math.ceil(thinning * len(y))).astype(int)
    ]
    ends = [min(grid.low, y.min()), max(grid.high, y.max())]
    summary = np.concatenate([earlier, later, np.setdiff1d(ends, [*earlier, *later])])
    new = learn_grid(summary, n_cells, n_rows)
    return replace(new, counts=new.counts * n_rows / len(summary))
