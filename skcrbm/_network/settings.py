"""From a network's parameters to the checked settings of its fine-tuning."""

from typing import Any

import numpy as np

from .._checks import Parameters
from .._tuning import auto
from .._tuning.auto import DataShape
from .fine_tuning import FULL_BATCH_SOLVERS, FineTuningSettings

# The most iterations that folds choose for fine-tuning. Under its penalty it has then
# all but converged. Validation rows, which can stop it at any point, get twice as many.
_AUTO_ITERATIONS = 100
# The factor on the unfolded weights at the start of fine-tuning (Ash and Adams 2020).
# It keeps the features, and frees units that a solver would take long to unsaturate.
# Through several shrunk layers no signal would pass, and they would decay to zero.
_SHRINK = 0.1
# The most ordinal units of a regressor. One for each of 48 bins does no better.
_ORDINAL_UNITS = 12
# The dropout between two hidden layers, whose many weights would otherwise overfit.
_HIDDEN_DROPOUT = 0.3


def ordinal_units(given: Parameters, *, predicts: bool) -> int:
    """Resolve ``n_ordinal_units``."""
    free = predicts and given["hidden_layer_sizes"] is None
    count = given.integer("n_ordinal_units", 0, _ORDINAL_UNITS * free)
    if count and not predicts:
        raise ValueError(
            "n_ordinal_units needs a RegressionRBM on top, and refit_output=True."
        )
    return count


def fine_tuning_settings(
    given: Parameters,
    shape: DataShape,
    dtype: np.dtype[Any],
    depth: int,
    *,
    validates: bool,
) -> FineTuningSettings:
    """Resolve fine-tuning's settings. An "auto" penalty is 0 until it is chosen."""
    solver = given.option("solver", [*FULL_BATCH_SOLVERS, "adam"])
    batch_size = given.integer("batch_size", 1, auto.batch_size(shape))
    rate = auto.learning_rate(shape, "adam", batch_size)
    max_iter = auto_iterations(solver, shape, batch_size)
    if solver != "adam":
        max_iter *= 1 + validates
        for name in "learning_rate", "batch_size", "input_dropout", "hidden_dropout":
            if not given.is_auto(name):
                raise ValueError(f"{name} has no effect with solver={solver!r}.")
    hidden_dropout = _HIDDEN_DROPOUT if depth > 1 else 0.0
    hidden_dropout = given.real("hidden_dropout", 0, 1, auto=hidden_dropout)
    if hidden_dropout and depth == 1:
        raise ValueError("hidden_dropout has no effect with one hidden layer.")
    frozen = "freeze_hidden" in given and given.flag("freeze_hidden")
    group_lasso = given.real("group_lasso", 0, auto=0.0)
    linear_score = given.flag("linear_score", not frozen)
    if frozen and (group_lasso or linear_score):
        name = "group_lasso" if group_lasso else "linear_score"
        raise ValueError(f"{name} has no effect with freeze_hidden=True.")
    return FineTuningSettings(
        solver=solver,
        max_iter=given.integer("max_iter", 0, max_iter),
        weight_decay=given.real("weight_decay", 0, auto=0.0),
        group_lasso=group_lasso,
        shrink=given.real(
            "shrink", 0, 1, closed="right", auto=_SHRINK if depth == 1 else 1
        ),
        linear_score=linear_score,
        freeze_hidden=frozen,
        dtype=dtype,
        learning_rate=given.real("learning_rate", 0, closed="neither", auto=rate),
        batch_size=batch_size,
        input_dropout=given.real("input_dropout", 0, 1, auto=auto.input_dropout(shape)),
        hidden_dropout=hidden_dropout,
    )


def auto_iterations(solver: str, shape: DataShape, batch_size: int) -> int:
    """The most iterations of fine-tuning that folds choose; for Adam, the epochs."""
    if solver == "adam":
        return auto.max_iter(shape, shape.n_rows, batch_size)
    return _AUTO_ITERATIONS
