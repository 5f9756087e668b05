"""The format of stored models: their attributes, as arrays and built-in types.

Every stored name is spelled out, here or in ``attributes``, so no rename changes it.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from .._encoding.calendar import Calendar
from .._encoding.codings.base import Coding
from .._encoding.codings.binned import Binned
from .._encoding.codings.category import Category
from .._encoding.codings.intervals import Intervals
from .._encoding.codings.number import Number
from .._encoding.conditional_means import ConditionalMeans
from .._encoding.derived import Derived
from .._encoding.encoding import Encoding
from .._encoding.reader import Reader
from .._encoding.words import Words
from .._forecast.later_rows import Forecast
from .._rbm.distribution import Grid
from .._rbm.scaling import RBMScaling
from .._rows.statistics import ColumnStatistics
from .._runtime.tasks import DURING_FIT
from .._training.records import TrainingState
from .._whole_table.relations import Relation
from .._whole_table.tilts import Tilts
from .migrations import MIGRATIONS

#: To change what a model holds, raise this and add a migration.
FORMAT_VERSION = 5
_KEY = "_skcrbm_format"

# The stored names in an RBM's ``_training_state``, and the fields called otherwise.
_STATE = "n_unlabelled moments n_steps lead chains noise_state label_shift"
_SCALING = "centre scale offset span columns hidden_centre visible_units hidden_units"
_STATISTICS = "n_rows total_weight n_holes observed mean variance minimum maximum"
_FIELDS = {
    "noise_state": "rng_state",
    "n_holes": "n_missing",
    "n_blank": "n_missing",
    "stand_ins": "fill_values",
}
# Those in a model's ``_reader``, in each of its columns, and in a regressor's
# ``_grid``.
_READER = "choice low high maps stand_ins schema n_bins time_column orders"
_ENCODING = "infers"
_CODINGS: dict[str, tuple[type[Coding], str]] = {
    "number": (
        Number,
        "content n_blank two_valued count fill low high step spacing origins clock",
    ),
    "category": (
        Category,
        "content n_blank levels counts rare rare_counts n_pooled has_pool first_unused "
        "spellings is_ordered",
    ),
    "binned": (Binned, "content n_blank knots sides step spacing origins clock"),
    "intervals": (
        Intervals,
        "content n_blank cuts at_gap counts sketch ties step spacing origins clock "
        "limit tails",
    ),
}
_DERIVATIONS: dict[str, tuple[type[Any], str]] = {
    "calendar": (Calendar, "source parts clock"),
    "relation": (
        Relation,
        "members kinds coefficients centre scale is_product strengths looseness",
    ),
    "words": (Words, "source ngrams idf weights"),
}
_FORECAST = (
    "column last places recent centre horizon slopes proportional widening log_shares"
)
_CONDITIONAL_MEANS = "places starts means knots precision correlations weights"
_TILTS = "columns values slopes curvatures"
_GRID = "edges starts stops atoms means counts low high step levels n_asked"


def stored_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes to store, for pickle, joblib, skops and ``copy``."""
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
    for migrate in MIGRATIONS[version - 1 :]:
        state = migrate(state)
    return state


def stored_training_state(state: TrainingState) -> dict[str, Any]:
    return _stored(state, _STATE) | {
        "coding": _stored(state.scaling, _SCALING),
        "statistics": _stored(state.statistics, _STATISTICS),
    }


def opened_training_state(stored: dict[str, Any]) -> TrainingState:
    return TrainingState(
        RBMScaling(**_opened(stored["coding"], _SCALING)),
        ColumnStatistics(**_opened(stored["statistics"], _STATISTICS)),
        **_opened(stored, _STATE),
    )


def stored_reader(reader: Reader) -> dict[str, Any]:
    encoding = reader.encoding
    means = reader.conditional_means
    return {
        **_stored(reader, _READER),
        **_stored(encoding or Encoding([]), _ENCODING),
        "columns": encoding and _stored_kinds(encoding.codings, "coding", _CODINGS),
        "derived": _stored_kinds(reader.derived.derivations, "kind", _DERIVATIONS),
        "forecast": reader.forecast and _stored(reader.forecast, _FORECAST),
        "conditional_means": means and _stored(means, _CONDITIONAL_MEANS),
    }


def opened_reader(stored: dict[str, Any]) -> Reader:
    codings = _opened_kinds(stored["columns"] or [], "coding", _CODINGS)
    forecast = stored["forecast"]
    if means := stored["conditional_means"]:
        means = ConditionalMeans(**_opened(means, _CONDITIONAL_MEANS))
    return Reader(
        encoding=Encoding(codings, **_opened(stored, _ENCODING)) if codings else None,
        derived=Derived(_opened_kinds(stored["derived"], "kind", _DERIVATIONS)),
        forecast=forecast and Forecast(**_opened(forecast, _FORECAST)),
        conditional_means=means,
        **_opened(stored, _READER),
    )


def _stored_kinds(
    records: Iterable[Any], key: str, kinds: Mapping[str, tuple[type[Any], str]]
) -> list[dict[str, Any]]:
    """Records of several ``kinds``, each with the name of its own under ``key``."""
    by_type = {kind: (name, fields) for name, (kind, fields) in kinds.items()}
    return [
        {key: by_type[type(record)][0]} | _stored(record, by_type[type(record)][1])
        for record in records
    ]


def _opened_kinds(
    stored: list[dict[str, Any]], key: str, kinds: Mapping[str, tuple[type[Any], str]]
) -> list[Any]:
    found = [(*kinds[values[key]], values) for values in stored]
    return [kind(**_opened(values, names)) for kind, names, values in found]


def stored_tilts(tilts: Tilts) -> dict[str, Any]:
    return _stored(tilts, _TILTS)


def opened_tilts(stored: dict[str, Any]) -> Tilts:
    return Tilts(**_opened(stored, _TILTS))


def stored_grid(grid: Grid) -> dict[str, Any]:
    return _stored(grid, _GRID)


def opened_grid(stored: dict[str, Any]) -> Grid:
    return Grid(**_opened(stored, _GRID))


def _stored(record: Any, names: str) -> dict[str, Any]:
    return {n: getattr(record, _FIELDS.get(n, n)) for n in names.split()}


def _opened(values: dict[str, Any], names: str) -> dict[str, Any]:
    return {_FIELDS.get(n, n): values[n] for n in names.split()}
