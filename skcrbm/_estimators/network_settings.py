"""From a network's parameters to checked settings, with "auto" resolved."""

from typing import Any

import numpy as np

from .._training.fine_tuning import FULL_BATCH_SOLVERS, FineTuningSettings
from . import auto
from .parameter_checks import (
    check_integer,
    check_option,
    check_real,
    choose,
    is_auto,
)


def fine_tuning_settings(
    network: Any,
    shape: auto.DataShape,
    dtype: np.dtype[Any],
    *,
    polishing: int | None,
    freeze_hidden: bool,
    classifies: bool,
    depth: int,
) -> FineTuningSettings:
    """``polishing`` is what "auto" runs from a converged start that nothing guards.

    ``classifies`` says that the start already does, which large steps would undo.
    """
    solver = check_option(network.solver, "solver", [*FULL_BATCH_SOLVERS, "adam"])
    batch_size = choose(network, "batch_size", auto.batch_size(shape), check_integer, 1)
    rate = auto.learning_rate(shape, "adam") / (3 if classifies else 1)
    if solver == "adam":
        max_iter = auto.max_iter(shape, shape.n_rows, batch_size)
    else:
        max_iter = auto.FULL_BATCH_ITERATIONS if polishing is None else polishing
        for name in "learning_rate", "batch_size", "input_dropout", "hidden_dropout":
            if not is_auto(getattr(network, name), name):
                raise ValueError(f"{name} has no effect with solver={solver!r}.")
    hidden_dropout = auto.HIDDEN_DROPOUT if depth > 1 else 0.0
    hidden_dropout = choose(network, "hidden_dropout", hidden_dropout, check_real, 0, 1)
    if hidden_dropout and depth == 1:
        raise ValueError("hidden_dropout has no effect with one hidden layer.")
    return FineTuningSettings(
        solver=solver,
        max_iter=choose(network, "max_iter", max_iter, check_integer, 0),
        weight_decay=choose(
            network, "weight_decay", auto.weight_decay(shape), check_real, 0
        ),
        freeze_hidden=freeze_hidden,
        dtype=dtype,
        learning_rate=choose(
            network, "learning_rate", rate, check_real, 0, closed="neither"
        ),
        batch_size=batch_size,
        input_dropout=choose(
            network, "input_dropout", auto.input_dropout(shape), check_real, 0, 1
        ),
        hidden_dropout=hidden_dropout,
    )
