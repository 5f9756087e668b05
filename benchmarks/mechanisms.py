"""What each default mechanism buys: the loss and the time without it.

Real tables are scored as in ``make tables``. Without --data, one generated table
stands for them. Each generated kind is tried with a class and with a number as target.
"""

import argparse
import math
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score

import skcrbm

from .data import existing_folder
from .report import print_table
from .scoring import add_jobs_option, run_all
from .tables import results
from .tables.frames import names_in
from .tables.prediction import MODELS, classify, regress

N_TRAIN = 1000
N_ROWS = 5000


@dataclass(frozen=True)
class Variant:
    """A ``model`` with ``options``, those of its ``rbm``, and private ``patches``."""

    options: dict[str, Any] = field(default_factory=dict)
    rbm: dict[str, Any] = field(default_factory=dict)
    patches: dict[str, Any] = field(default_factory=dict)
    model: str = "Network"


VARIANTS = {
    "the defaults": Variant(),
    "linear score": Variant(rbm={"linear_score": False}),
    "group lasso": Variant(rbm={"group_lasso": 0}),
    "choice of the epochs": Variant(patches={"_tuning.choice._AS_GOOD": math.inf}),
    "pretraining": Variant({"pretraining": None}),
    "fine-tuning": Variant({"max_iter": 0}),
    "shrinking": Variant({"shrink": 1}),
    "linear score in fine-tuning": Variant({"linear_score": False}),
    "bins": Variant({"n_bins": None}),
    "bins and fill values": Variant(
        {"n_bins": None}, patches={"_encoding.fill_values._fill_values": lambda _: None}
    ),
    "RegressionRBM, the defaults": Variant(model="RBM"),
    "quantile calibration": Variant(
        patches={
            f"_tuning.{module}.calibrated_grid": lambda grid, _: grid
            for module in ("search", "calibration")
        },
        model="RBM",
    ),
}

Generated = tuple[Any, np.ndarray]


def _catalogue(rng: np.random.Generator) -> Generated:
    item = rng.integers(60, size=N_ROWS)
    price = rng.uniform(1, 50, 60)[item]
    return {"item": item.astype(str), "price": price}, 4 * rng.normal(size=60)[item]


def _twin_sensors(rng: np.random.Generator) -> Generated:
    level, drift = rng.normal(size=(2, N_ROWS))
    return {"inner": level, "outer": level + 0.1 * drift}, 3 * drift


def _weak_columns(rng: np.random.Generator) -> Generated:
    X = rng.normal(size=(N_ROWS, 30))
    return X, X.sum(axis=1) / 4


def _product_among_noise(rng: np.random.Generator) -> Generated:
    X = rng.normal(size=(N_ROWS, 15))
    return X, 3 * X[:, 0] * X[:, 1]


def _steps(rng: np.random.Generator) -> Generated:
    X = rng.lognormal(size=(N_ROWS, 4))
    return X, 4.0 * (X[:, 0] > 1) - 4 * ((X[:, 1] > 0.5) & (X[:, 1] < 2))


def _telling_gaps(rng: np.random.Generator) -> Generated:
    X = rng.normal(size=(N_ROWS, 4))
    withheld = rng.random(N_ROWS) < 0.25
    signal = X[:, 0] + np.where(withheld, 4, X[:, 1])
    X[withheld, 1] = np.nan
    return X, signal


KINDS: dict[str, Callable[[np.random.Generator], Generated]] = {
    make.__name__: make
    for make in (
        _catalogue,
        _twin_sensors,
        _weak_columns,
        _product_among_noise,
        _steps,
        _telling_gaps,
    )
}


def _on_generated(
    model: str, kind: str, regression: bool, options: dict[str, Any]
) -> dict[str, float]:
    rng = np.random.default_rng(0)
    columns, signal = KINDS[kind](rng)
    X = pd.DataFrame(columns)
    y = signal + rng.logistic(size=N_ROWS)
    y = y if regression else y > 0
    estimator = MODELS[model](X, regression)[0].set_params(**options)
    start = time.process_time()
    estimator.fit(X[:N_TRAIN], y[:N_TRAIN])
    seconds = time.process_time() - start
    X, y = X[N_TRAIN:], y[N_TRAIN:]
    if not regression:
        constant = log_loss(y, np.full(len(y), y.mean()))
        loss = log_loss(y, estimator.predict_proba(X)) / constant
        return {"loss": 100 * loss, "seconds": seconds}
    found = {"loss": 100 * math.sqrt(1 - r2_score(y, estimator.predict(X)))}
    if hasattr(estimator, "predict_quantiles"):
        low, high = estimator.predict_quantiles(X, [0.1, 0.9]).T
        found["coverage"] = 100 * np.mean((low <= y) & (y <= high))
    return found | {"seconds": seconds}


def _on_real(
    model: str,
    table: str,
    regression: bool,
    options: dict[str, Any],
    folder: Path | None,
) -> dict[str, float]:
    found = (regress if regression else classify)(model, table, folder, **options)
    figures = {"loss": next(iter(found.values()))}
    if coverage := found.get("Coverage of 80% intervals"):
        figures["coverage"] = coverage
    return figures | {"seconds": found["Seconds for three fits"] / 3}


def measured(
    name: str, table: str, regression: bool, folder: Path | None
) -> dict[str, float]:
    variant = VARIANTS[name]
    options = dict(variant.options)
    if variant.rbm:
        kind = skcrbm.RegressionRBM if regression else skcrbm.ClassificationRBM
        options["rbm"] = kind(**variant.rbm)

    def measure() -> dict[str, float]:
        with ExitStack() as stack, warnings.catch_warnings():
            for target, value in variant.patches.items():
                stack.enter_context(mock.patch(f"skcrbm.{target}", value))
            warnings.simplefilter("ignore")
            if table in KINDS:
                return _on_generated(variant.model, table, regression, options)
            return _on_real(variant.model, table, regression, options, folder)

    if folder is None:
        return measure()
    key = {"part": "mechanisms", "without": name, "table": f"{table} {regression}"}
    return results.kept(measure, results.FOLDER, "skcrbm", key)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=existing_folder, help="the folder of the tables")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    add_jobs_option(parser)
    options = parser.parse_args()
    groups = {
        "mixed": [(table, False) for table in names_in("mixed", options.data)],
        "regression": [(table, True) for table in names_in("regression", options.data)],
        "generated": [(kind, target) for kind in KINDS for target in (False, True)],
    }
    lines = []
    for name in options.only:
        only_regression = VARIANTS[name].model == "RBM"
        calls = [
            (group, table, regression)
            for group, tables in groups.items()
            for table, regression in tables
            if regression or not only_regression
        ]
        jobs = [
            (name, table, regression, options.data) for _, table, regression in calls
        ]
        figures = pd.DataFrame(
            run_all(measured, jobs, options.jobs), [c[0] for c in calls]
        )
        means = figures.groupby(level=0).mean().reindex(list(groups))
        cells = means["loss"].map("{:.1f}".format).replace("nan", "")
        if only_regression:
            misses = (figures["coverage"] - 80).abs().groupby(level=0).mean()
            cells += (
                misses.reindex(list(groups))
                .map(" ({:.1f})".format)
                .replace(" (nan)", "")
            )
        lines.append([name, *cells, f"{figures['seconds'].mean():.2f}"])
    print_table(["Without", *groups, "Seconds"], lines)


if __name__ == "__main__":
    main()
