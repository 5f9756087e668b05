"""Three shuffled folds of a small table, with the predictions pooled.

Of a large table the last fifth tests, and the first 60,000 of the other rows train.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.model_selection import KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

import skcrbm

from ..scoring import in_a_fresh_process
from . import rivals
from .frames import load

LEVELS = np.array(rivals.QuantileBoosting.levels)
MOST_TRAINING_ROWS = 60_000
# The tables' targets are all either a few classes or many values.
_MOST_CLASSES = 10


def _ours(
    classifier: Any, regressor: Any, **options: Any
) -> Callable[[Any, bool], tuple[Any, Any]]:
    return lambda X, regression: (
        (regressor if regression else classifier)(random_state=0, **options),
        X,
    )


MODELS = {
    "CV": _ours(skcrbm.ClassificationRBMCV, skcrbm.RegressionRBMCV),
    "RBM": _ours(skcrbm.ClassificationRBM, skcrbm.RegressionRBM),
    "Network": _ours(skcrbm.PretrainedMLPClassifier, skcrbm.PretrainedMLPRegressor),
    "Unfolded": _ours(
        skcrbm.PretrainedMLPClassifier, skcrbm.PretrainedMLPRegressor, max_iter=0
    ),
    "CatBoost": rivals.catboost,
    "Stopped": rivals.stopped_lightgbm,
    "RealMLP": rivals.realmlp,
    "LightGBM": rivals.lightgbm,
    "Boosting": rivals.boosting,
    "Logistic": rivals.scaled,
    "MLP": rivals.scaled,
}


def _fits(
    model: str, X: Any, y: Any, regression: bool, options: dict[str, Any]
) -> Iterator[tuple[Any, Any, Any, float]]:
    """Each fold's fitted model, its test rows, their places and the seconds to fit."""
    splitter = (KFold if regression else StratifiedKFold)(
        3, shuffle=True, random_state=0
    )
    for train, test in splitter.split(X, y):
        estimator, prepared = MODELS[model](X, regression)
        if options:
            estimator.set_params(**options)
        start = time.process_time()
        estimator.fit(prepared.iloc[train], y[train])
        yield estimator, prepared.iloc[test], test, time.process_time() - start


def classify(
    model: str, table: str, folder: Path | None, **options: Any
) -> dict[str, float]:
    X, y = load(table, folder)
    y = np.unique(y.to_numpy(), return_inverse=True)[1]
    probabilities, total = np.zeros((len(y), y.max() + 1)), 0.0
    for estimator, rows, places, seconds in _fits(model, X, y, False, options):
        probabilities[np.ix_(places, estimator.classes_)] = estimator.predict_proba(
            rows
        )
        total += seconds
    loss = -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15)).mean()
    return {
        "Log loss, % of the class entropy": 100 * loss / entropy(np.bincount(y)),
        "Error %": 100 * np.mean(probabilities.argmax(axis=1) != y),
        "Seconds for three fits": total,
    }


def regress(
    model: str, table: str, folder: Path | None, **options: Any
) -> dict[str, float]:
    X, y = load(table, folder)
    y = y.to_numpy(float)
    means, quantiles, total = np.zeros(len(y)), np.full((len(y), 3), np.nan), 0.0
    for estimator, rows, places, seconds in _fits(model, X, y, True, options):
        means[places] = estimator.predict(rows)
        if hasattr(estimator, "predict_quantiles"):
            quantiles[places] = estimator.predict_quantiles(rows, LEVELS)
        total += seconds
    found = {
        "RMSE, % of the deviation": 100 * np.sqrt(np.mean((means - y) ** 2)) / y.std()
    }
    if not np.isnan(misses := y[:, None] - quantiles).any():
        pinball = np.maximum(LEVELS * misses, (LEVELS - 1) * misses).mean()
        found["Pinball loss, % of the deviation"] = 100 * pinball / y.std()
        found["Coverage of 80% intervals"] = 100 * np.mean(
            (misses[:, 0] >= 0) & (misses[:, 2] <= 0)
        )
    return found | {"Seconds for three fits": total}


def predict_large(model: str, table: str, folder: Path | None) -> dict[str, float]:
    (loss, seconds), peak = in_a_fresh_process(fit_large, model, table, folder)
    return {"Loss": loss, "Seconds": seconds, "Peak MB": peak}


def fit_large(
    model: str, table: str, folder: Path | None, most_rows: int = MOST_TRAINING_ROWS
) -> tuple[float, float]:
    """The test loss in per cent of a constant's, and the seconds to fit."""
    X, y = load(table, folder)
    regression = is_regression(y)
    y = y.to_numpy() if regression else np.unique(y.to_numpy(), return_inverse=True)[1]
    estimator, X = MODELS[model](X, regression)
    test = slice(len(y) - len(y) // 5, None)
    train = slice(min(test.start, most_rows))
    start = time.process_time()
    with threadpool_limits(1):
        estimator.fit(X.iloc[train], y[train])
    seconds = time.process_time() - start
    return relative_loss(estimator, X.iloc[test], y[test], regression), seconds


def is_regression(y: Any) -> bool:
    return y.nunique() > _MOST_CLASSES


def relative_loss(estimator: Any, X: Any, y: Any, regression: bool) -> float:
    """The RMSE or the log loss, in per cent of the best constant's."""
    if regression:
        return 100 * np.sqrt(np.mean((estimator.predict(X) - y) ** 2)) / y.std()
    of_truth = estimator.predict_proba(X)[np.arange(len(y)), y]
    return 100 * -np.log(np.maximum(of_truth, 1e-15)).mean() / entropy(np.bincount(y))
