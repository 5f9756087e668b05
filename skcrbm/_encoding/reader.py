"""The reader: the list of steps between a user's table and a model's visible units."""

import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar, TypeVar

import numpy as np
from narwhals.stable.v2.dependencies import is_pandas_dataframe

from .._frames.schema import Schema, as_rows
from .._frames.tables import Table
from .._kernels.random import Generator
from .._rows.matrices import placed_like, read_dense
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .calendar import Calendar
from .compression import Compression, Maps, log_slopes
from .conditional_means import ConditionalMeans
from .day_order import DayOrder
from .derived import Derivation, Derived
from .encoding import Encoding
from .evidence import Evidence
from .fill_values import FillValues
from .kept_schema import kept_schema
from .misreading import warn_of_unknown_levels
from .plain_numbers import PlainNumbers
from .step import Request, Step, TrainingTable
from .words import Words

#: The steps in their order. One that a table does not need leaves itself out.
STEPS: list[type[Step]] = [
    DayOrder,
    Derived,
    Encoding,
    Compression,
    FillValues,
    ConditionalMeans,
]
#: The kinds of column that a predictor derives from the user's.
DERIVATIONS: list[type[Derivation]] = [Calendar, Words]

Kind = TypeVar("Kind", bound=Step)


@dataclass(frozen=True)
class Reader:
    """Turns a table into units by its ``steps``, and units back into a table.

    ``choice`` has the estimator's ``categorical_features`` and ``n_bins``, and
    ``n_bins`` what the second came to. Rows go back as a table of ``schema``.
    """

    stored_names: ClassVar[str] = "steps choice n_bins schema"

    steps: Sequence[Step] = (PlainNumbers([]),)
    choice: tuple[Any, Any] = ("auto", None)
    n_bins: int | None = None
    schema: Schema | None = None

    def step(self, kind: type[Kind]) -> Kind | None:
        return next((step for step in self.steps if isinstance(step, kind)), None)

    @cached_property
    def derived(self) -> Derived:
        return self.step(Derived) or Derived()

    @cached_property
    def encoding(self) -> Encoding | None:
        """The columns' codings; None if each column is one unit."""
        return self.step(Encoding)

    @cached_property
    def compression(self) -> Compression | None:
        """The units' ranges and maps. A model of format 1 does not know them."""
        return self.step(Compression)

    @property
    def maps(self) -> Maps:
        return self.compression.maps if self.compression else {}

    @cached_property
    def reading_steps(self) -> Sequence[Step]:
        return self._before(ConditionalMeans)

    @cached_property
    def completing_steps(self) -> Sequence[Step]:
        """The last steps, which fill missing values that only a prediction needs."""
        return self.steps[len(self.reading_steps) :]

    def prepared(self, table: Table) -> Table:
        """Check new rows, and return the columns that the codings take.

        That reads any dates and appends the derived columns.
        """
        _require_same_order(self.schema, table)
        if self.encoding:
            warn_of_unknown_levels(self.encoding.categories, table)
        return self.extended(table)

    def extended(self, table: Table) -> Table:
        """As ``prepared``, for rows that have been checked."""
        return _applied(self.steps[: self._n_table_steps], table)

    def units(self, prepared: Table) -> Matrix:
        """Return the units of prepared rows, in which missing values are still NaN."""
        return _applied(self.reading_steps[self._n_table_steps :], prepared)

    def read(self, table: Table) -> Matrix:
        return self.units(self.prepared(table))

    def completed(self, units: Matrix) -> Matrix:
        """Apply the steps that ``read`` leaves out."""
        return _applied(self.completing_steps, units)

    def numbers(self, prepared: Table, column: int) -> Array:
        """Return a column of numbers or dates as its coding reads it."""
        assert self.encoding
        return self.encoding.codings[column].read(prepared.columns[column]).numbers

    def missing_counts(self, n_columns: int) -> Array | None:
        """Each of the user's columns' missing values in training, if that is known."""
        if self.encoding:
            return np.array(
                [own.n_missing for own in self.encoding.codings[:n_columns]]
            )
        plain = self.step(PlainNumbers)
        return plain.n_missing if plain else None

    def unit_columns(self, n_columns: int) -> Array:
        """Return the user's column of each unit."""
        sizes = np.diff(self.encoding.bounds) if self.encoding else 1
        return np.repeat([*range(n_columns), *self.derived.sources], sizes)

    def log_slopes(self, table: Table, continuous: Array) -> Array | float:
        """Return what compression adds to each row's log density."""
        maps = {unit: knots for unit, knots in self.maps.items() if continuous[unit]}
        if not maps:
            return 0.0
        return log_slopes(_applied(self._before(Compression), table), maps)

    def rows(
        self,
        units: Array,
        rng: Generator | None,
        reconcile: Callable[[list[Array], Array, Generator | None], None] | None = None,
    ) -> Any:
        """Return the table for these drawn states, or without ``rng`` for these means.

        ``reconcile`` may change the decoded columns in place. Means of plain numbers
        stay an array, since a column of flags could not hold them.
        """
        compression = self.compression
        units = compression.expanded(units)[:] if compression else units
        if not (self.encoding or (self.schema and rng)):
            return units
        values = read_dense(units).astype(np.float64)
        if self.encoding:
            decoded = self.encoding.decode(values, rng)
            if reconcile:
                reconcile(decoded, values, rng)
            columns = self.encoding.with_made_up_values(decoded)
            columns = columns[: len(columns) - len(self.derived.sources)]
        else:
            columns = list(
                (compression.within_range(values) if compression else values).T
            )
        rows = as_rows(self.schema, columns)
        if self.schema or rows.dtype == object:
            return rows
        return placed_like(rows.astype(units.dtype), units)

    @cached_property
    def _n_table_steps(self) -> int:
        return len(self._before(Encoding if self.encoding else PlainNumbers))

    def _before(self, kind: type[Step]) -> list[Step]:
        return list(takewhile(lambda step: not isinstance(step, kind), self.steps))


def learn_reader(
    steps: Sequence[type[Step]],
    request: Request,
    table: Table,
    rows: Rows,
    evidence: Evidence,
    previous: Reader | None,
) -> tuple[Reader, Rows, Matrix | None]:
    """Learn a reader with these ``steps``, or update the ``previous`` one.

    Also return the training rows with their units; and if some of those are
    cross-fitted, the matrix that ``predict`` would read from the same table.
    """
    chosen = request.choice.categorical_features, request.choice.n_bins
    if previous:
        _require_same_choice(previous.choice, chosen)
    has_bins = None if previous is None else previous.n_bins is not None
    n_rows = math.inf if request.streaming else round(len(rows) * rows.distinct_share)
    choice = request.choice.resolved(table, n_rows, has_bins)
    data = TrainingTable(
        replace(request, choice=choice),
        table,
        choice.listed(table),
        evidence,
        rows,
        table,
    )
    learned = []
    for learn in (
        [s.update for s in previous.steps] if previous else [s.learn for s in steps]
    ):
        step, data = learn(data)
        learned += [step] if step else []
    reader = Reader(learned, chosen, choice.n_bins)
    if not previous or previous.schema:
        earlier = previous.schema if previous else None
        schema = kept_schema(table, reader.encoding, request.supervised, earlier)
        reader = replace(reader, schema=schema)
    as_predicted = data.as_predicted and reader.completed(
        reader.units(data.as_predicted)
    )
    return reader, data.rows, as_predicted


def _applied(steps: Sequence[Step], data: Any) -> Matrix:
    for step in steps:
        data = step.apply(data)
    return data


def _require_same_choice(earlier: tuple[Any, Any], chosen: tuple[Any, Any]) -> None:
    names = "categorical_features", "n_bins"
    for name, old, new in zip(names, earlier, chosen, strict=True):
        if old != new:
            raise ValueError(
                f"{name} is {new!r}, but the model to continue has {old!r}."
            )


def _require_same_order(schema: Schema | None, table: Table) -> None:
    """scikit-learn compares the columns' names only if they are all text."""
    if schema and table.column_names is None and table.frame is not None:
        known = [kind["name"] for kind in schema]
        names = list(getattr(table.frame, "columns", []))
        if (
            is_pandas_dataframe(table.frame)
            and names != known
            and set(names) == set(known)
        ):
            raise ValueError(
                f"The columns of {table.name} are {reprlib.repr(names)}, but in fit "
                f"they were {reprlib.repr(known)}. Put them in the same order."
            )
