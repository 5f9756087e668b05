"""Runs of batches that one compiled call takes, with the result of single steps."""

import numpy as np
from scipy import sparse

from .._devices import on_device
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
    def suit(rbm: RBM, terms: Terms, settings: RBMSettings) -> bool:
        X, n_visible = terms.first.rows.rows.X, rbm.parameters.shape[0]
        plain = not (
            settings.objective.alpha or settings.unlabelled_weight or settings.sparsity
        )
        usual = settings.solver == "adam" and settings.learning_rate <= _FASTEST_RATE
        small = n_visible + terms.first.batch_size < BULK and (
            sparse.issparse(X) or n_visible <= _MOST_DENSE_COLUMNS
        )
        return plain and usual and small and not (rbm.mean_field or on_device(X))

    def __call__(self, rows: Batch) -> float | None:
        """The sum of the rows' losses, or None if they must be taken step by step."""
        parameters, solver, kernels = (
            self._parameters,
            self._solver,
            selection.compiled(),
        )
        vector, (n_visible, _, n_classes) = parameters.vector, parameters.shape
        if not (
            kernels
            and np.abs(parameters.label_weights).max()
            < factoring_limit(vector.dtype) / 2
        ):
            return None
        drive, signal = self._work.drive[: self._size], self._work.signal
        n_steps, state = -(-len(rows) // len(drive)), self._rng.state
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
            np.empty_like(parameters.label_weights),
            self._work.signed_weights,
        )
        try:
            total = kernels.discriminative_steps(
                (
                    *_own_entries(rows.inputs),
                    rows.labels.astype(float),
                    rows.weights.copy(),
                ),
                (rate, zero, columns, noise),
                (vector, coordinates, self._work.gradient.vector, *solver.moments),
                self._basis,
                (*rates, solver.weight_decay, int(parameters.sharpened)),
                (*buffers, *kernels.posterior_scratch(drive, n_classes)),
                solver.n_steps,
            )
        except Exception as error:  # Compiling fails before anything is written.
            selection.give_up_compiling(error)
            self._rng.state = state
            return None
        solver.count(n_steps, coordinates)
        return total


def _own_entries(inputs: Inputs) -> tuple[CSR, Array]:
    """Sparse rows that dropout may overwrite, and the shift to take off them."""
    if isinstance(inputs, SparseRows):
        (data, indices, indptr), shift = inputs.csr, inputs.dense[0]
        return (data.copy(), indices.astype(np.intp), indptr.astype(np.intp)), shift
    n_rows, width = inputs.shape
    places = np.tile(np.arange(width), n_rows), width * np.arange(n_rows + 1)
    return (inputs.flatten(), *places), np.zeros(width, inputs.dtype)
