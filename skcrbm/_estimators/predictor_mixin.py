"""The methods that explain and export a predictor."""

from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from .._devices import to_host
from .._frames.tables import check_table
from .._inference.prediction import predictions
from .._network.explanation import column_shares
from .._typing import Array, TableLike, VectorLike
from .attributes import (
    read_forecast,
    read_grid,
    read_predictor,
    read_reader,
    read_shares,
    read_time_column,
)
from .base import fitted_method
from .base_regressor import checked_quantiles
from .columns import column_names
from .prediction import read_for_prediction


class Explanation(Bunch):
    """A ``Bunch`` whose attribute ``values`` is an entry, not the method of a dict."""

    @property
    def values(self) -> Array:
        return self["values"]


class PredictorMixin:
    """What the RBMs with a target, the CV estimators and the networks share."""

    _is_predictor: ClassVar[bool] = True

    @property
    def feature_importances_(self) -> Array:
        """Each column's mean absolute share in ``explain``. They sum to 1."""
        if "importances" not in (shares := read_shares(self)):
            raise AttributeError(
                f"This {type(self).__name__} has no feature_importances_."
            )
        return shares["importances"]

    @property
    def time_column_(self: Any) -> str | int | None:
        """The name or else the index of the date that orders the rows, if any does."""
        check_is_fitted(self)
        number = read_time_column(self)
        if number is None or not hasattr(self, "feature_names_in_"):
            return number
        return self.feature_names_in_[number]

    @fitted_method
    def explain(
        self: Any, X: TableLike, *, background: TableLike | None = None
    ) -> Bunch:
        """Give each column of X its share of each prediction.

        For each row, ``base_values`` and the sum of its shares add up to
        ``decision_function``, or for a regressor to ``predict``. The shares are close
        to Shapley values. ``shap.Explanation(**model.explain(X))`` draws shap's plots.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The rows.
        background : {array-like, data frame, sparse matrix} or None, default=None
            Rows to compare with. The result is the mean over them, and takes as many
            times as long. None compares with the training rows, at no such cost.

        Returns
        -------
        Bunch
            ``values`` has the shares, of shape (n_samples, n_features), and
            ``base_values`` the mean prediction for those rows, of shape (n_samples,).
            With more than two classes, both have a last axis for those, which
            ``output_names`` names. ``data`` is X as an array, with dates as text and
            "(missing)" for a missing date or text. ``feature_names`` has the columns'
            names.
        """
        reader = read_reader(self)
        table = check_table(self, to_host(X))
        if background is not None:
            background = self._read_inputs(to_host(background), name="background")
        model = read_predictor(self)
        columns = reader.unit_columns(table.shape[1])
        units, later = read_for_prediction(self, table)
        values, base = column_shares(model, units, columns, background)
        if background is None and (means := read_shares(self).get("means")) is not None:
            values -= means
            base = base + means.sum(axis=0)
        if later:  # What the forecast changes is owed to the date.
            found = predictions(model, units)
            change = (later.of_values if is_regressor(self) else later.of_classes)(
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

    def to_onnx(self: Any, *, quantiles: VectorLike | None = None) -> Any:
        """Export the model with its encoding, as a graph that runs without skcrbm.

        It needs the ``onnx`` package. Levels must be spelled there as they were in
        ``fit``. A model that reads words needs onnxruntime, for its own operators.

        Parameters
        ----------
        quantiles : float, array-like or None, default=None
            Levels of quantiles to give too, for a ``RegressionRBM`` or its CV.

        Returns
        -------
        onnx.ModelProto
            It has an input of shape (n_samples, 1) for each column, under its name: a
            string for a category, and else a double, with dates in seconds since 1970.
            NaN is missing, and so is "" unless it is a level. A model of an array of
            numbers has the one input "X". The outputs are "label" and "probabilities",
            or for a regressor "variable" and any "quantiles". The metadata has
            "skcrbm_version", and as JSON any "classes" or "quantiles".
        """
        check_is_fitted(self)
        try:
            from .._export.predictor import predictor_graph
        except ImportError as error:
            raise ImportError(
                "to_onnx needs onnx: install it, or skcrbm[onnx]."
            ) from error
        wanted = None
        if quantiles is not None:
            if (grid := read_grid(self)) is None:
                raise ValueError(
                    f"A {type(self).__name__} predicts no quantiles. A RegressionRBM "
                    "and a RegressionRBMCV do."
                )
            ratios = read_shares(self).get("missing_ratios")
            wanted = grid, checked_quantiles(quantiles), ratios
        named = hasattr(self, "feature_names_in_")
        classes = None if is_regressor(self) else self.classes_
        model = read_predictor(self.to_numpy())
        columns = read_reader(self), read_forecast(self), column_names(self), named
        version = import_module("skcrbm").__version__
        return predictor_graph(model, *columns, classes, wanted, version)
