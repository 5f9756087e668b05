"""Where fine-tuning starts: RBMs that are trained layer by layer, and unfolded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from .._devices import host_view
from .._inference.prediction import completed, layer_activations
from .._kernels.random import Generator
from .._rbm.layout import Layout
from .._rbm.monotone import hidden_signs, monotone, output_signs, unit_signs
from .._rbm.network import Network
from .._rbm.parameters import Layer
from .._rbm.predictor import Predictor
from .._rbm.scaling import RBMScaling
from .._rows.rows import Rows
from .._rows.statistics import column_statistics
from .._rows.unit_choice import choose_scaling
from .._runtime.memory import require_memory
from .._training.records import RBMSettings
from .._typing import Array, Matrix
from .random_layers import random_hidden_layer, random_layer
from .unfolding import hidden_layer, ordinal_layers, output_layer, refit_bytes

#: Gives the RBMs of the layer at a depth, for its rows and their columns' signs.
Pretrain: TypeAlias = Callable[[int, Rows, Array | None], Predictor]


@dataclass(frozen=True)
class Target:
    """A regression trains on its standardised target. Classes stay as they are.

    A predicted mean lies between ``low`` and ``high``.
    """

    mean: float = 0
    deviation: float = 1
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, rows: Rows) -> "Target":
        if not rows.regression:
            return cls()
        found = column_statistics([(rows.labels[:, None], rows.weights)])
        mean = float(found.mean[0])
        # No rows can show that a mean is the extreme itself, such as a rate of exactly
        # 0. So they count with one more row, which is at the mean of all.
        low, high = (
            float(end[0] + (mean - end[0]) / (len(rows) + 1))
            for end in (found.minimum, found.maximum)
        )
        return cls(mean, math.sqrt(found.variance[0]), low, high)

    def scaled(self, values: Array) -> Array:
        return (values - self.mean) / (self.deviation or 1)

    def unscaled(self, output: Layer) -> Layer:
        return Layer(
            output.weights * self.deviation, output.bias * self.deviation + self.mean
        )

    def prepared(self, rows: Rows, X: Matrix) -> Rows:
        """The rows for fine-tuning, of an X in which nothing is missing."""
        labels = self.scaled(rows.labels) if rows.regression else rows.labels
        return rows.with_inputs(host_view(X)).changed(labels=labels)


@dataclass(frozen=True)
class Start:
    """An unfolded ``network``, and the matrix ``X`` of its rows with nothing missing.

    Under monotone constraints, ``signs`` has those of each layer's weights.
    """

    network: Network
    X: Matrix
    signs: list[Array]

    def completed(self, rows: Rows, training: Rows) -> Matrix:
        """The matrix of any rows with nothing missing. ``X`` is that of training."""
        if rows.X is training.X:
            return self.X
        return completed(rows.X, self.network.first_rbm, self.network.mean)


@dataclass(frozen=True)
class Unfolding:
    """How RBMs with the settings ``by_layer`` become a network of ``n_outputs``.

    Unless the top RBM ``predicts``, the output starts at random, from the ``seed``.
    ``signs`` has each column's monotone constraint.
    """

    by_layer: Sequence[RBMSettings]
    n_outputs: int
    n_ordinal: int
    target: Target
    signs: Array | None
    seed: int
    predicts: bool
    bias_compensation: bool
    refit_output: bool
    associative: bool

    def start(self, rows: Rows, weighted: Rows, pretrain: Pretrain | None) -> Start:
        """Unfold the RBMs that ``pretrain`` gives; without it, the layers are random.

        ``weighted`` are the rows with class weights, which an RBM adds by itself.
        """
        rng = Generator(self.seed)
        top = self.by_layer[-1]
        output = None
        if not self.predicts:
            # Drawn first, so that one seed gives every baseline the same output layer.
            output = random_layer(top.n_hidden, self.n_outputs, top.init, rng)
        elif self.refit_output:
            require_memory(
                refit_bytes(top.n_hidden, max(self.n_ordinal, 1)),
                f"Refitting the output on {top.n_hidden:,} hidden units",
                "Use fewer, or refit_output=False",
            )
        layers: list[Layer] = []
        scalings: list[RBMScaling] = []
        mean = weighted.statistics.mean
        inputs = X = rows.X
        layout = rows.layout
        by_column = self.signs
        below = None if by_column is None else unit_signs(by_column, layout)
        signs: list[Array] = []
        committee = first = None
        for depth, settings in enumerate(self.by_layer):
            if layers:
                inputs = layer_activations(
                    layers[-1], inputs, scalings[-1], settings.dtype
                )
                rows = rows.with_features(inputs)
                weighted = weighted.with_features(inputs)
            scalings.append(_input_scaling(weighted, settings))
            if pretrain:
                committee = pretrain(depth, rows, by_column)
                layer = hidden_layer(
                    committee,
                    weighted.labelled(),
                    bias_compensation=self.bias_compensation,
                )
            else:
                layer = random_hidden_layer(
                    weighted, settings.n_hidden, settings.init, rng
                )
                layer = scalings[-1].unscale_layer(layer)
            if not layers:
                first = committee.rbms[0] if committee else None
                inputs = X = completed(X, first, mean)
            layers.append(layer)
            if below is not None:
                n_members = len(committee.rbms) if committee else 1
                own = np.tile(hidden_signs(len(layer.bias) // n_members), n_members)
                signs.append(np.outer(below, own))
                layers = with_monotone_weights(layers, signs, layout)
                by_column = below = own
        if output is None:
            assert committee
            fed = weighted.with_inputs(inputs)
            *ordinal, output = self._top_layers(
                committee, layers[-1], fed, scalings[-1], below
            )
            if ordinal:
                inputs = layer_activations(layers[-1], inputs, scalings[-1], top.dtype)
                scalings.append(_input_scaling(weighted.with_features(inputs), top))
                layers += ordinal
                if below is not None:
                    rising = np.ones(len(output.weights))
                    signs.append(np.outer(below, rising))
                    below = rising
        if below is not None:
            signs.append(np.outer(below, output_signs(len(output.bias))))
        layers = with_monotone_weights([*layers, output], signs, layout)
        return Start(Network(layers, scalings, self.associative, first, mean), X, signs)

    def _top_layers(
        self,
        committee: Predictor,
        hidden: Layer,
        rows: Rows,
        scaling: RBMScaling,
        signs: Array | None,
    ) -> Sequence[Layer]:
        """Any ordinal layer, and the output."""
        n_ordinal = 0
        if committee.target_means is not None:
            n_ordinal = min(self.n_ordinal, len(committee.target_means) - 1)
            committee = replace(
                committee, target_means=self.target.scaled(committee.target_means)
            )
        if n_ordinal:
            return ordinal_layers(committee, hidden, rows, scaling, signs, n_ordinal)
        return [
            output_layer(
                committee, hidden, rows, scaling, signs, refit=self.refit_output
            )
        ]


def with_monotone_weights(
    layers: list[Layer], signs: Sequence[Array], layout: Layout | None
) -> list[Layer]:
    """Make the layers' weights keep their ``signs`` exactly, if there are any."""
    return [
        Layer(monotone(layer.weights, own, None if depth else layout), layer.bias)
        for depth, (layer, own) in enumerate(zip(layers, signs, strict=False))
    ] or layers


def _input_scaling(rows: Rows, settings: RBMSettings) -> RBMScaling:
    return choose_scaling(
        rows.statistics, "by_range", centering=settings.centering, standardise=True
    )
