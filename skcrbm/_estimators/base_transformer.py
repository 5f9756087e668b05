"""What the RBMs without labels share."""

from sklearn.utils import check_array

from .._devices import to_host, unwrap, wrap
from .._inference import by_row as inference
from .._rows.inputs import check_weights
from .._rows.matrices import output_dtype
from .._typing import Array, TableLike, VectorLike
from .attributes import read_model
from .base import fitted_method
from .base_rbm import BaseRBM


class BaseRBMTransformer(BaseRBM):
    """A plain RBM: one without labels."""

    @fitted_method
    def inverse_transform(self, X: TableLike) -> Array:
        """Compute the expected row, given the hidden units.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Hidden states or probabilities, as from ``transform``.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The mean of p(x | h), in the units of the training rows. A category gets its
            likeliest level, in the kind of frame that ``fit`` got.
        """
        hidden = wrap(check_array(unwrap(X), input_name="X"))
        hidden = hidden.astype(output_dtype(hidden), copy=False)
        if hidden.shape[1] != self._n_features_out:
            raise ValueError(
                f"X has {hidden.shape[1]} columns, but inverse_transform expects one "
                f"for each of the n_components={self._n_features_out} hidden units."
            )
        return self._rows_of(inference.visible_given(read_model(self), hidden), None)

    @fitted_method
    def score_samples(self, X: TableLike) -> Array:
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
        log_likelihoods = inference.pseudo_log_likelihoods(
            read_model(self), self._read(X)
        )
        return log_likelihoods + self._log_share_of_state(X)

    def score(
        self,
        X: TableLike,
        y: VectorLike | None = None,
        sample_weight: VectorLike | None = None,
    ) -> float:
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
        log_likelihoods = to_host(self.score_samples(X))
        weights = check_weights(sample_weight, len(log_likelihoods), "sample_weight")
        return float((log_likelihoods * weights).sum() / weights.sum())
