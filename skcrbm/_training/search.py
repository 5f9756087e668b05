"""Choosing an RBM's settings on folds, by successive halving."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import delayed

from .._checks import draw_seeds
from .._data.reader import Reader
from .._data.rows import Rows
from .._data.target_knots import TargetKnots
from .._models.distribution import Grid
from .._models.fitted import Committee
from .._runtime.deadline import Deadline
from .._runtime.progress import Progress
from .._runtime.tasks import Observer, Task
from .._typing import Array
from . import auto
from .auto import DataShape
from .calibration import balanced
from .continuation import with_new_states
from .rbm import (
    HeldOutRun,
    OwnFold,
    calibrated_on_folds,
    fit_inner_rbm,
    held_out_curves,
    in_turns,
    labels_to_balance,
    n_labels,
    target_grid,
)
from .records import RBMPlan, RBMResult
from .settings import rbm_settings, stopping_rule
from .splits import Fold, Splits, cover_evenly, make_folds

Candidate: TypeAlias = dict[str, Any]

# Every setting runs on two folds, or on one that holds out this many rows.
_ENOUGH_TO_COMPARE = 4000


@dataclass(frozen=True)
class SearchPlan:
    """A search for the settings of ``member``; ``parameters`` are the search's own.

    ``alphas`` is None for "auto". The deadline of ``member`` is for the whole.
    """

    member: RBMPlan
    alphas: Sequence[float] | None
    cv: int | Splits
    parameters: dict[str, Any]
    observer: Observer

    def limited(self, deadline: Deadline, signs: Array | None) -> "SearchPlan":
        return replace(self, member=self.member.limited(deadline, signs))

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
    """Try the regularisers, then the best with a group lasso, then at other alphas."""
    split_seed, seed = draw_seeds(plan.parameters["random_state"], 2)
    folds = make_folds(rows, plan.cv, split_seed)
    if not folds:
        raise ValueError(
            f"cv cannot hold out any of the {len(rows.labelled())} sample(s): each "
            "class needs a row for training, and groups must differ."
        )
    own_folds = list(map(OwnFold, folds))
    calibrates = plan.member.given.flag("calibrate", True)
    grid = target_grid(plan.member, rows)
    member = replace(plan.member, grid=grid)
    shape = DataShape.of(
        member.task, rows.statistics, n_labels(member, grid), len(rows.unlabelled())
    )
    shape = replace(shape, n_rows=len(folds[0][0].labelled()))
    member = fold_plan(member, shape)
    rbm_settings(member.given, shape, shape.n_rows)  # It refuses a bad one at once.
    rounds = _rounds(member, plan.alphas or auto.alphas(shape), shape)
    refits = not (isinstance(plan.cv, int) or cover_evenly(folds, rows))
    n_first = min(1 + (len(folds[0][1]) < _ENOUGH_TO_COMPARE), len(folds))
    n_needed = len(folds) * (1 + refits)
    n_runs = (sum(map(len, rounds)) - 1) * n_first + n_needed
    task.begin_fit(n_runs)
    search = _Search(plan, member, own_folds, seed, task, n_needed)
    with closing(Progress(plan.observer.title, n_runs, 0, member.deadline)) as progress:
        for changes in rounds:
            search.first_round(changes, range(n_first), progress)
        search.fit([search.best], range(n_first, len(folds)), progress)
        validated = members = search.members
        if refits:
            members = search.on_all_rows(rows.changed(knots=None), progress)
    if grid and calibrates:
        encoded = map(OwnFold.encoded, own_folds)
        grid = calibrated_on_folds(grid, zip(validated, encoded, strict=True))
    reader = None
    if rows.knots and not refits:
        reader, members = _with_all_knots(
            members, [fold.reader for fold in own_folds], rows.knots
        )
        rows = rows.knots.encode(reader, rows)
    if calibrates:
        shifted = balanced(
            [each.checkpoint for each in members], labels_to_balance(member, rows, grid)
        )
        members = [
            replace(each, checkpoint=new)
            for each, new in zip(members, shifted, strict=True)
        ]
    return SearchResult(members, search.scores(), search.best, len(folds), grid, reader)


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


def fold_plan(member: RBMPlan, shape: DataShape) -> RBMPlan:
    """The plan for a fold model, which stops early, with its "auto" sizes resolved."""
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


def _rounds(
    member: RBMPlan, alphas: Sequence[float], shape: DataShape
) -> list[list[Candidate]]:
    """In each round, the changes to try to the best setting so far.

    Only what the template leaves at "auto" is searched. The first setting runs alone,
    so that the others have a curve to be pruned by.
    """
    least_alpha, *other_alphas = sorted(set(alphas))
    least = auto.input_dropout(shape) if shape.is_wide else 0.0
    regularisers = []
    for dropout, factor in shape.task.regularisers:
        values = {
            "input_dropout": round(1 - (1 - least) * (1 - dropout), 3),
            "weight_decay": float(f"{factor * auto.weight_decay(shape):.3g}"),
            "group_lasso": 0.0,
        }
        searched = {name: values[name] for name in values if member.given.is_auto(name)}
        if (candidate := {"alpha": least_alpha} | searched) not in regularisers:
            regularisers.append(candidate)
    lassos = []
    if member.given.is_auto("group_lasso") and not shape.is_wide:
        lassos = [factor * auto.group_lasso(shape) for factor in (0.5, 1.5)]
    return [
        regularisers[:1],
        regularisers[1:],
        [{"group_lasso": float(f"{lasso:.3g}")} for lasso in lassos],
        [{"alpha": alpha} for alpha in other_alphas],
    ]


@dataclass
class _Search:
    """The settings tried so far, and the ``members`` of the ``best``.

    A fold that a setting has not reached has NaN. ``n_needed`` more runs must be made,
    whatever the time.
    """

    plan: SearchPlan
    member: RBMPlan
    folds: list[OwnFold]
    seed: int
    task: Task
    n_needed: int
    best: int = 0
    members: list[RBMResult] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    losses: list[Array] = field(default_factory=list)
    seconds: list[Array] = field(default_factory=list)
    references: dict[int, list[float]] = field(default_factory=dict)

    def first_round(
        self, changes: list[Candidate], folds: range, progress: Progress
    ) -> None:
        """Try these changes to the best setting, if the needed runs keep their time."""
        best = {}
        if self.candidates:
            best = self.candidates[self.best]
            n_turns = self._turns(len(changes) * len(folds) + self.n_needed)
            if n_turns * np.nanmax(self.seconds) > self.member.deadline.seconds_left:
                return
        numbers = range(len(self.candidates), len(self.candidates) + len(changes))
        self.candidates += [best | change for change in changes]
        for table in self.losses, self.seconds:
            table += [np.full(len(self.folds), np.nan) for _ in numbers]
        self.fit(numbers, folds, progress)

    def fit(self, numbers: Sequence[int], folds: range, progress: Progress) -> None:
        runs = [(number, fold) for fold in folds for number in numbers]
        encoded = lru_cache(1)(lambda fold: self.folds[fold].encoded())
        # The runs of one call do not see each other, so ``n_jobs`` changes nothing.
        references = dict(self.references)
        results = held_out_curves(
            (self._run(n, k, encoded(k), references.get(k, ())) for n, k in runs),
            self.plan.parameters["n_jobs"],
        )
        members = {self.best: self.members}
        for (number, fold), (result, seconds) in zip(runs, results, strict=True):
            curve = result.history.validation_losses
            members.setdefault(number, []).append(result)
            self.losses[number][fold] = min(curve)
            self.seconds[number][fold] = seconds
            self.references[fold] = min(
                self.references.get(fold, curve), curve, key=min
            )
            progress.advance(None, min(curve))
        self.best = min(members, key=lambda number: self.mean_losses()[number])
        self.members = members[self.best]

    def on_all_rows(self, rows: Rows, progress: Progress) -> list[RBMResult]:
        """Train the members anew on all rows, for the most epochs that any needed."""
        n_epochs = max(member.history.best_iteration or 1 for member in self.members)
        plans = (
            replace(
                self.member,
                parameters=member.parameters or {},
                deadline=self._share_of_time(self.n_needed - done),
            ).with_parameters(max_iter=n_epochs, early_stopping=False)
            for done, member in enumerate(self.members, 1)
        )
        members = []
        jobs = (
            delayed(fit_inner_rbm)(each, rows, self.task.subtask("fold").for_worker())
            for each in plans
        )
        for member in in_turns(jobs, self.plan.parameters["n_jobs"]):
            members.append(member)
            progress.advance(member.history.losses[-1], None)
        return members

    def _run(
        self, number: int, fold: int, rows: Fold, reference: Sequence[float]
    ) -> HeldOutRun:
        plan = self.member.with_parameters(
            **self.candidates[number], random_state=self.seed ^ fold
        )
        self.n_needed -= number == self.best
        deadline = self._share_of_time(self.n_needed)
        monitor = replace(stopping_rule(plan.given), tracks=False, reference=reference)
        task = self.task.subtask("fold").for_worker()
        return HeldOutRun(replace(plan, deadline=deadline), rows, monitor, task)

    def _share_of_time(self, n_later: int) -> Deadline:
        """An even share of the time left, for a run that so many more must follow."""
        return self.member.deadline.share(1 / (self._turns(n_later) + 1))

    def _turns(self, n_runs: int) -> int:
        return math.ceil(n_runs / effective_n_jobs(self.plan.parameters["n_jobs"]))

    def mean_losses(self) -> Array:
        """Each setting's mean loss over the folds that it has run on."""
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
