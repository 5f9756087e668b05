"""What a new process pays."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .timing import Result

_TIMED = """
import time
{before}
start = time.perf_counter()
{timed}
print(time.perf_counter() - start)
"""
# Digits has Bernoulli and Gaussian columns, and the network uses both training stages.
_MODEL = """
from sklearn.datasets import load_digits
from skcrbm import ClassificationRBM, PretrainedMLPClassifier
X, y = load_digits(return_X_y=True)
model = PretrainedMLPClassifier(rbm=ClassificationRBM(max_iter=1), max_iter=1)
"""
_FRAME = """
from benchmarks.tables.frames import loans
from skcrbm import ClassificationRBM
X, risk = loans(300)
model, y = ClassificationRBM(max_iter=1), risk > 1
"""


def _python(code: str, **environment: str) -> str:
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.check_output(command, env=environment, text=True)


def import_time(folder: Path | None, repeats: int) -> Iterator[Result]:
    # An installed package has its bytecode; a checkout may have written none.
    _python("import compileall, skcrbm; compileall.compile_dir(skcrbm.__path__[0])")
    modules = _python("import skcrbm, sys; print(*sys.modules)").split()
    needed = ", ".join(name for name in modules if name.startswith("sklearn."))
    code = _TIMED.format(before=f"import {needed}", timed="import skcrbm")
    seconds = statistics.median(float(_python(code)) for _ in range(repeats))
    yield Result("import skcrbm, beyond scikit-learn", seconds, "s", "")


def first_fit(folder: Path | None, repeats: int) -> Iterator[Result]:
    yield from _first_fit("digits", _MODEL, min(repeats, 2))
    yield from _first_fit("a frame", _FRAME, min(repeats, 2))


def _first_fit(data: str, before: str, repeats: int) -> Iterator[Result]:
    code = _TIMED.format(before=before, timed="model.fit(X, y)")
    settings = {"cold": "auto", "cached": "auto", "without": "numpy"}
    times: dict[str, list[float]] = {name: [] for name in settings}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            for name, kernels in settings.items():
                output = _python(code, NUMBA_CACHE_DIR=cache, SKCRBM_KERNELS=kernels)
                times[name].append(float(output))
    base = statistics.median(times["without"])
    for name in "cached", "cold":
        seconds = statistics.median(times[name])
        detail = f"{seconds:.3g} s against {base:.3g} s without Numba"
        work = f"Added to a first fit on {data} by {name} kernels"
        yield Result(work, seconds - base, "s", detail)
