"""Rows that a model draws."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from .. import TabularRBM
from . import _common as common
from ._common import Array, Display, check_count, fitted_model, show_tiles


@dataclass(eq=False, repr=False)
class SampleDisplay(Display):
    """Drawn rows: as images with a column for each class, or as a scatter plot.

    Use :meth:`from_estimator` to make one, or pass rows of your own.

    Parameters
    ----------
    samples : {ndarray, data frame} of shape (n_samples, n_features)
        The rows.
    labels : ndarray of shape (n_samples,) or None, default=None
        Their classes.
    image_shape : (int, int) or None, default=None
        The height and width of an image. None draws a scatter plot.
    features : pair of int or str, default=(0, 1)
        The columns of the scatter plot.
    feature_names : sequence of str or None, default=None
        The names of all columns.

    Attributes
    ----------
    artists_ : list of matplotlib Artist
        The one picture, or the points of each class.
    ax_ : matplotlib Axes
        The axes that hold them.
    figure_ : matplotlib Figure
        The figure that holds those.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skcrbm import ClassificationRBM
    >>> from skcrbm.plot import SampleDisplay
    >>> rbm = ClassificationRBM(16, alpha=1).fit(*load_wine(return_X_y=True))
    >>> SampleDisplay.from_estimator(rbm, n_samples=30).samples.shape
    (30, 13)
    """

    samples: Array
    labels: Array | None = None
    _: KW_ONLY
    image_shape: Sequence[int] | None = None
    features: Sequence[int | str] = (0, 1)
    feature_names: Sequence[str] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        n_samples: int = 100,
        image_shape: Sequence[int] | None = None,
        features: Sequence[int | str] = (0, 1),
        n_steps: int = 1000,
        random_state: Any = None,
        ax: Any = None,
        **style: Any,
    ) -> "SampleDisplay":
        """Draw rows from a fitted model, evenly from its classes, and show them.

        Images are drawn with ``means=True``, which makes them smooth.

        Parameters
        ----------
        estimator : estimator
            A model that has ``sample``, or a pipeline or search that ends in one.
        n_samples : int, default=100
            The number of rows.
        image_shape : (int, int) or None, default=None
            The height and width of an image. None draws a scatter plot.
        features : pair of int or str, default=(0, 1)
            The columns of the scatter plot.
        n_steps : int, default=1000
            Gibbs steps for each row.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.imshow`` or ``scatter``.

        Returns
        -------
        SampleDisplay
            The drawn display.
        """
        model = fitted_model(estimator)
        count = check_count(n_samples, "n_samples")
        if not hasattr(model, "sample"):
            raise TypeError(f"A {type(model).__name__} cannot sample: pass its RBM.")
        if image_shape is not None:
            common.check_image_shape(image_shape, model.n_features_in_)
        labels = None
        options = {"n_steps": n_steps, "random_state": random_state}
        if image_shape is not None and not isinstance(model, TabularRBM):
            options["means"] = True
        if hasattr(model, "classes_"):
            labels = np.resize(model.classes_, count)
            samples, _ = model.sample(count, labels, **options)
        else:
            samples = model.sample(count, **options)
            samples = samples[0] if isinstance(samples, tuple) else samples
        return cls(
            samples,
            labels,
            image_shape=image_shape,
            features=features,
            feature_names=common.feature_names(model),
        ).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> "SampleDisplay":
        """Show the rows.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.imshow`` or ``scatter``.

        Returns
        -------
        self
            The display.
        """
        labels = np.zeros(len(self.samples)) if self.labels is None else self.labels
        classes, indices = np.unique(labels, return_inverse=True)
        if self.image_shape is None:
            (x, x_name), (y, y_name) = self._scattered_columns()
            ax = self._take_axes(ax)
            self.artists_ = [
                ax.scatter(x[indices == k], y[indices == k], **{"s": 12} | style)
                for k in range(len(classes))
            ]
            ax.set(xlabel=x_name, ylabel=y_name)
            if self.labels is not None:
                ax.legend(self.artists_, map(common.as_text, classes), title="Class")
            return self
        samples = np.asarray(self.samples)
        ax = self._take_axes(ax)
        places = common.square_grid(len(samples))
        if self.labels is not None:
            counts = (indices[:, None] == np.arange(len(classes))).cumsum(axis=0)
            places = np.column_stack(
                [counts[range(len(indices)), indices] - 1, indices]
            )
        style = {"cmap": "gray_r"} | style
        self.artists_ = [show_tiles(ax, samples, places, self.image_shape, **style)]
        if self.labels is not None:
            ax.set_xticks(range(len(classes)), map(common.as_text, classes))
            ax.tick_params(length=0)
        return self

    def _scattered_columns(self) -> list[tuple[Array, str]]:
        columns = common.columns_of(self.samples)
        names = self.feature_names
        names = [f"x{i}" for i in range(len(columns))] if names is None else list(names)
        if len(self.features) != 2:
            raise ValueError(f"features must be two columns, got {self.features!r}.")
        places = [
            common.column_place(names, name, "features") for name in self.features
        ]
        return [
            (common.plottable(columns[j]), common.as_text(names[j])) for j in places
        ]
