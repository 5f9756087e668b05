"""What all estimators share: their input, what happens around a fit, and storage."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._checks import Parameters, check_verbose
from .._constructors import all_parameters
from .._devices import computing_on, to_host, unwrap, wrap
from .._encoding.column_choice import ColumnChoice
from .._encoding.evidence import Evidence
from .._encoding.reader import DERIVATIONS
from .._encoding.step import Request
from .._forecast.later_rows import LaterRows
from .._forecast.time_column import as_series
from .._frames.tables import Table, check_table
from .._frames.targets import check_groups, check_target, warn_of_dominant_row
from .._inference import by_row as inference
from .._rows.inputs import check_weights, dispatched, on_device_of
from .._rows.matrices import in_memory, is_numpy
from .._rows.rows import Rows
from .._runtime.tasks import DURING_FIT, CallbackSupportMixin, Task, with_callbacks
from .._runtime.threads import reproducible_threads
from .._storage import format as storage
from .._summary import Summary
from .._tuning.splits import score_folds
from .._typing import Array, ColumnList, Matrix, TableLike, VectorLike
from .._whole_table.model import TABLE_DERIVATIONS
from . import attributes
from .arguments import FitArguments, Training, as_list, deadline_of
from .attributes import read_rbms, read_reader, set_attributes
from .columns import (
    chosen_columns,
    column_names,
    constrained_columns,
    find_time_column,
    training_reader,
)
from .device_attributes import (
    any_fitted_array,
    fitted_arrays,
    move_fitted_arrays,
    require_same_device,
)
from .forecasting import add_forecast
from .prediction import add_share_summary, read_for_prediction, read_units
from .summary import rows_seen, summary_of

if TYPE_CHECKING:
    from typing_extensions import Self

Model = TypeVar("Model", bound="BaseModel")
Method = TypeVar("Method", bound=Callable[..., Any])


def fitted_method(method: Method) -> Method:
    """Decorate a method that needs a fitted model, and computes on X's device."""
    first = list(inspect.signature(method).parameters.values())[1]
    takes_rows = first.name == "X" and first.default is first.empty

    @wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        if not hasattr(self, "_reader"):  # The full check would outweigh one row.
            check_is_fitted(self)
        X = (arguments[0] if arguments else options.get("X")) if takes_rows else None
        if get_config()["array_api_dispatch"]:
            if takes_rows:
                require_same_device(self, wrap(X), method.__name__)
        elif (len(X) == 1) if type(X) is list else getattr(X, "shape", ())[:1] == (1,):
            # Borrowing the threads would take longer than the row.
            return unwrap(method(self, *arguments, **options))
        like = dispatched(X) if takes_rows else any_fitted_array(self)
        with reproducible_threads(), computing_on(like):
            return unwrap(method(self, *arguments, **options))

    return cast(Method, call)


class BaseModel(CallbackSupportMixin, BaseEstimator):
    """The base of all estimators. ``_fit`` lists the stages that each of them runs."""

    categorical_features: ColumnList
    n_bins: Any
    verbose: int

    # As for a splitter, routed groups need no request. Without them, a split leaks.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    #: Makes the template for which ``rbm=None`` stands, if there is that parameter.
    _default_template: ClassVar[Any] = None
    #: The ``n_bins`` of the RBM that it makes if it is given no template.
    _default_n_bins: ClassVar[str | None] = "auto"
    #: Whether missing values that tell of the class get a value of their own.
    _learns_fill_values: ClassVar[bool] = False
    #: Whether every column becomes a one-of-K group, which needs dense NumPy rows.
    _models_whole_table: ClassVar[bool] = False
    #: Whether it reads dates and words, forecasts later rows, and explains itself.
    _is_predictor: ClassVar[bool] = False

    @with_callbacks
    def fit(
        self,
        X: TableLike,
        y: VectorLike | None = None,
        sample_weight: VectorLike | None = None,
        *,
        groups: VectorLike | None = None,
    ) -> "Self":
        """Train the model.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The training rows, with or without missing values.
        y : array-like of shape (n_samples,), default=None
            Their targets. Only a classifier or a regressor needs them.
        sample_weight : array-like of shape (n_samples,), default=None
            The weight of each row. Rows of zero weight are left out altogether.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group, such as a patient's visits, are never parted by a split.
            A splitter in ``cv`` gets them.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit_or_undo(FitArguments(X, y, sample_weight, groups))

    @fitted_method
    def encode(self, X: TableLike) -> Matrix:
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
        units = self._read_inputs(X)
        if reader.encoding and not reader.encoding.infers:
            units = self._completed(units)
        units = in_memory(units)
        if reader.encoding and reader.encoding.is_wide and is_numpy(units):
            return sparse.csr_array(units)
        return units.toarray() if reader.encoding and sparse.issparse(units) else units

    @property
    def visible_names_(self) -> Array:
        """The name of each visible unit, such as "job=clerk" or "age~38"."""
        check_is_fitted(self)
        names = column_names(self)
        reader = read_reader(self)
        if reader.encoding:
            names = reader.encoding.names(reader.derived.names(names))
        return np.array(names, object)

    @property
    def n_bins_(self) -> int | None:
        """The count of bins that was used, with "auto" resolved."""
        check_is_fitted(self)
        return read_reader(self).n_bins

    def summary(self) -> Summary:
        """Show what ``fit`` decided.

        Returns
        -------
        Summary
            It prints as text, and shows as tables in a notebook. Its ``columns`` say
            how each column was read, its ``choices`` what each "auto" became, and its
            ``notes`` what was done about time, repeats, weights and fine-tuning.
        """
        check_is_fitted(self)
        return summary_of(self)

    def to_numpy(self) -> "Self":
        """Copy the model, with NumPy arrays in place of those on a device.

        Storing a model does the same, so it opens without PyTorch or CuPy.

        Returns
        -------
        estimator
            The copy. It takes arrays of any library and device.
        """
        return deepcopy(self)

    def set_params(self, **params: Any) -> "Self":
        """Set parameters; ``rbm__name`` acts on the template, or on a default one.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        self
            The estimator.
        """
        nested = [name for name in params if name.startswith("rbm__")]
        template = params.get("rbm", self._template)
        if nested and self._default_template and template is None:
            params = params | {"rbm": self._default_template()}
        elif nested and as_list(template) is not None:
            raise ValueError(f"{nested[0]} needs one template, and rbm is a list.")
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = tags.array_api_support = not self._models_whole_table
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return storage.stored_state(
            super().__getstate__() | to_host(fitted_arrays(self))
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(storage.current_state(state, type(self)))

    @property
    def _given(self) -> Parameters:
        return Parameters(all_parameters(self))

    @property
    def _template(self) -> Any:
        return self._given.get("rbm")

    def _fit(self, arguments: FitArguments, task: Task) -> None:
        """Run the stages of every fit: read, train, and for a predictor forecast."""
        training = self._read_training(arguments)
        self._train(training, task)
        if self._is_predictor:
            add_forecast(self, training)
            add_share_summary(self, training)

    def _train(self, training: Training, task: Task) -> None:
        """Resolve, search, train and calibrate; then set the fitted attributes."""
        raise NotImplementedError

    def _continues(self, arguments: FitArguments) -> bool:
        """Whether this fit goes on from the fitted model."""
        return False

    def _checked_table(self, X: Any, *, reset: bool) -> Table:
        return check_table(self, X, reset=reset)

    def _fit_or_undo(self, arguments: FitArguments) -> Any:
        """If training fails or is interrupted, the estimator is as it was."""
        X = arguments.X
        weights = arguments.sample_weight
        metadata = None if weights is None else {"sample_weight": weights}
        task = Task(self, {"X": X, "y": arguments.y, "metadata": metadata})
        state: dict[str, Any] = self.__dict__
        before = dict(state)
        try:
            check_verbose(self.verbose)
            with reproducible_threads(), computing_on(dispatched(X)):
                self._fit(arguments, task)
            move_fitted_arrays(self, X)
            task.end(snapshot=dict)
        except BaseException:
            before |= {name: state[name] for name in DURING_FIT if name in state}
            state.clear()
            state.update(before)
            raise
        return self

    def _completed(self, units: Matrix) -> Matrix:
        """Fill in each missing value as the lowest RBM infers it."""
        lowest = getattr(self, "rbms_", [self])[0]
        return inference.imputed(read_rbms(lowest).rbms[0], units)

    def _read(self, X: Any) -> Matrix:
        return read_units(self, check_table(self, X))[0]

    def _read_inputs(self, X: Any, *, name: str = "X") -> Matrix:
        """The units as prediction takes them, with any conditional means filled in."""
        return read_for_prediction(self, check_table(self, X, name=name))[0]

    def _read_dated(self, X: Any) -> tuple[Matrix, LaterRows | None]:
        return read_for_prediction(self, check_table(self, X))

    def _read_training(self, arguments: FitArguments) -> Training:
        """Check the arguments, and learn or update the reader."""
        deadline = deadline_of(self)
        earlier = attributes.shallow_copy(self) if self._continues(arguments) else None
        table = self._checked_table(arguments.X, reset=earlier is None)
        given = self._given_rows(arguments, table.shape[0], is_first=earlier is None)
        supervised = get_tags(self).target_tags.required
        evidence = Evidence.of(table, given, supervised=supervised)
        rows = given.where(given.weights > 0)

        request = self._request(table, arguments)
        time_column = dates = None
        if self._is_predictor and not arguments.partial:
            time_column, dates = find_time_column(self, request, table, rows)
            rows = rows if dates is None else as_series(rows, dates)
        elif earlier and (forecast := attributes.read_forecast(earlier)):
            time_column = forecast.column
            old = read_reader(earlier)
            dates = old.numbers(old.extended(table), time_column)
        if not arguments.partial:
            rows = evidence.with_repeats(table, rows, request.choice.listed(table))

        reader, rows, as_predicted = training_reader(
            self, request, table, rows, evidence, earlier
        )
        set_attributes(self, attributes.of_reader(reader, time_column))
        batched = evidence.for_batches(rows, streaming=arguments.partial)
        seen = rows_seen(arguments, evidence, rows, batched, earlier)
        set_attributes(self, {"_rows_seen": seen})
        return Training(
            arguments, table, batched, as_predicted, dates, earlier, deadline
        )

    def _given_rows(
        self, arguments: FitArguments, n_rows: int, *, is_first: bool
    ) -> Rows:
        """The label, weight and group of every row, as yet without a matrix."""
        weights = check_weights(arguments.sample_weight, n_rows, "sample_weight")
        reset = is_first and not arguments.partial
        labels = self._training_labels(arguments.y, weights, reset=reset)
        groups = (
            None if arguments.groups is None else check_groups(arguments.groups, n_rows)
        )
        return Rows(
            None, np.arange(n_rows), labels, weights, None, is_regressor(self), groups
        )

    def _request(self, table: Table, arguments: FitArguments) -> Request:
        choice = self._column_choice(table)
        derivations = DERIVATIONS if self._is_predictor and table.separate else []
        return Request(
            choice=choice,
            derivations=TABLE_DERIVATIONS if choice.whole_table else derivations,
            constrained=constrained_columns(self) & self._is_predictor,
            folds=score_folds,
            supervised=get_tags(self).target_tags.required,
            predicts=self._is_predictor,
            learns_fill_values=self._learns_fill_values,
            streaming=arguments.partial,
        )

    def _column_choice(self, table: Table) -> ColumnChoice:
        return chosen_columns(self, self._default_n_bins, self._models_whole_table)

    def _validation_rows(self, training: Training) -> Rows | None:
        rows = training.rows
        arguments = training.arguments
        y = arguments.y_val
        weights = arguments.sample_weight_val
        if arguments.X_val is None:
            if y is not None or weights is not None:
                raise ValueError("y_val and sample_weight_val need X_val as well.")
            return None
        X = on_device_of(rows.X, self._read_inputs(arguments.X_val, name="X_val"))
        labels = self._labels(y, X.shape[0], "y_val")
        weights = check_weights(weights, X.shape[0], "sample_weight_val")
        validation = Rows.with_positive_weight(X, labels, weights, rows.layout)
        validation = validation.changed(regression=rows.regression).labelled()
        if not validation:
            raise ValueError("y_val has no labelled row of positive weight.")
        return validation

    def _training_labels(self, y: Any, weights: Array, *, reset: bool) -> Array:
        labels = self._labels(y, len(weights), "y")
        if is_regressor(self):
            grid = None if reset else attributes.read_grid(self)
            earlier = (grid.means, grid.counts) if grid else ()
            warn_of_dominant_row(labels, weights, *earlier)
        return labels

    def _labels(self, y: Any, n_rows: int, name: str) -> Array:
        """Check y, and give each row's label. Without a target, every label is 0."""
        return (
            check_target(y, n_rows, name)
            if is_regressor(self)
            else np.zeros(n_rows, np.intp)
        )


@with_callbacks
def fit(
    self: Model,
    X: TableLike,
    y: VectorLike | None = None,
    sample_weight: VectorLike | None = None,
    *,
    groups: VectorLike | None = None,
    X_val: TableLike | None = None,
    y_val: VectorLike | None = None,
    sample_weight_val: VectorLike | None = None,
) -> Model:
    """Train the model: an RBM for ``max_iter`` epochs, a network layer by layer.

    Parameters
    ----------
    X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,), default=None
        Their targets. A plain RBM ignores them.
    sample_weight : array-like of shape (n_samples,), default=None
        Only their ratios matter, unless the table is one of counts. Rows of zero weight
        are left out altogether.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group, such as a patient's visits, are never parted by a split.
    X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
        Rows for early stopping, instead of a share of X.
    y_val, sample_weight_val : array-like of shape (n_val,), default=None
        Their targets and weights.

    Returns
    -------
    self
        The fitted estimator.
    """
    validation = X_val, y_val, sample_weight_val
    return self._fit_or_undo(FitArguments(X, y, sample_weight, groups, *validation))


#: The ``fit`` of the estimators whose training can watch validation rows.
fit_with_validation = fit
