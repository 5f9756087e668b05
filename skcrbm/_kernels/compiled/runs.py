"""Many discriminative Adam steps in one call, for models too small to repay Python.

The reference for it is the epoch loop, which takes the same steps batch by batch.
"""

import math

from ..._typing import CSR, Array
from .gains import LOG_RANGE, posterior_loops
from .groups import contract_loops, expand_loops
from .jit import helper, jit, odds
from .sparse import add_sparse_projection, drop_entries, transpose_loops
from .steps import adam_step, lasso_loops
from .vectors import prefer_wide_vectors


@jit
def discriminative_steps(
    rows: tuple[CSR, Array, Array, Array, Array],
    dropout: tuple[float, Array, Array, Array, Array],
    vectors: tuple[Array, Array, Array, Array, Array],
    basis: tuple[Array, Array, Array],
    lasso: tuple[Array, Array, float, float, bool, int, int, Array],
    signs: Array,
    adam: tuple[float, float, float, float, float, int],
    scratch: tuple[Array, Array, Array, Array, Array, Array, float],
    transposed: CSR,
    n_steps: int,
) -> float:
    """Return the summed loss. ``_training/runs.py`` builds the arguments."""
    (data, indices, indptr), shift, labels, weights, scores = rows
    vector, coordinates, gradient, first, second = vectors
    pre_activation, delta, growth, shares, by_unit, by_class, negligible = scratch
    learning_rate, beta_1, beta_2, epsilon, decay, n_inverse_temperature = adam
    rate, zero, columns, noise, by_column = dropout
    size, n_hidden = pre_activation.shape
    n_classes = len(growth)
    n_visible = len(shift)
    sizes = n_visible, n_hidden, n_classes, scores.shape[1], n_inverse_temperature
    W, U, V, c, d, inverse_temperature = _parts(vector, sizes)
    dW, dU, dV, dc, dd, by_inverse_temperature = _parts(gradient, sizes)
    real = vector.dtype.type
    total = 0.0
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
                pre_activation[i, j] = dc[j]
            for k in range(len(V)):
                _add(pre_activation[i], scores[start + i, k], V[k])
        add_sparse_projection(batch, W, pre_activation)
        run = int(LOG_RANGE / _exponentiate(U, growth))
        total += n_rows * posterior_loops(
            run, negligible, by_unit, by_class, pre_activation[:n_rows], growth, d,
            labels[start : start + n_rows], shares, 1.0, delta, dU, dd,
            inverse_temperature,
            by_inverse_temperature,
        )  # fmt: skip
        for j in range(n_hidden):
            dc[j] = 0
        for i in range(n_rows):
            _add(dc, real(1), delta[i])
        for k in range(len(V)):
            for j in range(n_hidden):
                dV[k, j] = 0
            for i in range(n_rows):
                _add(dV[k], scores[start + i, k], delta[i])
        for i in range(n_visible):
            for j in range(n_hidden):
                dW[i, j] = -shift[i] * dc[j]
        transpose_loops(batch, transposed)
        add_sparse_projection(
            (transposed[0], transposed[1], transposed[2][:-1]), delta, dW
        )
        n_steps += 1
        mean = (1 - beta_1**n_steps) / (1 - beta_1)
        spread = math.sqrt((1 - beta_2**n_steps) / (1 - beta_2))
        _change_basis(gradient, gradient, basis, by_unit, False)
        lasso_loops(coordinates[: W.size].reshape(W.shape), lasso, dW, by_unit[2, 0])
        adam_step(
            coordinates, gradient, first, second, learning_rate * spread / mean,
            beta_1, beta_2, epsilon * spread, decay, W.size + U.size + V.size,
        )  # fmt: skip
        for i in range(len(signs)):
            coordinates[i] *= coordinates[i] * signs[i] >= 0
        if len(basis[0]):
            for i in range(len(vector)):
                vector[i] = coordinates[i]
        _change_basis(coordinates, vector, basis, by_unit, True)
    return total


@helper
def _parts(
    vector: Array, sizes: tuple[int, int, int, int, int]
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """Return views of the three weights, two biases and the log inverse temperature."""
    n_visible, n_hidden, n_classes, n_scores, n_inverse_temperature = sizes
    n_rows = n_visible + n_classes + n_scores
    weights = vector[: n_rows * n_hidden].reshape((-1, n_hidden))
    biases = vector[weights.size + n_visible :]
    labels = biases[n_hidden : n_hidden + n_classes]
    rest = biases[n_hidden + n_classes :]
    return (
        weights[:n_visible],
        weights[n_visible : n_visible + n_classes],
        weights[n_visible + n_classes :],
        biases[:n_hidden],
        labels,
        rest[:n_inverse_temperature],
    )


@helper
def _add(out: Array, factor: float, values: Array) -> None:
    prefer_wide_vectors()
    for j in range(len(out)):
        out[j] += factor * values[j]


@helper
def _exponentiate(values: Array, out: Array) -> float:
    """Write exp(values), and return their largest absolute value, at least 1e-3."""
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
    """Apply ``expand_groups`` or ``contract_groups`` to each block of a vector.

    A row of ``blocks`` holds the block's start in the vector, its width, and the range
    of its rows in ``last``.
    """
    blocks, last, all_coefficients = basis
    for block in range(len(blocks)):
        start, width = blocks[block, 0], blocks[block, 1]
        low, high = blocks[block, 2], blocks[block, 3]
        stop = start + (high - low) * width
        coefficients = all_coefficients[4 * low : 4 * high].reshape((4, -1))
        given = source[start:stop].reshape((-1, width))
        out = target[start:stop].reshape((-1, width))
        sums = scratch.reshape(scratch.size)[: 3 * width].reshape((3, width))
        if expand:
            expand_loops(given, last[low:high], coefficients, sums, out)
        else:
            contract_loops(out, last[low:high], coefficients, sums)
