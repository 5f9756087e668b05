"""Checks that name the parameter at fault, and return plain Python values.

A NumPy float64 from a parameter grid would otherwise promote float32 arrays.
"""

import math
from collections.abc import Collection, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

# The limit on a number of steps. More would take hours for the smallest model, and
# gigabytes for the list of its temperatures.
_MOST_STEPS = 10**8


def check_integer(value: Any, name: str, minimum: int) -> int:
    _refuse_bool(value, name)
    return int(check_scalar(value, name, Integral, min_val=minimum))


def check_steps(value: Any) -> int:
    """The length of a Markov chain."""
    if (n_steps := check_integer(value, "n_steps", 1)) > _MOST_STEPS:
        raise ValueError(f"n_steps is {n_steps:,}, and the limit is {_MOST_STEPS:,}.")
    return n_steps


def check_real(
    value: Any, name: str, low: float, high: float = math.inf, *, closed: str = "left"
) -> float:
    """Check a number. ``closed`` is "left", "right", "both" or "neither"."""
    _refuse_bool(value, name)
    check_scalar(
        value, name, Real, min_val=low, max_val=high, include_boundaries=closed
    )
    if math.isnan(value):
        raise ValueError(f"{name} must be a number, got NaN.")
    return float(value)


def check_bool(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_option(value: Any, name: str, options: Collection[str | None]) -> Any:
    if not (isinstance(value, str | None) and value in options):
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}, got {value!r}.")
    return value


class Parameters:
    """An estimator's parameters, checked as they are read.

    One that is read with an ``auto`` value may say "auto", and then has that value.
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def get(self, name: str) -> Any:
        """The parameter's value, or None if this kind of estimator lacks it."""
        return self._values.get(name)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def is_auto(self, name: str) -> bool:
        if isinstance(value := self[name], str) and value != "auto":
            raise ValueError(
                f"The only string that {name} takes is 'auto', got {value!r}."
            )
        return isinstance(value, str)

    def integer(self, name: str, minimum: int, auto: int | None = None) -> int:
        return self._read(name, auto, check_integer, minimum)

    def real(
        self, name: str, *limits: float, closed: str = "left", auto: float | None = None
    ) -> float:
        return self._read(name, auto, partial(check_real, closed=closed), *limits)

    def flag(self, name: str, auto: bool | None = None) -> bool:
        return self._read(name, auto, check_bool)

    def option(self, name: str, options: Collection[str | None]) -> Any:
        return check_option(self[name], name, options)

    def _read(self, name: str, auto: Any, check: Any, *limits: Any) -> Any:
        if auto is not None and self.is_auto(name):
            return auto
        return check(self[name], name, *limits)


def check_dtype(value: Any) -> np.dtype[Any]:
    try:
        if value is not None and np.dtype(value) in (np.float32, np.float64):
            return np.dtype(value)
    except TypeError:
        pass
    raise ValueError(f"dtype must be float32 or float64, got {value!r}.")


def draw_seeds(random_state: Any, count: int) -> list[int]:
    try:
        generator = check_random_state(random_state)
    except ValueError as error:
        raise ValueError(f"random_state is not valid: {error}") from error
    return generator.randint(np.iinfo(np.int32).max, size=count).tolist()


def layer_seeds(random_state: Any, depth: int) -> list[int]:
    """The bottom layer keeps an integer seed, so a stack of one is the single model."""
    bottom, _, *above = draw_seeds(random_state, depth + 1)
    return [int(random_state) if isinstance(random_state, Integral) else bottom, *above]


def check_verbose(value: Any) -> bool:
    is_flag = isinstance(value, bool | np.bool_)
    return bool(value if is_flag else check_integer(value, "verbose", 0))


def _refuse_bool(value: Any, name: str) -> None:
    if isinstance(value, bool):
        raise TypeError(f"{name} must be a number, got {value!r}.")
