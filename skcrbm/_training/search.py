"""Choosing an RBM's settings on folds, by successive halving."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._checks import draw_seeds
from .._data.reader import Reader
from .._data.rows import Rows
from .._data.target_knots import TargetKnots
from .._models.distribution import Grid
from .._models.fitted import Committee
from .._runtime.tasks import Observer, Task
from .._typing import Array
from . import auto
from .auto import DataShape
from .calibration import balanced, calibrated_grid
from .continuation import with_new_states
from .monitor import exceeds
from .rbm import (
    HeldOutRun,
    fit_inner_rbm,
    held_out_curves,
    labels_to_balance,
    n_labels,
    own_fold,
    target_grid,
)
from .records import RBMPlan, RBMResult
from .settings import rbm_settings, stopping_rule
from .splits import Splits, cover_evenly, make_folds, on_grid

Candidate: TypeAlias = dict[str, Any]

# Every setting runs on this many folds, and at most as many settings on the rest.
_FIRST_ROUND = 2
# A setting whose loss there is this share above the best has clearly lost.
_CLEAR_LOSS = 0.02


@dataclass(frozen=True)
class SearchPlan:
    """A search for the settings of ``member``; ``parameters`` are the search's own."""

    member: RBMPlan
    alphas: Sequence[float]
    cv: int | Splits
    parameters: dict[str, Any]
    observer: Observer

    @property
    def n_folds(self) -> int:
        return self.cv if isinstance(self.cv, int) else len(self.cv)


@dataclass(frozen=True)
class SearchResult:
    """The best setting's models, and ``scores`` laid out as by ``GridSearchCV``."""

    members: list[RBMResult]
    scores: dict[str, Any]
    best_index: int
    n_folds: int
    grid: Grid | None
    reader: Reader | None

    @property
    def committee(self) -> Committee:
        models = [member.checkpoint.model for member in self.members]
        return Committee(models, self.grid.means if self.grid else None)


def fit_search(plan: SearchPlan, rows: Rows, task: Task) -> SearchResult:
    """Try the regularisers at the least alpha, and then the best one at the others."""
    split_seed, seed = draw_seeds(plan.parameters["random_state"], 2)
    folds = make_folds(rows, plan.cv, split_seed)
    if not folds:
        raise ValueError(
            f"cv cannot hold out any of the {len(rows.labelled())} sample(s): each "
            "class needs a row for training, and groups must differ."
        )
    readers, own_folds = zip(*map(own_fold, folds), strict=True)
    calibrates = plan.member.given.flag("calibrate", True)
    grid = target_grid(plan.member, rows)
    member = replace(plan.member, grid=grid)
    shape = DataShape.of(
        member.task, rows.statistics, n_labels(member, grid), len(rows.unlabelled())
    )
    shape = replace(shape, n_rows=len(folds[0][0].labelled()))
    member = fold_plan(member, shape)
    rbm_settings(member.given, shape, shape.n_rows)  # It refuses a bad one at once.
    regularisers = _regularisers(member, shape)
    first, *other_alphas = sorted(set(plan.alphas))
    n_settings = len(plan.alphas) + len(regularisers)
    task.begin_fit(
        n_settings * min(_FIRST_ROUND, len(folds)) + (_FIRST_ROUND + 1) * len(folds)
    )

    search = _Search(plan, member, list(own_folds), seed, task)
    # The first runs alone, so that the others have a curve to be pruned by.
    for some in regularisers[:1], regularisers[1:]:
        search.first_round([{"alpha": first} | each for each in some])
    leader = search.candidates[int(search.mean_losses().argmin())]
    search.first_round([leader | {"alpha": alpha} for alpha in other_alphas])
    search.fit(list(search.survivors), range(_FIRST_ROUND, len(folds)))
    best = min(search.survivors, key=lambda number: search.losses[number].mean())
    members = search.survivors[best]
    if grid and calibrates:
        models = [
            balanced([each.checkpoint], on_grid(kept, grid))[0].model
            for each, (kept, _) in zip(members, own_folds, strict=True)
        ]
        grid = calibrated_grid(grid, models, [held_out for _, held_out in own_folds])
    reader = None
    if not (isinstance(plan.cv, int) or cover_evenly(folds, rows)):
        everything = rows.changed(knots=None)
        members = _on_all_rows(
            member, members, everything, task, plan.parameters["n_jobs"]
        )
    elif rows.knots:
        reader, members = _with_all_knots(members, readers, rows.knots)
        rows = rows.knots.encode(reader, rows)
    if calibrates:
        shifted = balanced(
            [each.checkpoint for each in members], labels_to_balance(member, rows, grid)
        )
        members = [
            replace(each, checkpoint=new)
            for each, new in zip(members, shifted, strict=True)
        ]
    return SearchResult(members, search.scores(), best, len(folds), grid, reader)


def _with_all_knots(
    members: Sequence[RBMResult], readers: Sequence[Any], knots: TargetKnots
) -> tuple[Reader, list[RBMResult]]:
    """A reader with every member's knots, and the same models in its units."""
    reader = knots.union(readers)
    assert reader.encoding
    widened = [
        replace(
            each,
            checkpoint=with_new_states(each.checkpoint, own.encoding, reader.encoding),
        )
        for each, own in zip(members, readers, strict=True)
    ]
    return reader, widened


def _on_all_rows(
    plan: RBMPlan,
    members: Sequence[RBMResult],
    rows: Rows,
    task: Task,
    n_jobs: int | None,
) -> list[RBMResult]:
    """The same members on all the rows, for as long as any gained from training."""
    n_epochs = max(member.history.best_iteration or 1 for member in members)
    plans = [
        replace(plan, parameters=member.parameters or {}).with_parameters(
            max_iter=n_epochs, early_stopping=False
        )
        for member in members
    ]
    return Parallel(n_jobs, batch_size=1, pre_dispatch="n_jobs")(
        delayed(fit_inner_rbm)(each, rows, task.subtask("fold").for_worker())
        for each in plans
    )


def fold_plan(member: RBMPlan, shape: DataShape) -> RBMPlan:
    """With what suits a model that stops early, wherever the template says "auto"."""
    given = member.given
    if not given.flag("early_stopping", True):
        raise ValueError(
            "rbm cannot have early_stopping=False: each fold model stops early."
        )
    size = given.integer("batch_size", 1, auto.batch_size(shape))
    return member.with_parameters(
        warm_start=False,
        calibrate=False,
        n_components=given.integer("n_components", 1, auto.fold_components(shape)),
        # It gets epochs to spare, since it stops by itself.
        max_iter=given.integer(
            "max_iter", 1, 2 * auto.max_iter(shape, shape.n_rows, size)
        ),
        n_iter_no_change=given.integer(
            "n_iter_no_change", 1, auto.patience(shape.n_rows, size)
        ),
    )


def _regularisers(member: RBMPlan, shape: DataShape) -> list[Candidate]:
    """Values for those of ``input_dropout`` and ``weight_decay`` that are "auto"."""
    least = auto.input_dropout(shape) if shape.is_wide else 0.0
    found = []
    for dropout, factor in shape.task.regularisers:
        both = {
            "input_dropout": round(1 - (1 - least) * (1 - dropout), 3),
            "weight_decay": float(f"{factor * auto.weight_decay(shape):.3g}"),
        }
        searched = {name: both[name] for name in both if member.given.is_auto(name)}
        if searched not in found:
            found.append(searched)
    return found


@dataclass
class _Search:
    """The settings tried so far. A fold that one has not reached has NaN."""

    plan: SearchPlan
    member: RBMPlan
    folds: list[tuple[Rows, Rows]]
    seed: int
    task: Task
    candidates: list[Candidate] = field(default_factory=list)
    losses: list[Array] = field(default_factory=list)
    seconds: list[Array] = field(default_factory=list)
    survivors: dict[int, list[RBMResult]] = field(default_factory=dict)
    references: dict[int, list[float]] = field(default_factory=dict)

    def first_round(self, candidates: list[Candidate]) -> None:
        numbers = range(len(self.candidates), len(self.candidates) + len(candidates))
        self.candidates += candidates
        for table in self.losses, self.seconds:
            table += [np.full(len(self.folds), np.nan) for _ in numbers]
        self.fit(numbers, range(min(_FIRST_ROUND, len(self.folds))))
        means = np.nanmean(self.losses, axis=1)
        best = np.argsort(means, kind="stable")[:_FIRST_ROUND].tolist()
        close = ~exceeds(means, means.min(), _CLEAR_LOSS)
        self.survivors = {n: self.survivors[n] for n in best if close[n]}

    def fit(self, numbers: Sequence[int], folds: range) -> None:
        runs = [(number, fold) for number in numbers for fold in folds]
        results = held_out_curves(
            (self._run(*run) for run in runs), self.plan.parameters["n_jobs"]
        )
        for (number, fold), (result, seconds) in zip(runs, results, strict=True):
            curve = result.history.validation_losses
            self.survivors.setdefault(number, []).append(result)
            self.losses[number][fold] = min(curve)
            self.seconds[number][fold] = seconds
            if title := self.plan.observer.title:
                setting = self.candidates[number]
                print(f"{title} fold {fold}, {setting}: val {min(curve):#.4g}")
            self.references[fold] = min(
                self.references.get(fold, curve), curve, key=min
            )

    def _run(self, number: int, fold: int) -> HeldOutRun:
        plan = self.member.with_parameters(
            **self.candidates[number], random_state=self.seed ^ fold
        )
        monitor = replace(
            stopping_rule(plan.given),
            tracks=False,
            reference=self.references.get(fold, ()),
        )
        return HeldOutRun(
            plan, self.folds[fold], monitor, self.task.subtask("fold").for_worker()
        )

    def mean_losses(self) -> Array:
        """Over the folds that each setting has run on."""
        return np.nanmean(self.losses, axis=1)

    def scores(self) -> dict[str, Any]:
        """Settings that ran on more folds rank before those that were dropped."""
        scores = -np.array(self.losses)
        means = -self.mean_losses()
        order = np.lexsort([-means, np.isnan(scores).sum(axis=1)])
        return {
            "params": self.candidates,
            **{
                f"param_{name}": np.ma.array([each[name] for each in self.candidates])
                for name in self.candidates[0]
            },
            **{
                f"split{k}_test_score": column
                for k, column in enumerate(scores.T.copy())
            },
            "mean_test_score": means,
            "std_test_score": np.nanstd(scores, axis=1),
            "rank_test_score": 1 + np.argsort(order),
            "mean_fit_time": np.nanmean(self.seconds, axis=1),
            "std_fit_time": np.nanstd(self.seconds, axis=1),
        }
