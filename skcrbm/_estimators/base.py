"""What all estimators share: their input, what happens around a fit, and storage."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._checks import Parameters, check_real, check_verbose
from .._constructors import all_parameters
from .._devices import computing_on, to_host, unwrap, wrap
from .._encoding.constraints import column_signs
from .._encoding.encoding import ColumnChoice, Encoding
from .._encoding.evidence import Evidence
from .._encoding.learning import Purpose, learn_reader
from .._encoding.reader import Reader
from .._encoding.target import check_target, warn_of_dominant_row
from .._forecast.later_rows import LaterRows
from .._forecast.time_column import stretches
from .._frames.tables import Table, check_table
from .._inference import by_row as inference
from .._rows.inputs import check_groups, check_weights, dispatched, on_device_of
from .._rows.matrices import in_memory
from .._rows.rows import Rows
from .._runtime.deadline import NEVER, Deadline
from .._runtime.tasks import DURING_FIT, CallbackSupportMixin, Task, with_callbacks
from .._runtime.threads import reproducible_threads
from .._storage import format as storage
from .._tuning.splits import score_folds
from .._typing import Array, Matrix
from . import attributes
from .attributes import read_committee, read_reader, set_attributes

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
                attributes.require_same_device(self, wrap(X), method.__name__)
        elif (len(X) == 1) if type(X) is list else getattr(X, "shape", ())[:1] == (1,):
            # Borrowing the threads would take longer than the row.
            return unwrap(method(self, *arguments, **options))
        like = dispatched(X) if takes_rows else attributes.any_fitted_array(self)
        with reproducible_threads(), computing_on(like):
            return unwrap(method(self, *arguments, **options))

    return cast(Method, call)


@dataclass(frozen=True)
class FitArguments:
    """What the user has passed to ``fit``, or if ``partial`` to ``partial_fit``."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any = None
    X_val: Any = None
    y_val: Any = None
    sample_weight_val: Any = None
    partial: bool = False
    classes: Any = None


class BaseModel(CallbackSupportMixin, BaseEstimator):
    """The base of all estimators, which take weights, sparse and incomplete rows."""

    categorical_features: Any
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

    @with_callbacks
    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, groups: Any = None
    ) -> Any:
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
        units = self._read_inputs(X)
        if reader.encoding and not reader.encoding.infers:
            units = self._completed(units)
        if reader.encoding and sparse.issparse(units) and not reader.encoding.is_wide:
            return units.toarray()
        return in_memory(units)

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

    def to_numpy(self) -> Any:
        """Copy the model, with NumPy arrays in place of those on a device.

        Storing a model does the same, so it opens without PyTorch or CuPy.

        Returns
        -------
        estimator
            The copy. It takes arrays of any library and device.
        """
        return deepcopy(self)

    def set_params(self, **params: Any) -> Any:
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
            super().__getstate__() | to_host(attributes.fitted_arrays(self))
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(storage.current_state(state, type(self).__name__))

    @property
    def _given(self) -> Parameters:
        return Parameters(all_parameters(self))

    @property
    def _template(self) -> Any:
        return self._given.get("rbm")

    def _fit(self, arguments: FitArguments, task: Task) -> None:
        """Train, and set the fitted attributes."""
        raise NotImplementedError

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
            attributes.move_fitted_arrays(self, X)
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
        return inference.imputed(read_committee(lowest).members[0], units)

    def _read(self, X: Any) -> Matrix:
        return read_reader(self).read(check_table(self, X))

    def _read_inputs(self, X: Any, *, name: str = "X") -> Matrix:
        """The units as prediction takes them, with any conditional means filled in."""
        table = check_table(self, X, name=name)
        return read_reader(self).read_dated(table, dense_row=False)[0]

    def _read_dated(self, X: Any) -> tuple[Matrix, LaterRows | None]:
        return read_reader(self).read_dated(check_table(self, X))

    def _training_rows(
        self, table: Table, arguments: FitArguments, previous: Reader | None = None
    ) -> Rows:
        """Learn how to read the table, or go on from the ``previous`` reader."""
        streaming = arguments.partial
        weights = check_weights(
            arguments.sample_weight, table.shape[0], "sample_weight"
        )
        is_first = not (previous or streaming)
        labels = self._training_labels(arguments.y, weights, reset=is_first)
        choice = self._column_choice(table)
        supervised = get_tags(self).target_tags.required
        regression = is_regressor(self)
        if (groups := arguments.groups) is not None:
            groups = check_groups(groups, len(weights))
        index = np.arange(len(weights))
        given = Rows(None, index, labels, weights, None, regression, groups)
        evidence = Evidence.of(table, given, supervised=supervised)
        if reader := _frozen_reader(self, table):
            layout = reader.encoding.layout() if reader.encoding else None
            units, _ = reader.read_dated(table, dense_row=False)
            rows = Rows.with_positive_weight(units, labels, evidence.weights, layout)
        else:
            purpose = Purpose(
                supervised,
                self._learns_fill_values,
                streaming,
                _constrained(self),
                score_folds,
            )
            reader, rows = learn_reader(
                table, given, evidence, choice, purpose, previous
            )
        set_attributes(self, attributes.of_columns(self, reader))
        groups = None if groups is None else groups[rows.index]
        timeline = reader.dates(table) if supervised else None
        if groups is None and timeline is not None:
            groups = stretches(timeline[rows.index])
        rows = rows.changed(regression=regression, groups=groups, timeline=timeline)
        return evidence.for_batches(rows, streaming=streaming)

    def _column_choice(self, table: Table) -> ColumnChoice:
        return _chosen_columns(self, self._default_n_bins, self._models_whole_table)

    def _validation_rows(self, rows: Rows, arguments: FitArguments) -> Rows | None:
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
            warn_of_dominant_row(labels, weights)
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
    self: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    groups: Any = None,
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


def column_names(model: Any) -> list[str]:
    unnamed = [f"x{column}" for column in range(model.n_features_in_)]
    return list(getattr(model, "feature_names_in_", unnamed))


def monotonic_signs(model: Any) -> Array | None:
    """Each column's sign under the outermost ``monotonic_cst``, once it has read X."""
    return _signs(model, read_reader(model).encoding)


def _constrained(model: Any) -> Array | None:
    """A mask of the constrained columns; None unless the model is a predictor."""
    if not hasattr(model, "time_column"):
        return None
    signs = _signs(model, None)
    return np.zeros(model.n_features_in_, bool) if signs is None else signs != 0


def _signs(model: Any, encoding: Encoding | None) -> Array | None:
    owner = model
    while (given := getattr(owner, "monotonic_cst", None)) is None:
        owner = _lowest_template(getattr(owner, "estimator", owner))
        if not isinstance(owner, BaseModel | FrozenEstimator):
            return None
    names = list(getattr(model, "feature_names_in_", range(model.n_features_in_)))
    n_classes = len(getattr(model, "classes_", []))
    return column_signs(given, names, encoding, n_classes)


def deadline_of(model: Any) -> Deadline:
    """The deadline that ``max_time`` sets for a fit that begins now."""
    if model.max_time is None:
        return NEVER
    return Deadline.after(check_real(model.max_time, "max_time", 0, closed="neither"))


def as_list(value: Any) -> list[Any] | None:
    """The items of a parameter that gives one for each layer, or None for any other."""
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist()
    is_sequence = isinstance(value, Sequence) and not isinstance(value, str)
    return list(value) if is_sequence else None


def _chosen_columns(
    model: Any, default_n_bins: str | None, whole_table: bool
) -> ColumnChoice:
    """The outermost definite value of each parameter for columns.

    "auto" leaves the choice to a template, or without one to ``default_n_bins``.
    """
    chain = [model]
    while isinstance(inner := _lowest_template(chain[-1]), BaseModel):
        chain.append(inner)
    choices = [ColumnChoice.checked(m.categorical_features, m.n_bins) for m in chain]
    listed = [
        c.categorical_features for c in choices if c.categorical_features != "auto"
    ]
    counts = [choice.n_bins for choice in choices if choice.n_bins != "auto"]
    n_bins = [*counts, default_n_bins if len(chain) == 1 else "auto"][0]
    if whole_table and n_bins is None:
        raise ValueError("n_bins cannot be None: a TabularRBM bins every number.")
    rbm = Parameters(all_parameters(chain[-1]))
    # A chosen kind of unit is meant for the plain numbers.
    keeps_numbers = "visible_units" in rbm and rbm["visible_units"] != "auto"
    ordering = [getattr(each, "time_column", "auto") for each in chain]
    typed = [own for own in ordering if not (isinstance(own, str) and own == "auto")]
    return ColumnChoice(
        [*listed, "auto"][0], n_bins, whole_table, keeps_numbers, [*typed, "auto"][0]
    )


def _lowest_template(model: Any) -> Any:
    template = all_parameters(model).get("rbm")
    return next(iter(as_list(template) or []), template)


def _frozen_reader(model: Any, table: Table) -> Reader | None:
    """The reader of a frozen RBM at the bottom, if there is one."""
    frozen = _lowest_template(model)
    if not (
        isinstance(frozen, FrozenEstimator) and isinstance(frozen.estimator, BaseModel)
    ):
        return None
    require_same_input(frozen.estimator, model.n_features_in_, table.column_names)
    reader = read_reader(frozen.estimator)
    own = ColumnChoice.checked(model.categorical_features, model.n_bins)
    listed, n_bins = reader.choice
    if own.categorical_features not in ("auto", listed):
        raise ValueError(
            f"categorical_features has no effect: the frozen rbm has {listed!r}."
        )
    if own.n_bins not in ("auto", n_bins, reader.n_bins):
        raise ValueError(f"n_bins has no effect: the frozen rbm has {n_bins!r}.")
    return reader


def require_same_input(frozen: Any, n_inputs: int, names: Array | None) -> None:
    if not hasattr(frozen, "n_features_in_"):
        raise ValueError("A frozen rbm must be fitted.")
    require_same("number of features", frozen.n_features_in_, n_inputs)
    require_same("feature names", getattr(frozen, "feature_names_in_", None), names)


def require_same(what: str, theirs: Any, ours: Any) -> None:
    if theirs is not None and ours is not None and not np.array_equal(theirs, ours):
        raise ValueError(
            f"The frozen rbm and its input differ in their {what}: {theirs} against "
            f"{ours}."
        )
