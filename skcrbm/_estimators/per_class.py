"""One RBM for each class."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, validate_data

from .._devices import place, to_host, unwrap, wrap
from .._kernels.elementary import log_softmax
from .._kernels.threads import reproducible_threads
from .._training.columns import ColumnStatistics
from .._training.interruption import Interruption, current_interruption, listening
from .._training.matrices import finite_as, is_out_of_core, new_result, quiet_overflow
from .._training.memory import require_memory
from .._training.rows import Rows
from .._training.softmax import train_softmax
from .._typing import Array, Matrix
from . import auto
from .base import BaseRowEstimator
from .base_rbm import BaseRBM
from .callbacks import Task
from .classifier import PosteriorClassifierMixin
from .fitting import fitting
from .input_checks import check_features, output_dtype
from .label_checks import repeat_scalar
from .parameter_checks import (
    check_integer,
    check_real,
    check_verbose,
    choose,
    draw_seeds,
)
from .rbm_settings import rbm_settings
from .templates import TemplateMixin, fitted_rbms, single_rbm


class PerClassRBMClassifier(PosteriorClassifierMixin, TemplateMixin, BaseRowEstimator):
    """One unsupervised RBM for each class, and a softmax over their free energies.

    Each RBM knows its class's density only up to a constant of its own, so the free
    energies cannot be compared as they are. The softmax layer learns how to.

    Parameters
    ----------
    rbm : BernoulliRBMTransformer, GaussianRBMTransformer or None, default=None
        A template, cloned for each class. None is as in ``RBMImputer``: a unit that
        suits each column. All classes choose their units and scales from all training
        rows, so that they model one space.
    weight_decay : float or "auto", default="auto"
        Adds ``weight_decay / 2`` times the softmax layer's squared weights, for scaled
        free energies, to its mean log loss. "auto" is 0.5 / (n_samples * (n_classes
        - 1)).
    class_weight : dict, "balanced" or None, default=None
        A weight for each label in the softmax layer's loss, multiplied with the sample
        weights. "balanced" gives every class the same total weight.
    n_jobs : int or None, default=None
        How many classes joblib fits at once. It does not change the result.
    verbose : int, default=0
        Whether to show the losses and the time left: as a bar, or as lines in a log.
    random_state : int, RandomState instance or None, default=None
        Seeds every RBM, in place of the template's own.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    rbms_ : list of estimators
        The fitted RBMs, in the order of ``classes_``.
    class_prior_ : ndarray of shape (n_classes,)
        Each class's share of the sample weights, by which ``sample`` draws labels.
    energy_coef_ : ndarray of shape (n_classes, n_classes)
        With F holding each RBM's ``free_energy`` in a column, the logits are
        ``F @ energy_coef_ + energy_intercept_``.
    energy_intercept_ : ndarray of shape (n_classes,)
        The biases of the softmax layer.
    weight_decay_ : float
        The value that was used, with "auto" resolved.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import PerClassRBMClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> model = PerClassRBMClassifier(random_state=0).fit(X[::2], y[::2])
    >>> len(model.rbms_), model.score(X[1::2], y[1::2]) > 0.9
    (3, True)
    """

    _example_template = "GaussianRBMTransformer"

    def __init__(
        self,
        rbm: Any = None,
        *,
        weight_decay: float | str = "auto",
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.rbm = rbm
        self.weight_decay = weight_decay
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "PerClassRBMClassifier":
        """Train the RBMs, and then the softmax layer on the same rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether, and every
            class needs one that is not.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = check_features(self, X, reset=True)
        rows = self._training_rows(X, y, sample_weight, reset=True)
        weighted, _ = self._weigh_classes(rows, None)
        shape = auto.DataShape(len(rows), X.shape[1], len(self.classes_))
        self.weight_decay_ = choose(
            self, "weight_decay", auto.weight_decay(shape), check_real, 0
        )
        self.rbms_ = self._fit_rbms(rows)
        totals = np.bincount(rows.labels, rows.weights)
        self.class_prior_ = totals / totals.sum()
        energies = weighted.with_inputs(self._free_energies(X))
        layer = train_softmax(energies, self.weight_decay_)
        self.energy_coef_, self.energy_intercept_ = layer.weights, layer.bias
        return self

    def sample(
        self,
        n_samples: int = 1,
        y: Any = None,
        *,
        n_steps: int = 1000,
        n_temperatures: int = 1,
        means: bool = False,
        random_state: Any = None,
    ) -> tuple[Array, Array]:
        """Draw labels, unless they are given, and then rows from their RBMs.

        Parameters
        ----------
        n_samples, y, n_steps, n_temperatures, means, random_state
            As in ``ClassificationRBM.sample``.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The rows, in the units of the training rows.
        y : ndarray of shape (n_samples,)
            Their labels.
        """
        check_is_fitted(self)
        n_samples = check_integer(n_samples, "n_samples", 1)
        like = wrap(self.class_prior_)
        X = new_result((n_samples, self.n_features_in_), np.float64, like)
        label_seed, *seeds = draw_seeds(random_state, len(self.rbms_) + 1)
        if y is None:
            prior = to_host(self.class_prior_).astype(float)
            generator = np.random.default_rng(label_seed)
            labels = generator.choice(len(seeds), n_samples, p=prior / prior.sum())
        else:
            labels = self._class_indices(repeat_scalar(y, n_samples), n_samples, "y")
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
            drawn = self.rbms_[label].sample(
                count,
                n_steps=n_steps,
                n_temperatures=n_temperatures,
                means=means,
                random_state=seeds[label],
            )
            X[labels == label] = wrap(drawn)
        return unwrap((X, place(self.classes_[labels], X)))

    def _log_posterior(self, X: Matrix) -> Array:
        weights, bias = to_host((self.energy_coef_, self.energy_intercept_))
        with reproducible_threads(), quiet_overflow():
            log_probabilities = log_softmax(self._free_energies(X) @ weights + bias)
        return finite_as(log_probabilities, output_dtype(X))

    def _fit_rbms(self, rows: Rows) -> list[BaseRBM]:
        check_verbose(self.verbose)
        if isinstance(self.rbm, FrozenEstimator):
            raise TypeError(f"rbm must be one unfitted template, got {self.rbm!r}.")
        counts = np.bincount(rows.labels, minlength=len(self.classes_))
        if not counts.all():
            raise ValueError(
                f"The class {self.classes_.tolist()[counts.argmin()]!r} has no row of "
                "positive sample_weight to fit its RBM on."
            )
        population = self._column_statistics(rows)
        template = single_rbm(self, population, 0, "To model one class")
        shape = auto.DataShape(len(rows), self.n_features_in_, 0)
        n_weights = rbm_settings(template, shape, 1).n_hidden * shape.n_features
        require_memory(
            8 * len(counts) * (n_weights + 2 * rows.X.shape[0]),
            f"One RBM for each of {len(counts):,} classes, with their free energies,",
            "Use ClassificationRBM",
        )
        fit, interruption = self._task.begin_fit(len(counts)), current_interruption()
        # Sent late, a class hears of a Ctrl-C that came before it.
        rbms = Parallel(self.n_jobs, batch_size=1, pre_dispatch="n_jobs")(
            delayed(_fit_class)(
                fit.subtask("class").for_worker(),
                interruption,
                clone(template).set_params(random_state=seed),
                *_portable(rows[rows.labels == label]),
                population,
            )
            for label, seed in enumerate(draw_seeds(self.random_state, len(counts)))
        )
        return [fitted_rbms(self, [rbm])[0] for rbm in rbms]

    def _free_energies(self, X: Matrix) -> Array:
        """In float64: float32 would lose the small differences between large ones."""
        energies = new_result((X.shape[0], len(self.rbms_)), np.float64, X)
        for label, rbm in enumerate(self.rbms_):
            energies[:, label] = rbm._free_energy(X, None, np.float64)
        return energies


def _portable(rows: Rows) -> tuple[Matrix, Array, Array]:
    """What a worker needs of these rows. A memory map travels by its name."""
    if is_out_of_core(rows.X):
        return rows.X, rows.index, rows.weights
    return rows.read(), np.arange(len(rows)), rows.weights


def _fit_class(
    task: Task, interruption: Interruption | None, rbm: BaseRBM, *data: Any
) -> BaseRBM:
    with listening(interruption), task.delegated_to(rbm):
        return _fit_rows(rbm, *data)


@fitting
def _fit_rows(
    rbm: BaseRBM, X: Matrix, index: Array, weights: Array, population: ColumnStatistics
) -> BaseRBM:
    validate_data(rbm, X, skip_check_array=True)
    rows = Rows(X, index, np.zeros_like(index), weights)
    rbm._train(rows, partial=False, population=population)
    return rbm
