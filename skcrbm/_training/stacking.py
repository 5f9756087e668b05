"""The step from one layer of a stack to the next."""

from numpy.typing import DTypeLike

from .._models.coding import Scaling
from .._models.network import activation
from .._models.parameters import Layer
from .._typing import Array, Matrix
from .rows import map_rows


def layer_activations(
    layer: Layer, X: Matrix, scaling: Scaling, dtype: DTypeLike
) -> Array:
    """What a logistic layer, given in the units of X, makes of every row."""
    coded = scaling.encode_layer(layer)
    coded = Layer(coded.weights.astype(dtype), coded.bias.astype(dtype))
    return map_rows(
        lambda inputs, _: activation(coded, inputs), X, scaling, dtype, len(layer.bias)
    )
