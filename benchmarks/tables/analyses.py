"""What an analyst finds in drawn rows, beside what the real ones give."""

from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy

from . import rivals
from .frames import text_columns

# A slope is compared if the real rows show it by this many standard errors.
_CLEAR = 4
# Real tables have columns that others determine, whose slopes a ridge keeps defined.
_RIDGE = 0.01
# A level gets a coefficient of its own from this share of the rows on.
_COMMON_SHARE = 0.05
# An order is a rule if independent columns would break it in this share of the rows.
_BY_CHANCE = 0.05


def analyse(first: Any, second: Any, drawn: Any) -> dict[str, float]:
    """Of rows that were drawn from a model of ``first``. The ``second`` are real."""
    return {
        "Slopes over the real rows'": slope_ratio(first, drawn),
        "Rows that break an order %": 100 * _broken_orders(first, second, drawn),
        "Loss on real rows of a model of the drawn ones": _transfer_loss(drawn, second),
    }


def least_squares(inputs: Any, y: Any, ridge: float = 0) -> tuple[Any, Any]:
    """The slopes and their standard errors."""
    inputs = inputs - inputs.mean(axis=0)
    inverse = np.linalg.inv(
        inputs.T @ inputs + ridge * len(y) * np.eye(inputs.shape[1])
    )
    slopes = inverse @ (inputs.T @ y)
    noise = np.var(y - inputs @ slopes, ddof=inputs.shape[1] + 1)
    return slopes, np.sqrt(noise * np.diag(inverse))


def slope_ratio(real: Any, drawn: Any) -> float:
    """Regress each number and common level on the other columns, in both tables.

    This is the median ratio of the slopes that are clear in the real rows.
    """
    both = pd.concat([real, drawn], ignore_index=True)
    parts = {name: _regressors(both[name], len(real)) for name in both}
    ratios = []
    for name, own in parts.items():
        others = np.hstack([part for other, part in parts.items() if other != name])
        for y in own.T:
            slopes, errors = least_squares(others[: len(real)], y[: len(real)], _RIDGE)
            clear = np.abs(slopes) > _CLEAR * errors
            found, _ = least_squares(others[len(real) :], y[len(real) :], _RIDGE)
            ratios += list(found[clear] / slopes[clear])
    return float(np.median(ratios)) if ratios else np.nan


def _regressors(column: Any, n_real: int) -> Any:
    if column.dtype.kind in "biuf":
        spread = column[:n_real].std()
        scaled = (column - column[:n_real].mean()).fillna(0) / (spread or 1)
        return scaled.to_numpy()[:, None][:, : int(spread > 0)]
    shares = column[:n_real].value_counts() / n_real
    levels = shares.index[1:][shares[1:] >= _COMMON_SHARE].to_numpy(object)
    return (column.to_numpy(object)[:, None] == levels).astype(float)


def _broken_orders(first: Any, second: Any, drawn: Any) -> float:
    real = pd.concat([first, second]).select_dtypes("number")
    shuffled = real.sample(frac=1, random_state=0)
    orders = [
        (low, high)
        for low, high in permutations(real, 2)
        if not (real[low] > real[high]).any()
        and np.mean(real[low].to_numpy() > shuffled[high].to_numpy()) >= _BY_CHANCE
    ]
    broken = [drawn[low] > drawn[high] for low, high in orders]
    return float(np.any(broken, axis=0).mean()) if orders else np.nan


def _transfer_loss(drawn: Any, real: Any) -> float:
    """That of LightGBM for the target, in per cent of a constant's."""
    both = pd.concat([drawn, real], ignore_index=True)
    regression = "target" not in text_columns(both)
    model, X = rivals.lightgbm(both.drop(columns="target"), regression)
    # Its default overfits a few hundred rows, which would hide what they hold.
    model.set_params(num_leaves=8, learning_rate=0.05, reg_lambda=1)
    model.fit(X[: len(drawn)], drawn["target"])
    y = real["target"].to_numpy()
    if regression:
        return (
            100 * np.sqrt(np.mean((model.predict(X[len(drawn) :]) - y) ** 2)) / y.std()
        )
    of_truth = model.predict_proba(X[len(drawn) :]) * (y[:, None] == model.classes_)
    loss = -np.log(np.maximum(of_truth.sum(axis=1), 1 / len(y))).mean()
    return 100 * loss / entropy(np.unique(y, return_counts=True)[1])
