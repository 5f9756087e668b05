"""Small tables: one row, whole fits, and a search on two cores."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from skcrbm import ClassificationRBM, ClassificationRBMCV

from ..tables import rivals
from ..tables.frames import load, loans, names_in
from .timing import Result, Timed, interleave, peak_bytes, slow_down, speed_up


def against_lightgbm(folder: Path | None, repeats: int) -> Iterator[Result]:
    totals = [0.0, 0.0]
    for name in names_in("mixed", folder):
        X, y = load(name, folder)
        booster, coded = rivals.lightgbm(X, regression=False)
        fits = (
            partial(ClassificationRBM(random_state=0).fit, X, y),
            partial(booster.fit, coded, y),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            times = interleave(min(repeats, 3), *fits)
        totals = [total + run.seconds for total, run in zip(totals, times, strict=True)]
    yield slow_down(
        "Default RBM on the mixed tables: LightGBM", *(Timed(t, None) for t in totals)
    )


def two_cores(folder: Path | None, repeats: int) -> Iterator[Result]:
    X, y = load("mixed/adult", folder)
    fits = [
        partial(ClassificationRBMCV(n_jobs=n, random_state=0).fit, X, y) for n in (2, 1)
    ]
    fits[0]()  # Starts the workers.
    times = interleave(min(repeats, 3), *fits)
    work = "ClassificationRBMCV on adult, n_jobs=2: n_jobs=1"
    yield speed_up(work, *times, "log loss", lambda model: -model.best_score_)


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
