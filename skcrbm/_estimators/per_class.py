"""One RBM for each class."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._checks import check_integer, draw_seeds
from .._constructors import ESTIMATOR
from .._devices import place, to_host, wrap
from .._frames.labels import repeat_scalar
from .._inference.prediction import per_class_log_probabilities
from .._kernels.random import Generator
from .._network.per_class import fit_per_class
from .._rbm.parameters import Layer
from .._rows.matrices import new_result
from .._runtime.tasks import Task
from .._typing import Array, ClassWeight, ColumnList, Matrix, Seed
from . import attributes
from .arguments import Training
from .attributes import read_model, read_reader, set_attributes
from .base_classifier import BaseClassifier, ClassSamplerMixin
from .inner_rbms import fitted_rbm, rbm_plan
from .templates import plain_template, single_rbm


@dataclass(**ESTIMATOR)
class PerClassRBMClassifier(ClassSamplerMixin, BaseClassifier):
    """One unsupervised RBM for each class, and a softmax over their free energies.

    Each RBM knows its class's density only up to a constant of its own, so the free
    energies cannot be compared as they are. The softmax layer learns how to. A class
    whose rows all have zero weight gets an untrained RBM, and next to no probability.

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
    categorical_features, n_bins
        As in ``ClassificationRBM``. "auto" leaves the choice to the template, and any
        other value wins over it. Without a template, numbers are not binned.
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

    _default_n_bins = None
    _default_template = staticmethod(plain_template)
    _learns_fill_values = False

    rbm: Any = None
    _: KW_ONLY
    weight_decay: float | str = "auto"
    class_weight: ClassWeight = None
    n_jobs: int | None = None
    categorical_features: ColumnList = "auto"
    n_bins: int | str | None = "auto"
    verbose: int = 0
    random_state: Seed = None

    def _train(self, training: Training, task: Task) -> None:
        if isinstance(self.rbm, FrozenEstimator):
            raise TypeError(f"rbm must be one unfitted template, got {self.rbm!r}.")
        rows = training.rows
        template = single_rbm(self, rows.statistics, 0, "To model one class")
        plan = rbm_plan(template, self)
        result = fit_per_class(plan, self._given, self.classes_, rows, task)
        self.rbms_ = [
            fitted_rbm(plan, each, self, training.arguments.X) for each in result.rbms
        ]
        self.class_prior_ = result.prior
        self.weight_decay_ = result.weight_decay
        self.energy_coef_ = result.softmax.weights
        self.energy_intercept_ = result.softmax.bias

    def _sample(self, n_samples: int, y: Any, random_state: Any, **chain: Any) -> Any:
        n_samples = check_integer(n_samples, "n_samples", 1)
        like = wrap(self.class_prior_)
        X = new_result(
            (n_samples, self.rbms_[0].components_.shape[1]), np.float64, like
        )
        label_seed, *seeds = draw_seeds(random_state, len(self.rbms_) + 1)
        prior = to_host(self.class_prior_).astype(float)
        if y is None:
            generator = np.random.default_rng(label_seed)
            labels = generator.choice(len(seeds), n_samples, p=prior / prior.sum())
        else:
            labels = self._labels(repeat_scalar(y, n_samples), n_samples, "y")
        for label, count in zip(*np.unique(labels, return_counts=True), strict=True):
            if not prior[label]:
                raise ValueError(
                    f"The class {self.classes_.tolist()[label]!r} had no row of "
                    "positive sample_weight, so none can be drawn."
                )
            rbm = set_attributes(
                copy(self.rbms_[label]), attributes.of_units(X.shape[1])
            )
            drawn = rbm.sample(count, random_state=seeds[label], **chain)
            X[labels == label] = wrap(drawn)
        rng = None if chain["means"] else Generator(label_seed)
        return read_reader(self).rows(X, rng), place(self.classes_[labels], X)

    def _log_posterior(self, X: Matrix) -> Array:
        if compression := read_reader(self).compression:
            X = compression.with_constants(X)
        softmax = to_host(Layer(self.energy_coef_, self.energy_intercept_))
        return per_class_log_probabilities(
            list(map(read_model, self.rbms_)), softmax, X
        )
