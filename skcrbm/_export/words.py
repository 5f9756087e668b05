"""The part of a graph that scores a text by its n-grams. It needs onnxruntime."""

from functools import reduce

import numpy as np

from .._encoding.words import ACCENTS, MOST_CHARACTERS, Words, plain_character
from .graph import Tensor, integers

# Unicode's later planes have no letter with a case or an accent.
_CODE_POINTS = *range(0xD800), *range(0xE000, 0x30000)


def word_scores(words: Words, texts: Tensor) -> list[Tensor]:
    """Characters become digits, and each n-gram the number that its digits spell."""
    alphabet = sorted({character for ngram in words.ngrams for character in ngram})
    digit_of = {character: k for k, character in enumerate(alphabet, 1)}
    sizes = sorted(set(map(len, words.ngrams)))
    digits = _digits(texts, digit_of).padded(0, sizes[-1], np.int64(0))
    # The last column sums the squares of idf, and the last row is for other n-grams.
    table = np.pad(np.column_stack([words.weights, words.idf**2]), ((0, 1), (0, 0)))
    constant = texts.graph.constant(table)
    sums = reduce(
        Tensor.__add__,
        (
            constant.apply("Gather", _places(digits, words.ngrams, n, digit_of)).sum(1)
            for n in sizes
        ),
    )
    lengths = sums.take([-1]).apply("Max", 1.0).apply("Sqrt")
    return [sums.take([k]) / lengths for k in range(words.weights.shape[1])]


def _digits(texts: Tensor, digit_of: dict[str, int]) -> Tensor:
    """The characters as digits, with 0 for those of no n-gram."""
    # The marks at both ends are control characters, which count as spaces.
    characters = texts.apply("Reshape", integers(-1)).apply(
        "Tokenizer", mark=1, mincharnum=1, pad_value="", tokenexp=f"[^{ACCENTS}]"
    )
    plain = ((c, plain_character.__wrapped__(c)) for c in map(chr, _CODE_POINTS))
    spelled = {c: digit_of[own] for c, own in plain if own in digit_of}
    spelled |= {c: digit for c, digit in digit_of.items() if ord(c) > _CODE_POINTS[-1]}
    return characters.part(0, MOST_CHARACTERS + 1).apply(
        "LabelEncoder",
        keys_strings=list(spelled),
        values_int64s=list(spelled.values()),
        default_int64=0,
    )


def _places(
    digits: Tensor, ngrams: list[str], length: int, digit_of: dict[str, int]
) -> Tensor:
    """The place among ``ngrams`` of the one of this ``length`` at each position."""
    base = len(digit_of) + 1
    place_of = {}
    for place, ngram in enumerate(ngrams):
        if len(ngram) == length:
            place_of[reduce(lambda n, c: n * base + digit_of[c], ngram, 0)] = place
    shifted = (digits.part(k, k - length) for k in range(length))
    numbers = reduce(lambda n, digit: n * np.int64(base) + digit, shifted)
    return numbers.apply(
        "LabelEncoder",
        keys_int64s=list(place_of),
        values_int64s=list(place_of.values()),
        default_int64=len(ngrams),
    )
