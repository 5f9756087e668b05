"""The Gibbs chains of a step, which estimate the model's expectation."""

import math

from ...._typing import Array
from ...trainer_state import Generative, Noise, Parameters, Source, Stack
from ..blas import product_of_few_rows, product_of_rows
from ..jit import helper, inlined, odds
from ..sparse import compress_loops
from ..units import (
    bernoulli_states,
    draw_classes,
    draw_hidden,
    gaussian_states,
    group_states,
    hidden_means,
    unit_odds,
)
from ..vectors import copy
from ..views import flat, rows, span
from .stack import (
    dense_rows,
    next_normal,
    next_uniform,
    project,
    sparse_rows,
    write_pre_activations,
)

# For so few chains, BLAS spends more on copying the weights than on using them.
_FEW_CHAINS = 20


@inlined
def write_modelled(
    stack: Stack, first: int, model: Parameters, term: Generative
) -> None:
    """Write the pre-activations from row ``first`` on, with the score of all rows."""
    if len(term.score_bias):
        project(stack, first, term.score_weights, term.score_bias, stack.scores)
    write_pre_activations(stack, first, model)


@inlined
def run_chains(
    source: Source,
    n_data: int,
    noise: Noise,
    model: Parameters,
    stack: Stack,
    term: Generative,
) -> int:
    """Stack the ends of the chains, and return how many they are.

    Their classes and hidden means follow those of the ``n_data`` rows in ``term``.
    """
    chains = rows(term.chains, 0, len(term.chains) if term.persistent else n_data)
    _start(chains, n_data, noise, term)
    means = rows(term.means, n_data, n_data + len(chains))
    classes = span(term.classes, n_data, n_data + len(chains))
    n_sparse = stack.sizes[0]
    first = stack.sizes[1]
    stack.sizes[1] += len(chains)
    for step in range(term.n_gibbs_steps):
        stack.sizes[0] = n_sparse
        visible = dense_rows(stack, first)
        scores = rows(stack.scores, first, stack.sizes[1])
        _top_down(chains, model, term, means, scores, visible)
        _visible_states(visible, noise, model, term)
        if term.persistent and not len(source.dense):
            values, columns, ends = sparse_rows(stack, first, stack.sizes[1])
            compress_loops(visible, term.zero, term.ones, (values, columns, ends))
            if ends[len(chains)] - ends[0] <= term.sparse_share * visible.size:
                stack.sizes[0] = stack.sizes[1]
        if len(model.label_bias):
            logits = rows(term.logits, 0, len(chains))
            product_of_rows(chains, model.label_weights, 0, logits)
            uniform = next_uniform(noise, len(chains))
            draw_classes(logits, model.label_bias, uniform, classes)
        write_modelled(stack, first, model, term)
        pre_activation = rows(stack.pre_activation, first, stack.sizes[1])
        hidden_means(pre_activation, model.label_weights, classes, means)
        if term.persistent or step + 1 < term.n_gibbs_steps:
            draw_hidden(flat(means), next_uniform(noise, means.size), flat(chains))
    return len(chains)


@helper
def _start(chains: Array, n_data: int, noise: Noise, term: Generative) -> None:
    """Start new chains at the data, in front of any persistent ones that go on."""
    n_new = n_data
    if term.persistent:
        n_new = (n_data + term.lifetime - 1) // term.lifetime if term.lifetime else 0
    if n_new:
        for i in range(len(chains) - 1, n_new - 1, -1):
            copy(chains[i], chains[i - n_new])
        new = flat(rows(chains, 0, n_new))
        draw_hidden(flat(term.means), next_uniform(noise, len(new)), new)


@inlined
def _top_down(
    chains: Array,
    model: Parameters,
    term: Generative,
    centred: Array,
    scores: Array,
    out: Array,
) -> None:
    """Write what the hidden states give the visible units, also through the score."""
    states = flat(chains)
    values = flat(centred)
    centre = chains.dtype.type(term.hidden_centre)
    for j in range(len(values)):
        values[j] = states[j] - centre
    if len(chains) <= _FEW_CHAINS:
        product_of_few_rows(centred, model.weights, out)
    else:
        product_of_rows(centred, model.weights, 0, out)
    if len(term.score_bias):
        product_of_rows(centred, model.score_weights, 0, scores)
        product_of_rows(scores, term.score_weights, 1, out)


@inlined
def _visible_states(
    field: Array, noise: Noise, model: Parameters, term: Generative
) -> None:
    """Replace the top-down input by the units' means, or for PCD by a draw.

    Units whose variance is learned are always drawn, since means carry no variance.
    """
    units = term.units
    bias = model.visible_bias
    n_drawn = len(field) if term.persistent else 0
    scratch = rows(term.odds, 0, len(field))
    if len(units.bernoulli) or len(units.groups):
        unit_odds(field, bias, units.gap, scratch)
    for j in range(len(model.log_variance)):
        term.variance[j] = odds(model.log_variance[j])
        term.deviation[j] = math.sqrt(term.variance[j])
    n_normal = len(field) if len(model.log_variance) else n_drawn
    normal = next_normal(noise, n_normal * units.n_gaussian)
    gaussian_states(field, bias, term.variance, term.deviation, units.gaussian, normal)
    uniform = next_uniform(noise, n_drawn * units.n_bernoulli)
    bernoulli_states(field, scratch, units.low, units.gap, units.bernoulli, uniform)
    uniform = next_uniform(noise, n_drawn * len(units.groups))
    group_states(field, scratch, bias, units.low, units.groups, uniform)
