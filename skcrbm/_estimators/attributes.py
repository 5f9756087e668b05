"""Between a model and its estimator's attributes, whose names are the stored format.

The fitted attributes *are* the model: every method reads it from them. This module
alone touches the private attributes of an estimator other than ``self``.
"""

import math
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._devices import to_host, wrap
from .._encoding.reader import Reader
from .._forecast.later_rows import Forecast
from .._network.fit_network import NetworkResult
from .._rbm.distribution import Grid
from .._rbm.fitted import FittedRBM
from .._rbm.network import Network
from .._rbm.parameters import Layer, RBMParameters
from .._rbm.predictor import Predictor
from .._rbm.scaling import Scaling
from .._storage import format as storage
from .._training.monitor import History
from .._training.records import Checkpoint
from .._tuning.auto import Defaults
from .._tuning.committee import CommitteeResult
from .._tuning.continuation import with_new_states
from .._tuning.plans import RBMResult
from .._whole_table.model import DrawingAids, TableModel
from .._whole_table.pairs import UnseenPairs

#: The attribute for each of a ``FittedRBM``'s arrays of one value a unit.
_BY_UNIT = {
    "visible_variance": "visible_variance_",
    "offset": "feature_offset_",
    "span": "feature_scale_",
    "mean": "feature_mean_",
    "variance": "feature_variance_",
    "observed": "_observed",
}
#: The attribute for each part of the ``RBMParameters``, which holds it transposed.
_WEIGHTS = {
    "weights": "components_",
    "hidden_bias": "intercept_hidden_",
    "visible_bias": "intercept_visible_",
}
_LABEL_WEIGHTS = {
    "label_weights": "label_components_",
    "label_bias": "intercept_label_",
}
_RBM_CURVES = "reconstruction", "free_energy_gap"

# Kept outside the models, since a prediction must leave their attributes as they are.
_OPENED_READERS: WeakKeyDictionary[Any, tuple[Any, Reader]] = WeakKeyDictionary()


def read_parameters(rbm: Any) -> RBMParameters:
    n_classes = rbm.intercept_label_.shape[0] if hasattr(rbm, "intercept_label_") else 0
    n_hidden, n_visible = rbm.components_.shape
    has_temperature = hasattr(rbm, "sharpness_")
    parameters = RBMParameters(
        n_visible, n_hidden, n_classes, np.float64, has_temperature=has_temperature
    )
    if has_temperature:
        parameters.log_inverse_temperature[:] = math.log(rbm.sharpness_)
    for part, name in (_WEIGHTS | _LABEL_WEIGHTS if n_classes else _WEIGHTS).items():
        getattr(parameters, part)[:] = to_host(getattr(rbm, name)).T
    return parameters


def read_model(rbm: Any) -> FittedRBM:
    return FittedRBM(
        read_parameters(rbm),
        visible_units=rbm.visible_units_,
        columns=rbm._units["columns"],
        hidden_units=rbm.hidden_units_,
        mean_field_steps=rbm.mean_field_steps_,
        like=wrap(rbm.components_),
        reliability=rbm._units["reliability"],
        **{part: to_host(getattr(rbm, name)) for part, name in _BY_UNIT.items()},
    )


def defaults_of(rbm: Any) -> Defaults:
    """The record of what this kind of RBM is for."""
    return rbm._defaults


def members_of(model: Any) -> list[Any]:
    """A search's fold models, or the one RBM."""
    return getattr(model, "estimators_", [model])


def read_rbms(model: Any) -> Predictor:
    grid = read_grid(model)
    return Predictor.of_rbms(
        list(map(read_model, members_of(model))), grid.means if grid else None
    )


def read_predictor(model: Any, *, infers: bool = True) -> Predictor:
    """The model for prediction. It shares the weights, which take long to copy.

    The RBM that ``infers`` missing values is a copy, so complete rows go without.
    """
    if not hasattr(model, "coefs_"):
        grid = read_grid(model)
        members = [_as_network(rbm, infers) for rbm in members_of(model)]
        return Predictor(members, grid.means if grid else None)
    first = members_of(model.rbms_[0])[0] if model.rbms_ and infers else None
    network = Network(
        list(map(Layer, map(to_host, model.coefs_), map(to_host, model.intercepts_))),
        [Scaling(*pair) for pair in model._scalings],
        model._associative,
        first and read_model(first),
        to_host(model._column_means),
    )
    return Predictor([network], None, getattr(model, "_target_range", None))


def _as_network(rbm: Any, infers: bool) -> Network:
    hidden = Layer(to_host(rbm.components_).T, to_host(rbm.intercept_hidden_))
    labels = Layer(to_host(rbm.label_components_), to_host(rbm.intercept_label_))
    mean = to_host(rbm.feature_mean_)
    scale = to_host(rbm.feature_scale_) * np.sqrt(to_host(rbm.visible_variance_))
    first = read_model(rbm) if infers else None
    factor = getattr(rbm, "sharpness_", 1.0)
    return Network([hidden, labels], [Scaling(mean, scale)], True, first, mean, factor)


def read_grid(model: Any) -> Grid | None:
    return storage.opened_grid(model._grid) if hasattr(model, "_grid") else None


def read_shares(model: Any) -> dict[str, Any]:
    """The summary of a predictor's shares. The RBMs inside another model have none."""
    return getattr(model, "_shares", {})


def read_rows_seen(model: Any) -> dict[str, Any]:
    """What ``fit`` made of its rows. Inner RBMs and formats 1 to 4 lack it."""
    return getattr(model, "_rows_seen", {})


def read_reader(model: Any) -> Reader:
    """The model's reader. It is cached, since opening it takes longer than a row."""
    stored = model._reader
    opened = _OPENED_READERS.get(model)
    if opened is None or opened[0] is not stored:
        opened = _OPENED_READERS[model] = stored, storage.opened(stored)
    return opened[1]


def read_checkpoint(rbm: Any) -> Checkpoint:
    return Checkpoint(
        read_model(rbm), storage.opened_training_state(rbm._training_state)
    )


def result_to_continue(rbm: Any, reader: Reader) -> RBMResult:
    """Return all that an RBM needs to train further, on the units of a new reader."""
    curves = {name: list(getattr(rbm, f"{name}_curve_") or []) for name in _RBM_CURVES}
    history = History(
        list(rbm.loss_curve_), list(rbm.validation_loss_curve_ or []), curves
    )
    checkpoint = read_checkpoint(rbm)
    if (old := read_reader(rbm).encoding) and reader.encoding:
        checkpoint = with_new_states(checkpoint, old, reader.encoding)
    lasso = getattr(rbm, "group_lasso_", 0.0)
    return RBMResult(checkpoint, history, rbm._seeds, read_grid(rbm), group_lasso=lasso)


def n_rows_seen(rbm: Any) -> int:
    return rbm._training_state["statistics"]["n_rows"]


def read_time_column(model: Any) -> int | None:
    return model._time["column"]


def read_forecast(model: Any) -> Forecast | None:
    return storage.opened(model._time["forecast"])


def models_whole_table(model: Any) -> bool:
    return model._models_whole_table


def table_model(rbm: Any) -> TableModel:
    unseen = UnseenPairs(rbm._unseen["states"], rbm._unseen["bits"])
    aids = DrawingAids(
        rbm._codes["bits"],
        unseen,
        storage.opened_tilts(rbm._codes["tilts"]),
        rbm._codes["dropped_rules"],
        rbm._codes["bias_shifts"],
    )
    return TableModel(read_model(rbm), read_reader(rbm), aids)


def shallow_copy(model: Any) -> Any:
    """Copy an estimator without storing it, which would fetch it from any device."""
    found = set_attributes(object.__new__(type(model)), vars(model))
    if model in _OPENED_READERS:
        _OPENED_READERS[found] = _OPENED_READERS[model]
    return found


def set_attributes(estimator: Any, values: Mapping[str, Any]) -> Any:
    for name, value in values.items():
        setattr(estimator, name, value)
    return estimator


def set_forecast(
    model: Any, forecast: Forecast | None, *, is_frozen: bool = False
) -> None:
    """Give it to the model, and to the inner predictors that take the same tables.

    If the lowest RBM ``is_frozen``, that is the user's own, and stays as it is.
    """
    model._time = model._time | {"forecast": storage.stored(forecast)}
    for inner in getattr(model, "estimators_", getattr(model, "rbms_", [])[:1]):
        if inner._is_predictor and not is_frozen:
            set_forecast(inner, forecast)


def of_columns(model: Any) -> dict[str, Any]:
    """The attributes by which an estimator takes the tables that ``model`` takes."""
    time = model._time | {"forecast": None}
    return of_names(model) | {"_reader": model._reader, "_time": time}


def of_reader(reader: Reader, time_column: int | None = None) -> dict[str, Any]:
    return {
        "_reader": storage.stored(reader),
        "_time": {"column": time_column, "forecast": None},
    }


def of_names(model: Any) -> dict[str, Any]:
    found = {"n_features_in_": model.n_features_in_}
    if hasattr(model, "feature_names_in_"):
        found["feature_names_in_"] = model.feature_names_in_.copy()
    return found


def of_units(n_units: int) -> dict[str, Any]:
    """The attributes by which an RBM takes units as they are."""
    return {"n_features_in_": n_units} | of_reader(Reader())


def of_checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    model = checkpoint.model
    parameters = model.parameters
    names = _WEIGHTS | _LABEL_WEIGHTS if parameters.has_labels else _WEIGHTS
    return {
        **{name: getattr(parameters, part).T for part, name in names.items()},
        **{name: getattr(model, part).copy() for part, name in _BY_UNIT.items()},
        # In a dict, since scikit-learn expects every bare array on the device of X.
        "_units": {
            "visible": model.visible_units.copy(),
            "columns": model.columns.copy(),
            "reliability": model.reliability,
        },
        "hidden_units_": model.hidden_units,
        "mean_field_steps_": model.mean_field_steps,
        "_training_state": storage.stored_training_state(checkpoint.state),
    }


def of_history(history: History) -> dict[str, Any]:
    watched = history.best_iteration is not None
    return {
        "n_iter_": len(history.losses),
        "loss_curve_": history.losses,
        "validation_loss_curve_": history.validation_losses
        or ([] if watched else None),
        "best_validation_loss_": history.best_loss if watched else None,
        "best_iteration_": history.best_iteration,
    }


def of_rbm(result: RBMResult) -> dict[str, Any]:
    settings = result.settings
    assert settings
    assert result.parameters
    found = of_checkpoint(result.checkpoint) | of_history(result.history)
    found |= {
        f"{name}_curve_": result.history.curves.get(name) or None
        for name in _RBM_CURVES
    }
    found |= {
        "_seeds": result.seeds,
        "n_components_": settings.n_hidden,
        "learning_rate_": settings.learning_rate,
        "learning_rate_schedule_": settings.schedule,
        "average_": settings.average,
        "weight_decay_": settings.weight_decay,
        "batch_size_": settings.batch_size,
        "max_iter_": settings.n_epochs,
    }
    if "group_lasso" in result.parameters:
        found["group_lasso_"] = settings.group_lasso
    if "learn_variance" in result.parameters:
        found["learn_variance_"] = settings.learn_variance
    if settings.n_classes:
        found["calibrate_"] = settings.calibrate
        found["alpha_"] = settings.objective.alpha
        found["linear_score_"] = settings.linear_score
        found["input_dropout_"] = settings.input_dropout
    if result.grid:
        logarithm = result.checkpoint.model.parameters.log_inverse_temperature
        found["sharpness_"] = math.exp(logarithm.sum())
        found["_grid"] = storage.stored_grid(result.grid)
    return found


def of_drawing_aids(aids: DrawingAids) -> dict[str, Any]:
    return {
        "_codes": {
            "bits": aids.codes,
            "tilts": storage.stored_tilts(aids.tilts),
            "dropped_rules": list(aids.dropped_rules),
            "bias_shifts": aids.bias_shifts,
        },
        "_unseen": {"states": aids.unseen.states, "bits": aids.unseen.bits},
    }


def of_search(result: CommitteeResult, members: list[Any]) -> dict[str, Any]:
    best = result.best_index
    return {
        "estimators_": members,
        "cv_results_": result.cv_results,
        "best_index_": best,
        "best_params_": dict(result.cv_results["params"][best]),
        "best_score_": float(result.cv_results["mean_test_score"][best]),
        "alpha_": result.cv_results["params"][best]["alpha"],
        "n_splits_": result.n_folds,
        "n_components_": sum(rbm.n_components_ for rbm in members),
    } | ({"_grid": storage.stored_grid(result.grid)} if result.grid else {})


def of_network(result: NetworkResult) -> dict[str, Any]:
    network = result.network
    settings = result.settings
    of_adam = "learning_rate", "batch_size", "input_dropout", "hidden_dropout"
    adam = settings.solver == "adam"
    found = of_history(result.history) | {
        "coefs_": [layer.weights.copy() for layer in network.layers],
        "intercepts_": [layer.bias.copy() for layer in network.layers],
        "_scalings": [(scaling.centre, scaling.scale) for scaling in network.scalings],
        "_column_means": network.mean,
        "_had_blanks": result.had_missing,
        "initial_loss_": result.history.initial_losses[0],
        "initial_validation_loss_": result.history.initial_losses[1],
        "max_iter_": settings.max_iter,
        "group_lasso_": settings.group_lasso,
        "shrink_": settings.shrink,
        "linear_score_": settings.linear_score,
        "held_out_losses_": result.held_out_losses,
        "calibrate_": result.calibrated,
        "weight_decay_": settings.weight_decay,
        **{f"{name}_": getattr(settings, name) if adam else None for name in of_adam},
    }
    if result.target_scaling:
        found["_target_scaling"] = result.target_scaling[:2]
        found["_target_range"] = result.target_scaling[2:]
        found["n_ordinal_units_"] = result.n_ordinal_units
    return found
