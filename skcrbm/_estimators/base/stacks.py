"""Training and sampling the RBMs of a nested model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator

from ..._checks import Parameters, check_bool, draw_seeds
from ..._data.rows import Rows
from ..._devices import wrap
from ..._inference.sampling import draw_downwards
from ..._kernels.random import Generator
from ..._models.fitted import FittedRBM
from ..._runtime.tasks import Task
from ..._training.auto import DataShape
from ..._training.records import RBMSettings
from ..._training.settings import rbm_settings
from .attributes import copy_columns, read_model
from .rbm import BaseRBM, train_inner


def unfrozen(rbm: Any) -> BaseRBM:
    return rbm.estimator if isinstance(rbm, FrozenEstimator) else rbm


def stack_settings(rbms: Sequence[Any], shape: DataShape) -> list[RBMSettings]:
    """Each layer's settings, so that a bad one is found before any training."""
    by_layer = []
    for rbm in rbms:
        given = Parameters(unfrozen(rbm))
        fitted = read_model(rbm) if isinstance(rbm, FrozenEstimator) else None
        own = replace(shape, n_classes=shape.n_classes if "alpha" in given else 0)
        by_layer.append(rbm_settings(given, own, shape.n_rows, fitted))
        shape = replace(shape, n_features=by_layer[-1].n_hidden, has_missing=False)
    return by_layer


def train_as_task(
    task: Task, rbm: Any, rows: Rows, classes: Any, **options: Any
) -> Any:
    with task.delegated_to(rbm):
        train_inner(rbm, task, rows, classes, **options)
    return rbm


def pretrain(task: Task, rbm: Any, rows: Rows) -> FittedRBM:
    """Fit one RBM as a subtask. A frozen one stays as it is."""
    subtask = task.subtask("pretraining")
    if isinstance(rbm, FrozenEstimator):
        subtask.begin().end()
    else:
        classes = task.estimator.classes_ if "alpha" in Parameters(rbm) else None
        train_as_task(subtask, rbm, rows, classes)
    return read_model(unfrozen(rbm))


def fitted_rbms(model: Any, rbms: Sequence[Any]) -> list[BaseRBM]:
    """The stack, with a bottom RBM that takes the frames that the model takes."""
    if not isinstance(rbms[0], FrozenEstimator):
        copy_columns(model, rbms[0])
    return list(map(unfrozen, rbms))


def sample_stack(
    rbms: list[Any], n_samples: int, y: Any, random_state: Any, **chain: Any
) -> Any:
    """Draw from the top RBM, and then each layer below from the one above it."""
    *below, top = rbms
    if not below:
        return top.sample(n_samples, y, random_state=random_state, **chain)
    top_seed, seed = draw_seeds(random_state, 2)
    means, models = (
        check_bool(chain.pop("means"), "means"),
        list(map(read_model, below)),
    )
    drawn = top.sample(n_samples, y, random_state=top_seed, **chain)
    X, *labels = drawn if isinstance(drawn, tuple) else [drawn]
    X = draw_downwards(models, wrap(X), Generator(seed), means=means)
    return (X, *labels) if labels else X
