"""Greedy pretraining: each RBM learns from the activations of the layer below."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._kernels.noise import Noise
from .._models.coding import Coding
from .._models.parameters import Layer
from .._training.columns import choose_coding, column_statistics
from .._training.rbm_records import RBMSettings
from .._training.rows import Rows
from .._training.stacking import layer_activations
from .._training.starts import random_hidden_layer, random_layer
from .._training.unfolding import hidden_layer, output_layer
from .._typing import Array
from .auto import DataShape
from .rbm_settings import rbm_settings
from .templates import unfrozen


@dataclass(frozen=True)
class Recipe:
    """Unless ``pretrained``, the RBMs only lend their sizes to random layers."""

    pretrained: bool = True
    bias_compensation: bool = False
    refit_output: bool = False
    freeze_hidden: bool = False


def stack_settings(rbms: Sequence[Any], shape: DataShape) -> list[RBMSettings]:
    """Each layer's settings, so that a bad one is found before any training."""
    by_layer = []
    for rbm in rbms:
        size = len(rbm.components_) if isinstance(rbm, FrozenEstimator) else None
        n_classes = shape.n_classes if hasattr(unfrozen(rbm), "alpha") else 0
        own_shape = replace(shape, n_classes=n_classes)
        by_layer.append(rbm_settings(unfrozen(rbm), own_shape, shape.n_rows, size))
        shape = replace(shape, n_features=by_layer[-1].n_hidden)
    return by_layer


def start_network(
    recipe: Recipe,
    rbms: Sequence[Any],
    by_layer: Sequence[RBMSettings],
    training: Rows,
    rows: Rows,
    y: Array,
    n_classes: int,
    noise: Noise,
) -> tuple[list[Layer], list[Coding]]:
    """Fit the RBMs, and give the folded layers and each hidden one's coding.

    ``rows`` are the ``training`` rows with class weights, which an RBM adds by itself.
    Held-out rows stay in X, at zero weight, so that it is not copied.
    """
    sample_weight = np.zeros(len(y))
    sample_weight[training.index] = training.weights
    top, output = by_layer[-1], None
    if not (recipe.pretrained and top.n_classes):
        # Drawn first, so that one seed gives every baseline the same output layer.
        output = random_layer(top.n_hidden, n_classes, top.init, noise)
    layers: list[Layer] = []
    codings: list[Coding] = []
    for rbm, settings in zip(rbms, by_layer, strict=True):
        if layers:
            X = layer_activations(layers[-1], rows.X, codings[-1], settings.dtype)
            rows = rows.with_inputs(X)
        coding = choose_coding(
            column_statistics(rows),
            "auto",
            centering=settings.centering,
            standardise=True,
        )
        if recipe.pretrained:
            # A FrozenEstimator ignores this call.
            folded = unfrozen(rbm.fit(rows.X, y, sample_weight))._folded()
            layer = hidden_layer(
                folded, rows, bias_compensation=recipe.bias_compensation
            )
        else:
            shape = rows.X.shape[1], settings.n_hidden
            layer = coding.fold_layer(random_hidden_layer(*shape, settings.init, noise))
        layers.append(layer)
        codings.append(coding)
    if output is None:
        output = output_layer(folded, layer, rows, coding, refit=recipe.refit_output)
    return [*layers, output], codings
