"""Small array functions that need no compiled version."""

from collections.abc import Iterator

import numpy as np

from .._typing import Array

#: The elements in a block of work. It and a few temporaries stay in a core's own cache.
CACHE_ELEMENTS = 2**16


def slices(length: int, step: int) -> Iterator[slice]:
    """Cover ``range(length)`` with slices of ``step`` items, or of at least one."""
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, length, step))


def softplus(values: Array) -> Array:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def log_sum_exp(values: Array) -> Array:
    """Return log(sum(exp(values))) along the last axis, without overflow."""
    largest = values.max(axis=-1, keepdims=True)
    return np.log(np.exp(values - largest).sum(axis=-1)) + largest.max(axis=-1)


def pick(values: Array, columns: Array) -> Array:
    """Return ``values[i, columns[i]]`` for each row i."""
    return values[np.arange(len(columns), like=columns), columns]


def entropy_terms(probability: Array) -> Array:
    return -probability * np.log(np.where(probability > 0, probability, 1))


def label_shares(labels: Array, n_classes: int) -> Array:
    """One-hot encode labels, of which a fraction is shared between its two neighbours.

    The label 2 becomes (0, 0, 1, 0), and the label 2.25 becomes (0, 0, 0.75, 0.25).
    """
    classes = np.arange(n_classes, like=labels)
    return np.maximum(1 - np.abs(labels[:, None] - classes), 0)


def of_labels(values: Array, labels: Array) -> Array:
    """Each row's entry at its label, interpolated linearly for a fractional label."""
    return (values * label_shares(labels, values.shape[1])).sum(axis=1)


def spread(by_group: Array, bounds: Array) -> Array:
    """Repeat each group's entry for all its members, along the last axis.

    Group g runs from ``bounds[g]`` up to ``bounds[g + 1]``. ``bounds`` is a NumPy
    array.
    """
    groups = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    return by_group.take(groups, axis=by_group.ndim - 1)


def group_totals(values: Array, bounds: Array, ufunc: np.ufunc = np.add) -> Array:
    """Replace each entry by the reduction of its whole group, by default the sum."""
    return spread(ufunc.reduceat(values, bounds[:-1], axis=-1), bounds)


def group_log_sum_exp(values: Array, bounds: Array) -> Array:
    largest = group_totals(values, bounds, np.maximum)
    return largest + np.log(group_totals(np.exp(values - largest), bounds))
