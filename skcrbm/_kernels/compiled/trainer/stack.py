"""Stacking a step's rows, dense or sparse, and their products with the weights."""

from ...._typing import CSR, Array
from ...trainer_state import Lazy, Noise, Parameters, Source, Stack
from ..blas import product, product_of_columns
from ..jit import ONE, helper, inlined, shared
from ..sparse import transpose_loops
from ..vectors import add, add_rows, copy, fill
from ..views import flat, rows, span


@inlined
def next_uniform(noise: Noise, count: int) -> Array:
    noise.used[0] += count
    return span(noise.uniform, noise.used[0] - count, noise.used[0])


@inlined
def next_normal(noise: Noise, count: int) -> Array:
    noise.used[1] += count
    return span(noise.normal, noise.used[1] - count, noise.used[1])


def begin_step(
    model: Parameters, gradient: Parameters, stack: Stack, lazy: Lazy | None
) -> int:
    """Leave only row 0, with the pre-activation that all sparse rows start from."""
    fill(span(gradient.vector, gradient.weights.size, len(gradient.vector)), 0)
    stack.sizes[0] = stack.sizes[1] = 1
    project(stack, 0, model.weights, model.hidden_bias, stack.pre_activation)
    if lazy is not None:
        add(stack.pre_activation[0], ONE, lazy.offset)
    return 0


@shared
def push_rows(source: Source, places: Array, stack: Stack) -> None:
    """Stack the source's rows at these places."""
    first = stack.sizes[1]
    stack.sizes[1] += len(places)
    if len(source.dense):
        for i in range(len(places)):
            copy(stack.dense[first - 1 + i], source.dense[places[i]])
        return
    stack.sizes[0] += len(places)
    data, indices, indptr = source.csr
    values, columns, ends = stack.csr
    for i in range(len(places)):
        start = indptr[places[i]]
        stop = indptr[places[i] + 1]
        low = ends[first + i]
        high = ends[first + i + 1] = low + stop - start
        copy(span(values, low, high), span(data, start, stop))
        copy(span(columns, low, high), span(indices, start, stop))


@inlined
def sparse_rows(stack: Stack, first: int, stop: int) -> CSR:
    values, columns, ends = stack.csr
    return values, columns, span(ends, first, stop + 1)


@inlined
def dense_rows(stack: Stack, first: int) -> Array:
    """The rows from ``first`` on, which are dense."""
    n_sparse = stack.sizes[0]
    return rows(stack.dense, first - n_sparse, stack.sizes[1] - n_sparse)


@shared
def project(stack: Stack, first: int, weights: Array, bias: Array, out: Array) -> None:
    """Write ``rows @ weights + bias`` for the rows from ``first`` on.

    They are all dense or all sparse. Sparse ones start from the result of row 0.
    """
    stop = stack.sizes[1]
    is_sparse = first < stack.sizes[0]
    start = out[0] if is_sparse and first else bias
    own = rows(out, first, stop)
    for i in range(len(own)):
        copy(own[i], start)
    if is_sparse:
        add_rows(own, sparse_rows(stack, first, stop), weights)
    elif len(own):
        product(dense_rows(stack, first), weights, 1, own)


@inlined
def write_pre_activations(stack: Stack, first: int, model: Parameters) -> None:
    """Write those of the rows from ``first`` on, whose linear scores are stacked."""
    stop = stack.sizes[1]
    project(stack, first, model.weights, model.hidden_bias, stack.pre_activation)
    if len(model.score_weights):
        out = rows(stack.pre_activation, first, stop)
        product(rows(stack.scores, first, stop), model.score_weights, 1, out)


@helper
def sum_deltas(stack: Stack, gradient: Parameters) -> None:
    """Write the gradients of hidden biases and score weights, and row 0's delta."""
    n_sparse = stack.sizes[0]
    n_rows = stack.sizes[1]
    of_sparse = stack.delta[0]
    fill(of_sparse, 0)
    for i in range(1, n_rows):
        add(of_sparse if i < n_sparse else gradient.hidden_bias, ONE, stack.delta[i])
    add(gradient.hidden_bias, ONE, of_sparse)
    if len(gradient.score_weights):
        scores = rows(stack.scores, 1, n_rows)
        delta = rows(stack.delta, 1, n_rows)
        product_of_columns(scores, delta, 0, gradient.score_weights)


@inlined
def transpose(stack: Stack) -> CSR:
    """The sparse rows by column."""
    transpose_loops(sparse_rows(stack, 0, stack.sizes[0]), stack.transposed)
    values, places, starts = stack.transposed
    return values, places, span(starts, 0, len(starts) - 1)


@shared
def back_project(stack: Stack, adds: bool, out: Array) -> None:
    """Write ``rows.T @ delta`` to ``out``, or if it ``adds``, add it."""
    n_sparse = stack.sizes[0]
    if n_sparse < stack.sizes[1]:
        delta = rows(stack.delta, n_sparse, stack.sizes[1])
        product_of_columns(dense_rows(stack, n_sparse), delta, adds, out)
    elif not adds:
        fill(flat(out), 0)
    if n_sparse > 1:
        add_rows(out, transpose(stack), stack.delta)
