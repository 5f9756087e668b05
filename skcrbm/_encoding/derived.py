"""Further columns that a model derives from the user's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from .._frames.column import Column
from .._frames.tables import Table

Kind = TypeVar("Kind")


class Derivation(Protocol):
    """Makes further columns, which belong to the user's column number ``source``."""

    @property
    def source(self) -> int: ...

    @property
    def members(self) -> list[int]:
        """All the columns that it reads."""

    @property
    def suffixes(self) -> list[str]:
        """What follows the source's name in the name of each."""

    def columns(self, members: Sequence[Column]) -> list[Column]: ...


@dataclass(frozen=True)
class Derived:
    """The derivations of a table. Their columns follow all of the user's."""

    derivations: Sequence[Derivation] = ()

    @property
    def sources(self) -> list[int]:
        """The user's column of each derived one."""
        return [each.source for each in self.derivations for _ in each.suffixes]

    @property
    def members(self) -> list[list[int]]:
        """The user's columns that each derived one reads."""
        return [each.members for each in self.derivations for _ in each.suffixes]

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

    def extended(
        self, table: Table, known: Mapping[int, list[Column]] | None = None
    ) -> Table:
        """The table with the derived columns. Some sources' may be ``known``."""
        if not self.derivations:
            return table
        own = table.columns
        more = []
        for each in self.derivations:
            found = known.get(each.source) if known else None
            more += found or each.columns([own[j] for j in each.members])
        if table.dtype is np.float32:
            more = [replace(c, values=c.values.astype(np.float32)) for c in more]
        return replace(table, matrix=None, separate=own + more)
