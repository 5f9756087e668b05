"""Many steps of persistent contrastive divergence in one call, for thin batches.

Its array twin is the epoch loop's own way, batch by batch.
"""

from ..._typing import CSR, Array
from .jit import helper, jit
from .rows import row_products
from .signals import centre_signal
from .sparse import (
    add_sparse_projection,
    add_weighted_rows,
    compress_loops,
    transpose_loops,
)
from .steps import factored_sgd_loops, sgd_step
from .units import bernoulli_loops, logistic_units


@jit
def persistent_steps(
    rows: tuple[CSR, Array, Array],
    units: tuple[Array, Array, float],
    parameters: tuple[Array, Array, Array, Array, Array],
    rates: tuple[float, float, float],
    chains: Array,
    noise: Array,
    buffers: tuple[Array, Array, Array, Array, Array, CSR, CSR],
) -> None:
    """SGD on a binary RBM with uncentred rows. ``_training/runs.py`` names the rest."""
    (data, indices, indptr), weights, ones = rows
    low, gap, hidden_centre = units
    W, biases, W_velocity, velocity, gradient = parameters
    visible, signal, signed, centres, row, stacked, turned = buffers
    size, n_visible, n_hidden, real = len(chains), len(W), W.shape[1], W.dtype.type
    values, columns, ends = stacked
    for first in range(0, len(weights), size):
        draws = noise[first * (n_visible + n_hidden) :]
        for i in range(size):
            for j in range(n_hidden):
                signal[i, j] = chains[i, j] - real(hidden_centre)
        row_products(signal[:size], W, visible)
        uniform = draws[: visible.size].reshape(visible.shape)
        bernoulli_loops(visible, biases[:n_visible], low, gap, uniform)
        _copy_rows((data, indices, indptr[first : first + size + 1]), stacked)
        compress_loops(visible, low, ones, (values, columns, ends[size:]))

        for i in range(2 * size):
            for j in range(n_hidden):
                signal[i, j] = 0
        add_sparse_projection(stacked, W, signal)
        logistic_units(signal, biases[n_visible:])
        uniform = draws[visible.size : visible.size + chains.size].reshape(chains.shape)
        total = real(0)
        for i in range(size):
            signed[i] = -weights[first + i] / real(size)
            total -= signed[i]
            for j in range(n_hidden):
                chains[i, j] = uniform[i, j] < signal[size + i, j]
        for i in range(2 * size):
            signed[i] = signed[i] if i < size else total / real(size)
            centres[i] = real(hidden_centre) * signed[i]
            for j in range(n_hidden):
                signal[i, j] *= signed[i]

        for i in range(n_visible):
            gradient[i] = 0
        add_weighted_rows(stacked, signed, gradient[:n_visible])
        centre_signal(signal, centres, gradient[n_visible:])
        transpose_loops(stacked, turned)
        factors = (turned[0], turned[1], turned[2][:-1]), low, signal, signal[0]
        factored_sgd_loops(W, factors, W_velocity, rates, row)
        sgd_step(biases, gradient, velocity, rates[0], rates[1], 0.0, 0)


@helper
def _copy_rows(X: CSR, out: CSR) -> None:
    (data, indices, indptr), (values, columns, ends) = X, out
    for i in range(len(indptr)):
        ends[i] = indptr[i] - indptr[0]
    for entry in range(indptr[-1] - indptr[0]):
        values[entry], columns[entry] = (
            data[indptr[0] + entry],
            indices[indptr[0] + entry],
        )
