"""Twelve tables of TabArena, on the first split of its folds and with its errors."""

import time
from pathlib import Path

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from .frames import load
from .prediction import MODELS, is_regression


def compete(model: str, table: str, folder: Path | None) -> dict[str, float]:
    """The error is 1 - AUC for two classes, the log loss for more, or the RMSE.

    It is given in per cent of a constant's, so that the tables have a mean.
    """
    X, y = load(table, folder)
    regression = is_regression(y)
    y = y.to_numpy(float) if regression else np.unique(y, return_inverse=True)[1]
    test = np.arange(len(y)) % 3 == 0
    if folder:
        with np.load(folder / "arena" / "folds.npz") as folds:
            test = folds[table.removeprefix("arena/")][0] == 0
    estimator, X = MODELS[model](X, regression)
    start = time.process_time()
    estimator.fit(X[~test], y[~test])
    seconds = time.process_time() - start
    X, y, n_classes = X[test], y[test], y.max() + 1
    if regression:
        error, constant = root_mean_squared_error(y, estimator.predict(X)), y.std()
    elif n_classes == 2:
        error, constant = 1 - roc_auc_score(y, estimator.predict_proba(X)[:, 1]), 0.5
    else:
        error = log_loss(y, estimator.predict_proba(X), labels=np.arange(n_classes))
        constant = entropy(np.bincount(y))
    return {
        "Error, % of a constant's": 100 * error / constant,
        "Seconds": seconds,
    }
