"""The parameters for columns, which an estimator may leave to its template."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._checks import Parameters
from .._constructors import all_parameters, is_ours
from .._encoding.column_choice import ColumnChoice
from .._encoding.constraints import column_signs
from .._encoding.encoding import Encoding
from .._encoding.evidence import Evidence
from .._encoding.reader import STEPS, Reader, learn_reader
from .._encoding.step import Request
from .._forecast.time_column import date_columns, time_column
from .._frames.tables import Table
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .._whole_table.model import TABLE_STEPS
from .arguments import as_list
from .attributes import read_reader


def column_names(model: Any) -> list[str]:
    unnamed = [f"x{column}" for column in range(model.n_features_in_)]
    return list(getattr(model, "feature_names_in_", unnamed))


def monotonic_signs(model: Any) -> Array | None:
    """Each column's sign under the outermost ``monotonic_cst``, once it has read X."""
    return _signs(model, read_reader(model).encoding)


def constrained_columns(model: Any) -> Array:
    """Return a mask of the columns under the outermost ``monotonic_cst``."""
    signs = _signs(model, None)
    return np.zeros(model.n_features_in_, bool) if signs is None else signs != 0


def chosen_time_column(model: Any) -> Any:
    """Return ``time_column``. If that is "auto", the template's decides."""
    given = (getattr(each, "time_column", "auto") for each in _with_templates(model))
    return next((own for own in given if not _is_auto(own)), "auto")


def _with_templates(model: Any) -> list[Any]:
    """The model, its template for the lowest layer, that one's template, and so on."""
    chain = [model]
    while is_ours(inner := lowest_template(chain[-1])):
        chain.append(inner)
    return chain


def _signs(model: Any, encoding: Encoding | None) -> Array | None:
    owner = model
    while (given := getattr(owner, "monotonic_cst", None)) is None:
        owner = lowest_template(getattr(owner, "estimator", owner))
        if not (is_ours(owner) or isinstance(owner, FrozenEstimator)):
            return None
    names = list(getattr(model, "feature_names_in_", range(model.n_features_in_)))
    n_classes = len(getattr(model, "classes_", []))
    return column_signs(given, names, encoding, n_classes)


def chosen_columns(
    model: Any, default_n_bins: str | None, whole_table: bool
) -> ColumnChoice:
    """Resolve ``categorical_features`` and ``n_bins`` between a model and its template.

    The outer estimator wins unless it says "auto". Without a template, "auto" bins
    are ``default_n_bins``.
    """
    chain = _with_templates(model)
    choices = [ColumnChoice.checked(m.categorical_features, m.n_bins) for m in chain]
    listed = [
        c.categorical_features for c in choices if c.categorical_features != "auto"
    ]
    counts = [choice.n_bins for choice in choices if choice.n_bins != "auto"]
    n_bins = [*counts, default_n_bins if len(chain) == 1 else "auto"][0]
    if whole_table and n_bins is None:
        raise ValueError("n_bins cannot be None: a TabularRBM bins every number.")
    rbm = Parameters(all_parameters(chain[-1]))
    # A chosen kind of unit is meant for the plain numbers.
    keeps_numbers = "visible_units" in rbm and rbm["visible_units"] != "auto"
    return ColumnChoice([*listed, "auto"][0], n_bins, whole_table, keeps_numbers)


def lowest_template(model: Any) -> Any:
    template = all_parameters(model).get("rbm")
    return next(iter(as_list(template) or []), template)


def _frozen_reader(model: Any, table: Table) -> Reader | None:
    """The reader of a frozen RBM at the bottom, if there is one."""
    frozen = lowest_template(model)
    if not (isinstance(frozen, FrozenEstimator) and is_ours(frozen.estimator)):
        return None
    require_same_input(frozen.estimator, model.n_features_in_, table.column_names)
    reader = read_reader(frozen.estimator)
    own = ColumnChoice.checked(model.categorical_features, model.n_bins)
    listed, n_bins = reader.choice
    if own.categorical_features not in ("auto", listed):
        raise ValueError(
            f"categorical_features has no effect: the frozen rbm has {listed!r}."
        )
    if own.n_bins not in ("auto", n_bins, reader.n_bins):
        raise ValueError(f"n_bins has no effect: the frozen rbm has {n_bins!r}.")
    return reader


def require_same_input(frozen: Any, n_inputs: int, names: Array | None) -> None:
    if not hasattr(frozen, "n_features_in_"):
        raise ValueError("A frozen rbm must be fitted.")
    require_same("number of features", frozen.n_features_in_, n_inputs)
    require_same("feature names", getattr(frozen, "feature_names_in_", None), names)


def require_same(what: str, theirs: Any, ours: Any) -> None:
    if theirs is not None and ours is not None and not np.array_equal(theirs, ours):
        raise ValueError(
            f"The frozen rbm and its input differ in their {what}: {theirs} against "
            f"{ours}."
        )


def find_time_column(
    model: Any, request: Request, table: Table, rows: Rows
) -> tuple[int | None, Array | None]:
    """Return the number of the column that orders the rows, and its dates."""
    given = chosen_time_column(model)
    if given is None or (_is_auto(given) and not table.separate):
        return None, None
    dates = date_columns(table, request.choice.listed(table) | request.constrained)
    of_rows = {j: column[rows.index] for j, column in dates.items()}
    number = time_column(given, table, of_rows)
    return number, None if number is None else dates[number].numbers


def training_reader(
    model: Any,
    request: Request,
    table: Table,
    rows: Rows,
    evidence: Evidence,
    earlier: Any,
) -> tuple[Reader, Rows, Matrix]:
    """As ``learn_reader``, but a frozen RBM at the bottom brings its own reader."""
    if reader := _frozen_reader(model, table):
        layout = reader.encoding.layout() if reader.encoding else None
        units = reader.completed(reader.read(table))
        return reader, replace(rows, X=units, layout=layout), None
    steps = TABLE_STEPS if request.choice.whole_table else STEPS
    previous = None if earlier is None else read_reader(earlier)
    return learn_reader(steps, request, table, rows, evidence, previous)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"
