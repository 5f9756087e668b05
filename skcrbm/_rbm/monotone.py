"""Monotone constraints, as signs that the weights must keep.

Each hidden unit has a fixed sign: the direction in which it moves the prediction. A
weight then has the sign of the unit below times that of the unit above. The label
weights of a unit rise or fall over the classes by its sign, so the odds of any higher
class against a lower one are monotone too, and with them every quantile.
"""

import numpy as np

from .._typing import Array
from .layout import Layout
from .parameters import RBMParameters


def hidden_signs(n_units: int) -> Array:
    """Half of the units raise the prediction, and half lower it."""
    return 1 - 2 * (np.arange(n_units) % 2)


def output_signs(n_outputs: int) -> Array:
    """The signs of a regression's one output, or of the logits of two classes."""
    return np.array([-1, 1])[-n_outputs:]


def unit_signs(by_column: Array, layout: Layout | None) -> Array:
    """A column's sign goes to its number or its knots, and not to its absence."""
    if layout is None:
        return by_column
    # The derived columns come last, and are free.
    by_column = np.pad(by_column, (0, layout.columns[-1] + 1 - len(by_column)))
    is_first = np.diff(layout.columns, prepend=-1) > 0
    return by_column[layout.columns] * (layout.ordered | (is_first & ~layout.grouped))


def rbm_signs(
    like: RBMParameters, by_unit: Array, *, regression: bool
) -> RBMParameters:
    """The sign of each coordinate, or 0 where it is free.

    The coordinates of knots, and of a target's bins, are a slope and steps.
    """
    signs = like.with_vector(np.zeros_like(like.vector))
    hidden = hidden_signs(like.shape[1])
    signs.weights[:] = np.outer(by_unit, hidden)
    if like.has_labels:
        signs.label_weights[:] = hidden if regression else np.outer([-1, 1], hidden)
    return signs


def with_signs(values: Array, signs: Array) -> Array:
    """A copy with zero in place of each value of the wrong sign."""
    return values * (values * signs >= 0)


def monotone(weights: Array, signs: Array, layout: Layout | None = None) -> Array:
    """Weights that keep their signs exactly. Those of knots rise or fall by theirs."""
    out = with_signs(weights, signs)
    for _, knots in layout.groups() if layout else []:
        if (sign := signs[knots.start]).any():
            out[knots] = sign * np.maximum.accumulate(sign * weights[knots])
    return out
