"""From a text to its character n-grams."""

import re
import unicodedata
from collections import Counter
from functools import cache

# The lengths of the n-grams. They run across spaces, and so catch pairs of words.
_LENGTHS = 3, 4
# Symbols, emoji and East Asian scripts, in which one or two characters are a word.
_SIGNS = re.compile("[\u2600-\U0010ffff]+")
_LENGTHS_OF_SIGNS = 1, 2
#: The characters of a cell that are read: about three pages, where a usual note has a
#: few lines.
MOST_CHARACTERS = 10_000
#: Accents that are written as characters of their own are left out.
ACCENTS = "\u0300-\u036f"
#: A digit is read as 0 if it is one of so many within so many characters: a run of
#: three, or the pairs of a phone number. Serial numbers then tell nothing, and none is
#: stored.
LONG_NUMBERS = (3, 3), (5, 7)
# The least share of the texts that have a number of their own, for those to be serial
# numbers. The rest may be strays such as "unknown".
_NUMBERED_SHARE = 0.9


@cache
def plain_character(character: str, normalises: bool) -> str:
    """One character without case or accent. Control characters are spaces too."""
    if character.isspace() or character < " ":
        return " "
    bare = re.sub(f"[{ACCENTS}]", "", unicodedata.normalize("NFD", character))
    plain = (bare if len(bare) == 1 else character).casefold()[0]
    # The Turkish dotless i has the same capital as the usual one.
    return "i" if normalises and plain == "\u0131" else plain


def spaced_text(text: str, normalises: bool) -> str:
    """Return the plain characters of a text between two spaces.

    If it ``normalises``, decomposed Korean or Japanese is composed first.
    """
    if normalises:
        text = unicodedata.normalize("NFC", text)
    text = re.sub(f"[{ACCENTS}]", "", text)[:MOST_CHARACTERS]
    plain = "".join([plain_character(character, normalises) for character in text])
    return f" {plain} "[: MOST_CHARACTERS + 1]


def without_long_numbers(text: str) -> str:
    places = [match.start() for match in re.finditer(r"\d", text)]
    characters = list(text)
    for count, width in LONG_NUMBERS:
        for first in range(len(places) - count + 1):
            if places[first + count - 1] - places[first] < width:
                for place in places[first : first + count]:
                    characters[place] = "0"
    return "".join(characters)


def serial_ngrams(texts: list[str]) -> set[str]:
    """The n-grams that touch a serial number, in distinct texts that have such numbers.

    Masking leaves a number's length, and all of a short one. Either would tell a row's
    place in its file.
    """
    numbers = [list(re.finditer(r"\d+", text)) for text in texts]
    counts = Counter(match[0] for own in numbers for match in own)
    serials = [[m.span() for m in own if counts[m[0]] == 1] for own in numbers]
    if sum(map(bool, serials)) < _NUMBERED_SHARE * len(texts):
        return set()
    return {
        plain[k : k + n]
        for plain, spans in zip(map(without_long_numbers, texts), serials, strict=True)
        for start, stop in spans
        for n in _LENGTHS
        for k in range(max(start - n + 1, 0), min(stop, len(plain) - n + 1))
    }


def ngrams_of(plain: str) -> list[str]:
    parts = [(plain, _LENGTHS)]
    parts += [(signs, _LENGTHS_OF_SIGNS) for signs in _SIGNS.findall(plain)]
    return [
        text[k : k + n]
        for text, lengths in parts
        for n in lengths
        for k in range(len(text) - n + 1)
    ]
