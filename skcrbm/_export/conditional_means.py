"""The part of a graph that fills a missing number from the other numbers."""

from functools import partial

import numpy as np

from .._encoding.conditional_means import N_STEPS, TINY, ConditionalMeans
from .._typing import Array
from .graph import Tensor
from .units import Units


def with_conditional_means(step: ConditionalMeans, units: Units) -> Units:
    return units.with_numbers(partial(_filled, step))


def _filled(model: ConditionalMeans, numbers: Tensor, places: Array) -> Tensor:
    """As ``model.apply``, for ``numbers`` that are the units at ``places``."""
    at = places.searchsorted(model.places)
    units = numbers.take(at)
    owners = model.owners
    of_column = np.eye(len(model.starts))[owners]
    is_missing = (units.filled(0.0) @ of_column).apply("Less", 0.5)
    missing = is_missing.as_numbers()
    values = units.filled(0.0) @ (of_column * model.knots[:, None])
    values = _solved(values, missing, numbers.graph.constant(model.precision))
    slopes, intercepts = model.ramps
    passed = (values.take(owners) * slopes + intercepts).apply("Clip", 0.0, 1.0)
    following = (passed * (1.0 - model.is_first)).take(np.roll(np.arange(len(at)), -1))
    changes = (passed - following - model.means) * model.weights[owners]
    filled = (changes + model.means) * (1 - model.absent_shares[owners])
    is_shared = model.absent_units >= 0
    units = (
        is_missing.apply("And", is_shared)
        .take(owners)
        .apply("Where", filled, units.filled(filled))
    )
    absent = places.searchsorted(model.absent_units[is_shared])
    shares = np.ones(len(places))
    shares[absent] = model.absent_shares[is_shared]
    return (numbers * shares).replaced(len(places), at, [units])


def _solved(values: Tensor, missing: Tensor, precision: Tensor) -> Tensor:
    direction = residual = (values @ precision).apply("Neg") * missing
    size = (residual * residual).sum(1, keepdims=True)
    for _ in range(N_STEPS):
        product = (direction @ precision) * missing
        step = size / ((direction * product).sum(1, keepdims=True) + TINY)
        values = values + step * direction
        residual = residual - step * product
        size, before = (residual * residual).sum(1, keepdims=True), size
        direction = residual + size / (before + TINY) * direction
    return values
