"""A score from the words of a text column: a ridge on its character n-grams."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .._frames.column import Column
from .._rows.ridge import cross_fitted, sparse_ridge
from .._rows.rows import Rows
from .._typing import Array, Matrix
from .codings.levels import level_name
from .derived import Derivation, Found
from .ngrams import (
    MOST_CHARACTERS,
    ngrams_of,
    serial_ngrams,
    spaced_text,
    without_long_numbers,
)
from .step import TrainingTable

# The fewest distinct values for a column to be read as words. With fewer it learns each
# as a level, and seldom meets a new one.
_FEWEST_VALUES = 40
# The fewest distinct values that must have an n-gram. A rarer one could give one of
# them away.
_FEWEST_HOLDERS = 5
# The most n-grams that are kept, commonest first. It bounds the size of a stored model.
_MOST_NGRAMS = 20_000
# The most classes that get a score, commonest first. The stored weights grow with them.
_MOST_SCORES = 1000
# The ridges on the n-grams' weights, of which a fold chooses one. A text's features
# have a length of about 1, so they weigh as much as two rows and as half of one.
_PENALTIES = 2.0, 0.5
# Conjugate gradients stop at this share of the first residual, well within the noise.
_TOLERANCE = 0.03
# The standard errors by which words must predict the targets of unseen values. Random
# identifiers hardly ever reach it.
_LEAST_EVIDENCE = 3.0
# The limits on that test's folds, and the values that all its fits may add up to. A
# small table needs most of its values to learn from, and can afford more fits.
_N_TEST_FOLDS = 2, 8
_TESTED_VALUES = 4000
# The most rows that one value counts as in that test, or a few values would decide it.
_MOST_ROWS_OF_A_VALUE = 3


@dataclass(frozen=True)
class Words(Derivation):
    """The scores of the text in column ``source``.

    Each occurrence of one of the ``ngrams`` adds its row of ``weights``. The sum is
    divided by the root of the occurrences' summed squares of ``idf``.
    """

    stored_names = "source ngrams idf weights normalises"

    source: int
    ngrams: list[str]
    idf: Array
    weights: Array
    #: False in a model of format 4. It neither composed text nor masked long numbers,
    #: and it binned every score.
    normalises: bool = True

    @classmethod
    def find(cls, data: TrainingTable) -> Iterator[Found]:
        for j, column in enumerate(data.table.separate or []):
            is_text = column.with_dates_read.content == "text"
            if is_text and not data.request.constrained[j]:
                found = _learn_words(j, data, is_required=False)
                yield from [found] if found else []

    def updated(self, data: TrainingTable) -> Found:
        found = _learn_words(self.source, data, is_required=True)
        fits = found and found.derivation.suffixes == self.suffixes
        return found if found and fits else Found(self)

    @property
    def suffixes(self) -> list[str]:
        n_scores = self.weights.shape[1]
        return [" words"] if n_scores == 1 else [f" words {k}" for k in range(n_scores)]

    @property
    def is_binned(self) -> bool:
        """With a score for each class, bins would make far too many units."""
        return not (self.normalises and self.weights.shape[1] > 1)

    def columns(self, inputs: Sequence[Column]) -> list[Column]:
        (column,) = inputs
        codes, texts = _texts(column, self.normalises)
        return self._as_columns(column, self.of_texts(texts)[codes])

    def of_texts(self, texts: list[str]) -> Array:
        """It looks the n-grams up, since a sparse matrix would outweigh one text."""
        known = self._places
        word_scores = np.empty((len(texts), self.weights.shape[1]))
        for row, text in enumerate(texts):
            found = ngrams_of(without_long_numbers(text) if self.normalises else text)
            places = np.array([known[g] for g in found if g in known], np.intp)
            idf = self.idf[places]
            word_scores[row] = self.weights[places].sum(0, float) / math.sqrt(
                idf @ idf or 1
            )
        return word_scores

    def _as_columns(self, column: Column, word_scores: Array) -> list[Column]:
        word_scores = word_scores if self.is_binned else word_scores.clip(0, 1)
        return [Column(column.where, "number", own) for own in word_scores.T]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {ngram: place for place, ngram in enumerate(self.ngrams)}


def _learn_words(
    source: int, data: TrainingTable, *, is_required: bool
) -> Found | None:
    """Learn a column's words, if they tell of the target or a score ``is_required``.

    To train on, each labelled row gets the scores of a ridge on the other folds, so
    that a model trusts them no more than new rows will bear out.
    """
    column = data.table.columns[source]
    rows = data.evidence.without_heavy_rows(data.rows).labelled()
    if len(column.levels or []) < _FEWEST_VALUES:
        return None
    codes, texts = _texts(column, True)
    seen, of_row = np.unique(codes[rows.index], return_inverse=True)
    if len(seen) < _FEWEST_VALUES or not (folds := data.request.folds(rows)).any():
        return None
    ngrams, counts = _common_ngrams([texts[code] for code in seen])
    if not ngrams:
        return None
    idf = 1 + np.log(len(seen) / np.bincount(counts.indices))
    features = counts.astype(np.float32)
    lengths = np.sqrt(np.maximum(counts @ np.square(idf), 1))
    features.data *= idf[features.indices] / np.repeat(lengths, np.diff(counts.indptr))
    targets = _targets(rows)
    weights = rows.weights / rows.weights.mean()
    by_value = _by_value(of_row, targets, weights)
    if not (is_required or _foretell(features, *by_value)):
        return None
    _warn_of_long_cells(column)

    @cache
    def held_out_scores(fold: int, penalty: float) -> Array:
        held = folds == fold
        kept = _by_value(of_row, targets, weights * ~held)
        return (features @ sparse_ridge(features, *kept, penalty, _TOLERANCE))[
            of_row[held]
        ]

    def agreement(penalty: float) -> float:
        """A model rescales the scores, so only their direction counts."""
        held = folds == folds.min()
        found = held_out_scores(folds.min(), penalty) * np.sqrt(weights[held, None])
        return float(
            np.sum(found * targets[held] * np.sqrt(weights[held, None]))
            / (np.linalg.norm(found) or 1)
        )

    penalty = max(_PENALTIES, key=agreement)
    coefficients = sparse_ridge(features, *by_value, penalty, _TOLERANCE)
    words = Words(source, ngrams, idf, (coefficients * idf[:, None]).astype(np.float32))
    word_scores = np.empty((len(texts), targets.shape[1]))
    word_scores[seen] = counts @ words.weights / lengths[:, None]
    if (others := np.setdiff1d(np.arange(len(texts)), seen)).size:
        word_scores[others] = words.of_texts([texts[code] for code in others])

    to_train_on = word_scores[codes]
    to_train_on[rows.index] = cross_fitted(
        folds, lambda fold, _: held_out_scores(fold, penalty)
    )
    return Found(
        words,
        words._as_columns(column, word_scores[codes]),
        words._as_columns(column, to_train_on),
    )


def _common_ngrams(texts: list[str]) -> tuple[list[str], Matrix]:
    """The n-grams that enough of these distinct texts have, and their counts."""
    from sklearn.feature_extraction.text import CountVectorizer  # It is slow to import.

    counter = CountVectorizer(
        analyzer=ngrams_of,
        min_df=_FEWEST_HOLDERS,
        max_features=_MOST_NGRAMS,
        dtype=np.float64,
    )
    try:
        counts = counter.fit_transform(map(without_long_numbers, texts))
    except ValueError:  # No n-gram is common enough.
        return [], None
    ngrams = counter.get_feature_names_out()
    serial = serial_ngrams(texts)
    # Runs of spaces say nothing, so outer ones then change no score.
    kept = np.flatnonzero(["  " not in own and own not in serial for own in ngrams])
    return ngrams[kept].tolist(), sparse.csr_array(counts[:, kept])


def _texts(column: Column, normalises: bool) -> tuple[Array, list[str]]:
    """Each cell's place among the distinct plain texts. A missing one is empty."""
    codes, values = column.coded()
    used = np.unique(codes)
    place_of: dict[str, int] = {}
    texts = (level_name(values[k], column.content) if k >= 0 else "" for k in used)
    places = [
        place_of.setdefault(spaced_text(text, normalises), len(place_of))
        for text in texts
    ]
    return np.array(places)[used.searchsorted(codes)], list(place_of)


def _targets(rows: Rows) -> Array:
    """The centred indicators of the classes, or a target's normal scores."""
    values, places, counts = np.unique(
        rows.labels, return_inverse=True, return_counts=True
    )
    if rows.regression:
        targets = ndtri((counts.cumsum() - counts / 2) / len(rows))[places, None]
    else:
        # Of two classes, one indicator says all.
        commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_SCORES])
        classes = values[1:] if len(values) == 2 else values[commonest]
        targets = (rows.labels[:, None] == classes).astype(float)
    return targets - np.average(targets, 0, rows.weights)


def _by_value(of_row: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """The mean targets and the total weight of each distinct value."""
    totals = np.bincount(of_row, weights)
    sums = sparse.csr_array((weights, (of_row, np.arange(len(of_row))))) @ targets
    return sums / np.where(totals > 0, totals, 1)[:, None], totals


def _foretell(features: Matrix, targets: Array, weights: Array) -> bool:
    """Whether the words of the other folds of values predict each fold's targets.

    Identifiers do not, and neither do codes such as "shop 17".
    """
    weights = np.minimum(weights, _MOST_ROWS_OF_A_VALUE)
    n_folds = np.clip(_TESTED_VALUES // len(weights), *_N_TEST_FOLDS)
    folds = np.random.default_rng(0).permutation(len(weights)) % n_folds
    products = []
    for held in folds == np.arange(n_folds)[:, None]:
        found = (
            features
            @ sparse_ridge(
                features, targets, weights * ~held, _PENALTIES[0], _TOLERANCE
            )
        )[held]
        found = found - np.average(found, 0, weights[held])
        truth = targets[held] - np.average(targets[held], 0, weights[held])
        products.append(weights[held] * (found * truth).sum(axis=1))
    agreement = np.concatenate(products)
    return bool(agreement.sum() > _LEAST_EVIDENCE * math.sqrt(agreement @ agreement))


def _warn_of_long_cells(column: Column) -> None:
    longest = max(
        len(text) for text in column.levels or [] if isinstance(text, str | bytes)
    )
    if longest > MOST_CHARACTERS:
        warnings.warn(
            f"{column.where} has cells of up to {longest:,} characters, of which only "
            f"the first {MOST_CHARACTERS:,} are read. Split or shorten them.",
            UserWarning,
            stacklevel=2,
        )
