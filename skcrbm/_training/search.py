"""A race between settings, on folds. Clear losers drop out after the first few."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from .._typing import Array
from . import auto
from .auto import DataShape
from .monitor import exceeds

Model = TypeVar("Model")
Candidate: TypeAlias = dict[str, Any]

_HEAT_FOLDS = 2
_MOST_FINALISTS = 2
# A setting whose loss is this share above the best in the heats has clearly lost.
_CLEAR_LOSS = 0.02
# Dropout, and the factor on the usual weight decay: for clean tables up to noisy ones.
_CLASSIFICATION_RECIPES = (0.0, 0.1), (0.1, 0.5), (0.3, 1.0)
_REGRESSION_RECIPES = (0.0, 0.3), (0.0, 3.0), (0.1, 1.0)


def recipes(shape: DataShape, searched: Sequence[str]) -> list[Candidate]:
    """Values for those of ``input_dropout`` and ``weight_decay`` that are searched."""
    pairs = _REGRESSION_RECIPES if shape.regression else _CLASSIFICATION_RECIPES
    decay, found = auto.weight_decay(shape), []
    least = auto.input_dropout(shape) if shape.wide_classifier else 0.0
    for dropout, factor in pairs:
        rate = 1 - (1 - least) * (1 - dropout)
        both = {
            "input_dropout": round(rate, 3),
            "weight_decay": float(f"{factor * decay:.3g}"),
        }
        if (recipe := {name: both[name] for name in searched}) not in found:
            found.append(recipe)
    return found


@dataclass(frozen=True)
class Run:
    """One candidate on one fold. It gives up if it falls far behind the ``pace``."""

    candidate: Candidate
    fold: int
    pace: Sequence[float]


@dataclass
class Race(Generic[Model]):
    """For each run, ``fit`` gives the model, its validation losses and the seconds."""

    n_folds: int
    fit: Callable[[list[Run]], list[tuple[Model, list[float], float]]]
    candidates: list[Candidate] = field(default_factory=list)
    losses: list[Array] = field(default_factory=list)
    seconds: list[Array] = field(default_factory=list)
    models: dict[int, list[Model]] = field(default_factory=dict)
    paces: dict[int, list[float]] = field(default_factory=dict)

    def most_fits(self, n_alphas: int, n_recipes: int) -> int:
        n_heats = min(_HEAT_FOLDS, self.n_folds)
        return (n_alphas + n_recipes) * n_heats + _MOST_FINALISTS * self.n_folds

    def run(self, alphas: Sequence[float], recipes: Sequence[Candidate]) -> int:
        """The recipes at the least alpha, then the alphas. Gives the winner."""
        first, *others = sorted(set(alphas))
        for some in recipes[:1], recipes[1:]:
            self._heats([{"alpha": first} | recipe for recipe in some])
        leader = self.candidates[int(self.mean_losses().argmin())]
        self._heats([leader | {"alpha": alpha} for alpha in others])
        self._fit(list(self.models), range(_HEAT_FOLDS, self.n_folds))
        return min(self.models, key=lambda number: self.losses[number].mean())

    def mean_losses(self) -> Array:
        """For one that dropped out: the best mean, plus its lag where both have run."""
        losses = np.array(self.losses)
        n_run = np.isfinite(losses).sum(axis=1)
        best = losses[
            np.where(n_run == n_run.max(), np.nanmean(losses, axis=1), np.inf).argmin()
        ]
        lags = np.nanmean(losses - best, axis=1)
        # The last finalist may have led one that dropped out only later.
        return np.nanmean(best) + np.where(
            n_run < n_run.max(), np.maximum(lags, np.spacing(np.nanmean(best))), lags
        )

    def results(self) -> dict[str, Any]:
        """In the layout of ``GridSearchCV``; a fold that was not run has NaN."""
        scores, means = -np.array(self.losses), -self.mean_losses()
        by_name = {
            f"param_{name}": np.ma.array([each[name] for each in self.candidates])
            for name in self.candidates[0]
        }
        return {
            "params": self.candidates,
            **by_name,
            **{
                f"split{k}_test_score": column
                for k, column in enumerate(scores.T.copy())
            },
            "mean_test_score": means,
            "std_test_score": np.nanstd(scores, axis=1),
            "rank_test_score": 1 + (means[:, None] < means).sum(axis=1),
            "mean_fit_time": np.nanmean(self.seconds, axis=1),
            "std_fit_time": np.nanstd(self.seconds, axis=1),
        }

    def _heats(self, candidates: list[Candidate]) -> None:
        numbers = range(len(self.candidates), len(self.candidates) + len(candidates))
        self.candidates += candidates
        for table in self.losses, self.seconds:
            table += [np.full(self.n_folds, np.nan) for _ in numbers]
        self._fit(numbers, range(min(_HEAT_FOLDS, self.n_folds)))
        means = np.nanmean(self.losses, axis=1)
        best = np.argsort(means, kind="stable")[:_MOST_FINALISTS].tolist()
        close = ~exceeds(means, means.min(), _CLEAR_LOSS)
        self.models = {number: self.models[number] for number in best if close[number]}

    def _fit(self, numbers: Sequence[int], folds: range) -> None:
        runs = [(number, fold) for number in numbers for fold in folds]
        results = self.fit(
            [Run(self.candidates[n], k, self.paces.get(k, ())) for n, k in runs]
        )
        for (number, fold), (model, curve, seconds) in zip(runs, results, strict=True):
            self.models.setdefault(number, []).append(model)
            self.losses[number][fold], self.seconds[number][fold] = min(curve), seconds
            self.paces[fold] = min(self.paces.get(fold, curve), curve, key=min)
