"""The discriminative term of a step: the exact gradient of -log p(y | z)."""

from ...trainer_state import Dropout, Noise, Parameters, Posterior, Source, Stack, Steps
from ..gains import exponentiate, posterior_loops
from ..jit import inlined
from ..rows import drop_loops
from ..sparse import drop_entry_loops
from ..views import rows, span
from .stack import (
    dense_rows,
    next_uniform,
    push_rows,
    sparse_rows,
    write_pre_activations,
)


def discriminative_term(
    source: Source,
    steps: Steps,
    step: int,
    noise: Noise,
    model: Parameters,
    gradient: Parameters,
    alpha: float,
    stack: Stack,
    dropout: Dropout,
    posterior: Posterior,
) -> int:
    """Stack the labelled rows with their deltas, and write the step's loss.

    Return the posterior's run of factors. If that is 0, nothing is done.
    """
    run = exponentiate(model.label_weights, 1.0, posterior.growth)
    places = span(source.order, steps.bounds[step, 0], steps.bounds[step, 1])
    n_rows = len(places)
    if not (run and n_rows):
        return run
    push_rows(source, places, stack)
    labels = span(stack.labels, 0, n_rows)
    weights = span(stack.weights, 0, n_rows)
    for i in range(n_rows):
        labels[i] = source.labels[places[i]]
        weights[i] = source.weights[places[i]] / n_rows
        for k in range(stack.scores.shape[1]):
            stack.scores[1 + i, k] = source.scores[places[i], k]
    if dropout.rate:
        _drop(source, noise, stack, dropout)
    write_pre_activations(stack, 1, model)
    steps.losses[step] = n_rows * posterior_loops(
        run, posterior, rows(stack.pre_activation, 1, 1 + n_rows), model.label_bias,
        labels, weights, 1 - alpha,
        rows(stack.delta, 1, 1 + n_rows), gradient.label_weights, gradient.label_bias,
        model.log_inverse_temperature, gradient.log_inverse_temperature,
    )  # fmt: skip
    return run


@inlined
def _drop(source: Source, noise: Noise, stack: Stack, dropout: Dropout) -> None:
    by_row = next_uniform(noise, stack.sizes[1] - 1)
    by_unit = dropout.by_unit
    by_column = next_uniform(noise, len(by_unit))
    for unit in range(len(by_unit)):
        by_unit[unit] = by_column[dropout.columns[unit]]
    zero = dropout.scaled_zero
    if len(source.dense):
        drop_loops(dense_rows(stack, 1), zero, by_row, by_unit, dropout.rate)
    else:
        stacked = sparse_rows(stack, 1, stack.sizes[1])
        drop_entry_loops(stacked, source.shift, zero, by_row, by_unit, dropout.rate)
