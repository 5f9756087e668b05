"""The parameters ``categorical_features`` and ``n_bins``, checked and resolved."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._checks import check_integer, check_option
from .._frames.tables import Table
from .._kernels.random import random_subset
from .._rows.matrices import COPIED_VALUES, read_block
from .._rows.statistics import full_range
from .._typing import Array
from .binning import MOST_STATES, auto_intervals, auto_knots
from .codings.category import FEW_VALUES, WIDE

# The smallest images in common use have 8 by 8 pixels.
_FEWEST_PIXELS = 64


def check_bin_count(value: Any, name: str) -> int:
    if (count := check_integer(value, name, 2)) > MOST_STATES:
        raise ValueError(f"{name} is {count:,}, and the limit is {MOST_STATES:,}.")
    return count


@dataclass(frozen=True)
class ColumnChoice:
    """An estimator's parameters for columns.

    A model of a ``whole_table`` gives each value exactly one state. With
    ``keeps_numbers``, other parameters ask for one unit for each numeric column.
    """

    categorical_features: Any = "auto"
    n_bins: Any = None
    whole_table: bool = False
    keeps_numbers: bool = False

    @classmethod
    def checked(cls, categorical_features: Any, n_bins: Any) -> "ColumnChoice":
        """Check the two parameters, and convert them to built-in types."""
        if n_bins is not None and str(n_bins) != "auto":
            n_bins = check_bin_count(n_bins, "n_bins")
        given = categorical_features
        if isinstance(given, str) or not np.iterable(given):
            check_option(given, "categorical_features", ("auto", "from_dtype"))
            return cls("auto", n_bins)
        plain = [v.item() if isinstance(v, np.generic) else v for v in given]
        return cls(plain, n_bins)

    def resolved(
        self, table: Table, n_rows: float, has_bins: bool | None
    ) -> "ColumnChoice":
        """A copy with a count or None in place of an ``n_bins`` of "auto".

        A model that is continued says whether it ``has_bins``.
        """
        if self.n_bins != "auto":
            return self
        if self.whole_table:
            return replace(self, n_bins=auto_intervals(n_rows, table.shape[1]))
        if has_bins is False or (has_bins is None and self.keeps_numbers):
            return replace(self, n_bins=None)
        n_columns = _columns_to_bin(table)
        if not (n_columns or has_bins):
            return replace(self, n_bins=None)
        return replace(self, n_bins=auto_knots(n_rows, n_columns or table.shape[1]))

    def listed(self, table: Table) -> Array:
        """A mask of the columns that ``categorical_features`` lists."""
        given = self.categorical_features
        mask = np.zeros(table.shape[1], bool)
        if isinstance(given, str):
            return mask
        if given and all(isinstance(item, bool) for item in given):
            if len(given) != len(mask):
                raise ValueError(
                    f"categorical_features is a mask of {len(given)} columns, but X "
                    f"has {len(mask)}."
                )
            return np.array(given)
        names = [] if table.column_names is None else table.column_names.tolist()
        for item in given:
            is_index = isinstance(item, int) and -len(mask) <= item < len(mask)
            if not (is_index or (isinstance(item, str) and item in names)):
                raise ValueError(
                    f"categorical_features has {item!r}, which is neither the name nor "
                    f"the index of one of the {len(mask)} columns of X."
                )
            mask[item if is_index else names.index(item)] = True
        return mask


def _columns_to_bin(table: Table) -> int:
    """How many columns share the bins; 0 for sparse rows, pixels or a wide table.

    There a column says little that the others do not, and bins would only add weights.
    A few measurements beside many dummies are a table like any other.
    """
    n_rows, n_columns = table.shape
    if sparse.issparse(table.matrix):
        return 0
    if n_columns < _FEWEST_PIXELS:
        return n_columns
    table = table[random_subset(n_rows, max(COPIED_VALUES // n_columns, FEW_VALUES))]
    others = [j for j, c in enumerate(table.separate or []) if c.content != "number"]
    some = read_block(table.numbers(others))
    low, high = np.fmin.reduce(some), np.fmax.reduce(some)
    n_measured = np.count_nonzero(((low < some) & (some < high)).any(axis=0))
    if 0 < n_measured < min(n_columns / 2, WIDE):
        return int(n_measured)
    are_pixels = not others and 2 * full_range(low, high).sum() > n_columns
    return 0 if are_pixels or n_columns >= WIDE else n_columns
