"""Greedy pretraining: each RBM learns from the activations of the layer below."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from .._kernels.noise import Noise
from .._models.coding import Coding
from .._models.parameters import Layer
from .._training.column_coding import choose_coding
from .._training.columns import column_statistics
from .._training.holes import fill_holes
from .._training.memory import require_memory
from .._training.rbm_records import RBMSettings
from .._training.rows import Rows
from .._training.stacking import layer_activations
from .._training.starts import random_hidden_layer, random_layer
from .._training.unfolding import hidden_layer, output_layer, refit_bytes
from .._typing import Array, Matrix
from .auto import DataShape
from .base_rbm import BaseRBM
from .callbacks import Task
from .fitting import fit_inner
from .input_checks import output_dtype
from .rbm_settings import rbm_settings
from .templates import unfrozen


@dataclass(frozen=True)
class Recipe:
    """Unless ``pretrained``, the RBMs only lend their sizes to random layers."""

    pretrained: bool = True
    bias_compensation: bool = False
    refit_output: bool = False
    freeze_hidden: bool = False


@dataclass(frozen=True)
class Start:
    """The folded layers, each hidden one's coding, and X with its holes filled."""

    layers: list[Layer]
    codings: list[Coding]
    X: Matrix
    column_means: Array


def without_holes(X: Matrix, rbm: BaseRBM | None, column_means: Array) -> Matrix:
    """A network's first RBM infers the holes; a random start knows only the means."""
    if rbm is not None:
        return rbm._without_holes(X)
    return fill_holes(
        X, lambda rows: np.zeros_like(rows) + column_means, output_dtype(X), 1
    )


def stack_settings(rbms: Sequence[Any], shape: DataShape) -> list[RBMSettings]:
    """Each layer's settings, so that a bad one is found before any training."""
    by_layer = []
    for rbm in rbms:
        size = rbm._n_hidden if isinstance(rbm, FrozenEstimator) else None
        n_classes = shape.n_classes if hasattr(unfrozen(rbm), "alpha") else 0
        own_shape = replace(shape, n_classes=n_classes)
        by_layer.append(rbm_settings(unfrozen(rbm), own_shape, shape.n_rows, size))
        shape = replace(shape, n_features=by_layer[-1].n_hidden, has_holes=False)
    return by_layer


def start_network(
    task: Task,
    recipe: Recipe,
    rbms: Sequence[Any],
    by_layer: Sequence[RBMSettings],
    training: Rows,
    rows: Rows,
    y: Any,
    n_classes: int,
    noise: Noise,
) -> Start:
    """Fit the RBMs, and turn them into the layers from which fine-tuning starts.

    ``rows`` are the ``training`` rows with class weights, which an RBM adds by itself.
    Held-out rows stay in X, at zero weight, so that it is not copied.
    """
    sample_weight = np.zeros(rows.X.shape[0])
    sample_weight[training.index] = training.weights
    top, output = by_layer[-1], None
    if recipe.pretrained and top.n_classes and recipe.refit_output:
        require_memory(
            refit_bytes(top.n_hidden),
            f"Refitting the output on {top.n_hidden:,} hidden units",
            "Use fewer, or refit_output=False",
        )
    if not (recipe.pretrained and top.n_classes):
        # Drawn first, so that one seed gives every baseline the same output layer.
        output = random_layer(top.n_hidden, n_classes, top.init, noise)
    layers: list[Layer] = []
    codings: list[Coding] = []
    for rbm, settings in zip(rbms, by_layer, strict=True):
        statistics = column_statistics(rows)
        coding = choose_coding(
            statistics, "by_range", centering=settings.centering, standardise=True
        )
        fitted = None
        if recipe.pretrained:
            fitted = fit_inner(task, rbm, rows.X, y, sample_weight)
            layer = hidden_layer(
                fitted._folded(),
                rows.labelled(),
                bias_compensation=recipe.bias_compensation,
            )
        else:
            shape = rows.X.shape[1], settings.n_hidden
            layer = coding.fold_layer(random_hidden_layer(*shape, settings.init, noise))
        if not layers:
            means = statistics.mean
            X = without_holes(rows.X, fitted, means)
            rows = rows.with_inputs(X)
        layers.append(layer)
        codings.append(coding)
        if len(layers) < len(rbms):
            dtype = by_layer[len(layers)].dtype
            rows = rows.with_inputs(layer_activations(layer, rows.X, coding, dtype))
    if output is None:
        folded = unfrozen(rbms[-1])._folded()
        output = output_layer(folded, layer, rows, coding, refit=recipe.refit_output)
    return Start([*layers, output], codings, X, means)
