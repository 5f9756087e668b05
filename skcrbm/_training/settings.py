"""From an estimator's parameters to checked settings, with "auto" resolved."""

from typing import Any

import numpy as np

from .._checks import Parameters, check_dtype
from .._data.unit_choice import UnitChoice
from .._models.fitted import FittedRBM
from .._models.gradient import Objective
from .._models.sparsity import Sparsity
from .._runtime.memory import require_memory
from .._solvers.stochastic import STOCHASTIC_SOLVERS
from . import auto
from .auto import DataShape
from .fine_tuning import FULL_BATCH_SOLVERS, FineTuningSettings
from .monitor import Monitor
from .rbm_trainer import training_bytes
from .records import RBMSettings
from .trainer import SCHEDULES

# The rows for each hidden unit from which on a plain RBM hardly overfits in its epochs.
_ROWS_THAT_FILL_A_UNIT = 20
# The most iterations of fine-tuning without an anchor. Early stopping ends it well
# before.
_FREE_ITERATIONS = 200
# The most ordinal units of a regressor. One for each of 48 bins does no better.
_ORDINAL_UNITS = 12
# The dropout between two hidden layers, whose many weights would otherwise overfit.
_HIDDEN_DROPOUT = 0.3
#: The precision of the prior around the pretrained weights. It is high, since
#: pretraining has used the same rows, which must not count twice.
ANCHOR = 300.0


def rbm_settings(
    given: Parameters,
    shape: DataShape,
    n_rows: int,
    previous: FittedRBM | None = None,
    *,
    partial: bool = False,
) -> RBMSettings:
    """Settings for one call on ``n_rows`` rows, which may continue a fitted model."""
    fitted_size = previous.parameters.shape[1] if previous else None
    size = auto.n_components(shape, streaming=partial)
    n_hidden = given.integer("n_components", 1, fitted_size or size)
    if fitted_size not in (None, n_hidden):
        raise ValueError(
            f"n_components is {n_hidden}, but the model to continue has {fitted_size} "
            "hidden units."
        )
    units = UnitChoice.of(given, has_missing=shape.missing_share > 0)
    if previous and previous.hidden_units != units.hidden:
        raise ValueError(
            "gaussian asks for other hidden units than the model to continue has."
        )
    solver = given.option("solver", STOCHASTIC_SOLVERS)
    batch_size = given.integer("batch_size", 1, auto.batch_size(shape))
    n_epochs = given.integer("max_iter", 0, auto.max_iter(shape, n_rows, batch_size))
    schedule = _schedule(given, shape, partial=partial)
    # Who asks for SGD or a full batch wants the textbook's update, with nothing added.
    full_batch = batch_size >= max(shape.n_rows, shape.n_unlabelled)
    plain = solver == "sgd" or (full_batch and shape.n_rows > 1)
    alpha = 1.0
    dropout = lasso = unlabelled_weight = 0.0
    if shape.n_classes:
        alpha = given.real("alpha", 0, 1, closed="both", auto=auto.alpha(shape))
        dropout = 0.0 if plain or alpha == 1 else auto.input_dropout(shape)
        dropout = given.real("input_dropout", 0, 1, auto=dropout)
    if "group_lasso" in given:
        usual = shape.task.lasso / shape.n_rows
        lasso = given.real("group_lasso", 0, auto=usual)
    if "unlabeled_weight" in given:
        unlabelled_weight = given.real("unlabeled_weight", 0) * (shape.n_unlabelled > 0)
    samples = bool(alpha or unlabelled_weight)
    generative = samples or (previous and previous.mean_field_steps)
    persistent = given.option("sampler", ("cd", "pcd")) == "pcd"
    rate = auto.learning_rate(shape, solver, batch_size)
    decay = (
        auto.weight_decay(shape) if shape.n_classes or not units.binary_visible else 0.0
    )
    supervised = shape.task.target is not None
    # A model that is to be continued must not depend on where a call ends.
    scores = not (plain or partial or given["warm_start"])
    settings = RBMSettings(
        task=shape.task,
        n_hidden=n_hidden,
        n_classes=shape.n_classes,
        objective=Objective(
            alpha,
            persistent,
            given.integer("n_gibbs_steps", 1),
            lifetime=shape.task.chain_lifetime,
            generative_share=auto.generative_share(alpha, solver),
        ),
        has_temperature=bool(shape.task.inverse_temperature) and alpha < 1,
        unlabelled_weight=unlabelled_weight,
        mean_field_steps=shape.task.mean_field_steps if generative else 0,
        units=units,
        learn_variance=_learns_variance(given, units, plain=plain) and samples,
        centering=given.flag("centering"),
        init=given.option("init", ("normal", "small", "uniform")),
        solver=solver,
        learning_rate=given.real("learning_rate", 0, closed="neither", auto=rate),
        schedule=schedule,
        average=given.flag("average", schedule == "constant" and not plain),
        momentum=given.real("momentum", 0, 1),
        weight_decay=given.real("weight_decay", 0, auto=decay),
        group_lasso=lasso,
        input_dropout=dropout,
        sparsity=_sparsity(given),
        batch_size=batch_size,
        n_epochs=1 if partial else n_epochs,
        is_plain=plain,
        shuffle=given.flag("shuffle"),
        linear_score=supervised and given.flag("linear_score", scores) and alpha < 1,
        calibrate=supervised and given.flag("calibrate", not plain),
        dtype=check_dtype(given["dtype"]),
    )
    require_memory(
        training_bytes(settings, shape.n_features, n_rows),
        f"Training {n_hidden:,} hidden units on {shape.n_features:,} inputs",
        "Lower n_components, hidden_layer_sizes or batch_size",
    )
    return settings


def validates(settings: RBMSettings, shape: DataShape) -> bool:
    """Whether "auto" may choose the epochs and the group lasso by validation.

    A purely generative model is not after the log loss.
    """
    usual = shape.task.validates and not settings.is_plain
    if not shape.n_classes:
        scarce = shape.n_rows < _ROWS_THAT_FILL_A_UNIT * settings.n_hidden
        return (
            usual and scarce and settings.units.binary_hidden and not settings.sparsity
        )
    return usual and settings.objective.alpha < 1


def _learns_variance(given: Parameters, units: UnitChoice, *, plain: bool) -> bool:
    if "learn_variance" not in given:
        return False
    learns = given.flag("learn_variance", not (units.binary_visible or plain))
    if learns and units.binary_visible:
        raise ValueError("learn_variance has no effect: no visible unit is Gaussian.")
    return learns


def _schedule(given: Parameters, shape: DataShape, *, partial: bool) -> str:
    name = "learning_rate_schedule"
    schedule = given.option(name, ["auto", *SCHEDULES])
    if partial and schedule == "linear":
        raise ValueError(
            f"partial_fit does not know when the stream ends, so {name} cannot be "
            "'linear'. Use 'constant', with average=True."
        )
    if schedule != "auto":
        return schedule
    return "constant" if partial or given["warm_start"] else shape.task.schedule


def _sparsity(given: Parameters) -> Sparsity | None:
    strength = given.real("sparsity_strength", 0)
    if given["sparsity_target"] is None:
        return None
    return Sparsity(given.real("sparsity_target", 0, 1, closed="neither"), strength)


def anchor(given: Parameters, *, trusted: bool) -> float:
    """Resolve ``anchor``. A ``trusted`` start is all supervised, and not validated."""
    return given.real("anchor", 0, auto=ANCHOR * trusted)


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
    *,
    anchor: float,
    classifies: bool,
    follows: bool,
    depth: int,
    is_rbm: bool,
) -> FineTuningSettings:
    """Resolve the settings of fine-tuning.

    If the start already ``classifies``, large steps would undo that.
    It ``follows`` its RBM closely, unless it is a linear output on a regression's.
    If the network ``is_rbm``, pretraining has minimised its very loss.
    """
    solver = given.option("solver", [*FULL_BATCH_SOLVERS, "adam"])
    batch_size = given.integer("batch_size", 1, auto.batch_size(shape))
    rate = auto.learning_rate(shape, "adam", batch_size) / (3 if classifies else 1)
    if solver == "adam":
        max_iter = auto.max_iter(shape, shape.n_rows, batch_size)
    else:
        # Near a firm anchor the optimum is soon reached.
        firm = follows and anchor >= ANCHOR
        max_iter = (
            (0 if is_rbm else shape.task.anchored_iterations)
            if firm
            else _FREE_ITERATIONS
        )
        for name in "learning_rate", "batch_size", "input_dropout", "hidden_dropout":
            if not given.is_auto(name):
                raise ValueError(f"{name} has no effect with solver={solver!r}.")
    hidden_dropout = _HIDDEN_DROPOUT if depth > 1 else 0.0
    hidden_dropout = given.real("hidden_dropout", 0, 1, auto=hidden_dropout)
    if hidden_dropout and depth == 1:
        raise ValueError("hidden_dropout has no effect with one hidden layer.")
    return FineTuningSettings(
        solver=solver,
        anchor=anchor,
        pull=anchor * shape.task.network_prior,
        max_iter=given.integer("max_iter", 0, max_iter),
        weight_decay=given.real(
            "weight_decay", 0, auto=auto.weight_decay(shape) * shape.task.network_prior
        ),
        freeze_hidden="freeze_hidden" in given and given.flag("freeze_hidden"),
        dtype=dtype,
        learning_rate=given.real("learning_rate", 0, closed="neither", auto=rate),
        batch_size=batch_size,
        input_dropout=given.real("input_dropout", 0, 1, auto=auto.input_dropout(shape)),
        hidden_dropout=hidden_dropout,
    )


def stopping_rule(given: Parameters) -> Monitor:
    return Monitor(given.integer("n_iter_no_change", 1, 10), given.real("tol", 0))
