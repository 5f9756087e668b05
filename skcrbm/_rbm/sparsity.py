"""Holding the hidden units' mean activation at a target."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .batch import Batch
from .energy import RBM, hidden_state


@dataclass(frozen=True)
class Sparsity:
    target: float
    strength: float

    def bias_step(
        self, rbm: RBM, batch: Batch, pre_activation: Array, learning_rate: float
    ) -> Array:
        """The amount to subtract from each hidden bias, for activation above target.

        It is kept out of the gradient. Adam would move a bias no faster than one
        weight, and the unit's many weights would undo its effect.
        """
        labels = batch.labels.astype(np.intp, copy=False)
        activation = hidden_state(
            rbm, pre_activation, labels, None, np.empty_like(pre_activation)
        )
        excess = batch.weights @ (activation - self.target) / len(batch)
        gain = self.strength * learning_rate / (self.target * (1 - self.target))
        return np.clip(gain * excess, -1, 1)
