"""What the estimators share that are made of RBMs."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._checks import check_integer
from ..._data.encoding import ColumnChoice
from ..._data.reader import Purpose, Reader
from ..._data.rows import Rows
from ..._data.tables import Table
from ..._runtime.tasks import Task, has_callbacks, with_callbacks
from ..._typing import Array
from .attributes import read_reader, write_reader
from .estimator import BaseModel

_COLUMN_PARAMETERS = "categorical_features", "n_bins"


class BaseNestedModel(BaseModel):
    """An estimator whose ``rbm`` is a template, one for each layer, or None."""

    rbm: Any
    _example_template: ClassVar[str] = "ClassificationRBM"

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

    @property
    def _bottom_template(self) -> Any:
        return next(iter(as_list(self.rbm) or []), self.rbm)

    def _column_choice(self) -> ColumnChoice:
        """The outermost value that was set, or else the default that does most."""
        chain: list[Any] = [self]
        while isinstance(
            inner := getattr(chain[-1], "_bottom_template", None), BaseModel
        ):
            chain.append(inner)
        values = []
        for name in _COLUMN_PARAMETERS:
            given = [getattr(model, name) for model in chain]
            changed = [getattr(m, name) for m in chain if not _is_default(m, name)]
            fuller = [
                value
                for value in given
                if not _same(value, getattr(ColumnChoice, name))
            ]
            values.append([*changed, *fuller, *given][0])
        return ColumnChoice.checked(*values)

    def _learn_reader(
        self,
        table: Table,
        labels: Array,
        weights: Array,
        purpose: Purpose,
        previous: Reader | None,
    ) -> tuple[Reader, Rows]:
        """A frozen RBM at the bottom goes on reading as it has learned to."""
        frozen = self._bottom_template
        if hasattr(self, "hidden_layer_sizes"):
            layer_sizes(self, 1)  # It refuses a frozen RBM in the wrong place.
        if not (
            isinstance(frozen, FrozenEstimator)
            and isinstance(frozen.estimator, BaseModel)
        ):
            return super()._learn_reader(table, labels, weights, purpose, previous)
        require_same_input(frozen.estimator, self.n_features_in_, table.column_names)
        reader, own = read_reader(frozen.estimator), self._column_choice()
        for name, theirs in zip(_COLUMN_PARAMETERS, reader.choice, strict=True):
            if not _is_default(self, name) and getattr(own, name) != theirs:
                raise ValueError(
                    f"{name} has no effect: the frozen rbm has {theirs!r}."
                )
        layout = reader.encoding.layout() if reader.encoding else None
        return reader, Rows.with_positive_weight(
            reader.read(table), labels, weights, layout
        )


def _is_default(model: Any, name: str) -> bool:
    return _same(getattr(model, name), getattr(type(model), name))


def _same(value: Any, default: str | None) -> bool:
    return isinstance(value, str | None) and value == default


def as_list(value: Any) -> list[Any] | None:
    """The items of a parameter that gives one for each layer, or None for any other."""
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist()
    is_sequence = isinstance(value, Sequence) and not isinstance(value, str)
    return list(value) if is_sequence else None


def require_same_input(frozen: Any, n_inputs: int, names: Array | None) -> None:
    if not hasattr(frozen, "n_features_in_"):
        raise ValueError("A frozen rbm must be fitted.")
    require_same("number of features", frozen.n_features_in_, n_inputs)
    require_same("feature names", getattr(frozen, "feature_names_in_", None), names)


def require_same(what: str, theirs: Any, ours: Any) -> None:
    if theirs is not None and ours is not None and not np.array_equal(theirs, ours):
        raise ValueError(
            f"The frozen rbm and its input differ in their {what}: {theirs} against "
            f"{ours}."
        )


@with_callbacks
def _train_inner(
    rbm: Any, outer: Task, rows: Rows, target: dict[str, Any] | None, **options: Any
) -> None:
    heard, n_rows = has_callbacks(rbm), rows.X.shape[0]
    weights = np.bincount(rows.index, rows.weights, n_rows) if heard else None
    with rbm._fitting(rows.X, outer.data.get("y"), weights, outer=outer) as task:
        rbm.n_features_in_ = rows.X.shape[1]
        write_reader(rbm, Reader())
        vars(rbm).update(target or {})
        if not target:
            rbm._learn_target(rows, reset=True)
        rbm._train(task, rows.without_labels() if target is None else rows, **options)


def train_as_task(
    task: Task, rbm: Any, rows: Rows, target: dict[str, Any] | None, **options: Any
) -> Any:
    """Fit a nested model's RBM on rows that the model has checked.

    ``target`` has what the model knows of the labels, and is None for a plain RBM.
    """
    with task.delegated_to(rbm):
        _train_inner(rbm, task, rows, target, **options)
    return rbm


def known_target(model: Any) -> dict[str, Any]:
    return {
        name: vars(model)[name] for name in ("classes_", "_grid") if name in vars(model)
    }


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
