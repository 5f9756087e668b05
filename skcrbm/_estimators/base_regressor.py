"""What the regressors with a predictive distribution share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._checks import check_bool, check_integer, check_real
from .._devices import place, to_host
from .._encoding.missing_variance import widening_of
from .._forecast.later_rows import LaterRows
from .._forecast.predictive import Predictive
from .._frames.labels import repeat_scalar
from .._frames.tables import check_table
from .._frames.targets import check_target
from .._kernels.elementary import slices
from .._kernels.random import Generator, seeded
from .._rbm.distribution import Grid
from .._rows.matrices import COPIED_VALUES, is_far_from_zero, output_dtype
from .._runtime.memory import require_memory
from .._storage import format as storage
from .._typing import Array, Matrix, Seed, TableLike, VectorLike
from .attributes import read_shares
from .base import BaseModel, fitted_method
from .prediction import model_log_posterior, read_for_prediction


class Query(NamedTuple):
    """The units of some rows, any forecast, and any widening for missing numbers."""

    units: Matrix
    later: LaterRows | None = None
    widening: Array | None = None


class BaseDistributionRegressor(RegressorMixin, BaseModel):
    """A regressor with a posterior over the target's bins."""

    _grid: dict[str, Any]

    @property
    def target_edges_(self) -> Array:
        """The bounds of the target's bins."""
        return self._fitted_grid.edges.copy()

    @property
    def target_supports_(self) -> Array:
        """Where each bin's probability starts and stops, which leaves out wide gaps."""
        return np.column_stack([self._fitted_grid.starts, self._fitted_grid.stops])

    @property
    def target_knots_(self) -> Array:
        """The value for which each bin stands."""
        return self._fitted_grid.means.copy()

    @fitted_method
    def predict(
        self,
        X: TableLike,
        return_std: bool = False,
        *,
        quantiles: VectorLike | None = None,
    ) -> Any:
        """Predict the mean of the target.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        return_std : bool, default=False
            Whether to return the predictive standard deviations too.
        quantiles : float, array-like or None, default=None
            Levels for which to return ``predict_quantiles`` in place of the means. A
            pipeline passes this on, whereas it has no such method.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            Within the range of the training targets, but for a later row's drift.
        std : ndarray of shape (n_samples,)
            Only with ``return_std``.
        """
        if quantiles is not None:
            if check_bool(return_std, "return_std"):
                raise ValueError("Pass either return_std or quantiles, not both.")
            return self.predict_quantiles(X, quantiles)
        if not check_bool(return_std, "return_std"):
            units, later = self._read_dated(X)
            return self._answers(Query(units, later), lambda found, _: found.mean())
        both = self._answers(
            self._query(X),
            lambda found, _: np.column_stack([found.mean(), found.deviation()]),
        )
        return both[:, 0], both[:, 1]

    @fitted_method
    def predict_quantiles(self, X: TableLike, quantiles: VectorLike) -> Array:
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
        quantile_levels = checked_quantiles(quantiles)
        return self._answers(
            self._query(X),
            lambda found, _: found.quantiles(quantile_levels),
            len(quantile_levels),
        )

    @fitted_method
    def log_density(self, X: TableLike, y: VectorLike) -> Array:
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
        return self._log_density(self._query(X), y)

    @fitted_method
    def sample_y(
        self, X: TableLike, n_samples: int = 1, random_state: Seed = None
    ) -> Array:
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
            Within the training range, but for a later row's drift. Counts stay whole,
            and frequent values exact.
        """
        count = check_integer(n_samples, "n_samples", 1)
        return self._draws(self._query(X), count, seeded(random_state))

    @property
    def _fitted_grid(self) -> Grid:
        check_is_fitted(self)
        return storage.opened_grid(self._grid)

    def _query(self, X: TableLike) -> Query:
        table = check_table(self, X)
        units, later = read_for_prediction(self, table)
        ratios = read_shares(self).get("missing_ratios")
        return Query(
            units, later, None if ratios is None else widening_of(table, ratios)
        )

    def _log_density(self, query: Query, y: Any) -> Array:
        n_rows = query.units.shape[0]
        y = check_target(repeat_scalar(y, n_rows), n_rows, "y")
        return self._answers(query, lambda found, rows: found.log_density(y[rows]))

    def _draws(self, query: Query, count: int, rng: Generator) -> Array:
        return self._answers(query, lambda found, _: found.draws(count, rng), count)

    def _answers(
        self,
        query: Query,
        answer: Callable[[Predictive, slice], Array],
        width: int = 1,
    ) -> Array:
        """Join ``answer(the distributions of some rows, their place in X)``."""
        X, later, widening = query
        require_memory(
            4 * X.shape[0] * width, f"{width:,} values for each row", "Ask for fewer"
        )
        grid = self._fitted_grid
        dtype = answer_dtype(X, grid.low, grid.high)
        out = None
        for rows in slices(X.shape[0], COPIED_VALUES // max(len(grid.counts), width)):
            probabilities = np.exp(
                to_host(model_log_posterior(self, X[rows])), dtype=np.float64
            )
            probabilities /= probabilities.sum(axis=1, keepdims=True)
            own = None if widening is None else widening[rows]
            found = answer(
                Predictive(grid, probabilities, later and later[rows], own), rows
            )
            if out is None:
                out = np.empty((X.shape[0], *found.shape[1:]), dtype)
            out[rows] = found
        assert out is not None
        return place(out, X)


def answer_dtype(X: Matrix, low: float, high: float) -> type[np.floating[Any]]:
    """The dtype of X if it resolves a target with this range, and else float64."""
    size = max(abs(low), abs(high))
    single = np.finfo(np.float32)
    resolved = low < high and not is_far_from_zero(low, high)
    in_range = float(single.tiny / single.eps) < size < float(single.max)
    return output_dtype(X) if resolved and in_range else np.float64


def checked_quantiles(quantiles: Any) -> Array:
    given = np.atleast_1d(to_host(quantiles))
    if given.ndim > 1 or not given.size:
        raise ValueError(f"quantiles must be some levels, got {quantiles!r}.")
    quantile_levels = (
        check_real(q, "quantiles", 0, 1, closed="both") for q in given.tolist()
    )
    return np.array(list(quantile_levels))
