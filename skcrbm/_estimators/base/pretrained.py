"""What the two networks share that are unfolded from RBMs."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.frozen import FrozenEstimator

from ..._checks import check_bool, check_option, layer_seeds
from ..._data.statistics import ColumnStatistics
from ..._devices import to_host
from ..._models.parameters import Layer
from ..._training import auto
from ..._training.records import RBMSettings
from ..._training.stacking import Unfolding
from ..._typing import Array
from ..classification_rbm import ClassificationRBM
from ..regression_rbm import RegressionRBM
from .attributes import copy_columns, read_committee, read_reader
from .estimator import ESTIMATOR
from .nested import layer_sizes
from .network import BaseNetwork
from .rbm import BaseRBM
from .search import BaseSearch
from .templates import layer_rbms
from .transformer import BaseRBMTransformer

# The kinds of RBM below the top layer, and on it.
_PRETRAINING: dict[str | None, tuple[str, str]] = {
    "labels_on_top": ("plain", "labels"),
    "labels_throughout": ("labels", "labels"),
    "unsupervised": ("plain", "plain"),
    None: ("any", "any"),
}


@dataclass(**ESTIMATOR)
class BasePretrainedMLP(BaseNetwork):
    _associative = False

    _: KW_ONLY
    pretraining: str | None = "labels_on_top"
    bias_compensation: bool = True
    refit_output: bool = True
    freeze_hidden: bool = False

    def _unfolding(self) -> Unfolding:
        return Unfolding(
            check_option(self.pretraining, "pretraining", _PRETRAINING) is not None,
            check_bool(self.bias_compensation, "bias_compensation"),
            check_bool(self.refit_output, "refit_output"),
        )

    def _layer_rbms(self, statistics: ColumnStatistics, seed: int) -> list[Any]:
        kind_of: dict[str, type[BaseRBM]] = {
            "labels": RegressionRBM if is_regressor(self) else ClassificationRBM,
            "plain": BaseRBMTransformer,
            "any": BaseRBM,
        }
        below, top = map(kind_of.__getitem__, _PRETRAINING[self.pretraining])
        reason = f"With pretraining={self.pretraining!r}"
        sizes = layer_sizes(self, default_depth=1)
        kinds = [below] * (len(sizes) - 1) + [top]
        rbms = layer_rbms(
            self, sizes, kinds, layer_seeds(seed, len(sizes)), statistics, reason
        )
        if self.pretraining is None and isinstance(rbms[0], FrozenEstimator):
            raise ValueError("A frozen rbm has no effect with pretraining=None.")
        self._hand_down(rbms, reason)
        return rbms

    def _polishing(
        self, rbms: Sequence[Any], by_layer: Sequence[RBMSettings]
    ) -> int | None:
        if self.pretraining and self.refit_output and isinstance(rbms[-1], BaseSearch):
            return 0 if len(rbms) == 1 and not is_regressor(self) else None
        trained_here = self.pretraining and isinstance(rbms[-1], ClassificationRBM)
        converged = (
            trained_here
            and len(rbms) == 1
            and self.refit_output
            and rbms[-1].max_iter == "auto"
            and by_layer[-1].solver == "adam"
            and by_layer[-1].objective.alpha == 0
        )
        return auto.POLISHING_ITERATIONS if converged else None

    def _exported(
        self, kind: Any, layers: list[Layer], y: Array, impute: bool, **options: Any
    ) -> Any:
        """A network of scikit-learn's; y and ``options`` are for ``partial_fit``."""
        from sklearn.pipeline import Pipeline  # They are slow to import.
        from sklearn.preprocessing import FunctionTransformer

        sizes = tuple(len(layer.bias) for layer in layers[:-1])
        mlp = kind(hidden_layer_sizes=sizes, activation="logistic", random_state=0)
        # The public way to its private state is a step, whose result is replaced.
        mlp.partial_fit(np.zeros((1, len(layers[0].weights))), y, **options)
        for weights, bias, layer in zip(
            mlp.coefs_, mlp.intercepts_, layers, strict=True
        ):
            weights[:], bias[:] = layer.weights, layer.bias
        mlp.n_iter_, mlp.loss_curve_ = self.n_iter_, list(self.loss_curve_)
        mlp.loss_ = mlp.loss_curve_[-1] if mlp.loss_curve_ else np.nan
        mlp.best_loss_, mlp.t_ = min(mlp.loss_curve_, default=np.inf), 0
        reader = read_reader(self)
        if not (reader.encoding or reader.maps):
            if check_bool(impute, "impute"):
                return Pipeline([("impute", self._fixed_imputer()), ("mlp", mlp)])
            self._warn_of_blanks()
            copy_columns(self, mlp)
            return mlp
        encoder = FunctionTransformer(self.to_numpy().encode).set_output(
            transform="default"
        )
        steps = [("encode", encoder), ("mlp", mlp)]
        if check_bool(impute, "impute") and not reader.encoding:
            steps.insert(1, ("impute", self._fixed_imputer()))
        return Pipeline(steps)

    def _fixed_imputer(self) -> Any:
        from sklearn.impute import SimpleImputer  # It is slow to import.

        values, fill_values = to_host(self._column_means), read_reader(self).fill_values
        if self.rbms_:
            if (first := read_committee(self.rbms_[0]).members[0]).mean_field_steps:
                raise ValueError(
                    "This network infers a blank from the rest of its row, which "
                    "scikit-learn's cannot. Fit it with alpha=0 and one hidden layer, "
                    "or behind an imputer that can be exported."
                )
            values = first.mean
        if fill_values is not None:
            values = np.where(np.isnan(fill_values), values, fill_values)
        imputer = SimpleImputer().set_output(transform="default").fit(values[None])
        copy_columns(self, imputer)
        return imputer

    def _warn_of_blanks(self) -> None:
        if self._had_blanks or read_reader(self).fill_values is not None:
            warnings.warn(
                "This network was fitted on rows with blanks. The export refuses such "
                "a row, and in ONNX it gives NaN. Pass impute=True.",
                UserWarning,
                stacklevel=4,
            )
