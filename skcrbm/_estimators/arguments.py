"""What a fit is given, and what it has read from that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_real
from .._frames.tables import Table
from .._rows.rows import Rows
from .._runtime.deadline import NEVER, Deadline
from .._typing import Array, Matrix


@dataclass(frozen=True)
class FitArguments:
    """What the user has passed to ``fit``, or if ``partial`` to ``partial_fit``."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any = None
    X_val: Any = None
    y_val: Any = None
    sample_weight_val: Any = None
    partial: bool = False
    classes: Any = None


@dataclass(frozen=True)
class Training:
    """The ``rows`` that a fit has read from the user's ``table``."""

    arguments: FitArguments
    table: Table
    rows: Rows
    #: Where the rows have cross-fitted columns, their matrix as ``predict`` reads it.
    as_predicted: Matrix
    #: The date of each row of the table, in any time column.
    dates: Array | None
    #: A copy of the estimator as it was, if this fit continues it.
    earlier: Any
    deadline: Deadline


def deadline_of(model: Any) -> Deadline:
    """The deadline that ``max_time`` sets for a fit that begins now."""
    if getattr(model, "max_time", None) is None:
        return NEVER
    return Deadline.after(check_real(model.max_time, "max_time", 0, closed="neither"))


def as_list(value: Any) -> list[Any] | None:
    """The items of a parameter that gives one for each layer, or None for any other."""
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist()
    is_sequence = isinstance(value, Sequence) and not isinstance(value, str)
    return list(value) if is_sequence else None
