"""Moving an earlier model to the states and bins that new rows call for."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import expit

from .._encoding.codings.binned import interpolated
from .._encoding.encoding import Encoding
from .._kernels.random import TrainingNoise
from .._kernels.steps import squares_share
from .._rbm.distribution import Grid
from .._rbm.parameters import RBMParameters
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import choose_scaling
from .._training.records import Checkpoint, TrainingState
from .._training.rescaling import base_log_odds
from .._typing import Array
from . import auto

# New bins or levels show that the rows have changed, so the solver then counts as this
# many steps old: enough for the average to hide single batches, and few enough for it
# to follow a drift. A younger solver starts anew, free of an odd first batch's moments.
_REMEMBERED_STEPS = 30


def taken_over(
    unscaled: RBMParameters, chains: Array, seed: int, dtype: DTypeLike
) -> Checkpoint:
    """A binary RBM trained elsewhere, whose hidden ``chains`` stand in for its rows."""
    n_visible = unscaled.shape[0]
    if not np.isfinite(unscaled.vector).all():
        raise ValueError("rbm has weights that are not finite: its training diverged.")
    mean = expit(chains @ unscaled.weights.T + unscaled.visible_bias).mean(0)
    zero = np.zeros(n_visible)
    one = np.ones(n_visible)
    statistics = ColumnStatistics(0, 0.0, 0, one, mean, mean * (1 - mean), zero, one)
    scaling = choose_scaling(
        statistics, "bernoulli", centering=False, standardise=False
    )
    moments = np.zeros((0, 0), dtype)
    rng = TrainingNoise(seed)
    state = TrainingState(scaling, statistics, 0, moments, 0, None, None, rng.state)
    return Checkpoint.of(unscaled, state, auto.FEATURES.mean_field_steps)


def with_new_states(earlier: Checkpoint, old: Encoding, new: Encoding) -> Checkpoint:
    """The same model, in which the states that ``new`` adds have not yet been seen."""
    sources = new.sources(old)
    if np.array_equal(sources, np.arange(old.bounds[-1])):
        return earlier
    state = earlier.state
    layout = new.layout()

    def widened(record: Any, **of_new_units: Any) -> Any:
        by_unit = {
            name: np.where(sources < 0, value, getattr(record, name)[sources])
            for name, value in of_new_units.items()
        }
        return replace(record, **by_unit)

    kinds = np.where(layout.grouped, "one_of_k", "bernoulli")
    units = {"visible_units": kinds, "offset": 0, "span": 1}
    scaling = replace(
        widened(state.scaling, centre=0, scale=1, **units), columns=layout.columns
    )
    statistics = widened(
        state.statistics, observed=1, mean=0, variance=0, minimum=0, maximum=0
    )
    for coding, part in zip(new.codings, new.parts, strict=True):
        # Its rows were in states that are gone.
        if layout.grouped[part.start] and not math.isclose(
            statistics.mean[part].sum(), 1, rel_tol=1e-3
        ):
            statistics.mean[part] = coding.mean
    move = partial(_moved, by_unit=partial(new.inherited, old))
    before = earlier.model.parameters.astype(float)
    before.visible_bias -= base_log_odds(state.scaling, state.statistics.mean)
    after = move(before)
    after.visible_bias += base_log_odds(scaling, statistics.mean)
    model = widened(
        earlier.model, visible_variance=1, mean=0, variance=0, observed=True, **units
    )
    if (reliability := model.reliability) is not None:
        reliability = reliability[old.bounds[:-1]][layout.columns]
    return Checkpoint(
        replace(
            model, parameters=after, columns=layout.columns, reliability=reliability
        ),
        replace(_moved_state(earlier, move), scaling=scaling, statistics=statistics),
    )


def with_new_grid(earlier: Checkpoint, old: Grid, new: Grid) -> Checkpoint:
    """Move a regressor to new bins, with about the same predictive density."""
    if np.array_equal(old.edges, new.edges):
        return earlier
    move = partial(_moved, by_class=partial(interpolated, new.knots, old.knots))
    before = earlier.model.parameters.astype(float)
    inverse_temperature = np.exp(before.log_inverse_temperature.sum())
    before.label_bias -= np.log(old.shares) / inverse_temperature
    after = move(before)
    # The bins beyond the old range have the weights of its last bin, and so share that
    # bin's probability. With more, they would pull the rows near that end outwards.
    shares = new.shares
    sources = old.bins_of(new.knots)
    for end in 0, len(old.counts) - 1:
        own = sources == end
        shares[own] /= max(shares[own].sum() / old.shares[end], 1)
    after.label_bias += np.log(shares) / inverse_temperature
    return Checkpoint(
        replace(earlier.model, parameters=after), _moved_state(earlier, move)
    )


def _moved(
    old: RBMParameters,
    by_unit: Callable[[Array], Array] = np.asarray,
    by_class: Callable[[Array], Array] = np.asarray,
) -> RBMParameters:
    """Map the rows that belong to the visible units, and those of the classes."""
    weights = by_unit(old.weights)
    label_weights = by_class(old.label_weights)
    shape = len(weights), old.shape[1], len(label_weights)
    new = RBMParameters(
        *shape, old.vector.dtype, old.has_variances, has_temperature=old.has_temperature
    )
    new.weights[:] = weights
    new.label_weights[:] = label_weights
    new.visible_bias[:] = by_unit(old.visible_bias[:, None])[:, 0]
    new.hidden_bias[:] = old.hidden_bias
    new.label_bias[:] = by_class(old.label_bias[:, None])[:, 0]
    new.log_inverse_temperature[:] = old.log_inverse_temperature
    if old.has_variances:
        new.log_variance[:] = by_unit(old.log_variance[:, None])[:, 0]
    return new


def _moved_state(
    earlier: Checkpoint, move: Callable[[RBMParameters], RBMParameters]
) -> TrainingState:
    """Move the solver's state as the model is moved.

    A fresh solver would jolt every weight by a full step, and start the average anew.
    """
    state = earlier.state
    if state.n_steps < _REMEMBERED_STEPS or not len(state.moments):
        return without_momentum(state)

    def moved(vector: Array) -> Array:
        return move(earlier.model.parameters.with_vector(vector)).vector

    lead = None if state.lead is None else moved(state.lead)
    moments = np.array(list(map(moved, state.moments)))
    moments[1:] *= squares_share(_REMEMBERED_STEPS) / squares_share(state.n_steps)
    return replace(state, moments=moments, n_steps=_REMEMBERED_STEPS, lead=lead)


def without_momentum(state: TrainingState) -> TrainingState:
    return replace(state, moments=state.moments[:0, :0], lead=None)
