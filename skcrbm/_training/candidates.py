"""What a search tries, in rounds of changes to the best candidate so far.

Only what the user has left at "auto" is searched. The first candidate is the safest: a
less regularised one learns sooner, so it can be pruned as soon as it falls behind.
"""

from collections.abc import Sequence

from . import auto
from .auto import DataShape
from .records import RBMPlan
from .search import Candidate


def rbm_rounds(plan: RBMPlan, shape: DataShape, alpha: float) -> list[list[Candidate]]:
    """A single RBM tries a group lasso, and then none."""
    if not _tries_lasso(plan, shape):
        return [[{}]]
    lassos = (1 - alpha) * auto.group_lasso(shape), 0.0
    return [[{"group_lasso": lasso}] for lasso in lassos]


def committee_rounds(
    member: RBMPlan, alphas: Sequence[float], shape: DataShape
) -> list[list[Candidate]]:
    """A CV estimator also tries other regularisers, and then other alphas."""
    least_alpha, *other_alphas = sorted(set(alphas))
    lasso = auto.group_lasso(shape) * _tries_lasso(member, shape)
    least_dropout = auto.input_dropout(shape) if shape.is_wide else 0.0

    def searched(**values: float) -> Candidate:
        rounded = {name: float(f"{value:.3g}") for name, value in values.items()}
        return {n: value for n, value in rounded.items() if member.given.is_auto(n)}

    first, *others = (
        searched(
            input_dropout=1 - (1 - least_dropout) * (1 - dropout),
            weight_decay=factor * auto.weight_decay(shape),
        )
        for dropout, factor in shape.task.regularisers
    )
    distinct = [c for k, c in enumerate(others) if c not in [first, *others[:k]]]
    return [
        [{"alpha": least_alpha} | first | searched(group_lasso=lasso)],
        [{"group_lasso": 0.0}] if lasso else [],
        distinct,
        [{"alpha": alpha} for alpha in other_alphas],
    ]


def _tries_lasso(plan: RBMPlan, shape: DataShape) -> bool:
    """Of redundant columns none is idle. With unlabelled rows the weights start small,
    and a lasso would keep them so.
    """
    free = plan.has_labels and plan.given.is_auto("group_lasso")
    return free and not (shape.is_wide or shape.n_unlabelled)
