"""The hidden states at which the chains of a whole table start."""

import math

import numpy as np

from .._inference.by_row import hidden_means
from .._kernels.random import Generator
from .._rbm.fitted import FittedRBM
from .._rows.rows import Rows
from .._typing import Array

# The codes that a model keeps. A cluster with one row in a thousand then has four.
_N_CODES = 4096
# The rows that are blended into each code, so that it gives none of them away.
_NEIGHBOURS = 8


def training_codes(
    model: FittedRBM, rows: Rows, earlier: Array | None, n_seen: int, rng: Generator
) -> Array:
    """Hidden states like those of training rows, packed into bits and shuffled.

    Rows are drawn by weight. A state is drawn from the mean of a row's and its nearest
    neighbours' hidden means, so that it keeps the row's cluster but not the row.
    In a stream, these rows replace their share of the ``earlier`` codes, which is
    their share of the ``n_seen`` rows so far.
    """
    share = 1 if earlier is None else min(len(rows) / n_seen, 1)
    n_new = math.ceil(_N_CODES * share)
    # Evenly spaced draws keep each row's share better than independent ones would.
    places = (np.arange(n_new) + rng.uniform(np.empty(1))) / n_new * rows.weights.sum()
    drawn = rows.weights.cumsum()[:-1].searchsorted(places)
    chosen, repeats = np.unique(drawn, return_counts=True)
    means = hidden_means(model, rows[chosen].read())
    means = _with_neighbours(means.astype(np.float32)).repeat(repeats, axis=0)
    codes = np.packbits(rng.uniform(means) < means, axis=1)
    if earlier is not None:
        codes = np.vstack([codes, earlier[n_new:]])
    return codes[rng.permutation(len(codes))]


def _with_neighbours(points: Array) -> Array:
    """The mean of each point and its nearest others."""
    from sklearn.neighbors import kneighbors_graph  # It is slow to import.

    count = min(_NEIGHBOURS, len(points))
    graph = kneighbors_graph(points, count, include_self=True)
    return (graph @ points / count).astype(points.dtype)
