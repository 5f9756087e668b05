"""The unsupervised RBM with binary units."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._checks import Parameters, draw_seeds
from .._encoding.reader import Reader
from .._training.monitor import History
from .._tuning import auto, textbook
from .._tuning.continuation import taken_over
from .._tuning.plans import RBMResult
from .._tuning.settings import rbm_settings
from . import attributes
from .attributes import set_attributes
from .base_transformer import BaseRBMTransformer


class BernoulliRBMTransformer(BaseRBMTransformer):
    """A restricted Boltzmann machine with binary units, which learns features.

    Training maximises the mean log-likelihood of the rows. Values in [0, 1] are read
    as probabilities; any other column gets a min-max map, learned in ``fit``.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units. "auto" is 256, or less for thousands of columns.
    max_iter : int or "auto", default="auto"
        Epochs in one call to ``fit``. "auto" runs enough for 4,000 updates, but at
        least 20 and at most 100. With under 20 rows for each hidden unit, it first
        trains on four fifths of the rows, and runs fewer epochs if that overfits.
    sampler : {"cd", "pcd"}, default="cd"
        Contrastive divergence starts its chains at each batch and keeps visible
        units at their means. The persistent form keeps one chain for each row of a
        batch from update to update, and samples every unit.
    n_bins : int, "auto" or None, default=None
        An integer encodes each numeric column with more than two values piecewise
        linearly, on about that many quantile bins. That suits skewed columns,
        thresholds and missing values. None gives each number one unit. "auto" is 8 to
        128, by the rows; but None for pixels, sparse input and from 256 columns on.
    random_state : int, RandomState instance or None, default=None
        Seeds the first weights, the validation split, shuffling and sampling.

    Other Parameters
    ----------------
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        Columns of text or of a categorical dtype are categories, with one unit for each
        level. Names, indices or a mask add more columns. The two strings add none.
    n_gibbs_steps : int, default=1
        Gibbs steps for each update: the k of CD-k.
    solver : {"adam", "sgd"}, default="adam"
        The update rule.
    learning_rate : float or "auto", default="auto"
        The step size, applied to gradients that are means over the batch. "auto" is
        0.01.
    learning_rate_schedule : {"auto", "constant", "linear"}, default="auto"
        "linear" holds the rate for half of the epochs and then lowers it towards zero.
        "auto" is "constant".
    average : bool or "auto", default="auto"
        Whether the model is a running average of the weights, in which late steps
        count most. "auto" averages if Adam runs on mini-batches at a constant rate.
    momentum : float in [0, 1), default=0.9
        Classical momentum for "sgd", beta_1 for "adam".
    weight_decay : float or "auto", default="auto"
        Adds ``weight_decay / 2`` times the squared weights to the mean loss. It acts
        on the weights of the scaled columns, and spares the biases. "auto" is
        0.
    sparsity_target : float in (0, 1) or None, default=None
        The mean activation at which each hidden unit starts, and towards which its
        bias is drawn.
    sparsity_strength : float, default=10.0
        A bias moves by this times the learning rate times its unit's relative excess
        over the target. With 0 the target only sets the start.
    batch_size : int or "auto", default="auto"
        Rows for each update: 1 is online, the number of rows or more is full batch.
        "auto" is 64, or half of the rows if there are no more than that.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new random order.
    centering : bool, default=True
        Whether training centres the columns and the hidden units, which speeds it up.
        The fitted weights apply to X as given either way.
    init : {"normal", "small", "uniform"}, default="normal"
        The first two give normal weights of deviation 0.01, and visible biases that
        give each column its mean. Hidden units start half on, but with "normal" and
        Adam a wide layer starts mostly off, which gives better features. "uniform"
        draws every parameter from (0, 0.1).
    early_stopping : bool or "auto", default="auto"
        Whether to watch the negative ``score`` of the validation rows,
        stop when it no longer falls, and keep the best weights. "auto" does so if
        ``fit`` gets ``X_val``.
    validation_fraction : float in (0, 1), default=0.1
        The share of rows held out for early stopping, unless ``fit`` gets ``X_val``.
    n_iter_no_change : int or "auto", default="auto"
        Stop after this many epochs in a row that do not beat the best by ``tol``.
        "auto" is 10, or from 4 to 10 in a search, where larger tables get fewer.
    tol : float, default=0.0
        The fall in validation loss that counts as progress.
    warm_start : bool, default=False
        Whether ``fit`` continues the fitted model for ``max_iter`` more epochs.
    dtype : {"float32", "float64"}, default="float32"
        The precision of training.
    verbose : int, default=0
        Whether to show the losses and the time left: as a bar, or as lines in a log.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_units)
        The weights: hidden units get ``intercept_hidden_ + encode(X) @
        components_.T``.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden biases.
    intercept_visible_ : ndarray of shape (n_units,)
        The visible biases.
    visible_names_ : ndarray of shape (n_units,)
        The name of each visible unit. Where each column is one, n_units is n_features.
    visible_columns_ : ndarray of shape (n_units,)
        The column to which each belongs.
    visible_units_ : ndarray of shape (n_units,)
        "bernoulli", "gaussian" or "one_of_k".
    visible_variance_ : ndarray of shape (n_units,)
        The variance of a Gaussian unit given the hidden ones; 1 for other columns.
    feature_offset_, feature_scale_ : ndarray of shape (n_units,)
        A Bernoulli unit is ``(x - feature_offset_) / feature_scale_``. They are 0 and
        1 except in columns that needed a min-max map.
    feature_mean_, feature_variance_ : ndarray of shape (n_units,)
        Of the training rows. Input is centred on the mean, to keep its precision.
    hidden_units_ : str
        "bernoulli" or "gaussian".
    mean_field_steps_ : int
        The steps that infer a missing value; with 0 it is its column's mean.
    n_components_, n_bins_, batch_size_, max_iter_ : int
        The settings that the last call used, with "auto" resolved.
    learning_rate_, weight_decay_ : float
        Likewise.
    learning_rate_schedule_ : str
        Likewise.
    average_ : bool
        Likewise.
    n_iter_ : int
        Epochs run, over all calls since the model was started.
    loss_curve_ : list of float
        After each epoch, an estimate of the training rows' negative ``score``, from
        one fixed column in each of at most 2,048 rows.
    validation_loss_curve_ : list of float or None
        The validation loss after each epoch that had early stopping.
    reconstruction_curve_, free_energy_gap_curve_ : list of float or None
        With early stopping, the mean ``reconstruction_error`` of at most 512 validation
        rows, and their ``free_energy_gap`` to as many training rows.
    best_validation_loss_ : float or None
        The validation loss of the weights kept; None without early stopping.
    best_iteration_ : int or None
        The epoch, counted from 1, that gave them; None without early stopping.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skcrbm import BernoulliRBMTransformer
    >>> X = load_digits().data > 8
    >>> rbm = BernoulliRBMTransformer(32, max_iter=20, random_state=0).fit(X)
    >>> rbm.transform(X).shape
    (1797, 32)
    """

    @classmethod
    def textbook(
        cls, n_components: int = 256, **parameters: Any
    ) -> "BernoulliRBMTransformer":
        """Make scikit-learn's ``BernoulliRBM``, with its defaults.

        That is PCD by plain SGD, on unshuffled batches of ten. It takes that class's
        ``n_iter`` too.

        Parameters
        ----------
        n_components : int, default=256
            The hidden units.
        **parameters : dict
            The constructor's other arguments, which win over the textbook's.

        Returns
        -------
        BernoulliRBMTransformer
            An ordinary unfitted estimator, whose repr shows its settings.

        Examples
        --------
        >>> from skcrbm import BernoulliRBMTransformer
        >>> BernoulliRBMTransformer.textbook(64, n_iter=5).max_iter
        5
        """
        if "n_iter" in parameters and "max_iter" not in parameters:
            parameters["max_iter"] = parameters.pop("n_iter")
        return cls(n_components, **textbook.BERNOULLI_RBM | parameters)

    @classmethod
    def from_sklearn(cls, rbm: Any) -> "BernoulliRBMTransformer":
        """Take over a fitted ``BernoulliRBM``, with the settings that train as it does.

        Parameters
        ----------
        rbm : sklearn.neural_network.BernoulliRBM
            The fitted model, which is left as it is.

        Returns
        -------
        BernoulliRBMTransformer
            A fitted copy with the same ``transform``. ``partial_fit`` and
            ``warm_start`` continue it, from new chains.

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.neural_network import BernoulliRBM
        >>> from skcrbm import BernoulliRBMTransformer
        >>> theirs = BernoulliRBM(2).fit(np.eye(4))
        >>> ours = BernoulliRBMTransformer.from_sklearn(theirs)
        >>> np.allclose(ours.transform(np.eye(4)), theirs.transform(np.eye(4)))
        True
        """
        from sklearn.neural_network import BernoulliRBM  # It is slow to import.

        if not isinstance(rbm, BernoulliRBM):
            raise TypeError(f"rbm must be scikit-learn's BernoulliRBM, got {rbm!r}.")
        check_is_fitted(rbm)
        n_hidden, n_visible = rbm.components_.shape
        dtype = rbm.components_.dtype
        ours = cls.textbook(
            n_hidden,
            learning_rate=rbm.learning_rate,
            batch_size=rbm.batch_size,
            max_iter=rbm.n_iter,
            dtype=dtype.name,
            verbose=rbm.verbose,
            random_state=rbm.random_state,
        )
        seeds = draw_seeds(ours.random_state, 2)
        start = taken_over(
            attributes.read_parameters(rbm), rbm.h_samples_, seeds[1], dtype
        )
        parameters = ours.get_params()
        shape = auto.DataShape(auto.FEATURES, 1, n_visible)
        settings = rbm_settings(Parameters(parameters), shape, 1)
        result = RBMResult(
            start, History(), seeds, settings=settings, parameters=parameters
        )
        return set_attributes(
            ours,
            attributes.of_rbm(result)
            | attributes.of_names(rbm)
            | attributes.of_reader(Reader())
            | {"_rows_seen": {}},
        )
