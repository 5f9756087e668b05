"""The one source of random numbers."""

from typing import Any

import numpy as np

from .._checks import draw_seeds
from .._devices import on_device, place
from .._devices.generators import GENERATORS
from .._typing import Array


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

    def _draw_remotely(self, kind: str, like: Any) -> Array:
        if remote := self._remote_generator(like):
            return like.wrap(remote.draw(kind, like))
        return place(getattr(self, kind)(np.empty(like.shape, like.dtype)), like)

    def _remote_generator(self, like: Any) -> Any:
        if self._remote is None and like.device.library in GENERATORS:
            seed = int(self._generator.integers(2**63))
            self._remote = GENERATORS[like.device.library](like.device, seed)
        return self._remote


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
