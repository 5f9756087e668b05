"""Checks of labels and class weights."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._rows.inputs import plain_vector
from .._typing import Array


def check_labels(y: Any, n_rows: int | None, name: str) -> Array:
    if y is None:
        raise ValueError(
            f"A classifier requires {name} to be passed, but the target {name} is None."
        )
    if _has_missing(y):
        raise ValueError(
            f"{name} has missing labels (NaN or None). Drop those rows or, where the "
            "estimator can learn from them, pass unlabeled=np.nan."
        )
    try:
        y = check_array(y, ensure_2d=False, dtype=None, input_name=name)
        y = column_or_1d(y, warn=True)
        if name == "y":
            check_classification_targets(y)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold one class label a row: {error}") from error
    if n_rows is not None and len(y) != n_rows:
        raise ValueError(f"{name} has {len(y)} labels for {n_rows} rows.")
    return y


def split_labels(
    y: Any, n_rows: int | None, name: str, unlabeled: Any
) -> tuple[Array, Array]:
    """The checked labels of the rows that have one, and a mask of those rows."""
    y = _plain_labels(plain_vector(y))
    if unlabeled is None or y is None:
        y = check_labels(y, n_rows, name)
        return y, np.ones(len(y), bool)
    if not np.isscalar(unlabeled):
        raise TypeError(f"unlabeled must be one label or None, got {unlabeled!r}.")
    # As objects, so that -1 among strings stays a number.
    values = column_or_1d(np.asarray(y, dtype=object), warn=True)
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"{name} has {len(values)} labels for {n_rows} rows.")
    is_nan = isinstance(unlabeled, Real) and math.isnan(unlabeled)
    try:
        labelled = ~_is_missing(values) if is_nan else values != unlabeled
    except TypeError as error:
        raise ValueError(f"{name} must hold one class label a row: {error}") from error
    _refuse_converted_marker(values, getattr(y, "dtype", None), name, unlabeled)
    labels = values[labelled]
    if not labels.size:
        return labels, labelled
    if not isinstance(labels[0], str):
        labels = np.array(labels.tolist())
    return check_labels(labels, None, name), labelled


def _plain_labels(y: Any) -> Any:
    """A pandas series of an extension type, with its own values and None for NA.

    scikit-learn would make floats of nullable integers and booleans.
    """
    if not hasattr(y, "isna") or y.ndim != 1 or isinstance(y.dtype, np.dtype):
        return y
    values = np.array(y.astype(object))
    values[np.asarray(y.isna())] = None
    keeps_objects = y.isna().any() or not len(y) or isinstance(values[0], str)
    return values if keeps_objects else np.array(values.tolist())


def _has_missing(y: Any) -> bool:
    try:
        # Among strings, NumPy would make the label "nan" of a NaN.
        values = np.asarray(y, object if isinstance(y, list | tuple) else None)
        return values.dtype.kind in "fO" and bool(_is_missing(values).any())
    except (TypeError, ValueError):  # No labels at all, as the caller will say.
        return False


def _is_missing(values: Array) -> Array:
    missing = values != values
    return missing | (values == np.array(None)) if values.dtype == object else missing


def _refuse_converted_marker(values: Array, dtype: Any, name: str, marker: Any) -> None:
    """An array that could not hold the marker would turn it into a class."""
    if isinstance(marker, str):
        return
    converted: Any = str(marker)
    if getattr(dtype, "kind", None) == "u" and marker < 0:
        converted = 256**dtype.itemsize + marker
    if (values == converted).any():
        raise ValueError(
            f"{name} has the label {converted!r}, which is what its type makes of "
            f"unlabeled={marker!r}. Change its type, or pass unlabeled={converted!r}."
        )


def warn_if_unmarked(labels: Array, classes: Array) -> None:
    """scikit-learn's semi-supervised estimators take -1 for a row without a label.

    With one other class, -1 is the usual name of a class.
    """
    has_marker = len(classes) > 2 and -1 in classes.tolist()
    if has_marker and (share := np.mean(labels == -1)) > 0.5:
        warnings.warn(
            f"{share:.0%} of y is -1, which is taken as a class. If it marks rows "
            "without a label, pass unlabeled=-1 where the estimator takes it, or drop "
            "those rows.",
            UserWarning,
            stacklevel=2,
        )


def repeat_scalar(y: Any, n_rows: int) -> Any:
    return [y] * n_rows if np.isscalar(y) else y


def distinct_classes(y: Array, name: str) -> Array:
    classes = np.unique(y)
    if len(classes) < 2:
        count = "only one class" if len(classes) else "no labelled row"
        raise ValueError(
            f"{name} has {count}; a classifier needs at least two classes."
        )
    return classes


def class_indices(y: Array, classes: Array, name: str) -> Array:
    """Each label's place in ``classes``."""
    place = {label: index for index, label in enumerate(classes.tolist())}
    present = np.unique(y)
    unknown = [label for label in present.tolist() if label not in place]
    if unknown:
        raise ValueError(
            f"{name} has labels {unknown} that are not among the classes {list(place)}."
        )
    indices = np.array([place[label] for label in present.tolist()], np.intp)
    return indices[np.searchsorted(present, y)]


def row_classes(labels: Array, labelled: Array, classes: Array, name: str) -> Array:
    """The class index of every row: -1 where it has no label."""
    indices = class_indices(labels, classes, name)
    if labelled.all():
        return indices
    of_all = np.full(len(labelled), -1, np.intp)
    of_all[labelled] = indices
    return of_all
