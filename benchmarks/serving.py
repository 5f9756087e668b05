"""Serving: the time for one row, the size of a model, and onnxruntime's memory."""

import pickle
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import load_wine
from sklearn.neural_network import MLPClassifier

from skcrbm import (
    ClassificationRBMCV,
    PretrainedMLPClassifier,
    PretrainedMLPRegressor,
    RegressionRBMCV,
)

from .report import print_table
from .scoring import in_a_fresh_process
from .speed.timing import interleave, peak_bytes
from .tables import rivals
from .tables.frames import load, text_columns

N_CALLS = 200


def _microseconds(*pairs: tuple[Any, Any]) -> list[float]:
    """For one row, of each model on its table."""

    def one_by_one(predict: Any, rows: list[Any]) -> None:
        for row in rows:
            predict(row)

    runs = [
        partial(
            one_by_one,
            getattr(model, "predict_proba", model.predict),
            [X[k % len(X) :][:1] for k in range(N_CALLS)],
        )
        for model, X in pairs
    ]
    return [1e6 * run.seconds / N_CALLS for run in interleave(5, *runs)]


def rows(folder: Path | None) -> None:
    X, y = load("mixed/adult", folder)
    X = X.fillna(dict.fromkeys(text_columns(X), "(missing)"))
    models = {
        "CatBoost": rivals.catboost(X, regression=False)[0],
        "Network": PretrainedMLPClassifier(random_state=0),
        "CV": ClassificationRBMCV(random_state=0),
    }
    times = _microseconds(*((model.fit(X, y), X) for model in models.values()))
    table = [
        [f"A frame: {name}", f"{time:.0f}", f"{len(pickle.dumps(model)) / 1e6:.2f}"]
        for (name, model), time in zip(models.items(), times, strict=True)
    ]
    X, y = load_wine(return_X_y=True)
    pairs = {
        "An array: MLPClassifier": (MLPClassifier(max_iter=10).fit(X, y), X),
        "An array: network": (PretrainedMLPClassifier(random_state=0).fit(X, y), X),
    }
    X, y = (part[:4000] for part in load("text/videogame_sales", folder))
    title = max(text_columns(X), key=lambda name: X[name].str.len().mean())
    for name, own in ("With", X), ("Without", X.drop(columns=title)):
        pairs[f"{name} a title"] = (
            PretrainedMLPRegressor(random_state=0).fit(own, y),
            own,
        )
    times = _microseconds(*pairs.values())
    table += [
        [name, f"{time:.0f}", ""] for name, time in zip(pairs, times, strict=True)
    ]
    print_table(["One row", "µs", "Stored MB"], table)


def _run_in_onnxruntime(graph: bytes, inputs: dict[str, Any]) -> float:
    import onnxruntime

    session = onnxruntime.InferenceSession(graph)
    before = psutil.Process().memory_info().rss
    session.run(None, inputs)  # The session keeps the memory that it took.
    return (psutil.Process().memory_info().rss - before) / 1e6


def onnx(folder: Path | None) -> None:
    rng = np.random.default_rng(0)
    item = rng.integers(2000, size=10_000)
    X = pd.DataFrame(
        {
            "item": np.char.add("item ", item.astype(str)),
            "x": rng.normal(size=len(item)),
        }
    )
    y = rng.normal(size=2000)[item] + X["x"] + rng.normal(0, 0.5, len(item))
    inputs = {"item": X[["item"]].to_numpy(object), "x": X[["x"]].to_numpy()}
    table = []
    for kind in PretrainedMLPRegressor, RegressionRBMCV:
        graph = kind(random_state=0).fit(X, y).to_onnx().SerializeToString()
        megabytes, _ = in_a_fresh_process(_run_in_onnxruntime, graph, inputs)
        table.append([kind.__name__, f"{megabytes:.0f}"])
    print_table(["10,000 rows of 2,000 levels", "MB in onnxruntime"], table)


def text(folder: Path | None) -> None:
    """The fit's time and memory, at ten times the rows and ten times the length."""
    rng = np.random.default_rng(0)
    words = np.array([rng.bytes(3).hex() for _ in range(500)])
    table = []
    for n_rows, n_words in (2000, 10), (2000, 10), (20_000, 10), (2000, 100):
        chosen = rng.integers(len(words), size=(n_rows, n_words))
        X = pd.DataFrame({"note": list(map(" ".join, words[chosen]))})
        y = rng.normal(size=len(words))[chosen].sum(axis=1)
        fit = partial(PretrainedMLPRegressor(random_state=0).fit, X, y)
        (run,) = interleave(1, fit)
        table.append(
            [n_rows, n_words, f"{run.seconds:.2f}", f"{peak_bytes(fit) / 1e6:.0f}"]
        )
    # The first fit has loaded the compiled kernels.
    print_table(["Rows", "Words a row", "Seconds", "Peak MB"], table[1:])


PARTS = rows, onnx, text
