"""What all estimators share: their input, what happens around a fit, and storage."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..._checks import check_verbose
from ..._data.encoding import ColumnChoice
from ..._data.inputs import check_weights, dispatched, on_device_of, tame_weights
from ..._data.matrices import LazyMatrix
from ..._data.reader import Purpose, Reader, learn_reader
from ..._data.rows import Rows
from ..._data.statistics import ColumnStatistics
from ..._data.tables import Table, check_table
from ..._devices import computing_on, to_host, unwrap, wrap
from ..._inference.rbm import imputed
from ..._runtime.interruption import Interruption, listening
from ..._runtime.tasks import DURING_FIT, CallbackSupportMixin, Task, with_callbacks
from ..._runtime.threads import reproducible_threads
from ..._training.auto import DataShape
from ..._training.monitor import Monitor
from ..._typing import Array, Matrix
from .attributes import read_committee, read_reader, write_reader
from .devices import (
    any_fitted_array,
    fitted_arrays,
    move_fitted_arrays,
    require_same_device,
)
from .storage import current_state, stored_state

Method = TypeVar("Method", bound=Callable[..., Any])
#: The dataclass options of an estimator, which scikit-learn compares and prints.
ESTIMATOR: dict[str, Any] = {"eq": False, "repr": False}


def fitted_method(method: Method) -> Method:
    """For a public method of a fitted model. It computes where any rows X are."""
    first = list(inspect.signature(method).parameters.values())[1]
    takes_rows = first.name == "X" and first.default is first.empty

    @wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        check_is_fitted(self)
        X = (arguments[0] if arguments else options.get("X")) if takes_rows else None
        if get_config()["array_api_dispatch"]:
            if takes_rows:
                require_same_device(self, wrap(X), method.__name__)
        elif type(X) is np.ndarray and X.shape[:1] == (1,):
            # Borrowing the threads would take longer than the row.
            return unwrap(method(self, *arguments, **options))
        like = dispatched(X) if takes_rows else any_fitted_array(self)
        with reproducible_threads(), computing_on(like):
            return unwrap(method(self, *arguments, **options))

    return cast(Method, call)


class BaseModel(CallbackSupportMixin, BaseEstimator):
    """It learns from weighted rows, which may be sparse or have missing values."""

    categorical_features: Any
    n_bins: Any
    verbose: int

    @fitted_method
    def encode(self, X: Any) -> Matrix:
        """Turn rows into the visible units that the weights apply to.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        {ndarray, sparse matrix} of shape (n_samples, n_units)
            In the order of ``visible_names_``; sparse if X is, or if a category has 256
            levels or more. Where each column is one unit it is X, except that far
            values are compressed, and missing ones that tell of the class are filled.
        """
        reader = read_reader(self)
        units = self._read(X)
        if reader.encoding and not reader.encoding.infers:
            units = self._completed(units)
        if reader.encoding and sparse.issparse(units) and not reader.encoding.is_wide:
            return units.toarray()
        return units[:] if isinstance(units, LazyMatrix) else units

    @property
    def visible_names_(self) -> Array:
        """The name of each visible unit, such as "job=clerk" or "age~38"."""
        check_is_fitted(self)
        unnamed = [f"x{column}" for column in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", unnamed))
        encoding = read_reader(self).encoding
        return np.array(encoding.names(names) if encoding else names, object)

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
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return stored_state(super().__getstate__() | to_host(fitted_arrays(self)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(current_state(state, type(self).__name__))

    @contextmanager
    def _fitting(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        partial: bool = False,
        outer: Task | None = None,
    ) -> Iterator[Task]:
        """Around all training. If it fails, the estimator is as it was.

        Ctrl-C ends a fit early. It fails a ``partial`` one, so that the loop around
        that ends too. A nested model's RBM is fitted as its ``outer`` task.
        """
        metadata = None if sample_weight is None else {"sample_weight": sample_weight}
        own = None if partial else Interruption()
        interruption = outer.interruption if outer else own
        data = {"X": X, "y": y, "metadata": metadata}
        task = Task(self, data, None, interruption)
        attributes: dict[str, Any] = self.__dict__
        before = dict(attributes)
        try:
            with listening(interruption):
                check_verbose(self.verbose)
                with reproducible_threads(), computing_on(dispatched(X)):
                    yield task
                move_fitted_arrays(self, X)
                task.end(snapshot=dict)
        except BaseException:
            before |= {n: value for n, value in attributes.items() if n in DURING_FIT}
            attributes.clear()
            attributes.update(before)
            raise
        if interruption and interruption.requested and not outer:
            warnings.warn(
                f"Training was interrupted. This {type(self).__name__} can be used, "
                "but is only partly trained.",
                UserWarning,
                stacklevel=5,
            )

    @contextmanager
    def _reporting(
        self, run: Task, monitor: Monitor, n_iterations: int
    ) -> Iterator[None]:
        """Tell the user and any callbacks of the run that ``monitor`` watches."""

        def snapshot(result: Any) -> dict[str, Any]:
            # Training goes on writing to the arrays of the result.
            model = copy(self)
            model._store(deepcopy(result), monitor)
            return dict(vars(model))

        title = type(self).__name__ if self.verbose else None
        with monitor.reporting(run, n_iterations, title, snapshot):
            yield

    def _store(self, result: Any, monitor: Monitor) -> None:
        """Write the fitted attributes of a run."""
        raise NotImplementedError

    def _completed(self, units: Matrix) -> Matrix:
        """With each missing number as the lowest RBM infers it."""
        lowest = getattr(self, "rbms_", [self])[0]
        return imputed(read_committee(lowest).members[0], units)

    def _read(self, X: Any, *, name: str = "X") -> Matrix:
        return read_reader(self).read(check_table(self, X, name=name))

    def _training_rows(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        reset: bool,
        streaming: bool = False,
    ) -> Rows:
        """With ``reset`` the columns and the target are learned anew."""
        table = check_table(self, X, reset=reset)
        weights = tame_weights(
            check_weights(sample_weight, table.shape[0], "sample_weight")
        )
        labels = self._training_labels(y, weights, reset=reset and not streaming)
        purpose = Purpose(
            get_tags(self).target_tags.required,
            self._learns_from_blanks,
            streaming,
        )
        previous = None if reset else read_reader(self)
        reader, rows = self._learn_reader(table, labels, weights, purpose, previous)
        write_reader(self, reader)
        self._learn_target(rows, reset=reset)
        return rows

    def _learn_reader(
        self,
        table: Table,
        labels: Array,
        weights: Array,
        purpose: Purpose,
        previous: Reader | None,
    ) -> tuple[Reader, Rows]:
        return learn_reader(
            table, labels, weights, self._column_choice(), purpose, previous
        )

    def _column_choice(self) -> ColumnChoice:
        return ColumnChoice.checked(self.categorical_features, self.n_bins)

    def _validation_rows(self, rows: Rows, X: Any, y: Any, weights: Any) -> Rows | None:
        if X is None:
            if y is not None or weights is not None:
                raise ValueError("y_val and sample_weight_val need X_val as well.")
            return None
        X = on_device_of(rows.X, self._read(X, name="X_val"))
        labels = self._labels(y, X.shape[0], "y_val")
        weights = check_weights(weights, X.shape[0], "sample_weight_val")
        validation = Rows.with_positive_weight(
            X, labels, weights, rows.layout
        ).labelled()
        if not validation:
            raise ValueError("y_val has no labelled row of positive weight.")
        return validation

    def _training_labels(self, y: Any, weights: Array, *, reset: bool) -> Array:
        return self._labels(y, len(weights), "y")

    def _learn_target(self, rows: Rows, *, reset: bool) -> None:
        """For a target that has more to it than its classes."""

    def _labels(self, y: Any, n_rows: int, name: str) -> Array:
        """Without a target, all rows are of one class."""
        return np.zeros(n_rows, np.intp)

    def _weigh_classes(
        self, rows: Rows, validation: Rows | None
    ) -> tuple[Rows, Rows | None]:
        return rows, validation

    def _shape(self, statistics: ColumnStatistics, n_unlabelled: int = 0) -> DataShape:
        return DataShape.of(statistics, self._n_classes, n_unlabelled)

    @property
    def _n_classes(self) -> int:
        return 0

    @property
    def _learns_from_blanks(self) -> bool:
        """Whether blanks that tell of the class get a value of their own."""
        return False


class BaseValidatedModel(BaseModel):
    """Its training can watch validation rows."""

    @with_callbacks
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Any:
        """Train the model: an RBM for ``max_iter`` epochs, a network layer by layer.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,), default=None
            Their targets. A plain RBM ignores them.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
            Rows for early stopping, instead of a share of X.
        y_val, sample_weight_val : array-like of shape (n_val,), default=None
            Their targets and weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._fitting(X, y, sample_weight) as task:
            reset = not self._resumes(partial=False)
            rows = self._training_rows(X, y, sample_weight, reset=reset)
            validation = self._validation_rows(rows, X_val, y_val, sample_weight_val)
            self._train(task, rows, validation)
        return self

    def _resumes(self, *, partial: bool) -> bool:
        """Whether this call to fit or partial_fit continues a fitted model."""
        return False

    def _train(self, task: Task, rows: Rows, validation: Rows | None) -> None:
        raise NotImplementedError
