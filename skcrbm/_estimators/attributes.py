"""Between a model and its estimator's attributes, whose names are the stored format.

The fitted attributes *are* the model: every method reads it from them. This module
alone touches the private attributes of an estimator other than ``self``.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._constructors import all_parameters
from .._devices import computing_on, is_foreign, on_device, place, to_host, unwrap, wrap
from .._encoding.reader import Reader
from .._forecast.later_rows import Forecast
from .._network.fit_network import NetworkResult
from .._rbm.distribution import Grid
from .._rbm.fitted import Committee, FittedNetwork, FittedRBM, Predictor
from .._rbm.parameters import Layer, RBMParameters
from .._rbm.scaling import Scaling
from .._rows.inputs import dispatched
from .._rows.matrices import is_far_from_zero
from .._storage import format as storage
from .._training.monitor import History
from .._training.records import Checkpoint, RBMResult
from .._tuning.auto import Defaults
from .._tuning.committee import CommitteeResult
from .._whole_table.model import TableModel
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

# Labels and names may be strings, which no device holds.
_ALWAYS_ON_HOST = "classes_", "feature_names_in_"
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


def task_of(rbm: Any) -> Defaults:
    """The record of what this kind of RBM is for."""
    return rbm._task


def members_of(model: Any) -> list[Any]:
    """A search's fold models, or the one RBM."""
    return getattr(model, "estimators_", [model])


def read_committee(model: Any) -> Committee:
    grid = read_grid(model)
    return Committee(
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
    network = FittedNetwork(
        list(map(Layer, map(to_host, model.coefs_), map(to_host, model.intercepts_))),
        [Scaling(*pair) for pair in model._scalings],
        model._associative,
        first and read_model(first),
        to_host(model._column_means),
    )
    return Predictor([network], None, getattr(model, "_target_range", None))


def _as_network(rbm: Any, infers: bool) -> FittedNetwork:
    hidden = Layer(to_host(rbm.components_).T, to_host(rbm.intercept_hidden_))
    labels = Layer(to_host(rbm.label_components_), to_host(rbm.intercept_label_))
    mean = to_host(rbm.feature_mean_)
    scale = to_host(rbm.feature_scale_) * np.sqrt(to_host(rbm.visible_variance_))
    first = read_model(rbm) if infers else None
    factor = getattr(rbm, "sharpness_", 1.0)
    return FittedNetwork(
        [hidden, labels], [Scaling(mean, scale)], True, first, mean, factor
    )


def read_grid(model: Any) -> Grid | None:
    return storage.opened_grid(model._grid) if hasattr(model, "_grid") else None


def read_shares(model: Any) -> dict[str, Any]:
    """The summary of a predictor's shares. The RBMs inside another model have none."""
    return getattr(model, "_shares", {})


def read_reader(model: Any) -> Reader:
    """The model's reader. It is cached, since opening it takes longer than a row."""
    stored = model._reader
    opened = _OPENED_READERS.get(model)
    if opened is None or opened[0] is not stored:
        opened = _OPENED_READERS[model] = stored, storage.opened_reader(stored)
    return opened[1]


def read_checkpoint(rbm: Any) -> Checkpoint:
    return Checkpoint(
        read_model(rbm), storage.opened_training_state(rbm._training_state)
    )


def read_result(rbm: Any) -> RBMResult:
    """All that an RBM needs in order to train further."""
    curves = {name: list(getattr(rbm, f"{name}_curve_") or []) for name in _RBM_CURVES}
    history = History(
        list(rbm.loss_curve_), list(rbm.validation_loss_curve_ or []), curves
    )
    codes = rbm._codes["bits"] if hasattr(rbm, "_codes") else None
    lasso = getattr(rbm, "group_lasso_", 0.0)
    return RBMResult(
        read_checkpoint(rbm),
        history,
        rbm._seeds,
        read_grid(rbm),
        codes,
        group_lasso=lasso,
    )


def table_model(rbm: Any) -> TableModel:
    unseen = UnseenPairs(rbm._unseen["states"], rbm._unseen["bits"])
    return TableModel(
        read_model(rbm),
        read_reader(rbm),
        rbm._codes["bits"],
        unseen,
        storage.opened_tilts(rbm._codes["tilts"]),
    )


def set_attributes(estimator: Any, values: Mapping[str, Any]) -> Any:
    for name, value in values.items():
        setattr(estimator, name, value)
    return estimator


def set_forecast(model: Any, forecast: Forecast | None) -> None:
    """Give it to the model, and to the inner ones that take the same tables."""
    model._reader = storage.stored_reader(
        replace(read_reader(model), forecast=forecast)
    )
    for inner in getattr(model, "estimators_", getattr(model, "rbms_", [])[:1]):
        if hasattr(inner, "time_column"):
            set_forecast(inner, forecast)


def of_columns(model: Any, reader: Reader | None = None) -> dict[str, Any]:
    """The attributes by which an estimator takes the tables that ``model`` takes."""
    return column_names(model) | (of_reader(reader) or {"_reader": model._reader})


def of_reader(reader: Reader | None) -> dict[str, Any]:
    return {"_reader": storage.stored_reader(reader)} if reader else {}


def column_names(model: Any) -> dict[str, Any]:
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
    if result.codes is not None and result.tilts:
        tilts = storage.stored_tilts(result.tilts)
        found["_codes"] = {"bits": result.codes, "tilts": tilts}
    if result.unseen:
        found["_unseen"] = {"states": result.unseen.states, "bits": result.unseen.bits}
    return found


def of_search(result: CommitteeResult, members: list[Any]) -> dict[str, Any]:
    best = result.best_index
    return {
        "estimators_": members,
        "cv_results_": result.scores,
        "best_index_": best,
        "best_params_": dict(result.scores["params"][best]),
        "best_score_": float(result.scores["mean_test_score"][best]),
        "alpha_": result.scores["params"][best]["alpha"],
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


def fitted_arrays(estimator: Any) -> dict[str, Any]:
    """The attributes that follow X to its device: arrays, and lists of them."""

    def holds_arrays(value: Any) -> bool:
        first = value[0] if type(value) is list and value else value
        return isinstance(first, np.ndarray) or is_foreign(first)

    found = {n: value for n, value in vars(estimator).items() if holds_arrays(value)}
    others = {*_ALWAYS_ON_HOST, *all_parameters(estimator)} if found else ()
    return {name: value for name, value in found.items() if name not in others}


def move_fitted_arrays(estimator: Any, X: Any) -> None:
    if on_device(X := dispatched(X)):
        arrays = to_host(fitted_arrays(estimator))
        with computing_on(X):
            set_attributes(
                estimator, unwrap(place(arrays, X)) if _can_hold_model(X) else arrays
            )


def _can_hold_model(X: Any) -> bool:
    """Whether the device's widest float keeps the precision of X's weights."""
    if X.device.has_float64:
        return True
    X = X.astype(np.float32, copy=False)
    missing = np.isnan(X)
    low = to_host(np.where(missing, np.inf, X).min(axis=0))
    high = to_host(np.where(missing, -np.inf, X).max(axis=0))
    return not ((low <= high) & is_far_from_zero(low, high)).any()


def require_same_device(estimator: Any, X: Any, method: str) -> None:
    """Refuse X unless it is on the model's device. A model in NumPy takes any."""
    fitted = any_fitted_array(estimator)
    if on_device(fitted) and not (on_device(X) and X.device is fitted.device):
        raise ValueError(
            f"The input of {type(estimator).__name__}.{method}() must use the same "
            f"namespace and device as that of fit: {fitted.device}. The model from "
            "to_numpy() takes any."
        )


def any_fitted_array(estimator: Any) -> Any:
    for value in fitted_arrays(estimator).values():
        return wrap(value[0] if type(value) is list else value)
    rbms = getattr(estimator, "rbms_", getattr(estimator, "estimators_", None))
    return any_fitted_array(rbms[-1]) if rbms else None
