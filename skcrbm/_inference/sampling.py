"""Drawing rows from a fitted RBM, and from stacks and sets of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .._checks import check_integer, check_real, check_steps
from .._devices import to_host
from .._kernels.elementary import slices
from .._kernels.products import Inputs
from .._kernels.random import Generator
from .._rbm.annealing import at_temperature, cool
from .._rbm.energy import RBM, complete_labels, draw_hidden, hidden_pre_activation
from .._rbm.fitted import FittedRBM
from .._rbm.missing import fill
from .._rbm.sampling import gibbs_step, visible_state
from .._rbm.scaling import RBMScaling
from .._rbm.tempering import Path, anneal_and_run, parallel_tempering
from .._rows.matrices import chunk_length
from .._runtime.memory import require_memory
from .._typing import Array, Matrix
from .by_row import row_mapper, visible_given

#: Gives the scaled rows in which some chains end, for these labels.
RunChains: TypeAlias = Callable[[Path, Array, Generator], Array]


def gibbs_rows(model: FittedRBM, X: Matrix, labels: Array, rng: Generator) -> Array:
    def step(rbm: RBM, scaling: RBMScaling, inputs: Inputs, part: slice) -> Array:
        drawn = gibbs_step(rbm, fill(rbm, inputs, labels[part]), labels[part], rng)
        return scaling.inverse_transform(drawn, drawn=True)

    return row_mapper(model, step, X, dense=True)(X)


def tempering_path(model: FittedRBM, dtype: DTypeLike) -> tuple[Path, RBMScaling]:
    rbm, scaling = model.scaled(dtype, model.like)
    return Path(rbm, model.variance / np.square(scaling.scale)), scaling


def require_memory_for_chains(model: FittedRBM, count: int, name: str) -> None:
    # A step holds each layer twice, in float32 at least.
    n_bytes = 8 * count * sum(model.parameters.shape[:2])
    require_memory(n_bytes, f"{name}={count:,}", "Lower it")


@dataclass(frozen=True)
class Sampler:
    """A way to draw rows, by chains of ``n_replicas`` that end at ``temperature``."""

    run: RunChains
    n_replicas: int = 1
    temperature: float = 1.0

    @classmethod
    def tempered(cls, n_steps: int, n_temperatures: int) -> "Sampler":
        n_steps = check_steps(n_steps)
        n_temperatures = check_integer(n_temperatures, "n_temperatures", 1)

        def run(path: Path, labels: Array, rng: Generator) -> Array:
            if n_temperatures == 1:
                return anneal_and_run(path, labels, n_steps, rng).visible
            return parallel_tempering(
                path, labels, n_steps, n_temperatures, rng
            ).visible

        return cls(run, n_temperatures)

    @classmethod
    def cooling(cls, n_steps: int, hot: float, cold: float) -> "Sampler":
        hot = check_real(hot, "initial_temperature", 0, closed="neither")
        cold = check_real(cold, "final_temperature", 0, hot, closed="right")
        temperatures = np.geomspace(hot, cold, check_steps(n_steps)).tolist()

        def run(path: Path, labels: Array, rng: Generator) -> Array:
            start = path.start(labels, rng).visible
            return cool(path.rbm, start, labels, temperatures, rng)

        return cls(run, temperature=cold)

    def draw(
        self,
        model: FittedRBM,
        X: Array,
        labels: Array,
        dtype: DTypeLike,
        rng: Generator,
        *,
        means: bool,
    ) -> None:
        """Write a drawn row to X for each label; draw the labels that are -1."""
        require_memory_for_chains(model, self.n_replicas, "n_temperatures")
        path, scaling = tempering_path(model, dtype)
        rbm = at_temperature(path.rbm, self.temperature)
        width = self.n_replicas * max(rbm.parameters.shape)
        for part in slices(len(labels), chunk_length(width, X)):
            visible = self.run(path, labels[part], rng)
            pre_activation = hidden_pre_activation(rbm, visible)
            if rbm.parameters.has_labels:
                labels[part] = to_host(
                    complete_labels(rbm, pre_activation, labels[part], rng)
                )
            if means:
                visible = visible_state(
                    rbm, draw_hidden(rbm, pre_activation, labels[part], rng)
                )
            X[part] = scaling.inverse_transform(visible.astype(float), drawn=not means)


def draw_downwards(
    models: Sequence[FittedRBM], top: Array, rng: Generator, *, means: bool
) -> Array:
    """Draw each layer of a stack given the one above, starting from ``top``."""
    for model in reversed(models):
        top = visible_given(model, top, None if means and model is models[0] else rng)
    return top
