"""Small array functions that need no compiled twin."""

from collections.abc import Iterator

import numpy as np

from .._typing import Array


def slices(length: int, step: int) -> Iterator[slice]:
    """Cover ``range(length)`` in steps of at least one."""
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, length, step))


def softplus(values: Array) -> Array:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def log_sum_exp(values: Array) -> Array:
    """Along the last axis."""
    largest = values.max(axis=-1, keepdims=True)
    return np.log(np.exp(values - largest).sum(axis=-1)) + largest.max(axis=-1)


def pick(values: Array, columns: Array) -> Array:
    """One entry of each row."""
    return values[np.arange(len(columns), like=columns), columns]


def entropy_terms(chance: Array) -> Array:
    return -chance * np.log(np.where(chance > 0, chance, 1))
