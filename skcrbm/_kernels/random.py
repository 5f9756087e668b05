"""The one source of random numbers."""

from typing import Any

import numpy as np

from .._checks import draw_seeds
from .._devices import on_device, place
from .._devices.generators import GENERATORS
from .._typing import Array

# The draws from which on converting raw bits repays its further calls.
_MANY_DRAWS = 2**14


class Generator:
    """A fast random generator whose state is made of arrays and built-in types.

    Draws are made on the device of ``like``. A device's generator is seeded from this
    one at its first draw. For a library without a generator, NumPy draws and the result
    is copied over.
    """

    def __init__(self, seed: int) -> None:
        self._bits = np.random.SFC64(seed)
        self._generator = np.random.Generator(self._bits)
        self._remote: Any = None

    @property
    def state(self) -> Any:
        return self._bits.state

    @state.setter
    def state(self, state: Any) -> None:
        self._bits.state = state

    def uniform(self, like: Array) -> Array:
        """Draws from [0, 1), with the shape and type of ``like``."""
        if on_device(like):
            return self._draw_remotely("uniform", like)
        if like.dtype == np.float32 and like.size >= _MANY_DRAWS:
            return self._many_singles(like.size).reshape(like.shape)
        return self._generator.random(like.shape, dtype=like.dtype)

    def normal(self, like: Array) -> Array:
        """Standard normal draws, with the shape and type of ``like``."""
        if on_device(like):
            return self._draw_remotely("normal", like)
        return self._generator.standard_normal(like.shape, dtype=like.dtype)

    def permutation(self, length: int, like: Any = None) -> Array:
        if on_device(like) and (remote := self._remote_generator(like)):
            return like.wrap(remote.permutation(length))
        return place(self._generator.permutation(length), like)

    def _many_singles(self, count: int) -> Array:
        """NumPy's own float32 draws, two from each 64 bits, in half of its time."""
        out = np.empty(count, np.float32)
        start = self._bits.state["has_uint32"]
        stop = count - (count - start) % 2
        self._generator.random(out=out[:start], dtype=np.float32)
        bits = self._bits.random_raw((stop - start) // 2).astype("<u8", copy=False)
        halves = bits.view("<u4")
        halves >>= 8
        out[start:stop] = halves.view("<i4")
        out[start:stop] *= np.float32(2**-24)
        self._generator.random(out=out[stop:], dtype=np.float32)
        return out

    def _draw_remotely(self, kind: str, like: Any) -> Array:
        if remote := self._remote_generator(like):
            return like.wrap(remote.draw(kind, like))
        return place(getattr(self, kind)(np.empty(like.shape, like.dtype)), like)

    def _remote_generator(self, like: Any) -> Any:
        if self._remote is None and like.device.library in GENERATORS:
            seed = int(self._generator.integers(2**63))
            self._remote = GENERATORS[like.device.library](like.device, seed)
        return self._remote


class TrainingNoise(Generator):
    """A generator whose normal draws have a stream of their own.

    All the uniform and all the normal draws of many steps can then be made at once, and
    are those that the steps would make in turn.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._normal = Generator(seed + 2**32)

    @property
    def state(self) -> Any:
        return [self._bits.state, self._normal.state]

    @state.setter
    def state(self, state: Any) -> None:
        self._bits.state, self._normal.state = state

    def normal(self, like: Array) -> Array:
        return self._normal.normal(like)


def seeded(random_state: Any) -> Generator:
    return Generator(*draw_seeds(random_state, 1))


def random_subset(length: int, most: int) -> Array:
    """Up to ``most`` sorted places below ``length``, the same in every call.

    Every k-th place would show only the Mondays of a table of days.
    """
    if length <= max(most, 1):
        return np.arange(length)
    generator = np.random.default_rng(0)
    return np.sort(generator.choice(length, max(most, 1), replace=False, shuffle=False))
