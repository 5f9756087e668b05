"""From a nested model's ``rbm`` parameter to a plan for each layer, and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from sklearn.base import clone, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from .._checks import check_integer, check_option
from .._constructors import with_all_parameters
from .._network.stacking import Frozen, LayerPlan, LayerResult
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import gaussian_columns
from .._runtime.tasks import Observer
from .._tuning.committee import CommitteePlan, CommitteeResult
from .._tuning.plans import RBMResult
from .._whole_table.drawing_aids import learn_aids
from . import attributes
from .arguments import as_list
from .attributes import read_rbms, read_reader
from .base_rbm import BaseRBM, BaseSupervisedRBM
from .base_search import BaseSearch, fitted_search, member_template, search_plan
from .base_transformer import BaseRBMTransformer
from .bernoulli_rbm import BernoulliRBMTransformer
from .classification_rbm import ClassificationRBM
from .columns import monotonic_signs, require_same, require_same_input
from .gaussian_rbm import GaussianRBMTransformer
from .inner_rbms import fitted_rbm, rbm_plan
from .regression_rbm import RegressionRBM
from .tabular_rbm import TabularRBM


def layer_sizes(model: Any, default_depth: int) -> list[int | None]:
    """One entry for each layer: its size, or None where the template decides."""
    sizes = model.hidden_layer_sizes
    templates = as_list(model.rbm)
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


def unfrozen(rbm: Any) -> Any:
    return rbm.estimator if isinstance(rbm, FrozenEstimator) else rbm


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
            _check_kind(member_template(template.estimator), kind, reason)
            _check_frozen(model, template.estimator, size, rbms)
            rbms.append(template)
            continue
        default = RegressionRBM if is_regressor(model) else ClassificationRBM
        rbm = default() if template is None else with_all_parameters(template)
        if kind in (BaseRBM, BaseRBMTransformer):  # A search needs the labels.
            rbm = member_template(rbm)
        _check_kind(member_template(rbm), BaseRBM, reason)
        if not listed:
            rbm = _for_its_place(rbm, bottom=depth == 0, top=depth == len(sizes) - 1)
        if kind is BaseRBMTransformer and isinstance(rbm, BaseSupervisedRBM):
            rbm = _without_labels(rbm, None if depth else statistics)
        _check_kind(member_template(rbm), kind, reason)
        rbm = clone(rbm).set_params(
            random_state=seed, verbose=rbm.verbose or model.verbose
        )
        rbms.append(
            rbm.set_params(n_components=size)
            if size and isinstance(rbm, BaseRBM)
            else rbm
        )
    return rbms


def layer_plan(
    rbm: Any, outer: Any, size: int | None = None, arguments: Any = None
) -> LayerPlan:
    """The plan for one of ``layer_rbms``. Only a search needs the last two."""
    if isinstance(rbm, FrozenEstimator):
        first = attributes.members_of(rbm.estimator)[0]
        committee = read_rbms(rbm.estimator)
        return Frozen(
            replace(rbm_plan(first, first), signs=monotonic_signs(first)),
            committee,
            attributes.read_checkpoint(first),
            rbm.estimator,
        )
    if not isinstance(rbm, BaseSearch):
        plan = rbm_plan(rbm, outer)
        # A plain layer under labels is judged by those, and not by its own fit.
        serves_labels = get_tags(outer).target_tags.required and not plan.has_labels
        return plan.without_validation() if serves_labels else plan
    search = search_plan(rbm, outer, arguments)
    if size is None:
        return search
    if size % search.n_folds:
        raise ValueError(
            f"hidden_layer_sizes asks for {size} units, which the {search.n_folds} "
            "fold models of rbm cannot share evenly."
        )
    return replace(
        search,
        member=search.member.with_parameters(n_components=size // search.n_folds),
    )


def fitted_layers(
    plans: Sequence[LayerPlan], results: Sequence[LayerResult], outer: Any, X: Any
) -> list[Any]:
    """The fitted RBMs, of which the lowest takes the tables that ``outer`` takes."""
    rbms: list[Any] = []
    for plan, result in zip(plans, results, strict=False):
        columns = None if rbms else outer
        if isinstance(plan, Frozen):
            rbms.append(plan.estimator)
        elif isinstance(plan, CommitteePlan):
            rbms.append(fitted_search(plan, cast(CommitteeResult, result), columns, X))
        else:
            rbms.append(fitted_rbm(plan, cast(RBMResult, result), columns, X))
    return rbms


def plain_template() -> GaussianRBMTransformer:
    """A plain RBM that gives each column the kind of unit that suits it."""
    return GaussianRBMTransformer(gaussian="auto")


def single_rbm(model: Any, statistics: ColumnStatistics, seed: int, reason: str) -> Any:
    """The one plain RBM of a model that has no layers."""
    if as_list(model.rbm) is not None:
        raise TypeError(f"rbm must be one estimator, got {model.rbm!r}.")
    if model.rbm is None and gaussian_columns(statistics, "by_shape").any():
        return plain_template().set_params(verbose=model.verbose, random_state=seed)
    (rbm,) = layer_rbms(model, [None], [BaseRBMTransformer], [seed], statistics, reason)
    return rbm


def table_plan(model: Any, seed: Any, rows: Rows) -> LayerPlan:
    """Return the plan for the ``TabularRBM`` of a model that trains on these rows."""
    template = TabularRBM() if model.rbm is None else with_all_parameters(model.rbm)
    if not isinstance(unfrozen(template), TabularRBM):
        raise TypeError(
            f"To model a whole table, rbm must be a TabularRBM, got {template!r}."
        )
    if isinstance(template, FrozenEstimator):
        return layer_plan(template, model)
    verbose = template.verbose or model.verbose
    rbm = clone(template).set_params(random_state=seed, verbose=verbose)
    plan = rbm_plan(rbm, model)

    def snapshot(result: RBMResult) -> dict[str, Any]:
        reader = read_reader(model)
        aids = learn_aids(
            result, rows.without_labels(), reader, None, partial=False, draws_rows=False
        )
        return plan.observer.snapshot(result) | attributes.of_drawing_aids(aids)

    return replace(plan, observer=Observer(rbm, snapshot))


def _for_its_place(template: BaseRBM, *, bottom: bool, top: bool) -> BaseRBM:
    """Adapt a shared template to one layer: between layers, the units are binary."""
    if isinstance(template, BaseSupervisedRBM) and not bottom:
        return clone(template).set_params(visible_units="auto")
    if isinstance(template, GaussianRBMTransformer):
        keeps = top if template.gaussian == "hidden" else bottom
        return template if keeps else _recast(template, BernoulliRBMTransformer)
    return template


def _without_labels(
    template: BaseSupervisedRBM, statistics: ColumnStatistics | None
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
        RegressionRBM: "a RegressionRBM",
        BaseRBMTransformer: "a BernoulliRBMTransformer or GaussianRBMTransformer",
        BaseRBM: "one of skcrbm's RBMs other than TabularRBM",
    }
    if not isinstance(rbm, kind) or isinstance(rbm, TabularRBM):
        raise TypeError(f"{reason}, rbm must be {wanted[kind]}, got {rbm!r}.")


def _check_frozen(model: Any, rbm: Any, size: int | None, below: Sequence[Any]) -> None:
    """Refuse a frozen RBM that does not fit its layer, or the one below."""
    if below and not isinstance(below[-1], FrozenEstimator):
        raise ValueError("A frozen rbm cannot stand on a layer that is still to train.")
    if below:
        require_same_input(rbm, below[-1].n_components_, None)
        if read_reader(rbm).encoding:
            raise ValueError(
                "A frozen rbm that encodes its columns must be the lowest."
            )
    if size not in (None, rbm.n_components_):
        raise ValueError(
            f"hidden_layer_sizes asks for {size} units, but the frozen rbm has "
            f"{rbm.n_components_}."
        )
    require_same("classes", *(getattr(m, "classes_", None) for m in (rbm, model)))
