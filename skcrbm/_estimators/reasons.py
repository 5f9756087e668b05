"""``explain`` and ``feature_importances_``, for every predictor."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import Bunch

from .._data.rows import Rows
from .._data.tables import check_table
from .._devices import to_host
from .._inference import network
from .._inference.explanation import column_shares
from .._typing import Array
from .attributes import read_predictor, read_reader
from .base import column_names, fitted_method

# A fit explains as many rows as take this many products of a weight, which is a small
# part of its time. The limits on those rows give a mean within 10% and 3%.
_EXPLAINED_PRODUCTS = 10**8
_FEWEST_EXPLAINED = 100
_MOST_EXPLAINED = 1000
# Predicting is cheaper, so the mean prediction is taken over this many times the rows.
_PREDICTED_FOR_EACH = 10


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
        background = self._read(to_host(background), name="background")
    model = read_predictor(self)
    columns = reader.unit_columns(table.shape[1])
    units, later = reader.read_dated(table)
    values, base = column_shares(model, units, columns, background)
    if background is None and (means := _summary(self).get("means")) is not None:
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
    if "importances" not in _summary(model):
        raise AttributeError(
            f"This {type(model).__name__} has no feature_importances_."
        )
    return _summary(model)["importances"]


def summarise_shares(model: Any, rows: Rows, weight: float = 1.0) -> None:
    """Store each column's mean share and its importance, from some training rows.

    Less its mean, a share says what a column adds to the mean prediction. In a stream,
    these rows have this ``weight`` against what is stored.
    """
    predictor = read_predictor(model, infers=False)
    n_weights = sum(member.layers[0].weights.size for member in predictor.members)
    n_rows = _EXPLAINED_PRODUCTS // (n_weights * predictor.n_outputs)
    n_rows = min(max(n_rows, _FEWEST_EXPLAINED), _MOST_EXPLAINED)
    rows = rows.at_most(_PREDICTED_FOR_EACH * n_rows).for_totals()
    some = rows.at_most(n_rows)
    predictor = read_predictor(model, infers=rows.statistics.n_missing > 0)
    columns = read_reader(model).unit_columns(model.n_features_in_)
    shares, base = column_shares(predictor, to_host(some.read()), columns, None)
    means = np.average(shares, 0, some.weights)
    sizes = some.weights @ np.abs(shares - means).mean(axis=2)
    sizes = sizes / sizes.sum() if sizes.any() else np.full(len(sizes), 1 / len(sizes))
    if len(some) < len(rows):
        found = network.over_rows(
            lambda X: network.predictions(predictor, to_host(X)), rows
        )
        found = np.diff(found) if found.shape[1] == 2 else found
        excess = np.average(found, 0, rows.weights) - base - means.sum(axis=0)
        means += np.outer(sizes, excess)
    summary = {"importances": sizes, "means": means}
    for name, earlier in _summary(model).items() if weight < 1 else ():
        summary[name] = earlier + weight * (summary[name] - earlier)
    # In a dict, since scikit-learn expects every bare array on the device of X.
    model._shares = summary


def _summary(model: Any) -> dict[str, Array]:
    """The RBMs inside another model have none."""
    return getattr(model, "_shares", {})
