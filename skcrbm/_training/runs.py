"""Taking the training steps for several batches in one compiled call."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._devices import on_device, zeros
from .._kernels import selection
from .._kernels.arrays import factoring_limit
from .._kernels.products import Inputs, SparseRows
from .._kernels.random import MANY_DRAWS, Generator
from .._models.basis import Basis
from .._models.batch import Batch
from .._models.rbm import RBM
from .._solvers.stochastic import (
    ADAM_BETA_2,
    ADAM_EPSILON,
    GroupLasso,
    StochasticSolver,
)
from .._typing import CSR, Array
from .records import RBMSettings
from .terms import Term, Terms

# With more dense columns, BLAS gains more than the epoch loop's Python calls cost.
_MOST_DENSE_COLUMNS = 48
# A higher rate could take the label weights beyond ``factoring_limit`` within one run.
_FASTEST_RATE = 0.1


def compiled_runs(
    rbm: RBM,
    terms: Terms,
    settings: RBMSettings,
    solver: StochasticSolver,
    basis: Basis | None,
    rng: Generator,
) -> Callable[[Batch], float | None] | None:
    """Return a function that trains on several batches at once, if one applies.

    The function returns their summed loss, or None to leave them to the epoch loop.
    """
    rows = terms.first.rows
    if settings.unlabelled_weight or settings.sparsity or rbm.mean_field:
        return None
    if on_device(rows.rows.X) or not selection.compiled():
        return None
    if not DiscriminativeRuns.suit(rbm, terms.first, settings):
        return None
    run = DiscriminativeRuns(rbm, terms.first, solver, basis, rng)

    def attempt(batches: Batch) -> float | None:
        kernels = selection.compiled()
        state = rng.state
        try:
            return run(kernels, batches) if kernels else None
        except MemoryError:
            raise
        except Exception as error:  # Compiling fails before anything is written.
            selection.give_up_compiling(error)
            rng.state = state
            return None

    return attempt


class DiscriminativeRuns:
    """Compiled Adam steps for alpha=0, on NumPy rows with no missing values."""

    def __init__(
        self,
        rbm: RBM,
        term: Term,
        solver: StochasticSolver,
        basis: Basis | None,
        rng: Generator,
    ) -> None:
        self._parameters = rbm.parameters
        self._solver = solver
        self._rng = rng
        self._work = term.work
        self._size = term.batch_size
        self._dropout = term.objective.dropout
        dtype = rbm.parameters.vector.dtype
        blocks = basis.blocks if basis else []
        ends = np.cumsum([0, *(len(rows.last) for rows, _, _ in blocks)])
        places = [
            (start, width, *ends[i : i + 2])
            for i, (_, start, width) in enumerate(blocks)
        ]
        self._basis = (
            np.array(places, np.intp).reshape(-1, 4),
            np.concatenate([np.empty(0, np.intp), *(b[0].last for b in blocks)]),
            np.concatenate(
                [np.empty(0, dtype), *(b[0].coefficients.ravel() for b in blocks)]
            ),
        )

    @staticmethod
    def suit(rbm: RBM, term: Term, settings: RBMSettings) -> bool:
        """Whether the compiled steps equal the epoch loop's, and are faster."""
        n_visible = rbm.parameters.shape[0]
        usual = settings.solver == "adam" and settings.learning_rate <= _FASTEST_RATE
        small = n_visible + term.batch_size < MANY_DRAWS and (
            sparse.issparse(term.rows.rows.X) or n_visible <= _MOST_DENSE_COLUMNS
        )
        return usual and small and not settings.objective.alpha

    def __call__(self, kernels: Any, rows: Batch) -> float | None:
        parameters = self._parameters
        solver = self._solver
        vector = parameters.vector
        n_visible, _, n_classes = parameters.shape
        if np.abs(parameters.label_weights).max() >= factoring_limit(vector.dtype) / 2:
            return None
        pre_activation = self._work.pre_activation[: self._size]
        delta = self._work.delta
        n_steps = -(-len(rows) // len(pre_activation))
        rate = 0.0
        zero = vector[:0]
        columns = np.arange(n_visible)
        noise = vector[:0]
        if dropout := self._dropout:
            rate = dropout.rate
            zero = dropout.scaled_zero
            columns = columns if dropout.columns is None else dropout.columns
            noise = self._rng.small_draws(len(rows) + n_steps * n_visible, vector.dtype)
        coordinates = solver.coordinates(vector)
        lasso = columns[:1], vector[:0]
        if isinstance(solver.lasso, GroupLasso):
            lasso = solver.lasso.bounds, solver.lasso.strengths
        rates = solver.learning_rate, solver.momentum, ADAM_BETA_2, ADAM_EPSILON
        buffers = (
            pre_activation,
            delta,
            zeros(parameters.label_weights.shape, vector.dtype, None),
            self._work.signed_weights,
        )
        csr, shift = _own_entries(rows.inputs)
        transposed = *map(np.empty_like, csr[:2]), np.empty(n_visible + 2, np.int32)
        total = kernels.discriminative_steps(
            (csr, shift, rows.labels.astype(float), rows.weights.copy()),
            (rate, zero, columns, noise, np.empty_like(shift)),
            (vector, coordinates, self._work.gradient.vector, *solver.moments),
            self._basis,
            lasso,
            vector[:0] if solver.signs is None else solver.signs,
            (*rates, solver.weight_decay, int(parameters.has_temperature)),
            (*buffers, *kernels.posterior_scratch(pre_activation, n_classes)),
            transposed,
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
