"""The tables, as a user would load them, and one that is generated."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data import BUNDLED_TABLES, TABLES

MOST_ROWS = 6000
GENERATED = "generated"
_OLDER = [name if name in BUNDLED_TABLES else f"tabular/{name}" for name in TABLES]


def names_in(group: str, folder: Path | None) -> list[str]:
    """Without a folder, the generated table stands for all."""
    if group.isdigit():  # So many generated tables, by their seeds.
        return [f"{group}/{seed}" for seed in range(int(group) if folder else 2)]
    if folder is None:
        return [f"{group}/{GENERATED}"]
    if "/" in group and not (folder / group).is_dir():
        return [group]
    if group == "older":
        return _OLDER
    files = sorted((folder / group).glob("*.npz" if group == "density" else "*.csv.gz"))
    if not files:
        raise SystemExit(f"{folder / group} has no table.")
    return [f"{group}/{file.name.partition('.')[0]}" for file in files]


@cache
def load(name: str, folder: Path | None) -> tuple[Any, Any]:
    if name in BUNDLED_TABLES:
        return BUNDLED_TABLES[name](return_X_y=True, as_frame=True)
    kind = name.removeprefix("more/")
    if folder is None and kind.startswith(("dated", "text")):
        return orders(1000)
    if folder is None:
        X, risk = loans(900)
        X = X.select_dtypes("number") if name.startswith(("numeric", "older")) else X
        return X, risk if name.startswith("regression") else risk > risk.median()
    X = pd.read_csv(
        folder / f"{name}.csv.gz",
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
        nrows=None if kind.startswith(("large", "dated", "arena")) else MOST_ROWS,
    )
    return X.drop(columns="target"), X["target"]


def loans(n_rows: int) -> tuple[Any, Any]:
    """Text, a skewed amount with zeros, a threshold, and telling missing values."""
    rng = np.random.default_rng(0)
    jobs = {"clerk": 0.0, "cook": 0.6, "nurse": -0.5, "student": 1.0, "pilot": -1.0}
    job = rng.choice(list(jobs), n_rows, p=[0.35, 0.25, 0.25, 0.13, 0.02])
    by_job, age = np.array([jobs[name] for name in job]), rng.integers(18, 70, n_rows)
    income = np.round(rng.lognormal(10 - by_job / 2, 0.5), -1)
    debt = np.round(rng.lognormal(9, 1, n_rows) * (rng.random(n_rows) < 0.4), 2)
    home, undeclared = rng.choice(["own", "rent"], n_rows), rng.random(n_rows) < 0.15
    risk = by_job + 2 * (debt > 0.4 * income) + 1.5 * ((age < 26) & (home == "rent"))
    risk += undeclared + rng.normal(0, 0.5, n_rows)
    income[undeclared] = np.nan
    columns = {"job": job, "home": home, "age": age, "income": income, "debt": debt}
    return pd.DataFrame(columns), pd.Series(risk)


def orders(n_rows: int) -> tuple[Any, Any]:
    """Dated rows with a trend, a weekend, and titles that seldom recur."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2022", periods=n_rows)
    effects = {"plain": 0, "oak": 15, "walnut": 30}
    wood = rng.choice(list(effects), n_rows)
    titles = [f"{own} table no. {rng.integers(10**4)}" for own in wood]
    amount = np.linspace(50, 80, n_rows) + 20 * (days.day_of_week >= 5)
    amount += [effects[own] + rng.normal(0, 5) for own in wood]
    return pd.DataFrame({"day": days.astype(str), "title": titles}), pd.Series(amount)


def text_columns(X: Any) -> list[str]:
    return list(X.select_dtypes(exclude="number"))


def with_categories(X: Any) -> Any:
    return X.astype(dict.fromkeys(text_columns(X), "category"))
