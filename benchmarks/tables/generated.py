"""Whole tables whose truth is known: slopes, pooled intervals and orders."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

import skcrbm

from .analyses import least_squares
from .whole import draw

N_IMPUTATIONS = 10
N_ROWS = 1000
SLOPES = np.array([1.0, 0.5, 0.2])


def linear_table(seed: int) -> Any:
    """Five normal columns, of which three have ``SLOPES``. Odd seeds correlate them."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(N_ROWS, 5)) + seed % 2 * rng.normal(0, 0.7, (N_ROWS, 1))
    X = pd.DataFrame(values, columns=list("abcde"))
    return X.assign(y=values[:, :3] @ SLOPES + rng.normal(size=N_ROWS))


def _slopes(X: Any) -> tuple[Any, Any]:
    return least_squares(X[list("abc")].to_numpy(), X["y"].to_numpy())


def relate(model: str, table: str, folder: Path | None) -> dict[str, float]:
    """What drawn rows keep of slopes, of two orders and of business days."""
    seed = int(table.rpartition("/")[2])
    real = linear_table(seed)
    found = _by_slope(_slopes(draw(model, real, 10 * N_ROWS))[0] / _slopes(real)[0])
    rng = np.random.default_rng([seed, 2])
    start = pd.Series(rng.choice(pd.bdate_range("2020", "2024"), N_ROWS))
    price = rng.lognormal(12, 0.5, N_ROWS).round(-3)
    real = pd.DataFrame(
        {
            "start": start,
            "end": start + pd.to_timedelta(rng.integers(1, 15, N_ROWS), "D"),
            "price": price,
            "loan": (price * rng.uniform(0.5, 1, N_ROWS)).round(),
        }
    )
    drawn = draw(model, real)
    return found | {
        "Stays that end before they start %": 100 * (drawn.end < drawn.start).mean(),
        "Loans above their price %": 100 * (drawn.loan > drawn.price).mean(),
        "Starts on a weekend %": 100 * (drawn.start.dt.day_of_week >= 5).mean(),
    }


def pool(model: str, table: str, folder: Path | None) -> dict[str, float]:
    """Impute 30% of two columns ten times, and pool the slopes by Rubin's rules."""
    seed = int(table.rpartition("/")[2])
    real = linear_table(seed)
    hidden = np.random.default_rng([seed, 1]).random(real.shape) < 0.3
    X = real.mask(hidden & real.columns.isin(["a", "c"]))
    if model == "Iterative":
        imputers = (
            IterativeImputer(sample_posterior=True, random_state=k)
            for k in range(N_IMPUTATIONS)
        )
        tables = [i.set_output(transform="pandas").fit_transform(X) for i in imputers]
    else:
        rbm = skcrbm.TabularRBM(random_state=0).fit(X)
        tables = rbm.impute(X, n_draws=N_IMPUTATIONS, random_state=0)
    slopes, errors = np.array(list(map(_slopes, tables))).transpose(1, 0, 2)
    between = (1 + 1 / N_IMPUTATIONS) * slopes.var(axis=0, ddof=1)
    total = np.square(errors).mean(axis=0) + between
    freedom = (N_IMPUTATIONS - 1) * np.square(total / between)
    reach = stats.t.ppf(0.975, freedom) * np.sqrt(total)
    covered = np.abs(slopes.mean(axis=0) - SLOPES) <= reach
    ratios = slopes.mean(axis=0) / _slopes(real)[0]
    found = {
        f"Coverage of {s:g}, %": 100.0 * c for s, c in zip(SLOPES, covered, strict=True)
    }
    return found | _by_slope(ratios)


def _by_slope(ratios: Any) -> dict[str, float]:
    return {
        f"Slope {s:g}, over the real rows'": r
        for s, r in zip(SLOPES, ratios, strict=True)
    }
