"""Small tables: whole fits, and a search on two cores."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from skcrbm import ClassificationRBM, ClassificationRBMCV, PretrainedMLPClassifier

from ..tables.frames import load, loans, names_in
from ..tables.prediction import MODELS
from .timing import Result, interleave, peak_bytes, slow_down, speed_up

ALPHAS = 0, 0.01, 0.1, 0.5, 1


def against_lightgbm(folder: Path | None, repeats: int) -> Iterator[Result]:
    """Each default fit over stopped LightGBM's, in the median of a group's tables."""
    models = "Stopped", "LightGBM", "RBM", "Network", "CV"
    for group in ("mixed", "regression"):
        seconds = np.array(
            [
                _seconds_to_fit(models, table, folder, min(repeats, 3))
                for table in names_in(group, folder)
            ]
        )
        for model, own in zip(models, seconds.T, strict=True):
            ratios = own / seconds[:, 0]
            yield Result(
                f"{model} on the {group} tables: stopped LightGBM",
                np.median(ratios),
                "x the time",
                f"{ratios.min():.2g} to {ratios.max():.2g}; {own.sum():.3g} s in all",
            )


def _seconds_to_fit(
    models: tuple[str, ...], table: str, folder: Path | None, repeats: int
) -> list[float]:
    X, y = load(table, folder)
    prepared = [MODELS[model](X, table.startswith("regression")) for model in models]
    fits = [partial(estimator.fit, rows, y) for estimator, rows in prepared]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [run.seconds for run in interleave(repeats, *fits)]


def five_alphas(folder: Path | None, repeats: int) -> Iterator[Result]:
    """Run this in a checkout of another version to compare with that."""
    tables = [load(name, folder) for name in [*names_in("mixed", folder), "digits"]]

    def fit_all(model: Any) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for X, y in tables:
                model.fit(X, y)

    for kind in ClassificationRBM, PretrainedMLPClassifier:
        fits = [partial(fit_all, kind(alpha=a, random_state=0)) for a in ALPHAS]
        for alpha, run in zip(ALPHAS, interleave(min(repeats, 2), *fits), strict=True):
            work = f"{kind.__name__} on the mixed tables and digits, alpha {alpha}"
            yield Result(work, run.seconds, "s", "")


def two_threads(folder: Path | None, repeats: int) -> Iterator[Result]:
    def fit(model: Any, table: str, n_threads: int) -> Any:
        with threadpool_limits(n_threads):
            return model.fit(*load(table, folder))

    for table in "mixed/adult", "digits":
        for kind in ClassificationRBMCV, ClassificationRBM:
            fits = [partial(fit, kind(random_state=0), table, n) for n in (2, 1)]
            work = f"{kind.__name__} on {table}, two threads: one"
            times = interleave(min(repeats, 3), *fits)
            yield speed_up(work, *times, "units", lambda model: model.n_components_)


def ten_times_the_frame(folder: Path | None, repeats: int) -> Iterator[Result]:
    X, risk = loans(200_000)
    model = ClassificationRBM(64, max_iter=2, random_state=0)

    def fit_and_predict(n_rows: int) -> Any:
        return model.fit(X[:n_rows], risk[:n_rows] > 1).predict(X[:n_rows])

    runs = [partial(fit_and_predict, n_rows) for n_rows in (200_000, 20_000)]
    yield slow_down(
        "Ten times a frame's rows: time", *interleave(min(repeats, 3), *runs)
    )
    peaks = list(map(peak_bytes, runs))
    detail = f"peak {peaks[0] / 1e6:.1f} MB against {peaks[1] / 1e6:.1f} MB"
    yield Result("The same: memory", peaks[0] / peaks[1], "x as much", detail)
