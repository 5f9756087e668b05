"""Which runs the compiled trainer takes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._devices import on_device
from ..._kernels import selection
from ..._kernels.products import shares_steps
from ..._rbm.gradient import Objective
from ..._rows.batches import Batches
from ..._typing import Array
from ..records import RBMSettings, TrainingSet


def _any(_: Any) -> bool:
    return True


#: The settings that the compiled trainer accepts, each with its test. A setting that is
#: not listed leaves the run to the reference, so that none can be ignored.
ACCEPTED: dict[type, dict[str, Callable[[Any], bool]]] = {
    RBMSettings: {
        "solver": lambda solver: solver in ("adam", "sgd"),
        "units": lambda units: units.hidden == "bernoulli",
        "sparsity": lambda sparsity: sparsity is None,
        "dtype": lambda dtype: dtype in (np.float32, np.float64),
        "objective": _any,
        "n_hidden": _any,
        "n_classes": _any,
        "has_temperature": _any,
        "learn_variance": _any,
        "centering": _any,
        "average": _any,
        "momentum": _any,
        "weight_decay": _any,
        "group_lasso": _any,
        "input_dropout": _any,
        "linear_score": _any,
        "batch_size": _any,
        # The rest act on the start, the batches, the rates or the result alone.
        "inverse_temperature": _any,
        "first_deviation": _any,
        "whole_table": _any,
        "linear_share": _any,
        "init": _any,
        "unlabelled_weight": _any,
        "shuffle": _any,
        "learning_rate": _any,
        "schedule": _any,
        "n_epochs": _any,
        "mean_field_steps": _any,
        "calibrate": _any,
    },
    Objective: {
        "alpha": _any,
        "persistent": _any,
        "n_gibbs_steps": _any,
        "dropout": _any,
        "lifetime": _any,
        "fractional_labels": _any,
        "generative_share": _any,
    },
}
#: The kinds of visible unit that it has.
KINDS = "gaussian", "bernoulli", "one_of_k"


def is_compiled(
    settings: RBMSettings, data: TrainingSet, kinds: Array, batches: Batches
) -> bool:
    """Whether the compiled trainer takes this run, on these ``kinds`` of unit.

    It leaves a very large step to the reference, which is as fast there on one thread,
    and can share its products among several.
    """
    records = settings, settings.objective
    if not (
        selection.compiled()
        and not on_device(data.labelled.X)
        and data.statistics.n_missing == 0
        and set(kinds.tolist()) <= set(KINDS)
        and all(_is_accepted(record, ACCEPTED[type(record)]) for record in records)
    ):
        return False
    n_labelled, n_unlabelled = batches.sizes
    n_chains = settings.objective.n_modelled(n_labelled) + n_unlabelled
    density = batches.rows.rows.density if batches.rows.is_sparse else 1
    n_dense_rows = density * (n_labelled + n_unlabelled) + n_chains
    return not shares_steps(len(kinds) * settings.n_hidden, n_dense_rows)


def _is_accepted(record: Any, tests: Mapping[str, Callable[[Any], bool]]) -> bool:
    return all(name in tests and tests[name](v) for name, v in vars(record).items())
