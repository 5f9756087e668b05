"""Reading a fitted RBM from its attributes, and running it over the user's rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._devices import on_device, place, to_host
from .._kernels.products import Inputs, to_dense
from .._kernels.threads import reproducible_threads
from .._models.coding import Coding
from .._models.missing import fill
from .._models.parameters import RBMParameters
from .._models.rbm import RBM, MeanField, hidden_activation
from .._training.holes import fill_holes, has_holes
from .._training.matrices import derive, finite_as, map_rows, quiet_overflow
from .._typing import Array, Matrix
from .auto import mean_field_steps
from .base import BaseRowEstimator
from .input_checks import output_dtype

#: Takes the model, its coding, some coded rows and their place in X.
RowFunction: TypeAlias = Callable[[RBM, Coding, Inputs, slice], Array]


class FittedRBM(BaseRowEstimator):
    """The fitted attributes *are* the model: every method reads it from them."""

    _training_state: dict[str, Any]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def visible_units_(self) -> Array:
        """The kind of unit of each column: "bernoulli" or "gaussian"."""
        check_is_fitted(self)
        gaussian = self._training_state["coding"]["gaussian"]
        return np.where(gaussian, "gaussian", "bernoulli")

    @property
    def _n_hidden(self) -> int:
        return self.components_.shape[0]

    @property
    def _models_rows(self) -> bool:
        """Whether any generative term has trained it."""
        return self._training_state["generative"]

    @property
    def _ever_observed(self) -> Array:
        return self._training_state["statistics"]["observed"] > 0

    def _folded(self) -> RBMParameters:
        n_hidden, n_visible = self.components_.shape
        n_classes = len(getattr(self, "classes_", ()))
        folded = RBMParameters(n_visible, n_hidden, n_classes, np.float64)
        folded.weights[:] = to_host(self.components_).T
        folded.hidden_bias[:] = to_host(self.intercept_hidden_)
        folded.visible_bias[:] = to_host(self.intercept_visible_)
        if n_classes:
            folded.label_weights[:] = to_host(self.label_components_).T
            folded.label_bias[:] = to_host(self.intercept_label_)
        return folded

    def _coded(
        self, dtype: Any, like: Any, n_steps: int | None = None
    ) -> tuple[RBM, Coding]:
        """In units where columns have mean zero, and Gaussian units variance one.

        Both come where ``like`` is. ``n_steps`` replaces its own steps of mean field.
        """
        span = to_host(self.feature_scale_)
        coding = Coding(
            centre=to_host(self.feature_mean_),
            scale=span * np.sqrt(to_host(self.visible_variance_)),
            gaussian=self._training_state["coding"]["gaussian"],
            offset=to_host(self.feature_offset_),
            span=span,
            gaussian_hidden=self._training_state["coding"]["gaussian_hidden"],
        )
        if n_steps is None:
            classifier = hasattr(self, "classes_")
            n_steps = (
                mean_field_steps(classifier=classifier) if self._models_rows else 0
            )
        mean_field = MeanField(np.zeros(len(coding.centre), dtype), n_steps)
        rbm = RBM.from_folded(self._folded(), coding, dtype)
        return place((replace(rbm, mean_field=mean_field), coding), like)

    def _optional_indices(self, y: Any, n_rows: int) -> Array:
        """Class indices, with -1 where there is no label."""
        if y is None:
            return np.full(n_rows, -1)
        if not hasattr(self, "classes_"):
            raise ValueError(
                f"{type(self).__name__} has no classes, so y must be None."
            )
        return self._class_indices(y, n_rows, "y")

    def _row_mapper(
        self, function: RowFunction, X: Matrix, dtype: Any, *, dense: bool
    ) -> Callable[[Matrix], Array]:
        """What applies ``function`` to X, or to some of its rows."""
        with reproducible_threads():
            rbm, coding = self._coded(dtype, X)
        if (on_device(X) or sparse.issparse(X)) and has_holes(X):
            dense = True
        elif on_device(X):  # Mean field would not ask, but run on every row.
            rbm = replace(rbm, mean_field=None)
        width = max(rbm.parameters.shape[0 if dense else 1 :])

        def apply(rows: Matrix) -> Array:
            with reproducible_threads():
                return map_rows(
                    partial(function, rbm, coding), rows, coding, dtype, width
                )

        return apply

    def _map_rows(
        self,
        function: RowFunction,
        X: Matrix,
        dtype: Any = None,
        *,
        dense: bool = False,
    ) -> Array:
        """``dense`` says that ``function`` forms whole rows even from sparse ones."""
        dtype = output_dtype(X) if dtype is None else dtype
        return self._row_mapper(function, X, dtype, dense=dense)(X)

    def _evaluate(self, function: Callable[[RBM, Inputs], Array], X: Matrix) -> Array:
        return self._map_rows(_after_filling(function), X)

    def _inputs_above(self, X: Matrix, dtype: Any) -> Matrix:
        """The hidden means, for the next layer of a stack."""
        means = self._row_mapper(
            _after_filling(hidden_activation), X, dtype, dense=False
        )
        return derive(means, X, self._n_hidden, dtype)

    def _without_holes(self, X: Matrix, n_steps: int | None = None) -> Matrix:
        """X itself, or a copy with its holes filled; a column never seen gets 0."""
        if not has_holes(X):
            return X
        dtype = output_dtype(X)
        with reproducible_threads():
            rbm, coding = self._coded(dtype, X, n_steps)

            def infer(rows: Array) -> Array:
                with quiet_overflow():
                    filled = to_dense(fill(rbm, coding.encode(rows, dtype)))
                    means = coding.decode(filled, two_valued=False)
                return finite_as(means, dtype) * self._ever_observed

            return fill_holes(X, infer, dtype, max(rbm.parameters.shape))


def _after_filling(function: Callable[[RBM, Inputs], Array]) -> RowFunction:
    return lambda rbm, _, inputs, __: function(rbm, fill(rbm, inputs))
