"""Further inputs that a predictor derives from one of the user's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from .column import Column
from .tables import Table


class Derivation(Protocol):
    """Makes further columns from the user's column number ``source``."""

    @property
    def source(self) -> int: ...

    @property
    def suffixes(self) -> list[str]:
        """What follows the source's name in the name of each."""

    def columns(self, column: Column) -> list[Column]: ...


@dataclass(frozen=True)
class Derived:
    """The derivations of a table. Their columns follow all of the user's."""

    derivations: Sequence[Derivation] = ()

    @property
    def sources(self) -> list[int]:
        """The user's column of each derived one."""
        return [each.source for each in self.derivations for _ in each.suffixes]

    def names(self, names: Sequence[str]) -> list[str]:
        """The names of the user's columns, and then those of the derived ones."""
        derived = (
            names[d.source] + end for d in self.derivations for end in d.suffixes
        )
        return [*names, *derived]

    def extended(self, table: Table) -> Table:
        if not self.derivations:
            return table
        own = table.columns
        derived = (c for d in self.derivations for c in d.columns(own[d.source]))
        return with_columns(table, [*derived])


def with_columns(table: Table, more: list[Column]) -> Table:
    return replace(table, matrix=None, separate=table.columns + more) if more else table
