"""What all estimators share: rows to train and validate on, and curves."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._devices import on_device, place, to_host
from .._training.columns import ColumnStatistics, column_statistics
from .._training.monitor import Monitor
from .._training.outliers import squashed_columns
from .._training.rows import Rows, hold_out
from .._typing import Array, Matrix
from .callbacks import CallbackSupportMixin, Task
from .input_checks import check_features, check_weights, warn_of_outliers
from .parameter_checks import (
    check_bool,
    check_integer,
    check_real,
    choose,
)
from .storage import StorageMixin


class FloatTransformerMixin(TransformerMixin):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class BaseRowEstimator(CallbackSupportMixin, StorageMixin):
    """An estimator that learns from weighted rows, which may be sparse or holed."""

    _task: Task

    def to_numpy(self) -> Any:
        """Copy the model, with NumPy arrays in place of those on a device.

        Storing a model does the same, so it opens without PyTorch or CuPy.

        Returns
        -------
        estimator
            The copy. It takes arrays of any library and device.
        """
        return deepcopy(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.array_api_support = True
        return tags

    def _class_indices(self, y: Any, n_rows: int, name: str) -> Array:
        """Without labels, all rows are of one class."""
        return np.zeros(n_rows, np.intp)

    def _column_statistics(self, rows: Rows) -> ColumnStatistics:
        """With a warning of outliers, unless a model around this one has given it."""
        statistics = column_statistics(rows)
        if not self._task.is_inner:
            warn_of_outliers(self, squashed_columns(rows, statistics))
        return statistics

    def _rows(self, X: Matrix, y: Any, sample_weight: Any, suffix: str = "") -> Rows:
        n_rows = X.shape[0]
        return Rows.with_positive_weight(
            X,
            self._class_indices(y, n_rows, f"y{suffix}"),
            check_weights(sample_weight, n_rows, f"sample_weight{suffix}"),
        )


class BaseTrainedEstimator(BaseRowEstimator):
    """An estimator that is trained by iterations, with optional early stopping."""

    early_stopping: bool | str
    validation_fraction: float
    n_iter_no_change: int
    tol: float
    verbose: int

    def _stops_early(self, *, auto: bool) -> bool:
        return choose(self, "early_stopping", auto, check_bool)

    def _split(
        self,
        rows: Rows,
        X_val: Any,
        y_val: Any,
        sample_weight_val: Any,
        seed: int,
        *,
        auto_holds_out: bool = False,
    ) -> tuple[Rows, Rows | None]:
        """The labelled rows: those to train on and, for early stopping, to watch."""
        rows = rows.labelled()
        fraction = check_real(
            self.validation_fraction, "validation_fraction", 0, 1, closed="neither"
        )
        stops_early = self._stops_early(auto=auto_holds_out or X_val is not None)
        if X_val is None:
            if y_val is not None or sample_weight_val is not None:
                raise ValueError("y_val and sample_weight_val need X_val as well.")
            return hold_out(rows, fraction, seed) if stops_early else (rows, None)
        if not stops_early:
            raise ValueError("X_val has no effect with early_stopping=False.")
        X_val = check_features(self, X_val, name="X_val")
        if on_device(rows.X) and sparse.issparse(X_val):
            raise ValueError("X_val cannot be sparse while X is on a device.")
        if getattr(X_val, "device", None) != getattr(rows.X, "device", None):
            X_val = place(to_host(X_val), rows.X)
        validation = self._rows(X_val, y_val, sample_weight_val, "_val").labelled()
        if not validation:
            raise ValueError("y_val has no labelled row of positive weight.")
        return rows, validation

    def _monitor(self) -> Monitor:
        return Monitor(
            patience=check_integer(self.n_iter_no_change, "n_iter_no_change", 1),
            tol=check_real(self.tol, "tol", 0),
        )

    def _store_curves(self, monitor: Monitor) -> None:
        watched = monitor.best_vector is not None
        self.n_iter_ = len(monitor.losses)
        self.loss_curve_ = list(monitor.losses)
        self.validation_loss_curve_ = list(monitor.validation_losses) or (
            [] if watched else None
        )
        self.best_validation_loss_ = monitor.best_loss if watched else None
        self.best_iteration_ = monitor.best_iteration if watched else None
