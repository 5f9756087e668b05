"""The array operations that take most of the time. Nothing here knows what a model is.

``kernels.name(...)`` runs the Numba version of a kernel if Numba works, and else the
reference version in ``arrays``. The choice is made at the first call. Arrays on a
device get the reference version, or PyTorch's in ``tensors``.
"""

from typing import TYPE_CHECKING

from . import arrays
from .selection import kernel

if TYPE_CHECKING:
    from .arrays import *  # noqa: F403
else:
    globals().update({name: kernel(name) for name in arrays.__all__})
