"""Train on a large memory map, against the same rows in memory. It needs Linux."""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

from skcrbm import ClassificationRBM, PretrainedMLPClassifier

from .data import Split, add_data_option, load_split
from .report import print_table
from .scoring import in_a_fresh_process

RBM = ClassificationRBM(64, max_iter=1, random_state=0)
NETWORK = {"rbm": RBM, "solver": "adam", "max_iter": 1, "random_state": 0}
CASES = {
    "RBM": (np.uint8, RBM),
    "Network": (np.uint8, PretrainedMLPClassifier(early_stopping=False, **NETWORK)),
    "Two layers, early stopping": (
        np.float32,
        PretrainedMLPClassifier((64, 64), **NETWORK),
    ),
}


def write_repeated(path: Path, X: Any, n_bytes: float) -> int:
    n_rows = int(n_bytes) // X[0].nbytes
    file = np.lib.format.open_memmap(path, "w+", X.dtype, (n_rows, X.shape[1]))
    for start in range(0, n_rows, len(X)):
        file[start : start + len(X)] = X[: n_rows - start]
    file.flush()
    return n_rows


def drop_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def fit_and_score(model: Any, path: Path, y: Any, mapped: bool) -> tuple[float, float]:
    """The seconds to fit and predict all rows, and the training error in per cent."""
    X = np.load(path, mmap_mode="r" if mapped else None)
    y = np.resize(y, len(X))
    start = time.perf_counter()
    error = 1 - model.fit(X, y).score(X, y)
    return time.perf_counter() - start, 100 * error


def compare(name: str, data: Split, path: Path, options: Any) -> list[str]:
    dtype, model = CASES[name]
    pixels = np.round(255 * data.X).astype(dtype)
    n_rows = write_repeated(path, pixels, options.gigabytes * 1e9)
    runs: dict[str, list[Any]] = {"cold": [], "warm": [], "memory": []}
    for _ in range(options.repeats):
        drop_from_page_cache(path)
        for kind, results in runs.items():
            arguments = model, path, data.y.astype(np.uint8), kind != "memory"
            run, peak = in_a_fresh_process(
                fit_and_score, *arguments, mapped_files=False
            )
            results.append((*run, peak))
    cold, warm, memory = (np.median(results, axis=0) for results in runs.values())
    return [
        name,
        f"{n_rows:,} {pixels.dtype}",
        f"{max(run[2] for run in runs['cold'] + runs['warm']):.0f}",
        f"{memory[0]:.0f}",
        *(f"{memory[0] / mapped[0]:.0%}" for mapped in (warm, cold)),
        f"{warm[1]:.2f}, {memory[1]:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks.out_of_core", description=__doc__)
    add_data_option(parser)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--folder", default=".", help="on a disk, for the file")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--quick", action="store_true", help="a small trial on digits")
    options = parser.parse_args()
    if options.quick:
        X, y = load_digits(return_X_y=True)
        data = Split(X / 16, y, None, None)
        options.gigabytes, options.only = 0.002, options.only[:1]
    else:
        data = load_split("mnist", options.data)
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        path = Path(folder) / "X.npy"
        rows = [compare(name, data, path, options) for name in options.only]
    header = "Model", "Rows", "Own MB", "In memory, s", "Cached", "Cold", "Errors %"
    print_table(header, rows)


if __name__ == "__main__":
    main()
