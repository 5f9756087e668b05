"""Tables with dates, and tables with text. The last fifth of the rows tests."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import rivals
from .frames import load
from .prediction import MODELS, is_regression, relative_loss

TEXT_ROWS = 5000
_MODELS = MODELS | {
    "skrub": rivals.skrub,
    "Calendar": rivals.calendar_lightgbm,
    "CatBoost": rivals.catboost_with_text,
}


def predict_later(model: str, table: str, folder: Path | None) -> dict[str, float]:
    """The rows are in the order of their first column, and no date is parted."""
    X, y = load(table, folder)
    dates = pd.to_datetime(X.iloc[:, 0])
    return _scored(model, X, y, int(dates.searchsorted(dates[len(y) - len(y) // 5])))


def predict_from_text(model: str, table: str, folder: Path | None) -> dict[str, float]:
    X, y = (part[:TEXT_ROWS] for part in load(table, folder))
    return _scored(model, X, y, len(y) - len(y) // 5)


def _scored(model: str, X: Any, y: Any, n_train: int) -> dict[str, float]:
    regression = is_regression(y)
    y = y.to_numpy() if regression else np.unique(y.to_numpy(), return_inverse=True)[1]
    estimator, X = _MODELS[model](X, regression)
    start = time.process_time()
    estimator.fit(X[:n_train], y[:n_train])
    seconds = time.process_time() - start
    X, y = X[n_train:], y[n_train:]
    found = {"Loss": relative_loss(estimator, X, y, regression), "Seconds": seconds}
    if hasattr(estimator, "predict_quantiles"):
        low, high = estimator.predict_quantiles(X, [0.1, 0.9]).T
        found["Coverage of 80% intervals"] = 100 * np.mean((low <= y) & (y <= high))
    return found
