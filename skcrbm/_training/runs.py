"""Runs of batches that one compiled call takes, with the result of single steps."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._devices import on_device, zeros
from .._kernels import selection
from .._kernels.arrays import factoring_limit
from .._kernels.products import Inputs, SparseRows
from .._kernels.random import BULK, Generator
from .._models.basis import Basis
from .._models.batch import Batch
from .._models.rbm import RBM
from .._solvers.stochastic import ADAM_EPSILON, ADAM_SECOND_MEMORY, StochasticSolver
from .._typing import CSR, Array
from .records import RBMSettings
from .terms import Term, Terms

# Beyond this many dense columns, BLAS makes up for the calls.
_MOST_DENSE_COLUMNS = 48
# So fast a rate could take the label weights out of the kernel's range within a run.
_FASTEST_RATE = 0.1


def compiled_runs(
    rbm: RBM,
    terms: Terms,
    settings: RBMSettings,
    solver: StochasticSolver,
    basis: Basis | None,
    rng: Generator,
) -> Callable[[Batch], float | None] | None:
    """What gives some batches' summed loss, or None if it leaves them to the loop."""
    rows = terms.first.rows
    if settings.unlabelled_weight or settings.sparsity or rbm.mean_field:
        return None
    if on_device(rows.rows.X) or not selection.compiled():
        return None
    if not DiscriminativeRuns.suit(rbm, terms.first, settings):
        return None
    run = DiscriminativeRuns(rbm, terms.first, solver, basis, rng)

    def attempt(batches: Batch) -> float | None:
        kernels, state = selection.compiled(), rng.state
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
    """Adam on the discriminative term alone, for complete rows on the host."""

    def __init__(
        self,
        rbm: RBM,
        term: Term,
        solver: StochasticSolver,
        basis: Basis | None,
        rng: Generator,
    ) -> None:
        self._parameters, self._solver, self._rng = rbm.parameters, solver, rng
        self._work, self._size = term.work, term.batch_size
        self._dropout = term.objective.dropout
        dtype, blocks = rbm.parameters.vector.dtype, basis.blocks if basis else []
        ends = np.cumsum([0, *(len(rows.last) for rows, _, _ in blocks)])
        places = [
            (start, width, *ends[i : i + 2])
            for i, (_, start, width) in enumerate(blocks)
        ]
        self._basis = (
            np.array(places, np.intp).reshape(-1, 4),
            np.concatenate([np.empty(0, np.intp), *(b[0].last for b in blocks)]),
            np.concatenate(
                [np.empty(0, dtype), *(b[0].recipe.ravel() for b in blocks)]
            ),
        )

    @staticmethod
    def suit(rbm: RBM, term: Term, settings: RBMSettings) -> bool:
        n_visible = rbm.parameters.shape[0]
        usual = settings.solver == "adam" and settings.learning_rate <= _FASTEST_RATE
        small = n_visible + term.batch_size < BULK and (
            sparse.issparse(term.rows.rows.X) or n_visible <= _MOST_DENSE_COLUMNS
        )
        return usual and small and not settings.objective.alpha

    def __call__(self, kernels: Any, rows: Batch) -> float | None:
        parameters, solver = self._parameters, self._solver
        vector, (n_visible, _, n_classes) = parameters.vector, parameters.shape
        if np.abs(parameters.label_weights).max() >= factoring_limit(vector.dtype) / 2:
            return None
        drive, signal = self._work.drive[: self._size], self._work.signal
        n_steps = -(-len(rows) // len(drive))
        rate, zero, columns, noise = 0.0, vector[:0], np.arange(n_visible), vector[:0]
        if dropout := self._dropout:
            rate, zero = dropout.rate, dropout.scaled_zero
            columns = columns if dropout.columns is None else dropout.columns
            noise = self._rng.small_draws(len(rows) + n_steps * n_visible, vector.dtype)
        coordinates = solver.coordinates(vector)
        rates = solver.learning_rate, solver.momentum, ADAM_SECOND_MEMORY, ADAM_EPSILON
        buffers = (
            drive,
            signal,
            zeros(parameters.label_weights.shape, vector.dtype, None),
            self._work.signed_weights,
        )
        csr, shift = _own_entries(rows.inputs)
        turned = *map(np.empty_like, csr[:2]), np.empty(n_visible + 2, np.int32)
        total = kernels.discriminative_steps(
            (csr, shift, rows.labels.astype(float), rows.weights.copy()),
            (rate, zero, columns, noise, np.empty_like(shift)),
            (vector, coordinates, self._work.gradient.vector, *solver.moments),
            self._basis,
            (*rates, solver.weight_decay, int(parameters.sharpened)),
            (*buffers, *kernels.posterior_scratch(drive, n_classes)),
            turned,
            solver.n_steps,
        )
        solver.count(n_steps, coordinates)
        return total


def _own_entries(inputs: Inputs) -> tuple[CSR, Array]:
    """Sparse rows that dropout may overwrite, and the shift to take off them."""
    if isinstance(inputs, SparseRows):
        (data, indices, indptr), shift = inputs.csr, inputs.dense[0]
        return (data.copy(), indices, indptr), shift
    n_rows, width = inputs.shape
    places = (
        np.tile(np.arange(width, dtype=np.int32), n_rows),
        width * np.arange(n_rows + 1, dtype=np.int32),
    )
    return (inputs.flatten(), *places), np.zeros(width, inputs.dtype)
