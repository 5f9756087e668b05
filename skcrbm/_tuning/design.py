"""The features of a linear model, made from a table's units."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._devices import to_host
from .._encoding.codings.binned import interpolated
from .._kernels.elementary import slices
from .._rbm.basis import RowBasis
from .._rbm.layout import Layout
from .._rbm.parameters import Layer
from .._rows.matrices import is_far_from_zero
from .._rows.missing import fill_missing
from .._rows.ridge import Moments
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import choose_scaling
from .._typing import Array, Matrix

# A linear model reads this many inputs at most, since its time grows with their cube.
# Of a larger table it takes fewer knots, and the other units that vary most.
_MOST_INPUTS = 1024
# The kinds of coefficient. Those of one kind are expected to be of like sizes.
_LEVEL, _FLAG, _SLOPE, _RAMP = range(4)


@dataclass(frozen=True)
class Design:
    """A row's *inputs* are its units times ``to_inputs``, and as sparse as they are.

    Its *features* are those times ``to_features``: a level or a number as it is, and
    for a binned column two lines and a ramp for each bin. ``groups`` numbers the
    features that share a penalty, and ``kinds`` has each group's kind.
    """

    statistics: ColumnStatistics
    to_inputs: Matrix
    to_features: Matrix
    groups: Array
    kinds: Array

    @classmethod
    def of(cls, statistics: ColumnStatistics, left_out: Array) -> "Design | None":
        """The design without the units ``left_out``; None if no other varies."""
        layout = statistics.layout or Layout.of_columns(len(statistics.mean))
        scale = choose_scaling(
            statistics, "by_range", centering=True, standardise=True
        ).scale
        spread = np.where(left_out | layout.ordered, 0, statistics.variance / scale**2)
        binned = [
            np.arange(part.start, part.stop)
            for _, part in layout.groups()
            if layout.ordered[part.start]
            and not left_out[part.start]
            and statistics.variance[part].any()
        ][: _MOST_INPUTS // 2]
        n_varying = int(np.count_nonzero(spread))
        room = max(_MOST_INPUTS - n_varying, _MOST_INPUTS // 2)
        share = min(room / max(sum(map(len, binned)), 1), 1)
        blocks = [_of_knots(layout, statistics.mean, own, share) for own in binned]
        room = _MOST_INPUTS - sum(block.to_inputs.shape[1] for block in blocks)
        n_lone = min(n_varying, max(room, 0))
        if n_lone:
            # Rounding must not break ties, or sparse and dense rows would differ.
            lone = np.sort(
                np.argsort(-spread.astype(np.float32), kind="stable")[:n_lone]
            )
            blocks.append(_of_lone_units(layout, scale, lone))
        if not blocks:
            return None
        to_inputs = sparse.block_diag([block.to_inputs for block in blocks], "coo")
        units = np.concatenate([block.units for block in blocks])[to_inputs.row]
        starts = np.cumsum([0, *(len(block.kinds) for block in blocks)])
        return cls(
            statistics,
            sparse.csr_array(
                (to_inputs.data, (units, to_inputs.col)),
                (len(scale), to_inputs.shape[1]),
            ),
            sparse.csr_array(sparse.block_diag([b.to_features for b in blocks])),
            np.concatenate([b.groups + starts[k] for k, b in enumerate(blocks)]),
            np.concatenate([block.kinds for block in blocks]),
        )

    def moments(self, rows: Rows, targets: Array) -> Moments:
        """The sums for a regression of these ``targets`` on the rows' features."""
        n_inputs = self.to_inputs.shape[1]
        with_ones = np.column_stack([targets, np.ones(len(rows))])
        weighted = with_ones * rows.weights[:, None]
        xx = np.zeros((n_inputs, n_inputs))
        xy = np.zeros((n_inputs, weighted.shape[1]))
        for part in slices(len(rows), rows.block_length):
            inputs = self._inputs(rows[part])
            xy += inputs.T @ weighted[part]
            roots = np.sqrt(rows.weights[part])
            if sparse.issparse(inputs):
                inputs.data *= np.repeat(roots, np.diff(inputs.indptr))
                xx += (inputs.T.tocsr() @ inputs).toarray()
            else:
                inputs *= roots[:, None]
                xx += inputs.T @ inputs
        change = self.to_features.T
        xy = change @ xy
        *y, total = weighted.sum(axis=0)
        yy = (weighted * with_ones).sum(axis=0)[:-1]
        xx = change @ (change @ xx).T
        return Moments(total, xy[:, -1], np.array(y), xx, xy[:, :-1], yy)

    def predictions(self, rows: Rows, model: Layer) -> Array:
        """What a ``model`` of the features gives these rows."""
        weights = self.to_inputs @ (self.to_features @ model.weights)
        parts = slices(len(rows), rows.block_length)
        return np.vstack([self._units(rows[p]) @ weights for p in parts]) + model.bias

    def of_units(self, model: Layer, mean: Array) -> Layer:
        """The same model of the units. Each group's weights centre on the ``mean``."""
        statistics = self.statistics
        weights = self.to_inputs @ (self.to_features @ model.weights)
        bias = model.bias - self._origin @ weights
        if statistics.layout:
            RowBasis.of(statistics.layout, mean, float).centre(weights, bias)
        return Layer(weights, bias)

    @property
    def _origin(self) -> Array:
        """What is subtracted from the units that would lose digits in the products."""
        statistics = self.statistics
        far = is_far_from_zero(statistics.minimum, statistics.maximum)
        return far * statistics.mean

    def _units(self, rows: Rows) -> Matrix:
        """The units less their origin, with the mean for a missing value."""
        mean = self.statistics.mean
        X = fill_missing(
            to_host(rows.read()), lambda X: np.zeros_like(X) + mean, float, 1
        )
        origin = self._origin
        if not sparse.issparse(X):
            return X - origin
        if origin.any():
            X = X - sparse.csr_array(np.ones((len(rows), 1))) @ sparse.csr_array(
                [origin]
            )
        return X

    def _inputs(self, rows: Rows) -> Matrix:
        return self._units(rows) @ self.to_inputs


@dataclass(frozen=True)
class _Block:
    """The part of a ``Design`` that is made from these ``units``."""

    units: Array
    to_inputs: Matrix
    to_features: Matrix
    groups: Array
    kinds: Array


def _of_lone_units(layout: Layout, scale: Array, units: Array) -> _Block:
    """Levels share their column's penalty, and a standardised number has its own."""
    is_level = layout.grouped[units]
    owners = np.where(is_level, layout.columns[units], -1 - units)
    _, first, groups = np.unique(owners, return_index=True, return_inverse=True)
    is_flag = layout.kinds[units] == "bernoulli"
    kinds = np.select([is_level, is_flag], [_LEVEL, _FLAG], _SLOPE)[first]
    to_inputs = sparse.diags(1 / scale[units])
    return _Block(units, to_inputs, sparse.identity(len(units)), groups, kinds)


def _of_knots(layout: Layout, mean: Array, units: Array, share: float) -> _Block:
    """A binned column, on this ``share`` of its knots.

    The plain line keeps a difference of two columns exact, and the softly clipped one
    follows a skewed column.
    """
    n_knots = min(max(int(share * len(units)), 2), len(units))
    kept = np.linspace(0, len(units) - 1, n_knots).round().astype(int)
    values = layout.values[units] - layout.values[units[0]]
    to_inputs = interpolated(values, values[kept], np.eye(n_knots))
    shares = mean[units] @ to_inputs / mean[units].sum()
    ramps = np.tri(n_knots)[:, 1:] / math.sqrt(n_knots)
    features = np.column_stack([values[kept], layout.line[units[kept]], ramps])
    features -= shares @ features
    features[:, 0] /= np.sqrt(shares @ np.square(features[:, 0])) or 1
    groups = np.minimum(np.arange(n_knots + 1) // 2, 1)
    kinds = np.array([_SLOPE, _RAMP])[: groups.max() + 1]
    return _Block(units, sparse.coo_array(to_inputs), features, groups, kinds)
