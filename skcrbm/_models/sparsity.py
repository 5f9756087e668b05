"""Holding the hidden units' mean activation at a target."""

from dataclasses import dataclass

import numpy as np

from .._typing import Array
from .batch import Batch
from .rbm import RBM, hidden_state


@dataclass(frozen=True)
class Sparsity:
    target: float
    strength: float

    def bias_step(
        self, rbm: RBM, batch: Batch, drive: Array, learning_rate: float
    ) -> Array:
        """What to take off each hidden bias, for its unit's excess activation.

        It is no part of the gradient: Adam would hold a bias to the pace of one weight,
        and the many weights would outrun it.
        """
        labels = batch.labels.astype(np.intp, copy=False)
        activation = hidden_state(rbm, drive, labels, None, np.empty_like(drive))
        excess = batch.weights @ (activation - self.target) / len(batch)
        gain = self.strength * learning_rate / (self.target * (1 - self.target))
        return np.clip(gain * excess, -1, 1)
