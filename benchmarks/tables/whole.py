"""Whole tables, the target being one more column: three jobs and their rivals."""

import time
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skcrbm

from . import rivals
from .analyses import analyse
from .frames import load, text_columns

_MOST_ROWS = 20_000
_DETECTED_ROWS = 3000


def whole(table: str, folder: Path | None) -> Any:
    X, y = load(table, folder)
    is_number = y.dtype.kind in "if" and y.nunique() > 20
    return X.assign(target=y if is_number else y.astype(str))[:_MOST_ROWS]


def _codes(X: Any) -> Any:
    """Numbers for trees, with NaN for a missing value."""
    codes = {name: X[name].astype("category").cat.codes for name in text_columns(X)}
    return X.assign(**{n: c.where(c >= 0) for n, c in codes.items()}).to_numpy(float)


def _one_hot(X: Any) -> Any:
    """With standardised numbers, for distances."""
    X = X.dropna(axis=1, how="all")
    encoder = rivals.scaled(X, regression=False)[0][0]
    numbers = X.select_dtypes("number")
    return encoder.fit_transform(
        X.assign(**(numbers - numbers.mean()) / numbers.std().replace(0, 1))
    )


def sequential_trees(X: Any, count: int, rng: Any) -> Any:
    """Each column from the training values in the leaf of a tree on those before it."""
    codes, text = _codes(X), text_columns(X)
    codes = np.where(np.isnan(codes), np.nanmin(codes, axis=0, initial=0) - 1, codes)
    sources = np.empty((count, X.shape[1]), int)
    sources[:, 0] = rng.integers(len(X), size=count)
    for j, name in list(enumerate(X))[1:]:
        kind = DecisionTreeClassifier if name in text else DecisionTreeRegressor
        tree = kind(min_samples_leaf=5, random_state=0).fit(codes[:, :j], codes[:, j])
        real, drawn = map(
            tree.apply,
            (codes[:, :j], np.take_along_axis(codes[:, :j], sources[:, :j], 0)),
        )
        order = np.argsort(real)
        low, high = (
            real[order].searchsorted(drawn, side) for side in ("left", "right")
        )
        sources[:, j] = order[rng.integers(low, high)]
    return pd.DataFrame(
        {name: X[name].array[sources[:, j]] for j, name in enumerate(X)}
    )


def _valid(drawn: Any, X: Any) -> Any:
    valid = np.ones(len(drawn), bool)
    for name, values in drawn.items():
        real = X[name].dropna()
        if name in text_columns(X):
            known = values.isin(real)
        else:
            known = values.between(real.min(), real.max()) & (
                (values % 1 == 0) | (real % 1).any()
            )
        valid &= np.where(values.isna(), X[name].isna().any(), known)
    return valid


def _breaks_a_rule(drawn: Any, X: Any) -> Any:
    """Which rows pair two levels that X never does, though chance would 20 times."""
    broken = np.zeros(len(drawn), bool)
    codes = _codes(pd.concat([X, drawn])[text_columns(X)])
    codes = np.nan_to_num(codes + 1).astype(int).T
    for first, second in combinations(codes, 2):
        seen = np.zeros((first.max() + 1, second.max() + 1))
        np.add.at(seen, (first[: len(X)], second[: len(X)]), 1)
        by_chance = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(X)
        broken |= ((seen == 0) & (by_chance >= 20))[first[len(X) :], second[len(X) :]]
    return broken


def draw(model: str, X: Any, count: int | None = None, **settings: Any) -> Any:
    count = count or len(X)
    if model == "Trees":
        return sequential_trees(X, count, np.random.default_rng(0))
    rbm = skcrbm.TabularRBM(random_state=0, **settings)
    return rbm.fit(X).sample(count, random_state=0)


def synthesise(
    model: str, table: str, folder: Path | None, **settings: Any
) -> dict[str, float]:
    X = whole(table, folder)
    half = len(X) // 2
    start = time.process_time()
    drawn = draw(model, X[:half], **settings)
    seconds = time.process_time() - start
    parts = X[:half], X[half : 2 * half], drawn
    return judge(*parts) | analyse(*parts) | {"Seconds": seconds}


def judge(first: Any, second: Any, drawn: Any) -> dict[str, float]:
    """Compare rows that were drawn from a model of ``first`` with the ``second``."""
    half = len(first)
    everything = pd.concat([first, second, drawn], ignore_index=True)
    booster, coded = rivals.lightgbm(everything, regression=False)
    is_drawn = np.arange(2 * half) >= half
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    probabilities = cross_val_predict(
        booster, coded[half:], is_drawn, cv=folds, method="predict_proba"
    )
    points = np.split(_one_hot(everything), 3)
    nearest = NearestNeighbors(n_neighbors=1).fit(points[0])
    held_out, ours = (nearest.kneighbors(rows)[0][:, 0] for rows in points[1:])
    rng = np.random.default_rng(0)
    further = ours > rng.permutation(held_out) + rng.normal(0, 1e-9, half)
    row_numbers = everything.groupby(list(everything), dropna=False).ngroup()
    training, *others = np.split(row_numbers.to_numpy(), 3)
    real_copies, copies = (np.isin(rows, training).mean() for rows in others)
    broken = _breaks_a_rule(drawn, everything[: 2 * half])
    return {
        "Detector's AUC": roc_auc_score(is_drawn, probabilities[:, 1]),
        "Valid rows %": 100 * _valid(drawn, first).mean(),
        "Rows with an impossible pair of levels %": 100 * broken.mean(),
        "Further from the training rows than a held-out row %": 100 * further.mean(),
        "Copies of training rows %": 100 * copies,
        "Copies among the held-out rows %": 100 * real_copies,
    }


def _boosted_imputations(incomplete: Any) -> Any:
    """One default LightGBM for each column, on the other columns as they are."""
    filled = incomplete.copy()
    for name, values in incomplete.items():
        regression = name not in text_columns(incomplete)
        booster, others = rivals.lightgbm(incomplete.drop(columns=name), regression)
        known = values.notna()
        if values.nunique() == 1:
            filled[name] = values[known].iloc[0]
        elif not known.all():
            booster.fit(others[known], values[known])
            filled.loc[~known, name] = booster.predict(others[~known])
    return filled


def impute(
    model: str, table: str, folder: Path | None, **settings: Any
) -> dict[str, float]:
    X = whole(table, folder).dropna(axis=1, how="all")
    hidden = X.notna() & (np.random.default_rng(0).random(X.shape) < 0.2)
    incomplete, start, found = X.mask(hidden), time.process_time(), {}
    if model == "LightGBM":
        filled = _boosted_imputations(incomplete)
    elif model == "Imputer":
        filled = skcrbm.RBMImputer(random_state=0, **settings).fit_transform(incomplete)
    else:
        rbm = skcrbm.TabularRBM(random_state=0, **settings).fit(incomplete)
        filled = rbm.impute(incomplete)
    seconds, text = time.process_time() - start, text_columns(X)
    numbers = [name for name in X if name not in text and X[name].std() > 0]
    if numbers:
        # Ours are whole numbers already, where a column's values are.
        whole_numbers = {name: 0 for name in numbers if not (X[name] % 1).any()}
        for measure, values in {
            "RMSE of numbers": filled[numbers],
            "The same, with whole numbers kept whole": filled[numbers].round(
                whole_numbers
            ),
        }.items():
            errors = ((values - X[numbers]) / X[numbers].std()).to_numpy()
            found[measure] = np.sqrt(np.mean(errors[hidden[numbers]] ** 2))
    if numbers and model == "Tabular":
        draws = [
            drawn[numbers]
            for drawn in rbm.impute(incomplete, n_draws=19, random_state=0)
        ]
        # The truth's rank among 19 draws, with ties broken at random.
        truth, rng = X[numbers].to_numpy(), np.random.default_rng(0)
        ranks = rng.integers(
            (np.array(draws) < truth).sum(0), (np.array(draws) <= truth).sum(0) + 1
        )
        found["Coverage of 90% intervals"] = 100 * np.mean(
            abs(ranks[hidden[numbers]] - 9.5) < 9
        )
    wrong = (filled[text].to_numpy(object) != X[text].to_numpy(object))[hidden[text]]
    return found | {"Error on categories %": 100 * wrong.mean(), "Seconds": seconds}


def corrupted(X: Any) -> tuple[Any, Any]:
    """In one row of twenty, a fifth of the cells come from other rows; and which."""
    rng, sources = (
        np.random.default_rng(0),
        np.tile(np.arange(len(X))[:, None], X.shape[1]),
    )
    for row in rng.choice(len(X), len(X) // 20, replace=False):
        columns = rng.choice(X.shape[1], max(X.shape[1] // 5, 2), replace=False)
        sources[row, columns] = (row + rng.integers(1, len(X), len(columns))) % len(X)
    new = pd.DataFrame({name: X[name].array[sources[:, j]] for j, name in enumerate(X)})
    return new, sources != np.arange(len(X))[:, None]


def detect(
    model: str, table: str, folder: Path | None, **settings: Any
) -> dict[str, float]:
    X, replaced = corrupted(whole(table, folder))
    rows, found = replaced.any(axis=1), {}
    if model == "Isolation":
        scores = (
            IsolationForest(random_state=0)
            .fit(points := _one_hot(X))
            .score_samples(points)
        )
    elif model == "LOF":
        scores = LocalOutlierFactor().fit(_one_hot(X)).negative_outlier_factor_
    else:
        detector = skcrbm.RBMOutlierDetector(random_state=0, **settings).fit(X)
        scores, oddest = (
            detector.score_samples(X),
            detector.score_cells(X[rows]).to_numpy().argmin(axis=1),
        )
        found["A corrupted cell is named first %"] = 100 * replaced[rows, oddest].mean()
    return {"AUC of the ranking": roc_auc_score(rows, -scores)} | found


def find_wrong_units(model: str, table: str, folder: Path | None) -> dict[str, float]:
    """The rows flagged as the table is, and with some amounts 100 times off."""
    X = whole(table, folder)[:_DETECTED_ROWS]
    rng = np.random.default_rng(0)

    def flagged(X: Any) -> Any:
        if model == "LOF":
            return LocalOutlierFactor().fit_predict(_one_hot(X)) < 0
        return skcrbm.RBMOutlierDetector(random_state=0).fit_predict(X) < 0

    found = {"Clean rows flagged %": 100 * flagged(X).mean()}
    numbers = X.select_dtypes("number")
    amounts = numbers.columns[(numbers.nunique() > 30) & ((numbers > 0).mean() > 0.9)]
    for factor in (100, 0.01) if len(amounts) else ():
        name = rng.choice(amounts)
        wrong = rng.choice(
            np.flatnonzero(X[name] > 0), len(X) * 3 // 400, replace=False
        )
        factors = np.where(np.isin(np.arange(len(X)), wrong), factor, 1)
        share = flagged(X.assign(**{name: X[name] * factors}))[wrong].mean()
        found[f"Errors by a factor of {factor} flagged %"] = 100 * share
    return found


def time_draws(model: str, table: str, folder: Path | None) -> dict[str, float]:
    X = whole(table, folder)
    draw(model, X[:200])  # This loads the kernels.
    start = time.process_time()
    draw(model, X)
    return {"Seconds to fit and draw as many": time.process_time() - start}
