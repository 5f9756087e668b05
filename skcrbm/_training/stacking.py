"""Greedy pretraining: each layer learns from the activations of the one below."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from numpy.typing import DTypeLike

from .._data.rows import Rows
from .._data.unit_choice import choose_scaling
from .._inference.network import completed, layer_activations
from .._inference.rbm import inputs_above
from .._kernels.random import Generator
from .._models.fitted import Committee, FittedNetwork
from .._models.parameters import Layer
from .._models.scaling import RBMScaling
from .._runtime.memory import require_memory
from .._typing import Matrix
from .records import RBMSettings
from .starts import random_hidden_layer, random_layer
from .unfolding import hidden_layer, output_layer, refit_bytes

#: Trains the RBM at a depth on some rows.
TrainLayer: TypeAlias = Callable[[int, Rows], Committee]


@dataclass(frozen=True)
class Unfolding:
    """Unless ``pretrained``, the RBMs only lend their sizes to random layers."""

    pretrained: bool = True
    bias_compensation: bool = False
    refit_output: bool = False

    def predicts(self, top: RBMSettings, rows: Rows) -> bool:
        """Whether the top RBM gives the output layer, which is else random."""
        has_output = self.refit_output or not rows.has_real_labels
        return self.pretrained and top.n_classes > 0 and has_output


def _climb(
    rows: Rows,
    by_layer: Sequence[RBMSettings],
    add_layer: Callable[[int, Rows], Callable[[DTypeLike], Matrix]],
) -> Rows:
    """Give the top layer's rows. ``add_layer`` returns what makes its activations."""
    activations = add_layer(0, rows)
    for depth in range(1, len(by_layer)):
        rows = rows.with_features(activations(by_layer[depth].dtype))
        activations = add_layer(depth, rows)
    return rows


def train_stack(rows: Rows, by_layer: Sequence[RBMSettings], train: TrainLayer) -> None:
    """Plain RBMs, each on the hidden means of the one below."""
    _climb(
        rows,
        by_layer,
        lambda at, fed: partial(inputs_above, train(at, fed).members[0], fed.X),
    )


def start_network(
    unfolding: Unfolding,
    rows: Rows,
    by_layer: Sequence[RBMSettings],
    train: TrainLayer,
    n_outputs: int,
    rng: Generator,
) -> tuple[FittedNetwork, Matrix]:
    """The network from which fine-tuning starts, and X with nothing missing."""
    top, X = by_layer[-1], rows.X
    predicts = unfolding.predicts(top, rows)
    if predicts and unfolding.refit_output:
        require_memory(
            refit_bytes(top.n_hidden),
            f"Refitting the output on {top.n_hidden:,} hidden units",
            "Use fewer, or refit_output=False",
        )
    # Drawn first, so that one seed gives every baseline the same output layer.
    output = None if predicts else random_layer(top.n_hidden, n_outputs, top.init, rng)
    layers: list[Layer] = []
    scalings: list[RBMScaling] = []
    models: list[Committee | None] = []

    def add_layer(depth: int, fed: Rows) -> Callable[[DTypeLike], Matrix]:
        nonlocal X
        settings = by_layer[depth]
        scaling = choose_scaling(
            fed.statistics, "by_range", centering=settings.centering, standardise=True
        )
        if model := train(depth, fed) if unfolding.pretrained else None:
            layer = hidden_layer(
                model,
                fed.labelled(),
                bias_compensation=unfolding.bias_compensation,
            )
        else:
            layer = scaling.unscale_layer(
                random_hidden_layer(fed, settings.n_hidden, settings.init, rng)
            )
        if not depth:
            X = completed(
                fed.X, model.members[0] if model else None, fed.statistics.mean
            )
        layers.append(layer)
        scalings.append(scaling)
        models.append(model)
        return partial(layer_activations, layer, fed.X if depth else X, scaling)

    fed = _climb(rows, by_layer, add_layer)
    if output is None:
        assert models[-1]
        fed = fed if len(layers) > 1 else fed.with_inputs(X)
        output = output_layer(
            models[-1],
            layers[-1],
            fed,
            scalings[-1],
            refit=unfolding.refit_output,
        )
    first, mean = models[0].members[0] if models[0] else None, rows.statistics.mean
    return FittedNetwork([*layers, output], scalings, False, first, mean), X
