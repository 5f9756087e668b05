"""Test log-likelihoods on the binary density sets, with their published splits."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

import skcrbm

from .frames import loans

_ANNEALING = {"n_runs": 100, "n_steps": 3000}
# Hidden units, weight decay times the rows, and updates; ``valid`` chooses among them.
_CANDIDATES = (20, 0.3, 4000), (100, 3, 8000), (200, 1, 8000)
_LONG_CHAINS = {
    "sampler": "pcd",
    "n_gibbs_steps": 5,
    "momentum": 0,
    "batch_size": 100,
    "learning_rate": 0.01,
    "learning_rate_schedule": "linear",
    "init": "small",
}


def _splits(table: str, folder: Path | None) -> list[Any]:
    if folder is None:
        numbers = loans(900)[0].select_dtypes("number")
        return np.split((numbers > numbers.median()).to_numpy(), 3)
    with np.load(folder / f"{table}.npz") as file:
        return [file[part] for part in ("train", "valid", "test")]


def chow_liu(train: Any, test: Any) -> float:
    """The tree of most mutual information, with every count raised by one."""
    sides = np.stack([1.0 - train, 1.0 * train])
    pairs = (np.einsum("ani,bnj->abij", sides, sides, optimize=True) + 1) / (
        len(train) + 4
    )
    single = pairs.sum(axis=1)[:, :, 0]
    ratios = np.log(pairs / (single[:, None, :, None] * single[None, :, None, :]))
    tree = minimum_spanning_tree(np.triu(-1 - (pairs * ratios).sum(axis=(0, 1)), 1))
    order, parents = breadth_first_order(tree, 0, directed=False)
    test, children = test.astype(int), order[1:]
    alone = np.log(single[test, np.arange(test.shape[1])]).sum(axis=1)
    joined = ratios[
        test[:, children], test[:, parents[children]], children, parents[children]
    ]
    return float((alone + joined.sum(axis=1)).mean())


def _likelihood(rbm: Any, rows: Any, starts: Any = None) -> float:
    method = "auto" if starts is None else "reverse"
    log_z, _ = rbm.log_partition(starts, method=method, **_ANNEALING)
    return float(rbm.log_likelihood(rows, log_partition=log_z).mean())


def _tuned(train: Any, valid: Any) -> Any:
    fitted = [
        skcrbm.BernoulliRBMTransformer(
            n_hidden,
            weight_decay=decay / len(train),
            max_iter=math.ceil(n_updates * 100 / len(train)),
            random_state=0,
            **_LONG_CHAINS,
        ).fit(train)
        for n_hidden, decay, n_updates in _CANDIDATES
    ]
    return max(fitted, key=lambda rbm: _likelihood(rbm, valid))


def model_density(model: str, table: str, folder: Path | None) -> dict[str, float]:
    train, valid, test = _splits(table, folder)
    if model == "Chow-Liu":
        return {"Log-likelihood": chow_liu(train, test)}
    start = time.process_time()
    if model == "Tuned":
        rbm = _tuned(train, valid)
    else:
        kind = (
            skcrbm.TabularRBM if model == "Tabular" else skcrbm.BernoulliRBMTransformer
        )
        rbm = kind(random_state=0).fit(train)
    seconds = time.process_time() - start
    return {
        "Log-likelihood": _likelihood(rbm, test),
        "The same by the reverse estimate": _likelihood(rbm, test, train),
        "Seconds": seconds,
    }
