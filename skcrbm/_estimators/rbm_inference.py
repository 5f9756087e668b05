"""Reading a fitted RBM from its attributes, and running it over the user's rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._kernels.products import Inputs, to_dense
from .._kernels.threads import reproducible_threads
from .._models.coding import Coding
from .._models.missing import fill
from .._models.parameters import RBMParameters
from .._models.rbm import RBM, MeanField, hidden_activation
from .._training.holes import fill_holes, has_holes
from .._training.rows import map_rows
from .._typing import Array, Matrix
from .auto import mean_field_steps
from .base import BaseRowEstimator
from .input_checks import check_features, output_dtype


class FittedRBM(BaseRowEstimator):
    """The fitted attributes *are* the model: every method reads it from them."""

    _training_state: dict[str, Any]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _models_rows(self) -> bool:
        """Whether any generative term has trained it."""
        return self._training_state["generative"]

    @property
    def _ever_observed(self) -> Array:
        return self._training_state["statistics"]["observed"] > 0

    def _folded(self) -> RBMParameters:
        n_hidden, n_visible = self.components_.shape
        n_classes = len(getattr(self, "intercept_label_", ()))
        folded = RBMParameters(n_visible, n_hidden, n_classes, np.float64)
        folded.weights[:] = self.components_.T
        folded.hidden_bias[:] = self.intercept_hidden_
        folded.visible_bias[:] = self.intercept_visible_
        if n_classes:
            folded.label_weights[:] = self.label_components_.T
            folded.label_bias[:] = self.intercept_label_
        return folded

    def _coded(self, dtype: Any, n_steps: int | None = None) -> tuple[RBM, Coding]:
        """In units where columns have mean zero, and Gaussian units variance one.

        ``n_steps`` takes the place of the model's own steps of mean field.
        """
        coding = Coding(
            centre=self.feature_mean_,
            scale=self.feature_scale_ * np.sqrt(self.visible_variance_),
            gaussian=self.visible_units_ == "gaussian",
            offset=self.feature_offset_,
            span=self.feature_scale_,
            gaussian_hidden=self._training_state["coding"]["gaussian_hidden"],
        )
        if n_steps is None:
            classifier = hasattr(self, "classes_")
            n_steps = (
                mean_field_steps(classifier=classifier) if self._models_rows else 0
            )
        mean_field = MeanField(np.zeros(len(coding.centre), dtype), n_steps)
        rbm = RBM.from_folded(self._folded(), coding, dtype)
        return replace(rbm, mean_field=mean_field), coding

    def _check_fitted_input(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return check_features(self, X)

    def _optional_indices(self, y: Any, n_rows: int) -> Array:
        """Class indices, with -1 where there is no label."""
        if y is None:
            return np.full(n_rows, -1)
        if not hasattr(self, "classes_"):
            raise ValueError(
                f"{type(self).__name__} has no classes, so y must be None."
            )
        return self._class_indices(y, n_rows, "y")

    def _map_rows(
        self,
        function: Callable[[RBM, Coding, Inputs, slice], Array],
        X: Matrix,
        dtype: Any = None,
        *,
        dense: bool = False,
    ) -> Array:
        """``dense`` says that ``function`` forms whole rows even from sparse ones."""
        dtype = output_dtype(X) if dtype is None else dtype
        dense = dense or (sparse.issparse(X) and has_holes(X))
        with reproducible_threads():
            rbm, coding = self._coded(dtype)
            return map_rows(
                lambda inputs, part: function(rbm, coding, inputs, part),
                X,
                coding,
                dtype,
                width=max(rbm.parameters.shape[0 if dense else 1 :]),
            )

    def _evaluate(
        self, function: Callable[[RBM, Inputs], Array], X: Matrix, dtype: Any = None
    ) -> Array:
        """``function`` sees the rows with their holes filled."""
        return self._map_rows(
            lambda rbm, _, inputs, __: function(rbm, fill(rbm, inputs)), X, dtype
        )

    def _hidden_means(self, X: Matrix, dtype: Any = None) -> Array:
        return self._evaluate(hidden_activation, X, dtype)

    def _without_holes(self, X: Matrix, n_steps: int | None = None) -> Matrix:
        """X itself, or a copy with its holes filled; a column never seen gets 0."""
        if not has_holes(X):
            return X
        dtype = output_dtype(X)
        with reproducible_threads():
            rbm, coding = self._coded(dtype, n_steps)

            def infer(rows: Array) -> Array:
                filled = to_dense(fill(rbm, coding.encode(rows, dtype)))
                return coding.decode(filled, two_valued=False) * self._ever_observed

            return fill_holes(X, infer, dtype, max(rbm.parameters.shape))
