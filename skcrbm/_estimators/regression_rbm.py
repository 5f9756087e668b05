"""The regression RBM."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._constructors import ESTIMATOR
from .._frames.labels import repeat_scalar
from .._frames.targets import check_target
from .._kernels.random import Generator
from .._tuning import auto
from .._typing import Array, Matrix
from .base_rbm import BaseSupervisedRBM
from .base_regressor import BaseDistributionRegressor, Query


@dataclass(**ESTIMATOR)
class RegressionRBM(BaseDistributionRegressor, BaseSupervisedRBM):
    """A restricted Boltzmann machine with a whole predictive distribution.

    The target is cut into bins, which take the place of a ``ClassificationRBM``'s
    classes. The exact posterior over them gives a mean, quantiles, a density and draws,
    skewed or with two peaks as the data is. Only a forecast leaves the training range.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units. "auto" is 64, or 128 from 256 columns on.
    alpha : float in [0, 1] or "auto", default="auto"
        The generative share of the objective, as in ``ClassificationRBM``. Unlike
        ``MLPRegressor``'s ``alpha`` it is no L2 penalty; that is ``weight_decay``.
    n_target_bins : int or "auto", default="auto"
        About how many bins y gets. "auto" is the root of the rows, from 4 to 48.
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        As in ``ClassificationRBM``.
    n_bins : int, "auto" or None, default="auto"
        Likewise. Sparse input is never binned.
    monotonic_cst : dict, array-like of shape (n_features,) or None, default=None
        Likewise. It holds for the mean and for every quantile.
    time_column : str, int, "auto" or None, default="auto"
        As in ``ClassificationRBM``.
    weight_decay : float or "auto", default="auto"
        Likewise, but "auto" is 1 / n_samples.
    input_dropout : float in [0, 1) or "auto", default="auto"
        Likewise, but "auto" is 0 below 256 columns.
    learning_rate : float or "auto", default="auto"
        Likewise, but "auto" is at most 0.01.
    calibrate : bool or "auto", default="auto"
        Whether to balance the predicted total on the training rows, and to calibrate
        the quantiles on held-out rows. Those are the validation rows, or else the rows
        that choose the epochs. "auto" is True.
    max_iter, group_lasso, linear_score, batch_size, solver, learning_rate_schedule
        As in ``ClassificationRBM``.
    early_stopping, validation_fraction, n_iter_no_change, tol
        Likewise. The held-out loss is the CRPS plus the RMSE of the mean, both for
        the standardised target.
    visible_units, learn_variance, sampler, n_gibbs_steps, sparsity_target
        Likewise.
    momentum, sparsity_strength, shuffle, centering, init, warm_start, dtype
        Likewise.
    average, verbose, random_state
        Likewise.

    Attributes
    ----------
    target_edges_ : ndarray of shape (n_target_bins + 1,)
        The bounds of the target's bins.
    target_supports_ : ndarray of shape (n_target_bins, 2)
        Where each bin's probability starts and stops. Those are its edges, except
        beside a wide gap between the training targets.
    target_knots_ : ndarray of shape (n_target_bins,)
        The value for which each bin stands in a predicted mean: about its middle, or
        the one value that it held.
    label_components_ : ndarray of shape (n_components, n_target_bins)
        The weights between hidden units and bins.
    intercept_label_ : ndarray of shape (n_target_bins,)
        The bins' biases.
    sharpness_ : float
        The learned inverse temperature, which multiplies the posterior's logits. It is
        1 if ``alpha`` is 1.

    Notes
    -----
    The other attributes are those of ``ClassificationRBM``. Where a method takes an
    optional ``y``, it is a value of the target.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcrbm import RegressionRBM
    >>> X, y = load_diabetes(return_X_y=True)
    >>> rbm = RegressionRBM(random_state=0).fit(X[::2], y[::2])
    >>> rbm.score(X[1::2], y[1::2]) > 0.3
    True
    >>> rbm.predict_quantiles(X[:4], [0.1, 0.5, 0.9]).shape
    (4, 3)
    """

    _defaults = auto.REGRESSOR

    _: KW_ONLY
    n_target_bins: int | str = "auto"

    def _labels_to_hold(self, y: Any, n_rows: int) -> Array:
        return self._fitted_grid.bins_of(check_target(y, n_rows, "y"))

    def _free_energy(self, X: Matrix, y: Any) -> Array:
        energy = super()._free_energy(X, None)
        return (
            energy
            if y is None
            else energy - self._log_density(Query(X), y).astype(energy.dtype)
        )

    def _drawn_targets(self, X: Array, labels: Array, y: Any, rng: Generator) -> Array:
        if y is None:
            return self._draws(Query(X), 1, rng)[:, 0]
        return check_target(repeat_scalar(y, len(labels)), len(labels), "y")
