"""What the estimators share that choose their settings on folds."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone, is_regressor

from .._checks import check_integer, check_real
from .._constructors import ESTIMATOR, all_parameters, with_all_parameters
from .._devices import to_host
from .._runtime.tasks import Observer, Task
from .._tuning.committee import CommitteePlan, CommitteeResult, fit_committee
from .._tuning.plans import RBMPlan
from .._typing import Array, ColumnList, Constraints, Seed
from . import attributes
from .arguments import FitArguments, Training, as_list, deadline_of
from .attributes import read_reader, set_attributes
from .base import BaseModel
from .classification_rbm import ClassificationRBM
from .columns import monotonic_signs
from .inner_rbms import fitted_rbm, rbm_plan
from .predictor_mixin import PredictorMixin
from .regression_rbm import RegressionRBM

# The limit on ``cv``. A model is kept for each fold, and more than ten hardly help.
_MOST_FOLDS = 1000


@dataclass(**ESTIMATOR)
class BaseSearch(PredictorMixin, BaseModel):
    """The base of the CV estimators, which average their fold models' logits."""

    rbm: Any = None
    _: KW_ONLY
    alphas: Sequence[float] | Array | str = "auto"
    cv: Any = 5
    categorical_features: ColumnList = "auto"
    n_bins: int | str | None = "auto"
    monotonic_cst: Constraints = None
    time_column: str | int | None = "auto"
    max_time: float | None = None
    n_jobs: int | None = None
    verbose: int = 0
    random_state: Seed = None

    def _train(self, training: Training, task: Task) -> None:
        plan = search_plan(self, self, training.arguments)
        plan = plan.limited(
            training.deadline, monotonic_signs(self), training.as_predicted
        )
        result = fit_committee(plan, training.rows, task)
        X = training.arguments.X
        set_attributes(self, _search_attributes(plan.member, self, X, result))


def member_template(rbm: Any) -> Any:
    """The RBM itself, or the template of a search's fold models."""
    if not isinstance(rbm, BaseSearch):
        return rbm
    kind = RegressionRBM if is_regressor(rbm) else ClassificationRBM
    if not isinstance(rbm.rbm, kind | None):
        raise TypeError(f"rbm must be one unfitted {kind.__name__}, got {rbm.rbm!r}.")
    return kind() if rbm.rbm is None else with_all_parameters(rbm.rbm)


def search_plan(
    search: BaseSearch, outer: Any, arguments: FitArguments
) -> CommitteePlan:
    """The plan for a search on the rows that ``outer`` is being fitted to."""
    parameters = all_parameters(search)
    member = rbm_plan(member_template(search), outer).limited(deadline_of(search), None)
    if parameters.get("class_weight") is not None:
        member = member.with_parameters(class_weight=parameters["class_weight"])
    cv = 5 if search.cv is None else search.cv
    if isinstance(cv, Integral):
        cv = check_integer(cv, "cv", 2)
        if cv > _MOST_FOLDS:
            raise ValueError(f"cv is {cv:,}, and the limit is {_MOST_FOLDS:,} folds.")
    else:
        from sklearn.model_selection import check_cv  # It is slow to import.

        numbers = np.arange(len(labels := np.asarray(to_host(arguments.y))))
        splits = check_cv(cv).split(arguments.X, labels, to_host(arguments.groups))
        cv = [(numbers[to_host(kept)], numbers[to_host(held)]) for kept, held in splits]
    observer = Observer(search, partial(_search_attributes, member, None, None))
    return CommitteePlan(
        member, _alphas(search.alphas, member), cv, parameters, observer
    )


def fitted_search(
    plan: CommitteePlan, result: CommitteeResult, outer: Any, X: Any
) -> Any:
    """A CV estimator for a result, as ``fitted_rbm`` makes an RBM for one."""
    search = clone(plan.observer.estimator)
    if outer is not None:
        listed, n_bins = read_reader(outer).choice
        search.set_params(categorical_features=listed, n_bins=n_bins)
    return set_attributes(search, _search_attributes(plan.member, outer, X, result))


def _search_attributes(
    member: RBMPlan, outer: Any, X: Any, result: CommitteeResult
) -> dict[str, Any]:
    members = [fitted_rbm(member, each, outer, X) for each in result.members]
    found = attributes.of_search(result, members) | attributes.of_columns(members[0])
    return found if member.classes is None else found | {"classes_": member.classes}


def _alphas(alphas: Any, member: RBMPlan) -> list[float] | None:
    if isinstance(alphas, str) and alphas == "auto":
        if member.given.is_auto("alpha"):
            return None
        return [member.given.real("alpha", 0, 1, closed="both")]
    if not (values := as_list(alphas)):
        raise ValueError(f"alphas must be 'auto' or some numbers, got {alphas!r}.")
    return [check_real(alpha, "alphas", 0, 1, closed="both") for alpha in values]
