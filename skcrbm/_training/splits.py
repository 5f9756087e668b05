"""Which rows train, and which are watched."""

import math

import numpy as np

from .._checks import Parameters
from .._data.rows import Rows
from .._data.statistics import ColumnStatistics
from .._kernels.random import Generator
from .._typing import Array
from .records import TrainingSet, TrainingState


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
) -> TrainingSet:
    """``population`` stands in for the rows in choosing the units and scales."""
    if not (labelled or unlabelled):
        raise ValueError("y has no labelled row, and unlabeled_weight is 0.")
    statistics, n_unlabelled = labelled.joined(unlabelled).statistics, len(unlabelled)
    if population is not None:
        statistics = statistics.with_spread_of(population)
    if previous is not None:
        statistics = previous.statistics.extended_by(statistics)
        is_repeat = statistics is previous.statistics
        n_unlabelled = previous.n_unlabelled + (0 if is_repeat else n_unlabelled)
    return TrainingSet(labelled, unlabelled, validation, statistics, n_unlabelled)


def hold_out(rows: Rows, fraction: float, seed: int) -> tuple[Rows, Rows]:
    """Split into training and validation rows, in the same proportion in each class.

    Every class keeps at least one training row.
    """
    n_spare = len(rows) - np.count_nonzero(np.bincount(rows.labels))
    if not n_spare:
        raise ValueError(
            f"early_stopping cannot hold out any of the {len(rows)} sample(s): each "
            "class needs its only row for training. Pass X_val or turn it off."
        )
    n_held = min(max(math.ceil(round(fraction * len(rows), 9)), 1), n_spare)
    held = np.zeros(len(rows), bool)
    held[_stratified_order(rows.labels, Generator(seed))[:n_held]] = True
    return rows[~held], rows[held]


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
