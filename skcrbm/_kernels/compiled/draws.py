"""NumPy's SFC64 stream, bit for bit, without a function call for each word."""

import numpy as np

from ..._typing import Array
from .jit import jit


def uniform_draws(bits: np.random.SFC64, out: Array) -> None:
    state = bits.state
    _fill(state["state"]["state"], out)
    bits.state = state


@jit
def _fill(words: Array, out: Array) -> None:
    u64 = np.uint64
    unit = np.float32(2.0**-24)
    a, b, c, counter = words[0], words[1], words[2], words[3]
    for i in range(len(out) // 2):
        word = a + b + counter
        a = b ^ (b >> u64(11))
        b = c + (c << u64(3))
        counter = counter + u64(1)
        c = ((c << u64(24)) | (c >> u64(40))) + word
        out[2 * i] = np.float32(np.int32((word >> u64(8)) & u64(2**24 - 1))) * unit
        out[2 * i + 1] = np.float32(np.int32(word >> u64(40))) * unit
    words[0] = a
    words[1] = b
    words[2] = c
    words[3] = counter
