"""The step from one layer of a stack to the next."""

from numpy.typing import DTypeLike

from .._devices import place
from .._models.coding import Scaling
from .._models.network import activation
from .._models.parameters import Layer
from .._typing import Array, Matrix
from .matrices import derive, map_rows


def layer_activations(
    layer: Layer, X: Matrix, scaling: Scaling, dtype: DTypeLike
) -> Matrix:
    """What a logistic layer, given in the units of X, makes of every row."""
    coded = scaling.encode_layer(layer)
    coded = place(Layer(coded.weights.astype(dtype), coded.bias.astype(dtype)), X)
    width = len(layer.bias)

    def activations(rows: Matrix) -> Array:
        return map_rows(lambda z, _: activation(coded, z), rows, scaling, dtype, width)

    return derive(activations, X, width, dtype)
