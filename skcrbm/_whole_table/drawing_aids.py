"""The last step in fitting a whole table: what its draws need beside the RBM."""

from collections import Counter
from dataclasses import replace

import numpy as np

from .._encoding.reader import Reader
from .._frames.column import Column
from .._kernels.elementary import group_totals
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._rbm.fitted import FittedRBM
from .._rbm.groups import groups_of, without_states
from .._rbm.missing import draw_missing, fill
from .._rows.rows import Rows
from .._tuning.plans import RBMResult
from .._typing import Array
from .codes import training_codes
from .consistency import Consistency, Rule
from .drawing import SAMPLING_STEPS, consistent_draws, free_draws, unit_drawer
from .model import DrawingAids, TableModel
from .pairs import UnseenPairs
from .raking import fit_raking
from .tilts import Tilts, fit_tilts, tilt_inputs

# The most values of units on which the tilts or raking are fitted, which is 64 MB.
_MOST_VALUES = 2**24
# The Gibbs steps that turn missing values into draws. Few are needed, since they start
# from their inferred means.
_COMPLETING_STEPS = 5
# The most rows that one round of raking draws. They measure a share to within a point.
_MOST_RAKED_ROWS = 4096
# The drawn rows on which the rules are checked. They measure a share to about a point.
_CHECKED_ROWS = 1500
# The most by which the rules may move a column's shares away from the real ones. Less
# could be the noise of so many draws.
_SHARE_TOLERANCE = 0.04


def learn_aids(
    result: RBMResult,
    rows: Rows,
    reader: Reader,
    earlier: DrawingAids | None,
    *,
    partial: bool,
    draws_rows: bool,
) -> DrawingAids:
    """Learn them for an RBM that has just trained on these rows.

    One that only imputes or scores saves the time that raking takes.
    """
    checkpoint = result.checkpoint
    rng = Generator(result.seeds[1] + len(result.history.losses))
    n_seen = checkpoint.state.statistics.n_rows
    codes = training_codes(
        checkpoint.model, rows, earlier.codes if earlier else None, n_seen, rng
    )
    aids = DrawingAids(codes, dropped_rules=earlier.dropped_rules if earlier else ())
    if partial or n_seen > len(rows):  # The others need all the rows.
        return aids
    aids = DrawingAids(codes, UnseenPairs.of(rows, checkpoint.state.scaling.columns))
    # Tilts finish what the linear units have begun.
    if result.settings and result.settings.n_linear and result.history.losses:
        aids = replace(aids, tilts=_tilts(checkpoint.model, rows, rng))
    model = TableModel(checkpoint.model, reader, aids)
    aids = replace(aids, dropped_rules=_harmful_rules(model, rng))
    if draws_rows and result.history.losses:
        aids = replace(aids, bias_shifts=_raked_shifts(model, len(rows), rng))
    return aids


def _raked_shifts(model: TableModel, n_rows: int, rng: Generator) -> Array:
    shares = model.model.mean
    # With no more draws than real rows, the prior also smooths a small table's shares.
    count = min(n_rows, _MOST_RAKED_ROWS, _MOST_VALUES // len(shares))

    def draw(shifts: Array) -> Array:
        return unit_drawer(model, shifts, {}, SAMPLING_STEPS, rng)(count)

    return fit_raking(draw, model.encoding.parts, shares)


def _harmful_rules(model: TableModel, rng: Generator) -> list[Rule]:
    """Find the relations and orders that make a drawn column's own shares worse."""
    if not (rules := model.consistency.rules):
        return []
    pool = free_draws(model, _CHECKED_ROWS, rng)

    def draw(rows: Array) -> list[Array]:
        is_first = len(rows) == _CHECKED_ROWS
        places = rows if is_first else rng.permutation(_CHECKED_ROWS)[: len(rows)]
        return [values[places] for values in pool]

    def distances(dropped: list[Rule]) -> Array:
        consistency = Consistency.of(model.reader, dropped)
        columns = consistent_draws(
            consistency, draw, consistency.bounds(_CHECKED_ROWS), rng
        )
        return np.array(
            [_distance(model, j, columns[j]) for j in range(model.n_columns)]
        )

    limits = distances(rules) + _SHARE_TOLERANCE
    if (distances([]) <= limits).all():
        return []
    dropped = rules
    for rule in rules:
        others = [each for each in dropped if each != rule]
        dropped = others if (distances(others) <= limits).all() else dropped
    return dropped


def _distance(model: TableModel, column: int, values: Array) -> float:
    """The largest gap between the drawn and the real shares of a column.

    Those are the shares of each level, or of all the values up to each bin.
    """
    real = model.model.mean[model.encoding.parts[column]]
    if category := model.encoding.categories.get(column):
        counts = Counter(values.tolist())
        drawn = np.array([counts[level] for level in category.levels]) / len(values)
        return float(np.abs(drawn - real[: len(drawn)]).max(initial=0))
    coding = model.codings[column]
    if coding.is_empty:
        return 0.0
    states = coding.units_of(Column("", coding.content, values.astype(float)))
    gaps = np.bincount(states, minlength=coding.n_units) / len(values) - real
    return float(np.abs(np.append(gaps, gaps.cumsum())).max())


def _tilts(model: FittedRBM, rows: Rows, rng: Generator) -> Tilts:
    layout = rows.layout
    if not (layout and tilt_inputs(layout, model.mean)):
        return Tilts()
    rows = rows.at_most(_MOST_VALUES // len(model.mean))
    rbm, scaling = model.scaled(np.float32, None)
    scaled = np.array(to_dense(scaling.transform(rows.read(), np.float32)))
    absences = ~layout.centred
    missing = group_totals((scaled > 0) * absences * 1.0, groups_of(rbm).bounds) > 0
    weights = rows.weights / rows.weights.mean()
    if (incomplete := missing.any(axis=1)).any():
        rbm = without_states(rbm, absences)
        means = to_dense(fill(rbm, np.where(missing, np.nan, scaled)[incomplete]))
        scaled[incomplete] = draw_missing(
            rbm, means, missing[incomplete], None, _COMPLETING_STEPS, rng, True
        )
        # Cells that were drawn without tilts have weak slopes, and would pass them on.
        tilts = fit_tilts(rbm, layout, model.mean, scaled, ~missing, weights)
        scaled = tilts.swept(rbm, scaled, missing, rng)
    return fit_tilts(rbm, layout, model.mean, scaled, ~missing, weights)
