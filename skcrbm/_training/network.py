"""Fitting a network: pretrain its layers, unfold them, and fine-tune the whole."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from .._checks import Parameters
from .._data.labels import weigh_classes
from .._data.rows import Rows
from .._data.statistics import column_statistics
from .._data.unit_choice import choose_scaling
from .._devices import host_view
from .._inference.network import completed, layer_activations
from .._kernels.random import Generator
from .._models.fitted import FittedNetwork
from .._models.parameters import Layer
from .._models.scaling import RBMScaling
from .._runtime.memory import require_memory
from .._runtime.tasks import Observer, Task
from .._typing import Array, Matrix
from .auto import DataShape, Defaults
from .fine_tuning import FineTuningSettings, fine_tune
from .monitor import History
from .records import RBMPlan, RBMSettings
from .search import SearchPlan
from .settings import fine_tuning_settings, stopping_rule
from .splits import split_rows
from .stacking import LayerPlan, LayerResult, fit_layer, stack_settings
from .starts import random_hidden_layer, random_layer
from .unfolding import hidden_layer, output_layer, refit_bytes


@dataclass(frozen=True)
class NetworkPlan:
    """Unless ``pretrained``, the ``layers`` only lend their sizes to random ones.

    The top two layers of an ``associative`` network stay a classification RBM. The
    ``seeds`` split the rows, and start the random stream.
    """

    task: Defaults
    layers: Sequence[LayerPlan]
    given: Parameters
    observer: Observer
    classes: Array | None
    seeds: tuple[int, int]
    pretrained: bool = True
    bias_compensation: bool = False
    refit_output: bool = False
    associative: bool = False


@dataclass(frozen=True)
class NetworkResult:
    """A regression's ``target_scaling`` is the mean and deviation of its target."""

    network: FittedNetwork
    rbms: Sequence[LayerResult]
    settings: FineTuningSettings
    history: History
    had_missing: bool
    target_scaling: tuple[float, float] | None


def fit_network(
    plan: NetworkPlan, rows: Rows, validation: Rows | None, task: Task
) -> NetworkResult:
    given = plan.given
    polishing = _polishing(plan, stack_settings(plan.layers, rows))
    training, validation = split_rows(
        given, rows, validation, plan.seeds[0], auto_holds_out=polishing is None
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
    shape = DataShape.of(plan.task, rows.statistics, max(n_outputs, 2), len(unlabelled))
    settings = fine_tuning_settings(
        given,
        replace(shape, n_rows=len(weighted)),
        by_layer[0].dtype,
        polishing=None if validation else polishing,
        classifies=predicts,
        depth=len(by_layer),
    )
    monitor = stopping_rule(given)
    rng = Generator(plan.seeds[1])
    target = _Target.of(rows)

    task.begin_fit(len(by_layer) * plan.pretrained + 1)
    # Drawn first, so that one seed gives every baseline the same output layer.
    top = by_layer[-1]
    output = None if predicts else random_layer(top.n_hidden, n_outputs, top.init, rng)
    both = training.joined(unlabelled), weighted.joined(unlabelled)
    start, X, rbms = _unfolded(plan, by_layer, *both, output, target, rng, task)
    if (
        given.is_auto("max_iter")
        and settings.max_iter == polishing != 0
        and rbms[-1].settings.n_epochs < top.n_epochs
    ):
        settings = replace(settings, max_iter=1)
    if validation is not None:
        own = validation.X is rows.X
        validation = target.prepared(
            validation,
            X if own else completed(validation.X, start.first_rbm, start.mean),
        )

    def finish(layers: list[Layer]) -> NetworkResult:
        network = replace(start, layers=[*layers[:-1], target.unscaled(layers[-1])])
        had_missing = rows.statistics.n_missing > 0
        scaling = (target.mean, target.deviation) if rows.regression else None
        return NetworkResult(
            network, rbms, settings, deepcopy(monitor.history), had_missing, scaling
        )

    with (
        task.running("fine-tuning", settings.max_iter) as run,
        monitor.reporting(run, settings.max_iter, plan.observer, finish),
    ):
        return finish(
            fine_tune(
                settings, start, target.prepared(weighted, X), validation, monitor, rng
            )
        )


def _polishing(plan: NetworkPlan, by_layer: Sequence[RBMSettings]) -> int | None:
    top = plan.layers[-1]
    if plan.associative:
        return 0 if len(by_layer) == 1 else None
    if not (
        plan.pretrained
        and plan.refit_output
        and len(by_layer) == 1
        and plan.classes is not None
    ):
        return None
    if isinstance(top, SearchPlan):
        return 0
    converged = (
        isinstance(top, RBMPlan) and top.has_labels and top.given.is_auto("max_iter")
    )
    return (
        2
        if converged
        and by_layer[-1].solver == "adam"
        and by_layer[-1].objective.alpha == 0
        else None
    )


@dataclass(frozen=True)
class _Target:
    """A regression trains on its standardised target. Classes stay as they are."""

    mean: float = 0
    deviation: float = 1

    @classmethod
    def of(cls, rows: Rows) -> "_Target":
        if not rows.regression:
            return cls()
        found = column_statistics([(rows.labels[:, None], rows.weights)])
        return cls(float(found.mean[0]), math.sqrt(found.variance[0]))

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
    target: _Target,
    rng: Generator,
    task: Task,
) -> tuple[FittedNetwork, Matrix, list[LayerResult]]:
    """The start of fine-tuning, X with nothing missing, and the trained RBMs.

    ``weighted`` are the rows with class weights, which an RBM adds by itself.
    """
    if output is None and plan.refit_output:
        require_memory(
            refit_bytes(by_layer[-1].n_hidden),
            f"Refitting the output on {by_layer[-1].n_hidden:,} hidden units",
            "Use fewer, or refit_output=False",
        )
    layers: list[Layer] = []
    scalings: list[RBMScaling] = []
    rbms: list[LayerResult] = []
    mean = weighted.statistics.mean
    inputs = X = rows.X
    for layer_plan, settings in zip(plan.layers, by_layer, strict=True):
        if layers:
            inputs = layer_activations(layers[-1], inputs, scalings[-1], settings.dtype)
            rows = rows.with_features(inputs)
            weighted = weighted.with_features(inputs)
        scalings.append(
            choose_scaling(
                weighted.statistics,
                "by_range",
                centering=settings.centering,
                standardise=True,
            )
        )
        if plan.pretrained:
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
    if output is None:
        top = rbms[-1].committee
        if top.knots is not None:
            top = replace(top, knots=target.scaled(top.knots))
        fed = weighted.with_inputs(inputs)
        output = output_layer(
            top, layers[-1], fed, scalings[-1], refit=plan.refit_output
        )
    return (
        FittedNetwork([*layers, output], scalings, plan.associative, first, mean),
        X,
        rbms,
    )
