"""A category: one state for each level that recurs, and a pool for the other values."""

import math
import reprlib
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._kernels.random import Generator
from ..._models.distribution import STRAY
from ..._models.layout import Layout
from ..._typing import Array
from ..binning import MOST_STATES
from ..cells import iso_seconds, number_in, plain_interval
from ..column import Column
from .base import MEAN, ExactCoding, Rules

#: From this many columns on, data is taken to be redundant, as pixels and words are. A
#: category of so many levels always has a pool, since their mean is no sparse row.
WIDE = 256
#: Fewer values than this cannot show that a column holds identifiers.
FEW_VALUES = 100
#: Decoded in place of an identifier, until ``make_up_values`` gives it a value.
MADE_UP = object()
_POOL = "pool"
# Among values that mostly occur once, one with fewer rows than this may be a person's.
_COMMON_ROWS = 10


@dataclass(frozen=True)
class Category(ExactCoding):
    """A category, whose states are the ``levels``, then any pool, then any absence.

    The pool has had ``n_pooled`` rows, and takes unknown values too. Like any level it
    is shrunk towards the column's mean by how few those are. A model of a whole table
    may keep the pooled values, as ``rare``, in order to draw them. No number in the
    column reached ``first_unused``.
    """

    levels: list[Any] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    rare: list[Any] = field(default_factory=list)
    rare_counts: list[int] = field(default_factory=list)
    n_pooled: int = 0
    has_pool: bool = False
    first_unused: int = 0

    def updated(self, column: Column, rules: Rules) -> "Category":
        codes, values = self._matched(column)
        found = np.bincount(codes + 1, rules.row_counts, len(values) + 1).astype(int)
        earlier = zip(self.values, self.counts + self.rare_counts, strict=True)
        counts = Counter(dict(earlier))
        for value, count in zip(values, found[1:].tolist(), strict=True):
            counts[value] += count
        counts = +counts  # This drops the values that no row has.
        n_rows = sum(self.counts) + self.n_pooled + int(found[1:].sum())
        levels = self._kept_levels(counts, n_rows, streaming=rules.streaming)
        n_pooled = n_rows - sum(counts[level] for level in levels)
        rare = sorted(counts.keys() - levels, key=lambda v: (-counts[v], sort_key(v)))
        if 2 * n_pooled > n_rows and self.n_pooled <= sum(self.counts):
            _warn_of_pooling(column, rare, n_pooled / n_rows, levels, rules.streaming)
        # Values that mostly occur once may identify people.
        if not rules.whole_table or len(rare) > len(levels):
            rare = []
        numbers = [value for value in counts if not isinstance(value, str | bytes)]
        next_number = math.floor(max(numbers)) + 1 if numbers and not levels else 0
        return replace(
            self,
            n_missing=self.n_missing + int(found[0]),
            levels=levels,
            counts=[counts[level] for level in levels],
            rare=rare,
            rare_counts=[counts[value] for value in rare],
            n_pooled=n_pooled,
            has_pool=self.has_pool or n_pooled > 0 or len(levels) >= WIDE,
            first_unused=max(self.first_unused, next_number),
        )

    @property
    def values(self) -> list[Any]:
        """All the values of the column that the model holds."""
        return self.levels + self.rare

    @cached_property
    def _places(self) -> dict[Any, int]:
        """Each of the ``values``, with its unit: the rare ones share the pool's."""
        return {v: min(place, len(self.levels)) for place, v in enumerate(self.values)}

    @property
    def is_ignored(self) -> bool:
        return self.n_pooled > 0 and not self._places

    @property
    def present_counts(self) -> Array:
        return np.array(self.counts + [self.n_pooled] * self.has_pool, float)

    def present_states(self) -> list[Any]:
        return [(level,) for level in self.levels] + [_POOL] * self.has_pool

    def suffixes(self) -> list[str]:
        levels = [level_name(level, self.content) for level in self.levels]
        return [f"={level}" for level in levels] + [" rare"] * self.has_pool

    def layout(self) -> Layout:
        """A level of few rows learns slowly, which shrinks it towards the mean."""
        counts = self.present_counts
        return Layout.of_levels(np.sqrt(counts / (counts + 2)), self.n_missing > 0)

    def units_of(self, column: Column) -> Array:
        if self.is_empty or self.is_ignored:
            return np.where(column.missing, max(self.missing_unit, 0), 0)
        codes, values = self._matched(column)
        other = len(self.levels) if self.has_pool else MEAN
        missing = self.missing_unit
        if missing == MEAN and len(self.levels) >= WIDE:
            missing = other
        return np.array([*(self._places.get(v, other) for v in values), missing])[codes]

    def warn_if_unknown(self, column: Column) -> None:
        """Warn if most of the column's values are none of the levels."""
        if not self.levels:
            return
        codes, values = self._matched(column)
        known = self._places.keys()
        if known >= set(values):
            return
        unknown = np.array([value not in known for value in values] + [False])[codes]
        if 2 * unknown.sum() > (codes >= 0).sum():
            strays = [values[code] for code in np.unique(codes[unknown])]
            shown = _examples(strays, column.content)
            examples = _examples(self.levels, self.content)
            warnings.warn(
                f"{column.where} mostly has values that fit did not learn, such as "
                f"{shown}, which count as the column's mean. Its levels include "
                f"{examples}. Convert the values to those, or fit again on rows that "
                "have them.",
                UserWarning,
                stacklevel=2,
            )

    def decode(self, units: Array, rng: Generator | None) -> Array:
        """The pool gives a rare value; if none is kept, a level or else ``MADE_UP``."""
        states = units.argmax(axis=1)
        choices = self.rare or self.levels or [MADE_UP]
        counts = np.array(self.rare_counts or self.counts or [1])
        commonest = [choices[counts.argmax()]] * self.has_pool
        values = np.array([*self.levels, *commonest, np.nan], object)[states]
        if rng and self.has_pool:
            pooled = states == len(self.levels)
            draws = rng.uniform(np.empty(pooled.sum())) * counts.sum()
            chosen = counts.cumsum().searchsorted(draws, "right")
            values[pooled] = np.array(choices, object)[chosen]
        return values

    def make_up_values(self, values: Array) -> None:
        """Give each identifier among decoded values a new and distinct one."""
        places = np.flatnonzero([value is MADE_UP for value in values])
        numbers = np.arange(1, len(places) + 1, dtype=object)
        if self.content == "text":
            values[places] = [f"made-up-{number}" for number in numbers]
        else:
            step = 86_400 if self.content == "datetime" else 1
            values[places] = self.first_unused - 1 + step * numbers

    def outcomes(self) -> tuple[list[Any], Array, Array]:
        n_levels = len(self.levels)
        counts = np.array(self.rare_counts, float)
        states = np.append(np.arange(n_levels), np.full(len(counts), n_levels))
        return self.values, states, np.append(np.ones(n_levels), counts / counts.sum())

    def possible(self, column: Column) -> list[Any]:
        codes, values = self._matched(column)
        values = [v if v in self._places or self.is_ignored else None for v in values]
        return np.array([*values, None], object)[codes].tolist()

    def log_share(self, column: Column) -> Array:
        if self.is_empty:
            return np.where(column.missing, 0, math.log(STRAY))
        codes, values = self._matched(column)
        shares = dict.fromkeys(self.levels, 1.0)
        for value, count in zip(self.rare, self.rare_counts, strict=True):
            shares[value] = count / self.n_pooled
        # Without a list of the pooled values, an unknown one may be any of them.
        other = 1 / self.n_pooled if self.n_pooled and not self.rare else STRAY
        return np.log([*(shares.get(value, other) for value in values), 1])[codes]

    def remoteness(self, column: Column) -> tuple[Array, Array]:
        """An unknown value is remote, unless ``fit`` saw values too rare to keep."""
        nats = np.zeros(len(column)) if self.n_pooled else -self.log_share(column)
        return nats, self.units_of(column)

    def _kept_levels(
        self, counts: Counter[Any], n_rows: int, *, streaming: bool
    ) -> list[Any]:
        """The values that recur; only common ones if most rows would be pooled.

        A stream also keeps the values that have occurred once, since they may recur
        in a later batch: the first 99, and later no more than it has recurring ones.
        """
        candidates = [value for value in counts if counts[value] > 1]
        n_single = len(counts) - len(candidates)
        may_identify = n_single + self.n_pooled >= FEW_VALUES
        if streaming and (n_single <= len(candidates) or not may_identify):
            candidates = list(counts)
        known = set(self.levels)
        candidates.sort(key=lambda v: (v not in known, -counts[v], sort_key(v)))
        levels = candidates[:MOST_STATES]
        mostly_pooled = 2 * sum(counts[level] for level in levels) < n_rows
        if mostly_pooled and not (streaming or known):
            levels = [level for level in levels if counts[level] >= _COMMON_ROWS]
        return sorted(levels, key=sort_key)

    def _matched(self, column: Column) -> tuple[Array, list[Any]]:
        """As ``column.coded``, with each value replaced by any level that it means.

        That is the only one that it equals but for case, outer spaces or type.
        """
        codes, values = column.coded()
        known = self._places.keys()
        if not known or known >= set(values):
            return codes, values
        texts = [level for level in known if isinstance(level, str | bytes)]
        has_dates = "datetime" in (self.content, column.content)
        from_text = iso_seconds if has_dates else number_in
        from_number = float if has_dates else number_in
        by_text = _only_ones(texts, _plain_text)
        texts_by_number = _only_ones(texts, from_text)
        numbers = _only_ones(known - set(texts), from_number)

        def level_of(value: Any) -> Any:
            if value in known:
                return value
            if not isinstance(value, str | bytes):
                return texts_by_number.get(from_number(value), value)
            as_number = numbers.get(from_text(value), value) if numbers else value
            return by_text.get(_plain_text(value), as_number)

        return codes, list(map(level_of, values))


def _only_ones(levels: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, Any]:
    """The level with each key, where exactly one has it."""
    found: dict[Any, list[Any]] = defaultdict(list)
    for level in levels:
        found[key(level)].append(level)
    return {k: same[0] for k, same in found.items() if len(same) == 1 and k is not None}


def _plain_text(value: str | bytes) -> str:
    text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
    return plain_interval(text.strip().casefold())


def sort_key(level: Any) -> tuple[int, Any]:
    """Numbers come first, then text, then bytes."""
    return 2 * isinstance(level, bytes) + isinstance(level, str), level


def level_name(level: Any, content: str) -> str:
    return (
        level.decode(errors="replace")
        if isinstance(level, bytes)
        else str(_label(level, content))
    )


def _label(level: Any, content: str) -> Any:
    """A level as the user would write it: a date, or a whole number without its .0."""
    if content == "datetime" and not isinstance(level, str | bytes):
        return str(np.datetime_as_string(np.datetime64(int(level), "s"), "auto"))
    return int(level) if type(level) is float and level.is_integer() else level


def _examples(values: list[Any], content: str) -> str:
    shown = [_label(v, content) if content == "datetime" else v for v in values[:3]]
    return ", ".join(map(reprlib.repr, shown))


def _warn_of_pooling(
    column: Column, pooled: list[Any], share: float, levels: list[Any], streaming: bool
) -> None:
    # Among numbers or dates, the values that are neither are the cause.
    strays = [v for v in pooled if number_in(v) is None and iso_seconds(v) is None]
    shown = _examples(strays or pooled, column.content)
    ignored = (
        "ignored but for its common levels" if levels and not streaming else "ignored"
    )
    until = " until they recur" if streaming else ""
    warnings.warn(
        f"{column.where} is {ignored}, since {share:.0%} of its values are too rare to "
        f"learn from{until}, such as {shown}. If it holds numbers or dates, "
        "convert it, as with pandas.to_numeric or pandas.to_datetime. If it holds "
        "several columns, read the file with its own separator. Drop identifiers, and "
        "encode free text first.",
        UserWarning,
        stacklevel=2,
    )
