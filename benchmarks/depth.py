"""Four kinds of pretraining at depths 1 to 3.

Times are processor seconds, on one thread. With --validate, a sixth of the
training rows stands in for the test rows.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from time import process_time
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from skcrbm import BernoulliRBMTransformer, ClassificationRBM, PretrainedMLPClassifier

from .data import Split, add_data_option, load_split
from .literature import plain_adam
from .report import print_table, with_range
from .scoring import add_jobs_option, fit_and_score, run_all

WIDTH, DEPTHS = 400, (1, 2, 3)
KINDS = None, "unsupervised", "labels_on_top", "labels_throughout"
# A random start spends on more epochs what the others spend on pretraining.
RANDOM_START_EPOCHS = 2.5
LAYER = {
    "sparsity_target": 0.01,
    "sparsity_strength": 0.1,
    "batch_size": 128,
    "learning_rate_schedule": "linear",
}
HYBRID = {"alpha": 0.02, "init": "small", "learning_rate": 0.0025, "input_dropout": 0.4}


@dataclass(frozen=True)
class Task:
    """``epochs`` are for each RBM and for fine-tuning; ``rates`` follow ``KINDS``."""

    data: str
    n_rows: int | None
    epochs: int
    rates: tuple[float, ...]


TASKS = {
    "fashion-mnist": Task("fashion_mnist", None, 10, (0.001, 0.002, 0.001, 0.001)),
    "mnist": Task("mnist", None, 10, (0.001, 0.002, 0.001, 0.001)),
    "mnist-1000": Task("mnist", 1000, 80, (0.002, 0.003, 0.0005, 0.0005)),
}


class Start(NamedTuple):
    """Frozen RBMs, the error of their unfolded network, and the time they all took."""

    rbms: list[Any]
    error: float
    seconds: float


def load(name: str, n_rows: int | None, seed: int, options: Any) -> Split:
    data = load_split(name, options.data)
    data = data.hold_out_a_sixth() if options.validate else data
    n_rows = min(n_rows or len(data.y), options.rows or len(data.y))
    return data.some(n_rows, seed) if n_rows < len(data.y) else data


def starts(
    data: Split, epochs: int, seed: int, depths: Sequence[int]
) -> Iterator[tuple[Any, int, Start]]:
    """Each start adds one layer to a shallower one, which is not trained again."""
    plain = BernoulliRBMTransformer(WIDTH, max_iter=epochs, **LAYER)
    labelled = ClassificationRBM(WIDTH, max_iter=epochs, **LAYER, **HYBRID)

    def extend(below: Start, rbm: Any, kind: str | None) -> Start:
        network = PretrainedMLPClassifier(
            rbm=[*below.rbms, rbm],
            pretraining=kind,
            max_iter=0,
            random_state=seed,
            **plain_adam(data),
        )
        score = fit_and_score(network, data, process_time)
        rbms = list(map(FrozenEstimator, network.rbms_)) or network.rbm
        return Start(rbms, score.error, bool(kind) * (below.seconds + score.seconds))

    random = unsupervised = throughout = Start([], 0, 0)
    for depth in range(1, max(depths) + 1):
        random = extend(random, plain, None)
        throughout = extend(throughout, labelled, "labels_throughout")
        on_top = throughout
        if depth > 1:
            on_top = extend(unsupervised, labelled, "labels_on_top")
        unsupervised = extend(unsupervised, plain, "unsupervised")
        by_kind = zip(KINDS, (random, unsupervised, on_top, throughout), strict=True)
        for kind, start in by_kind:
            # With one layer, the two kinds with labels are the same.
            if depth in depths and (kind, depth) != ("labels_throughout", 1):
                yield kind, depth, start


def run_study(name: str, seed: int, options: Any) -> dict[Any, tuple[float, ...]]:
    """The errors before and after fine-tuning, and the total time."""
    task, results = TASKS[name], {}
    data = load(task.data, task.n_rows, seed, options)
    for kind, depth, start in starts(data, task.epochs, seed, options.depths):
        for rate in options.rates or [task.rates[KINDS.index(kind)]]:
            network = PretrainedMLPClassifier(
                rbm=start.rbms,
                pretraining=kind,
                learning_rate=rate,
                max_iter=round(task.epochs * (1 if kind else RANDOM_START_EPOCHS)),
                random_state=seed,
                **plain_adam(data),
            )
            after = fit_and_score(network, data, process_time)
            key = name, depth, kind or "random start", rate
            results[key] = start.error, after.error, start.seconds + after.seconds
            print(seed, *key, start.error, after, file=sys.stderr, flush=True)
    return results


def study(options: Any) -> None:
    calls = product(options.only, range(options.seeds), [options])
    by_setting = defaultdict(list)
    for results in run_all(run_study, calls, options.jobs):
        for key, result in results.items():
            by_setting[key].append(result)
    for name in options.only:
        rows = []
        for (task, *setting), results in by_setting.items():
            before, after, seconds = np.transpose(results)
            if task == name:
                cells = with_range(before), with_range(after), f"{seconds.mean():.0f}"
                rows.append([*setting, *cells])
        print(name)
        print_table(
            ["Depth", "Pretraining", "Rate", "Before", "After", "Time, s"], rows
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_option(parser)
    add_jobs_option(parser)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--depths", nargs="+", type=int, default=DEPTHS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--validate", action="store_true", help="spare the test rows")
    parser.add_argument("--rows", type=int, help="train on at most this many")
    parser.add_argument("--rates", nargs="+", type=float, help="fine-tune at each")
    study(parser.parse_args())


if __name__ == "__main__":
    main()
