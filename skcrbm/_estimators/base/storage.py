"""The format of stored models: their attributes, as arrays and built-in types.

Every stored name is spelled out, here or in ``attributes``, so no rename changes it.
"""

from typing import Any

import numpy as np

from ..._data.statistics import ColumnStatistics
from ..._models.scaling import RBMScaling
from ..._runtime.tasks import DURING_FIT
from ..._training.records import TrainingState

#: To change what a model holds, raise this and add a migration.
FORMAT_VERSION = 2
_KEY = "_skcrbm_format"

# The stored names in an RBM's ``_training_state``, and the fields called otherwise.
_STATE = "n_unlabelled moments n_steps lead chains noise_state"
_SCALING = "centre scale offset span hidden_centre visible_units hidden_units"
_STATISTICS = "n_rows total_weight n_holes observed mean variance minimum maximum"
_FIELDS = {"noise_state": "rng_state", "n_holes": "n_missing"}


def stored_state(state: dict[str, Any]) -> dict[str, Any]:
    """For pickle, joblib, skops and ``copy``."""
    kept = {name: value for name, value in state.items() if name not in DURING_FIT}
    return kept | {_KEY: FORMAT_VERSION}


def current_state(stored: dict[str, Any], kind: str) -> dict[str, Any]:
    state = dict(stored)
    version = state.pop(_KEY, FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind} was stored by a newer skcrbm, in format version {version}. "
            f"The installed one reads up to version {FORMAT_VERSION}: upgrade it to "
            "open the model."
        )
    return _from_format_1(state) if version == 1 else state


def stored_training_state(state: TrainingState) -> dict[str, Any]:
    def stored(record: Any, names: str) -> dict[str, Any]:
        return {n: getattr(record, _FIELDS.get(n, n)) for n in names.split()}

    return stored(state, _STATE) | {
        "coding": stored(state.scaling, _SCALING),
        "statistics": stored(state.statistics, _STATISTICS),
    }


def opened_training_state(stored: dict[str, Any]) -> TrainingState:
    def opened(values: dict[str, Any], names: str) -> dict[str, Any]:
        return {_FIELDS.get(n, n): values[n] for n in names.split()}

    return TrainingState(
        RBMScaling(**opened(stored["coding"], _SCALING)),
        ColumnStatistics(**opened(stored["statistics"], _STATISTICS)),
        **opened(stored, _STATE),
    )


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """It kept part of the model in the training state, and part in its code."""
    if "_training_state" in state:
        training = state["_training_state"] = dict(state["_training_state"])
        scaling = training["coding"] = dict(training["coding"])
        kinds = np.array(["bernoulli", "gaussian"])
        scaling["visible_units"] = kinds[scaling.pop("gaussian").astype(int)]
        scaling["hidden_units"] = str(kinds[int(scaling.pop("gaussian_hidden"))])
        n_steps = 3 if "classes_" in state else 10
        state |= {
            "visible_units_": scaling["visible_units"].copy(),
            "hidden_units_": scaling["hidden_units"],
            "feature_variance_": training["statistics"]["variance"].copy(),
            "_observed": training["statistics"]["observed"] > 0,
            "mean_field_steps_": n_steps if training.pop("generative") else 0,
        }
    if state.get("_unfolded") is not None:
        state["_unfolded"].mean_field_steps_ = 2
    return state
