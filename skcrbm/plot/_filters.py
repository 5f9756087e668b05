"""What the lowest hidden units respond to."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import groupby
from typing import Any

import numpy as np

from .. import PerClassRBMClassifier
from . import _common as common
from ._common import Array, Display, check_count, fitted_model, show_tiles

_MOST_NAMES = 48


@dataclass(eq=False, repr=False)
class FilterDisplay(Display):
    """The weights of some hidden units: as images, or as a heat map over the columns.

    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    filters : ndarray of shape (n_filters, n_features)
        One row for each unit.
    image_shape : (int, int) or None, default=None
        The height and width of an image. None draws a heat map.
    feature_names : sequence of str or None, default=None
        For the heat map. Of more than 48, it shows the names of their ``columns``.
    columns : sequence of str or None, default=None
        The column of a table that each of the features encodes.

    Attributes
    ----------
    im_ : matplotlib AxesImage
        The picture. Red is positive and blue negative, on one scale for all units.
    ax_ : matplotlib Axes
        The axes that hold it.
    figure_ : matplotlib Figure
        The figure that holds them.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skcrbm import BernoulliRBMTransformer
    >>> from skcrbm.plot import FilterDisplay
    >>> rbm = BernoulliRBMTransformer(16, max_iter=5).fit(load_digits().data)
    >>> FilterDisplay.from_estimator(rbm, image_shape=(8, 8)).filters.shape
    (16, 64)
    """

    filters: Array
    _: KW_ONLY
    image_shape: Sequence[int] | None = None
    feature_names: Sequence[str] | None = None
    columns: Sequence[str] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        image_shape: Sequence[int] | None = None,
        n_filters: int = 36,
        ax: Any = None,
        **style: Any,
    ) -> "FilterDisplay":
        """Draw the strongest units of a fitted model's lowest layer.

        Each weight is multiplied by the spread of its column, so that columns in
        different units compare.

        Parameters
        ----------
        estimator : estimator
            A model, or a pipeline or search that has one.
        image_shape : (int, int) or None, default=None
            The height and width of an image. None draws a heat map.
        n_filters : int, default=36
            The most units to show.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.imshow``.

        Returns
        -------
        FilterDisplay
            The drawn display.
        """
        model = fitted_model(estimator)
        count = check_count(n_filters, "n_filters")
        filters = _scaled_weights(model)
        names = common.feature_names(model)
        strongest = np.argsort(-np.linalg.norm(filters, axis=1), kind="stable")[:count]
        return cls(
            filters[strongest],
            image_shape=image_shape,
            feature_names=list(model.visible_names_),
            columns=[
                names[j]
                for j in getattr(_lowest_rbms(model)[0], "visible_columns_", [])
            ],
        ).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> "FilterDisplay":
        """Draw the filters.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.imshow``.

        Returns
        -------
        self
            The display.
        """
        ax = self._take_axes(ax)
        filters = np.asarray(self.filters)
        # One extreme weight should not leave the rest pale.
        limit = np.quantile(np.abs(filters), 0.998) or 1.0
        limits = {} if "norm" in style else {"vmin": -limit, "vmax": limit}
        style = {"cmap": "RdBu_r"} | limits | style
        if self.image_shape is not None:
            places = common.square_grid(len(filters))
            self.im_ = show_tiles(ax, filters, places, self.image_shape, **style)
            return self
        self.im_ = ax.imshow(
            filters.T, **{"aspect": "auto", "interpolation": "nearest"} | style
        )
        ax.set(xlabel="Hidden units, strongest first", xticks=[])
        names = self.feature_names
        if names is None:
            ax.set_ylabel("Column")
        else:
            many = len(names) > _MOST_NAMES
            _name_rows(ax, self.columns if many and self.columns else names)
        self.figure_.colorbar(self.im_, ax=ax, label="Weight times the column's spread")
        return self


def _name_rows(ax: Any, names: Sequence[str]) -> None:
    """Name each run of equal names at its middle, where there is room."""
    sizes = np.array([len(list(run)) for _, run in groupby(names)])
    starts = sizes.cumsum() - sizes
    middles = starts + (sizes - 1) / 2
    shown = [0]
    for run, middle in enumerate(middles):
        if middle - middles[shown[-1]] >= len(names) / _MOST_NAMES:
            shown.append(run)
    labels = [common.as_text(names[starts[run]]) for run in shown]
    ax.set_yticks(middles[shown], labels, fontsize=np.clip(280 / len(names), 6, 10))
    if len(sizes) < len(names):
        ax.hlines(starts[1:] - 0.5, *ax.get_xlim(), color="0.3", linewidth=0.4)


def _scaled_weights(model: Any) -> Array:
    if isinstance(model, PerClassRBMClassifier):
        raise ValueError("Each class has filters of its own: pass one of the rbms_.")
    if hasattr(model, "coefs_"):
        return model.coefs_[0].T * model.input_scale_
    return np.vstack(
        [
            rbm.components_ * np.sqrt(rbm.feature_variance_)
            for rbm in _lowest_rbms(model)
        ]
    )


def _lowest_rbms(model: Any) -> list[Any]:
    """A search has several. A network with a random start has only itself."""
    rbm = (getattr(model, "rbms_", None) or [getattr(model, "rbm_", model)])[0]
    return getattr(rbm, "estimators_", [rbm])
