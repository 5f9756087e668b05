"""Many discriminative Adam steps in one call, where Python would outweigh each.

Its array twin is the epoch loop's own way, batch by batch.
"""

import math

from ..._typing import CSR, Array
from .gains import LOG_RANGE, posterior_loops
from .groups import contract_loops, expand_loops
from .jit import helper, jit, odds
from .sparse import add_sparse_projection, drop_entries, transpose_loops
from .steps import adam_step
from .vectors import prefer_wide_vectors


@jit
def discriminative_steps(
    rows: tuple[CSR, Array, Array, Array],
    dropout: tuple[float, Array, Array, Array, Array],
    vectors: tuple[Array, Array, Array, Array, Array],
    basis: tuple[Array, Array, Array],
    adam: tuple[float, float, float, float, float, int],
    scratch: tuple[Array, Array, Array, Array, Array, Array, float],
    turned: CSR,
    n_steps: int,
) -> float:
    """Gives the sum of the rows' losses. ``_training/runs.py`` names the arguments."""
    (data, indices, indptr), shift, labels, weights = rows
    vector, coordinates, gradient, first, second = vectors
    drive, signal, growth, shares, by_unit, by_class, negligible = scratch
    learning_rate, momentum, memory, epsilon, decay, n_sharpness = adam
    rate, zero, columns, noise, by_column = dropout
    (size, n_hidden), n_classes, n_visible = drive.shape, len(growth), len(shift)
    W, U, c, d, sharpness = _parts(vector, n_visible, n_hidden, n_classes, n_sharpness)
    dW, dU, dc, dd, by_sharpness = _parts(
        gradient, n_visible, n_hidden, n_classes, n_sharpness
    )
    real, total = vector.dtype.type, 0.0
    for start in range(0, len(labels), size):
        n_rows = min(size, len(labels) - start)
        batch = data, indices, indptr[start : start + n_rows + 1]
        if rate:
            for i in range(n_visible):
                by_column[i] = noise[n_rows + columns[i]]
            drop_entries(batch, shift, zero, noise[:n_rows], by_column, rate)
            noise = noise[n_rows + n_visible :]
        for j in range(n_hidden):
            dc[j] = c[j]
        for i in range(n_visible):
            if shift[i]:
                _add(dc, -shift[i], W[i])
        for i in range(n_rows):
            shares[i] = weights[start + i] / real(n_rows)
            for j in range(n_hidden):
                drive[i, j] = dc[j]
        add_sparse_projection(batch, W, drive)
        run = int(LOG_RANGE / _exponentiate(U, growth))
        total += n_rows * posterior_loops(
            run, negligible, by_unit, by_class, drive[:n_rows], growth, d,
            labels[start : start + n_rows], shares, 1.0, signal, dU, dd, sharpness,
            by_sharpness,
        )  # fmt: skip
        for j in range(n_hidden):
            dc[j] = 0
        for i in range(n_rows):
            _add(dc, real(1), signal[i])
        for i in range(n_visible):
            for j in range(n_hidden):
                dW[i, j] = -shift[i] * dc[j]
        transpose_loops(batch, turned)
        add_sparse_projection((turned[0], turned[1], turned[2][:-1]), signal, dW)
        n_steps += 1
        mean = (1 - momentum**n_steps) / (1 - momentum)
        spread = math.sqrt((1 - memory**n_steps) / (1 - memory))
        _change_basis(gradient, gradient, basis, by_unit, False)
        adam_step(
            coordinates, gradient, first, second, learning_rate * spread / mean,
            momentum, memory, epsilon * spread, decay, W.size + U.size,
        )  # fmt: skip
        if len(basis[0]):
            for i in range(len(vector)):
                vector[i] = coordinates[i]
        _change_basis(coordinates, vector, basis, by_unit, True)
    return total


@helper
def _parts(
    vector: Array, n_visible: int, n_hidden: int, n_classes: int, n_sharpness: int
) -> tuple[Array, Array, Array, Array, Array]:
    """As ``RBMParameters`` has them, less the visible biases."""
    weights = vector[: (n_visible + n_classes) * n_hidden].reshape((-1, n_hidden))
    biases = vector[weights.size + n_visible :]
    labels, rest = (
        biases[n_hidden : n_hidden + n_classes],
        biases[n_hidden + n_classes :],
    )
    return (
        weights[:n_visible],
        weights[n_visible:],
        biases[:n_hidden],
        labels,
        rest[:n_sharpness],
    )


@helper
def _add(out: Array, factor: float, values: Array) -> None:
    prefer_wide_vectors()
    for j in range(len(out)):
        out[j] += factor * values[j]


@helper
def _exponentiate(values: Array, out: Array) -> float:
    """Gives the largest size among ``values``, kept away from zero."""
    prefer_wide_vectors()
    largest = 1e-3
    for k in range(len(values)):
        for j in range(values.shape[1]):
            out[k, j] = odds(values[k, j])
        for j in range(values.shape[1]):
            largest = abs(values[k, j]) if abs(values[k, j]) > largest else largest
    return largest


@helper
def _change_basis(
    source: Array,
    target: Array,
    basis: tuple[Array, Array, Array],
    scratch: Array,
    expand: bool,
) -> None:
    """Each row of ``blocks`` has a start and a width, and where its own rows lie."""
    blocks, last, recipes = basis
    for block in range(len(blocks)):
        start, width = blocks[block, 0], blocks[block, 1]
        low, high = blocks[block, 2], blocks[block, 3]
        stop, recipe = (
            start + (high - low) * width,
            recipes[4 * low : 4 * high].reshape((4, -1)),
        )
        given, out = (
            source[start:stop].reshape((-1, width)),
            target[start:stop].reshape((-1, width)),
        )
        sums = scratch.reshape(scratch.size)[: 3 * width].reshape((3, width))
        if expand:
            expand_loops(given, last[low:high], recipe, sums, out)
        else:
            contract_loops(out, last[low:high], recipe, sums)
