"""Filling in missing values."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._checks import Parameters, layer_seeds
from .._data.inputs import check_weights, mark_missing
from .._data.matrices import LazyMatrix, output_dtype
from .._data.outliers import warn_of_squashed_columns
from .._data.reader import Reader
from .._data.rows import Rows
from .._data.tables import check_table
from .._devices import to_host
from .._inference.rbm import imputed
from .._kernels.random import Generator
from .._runtime.tasks import with_callbacks
from .._training import auto
from .._training.auto import DataShape
from .._training.completion import BATCH_SIZE, fine_tune_completion
from .._training.monitor import Monitor
from .._training.records import Checkpoint
from .._typing import Array, Matrix
from .base.attributes import read_checkpoint, read_model, write_checkpoint, write_reader
from .base.estimator import ESTIMATOR, fitted_method
from .base.nested import BaseNestedModel
from .base.stacks import fitted_rbms, pretrain
from .base.templates import single_rbm


@dataclass(**ESTIMATOR)
class RBMImputer(OneToOneFeatureMixin, TransformerMixin, BaseNestedModel):
    """Fill in missing values with their means under an RBM, given the rest of the row.

    The RBM trains on the rows as they are, gaps and all. Its mean-field inference is
    then unfolded into a network, and fine-tuned to infer observed values that are
    hidden from it. The result is deterministic, and an observed value never changes.

    Parameters
    ----------
    rbm : BernoulliRBMTransformer, GaussianRBMTransformer or None, default=None
        A template, which is cloned, or a fitted RBM in a ``FrozenEstimator``. None is
        ``GaussianRBMTransformer(gaussian="auto")``, or ``BernoulliRBMTransformer()``
        where that would give no column a Gaussian unit.
    max_iter : int or "auto", default="auto"
        Epochs of fine-tuning. 0 gives the RBM's own inference, as "auto" does for a
        frozen one; otherwise "auto" is as in ``BernoulliRBMTransformer``.
    missing_values : number, np.nan, None or pandas.NA, default=np.nan
        What marks a missing value. Sparse input cannot use 0.
    add_indicator : bool, default=False
        Whether to append a ``MissingIndicator``'s columns: one for each column that had
        missing values in ``fit``.
    keep_empty_features : bool, default=False
        Whether a column without any observed value in ``fit`` is kept, and filled with
        0. Otherwise it is dropped.
    verbose : int, default=0
        Whether to show the losses and the time left: as a bar, or as lines in a log.
    random_state : int, RandomState instance or None, default=None
        Seeds fine-tuning, and the RBM in place of the template's own.

    Attributes
    ----------
    rbm_ : estimator
        The fitted RBM, before fine-tuning.
    n_iter_ : int
        Epochs of fine-tuning run.
    loss_curve_ : list of float
        Each one's mean loss on a hidden value: half the squared error in scaled units,
        or for a Bernoulli unit the log loss.
    indicator_ : MissingIndicator or None
        None without ``add_indicator``.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had them.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import RBMImputer
    >>> X = load_wine().data
    >>> X[::5, 0] = np.nan
    >>> filled = RBMImputer(random_state=0).fit_transform(X)
    >>> bool(11 < filled[0, 0] < 15), bool((filled[:, 1:] == X[:, 1:]).all())
    (True, True)
    """

    _example_template = "GaussianRBMTransformer"

    rbm: Any = None
    _: KW_ONLY
    max_iter: int | str = "auto"
    missing_values: Any = np.nan
    add_indicator: bool = False
    keep_empty_features: bool = False
    categorical_features: Any = "auto"
    n_bins: int | str | None = None
    verbose: int = 0
    random_state: Any = None

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "RBMImputer":
        """Train the RBM, and fine-tune its inference.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows, with or without missing values.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._fitting(X, y, sample_weight) as task:
            given = Parameters(self)
            keep_empty = given.flag("keep_empty_features")
            X = mark_missing(
                check_table(self, X, reset=True).numbers(), self.missing_values
            )
            write_reader(self, Reader())
            labels = np.zeros(X.shape[0], np.intp)
            weights = check_weights(sample_weight, len(labels), "sample_weight")
            rows, self._indicated = Rows.with_positive_weight(X, labels, weights), None
            if given.flag("add_indicator"):
                observed = Rows.with_positive_weight(
                    X, labels, labels + 1.0
                ).statistics.observed
                self._indicated = np.flatnonzero(observed < 1).tolist()
            n_epochs = given.integer("max_iter", 0, self._auto_epochs(rows))
            rbm_seed, seed = layer_seeds(self.random_state, 2)
            warn_of_squashed_columns(rows, self._name_of_unit)
            rbm = single_rbm(self, rows.statistics, rbm_seed, "To impute")
            (model,) = pretrain(task.begin_fit(2), rbm, rows).members
            (self.rbm_,) = fitted_rbms(self, [rbm])
            self._kept = np.flatnonzero(model.observed | keep_empty)
            tuned, monitor, rng = None, Monitor(), Generator(seed)
            with (
                task.running("fine-tuning", n_epochs) as run,
                self._reporting(run, monitor, n_epochs),
            ):
                if n_epochs:
                    start = read_checkpoint(self.rbm_)
                    tuned = fine_tune_completion(start, rows, n_epochs, monitor, rng)
            self._store(tuned, monitor)
        return self

    @property
    def indicator_(self) -> Any:
        """A ``MissingIndicator``; None without ``add_indicator``."""
        from sklearn.impute import MissingIndicator  # It is slow to import.

        # Made on demand: a stored one would tie the model to one scikit-learn.
        check_is_fitted(self)
        if self._indicated is None:
            return None
        row = np.zeros((1, self.n_features_in_))
        row[0, self._indicated] = np.nan
        indicator = MissingIndicator(error_on_new=False)
        return indicator.set_output(transform="default").fit(row)

    @fitted_method
    def transform(self, X: Any) -> Matrix:
        """Fill in the missing values.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to complete.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_features_out)
            A copy, sparse if X is. A two-valued column gets the mean of its two values
            under their probabilities: round it if you need one of them.
        """
        X = mark_missing(check_table(self, X).numbers(), self.missing_values)
        filled = imputed(read_model(self._unfolded or self.rbm_), X)
        whole = filled[:] if isinstance(filled, LazyMatrix) else filled
        out = whole[:, to_host(self._kept)].astype(output_dtype(X), copy=False)
        if self._indicated is None:
            return out
        if sparse.issparse(X):
            return sparse.hstack([out, self.indicator_.transform(X)], "csr")
        missing = np.isnan(X[:][:, np.array(self._indicated, np.intp)])
        return np.concatenate([out, missing], axis=1)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns that ``transform`` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input's columns; by default those seen in ``fit``.

        Returns
        -------
        ndarray of str
            The kept columns' names, and then the indicator's.
        """
        names = super().get_feature_names_out(input_features)
        kept = names[to_host(self._kept)]
        if self._indicated is None:
            return kept
        return np.hstack([kept, self.indicator_.get_feature_names_out(names)])

    def _store(self, result: Checkpoint | None, monitor: Monitor) -> None:
        self._unfolded = result and copy(self.rbm_)
        if result:
            write_checkpoint(self._unfolded, result)
        self.n_iter_, self.loss_curve_ = len(monitor.losses), list(monitor.losses)

    def _auto_epochs(self, rows: Rows) -> int:
        shape = DataShape(len(rows), self.n_features_in_, 0)
        frozen = isinstance(self.rbm, FrozenEstimator)
        return 0 if frozen else auto.max_iter(shape, len(rows), BATCH_SIZE)
