"""The hot array operations. Nothing here knows what a model is.

``kernels.name(...)`` runs the compiled version of a kernel where there can be one, and
else its reference in ``arrays``. The choice is made at the first call. Arrays on a
device get the reference, or PyTorch's version in ``tensors``.
"""

from typing import TYPE_CHECKING

from . import arrays
from .selection import kernel

if TYPE_CHECKING:
    from .arrays import *  # noqa: F403
else:
    globals().update({name: kernel(name) for name in arrays.__all__})
