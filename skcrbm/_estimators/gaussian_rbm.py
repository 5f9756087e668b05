"""The unsupervised RBM with one Gaussian layer."""

from typing import Any

from .base_transformer import BaseRBMTransformer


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
        its column's, or keeps that. "auto" learns, except with "sgd" or a full batch.
    sampler, n_gibbs_steps, solver, learning_rate, learning_rate_schedule, average
        As in ``BernoulliRBMTransformer``. Contrastive divergence draws the units whose
        variance it learns.
    weight_decay : float or "auto", default="auto"
        Likewise, but "auto" is 1 / n_samples, or 0 with ``gaussian="hidden"``.
    momentum, sparsity_target, sparsity_strength, batch_size, max_iter
        Likewise. Gaussian hidden units take no sparsity target.
    shuffle, centering, init, warm_start, dtype, verbose, random_state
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

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        gaussian: str = "visible",
        learn_variance: bool | str = "auto",
        sampler: str = "cd",
        n_gibbs_steps: int = 1,
        solver: str = "adam",
        learning_rate: float | str = "auto",
        learning_rate_schedule: str = "auto",
        average: bool | str = "auto",
        momentum: float = 0.9,
        weight_decay: float | str = "auto",
        sparsity_target: float | None = None,
        sparsity_strength: float = 10.0,
        batch_size: int | str = "auto",
        max_iter: int | str = "auto",
        shuffle: bool = True,
        centering: bool = True,
        init: str = "normal",
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 0.0,
        warm_start: bool = False,
        dtype: Any = "float32",
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.gaussian = gaussian
        self.learn_variance = learn_variance
        self.sampler = sampler
        self.n_gibbs_steps = n_gibbs_steps
        self.solver = solver
        self.learning_rate = learning_rate
        self.learning_rate_schedule = learning_rate_schedule
        self.average = average
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.sparsity_target = sparsity_target
        self.sparsity_strength = sparsity_strength
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.centering = centering
        self.init = init
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.warm_start = warm_start
        self.dtype = dtype
        self.verbose = verbose
        self.random_state = random_state
