"""What the regressors share: their target, and the methods of a distribution."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ..._checks import Parameters, check_bool, check_integer, check_real
from ..._data.encoding import check_bin_count
from ..._data.labels import repeat_scalar
from ..._data.matrices import output_dtype
from ..._data.rows import Rows
from ..._data.statistics import ColumnStatistics
from ..._data.target import check_target, learn_grid, warn_of_dominant_row
from ..._devices import place, to_host
from ..._kernels.elementary import slices
from ..._kernels.random import Generator, seeded
from ..._models.distribution import Grid
from ..._runtime.memory import require_memory
from ..._training.auto import DataShape
from ..._typing import Array, Matrix
from .estimator import BaseModel, fitted_method
from .storage import opened_grid, stored_grid

# Those of all rows at once could outgrow the memory, where X is on disk.
_MOST_PROBABILITIES = 2**20
# Float32 answers must resolve this share of the target's range, or they are float64.
_LEAST_RESOLUTION = 1e-4


class BaseRegressor(RegressorMixin, BaseModel):
    def _labels(self, y: Any, n_rows: int, name: str) -> Array:
        return check_target(y, n_rows, name)

    def _training_labels(self, y: Any, weights: Array, *, reset: bool) -> Array:
        target = check_target(y, len(weights), "y")
        warn_of_dominant_row(target, weights)
        return target

    def _shape(self, statistics: ColumnStatistics, n_unlabelled: int = 0) -> DataShape:
        return replace(super()._shape(statistics), regression=True)


def answer_dtype(X: Matrix, low: float, high: float) -> type[np.floating[Any]]:
    """For values of a target with this range."""
    size, single = max(abs(low), abs(high)), np.finfo(np.float32)
    resolved = size * float(single.eps) <= _LEAST_RESOLUTION * (high - low)
    in_range = float(single.tiny / single.eps) < size < float(single.max)
    return output_dtype(X) if resolved and in_range else np.float64


class BaseDistributionRegressor(BaseRegressor):
    """A regressor that is defined by its ``_log_posterior`` over a grid's cells."""

    _grid: dict[str, Any]

    @property
    def target_edges_(self) -> Array:
        """The bounds of the target's cells."""
        return self._fitted_grid.edges.copy()

    @property
    def target_knots_(self) -> Array:
        """The value for which each cell stands."""
        return self._fitted_grid.means.copy()

    @fitted_method
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict the mean of the target.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        return_std : bool, default=False
            Whether to return the predictive standard deviations too.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            It lies within the range of the training targets.
        std : ndarray of shape (n_samples,)
            Only with ``return_std``.
        """
        grid, X = self._fitted_grid, self._read(X)
        if not check_bool(return_std, "return_std"):
            return self._answers(X, lambda chances, _: grid.mean(chances))
        both = self._answers(
            X, lambda p, _: np.column_stack([grid.mean(p), grid.deviation(p)])
        )
        return both[:, 0], both[:, 1]

    @fitted_method
    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Predict quantiles of the target. They never cross.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        quantiles : float or array-like of shape (n_quantiles,)
            Levels from 0 to 1. For an 80% interval, ``[0.1, 0.9]``.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            In the order of ``quantiles``.
        """
        given = np.atleast_1d(to_host(quantiles))
        if given.ndim > 1 or not given.size:
            raise ValueError(f"quantiles must be some levels, got {quantiles!r}.")
        levels = np.array(
            [check_real(q, "quantiles", 0, 1, closed="both") for q in given.tolist()]
        )
        grid = self._fitted_grid
        return self._answers(
            self._read(X), lambda p, _: grid.quantiles(p, levels), len(levels)
        )

    @fitted_method
    def log_density(self, X: Any, y: Any) -> Array:
        """Compute the logarithm of the predictive density.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            A value of the target for each.

        Returns
        -------
        ndarray of shape (n_samples,)
            In nats, for the target's own units. It is finite everywhere: a millionth of
            the probability fades away beyond the training range.
        """
        return self._log_density(self._read(X), y)

    @fitted_method
    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw values of the target.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_rows, n_features)
            The rows.
        n_samples : int, default=1
            Draws for each row.
        random_state : int, RandomState instance or None, default=None
            Seeds this call alone.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
            Within the training range. Counts stay whole, and frequent values exact.
        """
        count = check_integer(n_samples, "n_samples", 1)
        return self._draws(self._read(X), count, seeded(random_state))

    @property
    def _fitted_grid(self) -> Grid:
        check_is_fitted(self)
        return opened_grid(self._grid)

    @property
    def _n_classes(self) -> int:
        return len(self._grid["counts"])

    def _log_posterior(self, X: Matrix) -> Array:
        raise NotImplementedError

    def _log_density(self, X: Matrix, y: Any) -> Array:
        grid, y = (
            self._fitted_grid,
            check_target(repeat_scalar(y, X.shape[0]), X.shape[0], "y"),
        )
        return self._answers(
            X, lambda chances, rows: grid.log_density(chances, y[rows])
        )

    def _draws(self, X: Matrix, count: int, rng: Generator) -> Array:
        grid = self._fitted_grid
        return self._answers(
            X, lambda p, _: grid.draws(p, rng.uniform(np.empty((len(p), count)))), count
        )

    def _answers(
        self, X: Matrix, answer: Callable[[Array, slice], Array], width: int = 1
    ) -> Array:
        """Join ``answer(the cells' probabilities, their rows' place in X)``."""
        require_memory(
            4 * X.shape[0] * width, f"{width:,} values for each row", "Ask for fewer"
        )
        dtype, out = answer_dtype(X, self._grid["low"], self._grid["high"]), None
        for rows in slices(
            X.shape[0], _MOST_PROBABILITIES // max(self._n_classes, width)
        ):
            chances = np.exp(to_host(self._log_posterior(X[rows])), dtype=np.float64)
            found = answer(chances / chances.sum(axis=1, keepdims=True), rows)
            if out is None:
                out = np.empty((X.shape[0], *found.shape[1:]), dtype)
            out[rows] = found
        assert out is not None
        return place(out, X)


def target_cells(rbm: Any) -> int | None:
    """What a ``RegressionRBM`` asks for; None stands for "auto"."""
    given = Parameters(rbm)
    if given.is_auto("n_target_bins"):
        return None
    return check_bin_count(given["n_target_bins"], "n_target_bins")


def first_grid(rbm: Any, rows: Rows) -> dict[str, Any]:
    return stored_grid(learn_grid(rows.labels, rows.weights, target_cells(rbm), None))
