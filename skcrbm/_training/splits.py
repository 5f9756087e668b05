"""Which rows train, and which are watched."""

import math
from typing import TypeAlias

import numpy as np

from .._checks import Parameters
from .._data.rows import Rows
from .._data.statistics import ColumnStatistics
from .._kernels.random import Generator
from .._models.distribution import Grid
from .._typing import Array
from .records import TrainingSet, TrainingState

#: Pairs of row numbers, to train on and to hold out, from a user's splitter.
Splits: TypeAlias = list[tuple[Array, Array]]

_ROWS_TO_A_STRATUM = 50
_MOST_STRATA = 10


def split_rows(
    given: Parameters,
    rows: Rows,
    validation: Rows | None,
    seed: int,
    *,
    auto_holds_out: bool = False,
) -> tuple[Rows, Rows | None]:
    """The labelled rows: those to train on and, for early stopping, to watch."""
    rows = rows.labelled()
    fraction = given.real("validation_fraction", 0, 1, closed="neither")
    stops_early = given.flag("early_stopping", auto_holds_out or validation is not None)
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
    """``population`` stands in for the rows in choosing the units and scales."""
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
    if grid:
        labelled = labelled.changed(labels=grid.positions(labelled.labels))
        validation = validation and validation.changed(
            labels=grid.positions(validation.labels)
        )
    return TrainingSet(labelled, unlabelled, validation, statistics, n_unlabelled, grid)


def hold_out(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """Split into training and validation rows, in the same proportion in each class.

    Every class keeps at least one training row.
    """
    labels = strata(rows)
    n_spare = len(rows) - np.count_nonzero(np.bincount(labels))
    if not n_spare:
        raise ValueError(
            f"early_stopping cannot hold out any of the {len(rows)} sample(s): each "
            "class needs its only row for training. Pass X_val or turn it off."
        )
    n_held = min(max(math.ceil(round(fraction * len(rows), 9)), 1), n_spare)
    held = np.zeros(len(rows), bool)
    held[_stratified_order(labels, Generator(seed))[:n_held]] = True
    return rows[~held], rows[held]


def make_folds(rows: Rows, cv: int | Splits, seed: int) -> list[tuple[Rows, Rows]]:
    """Rows to train on and to watch. Unlabelled ones train in every fold."""
    labelled = rows.labelled()
    if isinstance(cv, int):
        of_row = _fold_numbers(labelled, cv, Generator(seed))
        masks = [(of_row != fold, of_row == fold) for fold in range(cv)]
    else:
        masks = [
            (np.isin(labelled.index, a), np.isin(labelled.index, b)) for a, b in cv
        ]
    folds = [
        (labelled[kept].joined(rows.unlabelled()), labelled[held])
        for kept, held in masks
        if kept.any() and held.any()
    ]
    if not folds:
        raise ValueError(
            f"cv cannot hold out any of the {len(labelled)} sample(s): each class "
            "needs a row for training, and groups must differ."
        )
    return folds


def _fold_numbers(rows: Rows, n_folds: int, rng: Generator) -> Array:
    """The only row of a class is in no fold, and so trains in all."""
    labels = strata(rows)
    of_row = np.empty(len(rows), np.intp)
    if rows.groups is None:
        order = rng.permutation(len(rows))
        order = order[np.argsort(labels[order], kind="stable")]
        of_row[order] = np.arange(len(rows)) % n_folds
        return np.where(np.bincount(labels)[labels] > 1, of_row, -1)
    from sklearn.model_selection import GroupKFold  # It is slow to import.

    splitter = GroupKFold(n_folds)
    for fold, (_, held) in enumerate(splitter.split(labels, groups=rows.groups)):
        of_row[held] = fold
    return of_row


def strata(rows: Rows) -> Array:
    """The classes, or for real labels a few ranges of equally many rows."""
    if not rows.regression:
        return rows.labels
    n_strata = min(len(rows) // _ROWS_TO_A_STRATUM + 1, _MOST_STRATA)
    ranks = np.argsort(np.argsort(rows.labels, kind="stable"))
    return ranks * n_strata // len(rows)


def _stratified_order(labels: Array, rng: Generator) -> Array:
    """A shuffle whose every beginning is stratified. One row of each class ends it."""
    order = rng.permutation(len(labels))
    return order[np.argsort(_quantiles_in_class(labels[order]), kind="stable")]


def _quantiles_in_class(labels: Array) -> Array:
    quantiles, ends = np.empty(len(labels)), np.bincount(labels).cumsum()
    for places in np.split(np.argsort(labels, kind="stable"), ends[:-1]):
        quantiles[places] = np.arange(0.5, len(places)) / len(places)
        quantiles[places[-1:]] = np.inf
    return quantiles
