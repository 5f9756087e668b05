"""For production: reasons, monotone constraints, exposure, a time limit and serving."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from skcrbm import (
    ClassificationRBMCV,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
    RegressionRBM,
    RegressionRBMCV,
)

from . import serving
from .data import existing_folder
from .report import print_table
from .speed.timing import interleave
from .tables import prediction, rivals
from .tables.frames import load, names_in

#: Directions that are known from the subject, and were not read off the data.
CONSTRAINTS = {
    "mixed/adult": {"education-num": 1},
    "mixed/credit_default": {"LIMIT_BAL": -1},
    "mixed/telco_churn": {"tenure": -1},
    "regression/cal_housing": {"medianIncome": 1},
    "regression/diamond": {"Carat Weight": 1},
    "regression/insurance": {"age": 1, "bmi": 1},
}


def sampled_shapley(model: Any, rows: Any, background: Any) -> np.ndarray:
    """From a random order of the columns, and its reverse, for each background row."""
    rng = np.random.default_rng(0)
    n_columns = rows.shape[1]
    orders = np.array([rng.permutation(n_columns) for _ in range(len(background))])
    ranks = np.vstack([orders, n_columns - 1 - orders])
    taken = (ranks[:, None] < np.arange(n_columns + 1)[:, None]).reshape(-1, n_columns)
    others = np.repeat(np.tile(np.arange(len(background)), 2), n_columns + 1)
    others = background.iloc[others].reset_index(drop=True)
    found = []
    for row in range(len(rows)):
        own = rows.iloc[np.full(len(others), row)].reset_index(drop=True)
        scores = model.decision_function(own.where(taken, others))
        gains = np.diff(scores.reshape(len(ranks), n_columns + 1, -1), axis=1)
        found.append(np.take_along_axis(gains, ranks[:, :, None], 1).mean(axis=0))
    return np.array(found)


def reasons(folder: Path | None) -> None:
    table = []
    for name in names_in("mixed", folder):
        X, y = load(name, folder)
        model = PretrainedMLPClassifier(random_state=0).fit(X, y)
        booster, coded = rivals.lightgbm(X, regression=False)
        booster.fit(coded, y)
        ours, theirs = interleave(
            3,
            lambda: model.explain(X),  # noqa: B023
            lambda: booster.predict(coded, pred_contrib=True),  # noqa: B023
        )
        some = X[:20]
        shapley = sampled_shapley(model, some, X[-100:])
        shares = [model.explain(some, background=b).values for b in (None, X[-32:])]
        correlations = [np.corrcoef(s.ravel(), shapley.ravel())[0, 1] for s in shares]
        times = [f"{1e6 * run.seconds / len(X):.0f}" for run in (ours, theirs)]
        table.append([name.split("/")[1], *times, *map("{:.3f}".format, correlations)])
    print_table(
        ["Table", "explain, µs", "LightGBM, µs", "Correlation", "With 32 rows"], table
    )


def constraints(folder: Path | None) -> None:
    table = []
    for name, signs in (
        CONSTRAINTS if folder else {"mixed/generated": {"debt": 1}}
    ).items():
        measure = prediction.regress if "regression" in name else prediction.classify
        losses = [
            next(iter(measure(model, name, folder, monotonic_cst=given).values()))
            for model in ("Network", "CV")
            for given in (None, signs)
        ]
        table.append(
            [name.split("/")[1], ", ".join(signs), *map("{:.1f}".format, losses)]
        )
    print_table(
        ["Table", "Columns", "Network", "Constrained", "CV", "Constrained"], table
    )


def claims(n_rows: int, seed: int) -> tuple[Any, Any, Any, Any]:
    """Policies, their true yearly rates of claims, their years and their claims."""
    rng = np.random.default_rng(seed)
    regions = {"north": -0.3, "south": 0.0, "east": 0.2, "city": 0.5}
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "power": rng.lognormal(4.5, 0.3, n_rows).round(),
            "region": rng.choice(list(regions), n_rows),
            "car_age": rng.integers(0, 20, n_rows),
        }
    )
    rate = (
        0.12
        * np.exp(X["region"].map(regions) + 0.8 * (X["age"] < 26))
        * X["power"]
        / 90
    )
    years = rng.uniform(0.05, 1, n_rows)
    return X, rate.to_numpy(), years, rng.poisson(rate * years)


def exposure(folder: Path | None) -> None:
    errors: dict[str, list[float]] = {}
    for seed in range(3):
        X, rate, years, counts = claims(30_000, seed)
        booster, coded = rivals.lightgbm(X, regression=True)
        models = {
            "Poisson LightGBM": (booster.set_params(objective="poisson"), coded),
            **{
                kind.__name__: (kind(random_state=0), X)
                for kind in (RegressionRBMCV, RegressionRBM, PretrainedMLPRegressor)
            },
        }
        train = slice(20_000)
        test = slice(20_000, None)
        errors.setdefault("A constant", []).append(rate[test].std())
        for name, (model, rows) in models.items():
            model.fit(rows[train], (counts / years)[train], sample_weight=years[train])
            error = np.sqrt(np.mean((model.predict(rows[test]) - rate[test]) ** 2))
            errors.setdefault(name, []).append(error)
    rows = [[name, f"{np.mean(found):.3f}"] for name, found in errors.items()]
    print_table(["Model", "RMSE of the rate"], rows)


def budgets(folder: Path | None) -> None:
    X, y = load("large/airline_satisfaction", folder)
    table = []
    for kind in PretrainedMLPClassifier, ClassificationRBMCV:
        kind(max_time=0.1).fit(X[:100], y[:100])  # It loads the compiled kernels.
        for seconds in 2, 5, 10:
            start = time.perf_counter()
            model = kind(max_time=seconds, random_state=0).fit(X[:60_000], y[:60_000])
            took = time.perf_counter() - start
            error = 100 * (1 - model.score(X[-20_000:], y[-20_000:]))
            table.append([kind.__name__, seconds, f"{took:.1f}", f"{error:.2f}"])
    print_table(["Model", "max_time", "Seconds", "Error %"], table)


def main() -> None:
    measures = reasons, constraints, exposure, budgets, *serving.PARTS
    parts = {part.__name__: part for part in measures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=existing_folder, help="the folder of the tables")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.only:
            parts[name](options.data)


if __name__ == "__main__":
    main()
