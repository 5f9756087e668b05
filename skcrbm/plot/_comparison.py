"""Drawn rows against real ones."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import combinations, product
from typing import Any

import numpy as np

from . import _common as common
from ._common import Array, Display

_MOST_COLUMNS = 8
_DEFAULT_COLUMNS = 4
_MOST_POINTS = 1000
# The names of levels that a small panel has room for, and the characters of each.
_MOST_LEVELS = 7
_MOST_CHARACTERS = 16
_COLORS = {"real": "0.2", "drawn": "C1"}
# Small real points lie on top of large drawn ones, so that both can be seen.
_DOTS: dict[str, dict[str, Any]] = {
    "real": {"s": 2, "alpha": 0.8, "zorder": 2},
    "drawn": {"s": 12, "alpha": 0.4, "zorder": 1},
}


@dataclass(eq=False, repr=False)
class SyntheticDisplay(Display):
    """Drawn against real rows: each column on the diagonal, and each pair below it.

    Use :meth:`from_estimator` to make one, or pass two tables of your own.

    Parameters
    ----------
    real, drawn : data frame or ndarray of shape (n_samples, n_features)
        The two tables, with the same columns.
    features : sequence of int or str, or None, default=None
        Up to eight columns to show. None takes the four that share the most information
        with the others, among the first 64.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        The grid. A category shows its ten commonest levels, and then all others.
    ax_ : matplotlib Axes
        The first of them.
    figure_ : matplotlib Figure
        The figure that holds them.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skcrbm import TabularRBM
    >>> from skcrbm.plot import SyntheticDisplay
    >>> X = load_iris(as_frame=True).frame
    >>> rbm = TabularRBM(random_state=0).fit(X)
    >>> SyntheticDisplay.from_estimator(rbm, X, features=[2, "target"]).axes_.shape
    (2, 2)
    """

    real: Any
    drawn: Any
    _: KW_ONLY
    features: Sequence[int | str] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        features: Sequence[int | str] | None = None,
        random_state: Any = None,
        ax: Any = None,
        **style: Any,
    ) -> "SyntheticDisplay":
        """Draw as many rows as X has, and set them against it.

        Parameters
        ----------
        estimator : estimator
            A fitted model that has ``sample``, such as a ``TabularRBM``.
        X : {array-like, data frame} of shape (n_samples, n_features)
            Real rows.
        features : sequence of int or str, or None, default=None
            Up to eight columns to show. None takes the four most related ones.
        random_state : int, RandomState instance or None, default=None
            Seeds the draws.
        ax : matplotlib Axes, default=None
            The space to fill with the grid; by default a new figure.
        **style : dict
            For ``matplotlib.pyplot.scatter``.

        Returns
        -------
        SyntheticDisplay
            The drawn display.
        """
        if not hasattr(model := common.fitted_model(estimator), "sample"):
            raise TypeError(f"A {type(model).__name__} cannot sample: pass its RBM.")
        drawn = model.sample(len(X), random_state=random_state)
        drawn = drawn[0] if isinstance(drawn, tuple) else drawn
        return cls(X, drawn, features=features).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> "SyntheticDisplay":
        """Draw the grid.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            The space to fill with the grid; by default a new figure.
        **style : dict
            For ``matplotlib.pyplot.scatter``.

        Returns
        -------
        self
            The display.
        """
        real, drawn = map(common.columns_of, (self.real, self.drawn))
        names = list(
            getattr(
                self.real,
                "column_names",
                getattr(self.real, "columns", [f"x{j}" for j in range(len(real))]),
            )
        )
        features = self.features
        if features is None:
            features = [names[j] for j in _most_related(real)]
        if not 0 < len(features) <= _MOST_COLUMNS:
            raise ValueError(
                f"features must be 1 to {_MOST_COLUMNS} columns, got {features!r}."
            )
        places = [common.column_place(names, name, "features") for name in features]
        scales = [
            _Scale.of(real[j], drawn[j], common.as_text(names[j])) for j in places
        ]
        space = self._take_axes(ax)
        count = len(places)
        self.axes_ = (
            space.get_subplotspec().subgridspec(count, count).subplots(squeeze=False)
        )
        space.remove()
        if ax is None:
            self.figure_.set_size_inches(2 + 1.8 * count, 1.5 + 1.8 * count)
        for row, column in product(range(count), repeat=2):
            panel = self.axes_[row, column]
            across = scales[column]
            up = scales[row]
            panel.set_visible(column <= row)
            if column == row:
                across.histogram(panel)
            elif column < row:
                for kind, color in _COLORS.items():
                    dots = _DOTS[kind] | {"color": color, "linewidths": 0}
                    points = across.points(kind, 0), up.points(kind, 1)
                    panel.scatter(*points, **dots | style)
                up.label(panel.yaxis, column == 0)
            across.label(panel.xaxis, row == count - 1)
        self.ax_ = self.axes_[0, 0]
        handles, labels = self.ax_.get_legend_handles_labels()
        # Beside the first panel, where the grid is empty.
        self.ax_.legend(
            handles, labels, loc="upper left", bbox_to_anchor=(1, 1)
        ).set_in_layout(count == 1)
        return self


def _most_related(columns: list[Array]) -> list[int]:
    """The four that share the most information, which is the easiest to get wrong.

    Constant columns and identifiers share none.
    """
    from sklearn.metrics import adjusted_mutual_info_score  # It is slow to import.

    codes = []
    for column in columns[: _MOST_COLUMNS**2]:
        scale = _Scale.of(column[:_MOST_POINTS], column[:0], "")
        _, ranks, counts = np.unique(
            scale.values["real"], return_inverse=True, return_counts=True
        )
        bins = (counts.cumsum() - counts)[ranks] * _MOST_COLUMNS // len(ranks)
        codes.append(ranks if scale.levels else bins)
    shared = np.zeros((len(codes), len(codes)))
    for a, b in combinations(range(len(codes)), 2):
        if codes[a].any() and codes[b].any():
            shared[a, b] = shared[b, a] = adjusted_mutual_info_score(codes[a], codes[b])
    return sorted(
        np.argsort(-shared.sum(axis=1), kind="stable")[:_DEFAULT_COLUMNS].tolist()
    )


@dataclass
class _Scale:
    """One column's values in both tables; for a category, the places of its levels."""

    name: str
    values: dict[str, Array]
    levels: list[str]

    @classmethod
    def of(cls, real: Array, drawn: Array, name: str) -> "_Scale":
        both = common.plottable(np.concatenate([real, drawn], dtype=object))
        levels = []
        if both.dtype.kind == "U":
            distinct, codes, counts = np.unique(
                both, return_inverse=True, return_counts=True
            )
            order = np.argsort(-counts, kind="stable")
            levels = [*distinct[order[:_MOST_LEVELS]], "(others)"][: len(distinct)]
            both = np.minimum(np.argsort(order)[codes], _MOST_LEVELS).astype(float)
        return cls(
            name, dict(zip(_COLORS, np.split(both, [len(real)]), strict=True)), levels
        )

    def points(self, kind: str, seed: int) -> Array:
        values = self.values[kind][:_MOST_POINTS]
        if not self.levels:
            return values
        return values + np.random.default_rng(seed).uniform(-0.3, 0.3, len(values))

    def histogram(self, ax: Any) -> None:
        parts = [values[~np.isnan(values)] for values in self.values.values()]
        ax.hist(
            parts,
            np.arange(len(self.levels) + 1) - 0.5 if self.levels else 20,
            weights=[np.full(len(part), 1 / max(len(part), 1)) for part in parts],
            color=list(_COLORS.values()),
            label=list(_COLORS),
        )
        ax.set_yticks([])

    def label(self, axis: Any, outer: bool) -> None:
        if self.levels:
            names = list(map(_shortened, self.levels))
            axis.set_ticks(range(len(names)), names, fontsize="small")
        if outer:
            axis.set_label_text(self.name)
        rotation = (90 if self.levels else 45) * (axis.axis_name == "x")
        axis.set_tick_params(label1On=outer, labelrotation=rotation)


def _shortened(name: str) -> str:
    """A cut must not part a backslash from the dollar sign that it escapes."""
    if len(name) <= _MOST_CHARACTERS:
        return name
    return name[: _MOST_CHARACTERS - 1].rstrip("\\") + "…"
