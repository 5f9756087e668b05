"""Fitting a network: pretrain its layers, unfold them, and fine-tune the whole."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import astuple, dataclass, replace
from functools import partial

import numpy as np

from .._checks import Parameters
from .._inference.prediction import network_outputs, over_rows
from .._rbm.monotone import unit_signs
from .._rbm.network import Network
from .._rbm.parameters import Layer
from .._rows.class_weights import weigh_classes
from .._rows.rows import Rows
from .._runtime.deadline import Deadline
from .._runtime.tasks import Observer, Task
from .._training.monitor import History
from .._training.records import RBMSettings, TrainingSet
from .._tuning.auto import DataShape, Defaults
from .._tuning.calibration import balancing_offset, balancing_shift
from .._tuning.committee import CommitteeResult
from .._tuning.linear_score import SUMS_FOR_A_SCORE, LinearScore, affordable_sums
from .._tuning.plans import Fold
from .._tuning.search import side_by_side
from .._tuning.settings import stopping_rule
from .._tuning.splits import split_rows
from .._typing import Array, Matrix
from .fine_tuning import FineTuning, FineTuningSettings
from .penalty_path import (
    FIRST_PRIOR,
    PENALTIES,
    PathChoice,
    path_stages,
    search_path,
    typed_penalty,
)
from .pretraining import Pretraining
from .settings import auto_iterations, fine_tuning_settings, ordinal_units
from .stacking import LayerPlan, LayerResult, stack_settings
from .start import Pretrain, Start, Target, Unfolding, with_monotone_weights

# The most held-out rows of a fold that judge fine-tuning. More would choose no better.
_MOST_JUDGED_ROWS = 20_000


@dataclass(frozen=True)
class NetworkPlan:
    """Unless ``pretrained``, the ``layers`` only lend their sizes to random ones.

    The top two layers of an ``associative`` network stay a classification RBM. The
    ``seeds`` split the rows, and start the random stream. ``signs`` has each column's
    monotone constraint. Where the rows have cross-fitted columns, totals balance on the
    matrix ``as_predicted``.
    """

    defaults: Defaults
    layers: Sequence[LayerPlan]
    given: Parameters
    observer: Observer
    classes: Array | None
    seeds: tuple[int, int]
    deadline: Deadline
    signs: Array | None
    as_predicted: Matrix
    pretrained: bool = True
    bias_compensation: bool = False
    refit_output: bool = False
    associative: bool = False


@dataclass(frozen=True)
class NetworkResult:
    """A regression's ``target_scaling`` is its target's mean, deviation and range."""

    network: Network
    rbms: Sequence[LayerResult]
    settings: FineTuningSettings
    history: History
    had_missing: bool
    target_scaling: tuple[float, ...] | None
    n_ordinal_units: int
    calibrated: bool
    held_out_losses: tuple[float, float] | None


def fit_network(
    plan: NetworkPlan, rows: Rows, validation: Rows | None, task: Task
) -> NetworkResult:
    given = plan.given
    training, validation = split_rows(given, rows, validation, plan.seeds[0])
    weighted, validation = _weighed(plan, training, validation)
    unlabelled = rows.unlabelled()
    training = training.joined(unlabelled)
    by_layer = stack_settings(plan.layers, training)
    unfolding = _unfolding(plan, by_layer, rows)
    target = unfolding.target
    shape = DataShape.of(
        plan.defaults, rows.statistics, max(unfolding.n_outputs, 2), len(unlabelled)
    )
    shape = replace(shape, n_rows=len(weighted))
    validates = validation is not None
    settings = fine_tuning_settings(
        given, shape, by_layer[0].dtype, len(by_layer), validates=validates
    )
    calibrates = given.flag("calibrate", True)
    monitor = replace(stopping_rule(given), deadline=plan.deadline)
    free = _free_penalties(given, settings)

    task.begin_fit(len(by_layer) * plan.pretrained + 1)
    keeps_fold_models = bool(free) and settings.max_iter > 0 and not validates
    # Fine-tuning needs about as long as the RBMs.
    pretraining = Pretraining(
        plan.layers,
        plan.deadline.share(1 / 2),
        task,
        keeps_fold_models,
        plan.as_predicted,
    )
    start = unfolding.start(
        training, weighted.joined(unlabelled), pretraining if plan.pretrained else None
    )
    data = _tuning_rows(plan, start, target, rows, weighted, validation)
    if affordable_sums(data, plan.deadline) < SUMS_FOR_A_SCORE:
        settings = replace(settings, max_iter=0)
    score = _linear_score(plan, settings, data)
    data = score.added_to(data) if score else data
    tuning = FineTuning(settings, start, data, plan.seeds[1])

    def twins() -> list[FineTuning]:
        """The networks that held-out rows judge."""
        if validates:
            return [FineTuning(settings, start, data, plan.seeds[1])]
        folds = pretraining.folds(training, plan.seeds[0])
        jobs = [partial(_on_fold, plan, unfolding, settings, score, *f) for f in folds]
        return side_by_side(jobs, data.labelled.X)

    first = FIRST_PRIOR * _noise(tuning, data) / shape.n_distinct
    trust = 0.0 if validates else _trust(pretraining, unfolding)
    choice = _choose_stages(
        plan, settings, shape, first, twins, target, trust, validates=validates
    )

    def finish(layers: list[Layer]) -> NetworkResult:
        layers = with_monotone_weights(layers, start.signs, rows.layout)
        output = layers[-1]
        if calibrates:
            labelled, _ = _weighed(
                plan, rows.labelled().for_totals(plan.as_predicted), None
            )
            X = start.completed(labelled, rows)
            output = _balanced(
                replace(start.network, layers=layers), labelled, X, target
            )
        history = deepcopy(monitor.history)
        history.losses += choice.declined
        before = history.initial_losses[1]
        return NetworkResult(
            replace(start.network, layers=[*layers[:-1], target.unscaled(output)]),
            pretraining.results,
            choice.settings,
            history,
            rows.statistics.n_missing > 0,
            astuple(target) if rows.regression else None,
            len(output.weights) if len(layers) > len(by_layer) + 1 else 0,
            calibrates,
            choice.losses if before is None else (before, history.best_loss),
        )

    n_iterations = choice.settings.max_iter
    with (
        task.running("fine-tuning", n_iterations) as run,
        monitor.reporting(run, n_iterations, plan.observer, finish),
    ):
        return finish(tuning.run(choice.stages, monitor))


def _choose_stages(
    plan: NetworkPlan,
    settings: FineTuningSettings,
    shape: DataShape,
    first_penalty: float,
    twins: Callable[[], list[FineTuning]],
    target: Target,
    trust: float,
    *,
    validates: bool,
) -> PathChoice:
    """Resolve the penalties of fine-tuning, by the ``twins`` where they are "auto"."""
    free = _free_penalties(plan.given, settings)
    n_usual = auto_iterations(settings.solver, shape, settings.batch_size)
    stages = path_stages(settings, free, first_penalty, n_usual)
    chooses = bool(free and settings.max_iter) and not typed_penalty(settings)
    if validates and not chooses:
        # Validation rows would end a run within its first stage.
        return PathChoice([replace(stages[-1], max_iter=settings.max_iter)])
    if not (free and settings.max_iter):
        return PathChoice(stages)
    found = search_path(
        stages,
        target,
        twins(),
        trust,
        chooses=chooses,
        deadline=plan.deadline,
        title=plan.observer.title,
    )
    if validates:
        return PathChoice([replace(found.settings, max_iter=settings.max_iter)])
    return found


def _weighed(
    plan: NetworkPlan, rows: Rows, held_out: Rows | None
) -> tuple[Rows, Rows | None]:
    return weigh_classes(plan.given.get("class_weight"), plan.classes, rows, held_out)


def _unfolding(
    plan: NetworkPlan, by_layer: Sequence[RBMSettings], rows: Rows
) -> Unfolding:
    if not all(settings.units.binary_hidden for settings in by_layer):
        raise ValueError(
            "A network's hidden units are logistic, so rbm cannot have "
            "gaussian='hidden'."
        )
    predicts = (
        plan.pretrained
        and by_layer[-1].n_classes > 0
        and (plan.refit_output or not rows.regression)
    )
    return Unfolding(
        by_layer,
        n_outputs=1 if plan.classes is None else len(plan.classes),
        n_ordinal=ordinal_units(plan.given, predicts=predicts)
        if rows.regression
        else 0,
        target=Target.of(rows),
        signs=plan.signs,
        seed=plan.seeds[1],
        predicts=predicts,
        bias_compensation=plan.bias_compensation,
        refit_output=plan.refit_output,
        associative=plan.associative,
    )


def _free_penalties(given: Parameters, settings: FineTuningSettings) -> frozenset[str]:
    names = ["weight_decay"] if settings.freeze_hidden else PENALTIES
    return frozenset(filter(given.is_auto, names))


def _tuning_rows(
    plan: NetworkPlan,
    start: Start,
    target: Target,
    like: Rows,
    rows: Rows,
    held_out: Rows | None,
) -> TrainingSet:
    """The rows to fine-tune this ``start`` on. It had the matrix of ``like``."""
    if held_out is not None:
        held_out = target.prepared(held_out, start.completed(held_out, like))
    rows = target.prepared(rows, start.X)
    signs = None if plan.signs is None else unit_signs(plan.signs, rows.layout)
    return TrainingSet(rows, rows[:0], held_out, rows.statistics, 0, None, signs)


def _linear_score(
    plan: NetworkPlan, settings: FineTuningSettings, data: TrainingSet
) -> LinearScore | None:
    if not (settings.linear_score and settings.max_iter):
        return None
    return LinearScore.of_rows(data, settings.dtype, plan.seeds[0])


def _on_fold(
    plan: NetworkPlan,
    unfolding: Unfolding,
    settings: FineTuningSettings,
    score: LinearScore | None,
    fold: Fold,
    pretrain: Pretrain,
) -> FineTuning:
    """A network like the real one, which has not seen the fold's held-out rows."""
    judged = fold.held_out.at_most(_MOST_JUDGED_ROWS)
    weighted, held_out = _weighed(plan, fold.kept.labelled(), judged)
    start = unfolding.start(
        fold.kept,
        weighted.joined(fold.kept.unlabelled()),
        pretrain if plan.pretrained else None,
    )
    data = _tuning_rows(plan, start, unfolding.target, fold.kept, weighted, held_out)
    data = score.added_to(data, fold.is_kept) if score else data
    return FineTuning(settings, start, data, plan.seeds[1])


def _noise(tuning: FineTuning, data: TrainingSet) -> float:
    """What turns a penalty on a log loss into one on the network's loss.

    A squared error is a log loss times the noise's variance. The start's error stands
    for that, or any linear score's if it is less.
    """
    rows = data.labelled
    if not rows.regression:
        return 1.0
    variance = min(2 * tuning.unfolded_loss, 1.0)
    if rows.scores is None:
        return variance
    errors = np.square(rows.scores[:, 0] - rows.labels)
    return min(variance, float(np.average(errors, weights=rows.weights)))


def _trust(pretraining: Pretraining, unfolding: Unfolding) -> float:
    """From 1 for a start that was trained to predict, to 0 for any other."""
    if not unfolding.predicts:
        return 0.0
    alphas = [settings.objective.alpha for settings in unfolding.by_layer]
    for depth, result in enumerate(pretraining.results):
        if isinstance(result, CommitteeResult):
            alphas[depth] = result.cv_results["params"][result.best_index]["alpha"]
    return 1 - math.sqrt(max(alphas))


def _balanced(network: Network, rows: Rows, X: Matrix, target: Target) -> Layer:
    """The output layer, with biases under which the predicted totals balance."""
    output = network.layers[-1]
    rows = target.prepared(rows, X)

    def outputs(inputs: Matrix) -> Array:
        return network_outputs(network, inputs, lambda found: found)

    if rows.regression:
        limits = target.scaled(np.array([target.low, target.high]))
        shift = balancing_offset(over_rows(outputs, rows)[:, 0], rows, *limits)
        return Layer(output.weights, output.bias + shift)
    return Layer(
        output.weights, output.bias + balancing_shift(outputs, rows, len(output.bias))
    )
