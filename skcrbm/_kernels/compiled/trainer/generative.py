"""The generative term of a step: a positive phase of data, a negative one of chains."""

import math

from ...._typing import Array
from ...trainer_state import (
    Generative,
    Noise,
    Parameters,
    Posterior,
    Source,
    Stack,
    Steps,
)
from ..gains import gain_loops
from ..jit import helper, inlined
from ..sparse import add_weighted_rows
from ..units import draw_classes, hidden_means
from ..vectors import add, fill, unaliased
from ..views import flat, rows, span
from .chains import run_chains, write_modelled
from .stack import dense_rows, next_uniform, project, push_rows, sparse_rows


def generative_term(
    source: Source,
    steps: Steps,
    step: int,
    noise: Noise,
    model: Parameters,
    gradient: Parameters,
    alpha: float,
    stack: Stack,
    term: Generative,
    of_unlabelled: Posterior | None,
    run: int,
) -> int:
    """Stack a share of the labelled rows, the unlabelled ones, and the chains' ends."""
    labelled = span(source.order, steps.bounds[step, 0], steps.bounds[step, 1])
    unlabelled = span(source.order, steps.bounds[step, 1], steps.bounds[step, 2])
    n_labelled = _choose_rows(source, labelled, unlabelled, noise, alpha, model, term)
    n_data = n_labelled + len(unlabelled)
    # Where both terms have the same rows, they need only one product.
    n_stacked = stack.sizes[1]
    n_shared = n_labelled if term.shares_rows and n_labelled == n_stacked - 1 else 0
    first = n_stacked - n_shared
    if len(term.score_bias):
        _score_the_shift(stack, term)
    push_rows(source, span(term.places, n_shared, n_data), stack)
    write_modelled(stack, n_stacked, model, term)
    data = rows(stack.pre_activation, first, first + n_data)
    if of_unlabelled is not None:
        logits = rows(term.logits, 0, len(unlabelled))
        gain_loops(run, of_unlabelled, rows(data, n_labelled, n_data), logits)
        uniform = next_uniform(noise, len(logits))
        draw_classes(
            logits, model.label_bias, uniform, span(term.classes, n_labelled, n_data)
        )
    hidden_means(data, model.label_weights, term.classes, rows(term.means, 0, n_data))
    n_chains = run_chains(source, n_data, noise, model, stack, term)
    signed = span(term.signed, 0, n_data + n_chains)
    _weigh_chains(signed, n_data, term.persistent)
    fill(flat(rows(stack.delta, n_stacked, stack.sizes[1])), 0)
    _add_phases(signed, term, rows(stack.delta, first, stack.sizes[1]), gradient)
    _visible_gradients(source, stack, first, signed, model, term, gradient)
    return 0


@helper
def _choose_rows(
    source: Source,
    labelled: Array,
    unlabelled: Array,
    noise: Noise,
    alpha: float,
    model: Parameters,
    term: Generative,
) -> int:
    """Write the rows' places, classes and signed weights; count the labelled ones."""
    real = source.weights.dtype.type
    n_batch = len(labelled)
    n_rows = math.ceil(term.share * n_batch) if alpha else 0
    start = 0
    if 0 < n_rows < n_batch:
        start = int(next_uniform(noise, 1)[0] * real(n_batch))
    rounding = next_uniform(noise, n_rows if term.fractional_labels else 0)
    for i in range(n_rows):
        place = term.places[i] = labelled[(i * n_batch + start) // n_rows]
        label = int(source.labels[place] + (rounding[i] if len(rounding) else 0.0))
        term.classes[i] = min(label, len(model.label_bias) - 1)
        term.signed[i] = -source.weights[place] * alpha / n_rows
    for i in range(len(unlabelled)):
        term.places[n_rows + i] = unlabelled[i]
        term.signed[n_rows + i] = -source.weights[unlabelled[i]] / len(unlabelled)
    return n_rows


@inlined
def _score_the_shift(stack: Stack, term: Generative) -> None:
    """Write row 0's linear score, from which those of the sparse rows start."""
    n_rows = stack.sizes[1]
    stack.sizes[1] = 1
    project(stack, 0, term.score_weights, term.score_bias, stack.scores)
    stack.sizes[1] = n_rows


@helper
def _weigh_chains(signed: Array, n_data: int, persistent: bool) -> None:
    """Give the chains the data's weight: each its own row's, or else in total."""
    total = 0.0
    for i in range(n_data):
        total -= signed[i]
    n_chains = len(signed) - n_data
    for i in range(n_chains):
        signed[n_data + i] = total / n_chains if persistent else -signed[i]


@helper
def _add_phases(
    signed: Array, term: Generative, delta: Array, gradient: Parameters
) -> None:
    """Add the weighted hidden means to the deltas, and to the labels' gradients."""
    centre = delta.dtype.type(term.hidden_centre)
    for i in range(len(signed)):
        _add_centred(delta[i], signed[i], term.means[i], centre)
        if len(gradient.label_bias):
            add(gradient.label_weights[term.classes[i]], signed[i], term.means[i])
            gradient.label_bias[term.classes[i]] += signed[i]


@helper
def _add_centred(out: Array, factor: float, values: Array, centre: float) -> None:
    unaliased()
    for j in range(len(out)):
        out[j] += factor * (values[j] - centre)


@helper
def _visible_gradients(
    source: Source,
    stack: Stack,
    first: int,
    signed: Array,
    model: Parameters,
    term: Generative,
    gradient: Parameters,
) -> None:
    """Write those of the visible biases and variances, for the rows from ``first``."""
    sums = gradient.visible_bias
    squares = gradient.log_variance
    first_dense = max(first, stack.sizes[0])
    of_sparse = span(signed, 0, first_dense - first)
    of_dense = span(signed, len(of_sparse), len(signed))
    dense = dense_rows(stack, first_dense)
    for i in range(len(dense)):
        add(sums, of_dense[i], dense[i])
    if len(of_sparse):
        values, columns, ends = sparse_rows(stack, first, first_dense)
        add_weighted_rows((values, columns, ends), of_sparse, sums)
        total = sums.dtype.type(0)
        for i in range(len(of_sparse)):
            total += of_sparse[i]
            for entry in range(ends[i], ends[i + 1] if len(squares) else 0):
                j = columns[entry]
                value = values[entry]
                squares[j] += of_sparse[i] * value * (value - 2 * source.shift[j])
        add(sums, -total, source.shift)
        for j in range(len(squares)):
            squares[j] += total * source.shift[j] * source.shift[j]
    if not len(squares):
        return
    for i in range(len(dense)):
        for j in range(len(squares)):
            squares[j] += of_dense[i] * dense[i, j] * dense[i, j]
    # The signed weights sum to zero, so the square of the bias drops out.
    for j in range(len(squares)):
        about_bias = squares[j] - 2 * model.visible_bias[j] * sums[j]
        squares[j] = term.units.continuous[j] * about_bias / (2 * term.variance[j])
        sums[j] /= term.variance[j]
