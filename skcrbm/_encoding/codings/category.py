"""A category: one state for each level that recurs, and a pool for the other values."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from ..._frames.cells import number_in
from ..._frames.clocks import Clock
from ..._frames.column import Column
from ..._frames.date_text import iso_seconds
from ..._kernels.random import Generator
from ..._rbm.distribution import STRAY
from ..._rbm.layout import Layout
from ..._typing import Array
from ..binning import MOST_STATES
from .base import MEAN, Coding, ExactCoding, Rules
from .binned import linear_term, ramp_scale
from .levels import (
    USUAL_ROW,
    commonest_spellings,
    hashed,
    is_hash,
    level_name,
    only_ones,
    plain_hash_in,
    plain_text,
    sort_key,
)

#: The fewest columns for data to be taken as redundant, as pixels and words are. A
#: category with at least as many levels always has a pool, since their mean is no
#: sparse row.
WIDE = 256
#: The fewest values that can show a column to hold identifiers.
FEW_VALUES = 100
#: Decoded in place of an identifier, until ``make_up_values`` gives it a value.
MADE_UP = object()
_POOL = "pool"
#: The fewest rows of a level that is kept among values that mostly occur once. A rarer
#: value may be a person's.
COMMON_ROWS = 10


@dataclass(frozen=True)
class Category(ExactCoding):
    """A category, whose states are the ``levels``, then any pool, then any absence.

    The pool has had ``n_pooled`` rows, and takes unknown values too. Like any level it
    is shrunk towards the column's mean by how few those are. A model of a whole table
    may keep the pooled values, as ``rare``, in order to draw them. ``spellings`` are
    the levels with other outer spaces that ``fit`` saw. No number in the column reached
    ``first_unused``. If it ``is_ordered``, its levels are the user's, in their order.
    Levels that are dates had this ``clock``.

    Text that only one distinct row has is held as a hash, and is never drawn.
    """

    stored_names = (
        "content n_missing levels counts rare rare_counts n_pooled has_pool "
        "first_unused spellings is_ordered clock"
    )

    levels: list[Any] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    rare: list[Any] = field(default_factory=list)
    rare_counts: list[int] = field(default_factory=list)
    n_pooled: int = 0
    has_pool: bool = False
    first_unused: int = 0
    spellings: list[str] = field(default_factory=list)
    is_ordered: bool = False
    clock: Clock | None = None

    def updated(self, column: Column, rules: Rules) -> "Category":
        codes, matched = self.matched(column)
        found = np.bincount(codes + 1, rules.row_counts, len(matched) + 1).astype(int)
        values = commonest_spellings(matched, found[1:])
        earlier = zip(self.values, self.counts + self.rare_counts, strict=True)
        counts = Counter(dict(earlier))
        for value, count in zip(values, found[1:].tolist(), strict=True):
            counts[value] += count
        if self.is_ordered:
            n_missing = self.n_missing + int(found[0])
            kept = [counts[level] for level in self.levels]
            return replace(self, n_missing=n_missing, counts=kept)
        counts = +counts  # This drops the values that no row has.
        n_rows = sum(self.counts) + self.n_pooled + int(found[1:].sum())
        levels = self._kept_levels(counts, n_rows, rules)
        n_pooled = n_rows - sum(counts[level] for level in levels)
        rare = sorted(counts.keys() - levels, key=lambda v: (-counts[v], sort_key(v)))
        # Text that one row has may identify someone, unless its dtype declares it.
        is_free_text = column.content == "text" and not column.has_categorical_dtype
        if not rules.whole_table or is_free_text or len(rare) > len(levels):
            rare = []
        renamed = self._hashes(column, values, counts, levels, rare, rules)
        singles = [v for v in counts.keys() - levels if isinstance(v, str)]
        # Beside mostly hashed values, a pool of a few rows would be learned by heart
        # too, and give their target to every new value.
        if len(singles) < len(renamed) and not (rules.whole_table or rules.streaming):
            singles = sorted(singles)[: MOST_STATES - len(levels)]
            n_pooled -= sum(counts[value] for value in singles)
            levels += singles
            renamed |= {value: hashed(value) for value in singles}
        held = set(levels) - renamed.keys() - self._hashed
        counts.update({new: counts[old] for old, new in renamed.items()})
        levels = sorted((renamed.get(level, level) for level in levels), key=sort_key)
        triples = zip(matched, values, found[1:], strict=True)
        spellings = {own for own, v, n in triples if n and own != v and v in held}
        updated = replace(
            self,
            n_missing=self.n_missing + int(found[0]),
            levels=levels,
            counts=[counts[level] for level in levels],
            rare=rare,
            rare_counts=[counts[value] for value in rare],
            n_pooled=n_pooled,
            has_pool=self.has_pool or n_pooled > 0 or len(levels) >= WIDE,
            spellings=sorted(spellings.union(self.spellings)),
            clock=column.clock if self.is_empty else self.clock,
        )
        numbers = [value for value in counts if not isinstance(value, str | bytes)]
        if not (numbers and updated.is_long_tailed):
            return updated
        unused = max(self.first_unused, math.floor(max(numbers)) + 1)
        return replace(updated, first_unused=unused)

    @property
    def values(self) -> list[Any]:
        """All the values of the column that the model holds."""
        return self.levels + self.rare

    @cached_property
    def _places(self) -> dict[Any, int]:
        """Each of the ``values``, with its unit: the rare ones share the pool's."""
        return {v: min(place, len(self.levels)) for place, v in enumerate(self.values)}

    @cached_property
    def _hashed(self) -> set[str]:
        return set(filter(is_hash, self.levels))

    @property
    def has_dropped_text(self) -> bool:
        """Whether the column had values that the model does not hold as they are."""
        return bool(self._hashed or (self.n_pooled and not self.rare))

    @property
    def is_ignored(self) -> bool:
        return self.n_pooled > 0 and not self._places

    @property
    def is_long_tailed(self) -> bool:
        """Whether the distinct values mostly occur once, as identifiers do."""
        # Only a stream has levels of one row.
        n_single = self.counts.count(1) + len(self._hashed)
        return not (
            self.rare or self.is_ordered
        ) and self.n_pooled + 2 * n_single > len(self.levels)

    @property
    def pooled_share(self) -> float:
        return self.n_pooled / max(self.n_pooled + sum(self.counts), 1)

    @property
    def present_counts(self) -> Array:
        return np.array(self.counts + [self.n_pooled] * self.has_pool, float)

    def present_states(self) -> list[Any]:
        return [(level,) for level in self.levels] + [_POOL] * self.has_pool

    def suffixes(self) -> list[str]:
        levels = [level_name(level, self.content) for level in self.levels]
        return [f"={level}" for level in levels] + [" rare"] * self.has_pool

    def sources(self, old: Coding) -> Array:
        """A level that is no longer hashed keeps its unit."""
        found = super().sources(old)
        places = {state: unit for unit, state in enumerate(old.states())}
        for unit in np.flatnonzero(found[: len(self.levels)] < 0):
            if isinstance(level := self.levels[unit], str):
                found[unit] = places.get((hashed(level),), -1)
        return found

    def layout(self) -> Layout:
        """A level of few rows learns slowly, which shrinks it towards the mean."""
        counts = self.present_counts
        if self.is_ordered:
            ranks = np.arange(len(counts), dtype=float)
            ramps = np.full(len(counts) - 1, ramp_scale(len(counts)))
            line = linear_term(ranks, counts + 1)
            return Layout.of_knots(line, ramps, self.n_missing > 0, ranks)
        return Layout.of_levels(np.sqrt(counts / (counts + 2)), self.n_missing > 0)

    def units_of(self, column: Column) -> Array:
        if self.is_empty or self.is_ignored:
            return np.where(column.missing, max(self.missing_unit, 0), 0)
        codes, values = self.matched(column)
        other = len(self.levels) if self.has_pool else MEAN
        missing = self.missing_unit
        if missing == MEAN and len(self.levels) >= WIDE:
            missing = other
        return np.array([*(self._places.get(v, other) for v in values), missing])[codes]

    def unknown(self, column: Column) -> tuple[list[Any], Array]:
        """The column's values that the model does not hold, and the rows of each."""
        codes, values = self.matched(column)
        if self._places.keys() >= set(values):
            return [], codes[:0]
        places = [k for k, value in enumerate(values) if value not in self._places]
        counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
        places = [k for k in places if counts[k]]
        return [values[k] for k in places], counts[places]

    def decode(self, units: Array, rng: Generator | None) -> Array:
        """The pool and a hashed level give a rare value that is kept, or any level.

        In a long tail, they and every level of a few rows give ``MADE_UP``.
        """
        states = units.argmax(axis=1)
        least_rows = COMMON_ROWS if self.is_long_tailed else 0
        pairs = zip(self.levels, self.counts, strict=True)
        is_shown = [n >= least_rows and level not in self._hashed for level, n in pairs]
        choices = self.rare or list(compress(self.levels, is_shown))
        choices = [MADE_UP] if self.is_long_tailed or not choices else choices
        counts = np.array(self.rare_counts or [1] * len(choices))
        values = np.array([*self.levels, *[None] * self.has_pool, np.nan], object)[
            states
        ]
        hidden = ~np.array([*is_shown, *[False] * self.has_pool, True])[states]
        chosen = np.full(hidden.sum(), counts.argmax())
        if rng and (self.has_pool or self._hashed):
            draws = rng.uniform(np.empty(len(chosen))) * counts.sum()
            chosen = counts.cumsum().searchsorted(draws, "right")
        values[hidden] = np.array(choices, object)[chosen]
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
        shown = np.array([value not in self._hashed for value in self.values], bool)
        shares = np.append(np.ones(n_levels), counts / counts.sum())
        return list(compress(self.values, shown)), states[shown], shares[shown]

    def possible(self, column: Column) -> list[Any]:
        codes, values = self.matched(column)
        values = [v if v in self._places or self.is_ignored else None for v in values]
        return np.array([*values, None], object)[codes].tolist()

    def log_share(self, column: Column) -> Array:
        if self.is_empty:
            return np.where(column.missing, 0, math.log(STRAY))
        codes, values = self.matched(column)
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
        self, counts: Counter[Any], n_rows: int, rules: Rules
    ) -> list[Any]:
        """The values that recur; only common ones if most rows would be pooled.

        A model of a whole table also leaves out the uncommon ones of a long tail, which
        it must not draw. A stream also keeps the values that have occurred once, since
        they may recur: the first 99, and later no more than it has recurring ones.
        """
        candidates = [value for value in counts if counts[value] > 1]
        n_single = len(counts) - len(candidates)
        is_long_tailed = n_single > len(candidates)
        may_identify = n_single + self.n_pooled >= FEW_VALUES
        if rules.streaming and not (is_long_tailed and may_identify):
            candidates = list(counts)
        known = set(self.levels)
        candidates.sort(key=lambda v: (v not in known, -counts[v], sort_key(v)))
        levels = candidates[:MOST_STATES]
        mostly_pooled = 2 * sum(counts[level] for level in levels) < n_rows
        keeps_common = mostly_pooled or (rules.whole_table and is_long_tailed)
        if keeps_common and not (rules.streaming or known):
            levels = [level for level in levels if counts[level] >= COMMON_ROWS]
        return sorted(levels, key=sort_key)

    def _hashes(
        self,
        column: Column,
        values: list[Any],
        counts: Counter[Any],
        levels: list[Any],
        rare: list[Any],
        rules: Rules,
    ) -> dict[str, str]:
        """Map each new level whose rows are all equal to its hash.

        In a stream, also map a hash back to its text once its rows differ. ``values``
        has the level of each of the column's own values.
        """
        if rules.distinct_rows is None or column.content != "text":
            return {}
        codes, texts = column.coded()
        rows = rules.distinct_rows[codes >= 0]
        extremes = np.full((2, len(values)), -np.inf)
        np.maximum.at(extremes[0], codes[codes >= 0], rows)
        np.maximum.at(extremes[1], codes[codes >= 0], -rows)
        seen: dict[Any, set[float]] = defaultdict(set)
        for k in np.flatnonzero(extremes[0] >= 0):
            seen[values[k]] |= {extremes[0, k], -extremes[1, k]}
        most_rows = USUAL_ROW * (counts.total() + self.n_pooled)
        equal = [
            level
            for level in levels
            if isinstance(level, str)
            and level not in self._places
            and len(seen[level]) == 1
            and 1 < counts[level] <= most_rows
        ]
        # As with values of one row, a dtype that declares mostly other levels vouches
        # for them.
        is_declared = rules.whole_table and column.has_categorical_dtype
        if is_declared and 2 * len(equal) + len(rare) <= len(levels):
            equal = []
        varied = (
            text
            for text, value in zip(texts, values, strict=True)
            if value in self._hashed and len(seen[value]) > 1
        )
        shown = {hashed(text): text for text in varied if isinstance(text, str)}
        return {level: hashed(level) for level in equal} | {
            h: shown[h] for h in shown.keys() & levels
        }

    def matched(self, column: Column) -> tuple[Array, list[Any]]:
        """As ``column.coded``, with each value replaced by any level that it means.

        That is the only one that it equals but for case, outer spaces or type.
        """
        codes, values = column.coded()
        known = self._places.keys()
        if not known or known >= set(values):
            return codes, values
        has_dates = "datetime" in (self.content, column.content)
        from_text = iso_seconds if has_dates else number_in
        from_number = float if has_dates else number_in
        texts, by_stripped, by_text = self._texts
        numbers = {}
        if len(texts) + len(self._hashed) < len(known):
            numbers = only_ones(known - set(texts) - self._hashed, from_number)
        texts_by_number = {}
        if not all(isinstance(value, str | bytes) for value in values):
            texts_by_number = only_ones(texts, from_text)

        def level_of(value: Any) -> Any:
            if value in known:
                return value
            if not isinstance(value, str | bytes):
                return texts_by_number.get(from_number(value), value)
            as_number = numbers.get(from_text(value), value) if numbers else value
            without_case = by_text.get(plain_text(value), as_number)
            return by_stripped.get(value.strip(), without_case)

        return codes, [self._hashed_level(level_of(value)) for value in values]

    def _hashed_level(self, value: Any) -> Any:
        """Return the hashed level that stands for this value, or else the value."""
        if not self._hashed or value in self._places:
            return value
        text = level_name(value, "text")
        if (exact := hashed(text)) in self._hashed:
            return exact
        return self._by_plain_hash.get(plain_hash_in(exact), value)

    @cached_property
    def _by_plain_hash(self) -> dict[str, str]:
        return only_ones(self._hashed, plain_hash_in)

    @cached_property
    def _texts(self) -> tuple[list[Any], dict[Any, Any], dict[Any, Any]]:
        """The values that are text; also by their stripped and by their plain forms."""
        texts = [
            v for v in self.values if isinstance(v, str | bytes) and not is_hash(v)
        ]
        by_stripped = only_ones(texts, lambda text: text.strip())
        return texts, by_stripped, only_ones(texts, plain_text)
