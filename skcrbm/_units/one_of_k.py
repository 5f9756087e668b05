"""Groups of units of which exactly one is on, as a label is."""

from .. import _kernels as kernels
from .._kernels.random import Generator
from .._typing import Array


def draw_state(logits: Array, rng: Generator) -> Array:
    """For each row, the number of a state of one group."""
    return kernels.categorical(logits, rng.uniform(logits[:, 0]))
