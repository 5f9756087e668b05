"""The last step of a fit: predicted totals that balance, and intervals that cover."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import brentq, minimize

from .._devices import to_host
from .._inference.prediction import log_probabilities, over_rows
from .._kernels.elementary import log_softmax, slices
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._rbm.distribution import Grid, label_totals
from .._rbm.fitted import FittedRBM
from .._rbm.missing import fill
from .._rows.class_weights import weigh_classes
from .._rows.matrices import MOST_DERIVED_BYTES
from .._rows.rows import Rows
from .._training.losses import HIDDEN_SHARE
from .._training.records import Checkpoint
from .._typing import Array, Matrix
from .plans import RBMPlan, RBMResult
from .splits import on_grid

# The share of a class's total by which it may be off, for each nat that its logit
# moves. Separable classes would otherwise leave the logits undecided.
_SLACK = 1e-3
# The missing values in a column at which training has half learned to guess them.
_TRIED_MISSING = 10


@dataclass(frozen=True)
class Calibration:
    """Finishes an RBM that has trained on the ``rows``, with the target's ``grid``.

    Its totals balance on those rows, and any ``held_out`` ones calibrate its quantiles.
    """

    plan: RBMPlan
    rows: Rows
    held_out: Rows | None
    grid: Grid | None

    def __call__(self, result: RBMResult) -> RBMResult:
        (checkpoint,) = balanced(
            [result.checkpoint], labels_to_balance(self.plan, self.rows)
        )
        grid = self.grid
        if grid:
            full = self.rows.for_totals()
            grid = grid.with_means(full.labels, full.weights)
        if grid and self.held_out:
            grid = calibrated_grid(grid, [(checkpoint.model, self.held_out)])
        return replace(result, checkpoint=checkpoint, grid=grid)


def balancing_shift(
    logits: Callable[[Matrix], Array], rows: Rows, n_classes: int
) -> Array:
    """What to add to the logits so that each class's probabilities sum to its weight.

    That is where the log loss is least, so it is what converged biases would give.
    """
    rows = rows.at_most(MOST_DERIVED_BYTES // (8 * n_classes))
    probabilities = over_rows(
        lambda X: np.exp(log_softmax(to_host(logits(X)).astype(float))), rows
    )
    weights = rows.weights / rows.weights.sum()
    totals = label_totals(rows.labels, weights, n_classes)
    if (np.abs(weights @ probabilities - totals) <= 5 * _SLACK * totals).all():
        return np.zeros(n_classes)  # As near as a shift would get them.
    # In these units rare and common classes have about the same curvature.
    scale = np.sqrt(np.maximum(totals, totals[totals > 0].min()))

    def loss_gradient(point: Array) -> tuple[float, Array]:
        shift = point / scale
        factors = np.exp(shift - shift.max())
        norms = np.maximum(probabilities @ factors, np.finfo(float).tiny)
        loss = weights @ np.log(norms) + shift.max() - totals @ shift
        predicted = factors * ((weights / norms) @ probabilities)
        return loss + _SLACK / 2 * point @ point, (
            predicted - totals
        ) / scale + _SLACK * point

    def curvature(point: Array, direction: Array) -> Array:
        factors = np.exp(point / scale - np.max(point / scale))
        norms = np.maximum(probabilities @ factors, np.finfo(float).tiny)
        step = direction / scale
        means = probabilities @ (factors * step) / norms
        change = (
            step * ((weights / norms) @ probabilities)
            - (weights * means / norms) @ probabilities
        )
        return factors * change / scale + _SLACK * direction

    start = np.zeros(n_classes)
    found = minimize(
        loss_gradient, start, jac=True, hessp=curvature, method="trust-ncg", tol=1e-10
    )
    return found.x / scale


def balancing_offset(means: Array, rows: Rows, low: float, high: float) -> float:
    """Find the offset under which the clipped ``means`` sum to the targets' total."""
    # SciPy keeps the function in a reference cycle, so it must not hold the rows.
    weights = rows.weights
    targets = rows.labels

    def excess(shift: float) -> float:
        return float(weights @ (np.clip(means + shift, low, high) - targets))

    ends = low - means.max() - 1, high - means.min() + 1
    return brentq(excess, *ends) if excess(ends[0]) < 0 < excess(ends[1]) else 0.0


def mean_log_probabilities(models: Sequence[FittedRBM], X: Matrix) -> Array:
    return np.mean([to_host(log_probabilities(model, X)) for model in models], axis=0)


def labels_to_balance(plan: RBMPlan, rows: Rows) -> Rows:
    """All the labelled rows, with their full weights and any class weights."""
    full = rows.labelled().for_totals(plan.as_predicted)
    weighted, _ = weigh_classes(
        plan.given.get("class_weight"), plan.classes, full, None
    )
    return on_grid(weighted, plan.grid)


def balanced(members: Sequence[Checkpoint], rows: Rows) -> list[Checkpoint]:
    """Shift the members' label biases, so that their predicted totals balance."""
    logits = partial(mean_log_probabilities, [member.model for member in members])
    shift = balancing_shift(logits, rows, members[0].model.parameters.shape[2])
    return [_shifted(member, shift) for member in members]


def unbalanced(checkpoint: Checkpoint) -> Checkpoint:
    """The model as its solver left it, for training to go on from."""
    if checkpoint.state.label_shift is None:
        return checkpoint
    parameters = checkpoint.model.parameters.astype(float)
    parameters.label_bias -= checkpoint.state.label_shift
    state = replace(checkpoint.state, label_shift=None)
    return Checkpoint(replace(checkpoint.model, parameters=parameters), state)


def with_reliability(checkpoint: Checkpoint, rows: Rows) -> Checkpoint:
    """Measure on hidden cells by what share each inferred value is borne out.

    A mostly discriminative model infers poorly, and a wrong guess makes it confidently
    wrong. Where training had missing values, it has learned around its own guesses.
    """
    model = checkpoint.model
    some = to_host(rows.subsample(4 * max(model.parameters.shape)).read())
    rbm, scaling = model.scaled(np.float64, None)
    truth = to_dense(scaling.transform(some, np.float64))
    columns = model.columns
    hidden = (Generator(0).uniform(truth)[:, columns] < HIDDEN_SHARE) & ~np.isnan(truth)
    guesses = hidden * to_dense(fill(rbm, np.where(hidden, np.nan, truth)))
    squares = np.bincount(columns, np.square(guesses).sum(axis=0))
    products = np.bincount(columns, np.nansum(guesses * truth, axis=0))
    slopes = (products / np.where(squares > 0, squares, 1))[columns]
    statistics = checkpoint.state.statistics
    n_missing = statistics.n_rows * (1 - statistics.observed)
    untried = 1 / (1 + np.square(n_missing / _TRIED_MISSING))
    reliability = 1 - untried * (1 - np.clip(slopes, 0, 1))
    return replace(checkpoint, model=replace(model, reliability=reliability))


def calibrated_grid(grid: Grid, judged: Iterable[tuple[FittedRBM, Rows]]) -> Grid:
    """Calibrate the quantiles for these models, each on rows that it has not seen."""
    quantile_levels = []
    weights = []
    rng = Generator(0)
    for model, rows in judged:
        weights.append(rows.weights)
        for part in slices(len(rows), rows.block_length):
            found = to_host(log_probabilities(model, rows[part].read()))
            y = rows.labels[part]
            quantile_levels.append(
                grid.cumulative_at(np.exp(found, dtype=float), y, rng.uniform(y))
            )
    return grid.calibrated(
        np.concatenate(quantile_levels).clip(0, 1), np.concatenate(weights)
    )


def _shifted(checkpoint: Checkpoint, logits: Array) -> Checkpoint:
    parameters = checkpoint.model.parameters.astype(float)
    shift = logits / math.exp(parameters.log_inverse_temperature.sum())
    parameters.label_bias += shift
    state = replace(checkpoint.state, label_shift=shift)
    return Checkpoint(replace(checkpoint.model, parameters=parameters), state)
