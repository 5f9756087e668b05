"""The regression network unfolded from RBMs."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from sklearn.base import RegressorMixin

from .._constructors import ESTIMATOR
from .._inference.prediction import network_outputs
from .._rbm.parameters import Layer
from .._rows.missing import has_missing
from .._typing import Array, TableLike
from .attributes import read_predictor
from .base import fitted_method
from .base_mlp import BasePretrainedMLP
from .base_regressor import answer_dtype
from .regression_rbm import RegressionRBM


@dataclass(**ESTIMATOR)
class PretrainedMLPRegressor(RegressorMixin, BasePretrainedMLP):
    """A neural network for regression, with every layer started from an RBM.

    ``fit`` trains one RBM for each logistic hidden layer. The top one's predictive
    distribution unfolds into an ordinal layer and a linear output, and all of it is
    fine-tuned on the squared error.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or None, default=None
        The units of each hidden layer, as in ``PretrainedMLPClassifier``.
    n_ordinal_units : int or "auto", default="auto"
        The units of one more logistic layer, each of which starts as the top RBM's
        probability that the target exceeds some value. With 0 the output stands on that
        RBM's hidden units, and follows it less closely. "auto" is 12 if
        ``hidden_layer_sizes`` is None and the output is refitted, and else 0.
    alpha : float in [0, 1], sequence of float or None, default=None
        The generative share of the objective, for all regression RBMs or for each. None
        takes that of ``rbm``. Unlike ``MLPRegressor``'s ``alpha`` it is no L2 penalty.
    rbm : estimator, list of estimators or None, default=None
        A template, as in ``PretrainedMLPClassifier``; None is ``RegressionRBM()``. It
        may be a ``RegressionRBMCV``.
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        As in ``ClassificationRBM``. Columns that are listed here win over the
        template's.
    n_bins : int, "auto" or None, default="auto"
        As in ``ClassificationRBM``. "auto" gives way to a template's integer or None,
        and any other value wins over it. Sparse input is never binned.
    refit_output : bool, default=True
        Whether the output starts from the top RBM's mean, or else at random.
    weight_decay, group_lasso : float or "auto", default="auto"
        For fine-tuning, on half the squared error of the standardised target. "auto" is
        as in ``PretrainedMLPClassifier``, times the variance of the start's errors.
    calibrate : bool or "auto", default="auto"
        Whether to solve for the output bias last, so that the predictions sum to the
        target's total. "auto" is True.
    pretraining, freeze_hidden, solver, max_iter, shrink, linear_score
        As in ``PretrainedMLPClassifier``.
    learning_rate, batch_size
        Likewise.
    input_dropout, hidden_dropout, validation_fraction, tol, max_time
        Likewise.
    n_iter_no_change : int, default=30
        Likewise. A few rows can sway a squared error, so it waits longer.
    monotonic_cst, time_column, early_stopping, verbose, random_state
        Likewise.

    Attributes
    ----------
    coefs_, intercepts_ : list of ndarray
        Each layer's weights and biases, bottom first. The first apply to ``encode(X)``,
        and the last give the target in its own units.
    n_ordinal_units_ : int
        With "auto" resolved. A target of few values may need fewer than were asked for.
    loss_curve_ : list of float
        Half the mean squared error of the standardised target, with the penalties.

    Notes
    -----
    The other attributes are those of ``PretrainedMLPClassifier``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcrbm import PretrainedMLPRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> network = PretrainedMLPRegressor(random_state=0).fit(X[::2], y[::2])
    >>> network.score(X[1::2], y[1::2]) > 0.3
    True
    """

    _default_template = RegressionRBM

    _: KW_ONLY
    n_ordinal_units: int | str = "auto"
    n_iter_no_change: int = 30

    @fitted_method
    def predict(self, X: TableLike) -> Array:
        """Predict the target.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The network's output, within the range of the training targets, but for a
            later row's drift.
        """
        X, later = self._read_dated(X)
        centre, scale = self._target_scaling
        (network,) = read_predictor(self, infers=has_missing(X)).members
        *hidden, top = network.layers
        # In standardised units, which float32 resolves whatever the target's offset.
        scaled = Layer(top.weights / (scale or 1), (top.bias - centre) / (scale or 1))
        found = network_outputs(
            replace(network, layers=[*hidden, scaled]), X, lambda out: out[:, 0]
        )
        dtype = answer_dtype(X, centre - 10 * scale, centre + 10 * scale)
        means = found.astype(np.float64) * scale + centre
        means = np.clip(means, *self._target_range)
        return (later.of_values(means[:, None])[:, 0] if later else means).astype(dtype)
