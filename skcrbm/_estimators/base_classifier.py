"""What the classifiers share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._devices import place, to_host
from .._forecast.later_rows import LaterRows
from .._frames.labels import (
    distinct_classes,
    row_classes,
    split_labels,
    warn_if_unmarked,
)
from .._kernels.elementary import slices
from .._rows.inputs import check_weights
from .._rows.matrices import COPIED_VALUES
from .._typing import Array, Matrix, Seed, TableLike, VectorLike
from .base import BaseModel, fitted_method
from .prediction import model_log_posterior


class BaseClassifier(ClassifierMixin, BaseModel):
    """A classifier that is defined by its ``_log_posterior``."""

    classes_: Array
    _learns_fill_values = True

    @fitted_method
    def predict_log_proba(self, X: TableLike) -> Array:
        """Compute the logarithm of the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Log probabilities, in the order of ``classes_``.
        """
        return self._log_probabilities(*self._read_dated(X))

    @fitted_method
    def predict_proba(self, X: TableLike) -> Array:
        """Compute the probability of each class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, in the order of ``classes_``.
        """
        log_probabilities = self._log_probabilities(*self._read_dated(X))
        return np.exp(log_probabilities, out=log_probabilities)

    @fitted_method
    def decision_function(self, X: TableLike) -> Array:
        """Compute confidence scores.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The log odds of ``classes_[1]`` for two classes, else log probabilities.
        """
        log_probabilities = self._log_probabilities(*self._read_dated(X))
        return (
            log_probabilities[:, 1] - log_probabilities[:, 0]
            if log_probabilities.shape[1] == 2
            else log_probabilities
        )

    @fitted_method
    def predict(self, X: TableLike) -> Array:
        """Predict the most probable class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        X, later = self._read_dated(X)
        return place(self._most_probable(X, later), X)

    def score(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> float:
        """Compute the accuracy on the labelled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        y : array-like of shape (n_samples,)
            Their labels. Rows marked as ``unlabeled`` do not count.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
            The weighted share of right predictions.
        """
        from sklearn.metrics import accuracy_score  # It is slow to import.

        check_is_fitted(self)
        predictions = self._most_probable(*self._read_dated(X))
        y, labelled = self._split_labels(y, len(predictions), "y")
        weights = check_weights(sample_weight, len(predictions), "sample_weight")
        if not weights[labelled].any():
            raise ValueError("y has no labelled row of positive weight to score.")
        return accuracy_score(y, predictions[labelled], sample_weight=weights[labelled])

    def _log_posterior(self, X: Matrix) -> Array:
        return model_log_posterior(self, X)

    def _log_probabilities(self, X: Matrix, later: LaterRows | None) -> Array:
        found = self._log_posterior(X)
        return later.of_classes(found) if later else found

    def _most_probable(self, X: Matrix, later: LaterRows | None) -> Array:
        # The probabilities of all rows at once could outgrow the memory.
        parts = slices(X.shape[0], max(COPIED_VALUES // len(self.classes_), 1))
        found = (self._log_probabilities(X[p], later and later[p]) for p in parts)
        indices = [log_probabilities.argmax(axis=1) for log_probabilities in found]
        return self.classes_[np.concatenate(to_host(indices))]

    def _split_labels(
        self, y: Any, n_rows: int | None, name: str
    ) -> tuple[Array, Array]:
        return split_labels(y, n_rows, name, self._given.get("unlabeled"))

    def _training_labels(self, y: Any, weights: Array, *, reset: bool) -> Array:
        """Each row's class index. With ``reset``, the labels become ``classes_``."""
        labels, labelled = self._split_labels(y, len(weights), "y")
        if reset:
            self.classes_ = distinct_classes(labels, "y")
            if labelled.all():
                warn_if_unmarked(labels, self.classes_)
            if not weights[labelled].any():
                raise ValueError("sample_weight is zero for every labelled row.")
        return row_classes(labels, labelled, self.classes_, "y")

    def _labels(self, y: Any, n_rows: int, name: str) -> Array:
        return row_classes(*self._split_labels(y, n_rows, name), self.classes_, name)


class ClassSamplerMixin:
    """Gives ``sample`` to a classifier that draws rows through its RBMs."""

    _sample: Callable[..., Any]

    @fitted_method
    def sample(
        self,
        n_samples: int = 1,
        y: VectorLike | None = None,
        *,
        n_steps: int = 1000,
        n_temperatures: int = 1,
        means: bool = False,
        random_state: Seed = None,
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
        chain = {"n_steps": n_steps, "n_temperatures": n_temperatures, "means": means}
        return self._sample(n_samples, y, random_state, **chain)
