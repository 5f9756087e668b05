"""An RBM whose visible units are all one-of-K groups."""

from dataclasses import replace

from .._kernels.elementary import group_totals
from .._kernels.products import Inputs, to_dense
from .._typing import Array
from .energy import RBM, hidden_pre_activation, resting_field
from .missing import fill
from .units.one_of_k import OneOfKUnits, log_posterior_of

#: What is subtracted from the bias of a state that is ruled out. Infinity would give
#: NaNs.
RULED_OUT = 1000.0


def groups_of(rbm: RBM) -> OneOfKUnits:
    (units,) = rbm.visible.parts
    assert isinstance(units, OneOfKUnits)
    return units


def without_states(rbm: RBM, ruled_out: Array) -> RBM:
    """Return a copy in which no missing cell can take the states ``ruled_out``."""
    assert rbm.mean_field
    parameters = rbm.parameters.astype(rbm.parameters.vector.dtype)
    units = groups_of(rbm)
    parameters.visible_bias -= RULED_OUT * ruled_out
    shares = (rbm.mean_field.start - units.low + 1e-12) * ~ruled_out
    start = (units.low + shares / group_totals(shares, units.bounds)).astype(
        units.low.dtype
    )
    return replace(
        rbm, parameters=parameters, mean_field=replace(rbm.mean_field, start=start)
    )


def log_conditionals(rbm: RBM, rows: Inputs, column: int | None = None) -> Array:
    """log p(state | the row's other cells), for each state of one ``column`` or of all.

    It is exact if those cells are observed. Missing ones are set to their inferred
    means.
    """
    units = groups_of(rbm)
    filled = fill(rbm, rows)
    rest = rbm.hidden, hidden_pre_activation(rbm, filled)
    shares = to_dense(filled) - units.low
    arguments = shares, resting_field(rbm), rbm.parameters.weights.T, rest
    if column is None:
        return units.log_posteriors(*arguments)
    return log_posterior_of(slice(*units.bounds[column : column + 2]), *arguments)
