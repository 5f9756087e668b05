"""The coordinates in which an RBM or a network trains, where it has one-of-K groups."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._devices import place, to_host
from .._kernels.steps import Lasso
from .._rbm.basis import Basis, RowBasis
from .._rbm.layout import Layout
from .._rbm.parameters import RBMParameters
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._typing import Array
from .records import RBMSettings, TrainingSet

# The least radius at which the lasso's corner is rounded: about ten steps of Adam,
# which would jump to and fro across a sharper one.
_LEAST_RADIUS = 0.1
# The most weight decay that a lasso amounts to near zero. Above it, no weight would
# start to grow.
_MOST_DECAY = 0.04
# The weight decay on a linear unit's ramps. It keeps them near zero, so that the unit
# stays linear.
_FIRM_DECAY = 1.0
# The weight decay on a linear unit's levels, as a share of the lasso, where all the
# correlations between levels are chance. It falls with the square of chance's share.
_CHANCE_DECAY = 0.5
# That share is measured on at most this many of the commonest levels.
_MOST_LEVELS = 512
# The scale of the ramps in a whole table's visible biases. A weight that ties two
# numbers also widens both, and can grow only as fast as their biases undo that. A bin
# in a tail has too few rows to do so alone, so one step moves all the bins beyond it.
_VISIBLE_BIAS_RAMP = 3.0
# The scales of the line and of the ramps, for the label weights and the label biases.
_LABEL_WEIGHT_SCALES = 0.3, 0.02
_LABEL_BIAS_SCALES = 0.7, 0.4


def first_inverse_temperature(settings: RBMSettings) -> float:
    """The inverse temperature at the start. A generative model's must be 1."""
    return settings.inverse_temperature ** (1 - settings.objective.alpha)


def rbm_basis(settings: RBMSettings, data: TrainingSet) -> Basis | None:
    blocks = []
    dtype = settings.dtype
    n_hidden = settings.n_hidden
    layout = data.statistics.layout
    mean = data.statistics.mean
    if layout and layout.grouped.any():
        blocks.append((RowBasis.of(layout, mean, dtype), 0, n_hidden))
    if layout and settings.whole_table:
        ramp = np.where(layout.ordered, _VISIBLE_BIAS_RAMP * (layout.ramp > 0), 1.0)
        by_bin = RowBasis.of(replace(layout, ramp=ramp), mean, dtype)
        blocks.append((by_bin, len(mean) * n_hidden, 1))
    if grid := data.grid:
        boost = settings.inverse_temperature / first_inverse_temperature(settings)

        def over_bins(slope: float, roughness: float) -> RowBasis:
            layout = grid.layout(
                boost**0.5 * slope, boost * roughness, monotone=data.signs is not None
            )
            return RowBasis.of(layout, grid.shares, dtype)

        n_weights = (len(mean) + settings.n_classes + data.n_scores) * n_hidden
        blocks.append(
            (over_bins(*_LABEL_WEIGHT_SCALES), len(mean) * n_hidden, n_hidden)
        )
        blocks.append(
            (over_bins(*_LABEL_BIAS_SCALES), n_weights + len(mean) + n_hidden, 1)
        )
    return Basis(blocks) if blocks else None


def centre(parameters: RBMParameters, basis: Basis) -> None:
    """Bring the weights, in place, into the form that the basis gives them."""
    for rows, start, _ in basis.blocks:
        if start == parameters.n_weights:  # A group's biases may all shift alike.
            rows.centre(parameters.visible_bias[:, None], np.zeros(1))
        elif start < parameters.n_weights:
            weights = parameters.label_weights if start else parameters.weights
            rows.centre(weights, parameters.hidden_bias)


def input_basis(rows: Rows, mean: Array, dtype: DTypeLike) -> RowBasis | None:
    """The basis of a network's first layer, or None without one-of-K groups."""
    grouped = rows.layout and rows.layout.grouped.any()
    return RowBasis.of(rows.layout, mean, dtype) if rows.layout and grouped else None


def linear_units(settings: RBMSettings, rows: Rows) -> tuple[int, Array]:
    """How many hidden units are linear, and the weight decay on each coordinate."""
    if not (settings.n_linear and settings.group_lasso and (layout := rows.layout)):
        return 0, np.empty(0)
    on_levels = _CHANCE_DECAY * settings.group_lasso * _chance_share(rows, layout) ** 2
    return settings.n_linear, _FIRM_DECAY * layout.ramps + on_levels * ~layout.ordered


def _chance_share(rows: Rows, layout: Layout) -> float:
    """The share of the squared correlations between levels that chance explains."""
    variances = rows.statistics.variance * ~layout.ordered
    levels = np.argsort(-variances, kind="stable")[:_MOST_LEVELS]
    levels = levels[variances[levels] > 0]
    apart = layout.columns[levels, None] != layout.columns[levels]
    if not apart.any():
        return 0.0
    some = rows.subsample(_MOST_LEVELS).read()[:, levels]
    centred = (
        some.toarray() if sparse.issparse(some) else some
    ) - rows.statistics.mean[levels]
    scaled = (centred / np.sqrt(variances[levels])).astype(np.float32)
    squares = np.square(scaled.T @ scaled / len(scaled))[apart]
    return 1 / max(len(scaled) * float(squares.mean()), 1)


def group_lasso(
    strength: float,
    statistics: ColumnStatistics,
    parameters: RBMParameters,
    exempt: tuple[int, Array] = (0, np.empty(0)),
) -> Lasso | None:
    """The penalty on each column's weights.

    With labels it can switch a column off, and weighs the root of the column's units.
    A model of a whole table needs every column, but not in every hidden unit. There a
    coordinate that sets few rows apart costs little, so that a rare group is learned.
    ``exempt`` has a count of hidden units, and the decays that they have instead.
    """
    layout = statistics.layout
    radius = float(np.finfo(parameters.vector.dtype).eps)
    lasso = column_lasso(strength, statistics, parameters.weights, radius)
    if lasso is None or parameters.has_labels:
        return lasso
    like = parameters.vector
    n_exempt, decays = exempt
    lasso = lasso._replace(
        per_unit=True,
        n_exempt=n_exempt,
        exempt_decays=place(decays.astype(like.dtype), like),
    )
    if not layout:
        return lasso
    on = RowBasis.of(layout, statistics.mean, float).shares_moved()
    on = np.where(layout.centred, on, statistics.mean)
    return lasso._replace(
        variances=place((4 * on * (1 - on)).astype(like.dtype), like),
        radius=max(_LEAST_RADIUS, strength / _MOST_DECAY),
    )


def column_lasso(
    strength: float, statistics: ColumnStatistics, weights: Array, radius: float
) -> Lasso | None:
    """The penalty on the norm of each column's ``weights``, times its units' root."""
    if not strength:
        return None
    layout = statistics.layout
    sizes = (
        np.bincount(layout.columns) if layout else np.ones_like(statistics.mean, int)
    )
    variances = place(np.repeat(sizes, sizes).astype(weights.dtype), weights)
    bounds = np.append(0, sizes.cumsum())
    return Lasso(
        bounds, variances, strength, radius, False, weights.shape[1], 0, variances[:0]
    )


def constant_weights(statistics: ColumnStatistics, weights: Array) -> Array | None:
    """The places in ``weights`` of those that are to stay zero, if any are.

    They belong to columns that have not varied. Chains would give them weights that no
    row corrects, and another value would then sway a prediction.
    """
    layout = statistics.layout
    units = np.flatnonzero(
        (statistics.variance == 0) & ~(layout.grouped if layout else np.False_)
    )
    if len(units):
        units = units[~to_host(weights)[units].any(axis=1)]
    width = weights.shape[1]
    return np.add.outer(units * width, np.arange(width)).ravel() if len(units) else None
