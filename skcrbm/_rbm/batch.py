"""Scaled rows with their labels and weights."""

from dataclasses import dataclass

from .._kernels.products import Inputs
from .._typing import Array


@dataclass(slots=True)
class Batch:
    """Some rows. ``labels`` are classes or real targets; a plain RBM ignores them.

    A row's ``scores`` come from a linear model that has not seen it. In a
    training step's batch, the last ``n_unlabelled`` rows have no label.
    """

    inputs: Inputs
    labels: Array
    weights: Array
    scores: Array | None = None
    n_unlabelled: int = 0

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        scores = None if self.scores is None else self.scores[rows]
        return Batch(self.inputs[rows], self.labels[rows], self.weights[rows], scores)

    def labelled(self) -> "Batch":
        return self[: len(self) - self.n_unlabelled] if self.n_unlabelled else self
