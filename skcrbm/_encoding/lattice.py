"""The even steps on which a column's values lie, such as halves, hours or midnights."""

import numpy as np

from .._typing import Array


def learn_lattice(values: Array, step: float, content: str) -> tuple[float, Array]:
    """The widest spacing of sorted values, which are multiples of ``step``, or else 0.

    The second result has two rows: where each stretch of the lattice begins, and its
    first point. Only daily times have several, between the changes of the clocks.
    """
    origins = np.array([[-np.inf], values[:1]])
    if not step or np.ptp(values) / step > 1 / np.finfo(float).eps:
        return 0.0, origins
    day = 86_400
    times = values % day
    if content == "datetime" and np.ptp(np.unique(times)) in (3600, day - 3600):
        changes = np.flatnonzero(np.diff(times))
        # Clocks change twice a year, where two times of day would alternate more often.
        is_seasonal = len(changes) <= 1 + np.ptp(values) / (100 * day)
        if len(np.unique(times)) == 2 and is_seasonal:
            # The days between these two had either time, so they go to the later one.
            starts = values[changes] + day / 2
            return day, np.hstack([origins, [starts, values[changes + 1]]])
    multiples = np.round((values - values[0]) / step).astype(np.int64)
    return float(np.gcd.reduce(multiples) * step), origins


def on_lattice(values: Array, spacing: float, origins: Array) -> Array:
    """The nearest points of the lattice."""
    if not spacing:
        return values
    stretches = origins[0].searchsorted(values, "right") - 1
    own = origins[1, stretches]
    values = np.where(stretches > 0, np.maximum(values, own), values)
    return own + spacing * np.round((values - own) / spacing)
