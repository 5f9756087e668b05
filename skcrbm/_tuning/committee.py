"""Fitting a CV estimator: a wider search, of which one model for each fold is kept."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from .._checks import draw_seeds
from .._rbm.distribution import Grid
from .._rbm.predictor import Predictor
from .._rows.rows import Rows
from .._runtime.deadline import NEVER, Deadline
from .._runtime.progress import Progress, described
from .._runtime.tasks import Observer, Task, has_callbacks
from .._runtime.threads import thread_count
from .._training.monitor import Monitor
from .._training.products import lazy_sparseness
from .._training.records import TrainingSet
from .._typing import Array, Matrix
from . import auto
from .auto import DataShape
from .calibration import balanced, labels_to_balance
from .candidates import apportioned, committee_rounds
from .choice import noise_margin
from .linear_score import SUMS_FOR_A_SCORE, LinearScore, affordable_sums
from .plans import FoldModel, RBMPlan, RBMResult
from .search import Candidate, FoldRuns
from .settings import rbm_settings, stopping_rule
from .single_run import Run, as_inner_fit, n_labels, prepare_rows, with_grid
from .splits import Splits, cover_evenly, make_folds

# The held-out rows that are enough to compare candidates. The other folds then train
# only the models that are kept.
_ENOUGH_TO_COMPARE = 2000
# The noise margins within which candidates are averaged. The best of several is lucky
# by about one, and unlike models also cancel each other's errors.
_TIE_MARGINS = 2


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

    def limited(
        self, deadline: Deadline, signs: Array | None, as_predicted: Matrix = None
    ) -> "CommitteePlan":
        return replace(self, member=self.member.limited(deadline, signs, as_predicted))

    @property
    def n_folds(self) -> int:
        return self.cv if isinstance(self.cv, int) else len(self.cv)


@dataclass(frozen=True)
class CommitteeResult:
    """The kept models, and ``cv_results`` laid out as by ``GridSearchCV``."""

    members: list[RBMResult]
    cv_results: dict[str, Any]
    best_index: int
    n_folds: int
    grid: Grid | None
    fold_models: Sequence[FoldModel]

    @property
    def committee(self) -> Predictor:
        models = [member.checkpoint.model for member in self.members]
        return Predictor.of_rbms(models, self.grid.means if self.grid else None)


@dataclass(frozen=True)
class _Outcome:
    """A fold's model. Unless it ``is_finished``, the deadline has cut its run short."""

    result: RBMResult
    seconds: float
    is_finished: bool


@dataclass
class _Search:
    """The runs of a CV estimator, each of which stops by itself on its own fold.

    All candidates run on the first ``n_compared`` folds. The deadline also leaves time
    for ``n_later`` runs after those.
    """

    runs: FoldRuns
    n_compared: int
    n_later: int
    n_candidates: int
    task: Task
    n_jobs: int | None
    progress: Progress
    candidates: list[Candidate] = field(default_factory=list)
    #: By the numbers of candidate and fold.
    outcomes: dict[tuple[int, int], _Outcome] = field(default_factory=dict)

    @property
    def losses(self) -> Array:
        """Each candidate's mean loss over the compared folds."""
        return np.array(
            [
                np.mean(
                    [
                        self.outcomes[number, k].result.history.best_loss
                        for k in range(self.n_compared)
                    ]
                )
                for number in range(len(self.candidates))
            ]
        )

    def compare(self, candidates: Sequence[Candidate]) -> None:
        """Run these candidates too, as far as the time allows."""
        has_deadline = self.runs.plan.deadline != NEVER
        for some in [[each] for each in candidates] if has_deadline else [candidates]:
            if self._has_time_for(self.n_compared):
                first = len(self.candidates)
                self.candidates += some
                numbers = range(first, len(self.candidates))
                pairs = [(n, k) for n in numbers for k in range(self.n_compared)]
                self.train(pairs, self.n_later)

    def train(self, pairs: Sequence[tuple[int, int]], n_later: int) -> None:
        """Run each pair of a candidate and a fold, unless it has run."""
        pairs = [pair for pair in pairs if pair not in self.outcomes]
        stopping = replace(stopping_rule(self.runs.plan.given), tracks=False)
        runs = [self.runs.run(self.candidates[n], k, stopping.copy()) for n, k in pairs]
        labels = [
            described(
                f"candidate {n + 1} of {self.n_candidates}",
                {"alpha": self.candidates[n]["alpha"]},
                f"fold {k + 1} of {len(self.runs.folds)}",
            )
            for n, k in pairs
        ]
        self.outcomes |= zip(pairs, self.finish(runs, labels, n_later), strict=True)

    def finish(
        self, runs: Sequence[Run], labels: Sequence[str], n_later: int
    ) -> list[_Outcome]:
        """Train in joblib's workers or in threads. No run sees another."""

        def job(place: int) -> Callable[[], _Outcome]:
            turns = self._turns(len(runs) - place + n_later)
            runs[place].monitor.deadline = self.runs.plan.deadline.share(1 / turns)
            self.progress.begin(labels[place])
            return partial(
                _outcome, runs[place], self.task.subtask("fold").for_worker()
            )

        def reported(place: int, outcome: _Outcome) -> _Outcome:
            history = outcome.result.history
            if history.best_iteration is None:
                self.progress.advance(history.losses[-1], None, labels[place])
            else:
                self.progress.advance(None, history.best_loss, labels[place])
            return outcome

        places = range(len(runs))
        if self._uses_threads:
            return self.runs.side_by_side(
                [
                    partial(lambda place: reported(place, job(place)()), p)
                    for p in places
                ]
            )
        return list(map(reported, places, _in_turns(map(job, places), self.n_jobs)))

    @property
    def _uses_threads(self) -> bool:
        """Callbacks, and a member's own progress, expect one run after another."""
        observer = self.runs.plan.observer
        is_watched = (
            self.task.context or observer.title or has_callbacks(observer.estimator)
        )
        return effective_n_jobs(self.n_jobs) == 1 and not is_watched

    def _has_time_for(self, n_runs: int) -> bool:
        """Whether ``n_runs`` more leave enough time for those that must be made."""
        longest = max(
            (outcome.seconds for outcome in self.outcomes.values()), default=0
        )
        needed = self._turns(n_runs + self.n_later) * longest
        return needed <= self.runs.plan.deadline.seconds_left

    def _turns(self, n_runs: int) -> int:
        n_workers = (
            thread_count() if self._uses_threads else effective_n_jobs(self.n_jobs)
        )
        return math.ceil(n_runs / n_workers)


def fit_committee(plan: CommitteePlan, rows: Rows, task: Task) -> CommitteeResult:
    """Search the regularisers, then alpha, and share the folds among the best."""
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
        member.defaults, rows.statistics, n_labels(member), len(rows.unlabelled())
    )
    shape = replace(shape, n_rows=len(folds[0].kept.labelled()))
    member = fold_plan(member, shape)
    alphas = plan.alphas or auto.alphas(shape)
    first = member.with_parameters(alpha=min(alphas))
    data = prepare_rows(member, rows, None)
    settings = rbm_settings(first.given, shape, shape.n_rows)
    shape = replace(shape, is_mostly_zeros=lazy_sparseness(settings, data) > 0)
    if affordable_sums(data, member.deadline) < SUMS_FOR_A_SCORE:
        member = member.with_parameters(linear_score=False)
        settings = replace(settings, linear_score=False)
    score = LinearScore.of(data, settings, split_seed)
    runs = FoldRuns(member, shape, folds, score, seed)
    rounds = committee_rounds(member, alphas, shape)
    refits = not (isinstance(plan.cv, int) or cover_evenly(folds, rows))
    n_compared = min(math.ceil(_ENOUGH_TO_COMPARE / len(folds[0].held_out)), len(folds))
    n_later = len(folds) - n_compared + len(folds) * refits
    n_candidates = sum(map(len, rounds))
    n_runs = n_candidates * n_compared + n_later
    task.begin_fit(n_runs)
    with closing(Progress(plan.observer.title, n_runs, 0, member.deadline)) as progress:
        n_jobs = plan.parameters["n_jobs"]
        search = _Search(
            runs, n_compared, n_later, n_candidates, task, n_jobs, progress
        )
        best: Candidate = {}
        for changes in rounds:
            search.compare([best | each for each in changes])
            best = search.candidates[search.losses.argmin()]
        margin = _TIE_MARGINS * noise_margin(folds[:n_compared])
        seats = apportioned(search.losses, margin, len(folds))
        pairs = [(number, fold) for fold, number in enumerate(seats)]
        search.train(pairs, len(folds) * refits)
        members = [search.outcomes[pair].result for pair in pairs]
        checkpoints = [each.checkpoint for each in members]
        if grid and calibrates:
            grid = runs.calibrated(grid, checkpoints)
        if refits:
            members = _on_all_rows(
                search, pairs, score.added_to(data) if score else data
            )
    if calibrates:
        shifted = balanced(
            [each.checkpoint for each in members], labels_to_balance(member, rows)
        )
        members = [
            replace(each, checkpoint=new)
            for each, new in zip(members, shifted, strict=True)
        ]
    fold_models = list(map(FoldModel, folds, checkpoints))
    best_index = int(search.losses.argmin())
    return CommitteeResult(
        members, _cv_results(search), best_index, len(folds), grid, fold_models
    )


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


def _outcome(run: Run, task: Task) -> _Outcome:
    began = perf_counter()
    result = as_inner_fit(run.plan, run.data.labelled, task, run.train)
    is_cut = run.monitor.is_late and len(result.history.losses) < run.settings.n_epochs
    return _Outcome(result, perf_counter() - began, not is_cut)


def _in_turns(jobs: Iterator[Callable[[], Any]], n_jobs: int | None) -> Iterator[Any]:
    """Prepare one job for each worker at a time, and yield the results in order.

    Not every backend of joblib can yield them by itself.
    """
    while turn := list(islice(jobs, effective_n_jobs(n_jobs))):
        yield from Parallel(n_jobs, batch_size=1)(delayed(job)() for job in turn)


def _on_all_rows(
    search: _Search, pairs: Sequence[tuple[int, int]], data: TrainingSet
) -> list[RBMResult]:
    """Train the kept models anew on all rows, for as long as their candidate needed."""
    runs = []
    for number, fold in pairs:
        own = [o.result for (n, _), o in search.outcomes.items() if n == number]
        n_epochs = max(result.history.best_iteration or 1 for result in own)
        changes = {"max_iter": n_epochs, "early_stopping": False}
        runs.append(
            search.runs.run(search.candidates[number] | changes, fold, Monitor(), data)
        )
    labels = [f"model {k + 1} of {len(runs)}, on all rows" for k in range(len(runs))]
    return [outcome.result for outcome in search.finish(runs, labels, 0)]


def _cv_results(search: _Search) -> dict[str, Any]:
    """Only finished runs have a score, and the means are over the compared folds."""
    candidates = search.candidates
    test_scores, seconds = np.full((2, len(search.runs.folds), len(candidates)), np.nan)
    for (number, fold), outcome in search.outcomes.items():
        seconds[fold, number] = outcome.seconds
        if outcome.is_finished:
            test_scores[fold, number] = -outcome.result.history.best_loss
    compared = test_scores[: search.n_compared]
    return {
        "params": candidates,
        **{
            f"param_{name}": np.ma.array([each[name] for each in candidates])
            for name in candidates[0]
        },
        **{f"split{k}_test_score": row.copy() for k, row in enumerate(test_scores)},
        "mean_test_score": compared.mean(axis=0),
        "std_test_score": compared.std(axis=0),
        "rank_test_score": 1 + np.argsort(np.argsort(search.losses, kind="stable")),
        "mean_fit_time": np.nanmean(seconds, axis=0),
        "std_fit_time": np.nanstd(seconds, axis=0),
    }
