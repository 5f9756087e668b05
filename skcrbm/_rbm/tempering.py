"""Chains on a path from independent units to the model.

At the inverse temperature beta the energy is beta E + (1 - beta) E_0. The *base* E_0
has no weights W, and gives each column its mean and variance. It keeps the model's
hidden biases and labels, so the path is short, and it can be summed and drawn exactly.
The model has unit variances and no hidden centre, as a fitted one does.
"""

from dataclasses import dataclass

import numpy as np

from .._devices import place, to_host, zeros
from .._kernels.products import project
from .._kernels.random import Generator
from .._typing import Array
from .energy import RBM, draw_hidden, log_hidden_sum


@dataclass(frozen=True)
class Chains:
    """The visible states z of some chains, and their ``coupling`` zW.

    A label of -1 is free to change. Labels are always a NumPy array, so that checking
    for free ones does not wait for a device.
    """

    visible: Array
    coupling: Array
    labels: Array


class Path:
    """The distributions between the base and ``rbm``, by inverse temperature beta.

    The scaled columns have mean zero and the given ``variance``. In every method, beta
    is one number or a column with one for each chain.
    """

    def __init__(self, rbm: RBM, variance: Array) -> None:
        self.rbm = rbm
        units = to_host(rbm.visible)
        self.dtype = dtype = rbm.parameters.vector.dtype
        bias = units.log_odds(-units.low / units.gap) / units.gap
        # A base narrower than the model's conditionals could not cover them.
        self._variance = np.maximum(variance, 1)
        self._bias = place(bias.astype(dtype), rbm.parameters.vector)
        self._precision = (rbm.visible.continuous / self._variance).astype(dtype)

    def at(self, visible: Array, labels: Array) -> Chains:
        coupling = project(visible, self.rbm.parameters.weights)
        return Chains(visible, coupling, labels)

    def start(self, labels: Array, rng: Generator) -> Chains:
        """Exact draws from the base."""
        field = zeros((len(labels), len(self._bias)), self.dtype, self._bias)
        return self.at(self._draw_visible(field, 0.0, rng), labels)

    def hidden(self, chains: Chains, beta: float | Array, rng: Generator) -> Array:
        return draw_hidden(
            self.rbm, self._pre_activation(chains, beta), chains.labels, rng
        )

    def step(self, chains: Chains, beta: float | Array, rng: Generator) -> Chains:
        """One Gibbs step."""
        parameters = self.rbm.parameters
        field = project(self.hidden(chains, beta, rng), parameters.weights.T)
        field += parameters.visible_bias - self._bias
        field *= beta
        return self.at(self._draw_visible(field, beta, rng), chains.labels)

    def log_ratio(
        self, chains: Chains, beta: float | Array, to: float | Array
    ) -> Array:
        """Each chain's unnormalised log probability at ``to`` minus at ``beta``."""
        rbm = self.rbm
        visible = chains.visible
        bias = rbm.parameters.visible_bias
        units = rbm.visible
        gain = visible @ (bias - self._bias) - units.low @ (bias - self._bias)
        if any(part.continuous for part in units.parts):
            gain -= np.square(visible) @ (units.continuous - self._precision) / 2
            gain -= np.square(bias) @ units.continuous / 2
        after, before = (
            log_hidden_sum(rbm, self._pre_activation(chains, b), chains.labels)
            for b in (to, beta)
        )
        return ((to - beta) * gain[:, None])[:, 0] + (after - before)

    def base_log_partition(self) -> float:
        bias = self._bias.astype(np.float64)
        pre_activation = self.rbm.parameters.hidden_bias
        visible = self.rbm.visible.log_normaliser(bias, bias, self._variance)
        return float(
            visible.sum()
            + log_hidden_sum(self.rbm, pre_activation[None].copy(), None)[0]
        )

    def _pre_activation(self, chains: Chains, beta: float | Array) -> Array:
        return chains.coupling * beta + self.rbm.parameters.hidden_bias

    def _draw_visible(self, field: Array, beta: float | Array, rng: Generator) -> Array:
        """Draw visible units, given the ``field`` that the model adds to the base."""
        return self.rbm.visible.tempered_draw(
            field, self._bias, self._precision, beta=beta, rng=rng
        )


def anneal_and_run(path: Path, labels: Array, n_steps: int, rng: Generator) -> Chains:
    """Run independent chains: raise beta to 1 in half of the steps, then keep it."""
    chains = path.start(labels, rng)
    for step in range(1, n_steps + 1):
        chains = path.step(chains, min(2 * step / n_steps, 1.0), rng)
    return chains


def parallel_tempering(
    path: Path, labels: Array, n_steps: int, n_temperatures: int, rng: Generator
) -> Chains:
    """Run each chain at several temperatures, and swap neighbours at each step.

    Even and odd pairs take turns, so a state tends to keep moving in one direction.
    """
    ladder = np.linspace(0, 1, n_temperatures, dtype=path.dtype)
    beta = np.repeat(ladder, len(labels))[:, None]
    places = np.arange(len(beta)).reshape(n_temperatures, -1)
    chains = path.start(np.tile(labels, n_temperatures), rng)
    for step in range(n_steps):
        chains = path.step(chains, beta, rng)
        lower = places[step % 2 : -1 : 2].ravel()
        upper = places[step % 2 + 1 :: 2].ravel()
        partner = places.ravel().copy()
        partner[lower] = upper
        partner[upper] = lower
        ratio = path.log_ratio(chains, beta, beta[partner])
        odds = np.exp(np.minimum(ratio[lower] + ratio[upper], 0))
        swaps = rng.uniform(odds) < odds
        if len(lower):
            pair = np.zeros(len(beta), int)
            pair[lower] = pair[upper] = np.arange(len(lower))
            source = np.where(swaps[pair], partner, places.ravel())
            chains = Chains(
                chains.visible[source], chains.coupling[source], chains.labels
            )
    return path.at(chains.visible[places[-1]], labels)
