"""The types of the training table's columns, as far as a model may keep them."""

from dataclasses import replace

from .._frames.cells import UNKNOWN, content_and_value
from .._frames.schema import ColumnType, Schema, column_types, opened_type, stored_type
from .._frames.tables import Table
from .codings.category import FEW_VALUES, Category
from .encoding import Encoding


def kept_schema(
    table: Table, encoding: Encoding | None, supervised: bool, earlier: Schema | None
) -> Schema | None:
    kinds = column_types(table)
    if kinds is None or (earlier and earlier[0]["library"] != kinds[0].library):
        return earlier
    schema = []
    for j, kind in enumerate(kinds):
        if earlier:
            kind = _widened(opened_type(earlier[j]), kind)
        if encoding and kind.categories:
            kind = _without_identifiers(kind, encoding.categories.get(j), supervised)
        if encoding and encoding.codings[j].has_wall_times:
            kind = replace(kind, has_wall_times=True)
        schema.append(stored_type(kind))
    return schema


def _widened(old: ColumnType, new: ColumnType) -> ColumnType:
    """A stream's column keeps its first type, but may gain categories or fractions."""
    if old.categories is not None and new.categories is not None:
        if set(old.categories) <= set(new.categories):
            return new
        return replace(
            old, categories=[*dict.fromkeys(old.categories + new.categories)]
        )
    gains_fractions = old.cell[0] in ("bool", "int") and new.cell[0] == "float"
    is_outgrown = old.cell == UNKNOWN or (gains_fractions and old.categories is None)
    return replace(new, name=old.name) if is_outgrown else old


def _without_identifiers(
    kind: ColumnType, coding: Category | None, supervised: bool
) -> ColumnType:
    """Drop from a column's type the categories that the model does not hold.

    A model of the rows also keeps a few unused ones, so that its draws have the same
    dtype. Many would be the identifiers of rows that it never saw.
    """
    categories = kind.categories or []
    held = set(coding.values if coding else ())
    kept = [cell for cell in categories if content_and_value(cell)[1] in held]
    dropped_some = coding and coding.has_dropped_text
    few_unused = len(categories) - len(kept) <= max(len(kept), FEW_VALUES)
    keeps_all = few_unused and not (supervised or dropped_some)
    return kind if keeps_all else replace(kind, categories=kept)
