"""Which rows train, and which are watched."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._checks import Parameters
from .._devices import to_host
from .._inference.prediction import over_rows
from .._kernels.random import Generator
from .._rbm.distribution import Grid
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._training.records import TrainingSet, TrainingState
from .._typing import Array
from .plans import Fold

#: Pairs of row numbers, to train on and to hold out, from a user's splitter.
Splits: TypeAlias = list[tuple[Array, Array]]

# The rows in a stratum of a numeric target. Each then has some rows in every fold.
_ROWS_TO_A_STRATUM = 50
#: The number of folds. A model on four fifths of the rows is nearly the final one, and
#: five are affordable.
N_FOLDS = 5
# The rows or groups that a single RBM's search holds out, if five folds have as many.
# More would choose hardly better.
_ENOUGH_HELD_OUT = 300
_FEWEST_DATED_FOLDS = 2


def split_rows(
    given: Parameters,
    rows: Rows,
    validation: Rows | None,
    seed: int,
) -> tuple[Rows, Rows | None]:
    """The labelled rows: those to train on and, for early stopping, to watch."""
    rows = rows.labelled()
    fraction = given.real("validation_fraction", 0, 1, closed="neither")
    stops_early = given.flag("early_stopping", validation is not None)
    if validation is None:
        return hold_out(rows, fraction, seed) if stops_early else (rows, None)
    if not stops_early:
        raise ValueError("X_val has no effect with early_stopping=False.")
    return rows, validation


def training_set(
    labelled: Rows,
    unlabelled: Rows,
    validation: Rows | None,
    previous: TrainingState | None,
    population: ColumnStatistics | None,
    grid: Grid | None,
) -> TrainingSet:
    """Gather one call's rows. Any ``population`` chooses the units and scales."""
    if not (labelled or unlabelled):
        raise ValueError("y has no labelled row, and unlabeled_weight is 0.")
    statistics = labelled.joined(unlabelled).statistics
    n_unlabelled = len(unlabelled)
    if population is not None:
        statistics = statistics.with_spread_of(population)
    if previous is not None:
        # Another pass over the very same rows adds none.
        is_repeat = previous.statistics.equals(statistics)
        statistics = statistics if is_repeat else previous.statistics.merge(statistics)
        n_unlabelled = previous.n_unlabelled + (0 if is_repeat else n_unlabelled)
    labelled = on_grid(labelled, grid)
    validation = validation and on_grid(validation, grid)
    return TrainingSet(labelled, unlabelled, validation, statistics, n_unlabelled, grid)


def on_grid(rows: Rows, grid: Grid | None) -> Rows:
    """Turn a regression's targets into fractional labels."""
    return rows.changed(labels=grid.positions(rows.labels)) if grid else rows


def hold_out(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """Split into training and validation rows, in the same proportion in each class.

    No group is parted, and every class keeps a training row. So does every level, if
    that leaves anything to hold out.
    """
    groups, order, labels = _stratified(rows, seed)
    spare = order[1:][labels[1:] == labels[:-1]]
    spare = spare[~np.isin(spare, groups[rows.index == rows.newest])]
    n_held = min(math.ceil(round(fraction * len(order), 9)), len(spare))
    places = (np.arange(n_held) + 0.5) * len(spare) / max(n_held, 1)
    held = np.isin(groups, spare[places.astype(int)])
    held &= ~np.isin(groups, groups[_has_lost_class(rows, held)])
    spares_levels = held & ~np.isin(groups, groups[_has_lost_level(rows, held)])
    # Where the groups are also a column, each takes its level along, as new ones do.
    held = spares_levels if spares_levels.any() else held
    if not held.any():
        raise ValueError(
            f"early_stopping cannot hold out any of the {len(rows)} sample(s): each "
            "class needs its only row or group for training. Pass X_val or turn it off."
        )
    return rows[~held], rows[held]


def make_folds(rows: Rows, cv: int | Splits, seed: int) -> list[Fold]:
    """Rows to train on and to watch, for the folds that have both.

    Unlabelled rows train in every fold. Our own folds part no group, and a class that
    lies in a single fold trains in all of them.
    """
    labelled = rows.labelled()
    if isinstance(cv, int):
        _, groups = group_numbers(labelled)
        of_row = fold_numbers(labelled, cv, seed)
        masks = []
        for fold in range(cv):
            held = of_row == fold
            held &= ~np.isin(groups, groups[_has_lost_class(labelled, held)])
            masks.append((~held, held))
    else:
        masks = [
            (np.isin(labelled.index, a), np.isin(labelled.index, b)) for a, b in cv
        ]
        if not rows.regression:  # No model can be judged on a class that it never saw.
            labels = labelled.labels
            masks = [(a, b & np.isin(labels, labels[a])) for a, b in masks]
    return [
        Fold(labelled[kept].joined(rows.unlabelled()), labelled[held], kept)
        for kept, held in masks
        if kept.any() and held.any()
    ]


def fold_numbers(rows: Rows, n_folds: int, seed: int) -> Array:
    """Each row's fold. All our own folds come from here. They part no group."""
    groups, order, _ = _stratified(rows, seed)
    return (np.argsort(order) % n_folds)[groups]


def score_folds(rows: Rows) -> Array:
    """The folds for the scores of words, which are learned before any seed is drawn."""
    return fold_numbers(rows, N_FOLDS, 0)


def first_folds(rows: Rows, seed: int) -> list[Fold]:
    """As many of five folds as hold out enough rows or groups to choose by."""
    folds = make_folds(rows, N_FOLDS, seed)
    return folds[: n_enough_folds(folds[0])] if folds else []


def n_enough_folds(fold: Fold) -> int:
    """How many folds like this one hold out enough rows or groups to choose by."""
    held_out = fold.held_out
    if held_out.newest is not None:
        # Stretches of time differ, but less than their few numbers would suggest.
        return max(math.ceil(_ENOUGH_HELD_OUT / len(held_out)), _FEWEST_DATED_FOLDS)
    return math.ceil(_ENOUGH_HELD_OUT / len(group_numbers(held_out)[0]))


def cover_evenly(folds: Sequence[Fold], rows: Rows) -> bool:
    """Whether every row trains in as many of the folds, and every class in all."""
    labelled = rows.labelled()
    n_rows = rows.X.shape[0]
    votes = sum(np.bincount(fold.kept.index, minlength=n_rows) > 0 for fold in folds)
    counts = np.asarray(votes)[labelled.index]
    return counts.min() == counts.max() > 0 and (
        rows.regression
        or all(np.isin(labelled.labels, fold.kept.labels).all() for fold in folds)
    )


def _strata(rows: Rows) -> Array:
    """The classes, or for a regression ranges of the target of about 50 rows."""
    if not rows.regression:
        return rows.labels
    n_strata = len(rows) // _ROWS_TO_A_STRATUM + 1
    ranks = np.argsort(np.argsort(rows.labels, kind="stable"))
    return ranks * n_strata // len(rows)


def group_numbers(rows: Rows) -> tuple[Array, Array]:
    """The first row of each group, and each row's group.

    By default rows stand alone.
    """
    groups = np.arange(len(rows)) if rows.groups is None else rows.groups
    _, first, numbers = np.unique(groups, return_index=True, return_inverse=True)
    # In the order of the rows, so that the groups' names do not matter.
    return np.sort(first), np.argsort(np.argsort(first))[numbers]


def _has_lost_class(rows: Rows, held: Array) -> Array:
    return held & (not rows.regression) & ~np.isin(rows.labels, rows.labels[~held])


def _has_lost_level(rows: Rows, held: Array) -> Array:
    lost = np.zeros(len(rows), bool)
    if rows.layout and held.any() and not held.all():
        units = np.flatnonzero(
            rows.layout.grouped
            & ~rows.layout.ordered
            & (rows[~held].statistics.mean == 0)
        )
        lost[held] = (
            over_rows(lambda X: np.ravel(to_host(X)[:, units].sum(axis=1)), rows[held])
            > 0
        )
    return lost


def _stratified(rows: Rows, seed: int) -> tuple[Array, Array, Array]:
    """Each row's group, an order of the groups, and their strata in that order.

    It goes by stratum, then by falling size, and then at random. So every k-th group
    in it makes a fair sample.
    """
    first, groups = group_numbers(rows)
    labels = _strata(rows)[first]
    order = Generator(seed).permutation(len(first))
    order = order[np.lexsort([-np.bincount(groups)[order], labels[order]])]
    return groups, order, labels[order]
