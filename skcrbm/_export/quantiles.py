"""The part of a graph that gives a regression's quantiles, as its grid does."""

import numpy as np

from .._rbm.distribution import Grid
from .._typing import Array
from .graph import Tensor


def quantiles_of(grid: Grid, probabilities: Tensor, quantile_levels: Array) -> Tensor:
    graph = probabilities.graph
    cumulative = probabilities.apply("CumSum", np.int64(1))
    wanted = cumulative.take([-1]) * np.interp(quantile_levels, *grid.levels[::-1])
    n_bins = len(grid.counts)
    passed = (
        cumulative.part(0, n_bins - 1).with_axis(1).apply("Less", wanted.with_axis(2))
    )
    bins = passed.as_numbers().sum(2).as_integers()
    below = cumulative.padded(1, 0, 0.0).apply("GatherElements", bins, axis=1)
    own = probabilities.apply("GatherElements", bins, axis=1)
    share = ((wanted - below) / own.apply("Max", np.finfo(float).tiny)).apply(
        "Clip", 0.0, 1.0
    )
    # A bin whose quantiles are its one value has no width.
    starts = np.where(grid.snapped, grid.atoms, grid.starts)
    widths = np.where(grid.snapped, 0, grid.widths)
    found = graph.node("Gather", starts, bins) + share * graph.node(
        "Gather", widths, bins
    )
    return found.apply("Clip", float(grid.low), float(grid.high))
