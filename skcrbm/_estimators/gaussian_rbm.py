"""The unsupervised RBM with one Gaussian layer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._constructors import ESTIMATOR
from .._tuning import textbook
from .base_transformer import BaseRBMTransformer


@dataclass(**ESTIMATOR)
class GaussianRBMTransformer(BaseRBMTransformer):
    """A restricted Boltzmann machine with a layer of Gaussian units.

    Gaussian visible units model continuous columns, which need no scaler: training
    standardises them. Gaussian hidden units give real-valued codes.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units. "auto" is 256, or less for thousands of columns.
    gaussian : {"visible", "hidden", "auto"}, default="visible"
        Which units are Gaussian; the others are Bernoulli. "auto" is for mixed tables:
        the visible units, except of columns in [0, 1] that are two-valued or like
        pixels. With "hidden" the units have unit variance, and a column outside [0, 1]
        gets a min-max map.
    learn_variance : bool or "auto", default="auto"
        Whether each Gaussian visible unit learns its variance, down to a hundredth of
        its column's, or keeps that. "auto" learns.
    sampler, n_gibbs_steps, solver, learning_rate, learning_rate_schedule, average
        As in ``BernoulliRBMTransformer``. Contrastive divergence draws the units whose
        variance it learns.
    weight_decay : float or "auto", default="auto"
        Likewise, but "auto" is 1 / n_samples, or 0 with ``gaussian="hidden"``.
    momentum, sparsity_target, sparsity_strength, batch_size, max_iter
        Likewise. Gaussian hidden units take no sparsity target.
    categorical_features, n_bins, shuffle, centering, init, warm_start, dtype
        Likewise.
    verbose, random_state
        Likewise.
    early_stopping, validation_fraction, n_iter_no_change, tol
        Likewise: early stopping watches the negative ``score`` of the validation rows.

    Attributes
    ----------
    visible_variance_ : ndarray of shape (n_features,)
        The variance of a Gaussian unit given the hidden ones, in the units of X; 1 for
        other columns.
    learn_variance_ : bool
        The setting that the last call used, with "auto" resolved.
    loss_curve_ : list of float
        After each epoch, the mean squared error with which at most 512 training rows
        are reconstructed, in scaled columns.

    Notes
    -----
    The other attributes are those of ``BernoulliRBMTransformer``.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import GaussianRBMTransformer
    >>> X = load_wine().data
    >>> rbm = GaussianRBMTransformer(16, random_state=0).fit(X)
    >>> bool((rbm.visible_variance_ < X.var(axis=0)).all())
    True
    """

    _: KW_ONLY
    gaussian: str = "visible"
    learn_variance: bool | str = "auto"

    @classmethod
    def textbook(
        cls, n_components: int = 256, **parameters: Any
    ) -> "GaussianRBMTransformer":
        """Make the Gaussian RBM of Hinton's practical guide (2010).

        That is CD-1 on standardised columns with unit variances, by SGD with momentum.

        Parameters
        ----------
        n_components : int, default=256
            The hidden units.
        **parameters : dict
            The constructor's other arguments, which win over the textbook's.

        Returns
        -------
        GaussianRBMTransformer
            An ordinary unfitted estimator, whose repr shows its settings.

        Examples
        --------
        >>> from skcrbm import GaussianRBMTransformer
        >>> GaussianRBMTransformer.textbook(64).learning_rate
        0.001
        """
        return cls(n_components, **textbook.GAUSSIAN_RBM | parameters)
