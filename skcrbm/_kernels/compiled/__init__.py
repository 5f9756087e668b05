"""The kernels as Numba loops; ``arrays`` defines what each computes.

They are serial, release the GIL, allocate nothing and have no random state.
"""

# ruff: noqa: F401
# Compiling these two gains under 1% of a fit.
from ..arrays import categorical, weigh_phase
from .deltas import logistic_gradient, softmax_gradient
from .gains import flip_gains, posterior_gradient, posterior_scratch, softplus_gains
from .groups import contract_groups, expand_groups
from .rows import column_moments, drop_values, standardise
from .sparse import (
    add_sparse_projection,
    add_weighted_rows,
    compressed,
    drop_entries,
    transposed,
)
from .steps import adam_step, add_lasso, lazy_adam_step, sgd_step
from .trainer import compile_trainer
from .units import bernoulli_units, group_units, hidden_units, logistic_units
