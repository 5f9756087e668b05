"""A linear score: what a ridge regression finds at once, as further inputs of an RBM.

A small network learns slowly a rare level's effect, the difference of two near copies,
or a sum of many weak columns. The score hands it those. It is linear in the units, so
it folds into the weights when training ends.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from .._data.design import Design
from .._models.distribution import Grid
from .._models.ridge import choose_penalties, ridge
from .._typing import Array
from .records import RBMSettings, TrainingSet
from .splits import N_FOLDS, fold_numbers


def with_linear_score(
    data: TrainingSet, settings: RBMSettings, seed: int
) -> TrainingSet:
    """Add any score that the settings ask for.

    A training row gets that of a regression on the other folds, so that the RBM trusts
    the score no more than new rows will bear out.
    """
    rows = data.labelled
    if not (settings.linear_score and settings.n_epochs and rows):
        return data
    # The score would undo a column's monotone constraint.
    constrained = (
        np.zeros(rows.X.shape[1], bool) if data.signs is None else data.signs != 0
    )
    design = Design.of(data.statistics, constrained)
    folds = fold_numbers(rows, N_FOLDS, seed)
    if design is None or not folds.any():
        return data
    # Each label's targets are kept once, since all rows' would not fit many classes.
    labels, places = np.unique(rows.labels, return_inverse=True)
    shares = rows.weights / rows.weights.sum()
    targets = _targets(labels, np.bincount(places, shares), data.grid)
    # These weights sum to the effective number of rows.
    counted = rows.changed(weights=shares / np.square(shares).sum())
    parts = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    by_fold = [design.moments(counted[own], targets[places[own]]) for own in parts]
    whole = sum(by_fold[1:], by_fold[0])
    dated = rows.timeline is not None
    penalties = choose_penalties(whole, design.groups, design.kinds, dated=dated)
    scores = np.empty((len(rows), targets.shape[1]), settings.dtype)
    for own, moments in zip(parts, by_fold, strict=True):
        scores[own] = design.predictions(rows[own], ridge(whole - moments, penalties))
    score = design.of_units(ridge(whole, penalties))
    return replace(data, labelled=rows.changed(scores=scores), score=score)


def _targets(labels: Array, shares: Array, grid: Grid | None) -> Array:
    """The standardised indicators of the classes, or a target and its normal scores.

    Effects may add up in the target itself, or in a monotone function of it.
    """
    if grid:
        normal = ndtri(grid.shares.cumsum() - grid.shares / 2)
        by_bin = grid.knots - grid.knots[0], normal
        places = np.arange(len(normal))
        targets = np.column_stack([np.interp(labels, places, v) for v in by_bin])
    else:
        # Of two classes, one indicator says all.
        classes = labels[1:] if len(labels) == 2 else labels
        targets = (labels[:, None] == classes).astype(float)
    targets -= shares @ targets
    deviations = np.sqrt(shares @ np.square(targets))
    return targets / np.where(deviations > 0, deviations, 1)
