"""Arrays of other libraries, such as PyTorch and CuPy, on their own devices.

Everything above is written once, for NumPy. A ``DeviceArray`` answers NumPy's calls by
those of the Array API standard, so that the same lines run on a GPU, and NumPy's own
arrays pay nothing for it. "The host" is wherever those are.
"""

from .array import DeviceArray as DeviceArray
from .placement import *  # noqa: F403
