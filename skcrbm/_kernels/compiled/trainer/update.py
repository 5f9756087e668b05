"""The end of a step: from the stacked rows and their deltas to new parameters."""

from ...._typing import Array
from ... import steps
from ...trainer_state import Lazy, Parameters, Solver, Source, Stack, Steps
from ..groups import contract_loops, expand_loops
from ..jit import helper, inlined
from ..steps import adam_loops, lasso_loops, lazy_adam_loops, sgd_loops
from ..vectors import copy
from ..views import as_rows, flat, rows, span
from .stack import back_project, sum_deltas, transpose

adam_rates = helper(steps.adam_rates)
earlier_share = helper(steps.earlier_share)


def update(
    source: Source,
    steps: Steps,
    step: int,
    model: Parameters,
    gradient: Parameters,
    stack: Stack,
    solver: Solver,
    lazy: Lazy | None,
) -> int:
    """As ``StochasticSolver.step``, and then any average that is due."""
    rate = steps.rates[step]
    solver.counts[0] += 1
    sum_deltas(stack, gradient)
    n_visible, n_hidden = model.weights.shape
    n_done = model.weights.size
    if lazy is not None:
        _step_lazily(source, model, stack, solver, lazy, rate)
    else:
        if solver.is_direct:
            _scale(flat(rows(stack.delta, 0, stack.sizes[1])), -rate)
        else:
            n_done = 0
        out = model.weights if solver.is_direct else gradient.weights
        back_project(stack, solver.is_direct, out)
    moved = solver.coordinates
    for block in range(len(solver.blocks)):
        last, coefficients, of_gradient = _block(solver, block, gradient.vector)
        contract_loops(of_gradient, last, coefficients, solver.scratch)
    weights = as_rows(moved, 0, n_visible, n_hidden)
    lasso_loops(weights, solver.lasso, gradient.weights, solver.scratch[0])
    for is_bias in range(2):
        start = solver.n_decayed if is_bias else n_done
        stop = len(moved) if is_bias else solver.n_decayed
        decay = 0.0 if is_bias else solver.weight_decay
        _descend(solver, gradient.vector, start, stop, rate, decay)
    if solver.counts[0] % solver.flush_steps == 0:
        for values in moved, solver.first, solver.second:
            _flush(values, solver.flush_limit)
    _constrain(solver, len(model.log_variance))
    _expand(solver, model.vector)
    if steps.averages[step] and len(solver.average):
        _update_average(solver, model.vector)
    return 0


@helper
def _update_average(solver: Solver, vector: Array) -> None:
    """As ``RunningAverage.update``."""
    average = solver.average
    share = vector.dtype.type(earlier_share(solver.counts[1], solver.counts[0]))
    for i in range(len(average)):
        average[i] = (average[i] - vector[i]) * share + vector[i]
    solver.counts[1] = solver.counts[0]


@inlined
def _descend(
    solver: Solver, gradient: Array, start: int, stop: int, rate: float, decay: float
) -> None:
    """Take the solver's own step on a part of the vector."""
    moved = span(solver.coordinates, start, stop)
    slopes = span(gradient, start, stop)
    first = span(solver.first, start, stop)
    if len(solver.second):
        rates = (*adam_rates(rate, solver.momentum, solver.counts[0]), decay)
        adam_loops(moved, slopes, first, span(solver.second, start, stop), rates)
    else:
        sgd_loops(moved, slopes, first, (rate, solver.momentum, decay))


@helper
def _step_lazily(
    source: Source,
    model: Parameters,
    stack: Stack,
    solver: Solver,
    lazy: Lazy,
    rate: float,
) -> None:
    """Move the weights of the columns in the batch, as ``LazyAdam`` does."""
    by_column = transpose(stack)
    starts = by_column[2]
    n_steps = solver.counts[0]
    count = 0
    for column in range(len(lazy.stepped_at)):
        if starts[column] < starts[column + 1]:
            lazy.columns[count] = column
            lazy.gaps[count] = n_steps - lazy.stepped_at[column]
            lazy.stepped_at[column] = n_steps
            count += 1
    n_visible, n_hidden = model.weights.shape
    lazy_adam_loops(
        model.weights,
        (by_column, source.shift, stack.delta, stack.delta[0]),
        as_rows(solver.first, 0, n_visible, n_hidden),
        as_rows(solver.second, 0, n_visible, n_hidden),
        (*adam_rates(rate, solver.momentum, n_steps), solver.weight_decay),
        span(lazy.columns, 0, count),
        lazy.gaps,
        lazy.offset,
        solver.scratch[0],
    )


@helper
def _scale(values: Array, factor: float) -> None:
    own = values.dtype.type(factor)
    for i in range(len(values)):
        values[i] *= own


@helper
def _flush(values: Array, limit: float) -> None:
    real = values.dtype.type
    for i in range(len(values)):
        values[i] *= real(abs(values[i]) > real(limit))


@helper
def _constrain(solver: Solver, n_variances: int) -> None:
    """Keep the signs, the zeros, and the range of the log variances at the end."""
    moved = solver.coordinates
    real = moved.dtype.type
    for i in range(len(solver.signs)):
        moved[i] *= real(moved[i] * solver.signs[i] >= real(0))
    for place in solver.zeroed:
        moved[place] = 0
    low, high = solver.log_variance_range
    for i in range(len(moved) - n_variances, len(moved)):
        moved[i] = low if moved[i] < low else high if moved[i] > high else moved[i]


@helper
def _block(solver: Solver, block: int, vector: Array) -> tuple[Array, Array, Array]:
    """A block of the basis: its rows' ``last`` and coefficients, and its part."""
    low = solver.blocks[block, 2]
    n_rows = solver.blocks[block, 3] - low
    return (
        span(solver.last, low, low + n_rows),
        as_rows(solver.coefficients, 4 * low, 4, n_rows),
        as_rows(vector, solver.blocks[block, 0], n_rows, solver.blocks[block, 1]),
    )


@inlined
def _expand(solver: Solver, vector: Array) -> None:
    """Write the parameters for the coordinates. Without a basis they are the same."""
    moved = solver.coordinates
    n_blocks = len(solver.blocks)
    done = 0
    for block in range(n_blocks):
        start = solver.blocks[block, 0]
        copy(span(vector, done, start), span(moved, done, start))
        last, coefficients, out = _block(solver, block, vector)
        own = _block(solver, block, moved)[2]
        expand_loops(own, last, coefficients, solver.scratch, out)
        done = start + out.size
    if n_blocks:
        copy(span(vector, done, len(vector)), span(moved, done, len(vector)))
