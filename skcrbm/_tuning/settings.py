"""From an estimator's parameters to checked settings, with "auto" resolved."""

from .._checks import Parameters, check_dtype
from .._rbm.fitted import FittedRBM
from .._rbm.gradient import Objective
from .._rbm.sparsity import Sparsity
from .._rows.unit_choice import UnitChoice
from .._runtime.memory import require_memory
from .._solvers.stochastic import STOCHASTIC_SOLVERS
from .._training.monitor import Monitor
from .._training.rbm_trainer import training_bytes
from .._training.records import RBMSettings
from .._training.trainer import SCHEDULES
from . import auto
from .auto import DataShape

# The rows for each hidden unit from which on a plain RBM hardly overfits in its epochs.
_ROWS_THAT_FILL_A_UNIT = 20

#: The epochs without a gain after which training stops, as in ``MLPClassifier``.
PATIENCE = 10


def rbm_settings(
    given: Parameters,
    shape: DataShape,
    n_rows: int,
    previous: FittedRBM | None = None,
    *,
    partial: bool = False,
    prior_lasso: float | None = None,
) -> RBMSettings:
    """Settings for one call on ``n_rows`` rows, which may continue a fitted model.

    That model's group lasso times its rows is the ``prior_lasso``.
    """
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
    schedule = _schedule(given, shape, partial=partial, continues=previous is not None)
    alpha = 1.0
    dropout = lasso = unlabelled_weight = 0.0
    if shape.n_classes:
        alpha = given.real("alpha", 0, 1, closed="both", auto=auto.alpha(shape))
        dropout = 0.0 if alpha == 1 else auto.input_dropout(shape)
        dropout = given.real("input_dropout", 0, 1, auto=dropout)
    if "group_lasso" in given:
        usual = (
            prior_lasso or shape.defaults.lasso / shape.distinct_share
        ) / shape.n_rows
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
    supervised = shape.defaults.target is not None
    # A model that goes on has its score in its weights, and a stream's rows are few.
    is_first_fit = not (partial or previous)
    settings = RBMSettings(
        inverse_temperature=shape.defaults.inverse_temperature or 1,
        first_deviation=shape.defaults.first_deviation,
        whole_table=shape.defaults.whole_table,
        linear_share=shape.defaults.linear_share,
        n_hidden=n_hidden,
        n_classes=shape.n_classes,
        objective=Objective(
            alpha,
            persistent,
            given.integer("n_gibbs_steps", 1),
            lifetime=shape.defaults.chain_lifetime,
            generative_share=auto.generative_share(alpha, solver),
        ),
        has_temperature=bool(shape.defaults.inverse_temperature) and alpha < 1,
        unlabelled_weight=unlabelled_weight,
        mean_field_steps=shape.defaults.mean_field_steps if generative else 0,
        units=units,
        learn_variance=_learns_variance(given, units) and samples,
        centering=given.flag("centering"),
        init=given.option("init", ("normal", "small", "uniform")),
        solver=solver,
        learning_rate=given.real("learning_rate", 0, closed="neither", auto=rate),
        schedule=schedule,
        average=given.flag("average", schedule == "constant"),
        momentum=given.real("momentum", 0, 1),
        weight_decay=given.real("weight_decay", 0, auto=decay),
        group_lasso=lasso,
        input_dropout=dropout,
        sparsity=_sparsity(given),
        batch_size=batch_size,
        n_epochs=1 if partial else n_epochs,
        shuffle=given.flag("shuffle"),
        linear_score=supervised
        and given.flag("linear_score", is_first_fit)
        and alpha < 1,
        calibrate=supervised and given.flag("calibrate", True),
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
    usual = shape.defaults.validates
    if not shape.n_classes:
        scarce = shape.n_rows < _ROWS_THAT_FILL_A_UNIT * settings.n_hidden
        return (
            usual and scarce and settings.units.binary_hidden and not settings.sparsity
        )
    return usual and settings.objective.alpha < 1


def _learns_variance(given: Parameters, units: UnitChoice) -> bool:
    if "learn_variance" not in given:
        return False
    learns = given.flag("learn_variance", not units.binary_visible)
    if learns and units.binary_visible:
        raise ValueError("learn_variance has no effect: no visible unit is Gaussian.")
    return learns


def _schedule(
    given: Parameters, shape: DataShape, *, partial: bool, continues: bool
) -> str:
    name = "learning_rate_schedule"
    schedule = given.option(name, ["auto", *SCHEDULES])
    if partial and schedule == "linear":
        raise ValueError(
            f"partial_fit does not know when the stream ends, so {name} cannot be "
            "'linear'. Use 'constant', with average=True."
        )
    if schedule != "auto":
        return schedule
    return "constant" if partial or continues else shape.defaults.schedule


def _sparsity(given: Parameters) -> Sparsity | None:
    strength = given.real("sparsity_strength", 0)
    if given["sparsity_target"] is None:
        return None
    return Sparsity(given.real("sparsity_target", 0, 1, closed="neither"), strength)


def stopping_rule(given: Parameters) -> Monitor:
    return Monitor(given.integer("n_iter_no_change", 1, PATIENCE), given.real("tol", 0))
