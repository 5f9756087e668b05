"""Store one small model of each kind, with its outputs, in the current format.

Run it once for each new format, on the oldest supported NumPy, whose pickles all later
ones read: ``PYTHONPATH=tests .venv-oldest/bin/python tests/stored/write.py``.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from cases import EVERYONE, hybrid, network, outputs, regressor, sales, titles
from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator

from skcrbm._storage.format import FORMAT_VERSION

rng = np.random.default_rng(0)
y = np.array(["ash", "elm", "oak"])[np.arange(60) % 3]
X = np.column_stack([y == "ash", rng.random(60), rng.normal(1e3 + (y == "oak"))])
X[::7, 1] = np.nan
frame = pd.DataFrame(X, columns=["flag", "share", "height"])

streamed = hybrid(sampler="pcd", dtype="float32", unlabeled="oak")
target = np.arange(60) % 3 + rng.random(60)
models = {
    name: clone(model).fit(frame, target if is_regressor(model) else y)
    for name, model in EVERYONE.items()
}
models["levels"] = hybrid(categorical_features=["flag"]).fit(frame, y)
models["stream"] = streamed.partial_fit(frame, y, classes=y)
models["frozen"] = network(rbm=FrozenEstimator(models["hybrid"])).fit(frame, y)
dated, amounts = sales(70, "Europe/Berlin")
text, salaries = titles(len(dated))
derived = pd.concat([dated, text["title"]], axis=1).astype({"when": str})
derived["price"] = rng.normal(size=len(derived))
derived["cost"] = derived["price"] + rng.normal(0, 0.1, len(derived))
derived.loc[200::2, "cost"] = np.nan
forecaster = regressor().fit(derived[:200], (amounts + 20 * salaries)[:200])
later = derived[195:].to_dict("records")
contents = {
    "derived": (pickle.dumps(forecaster, 4), later, outputs(forecaster, later)),
    "columns": list(frame.columns),
    "X": X,
    "y": y,
    "target": target,
    "models": {name: pickle.dumps(model, 4) for name, model in models.items()},
    "outputs": {name: outputs(model, frame[:8]) for name, model in models.items()},
    "public": {
        name: [n for n in dir(model) if n[0] != "_" and hasattr(model, n)]
        for name, model in models.items()
    },
}
with (Path(__file__).parent / f"format_{FORMAT_VERSION}.pickle").open("xb") as file:
    pickle.dump(contents, file, 4)
