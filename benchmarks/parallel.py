"""One search on one thread, in two of joblib's workers, and on a Dask cluster."""

import argparse
from typing import Any

import joblib
from distributed import Client, LocalCluster
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits

from skcrbm import PretrainedMLPClassifier

from .data import add_data_option, load_table
from .report import print_table
from .speed.timing import interleave

GRID = {"alpha": [1, 0.3, 0.03, 0]}


def main() -> None:
    parser = argparse.ArgumentParser("benchmarks.parallel", description=__doc__)
    add_data_option(parser)
    parser.add_argument("--table", default="digits")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    X, y = load_table(options.table, options.data)

    def search(backend: str, n_jobs: int) -> Any:
        network = PretrainedMLPClassifier(random_state=0)
        grid = GridSearchCV(network, GRID, scoring="neg_log_loss", refit=False)
        with threadpool_limits(1), joblib.parallel_config(backend, n_jobs=n_jobs):
            return grid.fit(X, y).cv_results_["mean_test_score"].tolist()

    runs = {
        "One thread": lambda: search("loky", 1),
        "``n_jobs=2``": lambda: search("loky", 2),
        "Dask, two workers": lambda: search("dask", -1),
    }
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster):
        first = interleave(1, *runs.values())
        later = interleave(options.repeats, *runs.values())
    print_table(
        ["Search", "Seconds", "Speed-up", "In its first run", "Same scores"],
        [
            [
                name,
                f"{warm.seconds:.1f}",
                f"{later[0].seconds / warm.seconds:.2f}",
                f"{first[0].seconds / cold.seconds:.2f}",
                "yes" if warm.outcome == later[0].outcome else "no",
            ]
            for name, cold, warm in zip(runs, first, later, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
