"""Training and sampling the RBMs of a nested model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from ..._checks import Parameters, check_bool, draw_seeds
from ..._data.rows import Rows
from ..._devices import wrap
from ..._inference.sampling import draw_downwards
from ..._kernels.random import Generator
from ..._models.fitted import Committee
from ..._runtime.tasks import Task
from ..._training.auto import DataShape
from ..._training.records import RBMSettings
from ..._training.settings import rbm_settings
from .attributes import (
    read_committee,
    read_model,
    read_reader,
    share_columns,
)
from .nested import known_target, train_as_task
from .search import fold_template, member_template, n_members


def unfrozen(rbm: Any) -> Any:
    return rbm.estimator if isinstance(rbm, FrozenEstimator) else rbm


def stack_settings(rbms: Sequence[Any], shape: DataShape) -> list[RBMSettings]:
    """Each layer's settings, so that a bad one is found before any training."""
    by_layer = []
    for layer in rbms:
        rbm, fitted = unfrozen(layer), None
        member = member_template(rbm)
        if isinstance(layer, FrozenEstimator):
            member, fitted = (
                getattr(rbm, "estimators_", [rbm])[0],
                read_committee(rbm).members[0],
            )
        elif rbm is not member:
            member = fold_template(rbm, shape)
        own = (
            shape
            if "alpha" in Parameters(member)
            else replace(shape, n_classes=0, regression=False)
        )
        settings = rbm_settings(Parameters(member), own, shape.n_rows, fitted)
        n_units = settings.n_hidden * n_members(rbm)
        by_layer.append(replace(settings, n_hidden=n_units))
        shape = replace(shape, n_features=n_units, missing_share=0, encoded=None)
    return by_layer


def pretrain(task: Task, rbm: Any, rows: Rows) -> Committee:
    """Fit one layer as a subtask. A frozen one stays as it is."""
    subtask = task.subtask("pretraining")
    if isinstance(rbm, FrozenEstimator):
        subtask.begin().end()
    else:
        supervised, serves_labels = (
            get_tags(m).target_tags.required for m in (rbm, task.estimator)
        )
        # A plain layer under labels is judged by those, and not by its own fit.
        may_try = supervised or not serves_labels
        train_as_task(
            subtask,
            rbm,
            rows,
            known_target(task.estimator) if supervised else None,
            may_try=may_try,
        )
    return read_committee(unfrozen(rbm))


def fitted_rbms(model: Any, rbms: Sequence[Any]) -> list[Any]:
    """The stack, with a bottom RBM that takes the frames that the model takes."""
    if not isinstance(rbms[0], FrozenEstimator):
        share_columns(model, rbms[0])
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
    X = draw_downwards(models, wrap(X), rng := Generator(seed), means=means)
    X = read_reader(below[0]).rows(X, None if means else rng)
    return (X, *labels) if labels else X
