"""The pseudo-log-likelihood of a plain RBM.

Each unit contributes log p(z_i | the rest), for a Gaussian unit a density. A *grey*
value, a fraction t of the way from low to high, contributes t log p(high | the rest) +
(1 - t) log p(low | the rest). A missing value contributes nothing, and is set to
its inferred mean for the other units' terms.
"""

from .._kernels.arrays import direct_gains
from .._kernels.elementary import pick
from .._kernels.products import Inputs, to_dense
from .._typing import Array
from .energy import RBM, hidden_pre_activation, resting_field
from .missing import fill, missing_mask
from .units.bernoulli import exact_share, log_probability


def pseudo_log_likelihood(rbm: RBM, inputs: Inputs, log_scale: Array) -> Array:
    """The exact sum over all units for each row, with densities in the user's units."""
    missing = missing_mask(rbm, inputs)
    inputs = fill(rbm, inputs)
    own = resting_field(rbm), rbm.parameters.variance, rbm.parameters.weights.T
    rest = rbm.hidden, hidden_pre_activation(rbm, inputs)
    terms = rbm.visible.log_conditional(to_dense(inputs), *own, rest=rest)
    terms -= log_scale
    return (terms if missing is None else terms * ~missing).sum(axis=1)


def pseudo_log_likelihood_term(rbm: RBM, inputs: Inputs, columns: Array) -> Array:
    """For each row i, only the term of unit ``columns[i]``. All units are Bernoulli."""
    low = rbm.visible.low[columns]
    gap = rbm.visible.gap[columns]
    state = exact_share((pick(to_dense(inputs), columns) - low) / gap)
    shifts = rbm.parameters.weights[columns] * gap[:, None]
    pre_activation_if_low = hidden_pre_activation(rbm, inputs) - state[:, None] * shifts
    logits = direct_gains(pre_activation_if_low, shifts).sum(axis=1)
    return log_probability(state, logits + resting_field(rbm)[columns] * gap)
