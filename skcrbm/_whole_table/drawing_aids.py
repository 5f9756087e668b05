"""The last step in fitting a whole table: what its draws need beside the RBM."""

from dataclasses import dataclass, field

import numpy as np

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
from .pairs import UnseenPairs
from .tilts import Tilts, fit_tilts, tilt_inputs

# The most values of units on which the tilts are fitted, which is 64 MB.
_MOST_VALUES = 2**24
# The Gibbs steps that turn missing values into draws. Few are needed, since they start
# from their inferred means.
_COMPLETING_STEPS = 5


@dataclass(frozen=True)
class DrawingAids:
    """Chains start at ``codes``, avoid ``unseen`` pairs, and end with ``tilts``."""

    codes: Array
    unseen: UnseenPairs = field(default_factory=UnseenPairs)
    tilts: Tilts = field(default_factory=Tilts)

    @classmethod
    def learn(
        cls,
        result: RBMResult,
        rows: Rows,
        earlier_codes: Array | None,
        *,
        partial: bool,
    ) -> "DrawingAids":
        """Learn them for an RBM that has just trained on these rows."""
        checkpoint = result.checkpoint
        rng = Generator(result.seeds[1] + len(result.history.losses))
        n_seen = checkpoint.state.statistics.n_rows
        codes = training_codes(checkpoint.model, rows, earlier_codes, n_seen, rng)
        if partial or n_seen > len(rows):  # The other two need all the rows.
            return cls(codes)
        unseen = UnseenPairs.of(rows, checkpoint.state.scaling.columns)
        # Tilts finish what the linear units have begun.
        if not (result.settings and result.settings.n_linear and result.history.losses):
            return cls(codes, unseen)
        return cls(codes, unseen, _tilts(checkpoint.model, rows, rng))


def _tilts(model: FittedRBM, rows: Rows, rng: Generator) -> Tilts:
    layout = rows.layout
    if not (layout and tilt_inputs(layout, model.mean)):
        return Tilts()
    rows = rows.at_most(_MOST_VALUES // len(model.mean))
    rbm, scaling = model.scaled(np.float32, None)
    scaled = np.array(to_dense(scaling.transform(rows.read(), np.float32)))
    absences = ~layout.centred
    missing = group_totals((scaled > 0) * absences * 1.0, groups_of(rbm).bounds) > 0
    if (incomplete := missing.any(axis=1)).any():
        rbm = without_states(rbm, absences)
        means = to_dense(fill(rbm, np.where(missing, np.nan, scaled)[incomplete]))
        scaled[incomplete] = draw_missing(
            rbm, means, missing[incomplete], None, _COMPLETING_STEPS, rng, True
        )
    weights = rows.weights / rows.weights.mean()
    return fit_tilts(rbm, layout, model.mean, scaled, ~missing, weights)
