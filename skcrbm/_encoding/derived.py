"""Further columns that a model derives from the user's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, ClassVar, TypeVar

import numpy as np

from .._frames.column import Column
from .._frames.tables import Table
from .step import Learned, Step, TrainingTable

Kind = TypeVar("Kind")


class Derivation(ABC):
    """Makes further columns, which belong to the user's column number ``source``."""

    #: The fields that a stored model keeps.
    stored_names: ClassVar[str]
    if TYPE_CHECKING:  # A subclass has it as a field or as a property.

        @property
        def source(self) -> int: ...

    @classmethod
    @abstractmethod
    def find(cls, data: TrainingTable) -> Iterator["Found"]:
        """Yield the derivations of this kind that the training rows call for."""

    def updated(self, data: TrainingTable) -> "Found":
        """Learn it anew for a warm start, with the same columns. Most kinds stay."""
        return Found(self)

    @property
    def is_binned(self) -> bool:
        """Whether its columns are binned. If not, their values lie in [0, 1]."""
        return True

    @property
    def inputs(self) -> list[int]:
        """All the user's columns that it reads."""
        return [self.source]

    @property
    @abstractmethod
    def suffixes(self) -> list[str]:
        """What follows the source's name in the name of each derived column."""

    @abstractmethod
    def columns(self, inputs: Sequence[Column]) -> list[Column]: ...


@dataclass(frozen=True)
class Found:
    """A derivation, with any of its columns for the training table that are at hand.

    One that has learned from the target gives ``cross_fitted`` columns to train on.
    """

    derivation: Derivation
    columns: list[Column] | None = None
    cross_fitted: list[Column] | None = None


@dataclass(frozen=True)
class Derived(Step):
    """The derivations of a table. Their columns follow all of the user's."""

    stored_names = "derivations"

    derivations: Sequence[Derivation] = ()

    @classmethod
    def learn(cls, data: TrainingTable) -> Learned:
        if data.request.streaming:  # A first batch is too short to tell.
            return None, data
        kinds = data.request.derivations
        return cls._of([found for kind in kinds for found in kind.find(data)], data)

    def update(self, data: TrainingTable) -> Learned:
        if data.request.streaming:
            return self._of(list(map(Found, self.derivations)), data)
        return self._of([each.updated(data) for each in self.derivations], data)

    @classmethod
    def _of(cls, found: list[Found], data: TrainingTable) -> Learned:
        if not found:
            return None, data
        step = cls([each.derivation for each in found])
        table = data.table
        as_predicted = None
        if any(each.cross_fitted for each in found):
            as_predicted = step.apply(table, [each.columns for each in found])
        return step, replace(
            data,
            extended=step.apply(table, [each.cross_fitted for each in found]),
            derived_sources=step.sources,
            unbinned=[not d.is_binned for d in step.derivations for _ in d.suffixes],
            as_predicted=as_predicted,
        )

    @property
    def sources(self) -> list[int]:
        """The user's column of each derived one."""
        return [each.source for each in self.derivations for _ in each.suffixes]

    @property
    def members(self) -> list[list[int]]:
        """The user's columns that each derived one reads."""
        return [each.inputs for each in self.derivations for _ in each.suffixes]

    def of_kind(self, kind: type[Kind], n_columns: int) -> Iterator[tuple[Kind, int]]:
        """Those derivations, each with the place of its first column in the table."""
        for each in self.derivations:
            if isinstance(each, kind):
                yield each, n_columns
            n_columns += len(each.suffixes)

    def names(self, names: Sequence[str]) -> list[str]:
        """The names of the user's columns, and then those of the derived ones."""
        derived = (
            names[d.source] + end for d in self.derivations for end in d.suffixes
        )
        return [*names, *derived]

    def apply(self, data: Table, known: Sequence[list[Column] | None] = ()) -> Table:
        """Append the derived columns. Those of some derivations may be ``known``."""
        if not self.derivations:
            return data
        own = data.columns
        more: list[Column] = []
        for each, found in zip_longest(self.derivations, known):
            more += found or each.columns([own[j] for j in each.inputs])
        if data.dtype is np.float32:
            more = [replace(c, values=c.values.astype(np.float32)) for c in more]
        return replace(data, matrix=None, separate=own + more)
