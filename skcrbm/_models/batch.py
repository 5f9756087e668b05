"""Scaled rows with their labels and weights."""

from dataclasses import dataclass

from .._kernels.products import Inputs
from .._typing import Array


@dataclass(slots=True)
class Batch:
    """Some rows. ``labels`` are classes or real targets; a plain RBM ignores them.

    A row's ``scores`` come from a linear model that has not seen it.
    """

    inputs: Inputs
    labels: Array
    weights: Array
    scores: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice | Array) -> "Batch":
        scores = None if self.scores is None else self.scores[rows]
        return Batch(self.inputs[rows], self.labels[rows], self.weights[rows], scores)
