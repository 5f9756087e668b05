"""A linear score: what a ridge regression finds at once, as further inputs of an RBM.

A small network learns slowly a rare level's effect, the difference of two near copies,
or a sum of many weak columns. The score hands it those. It is linear in the units, so
it folds into the weights when training ends.
"""

import math
from dataclasses import replace
from functools import partial, reduce
from operator import add
from time import perf_counter

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import ndtri

from .._rows.ridge import (
    Moments,
    choose_penalties,
    cross_fitted,
    revise_penalties,
    ridge,
)
from .._runtime.deadline import NEVER, Deadline
from .._runtime.threads import run_jobs
from .._training.records import RBMSettings, TrainingSet
from .._typing import Array
from .design import Design
from .splits import N_FOLDS, fold_numbers

# A score's time is judged by this fraction of the rows.
_PARTS_TO_A_TRIAL = 10
#: The time that a score needs, in that of its sums. Its regressions take as long again,
#: and half of the time is for training.
SUMS_FOR_A_SCORE = 4


class LinearScore:
    """The sums and penalties from which the score of all rows or a fold is solved.

    A training row gets the score of a regression on the other parts of the rows, so
    that the RBM trusts it no more than new rows will bear out.
    """

    def __init__(
        self, data: TrainingSet, design: Design, parts: Array, dtype: DTypeLike
    ) -> None:
        rows = data.labelled
        self._dtype = dtype
        self._design = design
        self._parts = parts
        # Each label's targets are kept once: all rows' would not fit many classes.
        labels, self._places = np.unique(rows.labels, return_inverse=True)
        shares = rows.weights / rows.weights.sum()
        self._targets = _targets(labels, np.bincount(self._places, shares), data)
        n_effective = rows.distinct_share / np.square(shares).sum()
        self._rows = rows.changed(weights=shares * n_effective)
        masks = {part: parts == part for part in np.unique(parts).tolist()}
        sums = run_jobs([partial(self._moments, mask) for mask in masks.values()])
        self._sums = dict(zip(masks, sums, strict=True))
        self._penalties = choose_penalties(
            reduce(add, sums), design.groups, design.kinds
        )

    @classmethod
    def of(
        cls, data: TrainingSet, settings: RBMSettings, seed: int
    ) -> "LinearScore | None":
        """The score that the settings ask for, if the rows can give one."""
        if not (settings.linear_score and settings.n_epochs and data.labelled):
            return None
        return cls.of_rows(data, settings.dtype, seed)

    @classmethod
    def of_rows(
        cls, data: TrainingSet, dtype: DTypeLike, seed: int
    ) -> "LinearScore | None":
        rows = data.labelled
        # The score would undo a column's monotone constraint.
        constrained = (
            np.zeros(rows.X.shape[1], bool) if data.signs is None else data.signs != 0
        )
        design = Design.of(data.statistics, constrained)
        parts = fold_numbers(rows, N_FOLDS, seed)
        return cls(data, design, parts, dtype) if design and parts.any() else None

    def added_to(self, data: TrainingSet, is_kept: Array | None = None) -> TrainingSet:
        """Give the score to the same rows, or to the fold that keeps some of them."""
        design = self._design
        parts = self._parts
        sums = self._sums
        penalties = self._penalties
        if is_kept is not None:
            sums = self._sums_of_fold(is_kept)
            parts = parts[is_kept]
        if len(sums) < 2:
            return data
        whole = reduce(add, sums.values())
        if is_kept is not None:
            # Under the penalties of all rows, the held-out ones would look too good.
            penalties = revise_penalties(whole, design.groups, design.kinds, penalties)
        rows = data.labelled

        def held_out_scores(part: int, held: Array) -> Array:
            model = ridge(whole - sums[part], penalties)
            return design.predictions(rows[held], model).astype(self._dtype)

        scores = cross_fitted(parts, held_out_scores)
        score = design.of_units(ridge(whole, penalties), data.statistics.mean)
        return replace(data, labelled=rows.changed(scores=scores), score=score)

    def _sums_of_fold(self, is_kept: Array) -> dict[int, Moments]:
        """Each part's sums. A search's own folds keep whole parts, which are known."""
        found = {}
        for part, of_all in self._sums.items():
            mask = self._parts == part
            if is_kept[mask].all():
                found[part] = of_all
            elif is_kept[mask].any():
                found[part] = self._moments(mask & is_kept)
        return found

    def _moments(self, mask: Array) -> Moments:
        return self._design.moments(self._rows[mask], self._targets[self._places[mask]])


def affordable_sums(data: TrainingSet, deadline: Deadline) -> float:
    """How often a score's sums could be taken until the deadline, by a few rows' time.

    They take about as long as the first epochs of a search.
    """
    rows = data.labelled
    if deadline == NEVER or not rows:
        return math.inf
    design = Design.of(data.statistics, np.zeros(rows.X.shape[1], bool))
    if not design:
        return math.inf if deadline.seconds_left else 0
    some = rows.at_most(max(len(rows) // _PARTS_TO_A_TRIAL, 1))
    began = perf_counter()
    design.moments(some, np.zeros((len(some), 1)))
    seconds = (perf_counter() - began) * len(rows) / len(some)
    return deadline.seconds_left / seconds


def with_linear_score(
    data: TrainingSet, settings: RBMSettings, seed: int
) -> TrainingSet:
    """Add any score that the settings ask for."""
    score = LinearScore.of(data, settings, seed)
    return score.added_to(data) if score else data


def _targets(labels: Array, shares: Array, data: TrainingSet) -> Array:
    """The standardised indicators of the classes, or a target and its normal scores.

    Effects may add up in the target itself, or in a monotone function of it. A network
    has no grid, and takes the target alone.
    """
    if grid := data.grid:
        normal = ndtri(grid.shares.cumsum() - grid.shares / 2)
        by_bin = grid.knots - grid.knots[0], normal
        places = np.arange(len(normal))
        targets = np.column_stack([np.interp(labels, places, v) for v in by_bin])
    elif data.labelled.regression:
        targets = labels[:, None].astype(float)
    else:
        # Of two classes, one indicator says all.
        classes = labels[1:] if len(labels) == 2 else labels
        targets = (labels[:, None] == classes).astype(float)
    targets -= shares @ targets
    deviations = np.sqrt(shares @ np.square(targets))
    return targets / np.where(deviations > 0, deviations, 1)
