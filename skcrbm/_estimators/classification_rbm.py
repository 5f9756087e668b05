"""The classification RBM."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .._constructors import ESTIMATOR
from .._frames.labels import distinct_classes
from .._runtime.tasks import with_callbacks
from .._tuning import auto, textbook
from .._typing import ClassWeight, Scalar, TableLike, VectorLike
from .arguments import FitArguments, Training
from .base_classifier import BaseClassifier
from .base_rbm import BaseSupervisedRBM


@dataclass(**ESTIMATOR)
class ClassificationRBM(BaseClassifier, BaseSupervisedRBM):
    """A restricted Boltzmann machine over rows and labels, with an exact posterior.

    Training maximises ``(1 - alpha) * mean log p(y | x) + alpha * mean log p(x, y)``.
    The first term has an exact gradient; Gibbs chains estimate that of the second.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of hidden units. "auto" is 64 to 256, by the rows and classes; or 512
        from 256 columns on, and less for thousands of columns.
    alpha : float in [0, 1] or "auto", default="auto"
        The generative share of the objective: 0 is purely discriminative and samples
        nothing, 1 is purely generative. Unlike ``MLPClassifier``'s ``alpha`` it is no
        L2 penalty; that is ``weight_decay``. "auto" grows to 0.03 as up to a tenth of
        the cells are missing. It is 0.003 for 256 to 2,048 columns with at most four
        rows to a column, and else 0. A model that is to draw, score or complete rows
        needs more than 0.
    n_bins : int, "auto" or None, default="auto"
        An integer encodes each numeric column with more than two values piecewise
        linearly, on about that many quantile bins. None gives each number one unit.
        "auto" is 8 to 128, by the rows. It is None for pixels, for sparse input, from
        256 numeric columns on, and if ``visible_units`` is set.
    max_iter : int or "auto", default="auto"
        Epochs in one call to ``fit``. "auto" runs enough for 4,000 updates (2,000 from
        256 columns on), but at least 20 and at most 100. It first trains on four fifths
        of the rows, and runs fewer epochs if that overfits. A number is run in full,
        even if it overfits.
    random_state : int, RandomState instance or None, default=None
        Seeds the first weights, the validation split, shuffling and sampling.

    Other Parameters
    ----------------
    categorical_features : "auto", "from_dtype" or array-like, default="auto"
        Columns of text or of a categorical dtype are categories, with one unit for each
        level. Names, indices or a mask add more columns. The two strings add none.
    monotonic_cst : dict, array-like of shape (n_features,) or None, default=None
        For two classes: 1 for a column with which the probability of ``classes_[1]``
        never falls, -1 for one with which it never rises, and 0 for a free one. A dict
        goes by the columns' names. Missing values are then never inferred from the row.
    time_column : str, int, "auto" or None, default="auto"
        The date that orders the rows, by name or index. Inner splits hold out stretches
        of it, and rows after its last training date get a forecast. "auto" takes the
        date in whose order the rows are listed, and None takes none.
    visible_units : {"auto", "bernoulli", "gaussian"}, default="auto"
        "auto" chooses by column: Bernoulli where the training values lie in [0, 1],
        else Gaussian. If there are missing values, it chooses as
        ``GaussianRBMTransformer(gaussian="auto")`` does. "bernoulli" learns a min-max
        map for columns outside [0, 1].
    learn_variance : bool or "auto", default="auto"
        Whether each Gaussian unit learns its variance, down to a hundredth of its
        column's, or keeps that. Only the generative term bears on it. "auto" learns.
    class_weight : dict, "balanced" or None, default=None
        A weight for each label, multiplied with the sample weights. "balanced" gives
        every class the same total weight.
    unlabeled : label or None, default=None
        The label, such as -1, that marks a row as unlabelled. Such rows train the
        generative side alone, and count in neither ``classes_`` nor ``score``.
    unlabeled_weight : float, default=0.1
        The factor of their mean log p(x) in the objective, whatever ``alpha`` is. With
        0 they are left out.
    sampler : {"cd", "pcd"}, default="cd"
        Contrastive divergence starts its chains at each batch and keeps visible
        units at their means, unless their variance is learned. The persistent form
        keeps one chain for each row of a batch from update to update, and samples
        every unit.
    n_gibbs_steps : int, default=1
        Gibbs steps for each update: the k of CD-k.
    solver : {"adam", "sgd"}, default="adam"
        The update rule.
    learning_rate : float or "auto", default="auto"
        The step size, applied to gradients that are means over the batch. "auto" is
        0.06 / sqrt(n_features), at most 0.03, for "adam", and 0.01 for "sgd". It grows
        with the root of a large table's batch size.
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
        0.5 / (n_samples * (n_classes - 1)).
    group_lasso : float or "auto", default="auto"
        Adds to the mean loss, for each column, this times the norm of its weights times
        the root of its number of units. That switches irrelevant columns off. "auto"
        is ``2 * (1 - alpha) / n_samples``, more beyond 64 columns, or 0 if that is
        clearly better on held-out rows. From 256 columns on it is the lasso that must
        be clearly better. It is 0 on very sparse rows, with unlabelled rows, and in a
        stream.
    input_dropout : float in [0, 1) or "auto", default="auto"
        The probability that the discriminative term sees a non-zero value as its
        column's mean. "auto" is up to 0.25 where rows are few and up to 0.6 where
        columns are many.
    linear_score : bool or "auto", default="auto"
        Whether the hidden units also get the prediction of a ridge regression, which
        finds rare levels and many weak effects at once. It folds into ``components_``.
        "auto" is True, except in a stream and where a fitted model goes on. At
        ``alpha=1`` there is none.
    calibrate : bool or "auto", default="auto"
        Whether to solve for the class biases last, so that over the training rows each
        class's probabilities sum to its count. "auto" is True.
    sparsity_target : float in (0, 1) or None, default=None
        The mean activation at which each hidden unit starts, and towards which its
        bias is drawn.
    sparsity_strength : float, default=10.0
        A bias moves by this times the learning rate times its unit's relative excess
        over the target. With 0 the target only sets the start.
    batch_size : int or "auto", default="auto"
        Rows for each update: 1 is online, the number of rows or more is full batch.
        "auto" is 64, or 128 from 256 columns on, or half of the rows if there are no
        more than that. With fewer columns it grows to n_samples / 256, up to 512.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new random order.
    centering : bool, default=True
        Whether training standardises Bernoulli columns, as it always does Gaussian
        ones, and centres the hidden units. The fitted weights apply to X as given
        either way.
    init : {"normal", "small", "uniform"}, default="normal"
        "normal" starts from normal weights that are larger the more discriminative
        the objective is, and "small" from a deviation of 0.01, as "normal" does if
        there are unlabelled rows. Both give each visible unit its column's mean.
        "uniform" draws every parameter from (0, 0.1).
    early_stopping : bool or "auto", default="auto"
        Whether to watch the weighted log loss of the validation rows,
        stop when it no longer falls, and keep the best weights. "auto" does so if
        ``fit`` gets ``X_val``.
    validation_fraction : float in (0, 1), default=0.1
        The share of rows held out for early stopping, unless ``fit`` gets ``X_val``.
    n_iter_no_change : int or "auto", default="auto"
        Stop after this many epochs in a row that do not beat the best by ``tol``.
        "auto" is 10, or from 4 to 20 in a search, where larger tables get fewer.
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
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    label_components_ : ndarray of shape (n_components, n_classes)
        The weights between hidden units and classes.
    intercept_label_ : ndarray of shape (n_classes,)
        The class biases.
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
        The column to which each belongs. Those derived from a date follow the user's.
    time_column_ : str, int or None
        The date that orders the rows, with "auto" resolved.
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
        The steps of mean field, which infers missing values. It is 0 at ``alpha=0``.
    n_components_, n_bins_, batch_size_, max_iter_ : int
        The settings that the last call used, with "auto" resolved.
    alpha_, learning_rate_, weight_decay_, group_lasso_, input_dropout_ : float
        Likewise.
    learning_rate_schedule_ : str
        Likewise.
    average_, learn_variance_, linear_score_, calibrate_ : bool
        Likewise.
    n_iter_ : int
        Epochs run, over all calls since the model was started.
    loss_curve_ : list of float
        The mean log loss of each epoch's batches, under dropout, whatever ``alpha`` is.
    validation_loss_curve_ : list of float or None
        The validation loss after each epoch that had early stopping.
    reconstruction_curve_, free_energy_gap_curve_ : list of float or None
        With early stopping, the mean ``reconstruction_error`` of at most 512 validation
        rows, and their ``free_energy_gap`` to as many training rows.
    best_validation_loss_ : float or None
        The validation loss of the weights kept, before ``calibrate`` shifts the class
        biases; None without early stopping.
    best_iteration_ : int or None
        The epoch, counted from 1, that gave them; None without early stopping.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's mean absolute share in ``explain``, over at most 1,000 training
        rows. They sum to 1.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import ClassificationRBM
    >>> X, y = load_wine(return_X_y=True)
    >>> rbm = ClassificationRBM(alpha=0.1, random_state=0).fit(X[::2], y[::2])
    >>> rbm.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _defaults = auto.CLASSIFIER

    _: KW_ONLY
    class_weight: ClassWeight = None
    unlabeled: Scalar | None = None
    unlabeled_weight: float = 0.1

    @classmethod
    def textbook(cls, n_components: int = 10, **parameters: Any) -> "ClassificationRBM":
        """Make the classification RBM of Erhard (2017).

        It has Bernoulli units, no bins and alpha 0.5. It takes 1,000 steps of CD-1 by
        uncentred SGD on the full batch, with no regulariser, score or calibration.

        Parameters
        ----------
        n_components : int, default=10
            The hidden units.
        **parameters : dict
            The constructor's other arguments, which win over the textbook's.

        Returns
        -------
        ClassificationRBM
            An ordinary unfitted estimator, whose repr shows its settings.

        Examples
        --------
        >>> from skcrbm import ClassificationRBM
        >>> ClassificationRBM.textbook(alpha=0.1).learning_rate
        0.01
        """
        return cls(n_components, **textbook.CLASSIFICATION_RBM | parameters)

    @with_callbacks
    def partial_fit(
        self,
        X: TableLike,
        y: VectorLike,
        classes: VectorLike | None = None,
        sample_weight: VectorLike | None = None,
    ) -> "ClassificationRBM":
        """Train for one epoch over these rows, in batches.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The next rows of the stream.
        y : array-like of shape (n_samples,)
            Their labels.
        classes : array-like of shape (n_classes,), default=None
            Every label of the stream. The first call needs it.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.

        Returns
        -------
        self
            The updated estimator.
        """
        arguments = FitArguments(X, y, sample_weight, partial=True, classes=classes)
        return self._fit_or_undo(arguments)

    def _read_training(self, arguments: FitArguments) -> Training:
        if arguments.partial:
            self._begin_batch(arguments.classes)
        return super()._read_training(arguments)

    def _begin_batch(self, classes: Any) -> None:
        """Check what a stream needs, and set ``classes_`` at its first batch."""
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            raise ValueError(
                "partial_fit cannot see the whole stream, so class_weight='balanced' "
                "is not defined. Pass a dict, for example from compute_class_weight."
            )
        resumes = self.__sklearn_is_fitted__()
        if classes is not None:
            classes, _ = self._split_labels(classes, None, "classes")
            classes = distinct_classes(classes, "classes")
            if resumes and not np.array_equal(classes, self.classes_):
                raise ValueError(
                    f"classes is {classes}, but the model has {self.classes_}."
                )
            self.classes_ = classes
        elif not resumes:
            raise ValueError("classes must be passed on the first call to partial_fit.")
