"""The network unfolded from RBMs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from .._constructors import ESTIMATOR
from .._tuning import textbook
from .._typing import ClassWeight, Scalar
from .base_classifier import BaseClassifier
from .base_mlp import BasePretrainedMLP
from .classification_rbm import ClassificationRBM


@dataclass(**ESTIMATOR)
class PretrainedMLPClassifier(BaseClassifier, BasePretrainedMLP):
    """A neural network with every layer started from an RBM.

    ``fit`` trains one RBM for each logistic hidden layer, from the bottom up, unfolds
    them into a network with a softmax output, and fine-tunes that on the log loss. The
    method is that of Erhard (2017). Added here are the output refit, and folds that
    choose the penalties, or keep the unfolded network if fine-tuning does not pay.

    Parameters
    ----------
    hidden_layer_sizes : int, sequence of int or None, default=None
        The units of each hidden layer, bottom first. None gives one layer, or one for
        each RBM that ``rbm`` lists, with their own ``n_components``.
    alpha : float in [0, 1], sequence of float or None, default=None
        The generative share of the objective, for all classification RBMs or for each,
        bottom first. None takes that of ``rbm``. Unlike ``MLPClassifier``'s ``alpha``
        it is no L2 penalty; that is ``weight_decay``.
    rbm : estimator, list of estimators or None, default=None
        A template that is cloned for each layer; None is ``ClassificationRBM()``. A
        plain layer takes the settings that apply to it, and only the bottom layer has
        Gaussian units. The template's ``dtype``, ``centering`` and ``init`` hold for
        the network too, while its ``class_weight`` and ``random_state`` give way to the
        network's. A list has one RBM for each layer. A fitted RBM in a
        ``FrozenEstimator`` is unfolded as it is: it leaks in cross-validation and early
        stopping if it has seen the held-out rows. A ``ClassificationRBMCV`` unfolds
        into one layer with the hidden units of all its fold models.
    solver : {"scg", "lbfgs", "adam"}, default="scg"
        Scaled conjugate gradient or SciPy's L-BFGS, which use all rows for each step,
        or Adam on batches, at a rate that falls over the second half of its epochs.
    max_iter : int or "auto", default="auto"
        The most iterations of fine-tuning, or Adam's epochs. 0 gives the unfolded
        network. "auto" is 100, or 200 with validation rows; for Adam it is as in
        ``ClassificationRBM``. Where folds choose a penalty, they may take fewer.

    Other Parameters
    ----------------
    pretraining : {"labels_on_top", "labels_throughout", "unsupervised"} or None, \
default="labels_throughout"
        "labels_throughout" has a ``ClassificationRBM`` at every layer, and
        "labels_on_top" stacks one on plain RBMs; with one layer they are the same. A
        plain RBM that ``rbm`` lists for a lower layer stays plain.
        "unsupervised" has plain RBMs alone, and starts the output at random. None
        starts every layer at random.
    bias_compensation : bool, default=True
        Whether unfolding adds the labels' mean contribution to the hidden biases of
        every classification RBM.
    refit_output : bool, default=True
        Whether unfolding corrects the output layer, by ridge regression, so that the
        network's logits match those of the top RBM on the training rows.
    freeze_hidden : bool, default=False
        Whether fine-tuning leaves the hidden layers as they are.
    weight_decay : float or "auto", default="auto"
        Adds ``weight_decay / 2`` times the squared weights to the mean loss of
        fine-tuning. It acts on the weights of each hidden layer's scaled inputs and of
        the output, and spares biases. "auto" is chosen by held-out rows, from
        3 / n_samples down by halves.
    group_lasso : float or "auto", default="auto"
        Switches irrelevant columns off in fine-tuning, as in ``ClassificationRBM`` but
        with its corner rounded. "auto" is chosen like ``weight_decay``, and with it.
    shrink : float in (0, 1] or "auto", default="auto"
        The factor on the unfolded weights at the start of fine-tuning. "auto" is 0.1,
        which keeps the features and frees saturated units, but needs some 25 iterations
        to recover. With several RBMs it is 1.
    linear_score : bool or "auto", default="auto"
        Whether fine-tuning gives the first layer a ridge regression's prediction as one
        more input. It folds into ``coefs_``. "auto" is True, unless that is frozen.
    calibrate : bool or "auto", default="auto"
        Whether to solve for the output biases last, so that over the training rows each
        class's probabilities sum to its count. "auto" is True.
    learning_rate, input_dropout : float or "auto", default="auto"
        For ``solver="adam"`` alone, as in ``ClassificationRBM``.
    batch_size : int or "auto", default="auto"
        Likewise.
    hidden_dropout : float in [0, 1) or "auto", default="auto"
        For ``solver="adam"`` alone: the probability that a hidden layer sees a unit of
        the one below as its mean, so it needs two layers. "auto" is then 0.3.
    early_stopping : bool or "auto", default="auto"
        Whether to watch the weighted log loss of validation rows, which stay out of
        pretraining too, and keep the best weights. The unfolded network is the first
        candidate. "auto" does so if ``fit`` gets ``X_val``.
    validation_fraction : float in (0, 1), default=0.1
        The share of rows held out for early stopping, unless ``fit`` gets ``X_val``.
    n_iter_no_change : int, default=6
        Stop after this many steps in a row that do not beat the best by ``tol``. A
        step that SCG rejects does not count.
    tol : float, default=0.0
        The fall in validation loss that counts as progress.
    monotonic_cst : dict, array-like of shape (n_features,) or None, default=None
        As in ``ClassificationRBM``. None leaves it to the template.
    max_time : float or None, default=None
        A budget in seconds, within which ``fit`` returns the best model that it has.
        Reading the table and one epoch of each RBM always run.
    class_weight : dict, "balanced" or None, default=None
        A weight for each label, multiplied with the sample weights. "balanced" gives
        every class the same total weight.
    unlabeled : label or None, default=None
        The label, such as -1, that marks a row as unlabelled. Such rows train every
        RBM, and count in neither fine-tuning, ``classes_`` nor ``score``.
    categorical_features, n_bins, time_column
        As in ``ClassificationRBM``. "auto" leaves the choice to the template, and any
        other value wins over it.
    verbose : int, default=0
        Whether to show the losses and the time left: as a bar, or as lines in a log.
    random_state : int, RandomState instance or None, default=None
        Seeds the validation split, the RBMs and any random layer.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coefs_ : list of ndarray
        Each layer's weights, bottom first. The first apply to ``encode(X)``, and the
        last have a column for each class, for two classes too.
    intercepts_ : list of ndarray
        Each layer's biases.
    input_scale_ : ndarray of shape (n_units,)
        The spread by which the first layer divides each column in training.
    rbms_ : list of estimators
        The fitted RBMs, bottom first, before fine-tuning; empty for a random start.
    alpha_ : float, list of float or None
        The generative share of the RBMs with labels, or of each if they differ.
    held_out_losses_ : tuple of two floats, or None
        The mean loss before and after fine-tuning, on the validation rows or else on
        the folds. None if no rows were held out.
    max_iter_ : int
        The limit that was used, with "auto" resolved; 0 if the folds have kept the
        unfolded network. The RBMs' are in ``rbms_``.
    n_bins_, weight_decay_, group_lasso_, shrink_, linear_score_, calibrate_
        Likewise.
    learning_rate_, batch_size_, input_dropout_, hidden_dropout_ : number or None
        Likewise for Adam; None with the other solvers.
    n_iter_ : int
        Iterations of fine-tuning run. If it did not pay, those that ran on a fold.
    loss_curve_ : list of float
        The training loss, with the penalties, after each of those iterations. For
        Adam, the mean log loss of each epoch's batches.
    initial_loss_, initial_validation_loss_ : float or None
        The two losses of the unfolded network, before the first iteration.
    validation_loss_curve_ : list of float or None
        The validation loss after each iteration; None without early stopping.
    best_validation_loss_ : float or None
        The validation loss of the weights kept; None without early stopping.
    best_iteration_ : int or None
        The iteration that gave them, 0 for the start; None without early stopping.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's mean absolute share in ``explain``, over at most 1,000 training
        rows. They sum to 1.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    References
    ----------
    A. A. Erhard, "Initializing Neural Networks Using Restricted Boltzmann Machines",
    M.S. thesis, University of Pittsburgh, 2017.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import PretrainedMLPClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> network = PretrainedMLPClassifier(10, alpha=0.1, random_state=0).fit(X, y)
    >>> network.coefs_[-1].shape, network.score(X, y) > 0.95
    ((10, 3), True)
    """

    _default_template = ClassificationRBM

    _: KW_ONLY
    bias_compensation: bool = True
    class_weight: ClassWeight = None
    unlabeled: Scalar | None = None

    @classmethod
    def textbook(
        cls, hidden_layer_sizes: int | Sequence[int] | None = None, **parameters: Any
    ) -> "PretrainedMLPClassifier":
        """Make the network of Erhard (2017).

        It is unfolded from ``ClassificationRBM.textbook()`` with no output refit, and
        fine-tuned by plain SCG until validation rows stop it.

        Parameters
        ----------
        hidden_layer_sizes : int, sequence of int or None, default=None
            The units of each hidden layer. None takes those of ``rbm``.
        **parameters : dict
            The constructor's other arguments, which win over the textbook's.

        Returns
        -------
        PretrainedMLPClassifier
            An ordinary unfitted estimator, whose repr shows its settings.

        Examples
        --------
        >>> from skcrbm import PretrainedMLPClassifier
        >>> PretrainedMLPClassifier.textbook(10).rbm.alpha
        0.5
        """
        template = {"rbm": ClassificationRBM.textbook()}
        return cls(hidden_layer_sizes, **textbook.NETWORK | template | parameters)
