"""The change between the user's units and the coded ones in which models compute.

A model sees z = (x - centre) / scale. There a Gaussian unit has unit variance, unless
that is being learned, and a Bernoulli unit is worth ``low`` or ``low + gap``. Fitted
attributes are *folded*: they describe the same model in terms of x.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from scipy.special import logit

from .. import _kernels as kernels
from .._devices import empty, place
from .._kernels.products import Inputs, SparseRows, to_dense
from .._typing import Array, Matrix
from .parameters import Layer, RBMParameters

# A sparse column whose centre lies further from zero than this many scales would lose
# digits if it were centred after the product. Hardly any of its entries are zero.
_LARGEST_IMPLICIT_SHIFT = 8
_LEAST_PROBABILITY = 1e-3


def bounded_log_odds(probability: Array) -> Array:
    """Finite even for a unit that is never on, or never off."""
    return logit(np.clip(probability, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


@dataclass(frozen=True)
class Scaling:
    """The map z = (x - centre) / scale, with one value of each for a column."""

    centre: Array
    scale: Array

    def encode(self, X: Matrix, dtype: DTypeLike) -> Inputs:
        """Rows in coded units; they are centred before they lose any precision."""
        if sparse.issparse(X):
            return self._encode_sparse(X, dtype)
        coded = empty(X.shape, dtype, X)
        kernels.standardise(X, self.centre, self.scale, coded)
        return coded

    def encode_row(self, row: Array, dtype: DTypeLike) -> Array:
        return to_dense(self.encode(place(row, self.centre)[None], dtype))[0]

    def _encode_sparse(self, X: Matrix, dtype: DTypeLike) -> SparseRows:
        values = sparse.csr_array(
            (X.data.astype(np.float64), X.indices.copy(), X.indptr.copy()),
            shape=X.shape,
        )
        far = np.abs(self.centre) > _LARGEST_IMPLICIT_SHIFT * self.scale
        if far.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            values = values - ones @ sparse.csr_array([self.centre * far])
        values.data *= 1 / self.scale[values.indices]
        shift = np.where(far, 0, self.centre * (1 / self.scale))
        values.data = values.data.astype(dtype, copy=False)
        return SparseRows.from_matrix(values, shift[None].astype(dtype))

    def fold_layer(self, layer: Layer) -> Layer:
        """The layer that does to x what ``layer`` does to z."""
        weights = layer.weights / self.scale[:, None]
        return Layer(weights, layer.bias - self.centre @ weights)

    def encode_layer(self, layer: Layer) -> Layer:
        """The inverse of ``fold_layer``."""
        bias = layer.bias + self.centre @ layer.weights
        return Layer(layer.weights * self.scale[:, None], bias)


@dataclass(frozen=True)
class VisibleUnits:
    """The kind of each visible unit, and a Bernoulli one's values in coded units."""

    gaussian: Array
    low: Array
    gap: Array
    gaussian_columns: Array

    @property
    def n_gaussian(self) -> int:
        return len(self.gaussian_columns)


@dataclass(frozen=True)
class Coding(Scaling):
    """A scaling, and the visible unit that models each column.

    In the user's units, a Bernoulli unit is worth ``offset`` or ``offset + span``,
    and a Gaussian one of unit variance has the standard deviation ``scale``. The
    visible units are fed the hidden states less ``hidden_centre``.
    """

    gaussian: Array
    offset: Array
    span: Array
    hidden_centre: float = 0.0
    gaussian_hidden: bool = False

    def units(self, dtype: DTypeLike) -> VisibleUnits:
        low = np.where(self.gaussian, 0, (self.offset - self.centre) / self.scale)
        gap = np.where(self.gaussian, 1, self.span / self.scale)
        columns = np.flatnonzero(self.gaussian)
        return VisibleUnits(
            self.gaussian, low.astype(dtype), gap.astype(dtype), columns
        )

    def decode(self, coded: Array, *, two_valued: bool) -> Array:
        """Rows in the user's units; ``two_valued`` Bernoulli units come back exact."""
        X = self.centre + self.scale * coded
        state = np.clip((X - self.offset) / self.span, 0, 1)
        state = np.round(state) if two_valued else state
        X = np.where(self.gaussian, X, self.offset + self.span * state)
        return X.astype(coded.dtype, copy=False)

    def fold_rbm(self, coded: RBMParameters) -> RBMParameters:
        folded = coded.astype(np.float64)
        rest = self.hidden_centre * folded.weights.sum(axis=1)
        folded.visible_bias -= folded.variance * rest
        if folded.has_variances:
            folded.log_variance += 2 * self.log_scale
        layer = self.fold_layer(Layer(folded.weights, folded.hidden_bias))
        folded.weights[:], folded.hidden_bias[:] = layer.weights, layer.bias
        bias = folded.visible_bias
        bias[:] = np.where(
            self.gaussian, self.centre + self.scale * bias, bias / self.scale
        )
        return folded

    def encode_rbm(self, folded: RBMParameters, dtype: DTypeLike) -> RBMParameters:
        """The inverse of ``fold_rbm``."""
        coded = RBMParameters(*folded.shape, dtype, folded.has_variances)
        if folded.has_variances:
            coded.log_variance[:] = folded.log_variance - 2 * self.log_scale
        layer = self.encode_layer(Layer(folded.weights, folded.hidden_bias))
        coded.weights[:], coded.hidden_bias[:] = layer.weights, layer.bias
        coded.label_weights[:] = folded.label_weights
        coded.label_bias[:] = folded.label_bias
        bias = folded.visible_bias
        bias = np.where(
            self.gaussian, (bias - self.centre) / self.scale, bias * self.scale
        )
        rest = self.hidden_centre * layer.weights.sum(axis=1)
        coded.visible_bias[:] = bias + coded.variance * rest
        return coded

    @property
    def log_scale(self) -> Array:
        """What coding adds to each column's log density; 0 where it has none."""
        return np.where(self.gaussian, np.log(self.scale), 0)
