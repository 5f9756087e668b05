"""The bins that stand for a regression's target."""

from dataclasses import replace

import numpy as np

from .._rbm.distribution import Grid
from .._typing import Array
from .binning import FEWEST_ROWS, Bins, auto_intervals, learn_bins


def learn_grid(
    y: Array, weights: Array, n_asked: int | None, earlier: Grid | None
) -> Grid:
    """Bins for these targets and any earlier ones; ``n_asked`` is None for "auto"."""
    n_rows = len(y) + (earlier.counts.sum() if earlier else 0)
    # The root of the rows, as for a histogram.
    n_bins = n_asked or auto_intervals(n_rows, 1)
    if earlier is None:
        bins = learn_bins(y, n_bins, None, 0)
        return _as_grid(bins, _lattice_step(y), n_asked).with_means(y, weights)
    keep = earlier.n_asked == n_asked
    bins = learn_bins(y, n_bins, _as_bins(earlier), 0, may_keep=keep)
    in_range = earlier.low <= y.min() and y.max() <= earlier.high
    if in_range and np.array_equal(bins.cuts, earlier.edges[1:-1]):
        added = np.bincount(earlier.bins_of(y), minlength=len(earlier.counts))
        return replace(earlier, counts=earlier.counts + added, n_asked=n_asked)
    known = np.append(
        earlier.atoms, [earlier.low, earlier.low + earlier.step, earlier.high]
    )
    return _as_grid(bins, _lattice_step(np.append(y, known[~np.isnan(known)])), n_asked)


def _as_grid(bins: Bins, step: float, n_asked: int | None) -> Grid:
    low, high = bins.sketch[[0, -1], [0, -1]].tolist()
    beside_gap = np.append(bins.at_gap, False) | np.append(False, bins.at_gap)
    exact = (bins.counts >= FEWEST_ROWS) | beside_gap | (step > 0 or low == high)
    atoms = np.where(bins.atoms & exact, bins.sketch[:, 0], np.nan)
    starts, stops = bins.supports()
    # An atom at either end stands in the middle of its bin.
    margins = np.array([stops[0] - low, high - starts[-1]]) * ~np.isnan(atoms[[0, -1]])
    if low == high:
        margins = np.full(2, max(abs(low) * 1e-6, 1) / 2)
    starts[0] -= max(margins[0], step / 2)
    stops[-1] += max(margins[1], step / 2)
    stops = np.maximum(stops, np.nextafter(starts, np.inf))
    edges = np.concatenate([starts[:1], bins.cuts, stops[-1:]])
    means = np.where(np.isnan(atoms), starts + (stops - starts) / 2, atoms)
    return Grid(
        edges,
        starts,
        stops,
        atoms,
        means,
        bins.counts,
        low,
        high,
        step,
        n_asked=n_asked,
    )


def _as_bins(grid: Grid) -> Bins:
    ends = np.clip(
        [grid.starts, np.nextafter(grid.stops, -np.inf)], grid.low, grid.high
    )
    sketch = np.where(np.isnan(grid.atoms), ends, grid.atoms).T
    return Bins(grid.edges[1:-1], grid.at_gap, grid.counts, sketch)


def _lattice_step(y: Array) -> float:
    """The least gap, if all gaps are multiples of it, as those of counts are; or 0.

    A column's lattice has a decimal step, but this one must scale with the target.
    """
    if len(gaps := np.diff(np.unique(y))) < 2:
        return 0.0
    # Next to a gap of a million steps, rounding hides whether it is a multiple.
    multiples = gaps[gaps < 1e6 * gaps.min()] / gaps.min()
    if len(multiples) < 2 or np.abs(multiples - multiples.round()).max() >= 1e-4:
        return 0.0
    return float(gaps.min() * multiples.sum() / multiples.round().sum())
