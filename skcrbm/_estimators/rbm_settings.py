"""From an RBM estimator's parameters to checked settings, with "auto" resolved."""

from typing import Any

from .._models.gradient import Objective
from .._models.sparsity import Sparsity
from .._solvers.stochastic import STOCHASTIC_SOLVERS
from .._training.epochs import SCHEDULES
from .._training.memory import require_memory
from .._training.rbm import training_bytes
from .._training.rbm_records import RBMSettings
from . import auto
from .parameter_checks import (
    check_bool,
    check_dtype,
    check_integer,
    check_option,
    check_real,
    choose,
    is_auto,
)


def rbm_settings(
    rbm: Any,
    shape: auto.DataShape,
    n_rows: int,
    fitted_size: int | None = None,
    *,
    partial: bool = False,
    generative: bool = False,
) -> RBMSettings:
    """Settings for one call on ``n_rows`` rows, which may continue a fitted model.

    ``generative`` says that this has already learned to model its rows.
    """
    n_hidden = choose(
        rbm, "n_components", fitted_size or auto.n_components(shape), check_integer, 1
    )
    if fitted_size not in (None, n_hidden):
        raise ValueError(
            f"n_components is {n_hidden}, but the model to continue has {fitted_size} "
            "hidden units."
        )
    solver = check_option(rbm.solver, "solver", STOCHASTIC_SOLVERS)
    batch_size = choose(rbm, "batch_size", auto.batch_size(shape), check_integer, 1)
    n_epochs = choose(
        rbm, "max_iter", auto.max_iter(shape, n_rows, batch_size), check_integer, 0
    )
    schedule = _schedule(rbm, partial=partial)
    # Who asks for SGD or a full batch wants the textbook's update, with nothing added.
    full_batch = batch_size >= max(shape.n_rows, shape.n_unlabelled)
    plain = solver == "sgd" or (
        full_batch and not is_auto(rbm.batch_size, "batch_size")
    )
    alpha, dropout, unlabelled_weight = 1.0, 0.0, 0.0
    visible_units, gaussian_hidden = _units(rbm, shape)
    if shape.n_classes:
        alpha = choose(rbm, "alpha", auto.alpha(shape), check_real, 0, 1, closed="both")
        dropout = 0.0 if plain or alpha == 1 else auto.input_dropout(shape)
        dropout = choose(rbm, "input_dropout", dropout, check_real, 0, 1)
        unlabelled_weight = check_real(rbm.unlabeled_weight, "unlabeled_weight", 0)
        unlabelled_weight *= shape.n_unlabelled > 0
    samples = bool(alpha or unlabelled_weight)
    learn_variance = _learns_variance(rbm, visible_units != "bernoulli", plain=plain)
    settings = RBMSettings(
        n_hidden=n_hidden,
        n_classes=shape.n_classes,
        objective=_objective(rbm, alpha),
        unlabelled_weight=unlabelled_weight,
        mean_field_steps=auto.mean_field_steps(classifier=shape.n_classes > 0)
        if samples or generative
        else 0,
        visible_units=visible_units,
        gaussian_hidden=gaussian_hidden,
        learn_variance=learn_variance and samples,
        centering=check_bool(rbm.centering, "centering"),
        init=check_option(rbm.init, "init", ("normal", "small", "uniform")),
        solver=solver,
        learning_rate=choose(
            rbm,
            "learning_rate",
            auto.learning_rate(shape, solver),
            check_real,
            0,
            closed="neither",
        ),
        schedule=schedule,
        average=choose(
            rbm, "average", schedule == "constant" and not plain, check_bool
        ),
        momentum=check_real(rbm.momentum, "momentum", 0, 1),
        weight_decay=choose(
            rbm,
            "weight_decay",
            auto.weight_decay(shape, gaussian=visible_units != "bernoulli"),
            check_real,
            0,
        ),
        input_dropout=dropout,
        sparsity=_sparsity(rbm),
        batch_size=batch_size,
        n_epochs=1 if partial else n_epochs,
        shuffle=check_bool(rbm.shuffle, "shuffle"),
        dtype=check_dtype(rbm.dtype),
    )
    require_memory(
        training_bytes(settings, shape.n_features, n_rows),
        f"Training {n_hidden:,} hidden units on {shape.n_features:,} columns",
        "Lower n_components, hidden_layer_sizes or batch_size",
    )
    return settings


def _units(rbm: Any, shape: auto.DataShape) -> tuple[str, bool]:
    """The rule for the visible units, and whether the hidden ones are Gaussian."""
    if hasattr(rbm, "visible_units"):
        kinds = "auto", "bernoulli", "gaussian"
        kind = check_option(rbm.visible_units, "visible_units", kinds)
        return auto.visible_units(shape) if kind == "auto" else kind, False
    if not hasattr(rbm, "gaussian"):
        return "bernoulli", False
    visible_units = {"visible": "gaussian", "hidden": "bernoulli", "auto": "by_shape"}
    gaussian = check_option(rbm.gaussian, "gaussian", visible_units)
    if gaussian == "hidden" and rbm.sparsity_target is not None:
        raise ValueError("sparsity_target has no meaning with gaussian='hidden'.")
    return visible_units[gaussian], gaussian == "hidden"


def _learns_variance(rbm: Any, learnable: bool, *, plain: bool) -> bool:
    if not hasattr(rbm, "learn_variance"):
        return False
    learns = choose(rbm, "learn_variance", learnable and not plain, check_bool)
    if learns and not learnable:
        raise ValueError("learn_variance has no effect: no visible unit is Gaussian.")
    return learns


def _schedule(rbm: Any, *, partial: bool) -> str:
    name = "learning_rate_schedule"
    schedule = check_option(rbm.learning_rate_schedule, name, ["auto", *SCHEDULES])
    if partial and schedule == "linear":
        raise ValueError(
            f"partial_fit does not know when the stream ends, so {name} cannot be "
            "'linear'. Use 'constant', with average=True."
        )
    if schedule != "auto":
        return schedule
    # Otherwise a shorter run is the beginning of a longer one, and can be continued.
    whole_run = is_auto(rbm.max_iter, "max_iter") and not (partial or rbm.warm_start)
    return "linear" if whole_run else "constant"


def _objective(rbm: Any, alpha: float) -> Objective:
    return Objective(
        alpha,
        check_option(rbm.sampler, "sampler", ("cd", "pcd")) == "pcd",
        check_integer(rbm.n_gibbs_steps, "n_gibbs_steps", 1),
    )


def _sparsity(rbm: Any) -> Sparsity | None:
    strength = check_real(rbm.sparsity_strength, "sparsity_strength", 0)
    if rbm.sparsity_target is None:
        return None
    target = check_real(rbm.sparsity_target, "sparsity_target", 0, 1, closed="neither")
    return Sparsity(target, strength)
