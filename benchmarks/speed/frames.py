"""Small tables: one row, whole fits, and a search on two cores."""

import pickle
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

from skcrbm import ClassificationRBM, ClassificationRBMCV, PretrainedMLPClassifier

from ..tables import rivals
from ..tables.frames import load, loans, names_in, text_columns
from .timing import Result, Timed, interleave, peak_bytes, slow_down, speed_up


def one_row(folder: Path | None, repeats: int) -> Iterator[Result]:
    X, y = load_digits(return_X_y=True)

    def thousand_calls(model: Any) -> None:
        for row in range(1000):
            model.predict_proba(X[row : row + 1])

    models = [
        kind(random_state=0)
        for kind in (MLPClassifier, ClassificationRBM, PretrainedMLPClassifier)
    ]
    theirs, *ours = interleave(
        repeats, *(partial(thousand_calls, m.fit(X, y)) for m in models)
    )
    for name, times in zip(["RBM", "network"], ours, strict=True):
        yield slow_down(f"1,000 single rows, {name}: MLPClassifier", times, theirs)


def serving(folder: Path | None, repeats: int) -> Iterator[Result]:
    """All get the same frame, in which missing text is a level, as CatBoost needs."""
    X, y = load("mixed/adult", folder)
    X = X.fillna(dict.fromkeys(text_columns(X), "(missing)"))
    rows = [X[row : row + 1] for row in range(300)]
    kinds = PretrainedMLPClassifier, ClassificationRBM, ClassificationRBMCV
    models = [
        rivals.catboost(X, regression=False)[0],
        *(k(random_state=0) for k in kinds),
    ]

    def one_by_one(model: Any) -> None:
        for row in rows:
            model.predict_proba(row)

    theirs, *ours = interleave(
        repeats, *(partial(one_by_one, m.fit(X, y)) for m in models)
    )
    limit, *sizes = (len(pickle.dumps(model)) / 1e6 for model in models)
    for kind, times, size in zip(kinds, ours, sizes, strict=True):
        yield slow_down(
            f"300 single rows of a frame, {kind.__name__}: CatBoost", times, theirs
        )
        detail = f"{size:.2f} MB against {limit:.2f} MB"
        yield Result(
            f"A stored {kind.__name__}: CatBoost", size / limit, "x the size", detail
        )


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
