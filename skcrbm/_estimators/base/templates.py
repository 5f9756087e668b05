"""From a nested model's ``rbm`` parameter to the RBM of each of its layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from ..._checks import check_integer, check_option
from ..._data.statistics import ColumnStatistics
from ..._data.unit_choice import gaussian_columns
from ..bernoulli_rbm import BernoulliRBMTransformer
from ..classification_rbm import ClassificationRBM
from ..gaussian_rbm import GaussianRBMTransformer
from .estimator import BaseModel
from .rbm import BaseRBM
from .transformer import BaseRBMTransformer


class BaseNestedModel(BaseModel):
    """An estimator whose ``rbm`` is a template, one for each layer, or None."""

    rbm: Any
    _example_template = "ClassificationRBM"

    def set_params(self, **params: Any) -> Any:
        """Set parameters; those of the form ``rbm__name`` need a single template.

        Parameters
        ----------
        **params : dict
            The new values.

        Returns
        -------
        self
            The estimator.
        """
        nested = [name for name in params if name.startswith("rbm__")]
        template = params.get("rbm", self.rbm)
        if nested and (template is None or as_list(template) is not None):
            raise ValueError(
                f"{nested[0]} needs one template to act on: pass "
                f"rbm={self._example_template}()."
            )
        return super().set_params(**params)


def as_list(value: Any) -> list[Any] | None:
    """The items of a parameter that gives one for each layer, or None for any other."""
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist()
    is_sequence = isinstance(value, Sequence) and not isinstance(value, str)
    return list(value) if is_sequence else None


def layer_sizes(model: Any, default_depth: int) -> list[int | None]:
    """One entry for each layer: its size, or None where the template decides."""
    sizes, templates = model.hidden_layer_sizes, as_list(model.rbm)
    frozen = isinstance(model.rbm, FrozenEstimator)
    if templates is not None and not templates:
        raise ValueError("rbm is empty: it needs one template for each layer.")
    if sizes is None:
        return [None] * (
            len(templates) if templates else 1 if frozen else default_depth
        )
    sizes = [sizes] if as_list(sizes) is None else as_list(sizes)
    if not sizes:
        raise ValueError("hidden_layer_sizes is empty: it needs at least one layer.")
    if (templates or frozen) and len(sizes) != len(templates or [model.rbm]):
        raise ValueError(
            f"hidden_layer_sizes has {len(sizes)} layer(s), so rbm must be one "
            f"unfitted template or a list of {len(sizes)}, got {model.rbm!r}."
        )
    return [check_integer(size, "hidden_layer_sizes", 1) for size in sizes]


def layer_rbms(
    model: Any,
    sizes: Sequence[int | None],
    kinds: Sequence[type[BaseRBM]],
    seeds: Sequence[Any],
    statistics: ColumnStatistics,
    reason: str,
) -> list[Any]:
    """For each layer its ``FrozenEstimator``, or a new RBM with the model's settings.

    ``reason`` tells the user why a layer must be of its kind.
    """
    listed = as_list(model.rbm)
    rbms: list[Any] = []
    for depth, (size, kind, seed) in enumerate(zip(sizes, kinds, seeds, strict=True)):
        template = listed[depth] if listed else model.rbm
        if isinstance(template, FrozenEstimator):
            _check_kind(template.estimator, kind, reason)
            _check_frozen(model, template.estimator, size, rbms)
            rbms.append(template)
            continue
        rbm = ClassificationRBM() if template is None else template
        _check_kind(rbm, BaseRBM, reason)
        if not listed:
            rbm = _for_its_place(rbm, bottom=depth == 0, top=depth == len(sizes) - 1)
        if kind is BaseRBMTransformer and isinstance(rbm, ClassificationRBM):
            rbm = _without_labels(rbm, None if depth else statistics)
        _check_kind(rbm, kind, reason)
        rbm = clone(rbm).set_params(
            random_state=seed, verbose=rbm.verbose or model.verbose
        )
        rbms.append(rbm if size is None else rbm.set_params(n_components=size))
    return rbms


def single_rbm(model: Any, statistics: ColumnStatistics, seed: int, reason: str) -> Any:
    """The one plain RBM of a model that has no layers."""
    if as_list(model.rbm) is not None:
        raise TypeError(f"rbm must be one estimator, got {model.rbm!r}.")
    if model.rbm is None and gaussian_columns(statistics, "by_shape").any():
        verbose = model.verbose
        return GaussianRBMTransformer(
            gaussian="auto", verbose=verbose, random_state=seed
        )
    (rbm,) = layer_rbms(model, [None], [BaseRBMTransformer], [seed], statistics, reason)
    return rbm


def _for_its_place(template: BaseRBM, *, bottom: bool, top: bool) -> BaseRBM:
    """A shared template's Gaussian units face outwards; inner ones are binary."""
    if isinstance(template, ClassificationRBM) and not bottom:
        return clone(template).set_params(visible_units="auto")
    if isinstance(template, GaussianRBMTransformer):
        keeps = top if template.gaussian == "hidden" else bottom
        return template if keeps else _recast(template, BernoulliRBMTransformer)
    return template


def _without_labels(
    template: ClassificationRBM, statistics: ColumnStatistics | None
) -> BaseRBM:
    """The plain RBM with the same visible units; only the bottom has ``statistics``."""
    gaussian = {"auto": "auto", "gaussian": "visible", "bernoulli": None}
    units = check_option(template.visible_units, "visible_units", gaussian)
    all_binary = units == "auto" and (
        statistics is None or statistics.within_unit_range.all()
    )
    if all_binary or units == "bernoulli":
        return _recast(template, BernoulliRBMTransformer)
    return _recast(template, GaussianRBMTransformer).set_params(
        gaussian=gaussian[units]
    )


def _recast(template: BaseRBM, kind: type[BaseRBM]) -> BaseRBM:
    settings = template.get_params()
    return kind(
        **{name: settings[name] for name in kind().get_params() & settings.keys()}
    )


def _check_kind(rbm: Any, kind: type[BaseRBM], reason: str) -> None:
    wanted = {
        ClassificationRBM: "a ClassificationRBM",
        BaseRBMTransformer: "a BernoulliRBMTransformer or GaussianRBMTransformer",
        BaseRBM: "one of skcrbm's RBMs",
    }
    if not isinstance(rbm, kind):
        raise TypeError(f"{reason}, rbm must be {wanted[kind]}, got {rbm!r}.")


def _check_frozen(
    model: Any, rbm: BaseRBM, size: int | None, below: Sequence[Any]
) -> None:
    if not rbm.__sklearn_is_fitted__():
        raise ValueError("A frozen rbm must be fitted.")
    if size not in (None, rbm.n_components_):
        raise ValueError(
            f"hidden_layer_sizes asks for {size} units, but the frozen rbm has "
            f"{rbm.n_components_}."
        )
    if below and not isinstance(below[-1], FrozenEstimator):
        raise ValueError("A frozen rbm cannot stand on a layer that is still to train.")
    names = None if below else getattr(model, "feature_names_in_", None)
    n_inputs = below[-1].n_components_ if below else model.n_features_in_
    for what, theirs, ours in [
        ("number of features", rbm.n_features_in_, n_inputs),
        ("feature names", getattr(rbm, "feature_names_in_", None), names),
        ("classes", getattr(rbm, "classes_", None), getattr(model, "classes_", None)),
    ]:
        if theirs is not None and ours is not None and not np.array_equal(theirs, ours):
            raise ValueError(
                f"The frozen rbm and its input differ in their {what}: {theirs} "
                f"against {ours}."
            )
