"""What a search tries. Only what the user has left at "auto" is searched."""

import numpy as np

from .._typing import Array
from . import auto
from .auto import DataShape
from .records import RBMPlan
from .search import Candidate


def lasso_candidates(plan: RBMPlan, shape: DataShape, alpha: float) -> list[Candidate]:
    """A single RBM tries a group lasso, and none. The first is kept in a tie.

    The second is pruned if it falls behind. Without a lasso a model learns sooner, so
    that comes second; but wide data has dropout, and seldom needs a lasso too.
    """
    if not _tries_lasso(plan, shape):
        return [{}]
    lassos = [(1 - alpha) * auto.group_lasso(shape), 0.0]
    return [{"group_lasso": lasso} for lasso in lassos[:: -1 if shape.is_wide else 1]]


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


def apportioned(losses: Array, margin: float, n_members: int) -> list[int]:
    """The candidate of each member of a committee, the best one first.

    A candidate's share of the members falls by e for each ``margin`` by which its loss
    exceeds the least. So a clear winner has them all, and a tie is averaged.
    """
    least = losses.min()
    shares = np.exp((least - losses) / (margin * least or 1))
    counts = np.zeros(len(losses))
    found = []
    for _ in range(n_members):  # This is the method of Sainte-Lague.
        found.append(int(np.argmax(shares / (2 * counts + 1))))
        counts[found[-1]] += 1
    return found


def _tries_lasso(plan: RBMPlan, shape: DataShape) -> bool:
    """Whether the lasso is searched.

    With unlabelled rows the weights start small, and a lasso would keep them so. Where
    a batch has few of the columns, it would make each step touch all of their weights.
    """
    free = plan.has_labels and plan.given.is_auto("group_lasso")
    return free and not (shape.n_unlabelled or shape.is_mostly_zeros)
