"""Taking the training steps for several batches in one compiled call."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from .._devices import on_device, zeros
from .._kernels import selection
from .._kernels.arrays import factoring_limit
from .._kernels.products import SHARED_WEIGHTS, Inputs, SparseRows
from .._kernels.random import Generator
from .._kernels.steps import Lasso
from .._models.basis import Basis
from .._models.batch import Batch
from .._models.parameters import RBMParameters
from .._models.rbm import RBM
from .._solvers.stochastic import ADAM_BETA_2, ADAM_EPSILON, Adam, StochasticSolver
from .._typing import CSR, Array
from .records import RBMSettings
from .terms import Term

# With more dense columns, BLAS gains more than the epoch loop's Python calls cost.
_MOST_DENSE_COLUMNS = 48
# A higher rate could take the label weights beyond ``factoring_limit`` within one run.
_FASTEST_RATE = 0.1


def compiled_runs(
    rbm: RBM,
    term: Term,
    settings: RBMSettings,
    solver: StochasticSolver,
    rng: Generator,
) -> Callable[[Batch], float | None] | None:
    """Return a function that takes Adam's steps at alpha 0 for several batches at once.

    It returns their summed loss, or None to leave them to the epoch loop. There is no
    such function unless it equals that loop, and is faster.
    """
    X = term.rows.rows.X
    parameters = rbm.parameters
    samples = settings.objective.alpha or settings.unlabelled_weight
    if samples or settings.sparsity or rbm.mean_field or on_device(X):
        return None
    if not selection.compiled():
        return None
    if type(solver) is not Adam or settings.learning_rate > _FASTEST_RATE:
        return None
    is_narrow = sparse.issparse(X) or X.shape[1] <= _MOST_DENSE_COLUMNS
    if not is_narrow or len(parameters.vector) >= SHARED_WEIGHTS:
        return None
    basis = _flat_basis(cast(Basis | None, solver.basis), settings.dtype)
    limit = factoring_limit(settings.dtype) / 2

    def attempt(rows: Batch) -> float | None:
        if not selection.compiled() or np.abs(parameters.label_weights).max() >= limit:
            return None
        state = rng.state
        try:
            return _take_steps(parameters, rows, term, solver, basis, rng)
        except MemoryError:
            raise
        except Exception as error:  # Compiling fails before anything is written.
            selection.give_up_compiling(error)
            rng.state = state
            return None

    return attempt


def _flat_basis(basis: Basis | None, dtype: DTypeLike) -> tuple[Array, Array, Array]:
    """A basis as three arrays, which compiled code can take."""
    blocks = basis.blocks if basis else []
    ends = np.cumsum([0, *(len(rows.last) for rows, _, _ in blocks)])
    places = [(*block[1:], *ends[i : i + 2]) for i, block in enumerate(blocks)]
    last = [rows.last for rows, _, _ in blocks]
    coefficients = [rows.coefficients.ravel() for rows, _, _ in blocks]
    return (
        np.array(places, np.intp).reshape(-1, 4),
        np.concatenate([np.empty(0, np.intp), *last]),
        np.concatenate([np.empty(0, dtype), *coefficients]),
    )


def _take_steps(
    parameters: RBMParameters,
    rows: Batch,
    term: Term,
    solver: StochasticSolver,
    basis: tuple[Array, Array, Array],
    rng: Generator,
) -> float:
    """Call the kernel. An empty array stands for whatever the model lacks."""
    kernels = selection.compiled()
    vector = parameters.vector
    empty = vector[:0]
    n_visible, _, n_classes = parameters.shape
    work = term.work
    pre_activation = work.pre_activation[: term.batch_size]
    n_steps = math.ceil(len(rows) / term.batch_size)
    columns = np.arange(n_visible)
    masks = 0.0, empty, columns, empty
    if dropout := term.objective.dropout:
        columns = columns if dropout.columns is None else dropout.columns
        noise = rng.uniform(np.empty(len(rows) + n_steps * n_visible, vector.dtype))
        masks = dropout.rate, dropout.scaled_zero, columns, noise
    coordinates = solver.coordinates(vector)
    rates = solver.learning_rate, solver.momentum, ADAM_BETA_2, ADAM_EPSILON
    growth = zeros(parameters.label_weights.shape, vector.dtype, None)
    buffers = pre_activation, work.delta, growth, work.signed_weights
    csr, shift = _own_entries(rows.inputs)
    scores = np.empty((len(rows), 0), vector.dtype)
    if rows.scores is not None:
        scores = rows.scores.copy()
    total = kernels.discriminative_steps(
        (csr, shift, rows.labels.astype(float), rows.weights.copy(), scores),
        (*masks, np.empty_like(shift)),
        (vector, coordinates, work.gradient.vector, *solver.moments),
        basis,
        tuple(solver.lasso or Lasso(columns[:0], empty, 0.0, 0.0, False, 0, 0, empty)),
        empty if solver.signs is None else solver.signs,
        (*rates, solver.weight_decay, int(parameters.has_temperature)),
        (*buffers, *kernels.posterior_scratch(pre_activation, n_classes)),
        (*map(np.empty_like, csr[:2]), np.empty(n_visible + 2, np.int32)),
        solver.n_steps,
    )
    solver.count(n_steps, coordinates)
    return total


def _own_entries(inputs: Inputs) -> tuple[CSR, Array]:
    """Return a sparse copy that dropout may overwrite, and the shift to subtract."""
    if isinstance(inputs, SparseRows):
        data, indices, indptr = inputs.csr
        shift = inputs.dense[0]
        return (data.copy(), indices, indptr), shift
    n_rows, width = inputs.shape
    places = (
        np.tile(np.arange(width, dtype=np.int32), n_rows),
        width * np.arange(n_rows + 1, dtype=np.int32),
    )
    return (inputs.flatten(), *places), np.zeros(width, inputs.dtype)
