"""Filling a binned number that training never saw missing, from the other numbers.

Where columns are nearly collinear, a model leans on their small differences. With one
of them at its mean, a prediction can be worse than a constant. So a missing value gets
its conditional mean under a normal distribution of the columns.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._rbm.layout import Layout
from .._rows.matrices import output_dtype, placed_like, read_block, read_dense
from .._rows.missing import fill_missing
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .step import Learned, Step, TrainingTable

#: The steps of conjugate gradients. They are exact for as many missing cells in a row,
#: and close for more. Unlike a factorisation, they can be exported to ONNX.
N_STEPS = 8
#: It keeps a step finite in a row that has converged.
TINY = 1e-18
# Far knots can fall on one value, where the linear term has flattened out.
_LEAST_GAP = 1e-6
# The most columns that take part, since their matrix is square. A table with more is
# not binned by default.
_MOST_COLUMNS = 256
# A regression must explain more than chance does, by this many standard deviations.
_DEVIATIONS_OF_CHANCE = 3


@dataclass(frozen=True)
class ConditionalMeans(Step):
    """The units at ``places`` have these ``means``. A column's begin at its ``starts``.

    A column's value is the sum of its units times their ``knots``, and averages zero.
    The values have this ``precision`` matrix, whose diagonal is 1.

    A missing column gets a mixture of its means and, with its share in ``weights``, the
    units of one value. That is its conditional mean over its multiple correlation, so
    the mixture has the conditional mean. A weight is NaN if no other column tells any.
    """

    stored_names = "places starts means knots precision correlations weights"

    places: Array
    starts: Array
    means: Array
    knots: Array
    precision: Array
    correlations: Array
    weights: Array

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        layout = data.rows.layout
        if not (layout and data.request.predicts) or data.request.streaming:
            return None, data
        # Through a filled column, a constrained one could move a prediction either way.
        constrained = data.request.constrained
        by_column = np.append(constrained, constrained[list(data.derived_sources)])
        return _learn(data.rows, by_column[layout.columns]), data

    def update(self, data: TrainingTable) -> Learned:
        """A warm start learns anew, whereas a stream's batch only adds knots."""
        layout = data.rows.layout
        sources = data.unit_sources
        if not (data.request.streaming and layout and sources is not None):
            return self.learn(data)
        of_old = np.full((2, sources.max() + 1), np.nan)
        of_old[:, self.places] = self.knots, self.means
        columns = layout.columns[np.isin(sources, self.places[self.starts])]
        places, starts = _knots_of(layout, columns)
        knots, means = (data.carried_over(own)[places] for own in of_old)
        for part in np.split(np.arange(len(places)), starts[1:]):
            known = part[~np.isnan(knots[part])]
            values = layout.values[places]
            knots[part] = np.interp(values[part], values[known], knots[known])
        return replace(
            self, places=places, starts=starts, knots=knots, means=np.nan_to_num(means)
        ), data

    @property
    def owners(self) -> Array:
        """The column of each unit."""
        return self.starts.searchsorted(np.arange(len(self.places)), "right") - 1

    @property
    def is_first(self) -> Array:
        return np.isin(np.arange(len(self.places)), self.starts)

    @property
    def ramps(self) -> tuple[Array, Array]:
        """For each knot, the slope and intercept of a line that rises from 0 to 1.

        It starts at the knot before. For a column's first knot it is 1 everywhere.
        """
        before = np.roll(self.knots, 1)
        slopes = ~self.is_first / np.maximum(self.knots - before, _LEAST_GAP)
        return slopes / self.correlations[self.owners], self.is_first - slopes * before

    def apply(self, data: Matrix) -> Matrix:
        """Fill the units. NaN is left only where no other column tells the value."""
        return fill_missing(data, self._inferred, output_dtype(data), 1)

    def _inferred(self, rows: Array) -> Array:
        found = np.array(read_dense(rows))
        values = np.add.reduceat(found[:, self.places] * self.knots, self.starts, 1)
        slopes, intercepts = self.ramps
        values = _solved(values, self.precision)[:, self.owners]
        passed = (values * slopes + intercepts).clip(0, 1)
        # A knot has what its ramp has climbed, less what the next knot's has.
        units = passed - np.roll(passed * ~self.is_first, -1, axis=1)
        weights = self.weights[self.owners]
        found[:, self.places] = self.means + weights * (units - self.means)
        return placed_like(found, rows)


def _solved(values: Array, precision: Array) -> Array:
    """The values, with each row's NaN at the minimum of its quadratic form."""
    missing = np.isnan(values)
    values = np.where(missing, 0, values)
    direction = residual = -(values @ precision) * missing
    size = np.square(residual).sum(axis=1, keepdims=True)
    for _ in range(N_STEPS):
        product = (direction @ precision) * missing
        step = size / ((direction * product).sum(axis=1, keepdims=True) + TINY)
        values = values + step * direction
        residual = residual - step * product
        size, before = np.square(residual).sum(axis=1, keepdims=True), size
        direction = residual + size / (before + TINY) * direction
    return values


def _learn(rows: Rows, left_out: Array) -> ConditionalMeans | None:
    """Those of the binned columns without the units ``left_out``; None if unrelated."""
    layout = rows.layout
    assert layout
    statistics = rows.statistics
    usable = layout.ordered & (statistics.variance > 0) & ~left_out
    columns = np.unique(layout.columns[usable])[:_MOST_COLUMNS]
    if len(columns) < 2:
        return None
    places = np.flatnonzero(np.isin(layout.columns, columns))
    _, starts, owners = np.unique(
        layout.columns[places], return_index=True, return_inverse=True
    )
    some = rows.subsample(len(columns))
    X = read_block(some.read())[:, places]
    shares = some.weights / some.weights.sum()
    means = shares @ X
    knots = layout.line[places]
    knots = knots - np.bincount(owners, means * knots)[owners]
    values = read_dense(X @ sparse.csr_array((knots, (np.arange(len(places)), owners))))
    covariance = (shares * values.T) @ values
    # A column may vary only in rows that the subsample lacks.
    deviations = np.sqrt(np.maximum(covariance.diagonal(), TINY))
    precision, correlations, weights = _regressions(
        covariance / np.outer(deviations, deviations), 1 / np.square(shares).sum()
    )
    # A column that has a state for absence is never NaN.
    weights[owners[~layout.ordered[places]]] = 0
    if not weights.any():
        return None
    roots = np.sqrt(precision.diagonal())
    return ConditionalMeans(
        places,
        starts,
        means,
        knots * (roots / deviations)[owners],
        precision / np.outer(roots, roots),
        correlations,
        np.where(weights > 0, weights, np.nan),
    )


def _regressions(correlations: Array, n_rows: float) -> tuple[Array, Array, Array]:
    """The precision matrix, and each column's multiple correlation and weight.

    The weight is that correlation, less the share of its square that chance can give.
    """
    n_others = len(correlations) - 1
    ridged = correlations + n_others / n_rows * np.eye(len(correlations))
    precision = np.linalg.inv(ridged)
    unexplained = 1 / (precision.diagonal() * ridged.diagonal())
    explained = np.maximum(1 - unexplained, TINY)
    by_chance = n_others + _DEVIATIONS_OF_CHANCE * math.sqrt(2 * n_others)
    trusted = np.maximum(1 - by_chance / n_rows * unexplained / explained, 0)
    return precision, np.sqrt(explained), trusted * np.sqrt(explained)


def _knots_of(layout: Layout, columns: Array) -> tuple[Array, Array]:
    """Return the places of these columns' knots, and where each column's begin."""
    places = np.flatnonzero(np.isin(layout.columns, columns) & layout.ordered)
    return places, np.unique(layout.columns[places], return_index=True)[1]
