"""Fitting a network: pretrain its layers, unfold them, and fine-tune the whole."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.optimize import brentq

from .._checks import Parameters
from .._data.labels import weigh_classes
from .._data.rows import Rows
from .._data.statistics import column_statistics
from .._data.unit_choice import choose_scaling
from .._devices import host_view
from .._inference.network import (
    completed,
    layer_activations,
    network_outputs,
    over_rows,
)
from .._kernels.elementary import log_softmax
from .._kernels.random import Generator
from .._models.fitted import FittedNetwork
from .._models.layout import Layout
from .._models.monotone import hidden_signs, monotone, output_signs, unit_signs
from .._models.parameters import Layer
from .._models.scaling import RBMScaling
from .._runtime.deadline import Deadline
from .._runtime.memory import require_memory
from .._runtime.tasks import Observer, Task
from .._typing import Array, Matrix
from .auto import DataShape, Defaults
from .calibration import balancing_shift, mean_log_probabilities
from .fine_tuning import FineTuningSettings, fine_tune
from .monitor import History
from .records import RBMSettings
from .settings import anchor, fine_tuning_settings, ordinal_units, stopping_rule
from .splits import split_rows
from .stacking import LayerPlan, LayerResult, fit_layer, plan_of, stack_settings
from .starts import random_hidden_layer, random_layer
from .unfolding import hidden_layer, ordinal_layers, output_layer, refit_bytes

# The weight of the true targets against the anchor, over the root of the rows. The
# noise that fine-tuning then fits is about the same on small and on large tables.
_TRUST_IN_ROWS = 0.5


@dataclass(frozen=True)
class NetworkPlan:
    """Unless ``pretrained``, the ``layers`` only lend their sizes to random ones.

    The top two layers of an ``associative`` network stay a classification RBM. The
    ``seeds`` split the rows, and start the random stream. ``signs`` has each column's
    monotone constraint.
    """

    task: Defaults
    layers: Sequence[LayerPlan]
    given: Parameters
    observer: Observer
    classes: Array | None
    seeds: tuple[int, int]
    deadline: Deadline
    signs: Array | None
    pretrained: bool = True
    bias_compensation: bool = False
    refit_output: bool = False
    associative: bool = False


@dataclass(frozen=True)
class NetworkResult:
    """A regression's ``target_scaling`` is its target's mean, deviation and range."""

    network: FittedNetwork
    rbms: Sequence[LayerResult]
    settings: FineTuningSettings
    history: History
    had_missing: bool
    target_scaling: tuple[float, ...] | None
    n_ordinal_units: int
    calibrated: bool


def fit_network(
    plan: NetworkPlan, rows: Rows, validation: Rows | None, task: Task
) -> NetworkResult:
    given = plan.given
    supervised = plan.pretrained and all(
        plan_of(layer).has_labels for layer in plan.layers
    )
    faithful = plan.refit_output or plan.associative
    validates = validation is not None or given.flag("early_stopping", False)
    pull = anchor(given, trusted=supervised and faithful and not validates)
    training, validation = split_rows(
        given, rows, validation, plan.seeds[0], auto_holds_out=not pull
    )
    weighted, validation = weigh_classes(
        given.get("class_weight"), plan.classes, training, validation
    )
    unlabelled = rows.unlabelled()
    by_layer = stack_settings(plan.layers, training.joined(unlabelled))
    if not all(settings.units.binary_hidden for settings in by_layer):
        raise ValueError(
            "A network's hidden units are logistic, so rbm cannot have "
            "gaussian='hidden'."
        )
    n_outputs = 1 if plan.classes is None else len(plan.classes)
    predicts = (
        plan.pretrained
        and by_layer[-1].n_classes > 0
        and (plan.refit_output or not rows.regression)
    )
    n_ordinal = ordinal_units(given, predicts=predicts) if rows.regression else 0
    shape = DataShape.of(plan.task, rows.statistics, max(n_outputs, 2), len(unlabelled))
    settings = fine_tuning_settings(
        given,
        replace(shape, n_rows=len(weighted)),
        by_layer[0].dtype,
        anchor=pull,
        classifies=predicts,
        follows=bool(n_ordinal) or not rows.regression,
        depth=len(by_layer),
        is_rbm=plan.associative and len(by_layer) == 1,
    )
    calibrates = given.flag("calibrate", faithful)
    monitor = replace(stopping_rule(given), deadline=plan.deadline)
    rng = Generator(plan.seeds[1])
    target = _Target.of(rows)

    task.begin_fit(len(by_layer) * plan.pretrained + 1)
    # Drawn first, so that one seed gives every baseline the same output layer.
    top = by_layer[-1]
    output = None if predicts else random_layer(top.n_hidden, n_outputs, top.init, rng)
    both = training.joined(unlabelled), weighted.joined(unlabelled)
    start, X, rbms, signs = _unfolded(
        plan, by_layer, *both, output, n_ordinal, target, rng, task
    )

    def complete(some: Rows) -> Matrix:
        return X if some.X is rows.X else completed(some.X, start.first_rbm, start.mean)

    if validation is not None:
        validation = target.prepared(validation, complete(validation))

    tuned_on = target.prepared(weighted, X)
    if settings.anchor and predicts and not plan.associative:
        tuned_on = _towards_the_rbm(tuned_on, start, rbms, target, settings.anchor)

    def finish(layers: list[Layer]) -> NetworkResult:
        layers = _monotone(layers, signs, rows.layout)
        output = layers[-1]
        if calibrates:
            labelled, _ = weigh_classes(
                given.get("class_weight"),
                plan.classes,
                rows.labelled().for_totals(),
                None,
            )
            output = _balanced(
                replace(start, layers=layers), labelled, complete(labelled), target
            )
        network = replace(start, layers=[*layers[:-1], target.unscaled(output)])
        had_missing = rows.statistics.n_missing > 0
        scaling = astuple(target) if rows.regression else None
        return NetworkResult(
            network,
            rbms,
            settings,
            deepcopy(monitor.history),
            had_missing,
            scaling,
            len(output.weights) if len(layers) > len(by_layer) + 1 else 0,
            calibrates,
        )

    with (
        task.running("fine-tuning", settings.max_iter) as run,
        monitor.reporting(run, settings.max_iter, plan.observer, finish),
    ):
        return finish(
            fine_tune(settings, start, tuned_on, validation, monitor, rng, signs)
        )


def _towards_the_rbm(
    rows: Rows,
    start: FittedNetwork,
    rbms: Sequence[LayerResult],
    target: "_Target",
    anchor: float,
) -> Rows:
    """Blend the rows' targets with the top RBM's predictions.

    The RBM has stopped where held-out rows said so, and fine-tuning has none to ask.
    With the default ``anchor`` the truth has a share of 5% on 1,000 rows, and of 25% on
    40,000.
    """
    top = rbms[-1].committee

    def predictions(X: Matrix) -> Array:
        for depth in range(len(rbms) - 1):
            X = layer_activations(start.layers[depth], X, start.scalings[depth], float)
        found = np.exp(log_softmax(mean_log_probabilities(top.members, X)))
        return found if top.knots is None else found @ target.scaled(top.knots)

    share = anchor / (anchor + _TRUST_IN_ROWS * math.sqrt(len(rows)))
    blend = over_rows(predictions, rows)
    blend *= share
    if rows.regression:
        blend += (1 - share) * rows.labels
    else:
        blend[np.arange(len(rows)), rows.labels] += 1 - share
    return rows.changed(labels=blend)


def _balanced(
    network: FittedNetwork, rows: Rows, X: Matrix, target: "_Target"
) -> Layer:
    """The output layer, with biases under which the predicted totals balance."""
    output = network.layers[-1]
    rows = target.prepared(rows, X)

    def outputs(inputs: Matrix) -> Array:
        return network_outputs(network, inputs, lambda found: found)

    if rows.regression:
        found = over_rows(outputs, rows)[:, 0]
        low, high = target.scaled(np.array([target.low, target.high]))

        # SciPy keeps this function in a reference cycle, so it must not hold the rows.
        weights = rows.weights
        targets = rows.labels

        def excess(shift: float) -> float:
            return float(weights @ (np.clip(found + shift, low, high) - targets))

        ends = low - found.max() - 1, high - found.min() + 1
        shift = brentq(excess, *ends) if excess(ends[0]) < 0 < excess(ends[1]) else 0.0
        return Layer(output.weights, output.bias + shift)
    return Layer(
        output.weights, output.bias + balancing_shift(outputs, rows, len(output.bias))
    )


@dataclass(frozen=True)
class _Target:
    """A regression trains on its standardised target. Classes stay as they are."""

    mean: float = 0
    deviation: float = 1
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def of(cls, rows: Rows) -> "_Target":
        if not rows.regression:
            return cls()
        found = column_statistics([(rows.labels[:, None], rows.weights)])
        extremes = float(found.minimum[0]), float(found.maximum[0])
        return cls(float(found.mean[0]), math.sqrt(found.variance[0]), *extremes)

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


def _unfolded(
    plan: NetworkPlan,
    by_layer: Sequence[RBMSettings],
    rows: Rows,
    weighted: Rows,
    output: Layer | None,
    n_ordinal: int,
    target: _Target,
    rng: Generator,
    task: Task,
) -> tuple[FittedNetwork, Matrix, list[LayerResult], list[Array]]:
    """The start of fine-tuning, X with nothing missing, the RBMs, and any signs.

    Those are of each layer's weights, under monotone constraints.
    ``weighted`` are the rows with class weights, which an RBM adds by itself.
    """
    if output is None and plan.refit_output:
        require_memory(
            refit_bytes(by_layer[-1].n_hidden, max(n_ordinal, 1)),
            f"Refitting the output on {by_layer[-1].n_hidden:,} hidden units",
            "Use fewer, or refit_output=False",
        )
    layers: list[Layer] = []
    scalings: list[RBMScaling] = []
    rbms: list[LayerResult] = []
    mean = weighted.statistics.mean
    inputs = X = rows.X
    layout = rows.layout
    by_column = plan.signs
    below = None if by_column is None else unit_signs(by_column, layout)
    signs: list[Array] = []
    # Unfolding takes a few passes over the rows, and fine-tuning gains the least.
    pretraining = plan.deadline.share(2 / 3)
    for layer_plan, settings in zip(plan.layers, by_layer, strict=True):
        if layers:
            inputs = layer_activations(layers[-1], inputs, scalings[-1], settings.dtype)
            rows = rows.with_features(inputs)
            weighted = weighted.with_features(inputs)
        scalings.append(_input_scaling(weighted, settings))
        if plan.pretrained:
            deadline = pretraining.share(1 / (len(by_layer) - len(layers)))
            layer_plan = layer_plan.limited(deadline, by_column)
            rbms.append(fit_layer(layer_plan, rows, task))
            layer = hidden_layer(
                rbms[-1].committee,
                weighted.labelled(),
                bias_compensation=plan.bias_compensation,
            )
        else:
            layer = random_hidden_layer(weighted, settings.n_hidden, settings.init, rng)
            layer = scalings[-1].unscale_layer(layer)
        if not layers:
            first = rbms[0].committee.members[0] if rbms else None
            inputs = X = completed(X, first, mean)
        layers.append(layer)
        if below is not None:
            n_members = len(rbms[-1].committee.members) if rbms else 1
            own = np.tile(hidden_signs(len(layer.bias) // n_members), n_members)
            signs.append(np.outer(below, own))
            layers = _monotone(layers, signs, layout)
            by_column = below = own
    if output is None:
        top = rbms[-1].committee
        if top.knots is not None:
            n_ordinal = min(n_ordinal, len(top.knots) - 1)
            top = replace(top, knots=target.scaled(top.knots))
        fed = top, layers[-1], weighted.with_inputs(inputs), scalings[-1], below
        if n_ordinal:
            ordinal, output = ordinal_layers(*fed, n_ordinal)
            inputs = layer_activations(layers[-1], inputs, scalings[-1], settings.dtype)
            scalings.append(_input_scaling(weighted.with_features(inputs), settings))
            layers.append(ordinal)
            if below is not None:
                signs.append(np.outer(below, np.ones(n_ordinal)))
                below = np.ones(n_ordinal)
        else:
            output = output_layer(*fed, refit=plan.refit_output)
    if below is not None:
        signs.append(np.outer(below, output_signs(len(output.bias))))
    layers = _monotone([*layers, output], signs, layout)
    return (
        FittedNetwork(layers, scalings, plan.associative, first, mean),
        X,
        rbms,
        signs,
    )


def _monotone(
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
