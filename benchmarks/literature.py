"""Tuned classification RBMs on the published tasks, and what pretraining buys.

The settings were chosen with a sixth of the training rows held out, as --validate does.
"""

import argparse
import sys
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from skcrbm import ClassificationRBM, PretrainedMLPClassifier

from .data import Split, add_data_option, load_split
from .report import print_table, with_range
from .scoring import Score, add_jobs_option, fit_and_score, run_all


@dataclass(frozen=True)
class Task:
    """All three models share the width and the dropout."""

    data: str
    n_hidden: int
    input_dropout: float
    rbm: dict[str, Any]
    fine_tuning: dict[str, Any]
    random_start: dict[str, Any]


TASKS = {
    "mnist-hybrid": Task(
        "mnist",
        1500,
        0.4,
        {
            "alpha": 0.02,
            "sparsity_target": 0.01,
            "sparsity_strength": 0.1,
            "init": "small",
            "learning_rate": 0.0025,
            "max_iter": 20,
        },
        {"learning_rate": 0.0003, "max_iter": 5},
        {"learning_rate": 0.002, "max_iter": 25},
    ),
    "fashion-mnist": Task(
        "fashion_mnist",
        1000,
        0.4,
        {"alpha": 0, "learning_rate": 0.001, "max_iter": 30},
        {"learning_rate": 0.0015, "max_iter": 5},
        {"learning_rate": 0.002, "max_iter": 30},
    ),
    "mnist-discriminative": Task(
        "mnist",
        500,
        0.4,
        {"alpha": 0, "learning_rate": 0.002, "max_iter": 25},
        {"learning_rate": 0.0003, "max_iter": 5},
        {"learning_rate": 0.002, "max_iter": 25},
    ),
    "newsgroups": Task(
        "newsgroups",
        100,
        0.7,
        {"alpha": 0.0005, "init": "small", "learning_rate": 0.001, "max_iter": 25},
        {"learning_rate": 0.0001, "max_iter": 5},
        {"learning_rate": 0.0004, "max_iter": 55},
    ),
}


def plain_adam(data: Split) -> dict[str, Any]:
    """Fine-tuning by Adam with typed settings, so that no folds are trained."""
    return {
        "solver": "adam",
        "weight_decay": 0.5 / (len(data.y) * int(data.y.max())),
        "group_lasso": 0,
        "shrink": 1,
        "linear_score": False,
    }


def run_task(name: str, seed: int, folder: Path | None, validate: bool) -> list[Score]:
    task = TASKS[name]
    data = load_split(task.data, folder)
    data = data.hold_out_a_sixth() if validate else data
    shared = {"input_dropout": task.input_dropout, "random_state": seed}
    rbm = ClassificationRBM(
        task.n_hidden, learning_rate_schedule="linear", **shared, **task.rbm
    )
    shared |= plain_adam(data)
    fine_tuned = PretrainedMLPClassifier(
        rbm=FrozenEstimator(rbm), **shared, **task.fine_tuning
    )
    from_random = PretrainedMLPClassifier(
        task.n_hidden, pretraining=None, **shared, **task.random_start
    )
    scores = [fit_and_score(model, data) for model in (rbm, fine_tuned, from_random)]
    print(name, seed, *scores, file=sys.stderr, flush=True)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    add_jobs_option(parser)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validate", action="store_true", help="spare the test rows")
    options = parser.parse_args()
    calls = product(
        options.only, range(options.seeds), [options.data], [options.validate]
    )
    scores = np.reshape(
        run_all(run_task, calls, options.jobs), (len(options.only), options.seeds, 3, 3)
    )
    rows = []
    for name, task_scores in zip(options.only, scores, strict=True):
        errors, seconds = task_scores[..., 0].T, task_scores[..., 2].mean(axis=0)
        cells = map(with_range, errors)
        rows.append([name, *cells, "{:.0f}, +{:.0f}, {:.0f}".format(*seconds)])
    print_table(["Error %", "RBM", "Fine-tuned", "Random start", "Fits, s"], rows)


if __name__ == "__main__":
    main()
