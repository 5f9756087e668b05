"""Greedy pretraining: each layer learns from the activations of the one below."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .._inference.by_row import inputs_above
from .._rbm.predictor import Predictor
from .._rows.rows import Rows
from .._runtime.deadline import Deadline
from .._runtime.tasks import Task
from .._training.records import Checkpoint, RBMSettings
from .._tuning.auto import DataShape
from .._tuning.committee import CommitteePlan, CommitteeResult, fit_committee, fold_plan
from .._tuning.fit_rbm import fit_inner_rbm
from .._tuning.plans import RBMPlan, RBMResult
from .._tuning.settings import rbm_settings
from .._tuning.single_run import callback_data, n_labels
from .._typing import Array, Matrix


@dataclass(frozen=True)
class Frozen:
    """A layer that is trained already, by this ``plan``. It is its own result.

    Of a search, ``checkpoint`` is that of the first member. The ``estimator`` is only
    handed back.
    """

    plan: RBMPlan
    committee: Predictor
    checkpoint: Checkpoint
    estimator: Any

    def limited(
        self, deadline: Deadline, signs: Array | None, as_predicted: Matrix = None
    ) -> "Frozen":
        if signs is not None and not np.array_equal(signs, np.asarray(self.plan.signs)):
            raise ValueError(
                "A frozen rbm must have been fitted with this monotonic_cst."
            )
        return self


LayerPlan: TypeAlias = RBMPlan | CommitteePlan | Frozen
LayerResult: TypeAlias = RBMResult | CommitteeResult | Frozen


def fit_stack(layers: Sequence[LayerPlan], rows: Rows, task: Task) -> list[LayerResult]:
    """Train plain RBMs, each on the hidden means of the one below."""
    by_layer = stack_settings(layers, rows)
    task.begin_fit(len(layers))
    results = [fit_layer(layers[0], rows, task)]
    for layer, settings in zip(layers[1:], by_layer[1:], strict=True):
        below = results[-1].committee.rbms[0]
        rows = rows.with_features(inputs_above(below, rows.X, settings.dtype))
        results.append(fit_layer(layer, rows, task))
    return results


def fit_layer(layer: LayerPlan, rows: Rows, task: Task) -> LayerResult:
    """Fit one layer, as a subtask."""
    subtask = task.subtask("pretraining")
    if isinstance(layer, Frozen):
        subtask.begin().end()
        return layer
    if isinstance(layer, RBMPlan):
        return fit_inner_rbm(replace(layer, is_layer=True), rows, subtask)
    return subtask.delegate(
        layer.observer,
        layer.parameters,
        lambda: callback_data(rows),
        lambda inner: fit_committee(layer, rows, inner),
    )


def plan_of(layer: LayerPlan) -> RBMPlan:
    if isinstance(layer, CommitteePlan):
        return layer.member
    return layer.plan if isinstance(layer, Frozen) else layer


def results_of(layer: LayerResult) -> list[RBMResult]:
    """The RBMs that were trained for a layer."""
    if isinstance(layer, CommitteeResult):
        return layer.members
    return [] if isinstance(layer, Frozen) else [layer]


def stack_settings(layers: Sequence[LayerPlan], rows: Rows) -> list[RBMSettings]:
    """Each layer's settings for these rows, so that a bad one is found before training.

    The layer of a search has the hidden units of all its members.
    """
    by_layer: list[RBMSettings] = []
    for layer in layers:
        plan = plan_of(layer)
        shape = DataShape.of(
            plan.defaults, rows.statistics, n_labels(plan), len(rows.unlabelled())
        )
        if by_layer:
            shape = replace(
                shape,
                n_features=by_layer[-1].n_hidden,
                missing_share=0,
                encoded=None,
                has_bins=False,
            )
        fitted = None
        n_members = 1
        if isinstance(layer, Frozen):
            fitted = layer.committee.rbms[0]
            n_members = len(layer.committee.rbms)
        elif isinstance(layer, CommitteePlan):
            plan = fold_plan(plan, shape)
            n_members = layer.n_folds
        settings = rbm_settings(plan.given, shape, shape.n_rows, fitted)
        by_layer.append(replace(settings, n_hidden=settings.n_hidden * n_members))
    return by_layer
