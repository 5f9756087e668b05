"""The other models' defaults on twelve tables, and everybody's on images and text."""

import argparse
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import rel_entr
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    DeepBeliefClassifier,
    GaussianRBMTransformer,
    PerClassRBMClassifier,
    PretrainedMLPClassifier,
)

from .data import TABLES, add_data_option, load_split
from .report import print_table
from .scoring import Score, add_jobs_option, fit_and_score, run_all, table_folds

OURS = {
    "RBM": ClassificationRBM(random_state=0),
    "Network": PretrainedMLPClassifier(random_state=0),
}
FAMILY = {
    "StandardScaler + MLPClassifier": make_pipeline(
        StandardScaler(), MLPClassifier(random_state=0)
    ),
    "ClassificationRBM": OURS["RBM"],
    "StandardScaler + ClassificationRBM": make_pipeline(StandardScaler(), OURS["RBM"]),
    "DeepBeliefClassifier": DeepBeliefClassifier(random_state=0),
    "PerClassRBMClassifier": PerClassRBMClassifier(random_state=0),
    **{
        f"{name} + logistic": make_pipeline(*steps, LogisticRegression())
        for name, steps in {
            "GaussianRBMTransformer": [GaussianRBMTransformer(random_state=0)],
            "BernoulliRBMTransformer": [BernoulliRBMTransformer(random_state=0)],
            "MinMaxScaler + BernoulliRBM": [
                MinMaxScaler(),
                BernoulliRBM(random_state=0),
            ],
        }.items()
    },
}
ON_LARGE_SETS = {"MLP": MLPClassifier(random_state=0), **OURS}
LARGE_SETS = "fashion_mnist", "mnist", "newsgroups"


def score_on_table(model: Any, name: str, folder: Path | None) -> list[Score]:
    return [fit_and_score(clone(model), fold) for fold in table_folds(name, folder)]


def unfolding_divergence(name: str, folder: Path | None) -> float:
    divergences = []
    for fold in table_folds(name, folder):
        network = PretrainedMLPClassifier(max_iter=0, random_state=0)
        network.fit(fold.X, fold.y)
        both = (model.predict_proba(fold.X_test) for model in (*network.rbms_, network))
        divergences.append(rel_entr(*both).sum(axis=1).mean())
    return float(np.mean(divergences))


def score_on_large_set(name: str, model: Any, folder: Path | None) -> Score:
    return fit_and_score(clone(model), load_split(name, folder))


def unfolding(folder: Path | None, n_jobs: int) -> None:
    found = np.array(run_all(unfolding_divergence, product(TABLES, [folder]), n_jobs))
    print(f"KL of unfolding: {found.mean():.4f} on average, {found.max():.4f} at most")


def family(folder: Path | None, n_jobs: int) -> None:
    rows = []
    for name, model in FAMILY.items():
        scores = run_all(score_on_table, product([model], TABLES, [folder]), n_jobs)
        error, loss, _ = np.mean(scores, axis=(0, 1))
        rows.append([name, f"{error:.2f}", f"{loss:.3f}"])
    print_table(["Model", "Error %", "Log loss"], rows)


def large_sets(folder: Path | None, n_jobs: int) -> None:
    calls = product(LARGE_SETS, ON_LARGE_SETS.values(), [folder])
    scores = iter(run_all(score_on_large_set, calls, n_jobs))
    print_table(
        ["Error % (fit)", *ON_LARGE_SETS],
        [
            [name]
            + ["{0:.2f} ({2:.0f} s)".format(*next(scores)) for _ in ON_LARGE_SETS]
            for name in LARGE_SETS
        ],
    )


def main() -> None:
    parts = {"family": family, "unfolding": unfolding, "large": large_sets}
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    add_jobs_option(parser)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.data, options.jobs)


if __name__ == "__main__":
    main()
