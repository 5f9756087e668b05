"""Drawing the rows of a whole table, and filling in their missing cells.

The functions return columns of plain values, as ``Coding.decode`` does.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from .._encoding.codings.base import LATER, MEAN
from .._frames.column import Column
from .._frames.tables import Table
from .._inference.by_row import IMPUTING_STEPS
from .._kernels.elementary import slices
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._rbm.energy import RBM
from .._rbm.groups import log_conditionals, without_states
from .._rbm.missing import draw_missing, fill
from .._rows.matrices import chunk_length
from .._runtime.memory import require_memory
from .._typing import Array
from .chains import draw_starts, log_emissions, restrict, run_clamped
from .consistency import Consistency
from .given import Condition
from .model import TableModel

#: The Gibbs steps of a drawn row, by default. Its chain starts near the data.
SAMPLING_STEPS = 20
# The codes that are weighed for each imputed row. The time grows with them.
_CODES_FOR_EACH_ROW = 512
# The most times that a row which breaks an order is drawn again. It is then forced into
# the order, so that drawing ends.
_MOST_REDRAWS = 5


def sample(
    model: TableModel,
    given: Mapping[int, Condition],
    count: int,
    n_steps: int,
    rng: Generator,
) -> list[Array]:
    """Rows whose columns meet these conditions, by their numbers."""
    require_memory(8 * count * len(model.codings), f"n_samples={count:,}", "Lower it")
    draw = _drawer(model, given, n_steps, rng)
    found = []
    for part in _chunks(model, count):
        bounds = model.consistency.bounds(len(range(count)[part]))
        for j, condition in given.items():
            # Older NumPy's clip ignores a bound of NaN, which here fixes the cell.
            low, high = condition.bounds
            bounds[:, :, j] = np.minimum(np.maximum(bounds[:, :, j], low), high)
        found.append(consistent_draws(model.consistency, draw, bounds, rng))
    return model.encoding.with_made_up_values(_joined(found))[: model.n_columns]


def imputations(
    model: TableModel, table: Table, rng: Generator | None
) -> tuple[list[Array], list[Array]]:
    """Each column's mask of missing cells, and their draws or best values."""
    columns = model.read(table)
    pairs = zip(model.codings, columns, strict=True)
    masks = [column.missing & (not coding.is_empty) for coding, column in pairs]
    missing = np.column_stack(masks)
    masks = masks[: model.n_columns]
    rows = np.flatnonzero(np.any(masks, axis=0))
    if not len(rows):
        return masks, [np.empty(0)] * len(masks)
    states = np.where(missing, MEAN, model.states(columns))[rows]
    consistency = model.consistency
    known = {j: model.number(j).numbers(columns[j])[rows] for j in consistency.members}
    bounds = consistency.bounds(len(rows))
    is_later = (states == LATER).any(axis=1)
    for j, values in known.items():
        bounds[1, is_later, j] = np.maximum(
            bounds[1, is_later, j], model.number(j).limit
        )
        bounds[:, ~np.isnan(values), j] = np.nan

    def with_known(found: list[Array], some: Array | slice) -> list[Array]:
        for j, values in known.items():
            found[j] = np.where(np.isnan(values[some]), found[j], values[some])
        return found

    def draw(some: Array) -> list[Array]:
        assert rng
        return with_known(_drawn_values(model, states[some], rng), some)

    if rng:
        found = consistent_draws(model.consistency, draw, bounds, rng)
    else:
        chunks = []
        for part, probabilities in _probabilities(model, states):
            chunks.append(with_known(model.encoding.decode(probabilities, None), part))
            consistency.average_together(chunks[-1], bounds[:, part], probabilities)
        found = _joined(chunks)
        consistency.force_orders(found, bounds)
    filled = [values[mask] for values, mask in zip(found, missing[rows].T, strict=True)]
    return masks, model.encoding.with_made_up_values(filled)[: model.n_columns]


def free_draws(model: TableModel, count: int, rng: Generator) -> list[Array]:
    """Draw all columns, derived ones too, without the rules between them."""
    draw = _drawer(model, {}, SAMPLING_STEPS, rng)
    return _joined([draw(np.arange(count)[part]) for part in _chunks(model, count)])


def consistent_draws(
    consistency: Consistency,
    draw: Callable[[Array], list[Array]],
    bounds: Array,
    rng: Generator,
) -> list[Array]:
    """Bring what ``draw`` gives for each row's number under the table's rules."""
    columns = draw(np.arange(bounds.shape[1]))
    consistency.draw_together(columns, bounds, rng)
    for _ in range(_MOST_REDRAWS):
        rows = np.flatnonzero(consistency.breaks_an_order(columns, bounds))
        if not len(rows):
            break
        again = draw(rows)
        consistency.draw_together(again, bounds[:, rows], rng)
        for values, new in zip(columns, again, strict=True):
            values[rows] = new
    consistency.force_orders(columns, bounds)
    return columns


def _drawer(
    model: TableModel, given: Mapping[int, Condition], n_steps: int, rng: Generator
) -> Callable[[Array], list[Array]]:
    """Return a function that draws a new row for each of some rows' numbers."""
    parts = model.encoding.parts
    shares = {j: own.shares for j, own in given.items()} | _derived_shares(model, given)
    draw_units = unit_drawer(model, model.aids.bias_shifts, shares, n_steps, rng)

    def draw(rows: Array) -> list[Array]:
        units = draw_units(len(rows))
        columns = model.encoding.decode(units, rng)
        for j, condition in given.items():
            columns[j] = condition.draw(units[:, parts[j]].argmax(axis=1), rng)
        return columns

    return draw


def unit_drawer(
    model: TableModel,
    bias_shifts: Array | float,
    shares: Mapping[int, Array],
    n_steps: int,
    rng: Generator,
) -> Callable[[int], Array]:
    """Return a function that draws the units of so many rows.

    The states of some columns, by their numbers, keep only these ``shares``.
    """
    parts = model.encoding.parts
    rbm = model.rbm(np.float32)
    rbm.parameters.visible_bias[:] += bias_shifts
    codes = model.codes()
    log_weights = np.zeros((1, len(codes)))
    for column, own in shares.items():
        log_weights += restrict(rbm, parts[column], own, codes)
    free = np.full((1, len(rbm.visible.low)), np.nan, np.float32)

    def draw(count: int) -> Array:
        hidden = draw_starts(codes, log_weights, count, rng)
        return _run_chains(model, rbm, free, hidden, n_steps, rng)

    return draw


def _chunks(model: TableModel, count: int) -> Iterator[slice]:
    return slices(count, chunk_length(max(model.model.parameters.shape), None))


def _derived_shares(
    model: TableModel, given: Mapping[int, Condition]
) -> dict[int, Array]:
    """The one state of each derived column whose members are all given one value."""
    found = {}
    place = model.n_columns
    for derivation in model.reader.derived.derivations:
        cells: list[Column] = []
        for j in derivation.inputs:
            if j in given and (cell := given[j].cell) is not None:
                cells.append(cell)
        if len(cells) == len(derivation.inputs):
            for j, column in enumerate(derivation.columns(cells), place):
                coding = model.codings[j]
                if (state := coding.units_of(column)[0]) >= 0:
                    found[j] = np.eye(1, coding.n_units, state)[0]
        place += len(derivation.suffixes)
    return found


def _probabilities(model: TableModel, states: Array) -> Iterator[tuple[slice, Array]]:
    """Those of each cell's states, given that it is not absent, in chunks."""
    rbm = without_states(model.rbm(np.float64), model.encoding.absences)
    for part, rows in model.chunks(rbm, states):
        if model.fine_tuned:
            probabilities = to_dense(fill(rbm, rows)) - rbm.visible.low
        else:
            probabilities = np.exp(log_conditionals(rbm, rows))
        # A pool competes as its commonest value.
        for j, category in model.encoding.categories.items():
            if category.n_pooled:
                share = max(category.rare_counts, default=1) / category.n_pooled
                probabilities[:, model.encoding.bounds[j] + len(category.levels)] *= (
                    share
                )
        yield part, probabilities


def _drawn_values(model: TableModel, states: Array, rng: Generator) -> list[Array]:
    """Draw a value, never a missing one, for each cell without a state."""
    rbm = without_states(model.rbm(np.float32), model.encoding.absences)
    codes = model.codes(_CODES_FOR_EACH_ROW)
    emissions = log_emissions(model.rbm(np.float32), codes)
    found = []
    for _, rows in model.chunks(rbm, states):
        known = np.nan_to_num(rows - rbm.visible.low)
        hidden = draw_starts(codes, known @ emissions, 1, rng)
        units = _run_chains(model, rbm, rows, hidden, IMPUTING_STEPS, rng)
        found.append(model.encoding.decode(units, rng))
    return _joined(found)


def _run_chains(
    model: TableModel,
    rbm: RBM,
    rows: Array,
    hidden: Array,
    n_steps: int,
    rng: Generator,
) -> Array:
    """The visible units after ``n_steps``, with the cells of ``rows`` clamped.

    A chain that ends with an unseen pair goes on until it has none. After as many
    steps again it gives up, since the clamped cells may force one.
    """
    low = rbm.visible.low
    best = run_clamped(rbm, rows, hidden, n_steps, rng)
    missing = np.broadcast_to(np.isnan(rows), best.shape)
    fewest = model.aids.unseen.count(best - low)
    running = np.flatnonzero(fewest)
    latest = best[running]
    for _ in range(n_steps):
        if not len(running):
            break
        latest = draw_missing(rbm, latest, missing[running], None, 1, rng, True)
        counts = model.aids.unseen.count(latest - low)
        better = counts < fewest[running]
        best[running[better]] = latest[better]
        fewest[running[better]] = counts[better]
        running = running[counts > 0]
        latest = latest[counts > 0]
    if len(model.aids.tilts.columns):
        # The tilts were fitted on rows in which no number is absent.
        is_tilted = np.isin(model.model.columns, model.aids.tilts.columns)
        absences = model.encoding.absences & is_tilted
        has_numbers = (best - low) @ absences < 0.5
        swept = model.aids.tilts.swept(rbm, best, missing & has_numbers[:, None], rng)
        keeps_pairs = model.aids.unseen.count(swept - low) <= fewest
        best[keeps_pairs] = swept[keeps_pairs]
    return best - low


def _joined(chunks: Sequence[Sequence[Array]]) -> list[Array]:
    return list(map(np.concatenate, zip(*chunks, strict=True)))
