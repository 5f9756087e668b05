"""The part of a graph that finds a category's levels."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._encoding.codings.category import Category
from .._encoding.codings.levels import exact_hash_in, is_hash, level_name
from .._frames.clocks import wall_times
from .._frames.column import Column
from .graph import Tensor, integers


def level_places(coding: Category, values: Tensor, name: str, is_text: bool) -> Tensor:
    """Each value's level; one beyond them if it is unknown, and two if missing."""
    n_levels = len(coding.levels)
    if is_text:
        place_of = _places_of_texts(coding, name)
        places = values.apply(
            "LabelEncoder",
            keys_strings=list(place_of),
            values_int64s=list(place_of.values()),
            default_int64=n_levels,
        )
        places = _with_hashed_levels(coding, values, places)
    else:
        matches = values.apply("Equal", np.append(coding.levels, np.nan).astype(float))
        # Any match comes before the column for unknown values.
        found = matches.as_numbers() + np.append(np.zeros(n_levels), 0.5)
        places = found.apply("ArgMax", axis=1)
        places = values.apply("IsNaN").apply("Where", np.int64(n_levels + 1), places)
    return places.apply("Reshape", integers(-1))


def _with_hashed_levels(coding: Category, texts: Tensor, places: Tensor) -> Tensor:
    """Look up the hashes of the texts that are still unknown."""
    place_of = {
        exact_hash_in(level): k
        for k, level in enumerate(coding.levels)
        if is_hash(level)
    }
    if not place_of:
        return places
    unknown = len(coding.levels)
    found = (
        texts.apply("MurmurHash3", positive=1, seed=0)
        .as_integers()
        .apply(
            "LabelEncoder",
            keys_int64s=list(place_of),
            values_int64s=list(place_of.values()),
            default_int64=unknown,
        )
    )
    return places.apply("Equal", np.int64(unknown)).apply("Where", found, places)


def _places_of_texts(coding: Category, name: str) -> dict[str, int]:
    names = [level_name(level, coding.content) for level in coding.levels]
    if shared := [text for text, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Column {name!r} has two levels that are both written {shared[0]!r}, "
            "which ONNX could not tell apart. Convert it to text, and fit again."
        )
    place_of = {"": len(names) + 1}
    place_of |= {
        text: place
        for place, level in enumerate(coding.levels)
        for text in _other_spellings(level, coding)
    }
    spelled = Column(name, "text", np.arange(0), coding.spellings)
    for text, level in zip(coding.spellings, coding.matched(spelled)[1], strict=True):
        if level in coding.levels:
            place_of[text] = coding.levels.index(level)
    return place_of | {text: place for place, text in enumerate(names)}


def _other_spellings(level: Any, coding: Category) -> Iterator[str]:
    """How else a frame's ``astype(str)`` may write a level."""
    if isinstance(level, str):
        if re.fullmatch(r"[(\[]\S+, \S+[)\]]", level):  # pandas' intervals of floats
            yield re.sub(r"(?<=[(\[ ])(-?\d+)(?=[,)\]])", r"\1.0", level)
    elif coding.content == "datetime" and not isinstance(level, bytes):
        yield str(np.datetime64(int(level), "s")).replace("T", " ")
        if (clock := coding.clock) is not None:
            offset = float(wall_times(np.array(level), clock) - level)
            yield str(
                dt.datetime.fromtimestamp(
                    level, dt.timezone(dt.timedelta(seconds=offset))
                )
            )
    elif not isinstance(level, bytes):
        yield str(float(level))
