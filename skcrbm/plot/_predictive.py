"""A regressor's predictive distribution, for a few rows."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from ._common import Array, Display, as_text, fitted_model

_MOST_ROWS = 12
_MOST_MASSES = 3
_N_FURTHER_EDGES = 50


@dataclass(eq=False, repr=False)
class PredictiveDisplay(Display):
    """The density of the target for each of a few rows, with its mean and the truth.

    Use :meth:`from_estimator` to make one.

    Parameters
    ----------
    edges : ndarray of shape (n_steps + 1,)
        Values of the target, between which a density is constant.
    densities : ndarray of shape (n_rows, n_steps)
        One curve for each row.
    means : ndarray of shape (n_rows,)
        The predictions.
    y : array-like of shape (n_rows,) or None, default=None
        The true values.
    names : sequence of str or None, default=None
        For the legend.
    point_masses : (ndarray of shape (n_values,), ndarray of shape (n_rows, n_values)) \
or None, default=None
        Values that have a probability of their own, such as no claim; and those
        probabilities, which the legend gives.

    Attributes
    ----------
    stairs_ : list of matplotlib StepPatch
        The densities. A dashed line marks each mean, and a triangle each true value.
    ax_ : matplotlib Axes
        The axes that hold them.
    figure_ : matplotlib Figure
        The figure that holds those.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skcrbm import RegressionRBM
    >>> from skcrbm.plot import PredictiveDisplay
    >>> X, y = load_diabetes(return_X_y=True)
    >>> rbm = RegressionRBM(random_state=0).fit(X[3:], y[3:])
    >>> len(PredictiveDisplay.from_estimator(rbm, X[:3], y[:3]).stairs_)
    3
    """

    edges: Array
    densities: Array
    means: Array
    _: KW_ONLY
    y: Any = None
    names: Any = None
    point_masses: tuple[Array, Array] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        names: Any = None,
        ax: Any = None,
        **style: Any,
    ) -> "PredictiveDisplay":
        """Draw what a fitted regressor predicts for up to twelve rows.

        Parameters
        ----------
        estimator : estimator
            A ``RegressionRBM`` or ``RegressionRBMCV``, or a pipeline or search that
            ends in one.
        X : {array-like, data frame} of shape (n_rows, n_features)
            The rows.
        y : array-like of shape (n_rows,), default=None
            Their true values.
        names : sequence of str or None, default=None
            One for each row, for the legend.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.stairs``.

        Returns
        -------
        PredictiveDisplay
            The drawn display.
        """
        model = fitted_model(estimator)
        outer = getattr(estimator, "best_estimator_", estimator)
        if not hasattr(model, "log_density"):
            raise TypeError(f"A {type(model).__name__} predicts no distribution.")
        if isinstance(outer, Pipeline) and len(outer) > 1:
            X = outer[:-1].transform(X)
        if len(means := model.predict(X)) > _MOST_ROWS:
            raise ValueError(
                f"X has {len(means)} rows, and at most {_MOST_ROWS} can be told apart."
            )
        edges = np.unique(model.target_supports_)
        # A later row's distribution may have drifted beyond the training range.
        ends = model.predict_quantiles(X, np.linspace(0, 1, _N_FURTHER_EDGES))
        edges = np.union1d(edges, ends[(ends < edges[0]) | (ends > edges[-1])])
        middles = edges[:-1] + np.diff(edges) / 2
        densities = np.exp([model.log_density(X, value) for value in middles]).T
        # A value that holds many quantiles would be a spike that flattens all else.
        quantiles = model.predict_quantiles(X, np.linspace(0.025, 0.975, 20))
        values = np.unique(quantiles[:, 1:][np.diff(quantiles) == 0])
        starts, stops = model.target_supports_.T
        bins = np.flatnonzero(np.isin(model.target_knots_, values))
        inside = (starts[bins, None] <= middles) & (middles <= stops[bins, None])
        masses = model.target_knots_[bins], densities * np.diff(edges) @ inside.T
        densities[:, inside.any(axis=0)] = 0
        return cls(edges, densities, means, y=y, names=names, point_masses=masses).plot(
            ax, **style
        )

    def plot(self, ax: Any = None, **style: Any) -> "PredictiveDisplay":
        """Draw the densities.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.stairs``.

        Returns
        -------
        self
            The display.
        """
        count = len(self.means)
        names = [f"row {i}" for i in range(count)] if self.names is None else self.names
        truths = np.full(count, np.nan) if self.y is None else np.ravel(self.y)
        if not len(names) == len(truths) == count:
            raise ValueError(
                f"y and names must have one entry for each of {count} rows."
            )
        ax = self._take_axes(ax)
        self.stairs_ = []
        for density, mean, truth in zip(
            self.densities, self.means, truths, strict=True
        ):
            self.stairs_.append(
                ax.stairs(density, self.edges, **{"linewidth": 1.5} | style)
            )
            color = self.stairs_[-1].get_edgecolor()
            ax.axvline(mean, color=color, linestyle="--", linewidth=1)
            ax.plot(truth, 0, "^", color=color, clip_on=False)
        ax.set(xlabel="Target", ylabel="Density")
        ax.set_xlim(self._limits(truths))
        marks = ax.plot([], [], "--", [], [], "^", color="0.3")[
            : 1 + (self.y is not None)
        ]
        labels = [self._label(row, name) for row, name in enumerate(names)]
        ax.legend(
            [*self.stairs_, *marks],
            [*labels, "mean", "true value"][: count + len(marks)],
        )
        return self

    def _label(self, row: int, name: Any) -> str:
        values, masses = self.point_masses or (np.empty(0), np.empty((row + 1, 0)))
        largest = np.sort(np.argsort(-masses[row])[:_MOST_MASSES])
        notes = [f"{masses[row, k]:.0%} at {values[k]:g}" for k in largest]
        return as_text(name) + (f" ({', '.join(notes)})" if notes else "")

    def _limits(self, truths: Array) -> tuple[float, float]:
        """The central 80% of each density, the means and the true values."""
        shown = [*self.means, *truths[truths == truths]]
        shown += [] if self.point_masses is None else list(self.point_masses[0])
        for density in self.densities:
            below = np.append(0, np.cumsum(density * np.diff(self.edges)))
            shown += list(
                np.interp(below[-1] * np.array([0.1, 0.9]), below, self.edges)
            )
        margin = (max(shown) - min(shown)) / 5 or 1
        return min(shown) - margin, max(shown) + margin
