"""What a search tries. Only what the user has left at "auto" is searched."""

from . import auto
from .auto import DataShape
from .records import RBMPlan
from .search import Candidate


def lasso_candidates(plan: RBMPlan, shape: DataShape, alpha: float) -> list[Candidate]:
    """A single RBM tries a group lasso, and none. The first is kept in a tie.

    The second is pruned if it falls behind, and without a lasso a model learns sooner.
    """
    if not _tries_lasso(plan, shape):
        return [{}]
    lassos = (1 - alpha) * auto.group_lasso(shape), 0.0
    return [{"group_lasso": lasso} for lasso in lassos]


def regularisers(member: RBMPlan, shape: DataShape) -> list[Candidate]:
    """The distinct settings of dropout, weight decay and lasso for a CV estimator."""
    lasso = auto.group_lasso(shape) * _tries_lasso(member, shape)
    least_dropout = auto.input_dropout(shape) if shape.is_wide else 0.0
    found: list[Candidate] = []
    for dropout, decay, share in shape.task.regularisers:
        values = {
            "input_dropout": 1 - (1 - least_dropout) * (1 - dropout),
            "weight_decay": decay * auto.weight_decay(shape),
            "group_lasso": share * lasso,
        }
        free = (name for name in values if member.given.is_auto(name))
        candidate = {name: float(f"{values[name]:.3g}") for name in free}
        if candidate not in found:
            found.append(candidate)
    return found


def _tries_lasso(plan: RBMPlan, shape: DataShape) -> bool:
    """Of redundant columns none is idle. With unlabelled rows the weights start small,
    and a lasso would keep them so.
    """
    free = plan.has_labels and plan.given.is_auto("group_lasso")
    return free and not (shape.is_wide or shape.n_unlabelled)
