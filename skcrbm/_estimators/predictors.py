"""What the classifiers share, and the regressors with a predictive distribution."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._checks import check_bool, check_integer, check_real
from .._devices import place, to_host
from .._encoding.target import check_target
from .._forecast.later_rows import LaterRows
from .._forecast.learning import TimeColumn, learn_forecast
from .._forecast.predictive import Predictive
from .._frames.labels import (
    distinct_classes,
    repeat_scalar,
    row_classes,
    split_labels,
    warn_if_unmarked,
)
from .._frames.tables import check_table
from .._inference import prediction as network
from .._kernels.elementary import slices
from .._kernels.random import Generator, seeded
from .._network.explanation import column_shares, share_summary
from .._rbm.distribution import Grid
from .._rows.inputs import check_weights
from .._rows.matrices import COPIED_VALUES, is_far_from_zero, output_dtype
from .._rows.missing import has_missing
from .._rows.rows import Rows
from .._runtime.memory import require_memory
from .._storage import format as storage
from .._training.records import RBMPlan, RBMResult
from .._typing import Array, Matrix
from .attributes import (
    read_grid,
    read_predictor,
    read_reader,
    read_shares,
    set_attributes,
    set_forecast,
)
from .base import BaseModel, column_names, fitted_method


class BaseClassifier(ClassifierMixin, BaseModel):
    """A classifier that is defined by its ``_log_posterior``."""

    classes_: Array
    _learns_fill_values = True

    @fitted_method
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
        return self._log_probabilities(*self._read_dated(X))

    @fitted_method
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
        log_probabilities = self._log_probabilities(*self._read_dated(X))
        return np.exp(log_probabilities, out=log_probabilities)

    @fitted_method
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
        scores = self._log_probabilities(*self._read_dated(X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    @fitted_method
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
        X, later = self._read_dated(X)
        return place(self._most_probable(X, later), X)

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

        check_is_fitted(self)
        predictions = self._most_probable(*self._read_dated(X))
        y, labelled = self._split_labels(y, len(predictions), "y")
        weights = check_weights(sample_weight, len(predictions), "sample_weight")
        if not weights[labelled].any():
            raise ValueError("y has no labelled row of positive weight to score.")
        return accuracy_score(y, predictions[labelled], sample_weight=weights[labelled])

    def _log_posterior(self, X: Matrix) -> Array:
        return log_posterior(self, X)

    def _log_probabilities(self, X: Matrix, later: LaterRows | None) -> Array:
        found = self._log_posterior(X)
        return later.of_classes(found) if later else found

    def _most_probable(self, X: Matrix, later: LaterRows | None) -> Array:
        # The probabilities of all rows at once could outgrow the memory.
        parts = slices(X.shape[0], max(COPIED_VALUES // len(self.classes_), 1))
        found = (self._log_probabilities(X[p], later and later[p]) for p in parts)
        indices = [scores.argmax(axis=1) for scores in found]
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
        y: Any = None,
        *,
        n_steps: int = 1000,
        n_temperatures: int = 1,
        means: bool = False,
        random_state: Any = None,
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


class BaseDistributionRegressor(RegressorMixin, BaseModel):
    """A regressor with a posterior over the target's bins."""

    _grid: dict[str, Any]

    @property
    def target_edges_(self) -> Array:
        """The bounds of the target's bins."""
        return self._fitted_grid.edges.copy()

    @property
    def target_supports_(self) -> Array:
        """Where each bin's probability starts and stops, which leaves out wide gaps."""
        return np.column_stack([self._fitted_grid.starts, self._fitted_grid.stops])

    @property
    def target_knots_(self) -> Array:
        """The value for which each bin stands."""
        return self._fitted_grid.means.copy()

    @fitted_method
    def predict(
        self, X: Any, return_std: bool = False, *, quantiles: Any = None
    ) -> Any:
        """Predict the mean of the target.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        return_std : bool, default=False
            Whether to return the predictive standard deviations too.
        quantiles : float, array-like or None, default=None
            Levels for which to return ``predict_quantiles`` in place of the means. A
            pipeline passes this on, whereas it has no such method.

        Returns
        -------
        mean : ndarray of shape (n_samples,)
            Within the range of the training targets, but for a later row's drift.
        std : ndarray of shape (n_samples,)
            Only with ``return_std``.
        """
        if quantiles is not None:
            if check_bool(return_std, "return_std"):
                raise ValueError("Pass either return_std or quantiles, not both.")
            return self.predict_quantiles(X, quantiles)
        X, later = self._read_dated(X)
        if not check_bool(return_std, "return_std"):
            return self._answers(X, later, lambda found, _: found.mean())
        both = self._answers(
            X,
            later,
            lambda found, _: np.column_stack([found.mean(), found.deviation()]),
        )
        return both[:, 0], both[:, 1]

    @fitted_method
    def predict_quantiles(self, X: Any, quantiles: Any) -> Array:
        """Predict quantiles of the target. They never cross.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        quantiles : float or array-like of shape (n_quantiles,)
            Levels from 0 to 1. For an 80% interval, ``[0.1, 0.9]``.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            In the order of ``quantiles``.
        """
        levels = _levels(quantiles)
        return self._answers(
            *self._read_dated(X), lambda found, _: found.quantiles(levels), len(levels)
        )

    @fitted_method
    def log_density(self, X: Any, y: Any) -> Array:
        """Compute the logarithm of the predictive density.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            A value of the target for each.

        Returns
        -------
        ndarray of shape (n_samples,)
            In nats, for the target's own units. It is finite everywhere: a millionth of
            the probability fades away beyond the training range.
        """
        return self._log_density(*self._read_dated(X), y)

    @fitted_method
    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw values of the target.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_rows, n_features)
            The rows.
        n_samples : int, default=1
            Draws for each row.
        random_state : int, RandomState instance or None, default=None
            Seeds this call alone.

        Returns
        -------
        ndarray of shape (n_rows, n_samples)
            Within the training range, but for a later row's drift. Counts stay whole,
            and frequent values exact.
        """
        count = check_integer(n_samples, "n_samples", 1)
        return self._draws(*self._read_dated(X), count, seeded(random_state))

    @property
    def _fitted_grid(self) -> Grid:
        check_is_fitted(self)
        return storage.opened_grid(self._grid)

    def _log_density(self, X: Matrix, later: LaterRows | None, y: Any) -> Array:
        y = check_target(repeat_scalar(y, X.shape[0]), X.shape[0], "y")
        return self._answers(X, later, lambda found, rows: found.log_density(y[rows]))

    def _draws(
        self, X: Matrix, later: LaterRows | None, count: int, rng: Generator
    ) -> Array:
        return self._answers(X, later, lambda found, _: found.draws(count, rng), count)

    def _answers(
        self,
        X: Matrix,
        later: LaterRows | None,
        answer: Callable[[Predictive, slice], Array],
        width: int = 1,
    ) -> Array:
        """Join ``answer(the distributions of some rows, their place in X)``."""
        require_memory(
            4 * X.shape[0] * width, f"{width:,} values for each row", "Ask for fewer"
        )
        grid = self._fitted_grid
        dtype = answer_dtype(X, grid.low, grid.high)
        out = None
        for rows in slices(X.shape[0], COPIED_VALUES // max(len(grid.counts), width)):
            probabilities = np.exp(
                to_host(log_posterior(self, X[rows])), dtype=np.float64
            )
            probabilities /= probabilities.sum(axis=1, keepdims=True)
            found = answer(Predictive(grid, probabilities, later and later[rows]), rows)
            if out is None:
                out = np.empty((X.shape[0], *found.shape[1:]), dtype)
            out[rows] = found
        assert out is not None
        return place(out, X)


def answer_dtype(X: Matrix, low: float, high: float) -> type[np.floating[Any]]:
    """The dtype of X if it resolves a target with this range, and else float64."""
    size = max(abs(low), abs(high))
    single = np.finfo(np.float32)
    resolved = low < high and not is_far_from_zero(low, high)
    in_range = float(single.tiny / single.eps) < size < float(single.max)
    return output_dtype(X) if resolved and in_range else np.float64


def chosen_time_column(model: Any) -> str | int | None:
    """The name or else the index of the date that orders the rows, if there is one."""
    check_is_fitted(model)
    number = read_reader(model).time_column
    if number is None or not hasattr(model, "feature_names_in_"):
        return number
    return model.feature_names_in_[number]


def add_forecast(
    model: Any, rows: Rows, plan: RBMPlan, members: Sequence[RBMResult]
) -> None:
    """Teach a fitted predictor to serve later rows, if it has a time column."""
    reader = read_reader(model)
    if reader.time_column is None or not reader.encoding:
        return
    predictor = read_predictor(model)
    column = TimeColumn.of(reader.encoding, reader.time_column, model.n_features_in_)
    grid = read_grid(model) or (members[0].grid if members else None)
    outputs = partial(network.predictions, predictor)
    set_forecast(model, learn_forecast(outputs, plan, members, grid, rows, column))


def log_posterior(model: Any, X: Matrix) -> Array:
    return network.log_posterior(read_predictor(model, infers=has_missing(X)), X)


class Explanation(Bunch):
    """A ``Bunch`` whose attribute ``values`` is an entry, not the method of a dict."""

    @property
    def values(self) -> Array:
        return self["values"]


@fitted_method
def explain(self: Any, X: Any, *, background: Any = None) -> Bunch:
    """Give each column of X its share of each prediction.

    For each row, ``base_values`` and the sum of its shares add up to
    ``decision_function``, or for a regressor to ``predict``. The shares are close to
    Shapley values, and ``shap.Explanation(**model.explain(X))`` draws shap's plots.

    Parameters
    ----------
    X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
        The rows.
    background : {array-like, data frame, sparse matrix} or None, default=None
        Rows to compare with. The result is the mean over them, and takes as many times
        as long. None compares with the training rows, at no such cost.

    Returns
    -------
    Bunch
        ``values`` has the shares, of shape (n_samples, n_features), and ``base_values``
        the mean prediction for those rows, of shape (n_samples,). With more than two
        classes, both have a last axis for those, which ``output_names`` names. ``data``
        is X as an array, with dates as text and "(missing)" for a missing date or
        text. ``feature_names`` has the columns' names.
    """
    reader = read_reader(self)
    table = check_table(self, to_host(X))
    if background is not None:
        background = self._read_inputs(to_host(background), name="background")
    model = read_predictor(self)
    columns = reader.unit_columns(table.shape[1])
    units, later = reader.read_dated(table)
    values, base = column_shares(model, units, columns, background)
    if background is None and (means := read_shares(self).get("means")) is not None:
        values -= means
        base = base + means.sum(axis=0)
    if later:  # What the forecast changes is owed to the date.
        found = network.predictions(model, units)
        change = (later.of_means if is_regressor(self) else later.of_classes)(
            found
        ) - found
        values[:, later.forecast.column] += (
            np.diff(change) if change.shape[1] == 2 else change
        )
    base_values = np.tile(base, (len(values), 1))
    one_output = (..., 0 if model.n_outputs == 1 else slice(None))
    return Explanation(
        values=values[one_output],
        base_values=base_values[one_output],
        data=table.cells(),
        feature_names=column_names(self),
        **(
            {"output_names": list(map(str, self.classes_))}
            if model.n_outputs > 1
            else {}
        ),
    )


def feature_importances(model: Any) -> Array:
    """Each column's mean absolute share in ``explain``. They sum to 1."""
    if "importances" not in read_shares(model):
        raise AttributeError(
            f"This {type(model).__name__} has no feature_importances_."
        )
    return read_shares(model)["importances"]


def summarise_shares(model: Any, rows: Rows, weight: float = 1.0) -> None:
    """Store the columns' mean shares and importances, with a stream's ``weight``."""
    predictor = read_predictor(model, infers=rows.statistics.n_missing > 0)
    columns = read_reader(model).unit_columns(model.n_features_in_)
    summary = share_summary(predictor, rows, columns)
    for name, earlier in read_shares(model).items() if weight < 1 else ():
        summary[name] = earlier + weight * (summary[name] - earlier)
    # In a dict, since scikit-learn expects every bare array on the device of X.
    set_attributes(model, {"_shares": summary})


def to_onnx(self: Any, *, quantiles: Any = None) -> Any:
    """Export the model with its encoding, as a graph that needs no skcrbm to run.

    It needs the ``onnx`` package. Levels must be spelled there as they were in ``fit``.
    A model that reads words needs onnxruntime, for one operator of its own.

    Parameters
    ----------
    quantiles : float, array-like or None, default=None
        Levels of quantiles to give too, for a ``RegressionRBM`` or its CV.

    Returns
    -------
    onnx.ModelProto
        It has an input of shape (n_samples, 1) for each column, under its name: a
        string for a category, and else a double, with dates in seconds since 1970. NaN
        is missing, and so is "" unless it is a level. A model of an array of numbers
        has the one input "X". The outputs are "label" and "probabilities", or for a
        regressor "variable" and any "quantiles". The metadata has "skcrbm_version", and
        as JSON any "classes" or "quantiles".
    """
    check_is_fitted(self)
    try:
        from .._export.predictor import predictor_graph
    except ImportError as error:
        raise ImportError(
            "to_onnx needs onnx: install it, or skcrbm with its extra 'onnx'."
        ) from error
    wanted = None
    if quantiles is not None:
        if (grid := read_grid(self)) is None:
            raise ValueError(
                f"A {type(self).__name__} predicts no quantiles. A RegressionRBM and a "
                "RegressionRBMCV do."
            )
        wanted = grid, _levels(quantiles)
    named = hasattr(self, "feature_names_in_")
    classes = None if is_regressor(self) else self.classes_
    model = read_predictor(self.to_numpy())
    columns = read_reader(self), column_names(self), named
    version = import_module("skcrbm").__version__
    return predictor_graph(model, *columns, classes, wanted, version)


def _levels(quantiles: Any) -> Array:
    given = np.atleast_1d(to_host(quantiles))
    if given.ndim > 1 or not given.size:
        raise ValueError(f"quantiles must be some levels, got {quantiles!r}.")
    levels = (check_real(q, "quantiles", 0, 1, closed="both") for q in given.tolist())
    return np.array(list(levels))
