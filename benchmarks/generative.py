"""Likelihoods, missing values and unlabelled rows.

Times are processor seconds, on one thread.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcrbm import (
    BernoulliRBMTransformer,
    ClassificationRBM,
    PretrainedMLPClassifier,
    RBMImputer,
)

from .data import TABLES, add_data_option, load_split, load_table
from .report import print_table, with_range
from .scoring import add_jobs_option, fit_and_score, run_all, table_folds

# Without momentum the chains can keep up with the weights.
PCD = {
    "sampler": "pcd",
    "momentum": 0,
    "batch_size": 100,
    "learning_rate_schedule": "linear",
    "random_state": 0,
}
SMALL = {"n_gibbs_steps": 5, "max_iter": 20, "learning_rate": 0.01, "init": "small"}
LARGE = {
    "n_gibbs_steps": 4,
    "max_iter": 25,
    "learning_rate": 0.005,
    "batch_size": 400,
    "average": True,
}
BINARISATIONS = 4
IMPUTED_IMAGES, IMPUTED_TABLE_ROWS = 500, 3000


class Result(NamedTuple):
    work: str
    measured: str


def with_holes(X: Any, share: float, seed: int) -> Any:
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def partition_function(folder: Path | None) -> list[Result]:
    X, results = load_split("mnist", folder).binarised().X, []
    default = BernoulliRBMTransformer(20, random_state=0).fit(X)
    sharp = BernoulliRBMTransformer(20, **PCD, **SMALL).fit(X)
    for name, rbm, n_runs in (
        ("CD", default, 100),
        ("PCD", sharp, 100),
        ("PCD", sharp, 2000),
    ):
        exact, _ = rbm.log_partition()
        forward, error = rbm.log_partition(method="ais", n_runs=n_runs)
        measured = f"{forward - exact:+.3f} ± {error:.3f}"
        work = f"log Z, 20 units, {name}, {n_runs:,} runs"
        results.append(Result(work, measured))
    return results


def small_likelihood(folder: Path | None) -> list[Result]:
    data = load_split("mnist", folder).binarised()
    rbm = BernoulliRBMTransformer(16, **PCD, **SMALL).fit(data.X)
    exact = rbm.log_likelihood(data.X_test).mean()
    return [Result("Log-likelihood, 16 units", f"{exact:.2f}")]


def large_likelihood(folder: Path | None) -> list[Result]:
    data, rng = load_split("mnist", folder), np.random.default_rng(0)
    X_test, *draws = (
        rng.random(X.shape, np.float32) < X
        for X in [data.X_test] + [data.X] * BINARISATIONS
    )
    X, start = np.vstack(draws), process_time()
    rbm = BernoulliRBMTransformer(500, **PCD | LARGE).fit(X)
    seconds = process_time() - start
    forward, reverse = (
        (rbm.log_likelihood(X_test, log_partition=value).mean(), error)
        for value, error in (
            rbm.log_partition(),
            rbm.log_partition(X, method="reverse"),
        )
    )
    measured = "{:.2f} ± {:.2f}; reverse {:.2f} ± {:.2f}".format(*forward, *reverse)
    print(f"The model of 500 units trained for {seconds:.0f} s", file=sys.stderr)
    return [Result("Log-likelihood, 500 units", measured)]


def image_imputation(folder: Path | None) -> list[Result]:
    data = load_split("mnist", folder)
    truth = data.X_test[:IMPUTED_IMAGES]
    holed, figures = with_holes(truth, 0.5, 0), []
    for imputer in RBMImputer(random_state=0), KNNImputer():
        imputer.fit(data.X).transform(holed[:1])
        start = process_time()
        errors = (imputer.transform(holed) - truth)[np.isnan(holed)]
        figures.append((np.sqrt(np.mean(errors**2)), process_time() - start))
    (ours, our_time), (theirs, their_time) = figures
    return [
        Result("MNIST, half missing: RMSE", f"{ours:.4f} against KNN's {theirs:.4f}"),
        Result("The same: transform", f"{our_time:.2f} s against {their_time:.0f} s"),
    ]


def by_table(title: str, names: list[str], score: Callable[[str], Any]) -> Any:
    """Print each table's figures, and give their means."""
    figures = np.array([score(table) for table in TABLES])
    figures = np.vstack([figures, figures.mean(axis=0)])
    digits = 3 if figures.max() < 5 else 2
    rows = zip([*TABLES, "Mean"], figures, strict=True)
    print_table(
        [title, *names],
        [[name, *(f"{x:.{digits}f}" for x in row)] for name, row in rows],
    )
    return figures[-1]


def table_imputation(folder: Path | None) -> list[Result]:
    # Neighbours need scaled columns; ours takes them as they are.
    scaler = StandardScaler()
    imputers = {
        "RBMImputer": RBMImputer(random_state=0),
        "KNN": KNNImputer(),
        "Iterative": IterativeImputer(random_state=0),
        "Means": SimpleImputer(),
    }

    def score(table: str) -> list[float]:
        X = load_table(table, folder)[0][:IMPUTED_TABLE_ROWS]
        X = X[:, X.std(axis=0) > 0]
        holed = with_holes(X, 0.2, 0)
        scaled = scaler.fit_transform(holed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            ours, *rivals = imputers.values()
            filled = [ours.fit_transform(holed)]
            filled += [
                scaler.inverse_transform(i.fit_transform(scaled)) for i in rivals
            ]
        errors = (((guess - X) / X.std(axis=0))[np.isnan(holed)] for guess in filled)
        return [np.sqrt(np.mean(error**2)) for error in errors]

    ours, knn, iterative, _ = by_table("RMSE", list(imputers), score)
    measured = f"{ours:.3f} against {knn:.3f} and {iterative:.3f}"
    return [Result("Tables, 20% missing: RMSE", measured)]


def table_classification(folder: Path | None) -> list[Result]:
    models = {
        "RBM": ClassificationRBM(random_state=0),
        "Boosting": HistGradientBoostingClassifier(random_state=0),
        "Means + MLP": make_pipeline(
            SimpleImputer(), StandardScaler(), MLPClassifier(random_state=0)
        ),
    }

    def score(table: str) -> Any:
        errors = []
        for seed, fold in enumerate(table_folds(table, folder)):
            X, X_test = (
                with_holes(fold.X, 0.3, seed),
                with_holes(fold.X_test, 0.3, 3 + seed),
            )
            fold = replace(fold, X=X, X_test=X_test)
            errors.append(
                [fit_and_score(clone(m), fold).error for m in models.values()]
            )
        return np.mean(errors, axis=0)

    ours, boosting, mlp = by_table("Error %", list(models), score)
    measured = f"{ours:.2f} against {boosting:.2f} and {mlp:.2f}"
    return [Result("Tables, 30% missing: error %", measured)]


def few_labels(folder: Path | None) -> list[Result]:
    layer = BernoulliRBMTransformer(
        500,
        sparsity_target=0.01,
        sparsity_strength=0.1,
        batch_size=128,
        learning_rate_schedule="linear",
        max_iter=6,
    )
    models = {
        "RBM": ClassificationRBM(max_iter=6, learning_rate_schedule="linear"),
        "network": PretrainedMLPClassifier(
            rbm=[layer, layer, ClassificationRBM(500, unlabeled_weight=0)],
            max_iter=0,
            early_stopping=False,
        ),
    }
    # Alone, the labelled rows get as many epochs as they need.
    alone = {
        "RBM": ClassificationRBM(),
        "network": clone(models["network"]).set_params(
            rbm=[clone(layer).set_params(max_iter=100)] * 2 + [ClassificationRBM(500)]
        ),
    }
    mnist, results = load_split("mnist", folder), []
    for name, model in models.items():
        errors = []
        for seed in range(3):
            data = mnist.some(len(mnist.y), seed)
            partly = replace(
                data, y=np.where(np.arange(len(data.y)) < 1000, data.y.astype(int), -1)
            )
            model.set_params(unlabeled=-1, random_state=seed)
            alone[name].set_params(random_state=seed)
            pairs = (model, partly), (alone[name], data.first(1000))
            errors.append([fit_and_score(*pair).error for pair in pairs])
        with_rest, without = np.transpose(errors)
        measured = f"{with_rest.mean():.2f}; labels alone {without.mean():.2f}"
        print(name, with_range(with_rest), with_range(without), file=sys.stderr)
        work = f"1,000 labels, {name}: error %"
        results.append(Result(work, measured))
    return results


CASES = {
    case.__name__: case
    for case in (
        large_likelihood,
        small_likelihood,
        partition_function,
        image_imputation,
        table_imputation,
        table_classification,
        few_labels,
    )
}


def run_case(name: str, folder: Path | None) -> list[Result]:
    results = CASES[name](folder)
    print(*results, sep="\n", file=sys.stderr, flush=True)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    add_jobs_option(parser)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    cases = run_all(
        run_case, ((name, options.data) for name in options.only), options.jobs
    )
    print_table(
        ["Work", "Measured"], [result for results in cases for result in results]
    )


if __name__ == "__main__":
    main()
