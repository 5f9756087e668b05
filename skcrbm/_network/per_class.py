"""Fitting one RBM for each class, and a softmax layer on their free energies."""

import sys
from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._checks import Parameters, draw_seeds
from .._inference.prediction import class_free_energies
from .._rbm.network import Network
from .._rbm.parameters import Layer
from .._rbm.scaling import Scaling
from .._rows.class_weights import weigh_classes
from .._rows.rows import Rows
from .._runtime.memory import require_memory
from .._runtime.tasks import Task
from .._training.monitor import Monitor
from .._training.records import TrainingSet
from .._tuning import auto
from .._tuning.fit_rbm import fit_inner_rbm
from .._tuning.plans import RBMPlan, RBMResult
from .._typing import Array
from .fine_tuning import FineTuning, FineTuningSettings
from .stacking import stack_settings
from .start import Start


@dataclass(frozen=True)
class PerClassResult:
    rbms: list[RBMResult]
    prior: Array
    softmax: Layer
    weight_decay: float


def fit_per_class(
    plan: RBMPlan, given: Parameters, classes: Array, rows: Rows, task: Task
) -> PerClassResult:
    """Train the RBMs and the softmax. ``given`` has the classifier's parameters."""
    weighted, _ = weigh_classes(given["class_weight"], classes, rows, None)
    shape = auto.DataShape.of(auto.CLASSIFIER, rows.statistics, len(classes))
    decay = given.real("weight_decay", 0, auto=auto.weight_decay(shape))
    n_weights = stack_settings([plan], rows)[0].n_hidden * shape.n_features
    require_memory(
        8 * len(classes) * (n_weights + 2 * rows.X.shape[0]),
        f"One RBM for each of {len(classes):,} classes, with their free energies,",
        "Use ClassificationRBM",
    )
    # An RBM here is judged by the labels, and not by its own held-out loss.
    plan = replace(plan, population=rows.statistics).without_validation()

    def job(label: int, seed: int) -> tuple[RBMPlan, Rows, Task]:
        own = rows[rows.labels == label]
        seeded = plan.with_parameters(random_state=seed)
        if not own:
            seeded = seeded.with_parameters(max_iter=0, early_stopping=False)
        return seeded, (own or rows[:1]).portable(), task.subtask("class").for_worker()

    task.begin_fit(len(classes))
    seeds = draw_seeds(given["random_state"], len(classes))
    rbms = Parallel(given["n_jobs"], batch_size=1, pre_dispatch="n_jobs")(
        delayed(fit_inner_rbm)(*job(label, seed)) for label, seed in enumerate(seeds)
    )
    totals = np.bincount(rows.labels, rows.weights, len(classes))
    energies = class_free_energies([rbm.checkpoint.model for rbm in rbms], rows.X)
    softmax = _train_softmax(weighted.with_features(energies), decay)
    return PerClassResult(rbms, totals / totals.sum(), softmax, decay)


def _train_softmax(energies: Rows, weight_decay: float) -> Layer:
    """The layer of least penalised log loss, for the energies as they are given.

    It sees only their differences within a row. What they share says how odd the row
    is, not whose it is, and would swamp the rest.
    """
    n_classes = energies.X.shape[1]
    centring = np.eye(n_classes) - 1 / n_classes
    rows = energies.with_features(energies.X @ centring)
    statistics = rows.statistics
    spread = np.sqrt(statistics.variance.mean()) or 1.0
    layers = [Layer(np.zeros((n_classes, n_classes)), np.zeros(n_classes))]
    scalings = [Scaling(statistics.mean, np.full(n_classes, spread))]
    start = Network(layers, scalings, False, None, statistics.mean)
    # The loss is convex, so L-BFGS runs until it has converged.
    settings = FineTuningSettings("lbfgs", sys.maxsize, weight_decay, np.dtype(float))
    data = TrainingSet(rows, rows[:0], None, statistics, 0, None, None)
    tuning = FineTuning(settings, Start(start, rows.X, []), data, 0)
    (layer,) = tuning.run([settings], Monitor())
    return Layer(centring @ layer.weights, layer.bias)
