"""What the estimators share that choose their settings on folds."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from time import perf_counter
from typing import Any, ClassVar

from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from ..._checks import Parameters, check_real, draw_seeds
from ..._data.rows import Rows
from ..._runtime.tasks import Task, with_callbacks
from ..._training import auto
from ..._training.auto import DataShape
from ..._training.search import Race, Run, recipes
from ..._training.settings import rbm_settings
from ..._training.splits import make_folds
from ..._typing import Array, Matrix
from .attributes import share_columns
from .estimator import ESTIMATOR
from .nested import BaseNestedModel, as_list, known_target, train_as_task
from .posterior import joint_log_posterior
from .rbm import BaseSupervisedRBM

# Epochs to spare, since each fold model stops by itself.
_MOST_EPOCHS_FACTOR = 2


@dataclass(**ESTIMATOR)
class BaseSearch(BaseNestedModel):
    """It is the average of the logits of its best setting's fold models."""

    rbm: Any = None
    _: KW_ONLY
    alphas: Any = "auto"
    cv: Any = 5
    categorical_features: Any = "from_dtype"
    n_bins: int | str | None = "auto"
    n_jobs: int | None = None
    verbose: int = 0
    random_state: Any = None

    _member: ClassVar[type[BaseSupervisedRBM]]
    _auto_alphas: ClassVar[Sequence[float]]

    @with_callbacks
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None
    ) -> Any:
        """Race the settings on the folds, and keep the winner's fold models.

        Parameters
        ----------
        X : {array-like, data frame, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights, in training and in the held-out losses. Rows of zero
            weight are left out altogether.
        groups : array-like of shape (n_samples,), default=None
            Rows of one group stay in one fold. They are passed to a splitter in ``cv``.

        Returns
        -------
        self
            The fitted estimator.
        """
        with self._fitting(X, y, sample_weight) as task:
            self._train(
                task, self._training_rows(X, y, sample_weight, reset=True), groups
            )
        return self

    def _train(self, task: Task, rows: Rows, groups: Any = None, **_: Any) -> None:
        split_seed, seed = draw_seeds(self.random_state, 2)
        folds, target = (
            make_folds(rows, self.cv, groups, split_seed),
            known_target(self),
        )
        shape = self._shape(rows.statistics, len(rows.unlabelled()))
        shape = replace(shape, n_rows=len(folds[0][0].labelled()))
        template, alphas = fold_template(self, shape), self._alphas()
        given = Parameters(template)
        rbm_settings(given, shape, shape.n_rows)
        searched = [
            name for name in ("input_dropout", "weight_decay") if given.is_auto(name)
        ]
        choices = recipes(shape, searched)

        def fit(runs: list[Run]) -> list[tuple[Any, list[float], float]]:
            results = Parallel(self.n_jobs, batch_size=1, pre_dispatch="n_jobs")(
                delayed(_fit_fold)(
                    task.subtask("fold").for_worker(),
                    clone(template).set_params(
                        **run.candidate, random_state=seed ^ run.fold
                    ),
                    *folds[run.fold],
                    target,
                    run.pace,
                )
                for run in runs
            )
            for run, (_, curve, _) in zip(runs, results, strict=True):
                if self.verbose:
                    print(
                        f"{type(self).__name__} fold {run.fold}, {run.candidate}: val "
                        f"{min(curve):#.4g}"
                    )
            return results

        race = Race(len(folds), fit)
        task.begin_fit(race.most_fits(len(alphas), len(choices)))
        self.best_index_ = race.run(alphas, choices)
        self.estimators_, self.cv_results_ = (
            race.models[self.best_index_],
            race.results(),
        )
        self.best_params_ = dict(race.candidates[self.best_index_])
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self.alpha_, self.n_splits_ = self.best_params_["alpha"], len(folds)
        self.n_components_ = sum(rbm.n_components_ for rbm in self.estimators_)
        self._use_held_out([held_out for _, held_out in folds])
        for rbm in self.estimators_:
            share_columns(self, rbm)

    def _use_held_out(self, folds: list[Rows]) -> None:
        """For whatever else the rows that each fold model has not seen can tell."""

    def _alphas(self) -> list[float]:
        if isinstance(self.alphas, str) and self.alphas == "auto":
            given = Parameters(member_template(self))
            return (
                [*self._auto_alphas]
                if given.is_auto("alpha")
                else [given.real("alpha", 0, 1, closed="both")]
            )
        if not (alphas := as_list(self.alphas)):
            raise ValueError(
                f"alphas must be 'auto' or some numbers, got {self.alphas!r}."
            )
        return [check_real(alpha, "alphas", 0, 1, closed="both") for alpha in alphas]

    def _log_posterior(self, X: Matrix) -> Array:
        return joint_log_posterior(self.estimators_, X)


def member_template(rbm: Any) -> Any:
    """The RBM itself, or the template of a search's fold models."""
    if not isinstance(rbm, BaseSearch):
        return rbm
    if rbm.rbm is not None and not isinstance(rbm.rbm, rbm._member):
        raise TypeError(
            f"rbm must be one unfitted {rbm._member.__name__}, got {rbm.rbm!r}."
        )
    return rbm._member() if rbm.rbm is None else rbm.rbm


def n_members(rbm: Any) -> int:
    if not isinstance(rbm, BaseSearch):
        return 1
    from sklearn.model_selection import check_cv  # It is slow to import.

    return getattr(rbm, "n_splits_", None) or check_cv(rbm.cv).get_n_splits()


def fold_template(search: BaseSearch, shape: DataShape) -> Any:
    """With what suits a model that stops early, wherever the template says "auto"."""
    template = clone(member_template(search))
    given = Parameters(template)
    if not given.flag("early_stopping", True):
        raise ValueError(
            "rbm cannot have early_stopping=False: each fold model stops early."
        )
    size = given.integer("batch_size", 1, auto.batch_size(shape))
    n_epochs = _MOST_EPOCHS_FACTOR * auto.max_iter(shape, shape.n_rows, size)
    template.set_params(
        warm_start=False,
        n_components=given.integer("n_components", 1, auto.fold_components(shape)),
        max_iter=given.integer("max_iter", 1, n_epochs),
    )
    if template.n_iter_no_change == type(template).n_iter_no_change:
        template.set_params(n_iter_no_change=auto.patience(shape.n_rows, size))
    if getattr(search, "class_weight", None) is not None:
        template.set_params(class_weight=search.class_weight)
    return template


def _fit_fold(
    task: Task,
    rbm: Any,
    rows: Rows,
    held_out: Rows,
    target: dict[str, Any],
    pace: Sequence[float],
) -> tuple[Any, list[float], float]:
    start, watching = perf_counter(), {"tracks": False, "pace": pace}
    train_as_task(task, rbm, rows, target, validation=held_out, watching=watching)
    return rbm, rbm.validation_loss_curve_, perf_counter() - start
