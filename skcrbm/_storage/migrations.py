"""From the attributes of each earlier stored format to those of the next."""

import io
import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._encoding.codings.category import FEW_VALUES
from .._frames.cells import CellType, cell_type, content_and_value, iso_seconds
from .._kernels.random import Generator


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 1, which had no reader and kept more in its training state."""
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
    """Migrate format 2, which had no maps or gaps, and kept identifiers."""
    state |= _parameters_from_format_2(state)
    if "_training_state" in state:
        state["_training_state"] = state["_training_state"] | {"label_shift": None}
        state["_units"] = state["_units"] | {"reliability": None}
    if "_codes" in state:
        none = {"states": np.empty(0, np.intp), "bits": np.empty((0, 0), np.uint8)}
        state |= {"_unseen": none, "group_lasso": "auto", "group_lasso_": 0.0}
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
    if "learn_variance" in state and "alpha" in state:
        found["group_lasso"] = "auto"
        found["monotonic_cst"] = None
        found |= {"group_lasso_": 0.0} if "n_iter_" in state else {}
    if "hidden_dropout" in state or "alphas" in state:
        found["max_time"] = found["monotonic_cst"] = None
    if "hidden_dropout" in state:
        found["anchor"] = "auto"
        found |= {"anchor_": 0.0} if "n_iter_" in state else {}
    if "sampler" in state and state["n_iter_no_change"] == 10:
        found["n_iter_no_change"] = "auto"
    bins_by_default = {"n_target_bins", "alphas", "contamination"} & state.keys()
    is_regression_network = "hidden_dropout" in state and "unlabeled" not in state
    if is_regression_network:
        found["n_ordinal_units"] = "auto"
        found |= (
            {"n_ordinal_units_": 0, "_target_range": (-np.inf, np.inf)}
            if "n_iter_" in state
            else {}
        )
    is_plain_rbm = "sampler" in state and "alpha" not in state
    if state["n_bins"] is None and not (
        is_plain_rbm or bins_by_default or is_regression_network
    ):
        found["n_bins"] = "inherit"
    return found


def _reader_from_format_2(reader: dict[str, Any]) -> dict[str, Any]:
    listed, n_bins = reader["choice"]
    columns = reader["columns"] and [
        _column_from_format_2(column, reader["infers"]) for column in reader["columns"]
    ]
    schema = reader["schema"]
    for j, cell in enumerate(schema["cells"] if schema and columns else []):
        if cell == "Period":
            columns[j] = _with_periods_as_dates(columns[j])
    if schema and columns and schema["library"] == "polars" and find_spec("polars"):
        schema = schema | {"dtypes": _without_identifiers(schema["dtypes"], columns)}
    return reader | {
        "choice": ("auto" if isinstance(listed, str) else listed, n_bins),
        "maps": {},
        "infers_missing": reader["infers"],
        "n_bins": _bin_count(n_bins, columns or []),
        "columns": columns,
        "schema": schema
        and [
            _type_from_format_2(schema, j, columns[j] if columns else {})
            for j in range(len(schema["names"]))
        ],
    }


def _bin_count(n_bins: Any, columns: list[dict[str, Any]]) -> int | None:
    """What "auto" came to was not stored, so the most that any column has must do."""
    if n_bins != "auto":
        return n_bins
    counts = [
        len(column["knots"]) - 1
        if "knots" in column
        else len(column.get("cuts", [])) + 1
        for column in columns
    ]
    return max(*counts, 2) if counts else None


def _column_from_format_2(column: dict[str, Any], whole_table: bool) -> dict[str, Any]:
    if column["coding"] == "intervals":
        at_gap = np.zeros(len(column["cuts"]), bool)
        column = column | {"at_gap": at_gap, "ties": np.empty((3, 0))}
    if column["coding"] != "category":
        # Its step is a lattice that all its values lay on.
        spacing = column["step"] if np.isfinite(column["step"]) else 0.0
        origins = np.array([[-np.inf], [0.0]])[:, : int(np.isfinite(column["step"]))]
        return column | {"spacing": spacing, "origins": origins}
    numbers = [value for value in column["rare"] if not isinstance(value, str | bytes)]
    column = column | {"first_unused": int(max(numbers, default=-1)) + 1}
    n_values = len(column["levels"]) + len(column["rare"])
    mostly_once = 2 * column["rare_counts"].count(1) > n_values
    if mostly_once or not whole_table:
        return column | {"rare": [], "rare_counts": []}
    return column


def _without_identifiers(file: bytes, columns: list[dict[str, Any]]) -> bytes:
    """The dtypes of a polars frame, with text in place of each Enum of identifiers."""
    polars = import_module("polars")
    frame = polars.read_ipc(io.BytesIO(file))
    for series, column in zip(frame, columns, strict=True):
        if series.dtype == polars.Enum and column["n_pooled"] > sum(column["counts"]):
            frame = frame.cast({series.name: polars.String})
    return bytes(frame.write_ipc(None).getvalue())


def _with_periods_as_dates(column: dict[str, Any]) -> dict[str, Any]:
    """The levels of a categorical of pandas' periods were their text."""
    levels = list(map(_period_seconds, column["levels"]))
    rare = list(map(_period_seconds, column["rare"]))
    return column | {"content": "datetime", "levels": levels, "rare": rare}


def _period_seconds(text: str) -> float:
    return float(content_and_value(import_module("pandas").Period(text))[1])


def _type_from_format_2(
    schema: dict[str, Any], place: int, column: dict[str, Any]
) -> dict[str, Any]:
    cell: CellType = schema["cells"][place] or "unknown", None
    dtype: Any = schema["dtypes"], place
    categories = None
    ordered = False
    if schema["library"] == "pandas":
        name, categories, ordered = schema["dtypes"][place]
        dtype = (name, 0) if isinstance(name, bytes) else name
        if name == "category":
            dtype = None
            cell, categories = _categories_from_format_2(cell[0], categories or [])
    if categories and "levels" in column:
        held = {*column["levels"], *column["rare"]}
        many_unused = len(categories) - len(held) > max(len(held), FEW_VALUES)
        if many_unused or (column["n_pooled"] and not column["rare"]):
            categories = [category for category in categories if category in held]
    return {
        "library": schema["library"],
        "name": schema["names"][place],
        "dtype": dtype,
        "cell": cell,
        "categories": categories,
        "ordered": ordered,
    }


def _categories_from_format_2(name: str, old: list[Any]) -> tuple[CellType, list[Any]]:
    """Their cell type and plain values. All but built-in types were stored as text."""
    if name in ("str", "bytes", "bool", "int", "float"):
        return cell_type(old), old
    if name == "Period":
        frequency = import_module("pandas").Period(old[0]).freqstr
        return (name, frequency), list(map(_period_seconds, old))
    if name != "Interval":
        seconds = [iso_seconds(text) for text in old if name == "date"]
        return (name, None), old if name == "Decimal" else seconds
    text = "".join(old)
    if re.search(r"\d-\d|:", text):
        zone = "UTC" if re.search(r":\d\d[+-]", text) else None
        return (name, ("Timedelta" if "days" in text else "Timestamp", zone)), old
    return (name, ("float" if re.search("[.e]|inf", text) else "int", None)), old


def _from_format_3(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 3, which had no linear score, derived columns or tilts."""
    if "learn_variance" in state and "alpha" in state:
        state["linear_score"] = "auto"
        state |= {"linear_score_": False} if "n_iter_" in state else {}
    if "_codes" in state:
        names = "columns", "values", "slopes", "curvatures"
        tilts = dict.fromkeys(names, np.empty(0, np.intp))
        state["_codes"] = state["_codes"] | {"tilts": tilts}
    if "feature_importances_" in state:
        state["_shares"] = {"importances": state.pop("feature_importances_")}
    if "visible_columns_" in state:
        state["_units"] = state["_units"] | {"columns": state.pop("visible_columns_")}
    if "monotonic_cst" in state:
        state["time_column"] = "auto"
    if "n_ordinal_units" in state:
        del state["bias_compensation"]
    if isinstance(state["n_bins"], str) and state["n_bins"] == "inherit":
        # It stood for no bins, unless a template asked for some.
        bins_by_default = {"sampler", "hidden_dropout", "alphas"} & state.keys()
        stands_alone = bins_by_default and state.get("rbm") is None
        state["n_bins"] = None if stands_alone else "auto"
    if "_reader" in state:
        state["_reader"] = _reader_from_format_3(state["_reader"])
    return state


def _reader_from_format_3(stored: dict[str, Any]) -> dict[str, Any]:
    reader: dict[str, Any] = stored | {"derived": [], "orders": []}
    reader |= {"time_column": None, "forecast": None, "conditional_means": None}
    infers_missing = reader.pop("infers_missing")
    if not reader["columns"]:
        return reader
    reader["columns"] = list(map(_column_from_format_3, reader["columns"]))
    if not infers_missing:
        means = np.concatenate(list(map(_means_in_place_of_missing, reader["columns"])))
        if reader["stand_ins"] is not None:
            means = np.where(np.isnan(means), reader["stand_ins"], means)
        reader["stand_ins"] = means
    return reader


def _column_from_format_3(stored: dict[str, Any]) -> dict[str, Any]:
    column = {name: value for name, value in stored.items() if name != "jumps"}
    if column["coding"] == "category":
        column |= {"spellings": [], "is_ordered": False}
    else:
        # A time without a zone was taken for UTC.
        column["clock"] = 0.0 if column["content"] == "datetime" else None
    if column["coding"] == "intervals":
        column |= {"limit": -np.inf, "tails": np.empty(0)}
    return column


def _means_in_place_of_missing(column: dict[str, Any]) -> Any:
    """The fill values of a column's units, where format 2 took the column's mean."""
    if column["coding"] == "number":
        return np.full(1 + (column["n_blank"] > 0), np.nan)
    if column["coding"] == "binned":
        counts = column["sides"].sum(axis=1)
    else:
        counts = np.array(column["counts"] + [column["n_pooled"]] * column["has_pool"])
    if column["n_blank"]:
        return np.full(len(counts) + 1, np.nan)
    return counts / counts.sum()


def _from_format_4(state: dict[str, Any]) -> dict[str, Any]:
    """Migrate format 4, with its anchor, two sets of chains and one noise stream."""
    if "anchor" in state:
        del state["anchor"]
        state |= dict.fromkeys(["group_lasso", "shrink", "linear_score"], "auto")
    if "anchor_" in state:
        del state["anchor_"]
        losses = state["initial_validation_loss_"], state["best_validation_loss_"]
        state["held_out_losses_"] = None if None in losses else losses
        state |= {"group_lasso_": 0.0, "shrink_": 1.0, "linear_score_": False}
    if "_training_state" in state:
        training = state["_training_state"] = dict(state["_training_state"])
        chains = list(training["chains"].values())
        training["chains"] = np.vstack(chains) if chains else None
        training["noise_state"] = [training["noise_state"], Generator(0).state]
    return state


#: The first takes format 1 to format 2, and so on.
MIGRATIONS = _from_format_1, _from_format_2, _from_format_3, _from_format_4
