"""What the displays share: axes, the model inside a wrapper, and tiled images."""

import datetime
import math
from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral, Number
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

Array: TypeAlias = NDArray[Any]
#: The most labels along an axis. More would overlap.
MOST_TICKS = 10


class Display:
    ax_: Any
    figure_: Any

    def _take_axes(self, ax: Any) -> Any:
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError(
                    f"{type(self).__name__} needs matplotlib: install it, or skcrbm "
                    "with its extra 'plot'."
                ) from error
            _, ax = pyplot.subplots(layout="constrained")
        self.ax_ = ax
        self.figure_ = ax.figure
        return ax


def fitted_model(estimator: Any) -> Any:
    """Unwrap a search, pipeline or frozen estimator; return our model, in NumPy."""
    check_is_fitted(estimator)
    if isinstance(estimator, Pipeline):
        for _, step in reversed(estimator.steps):
            with suppress(TypeError, NotFittedError):
                return fitted_model(step)
    if isinstance(estimator, FrozenEstimator):
        return fitted_model(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return fitted_model(estimator.best_estimator_)
    if not any(kind.__module__ == "skcrbm" for kind in type(estimator).__mro__):
        raise TypeError(f"estimator must be one of skcrbm's, got {estimator!r}.")
    return estimator.to_numpy()


def check_count(value: Any, name: str) -> int:
    return int(check_scalar(value, name, Integral, min_val=1))


def feature_names(model: Any) -> list[str]:
    unnamed = [f"x{column}" for column in range(model.n_features_in_)]
    return list(getattr(model, "feature_names_in_", unnamed))


def as_text(value: Any) -> str:
    """Escape a name or level, so that matplotlib does not read it as mathematics."""
    return str(value).replace("$", r"\$")


def columns_of(rows: Any) -> list[Array]:
    """Split a data frame or an array into its columns."""
    if not nw.dependencies.is_into_dataframe(rows):
        return list(np.asarray(rows).T)
    return [
        np.array(series.to_list(), object)
        for series in nw.from_native(rows).iter_columns()
    ]


def plottable(column: Array) -> Array:
    """Convert a column to floats (NaN where missing), to dates, or else to text."""
    if column.dtype.kind in "biuf":
        return column.astype(float)
    missing = np.array(
        [c is None or type(c).__name__ == "NAType" or c != c for c in column], bool
    )
    if all(isinstance(cell, Number | np.bool_) for cell in column[~missing]):
        return np.where(missing, np.nan, column).astype(float)
    if all(isinstance(cell, datetime.date) for cell in column[~missing]):
        return np.array(
            [None if b else str(c)[:19] for b, c in zip(missing, column, strict=True)],
            "M8[s]",
        )
    return np.where(missing, "(missing)", list(map(as_text, column)))


def column_place(names: Sequence[Any], column: Any, argument: str) -> int:
    if column in names:
        return list(names).index(column)
    if isinstance(column, Integral) and int(column) in range(len(names)):
        return int(column)
    raise ValueError(
        f"{argument} must be among the {len(names)} columns, by name or by number, got "
        f"{column!r}."
    )


def check_image_shape(shape: Sequence[int], n_features: int) -> None:
    if np.shape(shape) != (2,) or math.prod(shape) != n_features or min(shape) < 1:
        raise ValueError(
            f"image_shape must be a height and a width of {n_features} pixels in all, "
            f"got {shape!r}."
        )


def show_tiles(
    ax: Any, rows: Array, places: Array, shape: Sequence[int], **style: Any
) -> Any:
    """Draw each row as an image, centred on its (row, column) in ``places``."""
    check_image_shape(shape, rows.shape[1])
    height, width = shape
    n_down, n_across = places.max(axis=0) + 1
    sheet = np.full((n_down, height + 1, n_across, width + 1), np.nan)
    sheet[places[:, 0], :-1, places[:, 1], :-1] = rows.reshape(-1, height, width)
    # The axes show through the gaps, each one pixel wide.
    ax.set(xticks=[], yticks=[], facecolor="0.7")
    across = width / (width + 1) / 2
    down = height / (height + 1) / 2
    return ax.imshow(
        sheet.reshape(n_down * (height + 1), -1)[:-1, :-1],
        extent=(-across, n_across - 1 + across, n_down - 1 + down, -down),
        **{"aspect": (height + 1) / (width + 1), "interpolation": "nearest"} | style,
    )


def square_grid(count: int) -> Array:
    return np.column_stack(np.divmod(np.arange(count), math.ceil(math.sqrt(count))))
