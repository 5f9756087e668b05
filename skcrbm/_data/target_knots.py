"""Further knots for binned columns, which only training rows' targets may place."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._typing import Array
from .binning import auto_knots
from .codings.base import Coding, Rules
from .codings.binned import Binned
from .codings.category import Category, sort_key
from .column import Column
from .encoding import rows_to_learn_from
from .jumps import jumps
from .matrices import COPIED_VALUES
from .reader import Reader
from .rows import Rows
from .tables import Table


class TargetKnots:
    """Encodes a table anew, with the knots that some of its rows ``index`` place.

    Knots that held-out rows had helped to place would flatter those rows' loss. Copies
    of a row earn no more bins, so "auto" counts the ``n_observations``.
    """

    def __init__(
        self, table: Table, reader: Reader, index: Array, n_observations: int
    ) -> None:
        assert reader.encoding
        self._table = table
        self._reader = reader
        self._encoding = reader.encoding
        self._index = index
        self._n_bins = reader.n_bins or 0
        if reader.choice[1] == "auto":
            self._n_bins = min(self._n_bins, auto_knots(n_observations, table.shape[1]))

    def find(self, rows: Rows) -> list[Array]:
        """For each column, pairs of values between which these rows' target jumps."""
        rows = rows.labelled()
        rows = rows[:: math.ceil(len(rows) * self._table.shape[1] / COPIED_VALUES)]
        numbers = map(
            _for_tree, self._table[rows.index].columns, self._encoding.codings
        )
        return jumps(list(numbers), rows.labels, regression=rows.regression)

    def reader(self, found: list[Array]) -> Reader:
        """The reader that has these knots too."""
        codings = list(self._encoding.codings)
        columns = self._table[rows_to_learn_from(self._table, self._index)].columns
        n_bins = self._n_bins
        for j, coding in enumerate(codings):
            if isinstance(coding, Binned) and (
                len(found[j]) or n_bins != self._reader.n_bins
            ):
                codings[j] = Binned(coding.content).updated(
                    columns[j], Rules(n_bins, jumps=found[j])
                )
        encoding = replace(self._encoding, codings=codings)
        sources = encoding.sources(self._encoding)
        low = np.append(np.asarray(self._reader.low), 0)[sources]
        high = np.append(np.asarray(self._reader.high), 1)[sources]
        return replace(
            self._reader, encoding=encoding, low=low, high=high, n_bins=n_bins
        )

    def union(self, readers: Sequence[Reader]) -> Reader:
        """The reader that has the knots of all of these."""
        by_column = zip(
            *(each.encoding.codings for each in readers if each.encoding), strict=True
        )
        return self.reader([np.vstack(list(map(_pairs, own))) for own in by_column])

    def encode(self, reader: Reader, rows: Rows) -> Rows:
        assert reader.encoding
        X = reader.encoding.encode(self._table)
        return replace(rows, X=X, layout=reader.encoding.layout(), knots=self)


def with_own_knots(
    rows: Rows, held_out: Rows | None
) -> tuple[Reader | None, Rows, Rows | None]:
    """Both sets of rows, with the knots that the first set places, and their reader."""
    if rows.knots is None:
        return None, rows, held_out
    reader = rows.knots.reader(rows.knots.find(rows))
    rows = rows.knots.encode(reader, rows)
    return reader, rows, held_out and held_out.like(rows)


def _pairs(coding: Coding) -> Array:
    """Each knot at which a jump starts, with the knot that follows it."""
    if not isinstance(coding, Binned):
        return np.empty((0, 2))
    places = coding.knots.searchsorted(coding.jumps)
    return coding.knots[places[:, None] + np.arange(2)]


def _for_tree(column: Column, coding: Coding) -> Array:
    """A column as numbers. Those of levels do not depend on the order of the rows."""
    if not isinstance(coding, Category):
        return column.with_dates_read.numbers
    codes, levels = column.coded()
    ranks = np.argsort(sorted(range(len(levels)), key=lambda k: sort_key(levels[k])))
    recurs = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 1
    return np.append(np.where(recurs, ranks, len(levels)), np.nan)[codes]
