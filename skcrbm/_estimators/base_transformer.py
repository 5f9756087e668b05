"""What the unsupervised RBMs share."""

from typing import Any

from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from .._devices import to_host, unwrap, wrap
from .._models.pseudo_likelihood import pseudo_log_likelihood
from .._typing import Array
from .base_rbm import BaseRBM
from .devices import follows_input
from .fitting import fitting
from .input_checks import (
    check_features,
    check_fitted_input,
    check_weights,
    output_dtype,
)


class BaseRBMTransformer(BaseRBM):
    """A plain RBM: one without labels."""

    @fitting
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> "BaseRBMTransformer":
        """Train for ``max_iter`` epochs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
            Rows for early stopping, instead of a share of X.
        y_val : None
            Ignored.
        sample_weight_val : array-like of shape (n_val,), default=None
            Their weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = check_features(self, X, reset=not self._resumes(partial=False))
        validation_set = X_val, y_val, sample_weight_val
        self._train(self._rows(X, y, sample_weight), validation_set, partial=False)
        return self

    @fitting
    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None
    ) -> "BaseRBMTransformer":
        """Train for one epoch over these rows, in batches.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The next rows of the stream.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.

        Returns
        -------
        self
            The updated estimator.
        """
        X = check_features(self, X, reset=not self._resumes(partial=True))
        self._train(self._rows(X, y, sample_weight), partial=True)
        return self

    @follows_input
    def inverse_transform(self, X: Any) -> Array:
        """Compute the expected row, given the hidden units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden states or probabilities, as from ``transform``.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The mean of p(x | h), in the units of the training rows.
        """
        check_is_fitted(self)
        hidden = wrap(check_array(unwrap(X), input_name="X"))
        hidden = hidden.astype(output_dtype(hidden), copy=False)
        if hidden.shape[1] != self._n_hidden:
            raise ValueError(
                f"X has {hidden.shape[1]} columns, but inverse_transform expects one "
                f"for each of the n_components={self._n_hidden} hidden units."
            )
        return self._draw_visible(hidden, None)

    @follows_input
    def score_samples(self, X: Any) -> Array:
        """Compute each row's exact pseudo-log-likelihood.

        That is the sum over columns of log p(x_i | the other columns). A value that
        lies a fraction t between its unit's two states scores t log p(on | the rest)
        + (1 - t) log p(off | the rest). A Gaussian column scores its log density, in
        the units of X, at the cost of some tens of Bernoulli columns. A missing
        value scores nothing, and stands at its inferred mean among the other columns.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.

        Returns
        -------
        ndarray of shape (n_samples,)
            In nats; higher is better.
        """
        return self._map_rows(
            lambda rbm, coding, inputs, _: pseudo_log_likelihood(
                rbm, inputs, coding.log_scale
            ),
            check_fitted_input(self, X),
            dense=True,
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the mean pseudo-log-likelihood.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to score.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the mean.

        Returns
        -------
        float
            The mean of ``score_samples``; higher is better.
        """
        scores = to_host(self.score_samples(X))
        weights = check_weights(sample_weight, len(scores), "sample_weight")
        return float((scores * weights).sum() / weights.sum())
