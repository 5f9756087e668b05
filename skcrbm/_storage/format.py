"""The format of stored models: their attributes, as arrays and built-in types.

Every stored name is spelled out: here, in ``attributes``, or in a record's
``stored_names``. So no rename changes the format unnoticed.
"""

from typing import Any

from .._constructors import default_parameters, public_class
from .._encoding.calendar import Calendar
from .._encoding.codings.binned import Binned
from .._encoding.codings.category import Category
from .._encoding.codings.intervals import Intervals
from .._encoding.codings.number import Number
from .._encoding.compression import Compression
from .._encoding.conditional_means import ConditionalMeans
from .._encoding.day_order import DayOrder
from .._encoding.derived import Derived
from .._encoding.encoding import Encoding
from .._encoding.fill_values import FillValues
from .._encoding.plain_numbers import PlainNumbers
from .._encoding.reader import Reader
from .._encoding.words import Words
from .._forecast.later_rows import Forecast
from .._rbm.distribution import Grid
from .._rbm.scaling import RBMScaling
from .._rows.statistics import ColumnStatistics
from .._runtime.tasks import DURING_FIT
from .._training.records import TrainingState
from .._whole_table.orders import Orders
from .._whole_table.relations import Relation
from .._whole_table.tilts import Tilts
from .migrations import MIGRATIONS

#: To change what a fitted model holds, raise this and add a migration. A new parameter
#: needs neither.
FORMAT_VERSION = 5
_KEY = "_skcrbm_format"

# The stored names in an RBM's ``_training_state``, and the fields called otherwise.
_STATE = "n_unlabelled moments n_steps lead chains noise_state label_shift"
_SCALING = "centre scale offset span columns hidden_centre visible_units hidden_units"
_STATISTICS = "n_rows total_weight n_holes observed mean variance minimum maximum"
_FIELDS = {"noise_state": "rng_state", "n_holes": "n_missing"}
# The records that list their own ``stored_names``, by the name that each is stored
# under.
_KINDS: dict[str, type[Any]] = {
    "reader": Reader,
    "day order": DayOrder,
    "derived": Derived,
    "calendar": Calendar,
    "words": Words,
    "relation": Relation,
    "orders": Orders,
    "plain numbers": PlainNumbers,
    "encoding": Encoding,
    "number": Number,
    "category": Category,
    "binned": Binned,
    "intervals": Intervals,
    "compression": Compression,
    "fill values": FillValues,
    "conditional means": ConditionalMeans,
    "forecast": Forecast,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
# The fields that are lists of such records.
_NESTED = "steps", "derivations", "codings"
_TILTS = "columns values slopes curvatures"
_GRID = "edges starts stops atoms means counts low high step levels n_asked"


def stored_state(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes to store, for pickle, joblib, skops and ``copy``."""
    kept = {name: value for name, value in state.items() if name not in DURING_FIT}
    return kept | {_KEY: FORMAT_VERSION}


def current_state(state: dict[str, Any], kind: type) -> dict[str, Any]:
    """Migrate stored attributes. A parameter that they lack gets its default."""
    state = dict(state)
    version = state.pop(_KEY, FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {kind.__name__} was stored by a newer skcrbm, in format version "
            f"{version}. The installed one reads up to version {FORMAT_VERSION}: "
            "upgrade it to open the model."
        )
    name = public_class(kind).__name__
    for migrate in MIGRATIONS[version - 1 :]:
        migrate(state, name, is_fitted="n_features_in_" in state)
    return default_parameters(kind) | state


def stored(record: Any) -> Any:
    """Turn a reader, one of its parts or a forecast into a dict. None stays None."""
    if record is None:
        return None
    values = _stored(record, record.stored_names)
    nested = {n: list(map(stored, values[n])) for n in _NESTED if n in values}
    return {"kind": _NAMES[type(record)]} | values | nested


def opened(values: dict[str, Any] | None) -> Any:
    """Undo ``stored``."""
    if values is None:
        return None
    kind = _KINDS[values["kind"]]
    nested = {n: list(map(opened, values[n])) for n in _NESTED if n in values}
    return kind(**_opened(values | nested, kind.stored_names))


def stored_training_state(state: TrainingState) -> dict[str, Any]:
    return _stored(state, _STATE) | {
        "coding": _stored(state.scaling, _SCALING),
        "statistics": _stored(state.statistics, _STATISTICS),
    }


def opened_training_state(values: dict[str, Any]) -> TrainingState:
    return TrainingState(
        RBMScaling(**_opened(values["coding"], _SCALING)),
        ColumnStatistics(**_opened(values["statistics"], _STATISTICS)),
        **_opened(values, _STATE),
    )


def stored_tilts(tilts: Tilts) -> dict[str, Any]:
    return _stored(tilts, _TILTS)


def opened_tilts(values: dict[str, Any]) -> Tilts:
    return Tilts(**_opened(values, _TILTS))


def stored_grid(grid: Grid) -> dict[str, Any]:
    return _stored(grid, _GRID)


def opened_grid(values: dict[str, Any]) -> Grid:
    return Grid(**_opened(values, _GRID))


def _stored(record: Any, names: str) -> dict[str, Any]:
    return {n: getattr(record, _FIELDS.get(n, n)) for n in names.split()}


def _opened(values: dict[str, Any], names: str) -> dict[str, Any]:
    return {_FIELDS.get(n, n): values[n] for n in names.split()}
