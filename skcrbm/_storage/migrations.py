"""From the attributes of each earlier stored format to those of the next."""

from typing import Any

import numpy as np

from .._kernels.random import Generator


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """It read numbers alone, and kept part of the model in its training state."""
    state |= {"categorical_features": "auto", "n_bins": None}
    if "n_features_in_" in state:
        state["_reader"] = dict.fromkeys(
            ["low", "high", "stand_ins", "schema", "columns"]
        )
        state["_reader"] |= {"choice": ("auto", None), "infers": False}
    if "_training_state" in state:
        training = state["_training_state"] = dict(state["_training_state"])
        scaling = training["coding"] = dict(training["coding"])
        kinds = np.array(["bernoulli", "gaussian"])
        scaling["visible_units"] = kinds[scaling.pop("gaussian").astype(int)]
        scaling["hidden_units"] = str(kinds[int(scaling.pop("gaussian_hidden"))])
        scaling["columns"] = np.arange(len(scaling["centre"]))
        n_steps = 3 if "classes_" in state else 10
        state |= {
            "_units": {"visible": scaling["visible_units"].copy()},
            "visible_columns_": scaling["columns"].copy(),
            "hidden_units_": scaling["hidden_units"],
            "feature_variance_": training["statistics"]["variance"].copy(),
            "_observed": training["statistics"]["observed"] > 0,
            "mean_field_steps_": n_steps if training.pop("generative") else 0,
        }
    if "coefs_" in state:
        state |= dict.fromkeys(["initial_loss_", "initial_validation_loss_"])
        state["_had_blanks"] = False
    if "keep_empty_features" in state:
        state["sample_posterior"] = False
    if "_unfolded" in state:
        state["_draws"] = {"state": Generator(0).state}
    if state.get("_unfolded") is not None:
        state["_unfolded"].mean_field_steps_ = 2
    return state


def _from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """It clipped far values, cut no bins at gaps, and kept identifiers."""
    state |= _parameters_from_format_2(state)
    if "_training_state" in state:
        state["_training_state"] = state["_training_state"] | {"label_shift": None}
        state["_units"] = state["_units"] | {"reliability": None}
    if "_reader" in state:
        state["_reader"] = _reader_from_format_2(state["_reader"])
    if grid := state.get("_grid"):
        starts = grid["edges"][:-1]
        middles = starts + np.diff(grid["edges"]) / 2
        means = np.where(np.isnan(grid["atoms"]), middles, grid["atoms"])
        state["_grid"] = grid | {
            "starts": starts,
            "stops": grid["edges"][1:],
            "means": means,
        }
    return state


def _parameters_from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """New parameters, and the new names for two defaults that stood for "not set"."""
    found: dict[str, Any] = {}
    if "input_dropout" in state:
        found["calibrate"] = "auto"
        found |= {"calibrate_": False} if "n_iter_" in state else {}
    if "hidden_dropout" in state:
        found["anchor"] = "auto"
        found |= {"anchor_": 0.0} if "n_iter_" in state else {}
    if "sampler" in state and state["n_iter_no_change"] == 10:
        found["n_iter_no_change"] = "auto"
    bins_by_default = {"n_target_bins", "alphas", "contamination"} & state.keys()
    is_regression_network = "hidden_dropout" in state and "unlabeled" not in state
    if state["n_bins"] is None and not (bins_by_default or is_regression_network):
        found["n_bins"] = "inherit"
    return found


def _reader_from_format_2(reader: dict[str, Any]) -> dict[str, Any]:
    listed, n_bins = reader["choice"]
    columns = reader["columns"] and [
        _column_from_format_2(column, reader["infers"]) for column in reader["columns"]
    ]
    schema = reader["schema"]
    return reader | {
        "choice": ("auto" if isinstance(listed, str) else listed, n_bins),
        "maps": {},
        "columns": columns,
        "schema": schema
        and [
            _type_from_format_2(schema, j, columns[j] if columns else {})
            for j in range(len(schema["names"]))
        ],
    }


def _column_from_format_2(column: dict[str, Any], whole_table: bool) -> dict[str, Any]:
    if column["coding"] == "intervals":
        return column | {"at_gap": np.zeros(len(column["cuts"]), bool)}
    if column["coding"] != "category":
        return column
    numbers = [value for value in column["rare"] if not isinstance(value, str | bytes)]
    column = column | {"first_unused": int(max(numbers, default=-1)) + 1}
    mostly_once = 2 * column["rare_counts"].count(1) > len(
        column["levels"] + column["rare"]
    )
    identifies = mostly_once and column["n_pooled"] > sum(column["counts"])
    if identifies or not whole_table:
        return column | {"rare": [], "rare_counts": []}
    return column


def _type_from_format_2(
    schema: dict[str, Any], place: int, column: dict[str, Any]
) -> dict[str, Any]:
    cell = schema["cells"][place] or "unknown"
    dtype: Any = schema["dtypes"], place
    categories = None
    ordered = False
    if schema["library"] == "pandas":
        name, categories, ordered = schema["dtypes"][place]
        dtype = (name, 0) if isinstance(name, bytes) else name
        if name == "category":
            dtype = None
            # Other categories were stored as their text, which matched no level.
            plain = cell in ("str", "bytes", "bool", "int", "float", "Interval")
            categories = categories if plain and categories else []
        if categories and column.get("n_pooled") and not column["rare"]:
            levels = set(column["levels"])
            categories = [category for category in categories if category in levels]
    return {
        "library": schema["library"],
        "name": schema["names"][place],
        "dtype": dtype,
        "cell": (cell, None),
        "categories": categories,
        "ordered": ordered,
    }


#: The first takes format 1 to format 2, and so on.
MIGRATIONS = _from_format_1, _from_format_2
