"""Calibrating a predictive distribution on rows that its models have not seen."""

from collections.abc import Sequence

import numpy as np

from .._data.rows import Rows
from .._devices import to_host
from .._inference.rbm import log_probabilities
from .._kernels.elementary import slices
from .._kernels.random import Generator
from .._models.distribution import Grid
from .._models.fitted import FittedRBM


def calibrated_grid(
    grid: Grid, models: Sequence[FittedRBM], folds: Sequence[Rows]
) -> Grid:
    levels, rng = [], Generator(0)
    for model, rows in zip(models, folds, strict=True):
        for part in slices(len(rows), rows.block_length):
            chances = np.exp(
                to_host(log_probabilities(model, rows[part].read())), dtype=float
            )
            y = rows.labels[part]
            levels.append(grid.levels_of(chances, y, rng.uniform(y)))
    weights = np.concatenate([rows.weights for rows in folds])
    return grid.calibrated(np.clip(np.concatenate(levels), 0, 1), weights)
