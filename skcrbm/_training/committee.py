"""Fitting a CV estimator: a wider search, of which the fold models are kept."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.parallel import delayed

from .._checks import draw_seeds
from .._data.rows import Rows
from .._models.distribution import Grid
from .._models.fitted import Committee
from .._runtime.deadline import Deadline
from .._runtime.progress import Progress
from .._runtime.tasks import Observer, Task
from .._typing import Array
from . import auto
from .auto import DataShape
from .calibration import balanced, labels_to_balance
from .candidates import committee_rounds
from .linear_score import with_linear_score
from .monitor import Monitor
from .records import RBMPlan, RBMResult
from .search import Search, in_turns, noise_margin
from .settings import rbm_settings, stopping_rule
from .single_run import Run, as_inner_fit, n_labels, prepare_rows, with_grid
from .splits import Splits, cover_evenly, make_folds

# The held-out rows that are enough to compare candidates. If one fold has as many, the
# second one's time is saved.
_ENOUGH_TO_COMPARE = 4000


@dataclass(frozen=True)
class CommitteePlan:
    """A search for the settings of ``member``; ``parameters`` are the search's own.

    ``alphas`` is None for "auto". The deadline of ``member`` is for the whole.
    """

    member: RBMPlan
    alphas: Sequence[float] | None
    cv: int | Splits
    parameters: dict[str, Any]
    observer: Observer

    def limited(self, deadline: Deadline, signs: Array | None) -> "CommitteePlan":
        return replace(self, member=self.member.limited(deadline, signs))

    @property
    def n_folds(self) -> int:
        return self.cv if isinstance(self.cv, int) else len(self.cv)


@dataclass(frozen=True)
class CommitteeResult:
    """The best setting's models, and ``scores`` laid out as by ``GridSearchCV``."""

    members: list[RBMResult]
    scores: dict[str, Any]
    best_index: int
    n_folds: int
    grid: Grid | None

    @property
    def committee(self) -> Committee:
        models = [member.checkpoint.model for member in self.members]
        return Committee(models, self.grid.means if self.grid else None)


def fit_committee(plan: CommitteePlan, rows: Rows, task: Task) -> CommitteeResult:
    """Search the settings, and keep the best one's model of each fold."""
    rows = rows.viewed_on_host()
    split_seed, seed = draw_seeds(plan.parameters["random_state"], 2)
    folds = make_folds(rows, plan.cv, split_seed)
    if not folds:
        raise ValueError(
            f"cv cannot hold out any of the {len(rows.labelled())} sample(s): each "
            "class needs a row for training, and groups must differ."
        )
    calibrates = plan.member.given.flag("calibrate", True)
    member = with_grid(plan.member, rows)
    grid = member.grid
    shape = DataShape.of(
        member.task, rows.statistics, n_labels(member), len(rows.unlabelled())
    )
    shape = replace(shape, n_rows=len(folds[0][0].labelled()))
    member = fold_plan(member, shape)
    rbm_settings(member.given, shape, shape.n_rows)  # It refuses a bad one at once.
    rounds = committee_rounds(member, plan.alphas or auto.alphas(shape), shape)
    refits = not (isinstance(plan.cv, int) or cover_evenly(folds, rows))
    n_first = min(1 + (len(folds[0][1]) < _ENOUGH_TO_COMPARE), len(folds))
    n_runs = (sum(map(len, rounds)) - 1) * n_first + len(folds) * (1 + refits)
    stopping = replace(
        stopping_rule(member.given),
        tracks=False,
    )
    task.begin_fit(n_runs)
    with closing(Progress(plan.observer.title, n_runs, 0, member.deadline)) as progress:
        search = Search(
            member,
            shape,
            folds,
            stopping,
            seed,
            noise_margin(folds[:n_first]),
            keeps_models=True,
            n_later=len(folds) * refits,
            task=task,
            n_jobs=plan.parameters["n_jobs"],
            progress=progress,
        )
        search.run(rounds, n_first)
        members = [curve.result for curve in search.curves if curve.result]
        if grid and calibrates:
            grid = search.calibrated(grid, [each.checkpoint for each in members])
        if refits:
            n_epochs = max(each.history.best_iteration or 1 for each in members)
            members = _on_all_rows(search, rows, n_epochs)
    if calibrates:
        shifted = balanced(
            [each.checkpoint for each in members], labels_to_balance(member, rows)
        )
        members = [
            replace(each, checkpoint=new)
            for each, new in zip(members, shifted, strict=True)
        ]
    return CommitteeResult(members, _scores(search), search.best, len(folds), grid)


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


def _on_all_rows(search: Search, rows: Rows, n_epochs: int) -> list[RBMResult]:
    """Train the best candidate's models anew, on all rows."""
    changes = search.candidates[search.best] | {"max_iter": n_epochs}
    plan, settings = search.plan_of(changes | {"early_stopping": False})
    data = with_linear_score(prepare_rows(plan, rows, None), settings, search.seed)

    def job(done: int) -> Any:
        seed = search.seed ^ done
        own = plan.with_parameters(random_state=seed)
        monitor = Monitor(deadline=search.share_of_time(len(search.folds) - done - 1))
        run = Run(own, settings, data, monitor, draw_seeds(seed, 2))
        task = search.task.subtask("fold").for_worker()
        return delayed(as_inner_fit)(own, rows, task, run.train)

    members = []
    for member in in_turns(map(job, range(len(search.folds))), search.n_jobs):
        members.append(member)
        if search.progress:
            search.progress.advance(member.history.losses[-1], None)
    return members


def _scores(search: Search) -> dict[str, Any]:
    """Candidates that ran on more folds rank before those that were dropped."""
    candidates = search.candidates
    scores = -np.array(search.losses)
    means = np.nanmean(scores, axis=1)
    order = np.lexsort([-means, np.isnan(scores).sum(axis=1)])
    return {
        "params": candidates,
        **{
            f"param_{name}": np.ma.array([each[name] for each in candidates])
            for name in candidates[0]
        },
        **{f"split{k}_test_score": column for k, column in enumerate(scores.T.copy())},
        "mean_test_score": means,
        "std_test_score": np.nanstd(scores, axis=1),
        "rank_test_score": 1 + np.argsort(order),
        "mean_fit_time": np.nanmean(search.seconds, axis=1),
        "std_fit_time": np.nanstd(search.seconds, axis=1),
    }
