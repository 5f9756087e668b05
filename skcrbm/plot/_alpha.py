"""The result of a search over alpha."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from ._common import MOST_TICKS, Display


@dataclass(eq=False, repr=False)
class AlphaSearchDisplay(Display):
    """The cross-validated score against ``alpha``, on a logarithmic axis that has 0.

    Use :meth:`from_search` to make one.

    Parameters
    ----------
    alphas : sequence
        The values, in order. Unless all are numbers, they are spaced evenly.
    mean_scores, std_scores : ndarray of shape (n_alphas,)
        The mean and the standard deviation of each one's scores over the folds.
    score_name : str, default="Score"
        For the vertical axis.
    best_alpha : float, str or None, default=None
        The one that the search chose, which gets a star.
    n_folds : int or None, default=None
        The folds that the scores are of, for the legend.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The means.
    fill_between_ : matplotlib PolyCollection
        One standard deviation on either side.
    star_ : matplotlib Line2D or None
        The mark on ``best_alpha``.
    ax_ : matplotlib Axes
        The axes that hold them.
    figure_ : matplotlib Figure
        The figure that holds those.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skcrbm import ClassificationRBM
    >>> from skcrbm.plot import AlphaSearchDisplay
    >>> search = GridSearchCV(ClassificationRBM(16), {"alpha": [1, 0, 0.03]}, cv=2)
    >>> AlphaSearchDisplay.from_search(search.fit(*load_wine(return_X_y=True))).alphas
    [0, 0.03, 1]
    """

    alphas: Any
    mean_scores: Any
    std_scores: Any
    _: KW_ONLY
    score_name: str = "Score"
    best_alpha: Any = None
    n_folds: int | None = None

    @classmethod
    def from_search(
        cls,
        search: Any,
        *,
        param_name: str | None = None,
        metric: str | None = None,
        ax: Any = None,
        **style: Any,
    ) -> "AlphaSearchDisplay":
        """Draw each alpha's score, at the best of any other searched parameters.

        For a CV estimator those are the ones that it chose, and only the folds that all
        settings ran on count. A run that ``max_time`` has cut short is not drawn.

        Parameters
        ----------
        search : estimator
            A fitted search of scikit-learn's, or one of the two CV estimators.
        param_name : str or None, default=None
            The searched parameter, such as ``"rbm__alpha"``. None finds the one that
            is an ``alpha``.
        metric : str or None, default=None
            One of the search's several metrics. None is the one that it refits by.
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.plot``.

        Returns
        -------
        AlphaSearchDisplay
            The drawn display.
        """
        check_is_fitted(search, "cv_results_")
        results = search.cv_results_
        name = _searched_alpha(search, param_name)
        metric = _metric(search, metric)
        scores = np.array(
            [results[f"split{k}_test_{metric}"] for k in range(search.n_splits_)]
        )
        others = {}
        # A fold on which a fit has failed is no fold that was never reached.
        if not hasattr(search, "scoring"):
            finished = ~np.isnan(results["mean_test_score"])
            if not finished.any():
                raise ValueError("max_time let no run of this search finish.")
            scores = scores[~np.isnan(scores[:, finished]).any(axis=1)]
            others = {k: v for k, v in search.best_params_.items() if k != name}
        means = scores.mean(axis=0)
        stds = scores.std(axis=0)
        best: dict[Any, int] = {}
        for row in np.argsort(-means, kind="stable"):  # Failed fits come last.
            candidate = results["params"][row]
            if name in candidate and others.items() <= candidate.items():
                alpha = candidate[name]
                best.setdefault(alpha if isinstance(alpha, Real) else str(alpha), row)
        alphas = sorted(best, key=lambda alpha: (isinstance(alpha, str), alpha))
        rows = [best[alpha] for alpha in alphas]
        own = "neg_log_loss" if is_classifier(search) else "neg_held_out_loss"
        scoring = getattr(search, "scoring", own)
        title = scoring if isinstance(scoring, str) else metric
        title = title.replace("neg_", "negative ").replace("_", " ").capitalize()
        winner = next(iter(best))
        if name in getattr(search, "best_params_", {}):
            winner = search.best_params_[name]
        return cls(
            alphas,
            means[rows],
            stds[rows],
            score_name=title,
            best_alpha=winner if isinstance(winner, Real) else str(winner),
            n_folds=len(scores),
        ).plot(ax, **style)

    def plot(self, ax: Any = None, **style: Any) -> "AlphaSearchDisplay":
        """Draw the scores.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to draw; by default in a new figure.
        **style : dict
            For ``matplotlib.pyplot.plot``.

        Returns
        -------
        self
            The display.
        """
        ax = self._take_axes(ax)
        places = list(self.alphas)
        means = np.asarray(self.mean_scores)
        stds = np.asarray(self.std_scores)
        if all(isinstance(alpha, Real) for alpha in places):
            least = min((alpha for alpha in places if alpha > 0), default=1)
            ax.set_xscale("symlog", linthresh=least, linscale=0.6)
            ax.minorticks_off()
            if len(places) <= MOST_TICKS:
                ax.set_xticks(places, [f"{alpha:.3g}" for alpha in places])
        else:
            places = list(map(str, places))
        (self.line_,) = ax.plot(places, means, **{"marker": "o"} | style)
        self.fill_between_ = ax.fill_between(
            places, means - stds, means + stds, color=self.line_.get_color(), alpha=0.2
        )
        self.star_ = None
        if self.best_alpha is not None:
            best = list(self.alphas).index(self.best_alpha)
            color = self.line_.get_color()
            (self.star_,) = ax.plot(
                places[best], means[best], "*", color=color, markersize=16
            )
            folds = "the folds" if self.n_folds is None else f"{self.n_folds} folds"
            marks = [self.star_, self.fill_between_]
            ax.legend(marks, ["chosen", f"standard deviation over {folds}"])
        ax.set(xlabel="alpha", ylabel=self.score_name)
        if len(places) == 1:
            ax.set_title(
                "Only one alpha was searched. Pass several to compare them.",
                fontsize="medium",
            )
        return self


def _searched_alpha(search: Any, name: str | None) -> str:
    searched = sorted({key for row in search.cv_results_["params"] for key in row})
    alphas = [key for key in searched if key.split("__")[-1] == "alpha"]
    if name is None and len(alphas) == 1:
        return alphas[0]
    if name is None or name not in searched:
        raise ValueError(
            f"param_name must say which of the searched {searched} is alpha, got "
            f"{name!r}."
        )
    return name


def _metric(search: Any, metric: str | None) -> str:
    metrics = (
        list(search.scorer_) if getattr(search, "multimetric_", False) else ["score"]
    )
    if metric is None:
        metric = search.refit if len(metrics) > 1 else metrics[0]
    if metric not in metrics:
        raise ValueError(f"metric must be one of {metrics}, got {metric!r}.")
    return str(metric)
