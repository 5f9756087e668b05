"""Moving an earlier model to the states and bins that new rows call for."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import expit

from .._encoding.codings.binned import interpolated
from .._encoding.encoding import Encoding
from .._kernels.random import TrainingNoise
from .._rbm.distribution import Grid
from .._rbm.parameters import RBMParameters
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import choose_scaling
from .._training.records import Checkpoint, TrainingState
from .._training.rescaling import base_log_odds
from .._typing import Array
from . import auto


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
    state = earlier.state
    layout = new.layout()
    if np.array_equal(sources, np.arange(old.bounds[-1])):
        return earlier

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
    before = earlier.model.parameters
    after = _resized(before, len(sources), before.shape[2])
    after.weights[:] = new.inherited(old, before.weights)
    excess = before.visible_bias - base_log_odds(state.scaling, state.statistics.mean)
    after.visible_bias[:] = new.inherited(old, excess[:, None])[:, 0]
    after.visible_bias += base_log_odds(scaling, statistics.mean)
    after.label_weights[:] = before.label_weights
    after.label_bias[:] = before.label_bias
    model = widened(
        earlier.model, visible_variance=1, mean=0, variance=0, observed=True, **units
    )
    if (reliability := model.reliability) is not None:
        reliability = reliability[old.bounds[:-1]][layout.columns]
    return Checkpoint(
        replace(
            model, parameters=after, columns=layout.columns, reliability=reliability
        ),
        replace(without_momentum(state), scaling=scaling, statistics=statistics),
    )


def with_new_grid(earlier: Checkpoint, old: Grid, new: Grid) -> Checkpoint:
    """Move a regressor to new bins, with about the same predictive density."""
    if np.array_equal(old.edges, new.edges):
        return earlier
    before = earlier.model.parameters
    after = _resized(before, before.shape[0], len(new.counts))
    after.weights[:] = before.weights
    after.visible_bias[:] = before.visible_bias
    after.label_weights[:] = interpolated(new.knots, old.knots, before.label_weights)
    inverse_temperature = np.exp(before.log_inverse_temperature.sum())
    excess = before.label_bias - np.log(old.shares) / inverse_temperature
    after.label_bias[:] = np.interp(new.knots, old.knots, excess)
    after.label_bias += np.log(new.shares) / inverse_temperature
    return Checkpoint(
        replace(earlier.model, parameters=after), without_momentum(earlier.state)
    )


def _resized(old: RBMParameters, n_visible: int, n_classes: int) -> RBMParameters:
    """Parameters of a new size, with the old hidden biases and inverse temperature."""
    new = RBMParameters(
        n_visible, old.shape[1], n_classes, float, has_temperature=old.has_temperature
    )
    new.hidden_bias[:] = old.hidden_bias
    new.log_inverse_temperature[:] = old.log_inverse_temperature
    return new


def without_momentum(state: TrainingState) -> TrainingState:
    return replace(state, moments=state.moments[:0, :0], lead=None)
