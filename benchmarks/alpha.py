"""Where a generative term pays, and where pretraining beats a random start.

Each figure is the default network's test log loss in per cent of the class entropy.
"""

import argparse
import time
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import entropy
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from skcrbm import ClassificationRBM, PretrainedMLPClassifier

from .data import add_data_option, load_split
from .report import print_table
from .scoring import add_jobs_option, run_all
from .tables.frames import load, names_in
from .tables.prediction import relative_loss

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
ALPHAS = 0, 0.01, 0.1, 0.3, 1
STARTS: dict[str, dict[str, Any]] = {
    **{f"alpha {alpha}": {"alpha": alpha} for alpha in ALPHAS},
    "random": {"pretraining": None},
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


def tuned_loss(
    name: str, options: dict[str, Any], max_iter: int | str, folder: Path | None
) -> float:
    """The default network's loss on a third of a table."""
    X, y = load(name, folder)
    y = np.unique(y.to_numpy(), return_inverse=True)[1]
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=1 / 3, stratify=y, random_state=7
    )
    network = PretrainedMLPClassifier(max_iter=max_iter, random_state=7, **options)
    return relative_loss(network.fit(X, y), X_test, y_test, regression=False)


def print_fine_tuning(options: argparse.Namespace) -> None:
    names = [*names_in("mixed", options.data), "digits"]
    rows = []
    means = []
    for title, start in STARTS.items():
        calls = list(product(names, [start], [0, "auto"], [options.data]))
        before, after = np.reshape(run_all(tuned_loss, calls, options.jobs), (-1, 2)).T
        means.append([before.mean(), after.mean()])
        figures = *means[-1], (after - before).max()
        rows.append([title, *map("{:.1f}".format, figures)])
    print_table(["Start", "Unfolded", "Fine-tuned", "Worst change"], rows)
    if options.plot:
        plot_fine_tuning(np.array(means), len(names), options.plot)


def plot_fine_tuning(means: np.ndarray, n_tables: int, file: Path) -> None:
    """``means`` has the loss before and after, by alpha and then for a random start."""
    figure = Figure((6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    ticks = list(map(str, ALPHAS))
    axes.plot(ticks, means[:-1, 0], "o-", label="Unfolded RBM, before fine-tuning")
    axes.plot(ticks, means[:-1, 1], "s-", label="After fine-tuning")
    axes.axhline(means[-1, 1], color="grey", ls=":", label="Random start, fine-tuned")
    axes.set(
        xlabel="alpha, from discriminative to generative",
        ylabel="Test log loss, % of a constant's",
        title=f"The mean over {n_tables} tables; lower is better",
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(file, dpi=100)


def share_scores(alpha: float, whole: bool, seed: int) -> list[float]:
    """On digits: the test loss, and the test error of a model that sees only draws."""
    X, X_test, y, y_test = train_test_split(
        *load_digits(return_X_y=True), test_size=1 / 3, random_state=seed
    )
    rbm = ClassificationRBM(alpha=alpha, random_state=seed)
    patch = mock.patch("skcrbm._tuning.auto.generative_share", return_value=1.0)
    with patch if whole else nullcontext():
        rbm.fit(X, y)
    drawn, labels = rbm.sample(500, n_steps=100, random_state=seed)
    learner = KNeighborsClassifier().fit(drawn, labels)
    loss = relative_loss(rbm, X_test, y_test, regression=False)
    return [loss, 100 * (1 - learner.score(X_test, y_test))]


def print_shares(options: argparse.Namespace) -> None:
    rows = []
    for alpha, whole in product([0.01, 0.1, 0.5], [False, True]):
        calls = list(product([alpha], [whole], range(N_SPLITS)))
        means = np.mean(run_all(share_scores, calls, options.jobs), axis=0)
        share = "whole batch" if whole else "sqrt(alpha)"
        rows.append([alpha, share, *map("{:.1f}".format, means)])
    print_table(["alpha", "Share", "Loss", "Error % from draws"], rows)


def print_situations(options: argparse.Namespace) -> None:
    groups = {"Tables": (TABLES, N_SPLITS), "Images": (IMAGES, 1)}
    for title, (names, n_splits) in groups.items():
        calls = list(product(names, MODELS, range(n_splits), [options.data]))
        found = pd.DataFrame(run_all(scores, calls, options.jobs))
        means = found.groupby([model for _, model, *_ in calls]).mean().T[list(MODELS)]
        print_table([title, *MODELS], list(means.map("{:.1f}".format).itertuples()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    add_jobs_option(parser)
    studies = {
        "situations": print_situations,
        "fine-tuning": print_fine_tuning,
        "share": print_shares,
    }
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--plot", type=Path, help="a file for the plot of fine-tuning")
    options = parser.parse_args()
    for name in options.only:
        studies[name](options)


if __name__ == "__main__":
    main()
