"""Minimisers. They see a vector and its gradient, never a model."""

from collections.abc import Callable
from typing import TypeAlias

from .._typing import Array

#: Gives the loss at a vector and a new array with its gradient.
LossGradient: TypeAlias = Callable[[Array], tuple[float, Array]]
#: Gets each iteration's vector and loss, and whether it moved. Returns True to stop.
Callback: TypeAlias = Callable[[Array, float, bool], bool]

#: A smaller gradient means convergence, as in MATLAB's trainscg.
GRADIENT_TOLERANCE = 1e-6
