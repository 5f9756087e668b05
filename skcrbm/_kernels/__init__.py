"""The hot array operations. Nothing here knows what a model is.

``kernels.name(...)`` runs the compiled version of a kernel where there can be one, and
else its reference in ``arrays``. The choice is made at the first call. Arrays on a
device always get the reference.
"""

from typing import TYPE_CHECKING

from .selection import kernel

__all__ = [
    "adam_step",
    "add_bias",
    "add_sparse_back_projection",
    "add_sparse_projection",
    "bernoulli_units",
    "categorical",
    "centre_signal",
    "column_moments",
    "drop_values",
    "flip_gains",
    "hidden_units",
    "logistic_gradient",
    "logistic_units",
    "posterior_gradient",
    "sgd_step",
    "softmax_gradient",
    "softplus_gains",
    "standardise",
    "uniform_draws",
    "weigh_phase",
]

if TYPE_CHECKING:
    from .arrays import (
        adam_step,
        add_bias,
        add_sparse_back_projection,
        add_sparse_projection,
        bernoulli_units,
        categorical,
        centre_signal,
        column_moments,
        drop_values,
        flip_gains,
        hidden_units,
        logistic_gradient,
        logistic_units,
        posterior_gradient,
        sgd_step,
        softmax_gradient,
        softplus_gains,
        standardise,
        uniform_draws,
        weigh_phase,
    )
else:
    globals().update({name: kernel(name) for name in __all__})
