"""What fine-tuning minimises, as a function of one vector."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _kernels as kernels
from .._devices import to_host
from .._kernels.steps import Lasso
from .._rbm.basis import Basis
from .._rbm.batch import Batch
from .._rbm.monotone import with_signs
from .._rbm.network import HiddenDropout, Network, loss_gradient, output_loss, outputs
from .._rbm.parameters import Layer, NetworkParameters
from .._solvers.stochastic import first_block
from .._typing import Array


class NetworkObjective:
    """A network's penalised loss as a function of one float64 vector: its top layers.

    The products run in ``dtype``, and their sums over chunks in float64. With a
    ``basis``, the vector has coordinates in it. A coordinate that goes against its
    entry in ``signs`` counts as zero, and those at the places ``zeroed`` do not move.
    """

    def __init__(
        self,
        network: Network,
        n_free: int,
        weight_decay: float,
        dtype: Any,
        basis: Basis | None = None,
    ) -> None:
        self.basis = basis
        self.weight_decay = weight_decay
        self.lasso: Lasso | None = None
        self.signs: Array | None = None
        self.zeroed: Array | None = None
        layers = network.layers
        self.free = NetworkParameters(layers[-n_free:], dtype)
        self._gradient = NetworkParameters(self.free.layers, dtype)
        frozen = NetworkParameters(layers, dtype).layers[:-n_free]
        self.network = replace(network, layers=frozen + self.free.layers)
        self.start = NetworkParameters(layers[-n_free:], np.float64).vector

    def layers_of(self, vector: Array) -> list[Layer]:
        parameters = NetworkParameters(self.free.layers, np.float64)
        parameters.vector[:] = vector
        return to_host(parameters.layers)

    def expand(self, coordinates: Array) -> Array:
        if self.signs is not None:
            coordinates = with_signs(coordinates, self.signs)
        return self.basis.expand(coordinates) if self.basis else coordinates

    def coordinates(self, vector: Array) -> Array:
        return self.basis.coordinates(vector, self.signs) if self.basis else vector

    def outputs(
        self, vector: Array, chunks: Iterable[Batch]
    ) -> Iterable[tuple[Array, Batch]]:
        """Each chunk, after its outputs under these expanded parameters."""
        self.free.vector[:] = vector
        return ((outputs(self.network, c.inputs, c.scores), c) for c in chunks)

    def mean_loss(self, vector: Array, chunks: Iterable[Batch]) -> float:
        """The loss alone, under these expanded parameters."""
        total = 0.0
        n_rows = 0
        for found, chunk in self.outputs(vector, chunks):
            total += output_loss(self.network, found, chunk)
            n_rows += len(chunk)
        return float(total) / n_rows

    def loss_gradient(
        self, vector: Array, chunks: Iterable[Batch]
    ) -> tuple[float, Array]:
        """The mean loss plus the ``penalty``, and its gradient."""
        self.free.vector[:] = self.expand(vector)
        loss = 0.0
        n_rows = 0
        gradient = np.zeros_like(vector)
        for chunk in chunks:
            chunk_loss, chunk_gradient = self.summed_loss_gradient(chunk)
            loss += chunk_loss
            n_rows += len(chunk)
            gradient += chunk_gradient
        gradient *= 1 / n_rows
        if self.basis:
            self.basis.contract(gradient)
        if self.signs is not None:
            inside = vector * self.signs
            gradient *= (inside > 0) | ((inside == 0) & (gradient * self.signs <= 0))
        n_weights = self.free.n_weights
        gradient[:n_weights] += self.weight_decay * vector[:n_weights]
        if self.lasso:
            kernels.add_lasso(self._inputs(vector), self.lasso, self._inputs(gradient))
        if self.zeroed is not None:
            gradient[self.zeroed] = 0
        return float(loss) / n_rows + self.penalty(vector), gradient

    def penalty(self, vector: Array) -> float:
        """weight_decay * |weights|^2 / 2, and the lasso on the first layer's inputs."""
        weights = vector[: self.free.n_weights]
        total = self.weight_decay / 2 * float(weights @ weights)
        if lasso := self.lasso:
            squares = lasso.variances * np.square(self._inputs(vector)).sum(axis=1)
            by_column = np.add.reduceat(squares[None], lasso.bounds[:-1], axis=-1)
            total += lasso.strength * float(np.sqrt(by_column + lasso.radius**2).sum())
        return total

    def summed_loss_gradient(
        self, batch: Batch, dropout: HiddenDropout | None = None
    ) -> tuple[float, Array]:
        """A batch's summed loss and gradient at ``free.vector``, without penalties."""
        loss = loss_gradient(self.network, batch, self._gradient.layers, dropout)
        return loss, self._gradient.vector

    def _inputs(self, vector: Array) -> Array:
        assert self.lasso
        return first_block(vector, (len(self.lasso.variances), self.lasso.width))
