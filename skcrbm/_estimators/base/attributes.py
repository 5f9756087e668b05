"""Between a model and its estimator's attributes, whose names are the stored format.

The fitted attributes *are* the model: every method reads it from them.
"""

import math
from copy import copy
from typing import Any

import numpy as np

from ..._data.reader import Reader
from ..._devices import to_host, wrap
from ..._models.distribution import Grid
from ..._models.fitted import Committee, FittedRBM
from ..._models.parameters import RBMParameters
from ..._training.monitor import Monitor
from ..._training.records import Checkpoint, RBMSettings
from .storage import (
    opened_grid,
    opened_reader,
    opened_training_state,
    stored_reader,
    stored_training_state,
)

#: The attribute for each of a ``FittedRBM``'s arrays of one value a unit.
_BY_UNIT = {
    "visible_variance": "visible_variance_",
    "offset": "feature_offset_",
    "span": "feature_scale_",
    "columns": "visible_columns_",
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


def read_parameters(rbm: Any) -> RBMParameters:
    n_classes = rbm.intercept_label_.shape[0] if hasattr(rbm, "intercept_label_") else 0
    n_hidden, n_visible = rbm.components_.shape
    sharpened = hasattr(rbm, "sharpness_")
    parameters = RBMParameters(
        n_visible, n_hidden, n_classes, np.float64, sharpened=sharpened
    )
    if sharpened:
        parameters.log_sharpness[:] = math.log(rbm.sharpness_)
    for part, name in (_WEIGHTS | _LABEL_WEIGHTS if n_classes else _WEIGHTS).items():
        getattr(parameters, part)[:] = to_host(getattr(rbm, name)).T
    return parameters


def read_model(rbm: Any) -> FittedRBM:
    return FittedRBM(
        read_parameters(rbm),
        visible_units=rbm.visible_units_,
        hidden_units=rbm.hidden_units_,
        mean_field_steps=rbm.mean_field_steps_,
        like=wrap(rbm.components_),
        **{part: to_host(getattr(rbm, name)) for part, name in _BY_UNIT.items()},
    )


def read_committee(model: Any) -> Committee:
    """Of one RBM, or of a search's fold models."""
    members = list(map(read_model, getattr(model, "estimators_", [model])))
    grid = read_grid(model)
    return Committee(members, grid.means if grid else None)


def read_grid(model: Any) -> Grid | None:
    return opened_grid(model._grid) if hasattr(model, "_grid") else None


def read_reader(model: Any) -> Reader:
    return opened_reader(model._reader)


def write_reader(model: Any, reader: Reader) -> None:
    model._reader = stored_reader(reader)


def read_checkpoint(rbm: Any) -> Checkpoint:
    return Checkpoint(read_model(rbm), opened_training_state(rbm._training_state))


def write_checkpoint(rbm: Any, checkpoint: Checkpoint) -> None:
    model, parameters = checkpoint.model, checkpoint.model.parameters
    names = _WEIGHTS | _LABEL_WEIGHTS if parameters.has_labels else _WEIGHTS
    for part, name in names.items():
        setattr(rbm, name, getattr(parameters, part).T)
    for part, name in _BY_UNIT.items():
        setattr(rbm, name, getattr(model, part).copy())
    if hasattr(rbm, "_grid"):
        rbm.sharpness_ = math.exp(parameters.log_sharpness.sum())
    # In a dict, since scikit-learn expects every bare array on the device of X.
    rbm._units = {"visible": model.visible_units.copy()}
    rbm.hidden_units_ = model.hidden_units
    rbm.mean_field_steps_ = model.mean_field_steps
    rbm._training_state = stored_training_state(checkpoint.state)


def write_settings(rbm: Any, settings: RBMSettings) -> None:
    rbm.n_components_ = settings.n_hidden
    rbm.learning_rate_ = settings.learning_rate
    rbm.learning_rate_schedule_ = settings.schedule
    rbm.average_ = settings.average
    rbm.weight_decay_ = settings.weight_decay
    rbm.batch_size_ = settings.batch_size
    rbm.max_iter_ = settings.n_epochs
    if hasattr(rbm, "learn_variance"):
        rbm.learn_variance_ = settings.learn_variance
    if settings.n_classes:
        rbm.alpha_ = settings.objective.alpha
        rbm.input_dropout_ = settings.input_dropout


def write_curves(estimator: Any, monitor: Monitor) -> None:
    watched = monitor.best_vector is not None
    estimator.n_iter_ = len(monitor.losses)
    estimator.loss_curve_ = list(monitor.losses)
    estimator.validation_loss_curve_ = list(monitor.validation_losses) or (
        [] if watched else None
    )
    estimator.best_validation_loss_ = monitor.best_loss if watched else None
    estimator.best_iteration_ = monitor.best_iteration if watched else None


def write_rbm_curves(rbm: Any, monitor: Monitor) -> None:
    write_curves(rbm, monitor)
    for name in _RBM_CURVES:
        setattr(rbm, f"{name}_curve_", list(monitor.curves.get(name, ())) or None)


def continue_curves(rbm: Any, monitor: Monitor) -> None:
    monitor.losses = list(rbm.loss_curve_)
    monitor.validation_losses = list(rbm.validation_loss_curve_ or [])
    monitor.curves = {n: list(getattr(rbm, f"{n}_curve_") or []) for n in _RBM_CURVES}


def copy_columns(source: Any, target: Any) -> None:
    target.n_features_in_ = source.n_features_in_
    if hasattr(source, "feature_names_in_"):
        target.feature_names_in_ = source.feature_names_in_.copy()


def share_columns(model: Any, rbm: Any) -> None:
    """Have an RBM that learned from the model's units take the tables that it takes."""
    for each in [rbm, *getattr(rbm, "estimators_", [])]:
        copy_columns(model, each)
        each._reader = model._reader
        each.categorical_features, each.n_bins = model._reader["choice"]


def without_columns(rbm: Any) -> Any:
    """The RBM as one that takes and gives units."""
    write_reader(rbm := copy(rbm), Reader())
    return rbm
