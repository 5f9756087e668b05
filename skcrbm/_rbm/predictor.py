"""Any fitted classifier or regressor, as one record."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._typing import Array
from .fitted import FittedRBM
from .network import Network


@dataclass(frozen=True)
class Predictor:
    """Any classifier or regressor: the mean of the outputs of its ``members``.

    Those are the logits of classes, or of a target's bins with these ``target_means``;
    or else one number, which is clipped to the ``target_range``.
    """

    members: Sequence[Network]
    target_means: Array | None = None
    target_range: tuple[float, float] | None = None

    @classmethod
    def of_rbms(
        cls, models: Iterable[FittedRBM], target_means: Array | None = None
    ) -> "Predictor":
        return cls(list(map(Network.of_rbm, models)), target_means)

    @property
    def rbms(self) -> list[FittedRBM]:
        """Each member's lowest RBM."""
        return [member.first_rbm for member in self.members if member.first_rbm]

    @property
    def n_outputs(self) -> int:
        """The columns of ``decision_function``, or 1 for a regressor."""
        n_logits = len(self.members[0].layers[-1].bias)
        return n_logits if n_logits > 2 and self.target_means is None else 1
