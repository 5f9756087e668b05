"""A running average of a solver's vectors, which takes out most of their noise."""

from dataclasses import dataclass

from .._kernels.steps import earlier_share
from .._typing import Array


@dataclass
class RunningAverage:
    """``vector`` is the average over the first ``n_steps`` steps."""

    vector: Array
    n_steps: int

    def update(self, latest: Array, n_steps: int) -> None:
        """Add ``latest`` to the average, for all the steps since the last update."""
        if n_steps > self.n_steps:
            self.vector -= latest
            self.vector *= earlier_share(self.n_steps, n_steps)
            self.vector += latest
            self.n_steps = n_steps
