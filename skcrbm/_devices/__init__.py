"""Arrays of other libraries, such as PyTorch and CuPy, on their own devices.

The rest of the package is written once, for NumPy. A ``DeviceArray`` translates NumPy's
calls into those of the Array API standard, so the same code runs on a GPU, at no cost
to NumPy's own arrays. "On the host" means in a NumPy array.
"""

from .array import DeviceArray as DeviceArray
from .placement import *  # noqa: F403
