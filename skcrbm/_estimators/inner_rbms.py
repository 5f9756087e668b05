"""The RBMs inside another estimator: their plans, and the fitted ones."""

from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import clone, is_classifier

from .._checks import check_bool, draw_seeds
from .._constructors import all_parameters
from .._devices import wrap
from .._inference.sampling import draw_downwards
from .._kernels.random import Generator
from .._runtime.tasks import Observer
from .._tuning.continuation import without_momentum
from .._tuning.plans import RBMPlan, RBMResult
from .._typing import Array
from . import attributes
from .attributes import read_model, read_reader, set_attributes
from .device_attributes import move_fitted_arrays


def rbm_plan(rbm: Any, outer: Any) -> RBMPlan:
    """The plan to train an RBM with these parameters on the target of ``outer``."""
    classes = outer.classes_ if is_classifier(rbm) else None
    observer = Observer(rbm, partial(_inner_attributes, classes))
    return RBMPlan(attributes.defaults_of(rbm), all_parameters(rbm), observer, classes)


def fitted_rbm(plan: RBMPlan, result: RBMResult, outer: Any, X: Any) -> Any:
    """An estimator for a result, on the device of X.

    It takes the tables that ``outer`` takes, or without one the units below it.
    """
    parameters = dict(result.parameters or {})
    if "monotonic_cst" in parameters and plan.signs is not None:
        parameters["monotonic_cst"] = plan.signs.tolist()
    found = plan.observer.snapshot(result)
    if outer is not None:
        parameters["categorical_features"], parameters["n_bins"] = read_reader(
            outer
        ).choice
        found |= attributes.of_columns(outer)
    rbm = set_attributes(clone(plan.observer.estimator).set_params(**parameters), found)
    move_fitted_arrays(rbm, X)
    return rbm


def _inner_attributes(classes: Array | None, result: RBMResult) -> dict[str, Any]:
    # The solver's moments are as large as the weights, and an inner RBM is finished.
    state = without_momentum(result.checkpoint.state)
    result = replace(result, checkpoint=replace(result.checkpoint, state=state))
    found = attributes.of_rbm(result) | attributes.of_units(
        len(result.checkpoint.model.mean)
    )
    return found if classes is None else found | {"classes_": classes}


def sample_stack(
    rbms: list[Any], n_samples: int, y: Any, random_state: Any, **chain: Any
) -> Any:
    """Draw from the top RBM, and then each layer below from the one above it."""
    *below, top = rbms
    if not below:
        return top.sample(n_samples, y, random_state=random_state, **chain)
    top_seed, seed = draw_seeds(random_state, 2)
    means = check_bool(chain.pop("means"), "means")
    models = list(map(read_model, below))
    drawn = top.sample(n_samples, y, random_state=top_seed, **chain)
    X, *labels = drawn if isinstance(drawn, tuple) else [drawn]
    X = draw_downwards(models, wrap(X), rng := Generator(seed), means=means)
    X = read_reader(below[0]).rows(X, None if means else rng)
    return (X, *labels) if labels else X
