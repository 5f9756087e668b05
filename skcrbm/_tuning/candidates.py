"""What a search tries. Only what the user has left at "auto" is searched."""

from collections.abc import Sequence

import numpy as np

from .._typing import Array
from . import auto
from .auto import DataShape
from .plans import RBMPlan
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


def committee_rounds(
    member: RBMPlan, alphas: Sequence[float], shape: DataShape
) -> list[list[Candidate]]:
    """A CV estimator's rounds of changes to the best candidate so far.

    It tries the lasso and none, then other regularisers, and then other alphas.
    """
    least_alpha, *other_alphas = sorted(set(alphas))
    lasso = auto.group_lasso(shape) * _tries_lasso(member, shape)
    least_dropout = auto.input_dropout(shape) if shape.is_wide else 0.0

    def searched(**values: float) -> Candidate:
        free = filter(member.given.is_auto, values)
        return {name: float(f"{values[name]:.3g}") for name in free}

    first, *others = (
        searched(
            input_dropout=1 - (1 - least_dropout) * (1 - dropout),
            weight_decay=factor * auto.weight_decay(shape),
        )
        for dropout, factor in shape.defaults.regularisers
    )
    first |= {"alpha": least_alpha}
    return [
        [first | searched(group_lasso=each) for each in dict.fromkeys([lasso, 0.0])],
        [each for each in others if not each.items() <= first.items()],
        [{"alpha": alpha} for alpha in other_alphas],
    ]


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
