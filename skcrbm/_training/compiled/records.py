"""The model, the rows and the solver, as the compiled trainer takes them."""

from typing import Any

import numpy as np

from ..._devices import zeros
from ..._kernels import trainer_state as state
from ..._kernels.products import SparseRows
from ..._kernels.steps import Lasso
from ..._rbm.basis import Basis
from ..._rbm.batch import Batch
from ..._rbm.energy import RBM
from ..._rbm.parameters import RBMParameters
from ..._solvers.averaging import RunningAverage
from ..._solvers.stochastic import FLUSH_STEPS, SGD, StochasticSolver, flush_limit
from ..._typing import Array


def visible_units(rbm: RBM, kinds: Array, columns: Array) -> state.VisibleUnits:
    """The runs of each of the ``kinds``. Each one-of-K column is a run of its own."""
    is_new = (kinds[1:] != kinds[:-1]) | (
        (kinds[1:] == "one_of_k") & (columns[1:] != columns[:-1])
    )
    bounds = np.flatnonzero(np.r_[True, is_new, True])
    runs = np.column_stack([bounds[:-1], bounds[1:]])
    of_run = kinds[bounds[:-1]]
    layer = rbm.visible
    return state.VisibleUnits(
        gaussian=runs[of_run == "gaussian"],
        bernoulli=runs[of_run == "bernoulli"],
        groups=runs[of_run == "one_of_k"],
        n_gaussian=int(layer.continuous.sum()),
        n_bernoulli=int((kinds == "bernoulli").sum()),
        continuous=layer.continuous.astype(layer.low.dtype),
        low=layer.low,
        gap=layer.gap,
    )


def parameter_views(parameters: RBMParameters) -> state.Parameters:
    return state.Parameters(*(getattr(parameters, n) for n in state.Parameters._fields))


def empty_csr(
    n_entries: int, n_pointers: int, dtype: Any
) -> tuple[Array, Array, Array]:
    places = np.empty(n_entries, np.int32), np.zeros(n_pointers, np.int32)
    return np.empty(n_entries, dtype), *places


def source_of(rows: Batch, weights: Array) -> state.Source:
    dtype = weights.dtype
    inputs = rows.inputs
    if isinstance(inputs, SparseRows):
        dense, csr, shift = inputs.dense[:0], inputs.csr, inputs.dense[0]
    else:
        dense, csr, shift = inputs, empty_csr(0, 1, dtype), weights[0, :0]
    scores = np.empty((len(rows), 0), dtype) if rows.scores is None else rows.scores
    return state.Source(
        dense,
        csr,
        shift,
        rows.labels.astype(float),
        rows.weights,
        np.require(scores, dtype, ["C", "W"]),
        np.arange(len(rows)),
    )


def solver_state(
    solver: StochasticSolver, parameters: RBMParameters, average: RunningAverage | None
) -> state.Solver:
    vector = parameters.vector
    empty = vector[:0]
    blocks = solver.basis.blocks if isinstance(solver.basis, Basis) else []
    ends = np.cumsum([0, *(len(rows.last) for rows, _, _ in blocks)])
    places = [(*block[1:], *ends[i : i + 2]) for i, block in enumerate(blocks)]
    is_sgd = isinstance(solver, SGD)
    changes = solver.momentum, solver.weight_decay, blocks, solver.lasso
    no_lasso = Lasso(ends[:0], empty, 0.0, 0.0, False, 0, 0, empty)
    return state.Solver(
        counts=np.zeros(2, np.intp),
        momentum=solver.momentum,
        weight_decay=solver.weight_decay,
        n_decayed=solver.n_decayed,
        is_direct=is_sgd and not any(changes),
        coordinates=solver.coordinates(vector),
        first=solver.moments[0],
        second=empty if is_sgd else solver.moments[1],
        blocks=np.array(places, np.intp).reshape(-1, 4),
        last=np.concatenate([ends[:0], *(rows.last for rows, _, _ in blocks)]),
        coefficients=np.concatenate(
            [empty, *(rows.coefficients.ravel() for rows, _, _ in blocks)]
        ),
        lasso=solver.lasso or no_lasso,
        signs=empty if solver.signs is None else solver.signs,
        zeroed=ends[:0] if solver.zeroed is None else solver.zeroed,
        log_variance_range=solver.bounds[1:] if solver.bounds else (0.0, 0.0),
        flush_steps=solver.steps_to_a_pass(FLUSH_STEPS),
        flush_limit=flush_limit(vector.dtype),
        average=average.vector if average else empty,
        scratch=zeros((3, parameters.shape[1]), vector.dtype, None),
    )
