"""Filling a binned number that training seldom saw missing, from the other numbers.

Where columns are nearly collinear, a model leans on their small differences. With one
of them at its mean, a prediction can be worse than a constant. So a missing value gets
its conditional mean under a normal distribution of the columns. The more rows of
training lacked it, the more of it goes to the column's state of absence instead.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._rbm.layout import Layout
from .._rows.matrices import derive, output_dtype, placed_like, read_block, read_dense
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
# The missing values from which on their state of absence stands alone, if the other
# columns explain half of the variance. The model must learn to do without what they
# tell, so this grows with the ratio of the explained to the unexplained variance.
_ROWS_FOR_ABSENCE = 30
# The largest such ratio. A filled cell has as many entries as knots, so few may be
# filled.
_LARGEST_RATIO = 100


@dataclass(frozen=True)
class ConditionalMeans(Step):
    """The units at ``places`` have these ``means``. A column's begin at its ``starts``.

    A column's value is the sum of its units times their ``knots``, and averages zero.
    The values have this ``precision`` matrix, whose diagonal is 1.

    A missing column gets a mixture of its means and, with its share in ``weights``, the
    units of one value. That is its conditional mean over its multiple correlation, so
    the mixture has the conditional mean. A weight is NaN if no other column tells any.
    """

    stored_names = (
        "places starts means knots precision correlations weights absent_units "
        "absent_shares"
    )

    places: Array
    starts: Array
    means: Array
    knots: Array
    precision: Array
    correlations: Array
    weights: Array
    #: Each column's unit for absence, or -1; and that unit's share of a missing cell.
    absent_units: Array
    absent_shares: Array

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        layout = data.rows.layout
        if not (layout and data.request.predicts) or data.request.streaming:
            return None, data
        # Through a filled column, a constrained one could move a prediction either way.
        constrained = data.request.constrained
        by_column = np.append(constrained, constrained[list(data.derived_sources)])
        step = _learn(data.rows, by_column[layout.columns])
        return step._with_absences(data) if step else (None, data)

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
        moved = replace(
            self, places=places, starts=starts, knots=knots, means=np.nan_to_num(means)
        )
        return moved._with_absences(data)

    def _with_absences(self, data: TrainingTable) -> Learned:
        """Share the missing cells by how many there were, in the training rows too."""
        layout = data.rows.layout
        assert layout
        columns = layout.columns[self.places[self.starts]]
        n_missing = np.take(data.missing_counts, columns)
        explained = np.square(np.nan_to_num(self.weights))
        ratios = np.minimum(explained / (1 - explained + TINY), _LARGEST_RATIO)
        shares = n_missing / (_ROWS_FOR_ABSENCE * ratios + TINY)
        is_shared = (shares > 0) & (shares < 1)
        last_units = layout.columns.searchsorted(columns, "right") - 1
        step = replace(
            self,
            absent_units=np.where(is_shared, last_units, -1),
            absent_shares=shares * is_shared,
        )
        return step, data.with_units(
            step.apply(data.rows.X)
        ) if is_shared.any() else data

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
        dtype = output_dtype(data)
        if self._has_absences(data):
            is_sparse = sparse.issparse(data)
            data = (
                self._unfilled(data)
                if is_sparse
                else derive(self._unfilled, data, data.shape[1], dtype)
            )
        return fill_missing(data, self._inferred, dtype, 1)

    def _has_absences(self, X: Matrix) -> bool:
        units = self.absent_units[self.absent_units >= 0]
        return bool(len(units) and (type(X) is not np.ndarray or X[:, units].any()))

    def _unfilled(self, X: Matrix) -> Matrix:
        """Give the state of absence only its share, and the column's knots NaN."""
        columns = np.flatnonzero(self.absent_units >= 0)
        changes = np.zeros((len(columns), X.shape[1]), X.dtype)
        changes[:, self.places] = np.where(self.owners == columns[:, None], np.nan, 0)
        changes[np.arange(len(columns)), self.absent_units[columns]] = (
            self.absent_shares[columns] - 1
        )
        rows = sparse.csr_array(read_block(X))
        rows = rows + rows[:, self.absent_units[columns]] @ sparse.csr_array(changes)
        return (
            rows.sorted_indices()
            if sparse.issparse(X)
            else placed_like(rows.toarray(), X)
        )

    def _inferred(self, rows: Array) -> Array:
        found = np.array(read_dense(rows))
        own = found[:, self.places]
        values = np.add.reduceat(own * self.knots, self.starts, 1)
        values[np.add.reduceat(own, self.starts, 1) == 0] = np.nan
        slopes, intercepts = self.ramps
        values = _solved(values, self.precision)[:, self.owners]
        passed = (values * slopes + intercepts).clip(0, 1)
        # A knot has what its ramp has climbed, less what the next knot's has.
        units = passed - np.roll(passed * ~self.is_first, -1, axis=1)
        weights = self.weights[self.owners]
        found[:, self.places] = (1 - self.absent_shares[self.owners]) * (
            self.means + weights * (units - self.means)
        )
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
    places, starts = _knots_of(layout, columns)
    owners = columns.searchsorted(layout.columns[places])
    of_column = sparse.csr_array(
        (np.ones(len(places)), (np.arange(len(places)), owners))
    )
    some = rows.subsample(len(columns))
    X = read_block(some.read())[:, places]
    shares = some.weights / some.weights.sum()
    present = read_dense(X @ of_column).round()
    means = shares @ X / np.maximum(shares @ present, TINY)[owners]
    knots = layout.line[places]
    knots = knots - np.bincount(owners, means * knots)[owners]
    values = read_dense(X @ sparse.csr_array(of_column.multiply(knots[:, None])))
    # Each pair of columns is compared in the rows that have both. A column may vary
    # only in rows that the subsample lacks.
    squares = np.maximum((shares * np.square(values).T) @ present, TINY)
    pairwise = (shares * values.T) @ values / np.sqrt(squares * squares.T)
    deviations = np.sqrt(squares.diagonal() / np.maximum(shares @ present, TINY))
    n_rows = shares @ present / np.square(shares).sum()
    precision, correlations, weights = _regressions(
        _semidefinite(pairwise), np.maximum(n_rows, 1)
    )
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
        np.full(len(columns), -1),
        np.zeros(len(columns)),
    )


def _regressions(correlations: Array, n_rows: Array) -> tuple[Array, Array, Array]:
    """The precision matrix, and each column's multiple correlation and weight.

    The weight is that correlation, less the share of its square that chance can give.
    """
    n_others = len(correlations) - 1
    ridged = correlations + np.diag(n_others / n_rows)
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


def _semidefinite(matrix: Array) -> Array:
    """Correlations from different rows need not fit together."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.abs(values)) @ vectors.T
