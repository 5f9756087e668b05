"""Further inputs that a predictor derives from one of the user's columns."""

from collections.abc import Mapping, Sequence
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

    def extended(
        self, table: Table, known: Mapping[int, list[Column]] | None = None
    ) -> Table:
        """The table with the derived columns. Some sources' may be ``known``."""
        if not self.derivations:
            return table
        columns = list(table.columns)
        for each in self.derivations:
            own = known.get(each.source) if known else None
            columns += own or each.columns(columns[each.source])
        return replace(table, matrix=None, separate=columns)
