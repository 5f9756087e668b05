"""Record what seeded fits give, to show that a change of the code alters no result.

    python -m benchmarks.seeded_outputs record before.npz     # on the old code
    python -m benchmarks.seeded_outputs compare before.npz    # on the new code

Only the public API is used. Both runs need the same machine and libraries, since
``compare`` allows no rounding. It exits with status 1 if anything differs.
"""

import argparse
import runpy
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_regressor

import skcrbm

_CASES = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "cases.py"))
_ROW_METHODS = [*_CASES["ROW_METHODS"], "score_cells", "impute"]
_ATTRIBUTES = [
    "components_",
    "intercept_hidden_",
    "intercept_visible_",
    "coefs_",
    "intercepts_",
    "loss_curve_",
    "validation_loss_curve_",
    "n_iter_",
    "alpha_",
]
_WITH_DEFAULTS = [
    skcrbm.ClassificationRBM(),
    skcrbm.RegressionRBM(),
    skcrbm.ClassificationRBMCV(),
    skcrbm.RegressionRBMCV(),
    skcrbm.PretrainedMLPClassifier(),
    skcrbm.PretrainedMLPRegressor(),
    skcrbm.PretrainedMLPClassifier((12, 8)),
    skcrbm.PretrainedMLPRegressor((12, 8)),
    skcrbm.TabularRBM(),
    skcrbm.RBMImputer(),
    skcrbm.RBMOutlierDetector(),
    skcrbm.DeepBeliefClassifier(),
    skcrbm.DeepBeliefTransformer(),
    skcrbm.PerClassRBMClassifier(),
]


def estimators() -> dict[str, Any]:
    defaults = {
        repr(estimator): clone(estimator).set_params(random_state=0)
        for estimator in _WITH_DEFAULTS
    }
    return _CASES["EVERY_PATH"] | _CASES["WHOLE_TABLES"] | defaults


def tables() -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield each table's name, its rows, three classes and a real target."""
    rng = np.random.default_rng(0)
    n_rows = 90
    classes = np.arange(n_rows) % 3
    numbers = np.column_stack(
        [
            rng.random((n_rows, 3)) < 0.2 + 0.5 * np.eye(3)[classes],
            rng.random(n_rows) * (rng.random(n_rows) < 0.4),
            rng.poisson(0.4 * (1 + classes)),
            100 + classes + rng.normal(size=n_rows),
        ]
    )
    target = classes + numbers[:, 3] + rng.normal(0, 0.3, n_rows)
    yield "numbers", numbers, classes, target
    incomplete = np.where(rng.random(numbers.shape) < 0.1, np.nan, numbers)
    yield "missing", incomplete, classes, target
    jobs = np.array(["clerk", "cook", "nurse", None])
    frame = pd.DataFrame(
        {
            "job": jobs[(classes + rng.choice(4, n_rows, p=[0.7, 0.1, 0.1, 0.1])) % 4],
            "age": rng.integers(18, 50, n_rows) + 8 * classes,
            "income": incomplete[:, 5],
            "owner": numbers[:, 0] > 0,
        }
    )
    yield "frame", frame, classes, target
    fruits = np.array(["apple", "pear", "plum"])[classes]
    dated = frame.assign(
        day=pd.date_range("2024-01-01", periods=n_rows, freq="3D"),
        note=[f"{fruit} of lot {i % 45}" for i, fruit in enumerate(fruits)],
    )
    yield "dated", dated, classes, target + np.arange(n_rows) / 10


def results(model: Any, X: Any) -> Iterator[tuple[str, Any]]:
    for name in _ROW_METHODS:
        if hasattr(model, name):
            yield name, getattr(model, name)(X)
    if getattr(model, "time_column_", None) is not None:
        later = X.assign(day=X["day"] + pd.Timedelta(days=100))
        yield "later", getattr(model, "predict_proba", model.predict)(later)
    for name in _ATTRIBUTES:
        if getattr(model, name, None) is not None:
            yield name, getattr(model, name)
    if hasattr(model, "sample"):
        yield "sample", model.sample(3, n_steps=10, random_state=0)
    if hasattr(model, "gibbs"):
        yield "gibbs", model.gibbs(X[:10], random_state=0)
    if hasattr(model, "predict_quantiles"):
        yield "predict_quantiles", model.predict_quantiles(X, [0.1, 0.9])
        yield "sample_y", model.sample_y(X, random_state=0)


def as_arrays(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Split a result into arrays of floats or of text."""
    if isinstance(value, pd.DataFrame):
        for column in value:
            yield from as_arrays(f"{name}[{column}]", value[column])
    elif isinstance(value, list | tuple) and any(np.ndim(part) for part in value):
        for i, part in enumerate(value):
            yield from as_arrays(f"{name}[{i}]", part)
    else:
        try:
            yield name, np.asarray(value, float)
        except (TypeError, ValueError):
            yield name, np.asarray(value, object).astype(str)


def all_outputs(only: str) -> dict[str, Any]:
    """Every output under the key "table/estimator: output"."""
    outputs = {}
    for table, X, classes, target in tables():
        for label, template in estimators().items():
            case = f"{table}/{label}"
            # An imputer with a plain RBM as its template refuses text columns.
            if only not in case or case in ("frame/imputer", "dated/imputer"):
                continue
            model = clone(template)
            model.fit(X, target if is_regressor(model) else classes)
            for name, value in results(model, X):
                outputs.update(as_arrays(f"{case}: {name}", value))
    return outputs


def difference(old: Any, new: Any) -> str:
    """How two outputs differ, or "" if they are equal to the last bit."""
    if old is None or new is None:
        return "new" if old is None else "gone"
    if old.shape != new.shape or old.dtype.kind != new.dtype.kind:
        return f"{old.dtype}{list(old.shape)} became {new.dtype}{list(new.shape)}"
    if old.dtype.kind == "U":
        return f"{(old != new).sum()} values" if (old != new).any() else ""
    differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
    return f"{np.abs(old[differs] - new[differs]).max():.1e}" if differs.any() else ""


def compare(old: dict[str, Any], new: dict[str, Any]) -> int:
    """Print each case's largest absolute differences, and count such cases."""
    changes: dict[str, list[str]] = {}
    for key in old | new:
        case, name = key.split(": ")
        found = changes.setdefault(case, [])
        if change := difference(old.get(key), new.get(key)):
            found.append(f"{name} {change}")
    changed = {case: found for case, found in changes.items() if found}
    for case, found in changed.items():
        print(f"{case}: {', '.join(found)}")
    print(f"{len(changed)} of {len(changes)} cases differ.")
    return len(changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", default="", help="the cases whose name has this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    outputs = all_outputs(options.only)
    if options.action == "record":
        with options.file.open("wb") as file:
            np.savez(file, **outputs)
        print(f"Recorded {len(outputs)} outputs.")
        return
    with np.load(options.file) as stored:
        keys = [key for key in stored if options.only in key.split(": ")[0]]
        old = {key: stored[key] for key in keys}
    sys.exit(compare(old, outputs) > 0)


if __name__ == "__main__":
    main()
