"""The part of a graph that scores a text by its n-grams. It needs onnxruntime."""

from functools import partial, reduce

import numpy as np

from .._encoding.ngrams import ACCENTS, LONG_NUMBERS, MOST_CHARACTERS, plain_character
from .._encoding.words import Words
from .graph import Tensor, integers

# Unicode's later planes have no letter with a case or an accent.
_CODE_POINTS = *range(0xD800), *range(0xE000, 0x30000)


def word_scores(words: Words, texts: Tensor) -> list[Tensor]:
    """Score each text by itself, since a block's are all padded to its longest."""
    n_scores = words.weights.shape[1]
    scores = texts.graph.for_each_row(texts, partial(_scores, words), n_scores)
    scores = scores if words.is_binned else scores.apply("Clip", 0.0, 1.0)
    return [scores.take([k]) for k in range(n_scores)]


def _scores(words: Words, texts: Tensor) -> Tensor:
    """Characters become digits, and each n-gram the number that its digits spell."""
    alphabet = sorted({character for ngram in words.ngrams for character in ngram})
    digit_of = {character: k for k, character in enumerate(alphabet, 1)}
    sizes = sorted(set(map(len, words.ngrams)))
    # An empty text keeps one position, since older runtimes cannot sum over none.
    digits = _digits(words, texts, digit_of).padded(0, sizes[-1] + 1, np.int64(0))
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
    return sums.part(0, -1) / sums.take([-1]).apply("Max", 1.0).apply("Sqrt")


def _digits(words: Words, texts: Tensor, digit_of: dict[str, int]) -> Tensor:
    """The characters as digits, with 0 for those of no n-gram."""
    # The marks at both ends are control characters, which count as spaces.
    characters = texts.apply("Reshape", integers(-1)).apply(
        "Tokenizer", mark=1, mincharnum=1, pad_value="", tokenexp=f"[^{ACCENTS}]"
    )
    plain = (
        (c, plain_character.__wrapped__(c, words.normalises))
        for c in map(chr, _CODE_POINTS)
    )
    spelled = {c: digit_of[own] for c, own in plain if own in digit_of}
    spelled |= {c: digit for c, digit in digit_of.items() if ord(c) > _CODE_POINTS[-1]}
    characters = characters.part(0, MOST_CHARACTERS + 1)
    digits = _looked_up(characters, spelled)
    if not words.normalises:
        return digits
    decimals = {c: 1 for c in map(chr, _CODE_POINTS) if c.isdecimal()}
    is_masked = _in_long_numbers(_looked_up(characters, decimals))
    return is_masked.apply("Where", np.int64(digit_of.get("0", 0)), digits)


def _looked_up(characters: Tensor, numbers: dict[str, int]) -> Tensor:
    return characters.apply(
        "LabelEncoder",
        keys_strings=list(numbers),
        values_int64s=list(numbers.values()),
        default_int64=0,
    )


def _in_long_numbers(is_decimal: Tensor) -> Tensor:
    """Mask the decimal digits that lie in a window with many of them."""

    def window_sums(values: Tensor, width: int) -> Tensor:
        """Sum each run of ``width`` columns, of which there are ``width - 1`` fewer."""
        totals = values.padded(1, 0, np.int64(0)).apply("CumSum", np.int64(1))
        return totals.part(width, 2 * MOST_CHARACTERS) - totals.part(0, -width)

    n_windows = []
    for count, width in LONG_NUMBERS:
        found = window_sums(is_decimal.padded(width - 1, width - 1, np.int64(0)), width)
        is_full = found.apply("GreaterOrEqual", np.int64(count)).as_integers()
        n_windows.append(window_sums(is_full, width))
    return (reduce(Tensor.__add__, n_windows) * is_decimal).apply(
        "Greater", np.int64(0)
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
