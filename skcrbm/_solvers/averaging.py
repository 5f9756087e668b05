"""A running average of a solver's vectors, which takes out most of their noise."""

from dataclasses import dataclass

from .._typing import Array

# Step t has a weight proportional to t^4, so the last 13% of the steps make up half of
# the average, and the poor early ones fade whatever the length of the run.
_POWER = 5


@dataclass
class RunningAverage:
    """``vector`` is the average over the first ``n_steps`` steps."""

    vector: Array
    n_steps: int

    def update(self, latest: Array, n_steps: int) -> None:
        """Add ``latest`` to the average, for all the steps since the last update."""
        if n_steps > self.n_steps:
            self.vector -= latest
            self.vector *= (self.n_steps / n_steps) ** _POWER
            self.vector += latest
            self.n_steps = n_steps
