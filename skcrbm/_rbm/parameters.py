"""Parameter records: named views into one flat vector."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from .._devices import zeros
from .._typing import Array


def _views(vector: Array, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    views = []
    start = 0
    for shape in shapes:
        stop = start + math.prod(shape)
        views.append(vector[start:stop].reshape(shape))
        start = stop
    return views


class RBMParameters:
    """The parameters of an RBM, zero at first. A plain RBM has no classes.

    The weights, to which weight decay applies, are the first ``n_weights`` entries of
    ``vector``. Without ``variances``, ``log_variance`` is empty and every variance is
    1. ``log_inverse_temperature`` is the log of an inverse temperature that multiplies
    the posterior's logits. It is empty unless ``has_temperature``. Only a model in
    training has ``score_weights``, which ``n_scores`` linear scores feed.
    """

    def __init__(
        self,
        n_visible: int,
        n_hidden: int,
        n_classes: int,
        dtype: DTypeLike,
        variances: bool = False,
        like: Array | None = None,
        has_temperature: bool = False,
        n_scores: int = 0,
    ) -> None:
        self.n_scores = n_scores
        self.has_temperature = has_temperature
        self.shape = n_visible, n_hidden, n_classes
        self.n_weights = (n_visible + n_classes + n_scores) * n_hidden
        n_biases = sum(self.shape) + has_temperature + n_visible * variances
        self._view(zeros(self.n_weights + n_biases, dtype, like))

    def _view(self, vector: Array) -> None:
        n_visible, n_hidden, n_classes = self.shape
        sizes = (
            *self.shape,
            int(self.has_temperature),
            len(vector) - self.log_variance_part.start,
        )
        shapes = [(n, n_hidden) for n in (n_visible, n_classes, self.n_scores)]
        self.vector = vector
        (
            self.weights,
            self.label_weights,
            self.score_weights,
            self.visible_bias,
            self.hidden_bias,
            self.label_bias,
            self.log_inverse_temperature,
            self.log_variance,
        ) = _views(self.vector, shapes + [(size,) for size in sizes])

    @property
    def hidden_bias_part(self) -> slice:
        start = self.n_weights + self.shape[0]
        return slice(start, start + self.shape[1])

    @property
    def log_variance_part(self) -> slice:
        return slice(self.n_weights + sum(self.shape) + self.has_temperature, None)

    @property
    def has_labels(self) -> bool:
        return self.label_bias.size > 0

    @property
    def has_variances(self) -> bool:
        return self.log_variance.size > 0

    @property
    def variance(self) -> Array:
        if self.has_variances:
            return np.exp(self.log_variance)
        return np.ones_like(self.visible_bias)

    def astype(
        self,
        dtype: DTypeLike,
        variances: bool | None = None,
        has_temperature: bool | None = None,
    ) -> "RBMParameters":
        """Return a copy, which may gain or lose variances and inverse temperature."""
        variances = self.has_variances if variances is None else variances
        has_temperature = (
            self.has_temperature if has_temperature is None else has_temperature
        )
        other = RBMParameters(
            *self.shape, dtype, variances, self.vector, has_temperature, self.n_scores
        )
        shared = slice(self.n_weights + sum(self.shape))
        other.vector[shared] = self.vector[shared]
        if variances and self.has_variances:
            other.log_variance[:] = self.log_variance
        if has_temperature and self.has_temperature:
            other.log_inverse_temperature[:] = self.log_inverse_temperature
        return other

    def with_n_scores(self, n_scores: int) -> "RBMParameters":
        """Return a copy with this many rows of score weights, all of them zero."""
        vector = self.vector
        other = RBMParameters(
            *self.shape,
            vector.dtype,
            self.has_variances,
            vector,
            self.has_temperature,
            n_scores,
        )
        other.weights[:] = self.weights
        other.label_weights[:] = self.label_weights
        other.vector[other.n_weights :] = vector[self.n_weights :]
        return other

    def with_vector(self, vector: Array) -> "RBMParameters":
        """Return parameters of the same shape that are views into ``vector``."""
        other = copy.copy(self)
        other._view(vector)
        return other


@dataclass
class Layer:
    """The affine map ``inputs @ weights + bias``."""

    weights: Array
    bias: Array


class NetworkParameters:
    """A copy of some layers in one flat vector, the ``n_weights`` weights first."""

    def __init__(self, layers: Sequence[Layer], dtype: DTypeLike) -> None:
        parts = [layer.weights for layer in layers] + [layer.bias for layer in layers]
        self.n_weights = sum(layer.weights.size for layer in layers)
        self.vector = np.concatenate([part.ravel() for part in parts], dtype=dtype)
        views = _views(self.vector, [part.shape for part in parts])
        self.layers = list(map(Layer, views, views[len(layers) :]))
