"""A category's levels: their order and names, and the hashes that hide some."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.utils import murmurhash3_32

from ..._frames.cells import plain_interval
from ..._typing import Array

#: The largest share of a table for equal rows to be one person's. A commoner row, such
#: as "no claim, no cost", is a usual case.
USUAL_ROW = 0.1
# A hashed level is this character, and then eight hexadecimal digits each for the hash
# of its text and for that of its plain text.
_HASH_MARK = "\0"
_HASH_DIGITS = 8


def commonest_spellings(values: list[Any], counts: Array) -> list[Any]:
    """Each value, or of texts that differ only in outer spaces the commonest."""
    keys = [v.strip() if isinstance(v, str) else v for v in values]
    if keys == values:
        return values
    # Of equally common ones the shortest wins, so the order of the rows means nothing.
    texts = [k for k, value in enumerate(values) if isinstance(value, str)]
    texts.sort(key=lambda k: (counts[k], -len(values[k]), values[k]))
    commonest = {keys[k]: values[k] for k in texts}
    return [commonest.get(key, key) for key in keys]


def only_ones(levels: Iterable[Any], key: Callable[[Any], Any]) -> dict[Any, Any]:
    """The level with each key, where exactly one has it."""
    found: dict[Any, list[Any]] = defaultdict(list)
    for level in levels:
        found[key(level)].append(level)
    return {k: same[0] for k, same in found.items() if len(same) == 1 and k is not None}


def plain_text(value: str | bytes) -> str:
    text = value.decode(errors="surrogateescape") if isinstance(value, bytes) else value
    return plain_interval(unicodedata.normalize("NFC", text.strip().casefold()))


def sort_key(level: Any) -> tuple[int, Any]:
    """Numbers come first, then text, then bytes."""
    return 2 * isinstance(level, bytes) + isinstance(level, str), level


def level_name(level: Any, content: str) -> str:
    if is_hash(level):
        return f"#{exact_hash_in(level):0{_HASH_DIGITS}x}"
    if isinstance(level, bytes):
        return level.decode(errors="replace")
    return str(level_label(level, content))


def level_label(level: Any, content: str) -> Any:
    """A level as the user would write it: a date, or a whole number without its .0."""
    if content == "datetime" and not isinstance(level, str | bytes):
        return str(np.datetime_as_string(np.datetime64(int(level), "s"), "auto"))
    return int(level) if type(level) is float and level.is_integer() else level


def hashed(text: str) -> str:
    """Return what a model holds in place of a text that may identify someone."""
    return _HASH_MARK + _digits(text) + _plain_hash(text)


def is_hash(level: Any) -> bool:
    return (
        isinstance(level, str)
        and len(level) == 1 + 2 * _HASH_DIGITS
        and level[0] == _HASH_MARK
    )


def exact_hash_in(level: str) -> int:
    """The MurmurHash3 of the text that a hashed level stands for."""
    return int(level[1 : 1 + _HASH_DIGITS], 16)


def plain_hash_in(level: str) -> str:
    return level[1 + _HASH_DIGITS :]


def _plain_hash(text: str | bytes) -> str:
    """A hash that ignores case and outer spaces."""
    return _digits(plain_text(text))


def _digits(text: str) -> str:
    found = murmurhash3_32(text.encode(errors="surrogatepass"), positive=True)
    return f"{found:0{_HASH_DIGITS}x}"
