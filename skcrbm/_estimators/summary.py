"""Gathering what ``fit`` decided, from the attributes of a fitted estimator."""

from typing import Any

import numpy as np
from sklearn.base import is_regressor

from .._constructors import all_parameters
from .._encoding.description import column_readings
from .._encoding.evidence import Evidence
from .._forecast.later_rows import Forecast
from .._frames.clocks import DAY, wall_times
from .._rows.rows import Rows
from .._summary import Summary
from .._tuning.settings import PATIENCE
from .._whole_table.relations import Relation
from . import attributes
from .arguments import FitArguments
from .attributes import read_reader
from .columns import column_names

# The parameters that speak of the user's table, and so are an outer estimator's.
_OF_THE_TABLE = "categorical_features", "n_bins", "time_column"
_WEIGHTS = {
    None: "None were given.",
    "ratios": "Only their ratios matter.",
    "truncated": "Only their ratios matter. The heaviest were capped in the batches.",
    "counts": "They count observations, since they are whole and no row occurs twice.",
}
_FOLDS = {
    None: "Rows at random.",
    "groups": "Whole groups.",
    "time": "Stretches of time.",
    "repeats": "Rows with equal inputs mostly stay together.",
}


def summary_of(model: Any) -> Summary:
    notes = _of_rows(attributes.read_rows_seen(model)) | _of_time(model)
    notes |= _of_rules(model) | _of_fine_tuning(model)
    return Summary(type(model).__name__, _columns(model), _choices(model), notes)


def rows_seen(
    arguments: FitArguments, evidence: Evidence, rows: Rows, batched: Rows, earlier: Any
) -> dict[str, Any]:
    """What a model stores of its ``rows``, which trained as the ``batched`` ones."""
    before = attributes.read_rows_seen(earlier) if arguments.partial else {}
    weights = "truncated" if batched.excess is not None else "ratios"
    weights = "counts" if evidence.are_counts else weights
    folds = "time" if rows.newest is not None else "repeats"
    folds = "groups" if arguments.groups is not None else folds
    return {
        "n_rows": before.get("n_rows", 0) + len(rows),
        "n_repeated": None if arguments.partial else evidence.n_repeated,
        "weights": None if arguments.sample_weight is None else weights,
        "folds": None if rows.groups is None else folds,
        "has_validation": arguments.X_val is not None,
    }


def _columns(model: Any) -> list[dict[str, Any]]:
    reader = read_reader(model)
    n_columns = model.n_features_in_
    missing = reader.missing_counts(n_columns)
    fields: dict[str, Any] = {
        "column": column_names(model),
        "read as": column_readings(reader, n_columns),
        "units": np.bincount(reader.unit_columns(n_columns)).tolist(),
        "missing": [None] * n_columns if missing is None else list(map(round, missing)),
    }
    if hasattr(model, "feature_importances_"):
        fields["importance"] = model.feature_importances_.tolist()
    rows = zip(*fields.values(), strict=True)
    return [dict(zip(fields, row, strict=True)) for row in rows]


def _choices(model: Any) -> dict[str, Any]:
    """Each "auto" with its value. Inner RBMs that differ get a list of theirs."""
    found = {name: _chosen(model, name) for name in _automatic(model)}
    found |= getattr(model, "best_params_", {})
    inner = [model.rbm_] if hasattr(model, "rbm_") else getattr(model, "rbms_", [])
    of_inner = [_choices(rbm) for rbm in getattr(model, "estimators_", inner)]
    for name in dict.fromkeys(name for own in of_inner for name in own):
        values = [own.get(name) for own in of_inner]
        if name not in _OF_THE_TABLE:
            is_shared = values.count(values[0]) == len(values)
            found[f"rbm__{name}"] = values[0] if is_shared else values
    return found


def _automatic(model: Any) -> list[str]:
    parameters = all_parameters(model).items()
    return [
        name for name, value in parameters if isinstance(value, str) and value == "auto"
    ]


def _chosen(model: Any, name: str) -> Any:
    if name == "categorical_features":
        encoding = read_reader(model).encoding
        names = column_names(model)
        return (
            [names[j] for j in encoding.categories if j < len(names)]
            if encoding
            else []
        )
    if name == "early_stopping":
        return attributes.read_rows_seen(model).get(
            "has_validation", model.best_iteration_ is not None
        )
    if name == "n_iter_no_change":
        return PATIENCE
    if name == "n_target_bins":
        grid = attributes.read_grid(model)
        return grid and (grid.n_asked or len(grid.counts))
    if name == "alphas":
        return sorted({float(own["alpha"]) for own in model.cv_results_["params"]})
    if name == "contamination":
        return f"scores below {model.offset_:.3g}"
    if name == "gaussian":
        return "hidden" if model.hidden_units_ == "gaussian" else "visible"
    # An imputer has no ``max_iter_``, and runs all its epochs.
    value = getattr(model, f"{name}_", model.n_iter_ if name == "max_iter" else None)
    if isinstance(value, np.ndarray):
        kinds = np.unique(value).tolist()
        return kinds[0] if len(kinds) == 1 else kinds
    return value.item() if isinstance(value, np.generic) else value


def _of_rows(seen: dict[str, Any]) -> dict[str, str]:
    if not seen:
        return {}
    found = {"rows": f"{seen['n_rows']:,} of positive weight."}
    if seen["n_repeated"] is not None:
        found["repeats"] = (
            f"{seen['n_repeated']:,} rows equal an earlier one, and all count."
            if seen["n_repeated"]
            else "No row equals another."
        )
    return found | {
        "weights": _WEIGHTS[seen["weights"]],
        "inner folds": _FOLDS[seen["folds"]],
    }


def _of_time(model: Any) -> dict[str, str]:
    if not hasattr(model, "time_column_"):
        return {}
    found = {"time column": f"{model.time_column_!r}."}
    if forecast := attributes.read_forecast(model):
        found["later rows"] = _of_forecast(forecast, model)
    return found


def _of_forecast(forecast: Forecast, model: Any) -> str:
    encoding: Any = read_reader(model).encoding
    clock = encoding.codings[forecast.column].clock or 0.0
    last = np.datetime64(round(wall_times(np.array([forecast.last]), clock)[0]), "s")
    change = 30 * DAY * forecast.slopes
    if is_regressor(model):
        size = f"{change[0]:+.1%}" if forecast.proportional else f"{change[0]:+.3g}"
        drift, spread = f"the level moves by {size}", "Errors grow by a factor of"
    else:
        drift, spread = f"a logit moves by {np.ptp(change):.2f}", "The temperature is"
    season = " A yearly wave is added." if forecast.season.any() else ""
    return (
        f"After {last.astype('M8[D]')} as in the last weeks, and {drift} in 30 days."
        f"{season} {spread} {forecast.widening:.2f}."
    )


def _of_rules(model: Any) -> dict[str, str]:
    """The relations and orders that the drawn and imputed rows of a table keep."""
    rbm = getattr(model, "rbm_", model)
    if not attributes.models_whole_table(rbm):
        return {}
    names = column_names(model)
    rules = attributes.table_model(rbm).consistency.rules
    relations = [
        f"{names[own.source]!r} with {[names[j] for j in own.members[1:]]}"
        for own, _ in read_reader(rbm).derived.of_kind(Relation, len(names))
        if (own.source,) in rules
    ]
    orders = [" <= ".join(repr(names[j]) for j in own) for own in rules if own[1:]]
    found = {"relations": relations, "orders": orders}
    return {name: "; ".join(items) + "." for name, items in found.items() if items}


def _of_fine_tuning(model: Any) -> dict[str, str]:
    if not hasattr(model, "coefs_"):
        return {}
    sizes = ", ".join(str(len(bias)) for bias in model.intercepts_[:-1])
    text = "No rows were held out."
    if losses := model.held_out_losses_:
        text = (
            f"The held-out loss is {losses[0]:.4g} before, and {losses[1]:.4g} after."
        )
    if not model.max_iter_:
        text += " The network stays as it was unfolded."
    return {"hidden units": f"{sizes}.", "fine-tuning": text}
