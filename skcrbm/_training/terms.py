"""The terms of an RBM's objective: one for labelled rows, one for unlabelled ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from .._data.rows import Rows, ScaledRows
from .._devices import place
from .._kernels.random import Generator
from .._models.batch import Batch
from .._models.dropout import InputDropout
from .._models.gradient import Objective, Workspace, loss_delta, loss_gradient
from .._models.parameters import RBMParameters
from .._models.rbm import RBM
from .._models.scaling import RBMScaling
from .._solvers.stochastic import Gradient
from .._typing import Array
from .products import compresses
from .records import RBMSettings, TrainingSet


@dataclass(frozen=True)
class Term:
    name: str
    objective: Objective
    rows: ScaledRows
    batch_size: int
    work: Workspace

    def endless_batches(self, shuffler: Generator | None) -> Iterator[Batch]:
        while True:
            yield from self.rows.batches(self.batch_size, shuffler)


class Terms:
    """An epoch runs over the term with most rows, and the other repeats meanwhile.

    Every update so has a whole batch of labelled rows, however rare they are.
    """

    def __init__(
        self,
        settings: RBMSettings,
        data: TrainingSet,
        scaling: RBMScaling,
        parameters: RBMParameters,
        chains: dict[str, Array],
        shuffler: Generator | None,
    ) -> None:
        def term(
            name: str, objective: Objective, rows: Rows, mean_weight: float
        ) -> Term:
            size = min(settings.batch_size, len(rows))
            work = Workspace(parameters, objective, size, chains.get(name))
            scaled = ScaledRows(
                rows,
                scaling,
                settings.dtype,
                mean_weight,
                compresses(settings, data, rows),
            )
            return Term(name, objective, scaled, size, work)

        self._terms = []
        self._shuffler = shuffler
        if rows := data.labelled:
            dropout = InputDropout.at_rate(
                settings.input_dropout,
                place(scaling, rows.X),
                settings.dtype,
                rows.layout,
            )
            objective = replace(
                settings.objective,
                dropout=dropout,
                fractional_labels=data.grid is not None,
            )
            # The mean over the whole stream, so that weights count between calls too.
            mean = data.statistics.total_weight / data.statistics.n_rows
            mean = rows.weights.mean() if data.n_unlabelled else mean
            self._terms.append(term("labelled", objective, rows, mean))
        if rows := data.unlabelled:
            objective = replace(settings.objective, alpha=1.0, unlabelled=True)
            mean = rows.weights.mean() / settings.unlabelled_weight
            self._terms.append(term("unlabelled", objective, rows, mean))
        self.first = self._terms[0]
        by_length = sorted(self._terms, key=lambda term: -len(term.rows))
        self.leader = by_length[0]
        self._follower = by_length[-1]
        self._n_left = 0

    def chains(self) -> dict[str, Array]:
        """The persistent chains of each term that has them."""
        return {t.name: t.work.chains for t in self._terms if t.work.chains_started}

    def gradient(
        self, rbm: RBM, batch: Batch, rng: Generator
    ) -> tuple[Gradient, Batch]:
        """The whole gradient with the first term's loss, and that term's batch."""
        first = self.first
        last = self._terms[-1]
        if first is last:
            loss, inputs, delta = loss_delta(
                rbm, batch, first.objective, first.work, rng
            )
            return Gradient(loss, first.work.gradient.vector, (inputs, delta)), batch
        if not self._n_left:  # An epoch begins.
            self._others = self._follower.endless_batches(self._shuffler)
            self._n_left = len(self.leader.rows)
        other = next(self._others)
        self._n_left = self._n_left - len(batch)
        batch, other = (batch, other) if first is self.leader else (other, batch)
        loss = loss_gradient(rbm, batch, first.objective, first.work, rng)
        loss_gradient(rbm, other, last.objective, last.work, rng)
        # Into the last, which alone is sure to write every entry anew.
        last.work.gradient.vector += first.work.gradient.vector
        return Gradient(loss, last.work.gradient.vector), batch
