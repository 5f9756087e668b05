"""A fitted RBM's partition function, in the user's units."""

import math

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._devices import place, to_host
from .._kernels.products import to_dense
from .._kernels.random import Generator
from .._rbm import partition
from .._rbm.fitted import FittedRBM
from .._rbm.missing import fill
from .._rbm.scaling import RBMScaling
from .._rbm.tempering import Chains, Path, anneal_and_run
from .._typing import Matrix
from .sampling import require_memory_for_chains, tempering_path

# Each unit of the smaller binary layer doubles the time of an exact sum. "auto" sums
# over up to a million states, and "exact" refuses more than 34 million.
_QUICK_TO_ENUMERATE = 20
_MOST_TO_ENUMERATE = 25


def estimate_log_partition(
    model: FittedRBM,
    X: Matrix | None,
    method: str,
    n_runs: int,
    n_steps: int,
    dtype: DTypeLike,
    rng: Generator,
) -> tuple[float, float]:
    """Return log Z and its standard error.

    The "reverse" method starts its chains at the rows X, if there are any.
    """
    require_memory_for_chains(model, n_runs, "n_runs")
    rbm, _ = model.scaled(np.float64, model.like)
    path, scaling = tempering_path(model, dtype)
    n_units = math.log2(partition.states_to_enumerate(rbm))
    if method == "exact" and n_units > _MOST_TO_ENUMERATE:
        raise ValueError(
            f"method='exact' would sum over the 2^{n_units:g} states of the smaller "
            f"binary layer, and the limit is 2^{_MOST_TO_ENUMERATE}. Use method='ais'."
        )
    if method == "exact" or (method == "auto" and n_units <= _QUICK_TO_ENUMERATE):
        value = partition.exact_log_partition(rbm)
        error = 0.0
    elif method == "reverse":
        chains = _typical_chains(path, scaling, X, n_runs, max(n_steps // 10, 1), rng)
        value, error = partition.reverse_estimate(path, chains, n_steps, rng)
    else:
        value, error = partition.forward_estimate(path, n_runs, n_steps, rng)
    return value + float(np.log(model.visible_variance).sum()) / 2, error


def _typical_chains(
    path: Path,
    scaling: RBMScaling,
    X: Matrix | None,
    n_runs: int,
    n_steps: int,
    rng: Generator,
) -> Chains:
    """Approximate draws from the model, by Gibbs steps from X or from the base."""
    free = np.full(n_runs, -1)
    if X is None:
        return anneal_and_run(path, free, 2 * n_steps, rng)
    rows = to_host(X[np.resize(rng.permutation(X.shape[0]), n_runs)])
    rows = place(rows.toarray() if sparse.issparse(rows) else rows, scaling.centre)
    chains = path.at(
        to_dense(fill(path.rbm, scaling.transform(rows, path.dtype))), free
    )
    for _ in range(n_steps):
        chains = path.step(chains, 1.0, rng)
    return chains
