"""What a fitted RBM makes of each of the user's rows. A label of -1 is none."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._devices import on_device
from .._kernels.products import Inputs, to_dense
from .._kernels.random import Generator
from .._rbm.energy import RBM, hidden_activation
from .._rbm.fitted import FittedRBM
from .._rbm.missing import (
    draw_missing,
    fill,
    observed_free_energy,
    reconstruction_error,
)
from .._rbm.pseudo_likelihood import pseudo_log_likelihood
from .._rbm.sampling import visible_state
from .._rbm.scaling import RBMScaling
from .._rows.matrices import derive, finite_as, map_rows, output_dtype, quiet_overflow
from .._rows.missing import fill_missing, has_missing
from .._typing import Array, Matrix

#: The Gibbs steps that draw missing values. Few are needed, since most of the row is
#: clamped.
IMPUTING_STEPS = 20
#: Takes the model, its scaling, some scaled rows and their place in X.
RowFunction: TypeAlias = Callable[[RBM, RBMScaling, Inputs, slice], Array]


class Compressing(Protocol):
    """A map from the user's numbers to a model's units, and back."""

    def apply(self, data: Matrix) -> Matrix: ...

    def expanded(self, X: Matrix) -> Matrix: ...

    def within_range(self, units: Array) -> Array: ...


def row_mapper(
    model: FittedRBM,
    function: RowFunction,
    X: Matrix,
    dtype: Any = None,
    *,
    dense: bool = False,
) -> Callable[[Matrix], Array]:
    """What applies ``function`` to X, or to some of its rows.

    ``dense`` says that ``function`` forms whole rows even from sparse ones.
    """
    dtype = output_dtype(X) if dtype is None else dtype
    rbm, scaling = model.scaled(dtype, X)
    if (on_device(X) or sparse.issparse(X)) and has_missing(X):
        dense = True
    elif on_device(X):  # Mean field would not ask, but run on every row.
        rbm = replace(rbm, mean_field=None)
    width = max(rbm.parameters.shape[0 if dense else 1 :])
    return lambda rows: map_rows(
        partial(function, rbm, scaling), rows, scaling, dtype, width
    )


def _after_filling(function: Callable[[RBM, Inputs], Array]) -> RowFunction:
    return lambda rbm, _, inputs, __: function(rbm, fill(rbm, inputs))


def hidden_means(model: FittedRBM, X: Matrix) -> Array:
    return row_mapper(model, _after_filling(hidden_activation), X)(X)


def inputs_above(model: FittedRBM, X: Matrix, dtype: DTypeLike) -> Matrix:
    """The hidden means for the next layer of a stack; lazy if they are large."""
    means = row_mapper(model, _after_filling(hidden_activation), X, dtype)
    return derive(means, X, model.parameters.shape[1], dtype)


def pseudo_log_likelihoods(model: FittedRBM, X: Matrix) -> Array:
    def of_chunk(rbm: RBM, scaling: RBMScaling, inputs: Inputs, _: slice) -> Array:
        return pseudo_log_likelihood(rbm, inputs, scaling.log_scale)

    return row_mapper(model, of_chunk, X, dense=True)(X)


def reconstruction_errors(model: FittedRBM, X: Matrix) -> Array:
    def error(rbm: RBM, scaling: RBMScaling, inputs: Inputs, _: slice) -> Array:
        return reconstruction_error(rbm, inputs, scaling.scale)

    return row_mapper(model, error, X, dense=True)(X)


def free_energies(
    model: FittedRBM, X: Matrix, labels: Array | None, dtype: Any = None
) -> Array:
    def energy(rbm: RBM, scaling: RBMScaling, inputs: Inputs, part: slice) -> Array:
        known = None if labels is None else labels[part]
        return observed_free_energy(rbm, inputs, known, scaling.log_scale)

    return row_mapper(model, energy, X, dtype)(X)


def has_values_between_states(model: FittedRBM, X: Matrix) -> bool:
    def found(rbm: RBM, _: RBMScaling, inputs: Inputs, __: slice) -> Array:
        return rbm.visible.is_between_states(to_dense(inputs)).sum(axis=1)

    return bool(row_mapper(model, found, X, np.float64, dense=True)(X).any())


def imputed(
    model: FittedRBM,
    X: Matrix,
    compression: Compressing | None = None,
    rng: Generator | None = None,
) -> Matrix:
    """X itself, or a copy with nothing missing; a column never observed gets 0.

    Its new values are means, or with ``rng`` draws. Given the model's
    ``compression``, X and the new values are uncompressed, and those keep within the
    training range.
    """
    if not has_missing(X):
        return X
    dtype = output_dtype(X)
    rbm, scaling = model.scaled(dtype, X)

    def infer(rows: Array) -> Array:
        with quiet_overflow():
            units = compression.apply(rows) if compression else rows
            filled = to_dense(fill(rbm, scaling.transform(units, dtype)))
            if rng:
                filled = draw_missing(
                    rbm, filled, np.isnan(rows), None, IMPUTING_STEPS, rng, True
                )
            values = scaling.inverse_transform(filled, drawn=rng is not None)
        if compression:
            values = compression.within_range(compression.expanded(values))
        return finite_as(values, dtype) * model.observed

    return fill_missing(X, infer, dtype, max(rbm.parameters.shape))


def visible_given(
    model: FittedRBM, hidden: Array, rng: Generator | None = None
) -> Array:
    """A draw from p(x | h), or without ``rng`` its mean."""
    rbm, scaling = model.scaled(hidden.dtype, hidden)
    visible = visible_state(rbm, hidden, rng)
    return scaling.inverse_transform(visible, drawn=rng is not None)
