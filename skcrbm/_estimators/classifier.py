"""What the classifiers share: labels, class weights and prediction."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._devices import place, to_host
from .._kernels.elementary import slices
from .._training.rows import Rows
from .._typing import Array, Matrix
from .devices import follows_input
from .input_checks import check_fitted_input, check_weights
from .label_checks import (
    check_class_weight,
    class_indices,
    distinct_classes,
    split_labels,
)

# Those of all rows at once could outgrow the memory, where X is on disk.
_MOST_PROBABILITIES = 2**20


class PosteriorClassifierMixin(ClassifierMixin):
    """A classifier that is defined by its ``_log_posterior``."""

    classes_: Array
    class_weight: Any

    @follows_input
    def predict_log_proba(self, X: Any) -> Array:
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
        return self._log_posterior(check_fitted_input(self, X))

    @follows_input
    def predict_proba(self, X: Any) -> Array:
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
        log_probabilities = self._log_posterior(check_fitted_input(self, X))
        return np.exp(log_probabilities, out=log_probabilities)

    @follows_input
    def decision_function(self, X: Any) -> Array:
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
        scores = self._log_posterior(check_fitted_input(self, X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @follows_input
    def predict(self, X: Any) -> Array:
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
        X = check_fitted_input(self, X)
        return place(self._most_probable(X), X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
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

        predictions = self._most_probable(check_fitted_input(self, X))
        y, labelled = self._split_labels(y, len(predictions), "y")
        weights = check_weights(sample_weight, len(predictions), "sample_weight")
        if not weights[labelled].any():
            raise ValueError("y has no labelled row of positive weight to score.")
        return accuracy_score(y, predictions[labelled], sample_weight=weights[labelled])

    def _log_posterior(self, X: Matrix) -> Array:
        raise NotImplementedError

    def _most_probable(self, X: Matrix) -> Array:
        parts = slices(X.shape[0], max(_MOST_PROBABILITIES // len(self.classes_), 1))
        indices = [self._log_posterior(X[part]).argmax(axis=1) for part in parts]
        return self.classes_[np.concatenate(to_host(indices))]

    def _split_labels(
        self, y: Any, n_rows: int | None, name: str
    ) -> tuple[Array, Array]:
        return split_labels(y, n_rows, name, getattr(self, "unlabeled", None))

    def _training_rows(
        self, X: Matrix, y: Any, sample_weight: Any, *, reset: bool
    ) -> Rows:
        """The training rows; with ``reset``, their labels become the classes."""
        labels, labelled = self._split_labels(y, X.shape[0], "y")
        if reset:
            self.classes_ = distinct_classes(labels, "y")
        weights = check_weights(sample_weight, X.shape[0], "sample_weight")
        if reset and not weights[labelled].any():
            raise ValueError("sample_weight is zero for every labelled row.")
        indices = _spread(class_indices(labels, self.classes_, "y"), labelled)
        return Rows.with_positive_weight(X, indices, weights)

    def _class_indices(self, y: Any, n_rows: int, name: str) -> Array:
        labels, labelled = self._split_labels(y, n_rows, name)
        return _spread(class_indices(labels, self.classes_, name), labelled)

    def _weigh_classes(
        self, rows: Rows, validation: Rows | None
    ) -> tuple[Rows, Rows | None]:
        """Multiply in the class weights, which the training rows alone decide."""
        if not rows or self.class_weight is None:
            return rows, validation
        totals = np.bincount(rows.labels, rows.weights, minlength=len(self.classes_))
        by_class = check_class_weight(self.class_weight, self.classes_, totals)

        def weigh(part: Rows, purpose: str) -> Rows:
            weights = part.weights * by_class[part.labels]
            if not weights.any():
                raise ValueError(f"class_weight gives every {purpose} row zero weight.")
            return Rows(part.X, part.index, part.labels, weights).where(weights > 0)

        return weigh(rows, "training"), validation and weigh(validation, "validation")


def _spread(indices: Array, labelled: Array) -> Array:
    """The class index of every row: -1 where it has no label."""
    if labelled.all():
        return indices
    of_all = np.full(len(labelled), -1, np.intp)
    of_all[labelled] = indices
    return of_all
