"""Calling the compiled trainer, with its noise drawn beforehand."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._devices import zeros
from ..._kernels import selection
from ..._kernels import trainer_state as state
from ..._kernels.products import SPARSE_SHARE
from ..._kernels.random import Generator
from ..._rbm.batch import Batch
from ..._rbm.energy import RBM
from ..._rbm.gradient import Objective, Workspace
from ..._rbm.parameters import Layer
from ..._rows.batches import Batches, Block
from ..._runtime.threads import stop_if_cancelled
from ..._solvers.averaging import RunningAverage
from ..._solvers.lazy import LazyAdam
from ..._solvers.stochastic import StochasticSolver
from ..._typing import Array
from .records import empty_csr, parameter_views, solver_state, source_of

# The draws of noise for one call, which then stay in the processor's cache.
_MOST_DRAWS = 2**17
# The products of a weight and a row in one call. That takes well under a second, which
# is how long Ctrl-C must wait.
_MOST_PRODUCTS = 2**30


class CompiledSteps:
    """Takes steps as the reference would, on its parameters, solver, chains and noise.

    The reference can so go on at any point.
    """

    def __init__(
        self,
        rbm: RBM,
        visible_units: state.VisibleUnits,
        score: Layer | None,
        objective: Objective,
        work: Workspace,
        batches: Batches,
        solver: StochasticSolver,
        average: RunningAverage | None,
        rng: Generator,
    ) -> None:
        parameters = rbm.parameters
        self._objective = objective
        self._solver = solver
        self._average = average
        self._rng = rng
        self._empty = empty = parameters.vector[:0]
        self._model = parameter_views(parameters)
        self._gradient = parameter_views(work.gradient)
        self._solver_state = solver_state(solver, parameters, average)
        self._dropout = state.Dropout(0.0, empty, np.empty(0, np.intp), empty)
        if (dropout := objective.dropout) and objective.alpha < 1:
            zero = dropout.scaled_zero
            columns = (
                np.arange(len(zero)) if dropout.columns is None else dropout.columns
            )
            self._dropout = state.Dropout(dropout.rate, zero, columns, zero.copy())
        self._posterior = None
        if parameters.has_labels:
            scratch = selection.compiled().posterior_scratch
            self._posterior = scratch(parameters.label_weights)
        n_labelled, n_unlabelled = batches.sizes
        self._n_data = objective.n_modelled(n_labelled) + n_unlabelled
        self._n_rows = 1 + n_labelled + self._n_data + len(work.chains)
        self._has_unlabelled = n_unlabelled > 0
        self._generative = None
        if self._n_data:
            self._generative = self._generative_state(rbm, visible_units, score, work)
        self._stack: state.Stack | None = None
        self._rows: Batch | None = None
        self._train: Callable[..., int] | None = None
        n_products = self._n_rows * (parameters.n_weights + 1)
        n_draws = sum(self._n_draws(n_labelled, n_unlabelled))
        n_at_once = min(_MOST_PRODUCTS // n_products, _MOST_DRAWS // max(n_draws, 1))
        self._n_at_once = max(n_at_once, 1)

    def take(self, block: Block, rates: Array, averages: Array) -> list[float]:
        """As ``Trainer.take_steps``, but it may leave the later steps untaken."""
        if not selection.compiled():
            return []
        source = self._source(block)
        steps = state.Steps(block.bounds, rates, averages, np.zeros(len(block)))
        lazy = self._lazy_state(block.rows)
        n_done = 0
        while n_done < len(block):
            stop_if_cancelled()
            part = slice(n_done, n_done + self._n_at_once)
            some = state.Steps(*(by_step[part] for by_step in steps))
            n_done += (n_taken := self._call(source, some, lazy))
            if n_taken < len(some.rates):
                break
        return steps.losses[:n_done].tolist()

    def _call(self, source: state.Source, steps: state.Steps, lazy: Any) -> int:
        counts = self._solver_state.counts
        counts[:] = self._solver.n_steps, self._average.n_steps if self._average else 0
        before = self._rng.state
        noise = self._noise(*self._total_draws(steps.bounds))
        arguments = (
            source, steps, noise, self._model, self._gradient,
            self._objective.alpha, self._stack, self._solver_state, self._dropout,
            self._posterior, self._generative,
            self._posterior if self._has_unlabelled else None, lazy,
        )  # fmt: skip
        try:
            self._train = self._train or selection.compiled().compile_trainer(
                *arguments
            )
            n_taken = self._train(*arguments)
        except MemoryError:
            raise
        except Exception as error:  # Compiling fails before anything is written.
            selection.give_up_compiling(error)
            n_taken = 0
        if n_taken < len(steps.rates):  # The reference will draw the rest itself.
            self._rng.state = before
            self._noise(*noise.used.tolist())
        else:
            assert noise.used.tolist() == [len(noise.uniform), len(noise.normal)]
        self._solver.n_steps = int(counts[0])
        if self._average:
            self._average.n_steps = int(counts[1])
        return int(n_taken)

    def _noise(self, n_uniform: int, n_normal: int) -> state.Noise:
        dtype = self._empty.dtype
        uniform = self._rng.uniform(np.empty(n_uniform, dtype))
        normal = self._rng.normal(np.empty(n_normal, dtype))
        return state.Noise(uniform, normal, np.zeros(2, np.intp))

    def _total_draws(self, bounds: Array) -> tuple[int, int]:
        """The draws of these steps, of which only the last can have fewer rows."""
        (a, b, c), (x, y, z) = bounds[0].tolist(), bounds[-1].tolist()
        usual = self._n_draws(b - a, c - b)
        last = self._n_draws(y - x, z - y)
        n_usual = len(bounds) - 1
        return n_usual * usual[0] + last[0], n_usual * usual[1] + last[1]

    def _n_draws(self, n_labelled: int, n_unlabelled: int) -> tuple[int, int]:
        """How many uniform and normal draws a step on such a batch takes."""
        n_visible, n_hidden = self._model.weights.shape
        uniform = n_labelled + n_visible if self._dropout.rate and n_labelled else 0
        if not (term := self._generative):
            return uniform, 0
        n_modelled = self._objective.n_modelled(n_labelled)
        uniform += 0 < n_modelled < n_labelled
        uniform += n_modelled * term.fractional_labels + n_unlabelled
        n_chains = n_new = n_modelled + n_unlabelled
        of_visible = 0
        if term.persistent:
            n_chains = len(term.chains)
            n_new = math.ceil(n_new / term.lifetime) if term.lifetime else 0
            of_visible = term.units.n_bernoulli + len(term.units.groups)
        n_steps = n_chains * term.n_gibbs_steps
        uniform += n_steps * (of_visible + (self._posterior is not None))
        uniform += n_hidden * (n_new + n_steps - n_chains * (not term.persistent))
        is_drawn = term.persistent or len(self._model.log_variance) > 0
        return uniform, n_steps * term.units.n_gaussian * is_drawn

    def _source(self, block: Block) -> state.Source:
        """The block's rows, for which the stack is given room."""
        rows = block.rows
        if rows is not self._rows:
            self._rows = rows
            self._read = source_of(rows, self._model.weights)
            self._make_room(self._read)
        if block.order is None:
            return self._read
        return self._read._replace(order=block.order)

    def _make_room(self, source: state.Source) -> None:
        n_visible, n_hidden = self._model.weights.shape
        term = self._generative
        n_chains = len(term.chains) if term else 0
        is_lazy = isinstance(self._solver, LazyAdam)
        shifted = np.flatnonzero(source.shift[: 0 if is_lazy else None])
        # No row is stacked more than twice for each term.
        longest = int(np.diff(source.csr[2]).max(initial=0))
        n_entries = min((self._n_rows - n_chains) * longest, 4 * len(source.csr[0]))
        n_entries += len(shifted) + 1
        if term and term.persistent and not len(source.dense):
            n_entries += n_chains * n_visible
            term.zero[:] = -source.shift
        if self._stack and len(self._stack.csr[0]) >= n_entries:
            return
        dtype = self._empty.dtype
        n_rows = self._n_rows
        values, columns, ends = csr = empty_csr(n_entries, n_rows + 1, dtype)
        ends[:2] = 0, len(shifted)
        values[: len(shifted)] = -source.shift[shifted]
        columns[: len(shifted)] = shifted
        self._stack = state.Stack(
            sizes=np.zeros(2, np.intp),
            csr=csr,
            transposed=empty_csr(n_entries, n_visible + 2, dtype),
            dense=zeros(
                (n_rows if len(source.dense) else n_chains, n_visible), dtype, None
            ),
            labels=np.empty(n_rows),
            weights=np.empty(n_rows, dtype),
            scores=np.zeros((n_rows, len(self._model.score_weights)), dtype),
            pre_activation=zeros((n_rows, n_hidden), dtype, None),
            delta=zeros((n_rows, n_hidden), dtype, None),
        )

    def _generative_state(
        self, rbm: RBM, units: state.VisibleUnits, score: Layer | None, work: Workspace
    ) -> state.Generative:
        objective = self._objective
        n_visible, n_hidden, n_classes = rbm.parameters.shape
        dtype = self._empty.dtype
        n_chains = len(work.chains)
        n_rows = self._n_data + n_chains
        score = score or Layer(np.empty((n_visible, 0)), np.empty(0))
        return state.Generative(
            share=float(objective.generative_share),
            shares_rows=not (self._dropout.rate or len(score.bias)),
            persistent=objective.persistent,
            n_gibbs_steps=objective.n_gibbs_steps,
            lifetime=objective.lifetime or 0,
            fractional_labels=objective.fractional_labels,
            hidden_centre=float(rbm.hidden_centre),
            sparse_share=SPARSE_SHARE,
            units=units,
            score_weights=np.ascontiguousarray(score.weights, dtype),
            score_bias=score.bias.astype(dtype),
            chains=work.chains,
            places=np.empty(self._n_data, np.intp),
            classes=np.zeros(n_rows, np.intp),
            signed=np.empty(n_rows, dtype),
            means=zeros((n_rows, n_hidden), dtype, None),
            odds=zeros((n_chains, n_visible), dtype, None),
            logits=np.empty((n_chains, n_classes), dtype),
            variance=np.ones(n_visible, dtype),
            deviation=np.ones(n_visible, dtype),
            zero=np.zeros(n_visible, dtype),
            ones=np.ones(n_visible, dtype),
        )

    def _lazy_state(self, rows: Batch) -> state.Lazy | None:
        if not isinstance(solver := self._solver, LazyAdam):
            return None
        solver.prepared(rows.inputs, self._model.weights)
        scratch = np.empty((2, len(solver.stepped_at)), np.intp)
        return state.Lazy(solver.offset, solver.stepped_at, *scratch)
