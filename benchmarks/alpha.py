"""Where a generative term pays, and where pretraining beats a random start.

Each figure is the default network's test log loss in per cent of the class entropy.
"""

import argparse
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from skcrbm import PretrainedMLPClassifier

from .data import add_data_option, load_split
from .report import print_table
from .scoring import add_jobs_option, run_all
from .tables.frames import load

TABLES = (
    "mixed/adult",
    "mixed/splice",
    "mixed/telco_churn",
    "numeric/segment",
    "tabular/satimage",
    "tabular/spambase",
)
IMAGES = "mnist", "fashion_mnist"
MODELS: dict[str, dict[str, Any]] = {
    "alpha 0": {"alpha": 0},
    "alpha 0.01": {"alpha": 0.01},
    "alpha 0.1": {"alpha": 0.1},
    "Random start": {"pretraining": None},
}
N_ROWS = 1500
N_LABELS = 100
N_SPLITS = 3


def scores(name: str, model: str, seed: int, folder: Path | None) -> dict[str, float]:
    """In each situation, on one split of a table or of some images."""
    if name in IMAGES:
        images = load_split(name, folder).first(6000)
        X, y = pd.DataFrame(images.X), images.y.astype(int)
    else:
        X, y = load(name, folder)
        y = np.unique(y.to_numpy(), return_inverse=True)[1]
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=N_ROWS, stratify=y, random_state=seed
    )
    network = PretrainedMLPClassifier(unlabeled=-1, random_state=seed, **MODELS[model])

    def loss(rows: Any) -> float:
        found = log_loss(y_test, network.predict_proba(rows))
        return 100 * found / entropy(np.bincount(y_test))

    start = time.process_time()
    network.fit(X, y)
    seconds = time.process_time() - start
    hidden = np.random.default_rng(seed).random(X_test.shape) < 0.3
    found = {
        f"{N_ROWS:,} labels": loss(X_test),
        "30% of test cells missing": loss(X_test.mask(hidden)),
    }
    few, _ = train_test_split(
        np.arange(N_ROWS), train_size=N_LABELS, stratify=y, random_state=seed
    )
    network.fit(X.iloc[few], y[few])
    found[f"{N_LABELS} labels"] = loss(X_test)
    network.fit(X, np.where(np.isin(np.arange(N_ROWS), few), y, -1))
    found["and the rest unlabelled"] = loss(X_test)
    return found | {f"Seconds for {N_ROWS:,} labels": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    add_jobs_option(parser)
    options = parser.parse_args()
    groups = {"Tables": (TABLES, N_SPLITS), "Images": (IMAGES, 1)}
    for title, (names, n_splits) in groups.items():
        calls = list(product(names, MODELS, range(n_splits), [options.data]))
        found = pd.DataFrame(run_all(scores, calls, options.jobs))
        means = found.groupby([model for _, model, *_ in calls]).mean().T[list(MODELS)]
        print_table([title, *MODELS], list(means.map("{:.1f}".format).itertuples()))


if __name__ == "__main__":
    main()
