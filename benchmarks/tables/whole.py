"""Whole tables, the target being one more column: three jobs and their rivals."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import (
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import skcrbm

from . import rivals
from .frames import load, text_columns


def whole(table: str, folder: Path | None) -> Any:
    X, y = load(table, folder)
    return X.assign(target=y.astype(str))


def _codes(X: Any) -> Any:
    """Numbers for trees, with NaN for a blank."""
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


def sequential_trees(X: Any, rng: Any) -> Any:
    """Each column from the training values in the leaf of a tree on those before it."""
    codes, text = _codes(X), text_columns(X)
    codes = np.where(np.isnan(codes), np.nanmin(codes, axis=0, initial=0) - 1, codes)
    sources = np.empty(X.shape, int)
    sources[:, 0] = rng.integers(len(X), size=len(X))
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


def synthesise(
    model: str, table: str, folder: Path | None, **settings: Any
) -> dict[str, float]:
    X = whole(table, folder)
    half, start = len(X) // 2, time.process_time()
    first, second = X[:half], X[half : 2 * half]
    if model == "Trees":
        drawn = sequential_trees(first, np.random.default_rng(0))
    else:
        drawn = (
            skcrbm.TabularRBM(random_state=0, **settings)
            .fit(first)
            .sample(half, random_state=0)
        )
    seconds = time.process_time() - start
    everything = pd.concat([first, second, drawn], ignore_index=True)
    booster, coded = rivals.lightgbm(everything, regression=False)
    is_drawn, folds = (
        np.arange(2 * half) >= half,
        StratifiedKFold(3, shuffle=True, random_state=0),
    )
    chances = cross_val_predict(
        booster, coded[half:], is_drawn, cv=folds, method="predict_proba"
    )
    points = np.split(_one_hot(everything), 3)
    nearest = NearestNeighbors(n_neighbors=1).fit(points[0])
    held_out, ours = (nearest.kneighbors(rows)[0] for rows in points[1:])
    rng = np.random.default_rng(0)
    inputs, y = coded.iloc[:, :-1], everything["target"]
    errors = [
        np.mean(
            booster.fit(inputs[rows], y[rows]).predict(inputs[half : 2 * half])
            != y[half : 2 * half]
        )
        for rows in (slice(half), slice(2 * half, None))
    ]
    return {
        "Detector's AUC": roc_auc_score(is_drawn, chances[:, 1]),
        "Valid rows %": 100 * _valid(drawn, first).mean(),
        "Further from the training rows than a held-out row %": np.mean(
            ours[:, 0] > rng.permutation(held_out[:, 0]) + rng.normal(0, 1e-9, half)
        )
        * 100,
        "Points of error lost by training on them": 100 * (errors[1] - errors[0]),
        "Seconds": seconds,
    }


def _forest_imputations(holed: Any, options: dict[str, Any]) -> Any:
    """Levels are coded as numbers, and each column gets the forest of its kind."""
    from sklearn.base import BaseEstimator
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    codes, text = _codes(holed), text_columns(holed)
    is_text = np.isin(holed.columns, text)

    class Forest(BaseEstimator):
        def fit(self, X: Any, y: Any) -> "Forest":
            kind = RandomForestClassifier if y.min() >= _TEXT else RandomForestRegressor
            self.forest_ = kind(options["trees"], random_state=0).fit(X, y)
            return self

        def predict(self, X: Any) -> Any:
            return self.forest_.predict(X)

    # The imputer does not say which column a forest is for, so the values have to.
    centre, scale = np.nanmean(codes, axis=0), np.nanstd(codes, axis=0) + 1e-12
    centre, scale = np.where(is_text, -_TEXT, centre), np.where(is_text, 1, scale)
    imputer = IterativeImputer(
        Forest(), max_iter=options["rounds"], tol=0, skip_complete=True
    )
    filled = imputer.fit_transform((codes - centre) / scale) * scale + centre
    filled = pd.DataFrame(filled, holed.index, holed.columns)
    levels = {name: holed[name].astype("category").cat.categories for name in text}
    return filled.assign(**{n: levels[n][filled[n].round().astype(int)] for n in text})


_TEXT = 1000
# The imputer's ten rounds of a hundred trees would take hours.
_FORESTS = {"trees": 30, "rounds": 3}


def impute(
    model: str, table: str, folder: Path | None, **settings: Any
) -> dict[str, float]:
    X = whole(table, folder).dropna(axis=1, how="all")
    hidden = X.notna() & (np.random.default_rng(0).random(X.shape) < 0.2)
    holed, start, found = X.mask(hidden), time.process_time(), {}
    if model == "Forests":
        filled = _forest_imputations(holed, _FORESTS)
    else:
        imputer = skcrbm.RBMImputer(random_state=0, **settings)
        filled = imputer.fit_transform(holed)
    seconds, text = time.process_time() - start, text_columns(X)
    numbers = [name for name in X if name not in text and X[name].std() > 0]
    if numbers:
        errors = ((filled[numbers] - X[numbers]) / X[numbers].std()).to_numpy()
        found["RMSE of numbers"] = np.sqrt(np.mean(errors[hidden[numbers]] ** 2))
    if numbers and model != "Forests":
        draws = [
            drawn[numbers]
            for drawn in imputer.rbm_.impute(holed, n_draws=19, random_state=0)
        ]
        # The truth's rank among 19 draws, with ties broken at random.
        truth, rng = X[numbers].to_numpy(), np.random.default_rng(0)
        ranks = rng.integers(
            (np.array(draws) < truth).sum(0), (np.array(draws) <= truth).sum(0) + 1
        )
        found["Coverage of 80% intervals"] = 100 * np.mean(
            abs(ranks[hidden[numbers]] - 9.5) < 8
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
            detector.score_cells(X[rows]).argmin(axis=1),
        )
        found["A corrupted cell is named first %"] = 100 * replaced[rows, oddest].mean()
    return {"AUC of the ranking": roc_auc_score(rows, -scores)} | found


def time_table(model: str, table: str, folder: Path | None) -> dict[str, float]:
    X, y = load(table, folder)
    if model == "LightGBM":
        estimator, X = rivals.lightgbm(X, regression=False)
    else:
        estimator, X = skcrbm.TabularRBM(random_state=0), whole(table, folder)
        skcrbm.TabularRBM(max_iter=1).fit(X[:200]).sample()  # Loads the kernels.
    start = time.process_time()
    estimator.fit(X, y)
    found = {"Seconds to fit": time.process_time() - start}
    if model != "LightGBM":
        estimator.sample(len(X), random_state=0)
        found["Seconds to draw as many"] = (
            time.process_time() - start - found["Seconds to fit"]
        )
    return found
