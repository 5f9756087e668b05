"""The change between the user's units and the scaled ones in which models compute.

A model sees z = (x - centre) / scale. There a continuous unit has unit variance, unless
that is being learned, and a discrete unit is worth ``low`` or ``low + gap``. Fitted
attributes are *unscaled*: they describe the same model in terms of x.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .. import _kernels as kernels
from .._devices import empty, on_device, place
from .._kernels.products import Inputs, SparseRows, to_dense
from .._typing import Array, Matrix
from .parameters import Layer, RBMParameters
from .units.layers import VisibleLayer, are_continuous

# A sparse column whose centre lies further from zero than this many scales would lose
# digits if it were centred after the product. Hardly any of its entries are zero.
_LARGEST_IMPLICIT_SHIFT = 8


@dataclass(frozen=True)
class Scaling:
    """The map z = (x - centre) / scale, with one value of each for a column."""

    centre: Array
    scale: Array
    #: What float32 loses of the centre, for a device that has nothing wider.
    remainder: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not on_device(self.centre):
            with np.errstate(over="ignore"):
                vars(self)["remainder"] = self.centre - self.centre.astype(np.float32)

    @staticmethod
    @lru_cache(maxsize=1)
    def identity(n_columns: int) -> "Scaling":
        return Scaling(np.zeros(n_columns), np.ones(n_columns))

    def transform(self, X: Matrix, dtype: DTypeLike) -> Inputs:
        """Rows in scaled units; they are centred before they lose any precision."""
        if sparse.issparse(X):
            return self._transform_sparse(X, dtype)
        scaled = empty(X.shape, dtype, X)
        centre = self.centre
        if on_device(X) and not X.device.has_float64:
            X = X - centre
            centre = self.remainder
        kernels.standardise(X, centre, self.scale, scaled)
        return scaled

    def transform_row(self, row: Array, dtype: DTypeLike) -> Array:
        return to_dense(self.transform(place(row, self.centre)[None], dtype))[0]

    def compress(self, X: Array, dtype: DTypeLike) -> SparseRows:
        """As ``transform``, for dense rows that are mostly zero."""
        base, shift = self._base_and_shift
        csr = kernels.compressed(X, base, (1 / self.scale).astype(dtype))
        return SparseRows(csr, shift[None].astype(dtype))

    @cached_property
    def _base_and_shift(self) -> tuple[Array, Array]:
        """What to subtract from a sparse column before scaling it, and after."""
        far = np.abs(self.centre) > _LARGEST_IMPLICIT_SHIFT * self.scale
        return self.centre * far, np.where(far, 0, self.centre * (1 / self.scale))

    def _transform_sparse(self, X: Matrix, dtype: DTypeLike) -> SparseRows:
        base, shift = self._base_and_shift
        if base.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            X = sparse.csr_array(
                X, dtype=np.float64, copy=True
            ) - ones @ sparse.csr_array([base])
        data = (X.data * (1 / self.scale)[X.indices]).astype(dtype, copy=False)
        places = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        return SparseRows((data, *places), shift[None].astype(dtype))

    def unscale_layer(self, layer: Layer) -> Layer:
        """The layer that does to x what ``layer`` does to z."""
        weights = layer.weights / self.scale[:, None]
        return Layer(weights, layer.bias - self.centre @ weights)

    def scale_layer(self, layer: Layer) -> Layer:
        """The inverse of ``unscale_layer``."""
        bias = layer.bias + self.centre @ layer.weights
        return Layer(layer.weights * self.scale[:, None], bias)


@dataclass(frozen=True)
class RBMScaling(Scaling):
    """A scaling, and the kind of unit that models each column.

    In the user's units, a discrete unit takes the values ``offset`` and ``offset +
    span``, and a continuous one of unit variance has the standard deviation ``scale``.
    The visible units receive the hidden states minus ``hidden_centre``. ``columns``
    gives the user's column that each unit encodes.
    """

    visible_units: Array
    offset: Array
    span: Array
    columns: Array
    hidden_centre: float = 0.0
    hidden_units: str = "bernoulli"

    def layer(self, dtype: DTypeLike) -> VisibleLayer:
        low = (self.offset - self.centre) / self.scale
        gap = self.span / self.scale
        low = low.astype(dtype)
        gap = gap.astype(dtype)
        return VisibleLayer.of(self.visible_units, low, gap, self.columns)

    def inverse_transform(self, scaled: Array, *, drawn: bool) -> Array:
        """Rows in the user's units; ``drawn`` discrete units come back exact."""
        X = self.centre + self.scale * scaled
        X = self.layer(np.float64).nearest_valid(X, self.offset, self.span, drawn=drawn)
        return X.astype(scaled.dtype, copy=False)

    def unscale_rbm(self, scaled: RBMParameters) -> RBMParameters:
        """Return the parameters that describe the same model in the user's units."""
        unscaled = scaled.astype(np.float64)
        rest = self.hidden_centre * unscaled.weights.sum(axis=1)
        unscaled.visible_bias -= unscaled.variance * rest
        if unscaled.has_variances:
            unscaled.log_variance += 2 * self.log_scale
        layer = self.unscale_layer(Layer(unscaled.weights, unscaled.hidden_bias))
        unscaled.weights[:] = layer.weights
        unscaled.hidden_bias[:] = layer.bias
        bias = unscaled.visible_bias
        bias[:] = np.where(
            self.continuous, self.centre + self.scale * bias, bias / self.scale
        )
        return unscaled

    def scale_rbm(self, unscaled: RBMParameters, dtype: DTypeLike) -> RBMParameters:
        """The inverse of ``unscale_rbm``."""
        scaled = RBMParameters(
            *unscaled.shape,
            dtype,
            unscaled.has_variances,
            has_temperature=unscaled.has_temperature,
        )
        scaled.log_inverse_temperature[:] = unscaled.log_inverse_temperature
        if unscaled.has_variances:
            scaled.log_variance[:] = unscaled.log_variance - 2 * self.log_scale
        layer = self.scale_layer(Layer(unscaled.weights, unscaled.hidden_bias))
        scaled.weights[:] = layer.weights
        scaled.hidden_bias[:] = layer.bias
        scaled.label_weights[:] = unscaled.label_weights
        scaled.label_bias[:] = unscaled.label_bias
        bias = unscaled.visible_bias
        bias = np.where(
            self.continuous, (bias - self.centre) / self.scale, bias * self.scale
        )
        rest = self.hidden_centre * layer.weights.sum(axis=1)
        scaled.visible_bias[:] = bias + scaled.variance * rest
        return scaled

    @cached_property
    def continuous(self) -> Array:
        return are_continuous(self.visible_units)

    @cached_property
    def log_scale(self) -> Array:
        """What scaling adds to each column's log density; 0 where it has none."""
        return np.where(self.continuous, np.log(self.scale), 0)
