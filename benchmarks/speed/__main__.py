"""Time skcrbm against its rivals."""

import argparse
import sys

import torch
from threadpoolctl import threadpool_limits

import skcrbm

from ..data import add_data_option
from ..report import print_table
from . import frames, startup, training
from .timing import Result

CASES = {
    case.__name__: case
    for case in (
        training.pcd_epoch,
        training.cd_epoch,
        training.time_to_quality,
        training.discriminative_epoch,
        training.wine,
        training.fine_tuning_gradient,
        training.sparse_input,
        training.score_samples,
        startup.import_time,
        startup.first_fit,
        training.ten_times_the_rows,
        frames.against_lightgbm,
        frames.five_alphas,
        frames.two_threads,
        frames.ten_times_the_frame,
    )
}


def _table_row(*by_threads: Result) -> list[str]:
    first = by_threads[0]
    return [
        first.work,
        *(f"{result.figure:.3g} {result.unit}" for result in by_threads),
    ]


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks.speed", description=__doc__)
    add_data_option(parser)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    skcrbm.show_versions()
    columns: list[list[Result]] = []
    for n_threads in options.threads:
        columns.append([])
        torch.set_num_threads(n_threads)
        with threadpool_limits(n_threads):
            for name in options.only:
                for result in CASES[name](options.data, options.repeats):
                    print(*_table_row(result), result.detail, sep="; ", file=sys.stderr)
                    columns[-1].append(result)
    threads = [f"{n} thread{'s' * (n > 1)}" for n in options.threads]
    print_table(
        ["Work: against", *threads],
        list(map(_table_row, *columns)),
    )
    print_table(
        ["Work: against", f"Ours against the other, on {threads[0]}"],
        [[result.work, result.detail] for result in columns[0] if result.detail],
    )


if __name__ == "__main__":
    main()
