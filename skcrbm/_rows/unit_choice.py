"""The units and scales that column statistics call for."""

from dataclasses import dataclass

import numpy as np

from .._checks import Parameters
from .._rbm.basis import RowBasis
from .._rbm.scaling import RBMScaling
from .._rbm.units.layers import HIDDEN_KINDS
from .._typing import Array
from .statistics import ColumnStatistics, full_range

# Shares of the variance that a two-valued column of the same mean has. Handwriting
# reaches 0.75, photographs 0.5, and an even spread over [0, 1] a third.
_TWO_VALUED = 0.99
_PIXEL_LIKE = 0.4


@dataclass(frozen=True)
class UnitChoice:
    """The rule for the visible units, and the kind of the hidden ones."""

    rule: str
    hidden: str = "bernoulli"

    @classmethod
    def of(cls, parameters: Parameters, *, has_missing: bool) -> "UnitChoice":
        if "visible_units" in parameters:
            rule = parameters.option("visible_units", ("auto", "bernoulli", "gaussian"))
            # To infer a grey column its unit must fit it; to classify, any will do.
            automatic = "by_shape" if has_missing else "by_range"
            return cls(automatic if rule == "auto" else rule)
        if "gaussian" not in parameters:
            return cls("bernoulli")
        rules = {"visible": "gaussian", "hidden": "bernoulli", "auto": "by_shape"}
        if parameters.option("gaussian", rules) != "hidden":
            return cls(rules[parameters["gaussian"]])
        if parameters["sparsity_target"] is not None:
            raise ValueError("sparsity_target has no meaning with gaussian='hidden'.")
        return cls("bernoulli", "gaussian")

    @property
    def binary_visible(self) -> bool:
        return self.rule == "bernoulli"

    @property
    def binary_hidden(self) -> bool:
        return HIDDEN_KINDS[self.hidden].binary


def gaussian_columns(statistics: ColumnStatistics, rule: str) -> Array:
    """A mask of the columns that get Gaussian units.

    The rules "gaussian" and "bernoulli" take all columns and none.
    "by_range" takes the columns that leave [0, 1]. "by_shape" also takes the grey ones
    within it, unless together they keep near its ends, as pixels do.
    """
    within = statistics.within_unit_range
    free = _kinds(statistics) == ""
    if rule in ("gaussian", "bernoulli"):
        return free & (rule == "gaussian")
    if rule == "by_range":
        return free & ~within
    variance = statistics.variance
    most = statistics.mean * (1 - statistics.mean)
    grey = free & within & (variance < _TWO_VALUED * most)
    spread_out = variance[grey].sum() < _PIXEL_LIKE * most[grey].sum()
    return (free & ~within) | (grey & spread_out)


def flags(statistics: ColumnStatistics) -> Array:
    """A mask of an encoded table's two-valued units.

    They are scaled as an even flag is. Like a level, a rare one would overfit at once
    if it were standardised.
    """
    return _kinds(statistics) == "bernoulli"


def _kinds(statistics: ColumnStatistics) -> Array:
    """The kind of each unit where an encoding has fixed it, and else ""."""
    layout = statistics.layout
    return layout.kinds if layout else np.full(len(statistics.mean), "")


def choose_scaling(
    statistics: ColumnStatistics, rule: str, *, centering: bool, standardise: bool
) -> RBMScaling:
    """Pick each column's unit by ``rule``, and the centre and scale in which it trains.

    Gaussian columns are always standardised. Bernoulli ones are centred on request,
    and if ``standardise`` says so then scaled like the Gaussian ones too. One-of-K
    groups stay as they are: their basis centres them.
    """
    minimum = statistics.minimum
    maximum = statistics.maximum
    mean = statistics.mean
    within = statistics.within_unit_range
    gaussian = gaussian_columns(statistics, rule)
    # A column that has not varied yet is expected to vary on the scale of its value.
    varies = statistics.variance > 0
    fallback = np.maximum(np.abs(mean), 1)
    mapped = ~gaussian & ~within
    offset = np.where(mapped, minimum, 0.0)
    span = np.where(mapped, np.where(varies, maximum - minimum, fallback), 1.0)
    # A measurement that happens to lie in [0, 1] shares no unit with the others there.
    measured = gaussian & gaussian_columns(statistics, "by_shape")
    grouped = _kinds(statistics) == "one_of_k"
    spread = _spread(statistics, within & ~measured, grouped)
    spread = np.where(varies, spread, np.where(gaussian, fallback, span))
    spread = np.where(flags(statistics), span / 2, spread)
    centred = centering & ~grouped
    layout = statistics.layout
    discrete = np.where(grouped, "one_of_k", "bernoulli")
    return RBMScaling(
        centre=np.where(gaussian | centred, mean, offset),
        scale=np.where(gaussian | (centred & standardise), spread, span),
        visible_units=np.where(gaussian, "gaussian", discrete),
        columns=layout.columns if layout else np.arange(len(mean)),
        offset=offset,
        span=span,
    )


def _spread(statistics: ColumnStatistics, proportions: Array, grouped: Array) -> Array:
    """Standard deviations, with a common floor for the columns that share a unit.

    Without it a pixel that is hardly ever lit, or a rare word, would outweigh the rest.
    """
    alike = full_range(statistics.minimum, statistics.maximum)
    mostly_alike = 2 * (alike & ~grouped).sum() > (~grouped).sum()
    shared = ~grouped & (proportions | mostly_alike)
    floor = statistics.variance[shared].mean() if shared.any() else 0.0
    return np.sqrt(np.maximum(statistics.variance, floor * shared))


def total_variance(statistics: ColumnStatistics) -> float:
    """The total variance of the scaled units, which scales a step's effect."""
    if not statistics.layout:
        return len(statistics.mean)
    total = RowBasis.of(statistics.layout, statistics.mean, float).total_variance()
    spans = np.square(statistics.maximum - statistics.minimum)
    # The basis counts a flag as 1, which only an even one has.
    shortfall = 1 - 4 * statistics.variance / np.where(spans > 0, spans, 1)
    return max(total - float(shortfall @ flags(statistics)), 1.0)
