"""From the attributes of each earlier stored format to those of the next.

Each function changes the ``state`` of one estimator, whose public class is ``kind``.
A parameter that a format lacks needs nothing here, unless its default would not do.
"""

from typing import Any

import numpy as np

from .._kernels.random import Generator
from .format_2_reader import reader_from_format_2

_PLAIN_RBMS = {"BernoulliRBMTransformer", "GaussianRBMTransformer", "TabularRBM"}
_LABELLED_RBMS = {"ClassificationRBM", "RegressionRBM"}
_RBMS = _PLAIN_RBMS | _LABELLED_RBMS
_SEARCHES = {"ClassificationRBMCV", "RegressionRBMCV"}
_NETWORKS = {
    "PretrainedMLPClassifier",
    "PretrainedMLPRegressor",
    "DeepBeliefClassifier",
}


def _from_format_1(state: dict[str, Any], kind: str, *, is_fitted: bool) -> None:
    """Migrate format 1, which had no reader and kept more in its training state."""
    state["n_bins"] = None
    if not is_fitted:
        return
    state["_reader"] = dict.fromkeys(["low", "high", "stand_ins", "schema", "columns"])
    state["_reader"] |= {"choice": ("auto", None), "infers": False}
    if kind in _RBMS:
        training = state["_training_state"] = dict(state["_training_state"])
        scaling = training["coding"] = dict(training["coding"])
        kinds = np.array(["bernoulli", "gaussian"])
        scaling["visible_units"] = kinds[scaling.pop("gaussian").astype(int)]
        scaling["hidden_units"] = str(kinds[int(scaling.pop("gaussian_hidden"))])
        scaling["columns"] = np.arange(len(scaling["centre"]))
        n_steps = 3 if kind in _LABELLED_RBMS else 10
        state |= {
            "_units": {"visible": scaling["visible_units"].copy()},
            "visible_columns_": scaling["columns"].copy(),
            "hidden_units_": scaling["hidden_units"],
            "feature_variance_": training["statistics"]["variance"].copy(),
            "_observed": training["statistics"]["observed"] > 0,
            "mean_field_steps_": n_steps if training.pop("generative") else 0,
        }
    if kind in _NETWORKS:
        state |= dict.fromkeys(["initial_loss_", "initial_validation_loss_"])
        state["_had_blanks"] = False
    if kind == "RBMImputer":
        state["_draws"] = {"state": Generator(0).state}
        if state["_unfolded"] is not None:
            state["_unfolded"].mean_field_steps_ = 2


def _from_format_2(state: dict[str, Any], kind: str, *, is_fitted: bool) -> None:
    """Migrate format 2, in which two defaults stood for "not set"."""
    if kind in _RBMS and state["n_iter_no_change"] == 10:
        state["n_iter_no_change"] = "auto"
    bins_by_default = {"RegressionRBM", "PretrainedMLPRegressor", "RBMOutlierDetector"}
    if (
        state["n_bins"] is None
        and kind not in _PLAIN_RBMS | _SEARCHES | bins_by_default
    ):
        state["n_bins"] = "inherit"
    if not is_fitted:
        return
    state["_reader"] = reader_from_format_2(state["_reader"])
    if kind in _RBMS:
        state["_training_state"] = state["_training_state"] | {"label_shift": None}
        state["_units"] = state["_units"] | {"reliability": None}
    if kind in _LABELLED_RBMS | _NETWORKS:
        state["calibrate_"] = False
    if kind in _LABELLED_RBMS | {"TabularRBM"}:
        state["group_lasso_"] = 0.0
    if kind == "TabularRBM":
        state["_unseen"] = {
            "states": np.empty(0, np.intp),
            "bits": np.empty((0, 0), np.uint8),
        }
    if kind == "PretrainedMLPRegressor":
        state |= {"n_ordinal_units_": 0, "_target_range": (-np.inf, np.inf)}
    if kind in ("RegressionRBM", "RegressionRBMCV"):
        grid = state["_grid"]
        starts = grid["edges"][:-1]
        middles = starts + np.diff(grid["edges"]) / 2
        means = np.where(np.isnan(grid["atoms"]), middles, grid["atoms"])
        state["_grid"] = grid | {
            "starts": starts,
            "stops": grid["edges"][1:],
            "means": means,
        }


def _from_format_3(state: dict[str, Any], kind: str, *, is_fitted: bool) -> None:
    """Migrate format 3, which had no linear score, derived columns or tilts."""
    if kind == "PretrainedMLPRegressor":
        del state["bias_compensation"]
    if isinstance(state["n_bins"], str) and state["n_bins"] == "inherit":
        # It stood for no bins, unless a template asked for some.
        stands_alone = (
            kind in _RBMS | _NETWORKS | _SEARCHES and state.get("rbm") is None
        )
        state["n_bins"] = None if stands_alone else "auto"
    if not is_fitted:
        return
    state["_reader"] = _reader_from_format_3(state["_reader"])
    if kind in _RBMS:
        state["_units"] = state["_units"] | {"columns": state.pop("visible_columns_")}
    if kind in _LABELLED_RBMS:
        state["linear_score_"] = False
    if kind == "TabularRBM":
        names = "columns", "values", "slopes", "curvatures"
        state["_codes"] = state["_codes"] | {
            "tilts": dict.fromkeys(names, np.empty(0, np.intp))
        }
    # Format 2 had no importances, and neither has an RBM inside another model.
    if (importances := state.pop("feature_importances_", None)) is not None:
        state["_shares"] = {"importances": importances}


def _from_format_4(state: dict[str, Any], kind: str, *, is_fitted: bool) -> None:
    """Migrate format 4, with its anchor, two sets of chains and a flat reader."""
    if kind in _NETWORKS:
        state.pop("anchor", None)
        state.pop("anchor_", None)
    if not is_fitted:
        return
    reader = state["_reader"]
    state["_reader"] = _reader_from_format_4(reader)
    forecast = reader["forecast"] and _forecast_from_format_4(reader["forecast"])
    state["_time"] = {"column": reader["time_column"], "forecast": forecast}
    if kind in _NETWORKS:
        losses = state["initial_validation_loss_"], state["best_validation_loss_"]
        state["held_out_losses_"] = None if None in losses else losses
        state |= {"group_lasso_": 0.0, "shrink_": 1.0, "linear_score_": False}
    if kind == "TabularRBM":
        state["_codes"] = state["_codes"] | {"dropped_rules": [], "bias_shifts": 0.0}
    if kind in _RBMS:
        training = state["_training_state"] = dict(state["_training_state"])
        chains = list(training["chains"].values())
        training["chains"] = np.vstack(chains) if chains else None
        training["noise_state"] = [training["noise_state"], Generator(0).state]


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


def _reader_from_format_4(old: dict[str, Any]) -> dict[str, Any]:
    steps = []
    if old["orders"]:
        steps.append({"kind": "orders", "orders": old["orders"]})
    if old["derived"]:
        derivations = [own | {"normalises": False} for own in old["derived"]]
        steps.append({"kind": "derived", "derivations": derivations})
    if old["columns"]:
        codings = list(map(_column_from_format_4, old["columns"]))
        steps.append({"kind": "encoding", "codings": codings, "infers": old["infers"]})
    else:
        empty = (
            [] if old["low"] is None else np.flatnonzero(np.isnan(old["low"])).tolist()
        )
        steps.append({"kind": "plain numbers", "empty": empty, "n_missing": None})
    if old["low"] is not None:
        steps.append(
            {"kind": "compression"} | {n: old[n] for n in ("low", "high", "maps")}
        )
    if old["stand_ins"] is not None:
        steps.append({"kind": "fill values", "values": old["stand_ins"]})
    if old["conditional_means"]:
        n_columns = len(old["conditional_means"]["starts"])
        absences = {
            "absent_units": np.full(n_columns, -1),
            "absent_shares": np.zeros(n_columns),
        }
        steps.append(
            {"kind": "conditional means"} | old["conditional_means"] | absences
        )
    kept = {name: old[name] for name in ("choice", "n_bins", "schema")}
    return {"kind": "reader", "steps": steps} | kept


def _column_from_format_4(old: dict[str, Any]) -> dict[str, Any]:
    renamed = {"coding": "kind", "n_blank": "n_missing"}
    return {"clock": None} | {
        renamed.get(name, name): value for name, value in old.items()
    }


def _forecast_from_format_4(old: dict[str, Any]) -> dict[str, Any]:
    floor = 0.0 if old["proportional"] else -np.inf
    zeros = 0 * old["slopes"]
    added = {"offsets": zeros, "season": np.array([zeros, zeros]), "floor": floor}
    return {"kind": "forecast"} | added | old


#: The first takes format 1 to format 2, and so on.
MIGRATIONS = _from_format_1, _from_format_2, _from_format_3, _from_format_4
