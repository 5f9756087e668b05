"""What the two pretrained networks share."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._checks import check_bool, layer_seeds
from .._constructors import ESTIMATOR
from .._devices import to_host
from .._encoding.fill_values import FillValues
from .._rbm.parameters import Layer
from .._rows.statistics import ColumnStatistics
from . import attributes
from .arguments import as_list
from .attributes import read_forecast, read_rbms, read_reader, set_attributes
from .base_network import BaseNetwork
from .base_rbm import BaseRBM
from .base_transformer import BaseRBMTransformer
from .classification_rbm import ClassificationRBM
from .regression_rbm import RegressionRBM
from .templates import layer_rbms, unfrozen

# The kinds of RBM below the top layer, and on it.
_PRETRAINING: dict[str | None, tuple[str, str]] = {
    "labels_on_top": ("plain", "labels"),
    "labels_throughout": ("labels", "labels"),
    "unsupervised": ("plain", "plain"),
    None: ("any", "any"),
}


@dataclass(**ESTIMATOR)
class BasePretrainedMLP(BaseNetwork):
    """A network of logistic layers, each of which is unfolded from an RBM."""

    _: KW_ONLY
    pretraining: str | None = "labels_throughout"
    refit_output: bool = True
    freeze_hidden: bool = False

    def to_sklearn(self, *, impute: bool = False) -> Any:
        """Copy the network into scikit-learn's own, for export or use without skcrbm.

        Parameters
        ----------
        impute : bool, default=False
            Whether to put a ``SimpleImputer`` in front, which fills missing values as
            this network does. A network that infers them is then refused.

        Returns
        -------
        MLPClassifier, MLPRegressor or Pipeline
            A fitted model with the same predictions, except that a regressor's may
            leave the range of the training targets. It does not centre its input, so
            give it float64 if a column has a huge offset. If columns are encoded or far
            values compressed, it is a pipeline whose first step is ``encode``: that
            takes the same frames, and needs skcrbm. For ONNX, use ``to_onnx``.

        Examples
        --------
        >>> from sklearn.datasets import load_wine
        >>> from skcrbm import PretrainedMLPClassifier
        >>> X, y = load_wine(return_X_y=True)
        >>> network = PretrainedMLPClassifier(10, random_state=0).fit(X, y)
        >>> bool((network.to_sklearn().predict(X) == network.predict(X)).all())
        True
        """
        from sklearn.pipeline import Pipeline  # They are slow to import.
        from sklearn.preprocessing import FunctionTransformer

        check_is_fitted(self)
        reader = read_reader(self)
        steps = []
        if read_forecast(self):
            warnings.warn(
                "This network follows a forecast for rows after its last training "
                "date. The export gives them the recent dates' effect, but not the "
                "forecast level. Use to_onnx, or fit with time_column=None.",
                UserWarning,
                stacklevel=2,
            )
        if reader.encoding or reader.maps:
            encoder = FunctionTransformer(self.to_numpy().encode)
            steps.append(("encode", encoder.set_output(transform="default")))
        if check_bool(impute, "impute") and not reader.encoding:
            steps.append(("impute", self._fixed_imputer()))
        if steps:
            return Pipeline([*steps, ("mlp", self._in_sklearn())])
        if self._had_blanks or reader.step(FillValues):
            warnings.warn(
                "This network was fitted on rows with missing values. The export "
                "refuses such a row, and in ONNX it gives NaN. Pass impute=True.",
                UserWarning,
                stacklevel=2,
            )
        return set_attributes(self._in_sklearn(), attributes.of_names(self))

    def _unfolding(self) -> dict[str, bool]:
        given = self._given
        return {
            "pretrained": given.option("pretraining", _PRETRAINING) is not None,
            "bias_compensation": is_classifier(self)
            and given.flag("bias_compensation"),
            "refit_output": given.flag("refit_output"),
        }

    def _layer_rbms(
        self, sizes: Sequence[int | None], statistics: ColumnStatistics, seed: int
    ) -> list[Any]:
        kind_of: dict[str, type[BaseRBM]] = {
            "labels": RegressionRBM if is_regressor(self) else ClassificationRBM,
            "plain": BaseRBMTransformer,
            "any": BaseRBM,
        }
        below, top = map(kind_of.__getitem__, _PRETRAINING[self.pretraining])
        reason = f"With pretraining={self.pretraining!r}"
        kinds = [below] * (len(sizes) - 1) + [top]
        if self.pretraining == "labels_throughout":
            # A list may name a plain RBM for a lower layer.
            for depth, rbm in enumerate((as_list(self.rbm) or [])[:-1]):
                if isinstance(unfrozen(rbm), BaseRBMTransformer):
                    kinds[depth] = BaseRBMTransformer
        rbms = layer_rbms(
            self, sizes, kinds, layer_seeds(seed, len(sizes)), statistics, reason
        )
        if self.pretraining is None and isinstance(rbms[0], FrozenEstimator):
            raise ValueError("A frozen rbm has no effect with pretraining=None.")
        self._hand_down(rbms, reason)
        return rbms

    def _in_sklearn(self) -> Any:
        """The layers alone, as a fitted ``MLPClassifier`` or ``MLPRegressor``."""
        from sklearn import neural_network  # It is slow to import.

        layers = to_host(list(map(Layer, self.coefs_, self.intercepts_)))
        sizes = tuple(len(layer.bias) for layer in layers[:-1])
        options = {"activation": "logistic", "random_state": 0}
        row = np.zeros((1, len(layers[0].weights)))
        # The public way to its private state is a step, whose result is replaced.
        if is_regressor(self):
            mlp = neural_network.MLPRegressor(hidden_layer_sizes=sizes, **options)
            mlp.partial_fit(row, np.zeros(1))
        else:
            mlp = neural_network.MLPClassifier(hidden_layer_sizes=sizes, **options)
            mlp.partial_fit(row, self.classes_[:1], classes=self.classes_.copy())
            if len(self.classes_) == 2:
                top = layers.pop()
                layers.append(Layer(np.diff(top.weights), np.diff(top.bias)))
        mlp.coefs_ = [layer.weights.astype(float) for layer in layers]
        mlp.intercepts_ = [layer.bias.astype(float) for layer in layers]
        mlp.n_iter_ = self.n_iter_
        mlp.loss_curve_ = list(self.loss_curve_)
        mlp.loss_ = mlp.loss_curve_[-1] if mlp.loss_curve_ else np.nan
        mlp.best_loss_ = min(mlp.loss_curve_, default=np.inf)
        mlp.t_ = 0
        return mlp

    def _fixed_imputer(self) -> Any:
        from sklearn.impute import SimpleImputer  # It is slow to import.

        values = to_host(self._column_means)
        if self.rbms_:
            if (first := read_rbms(self.rbms_[0]).rbms[0]).mean_field_steps:
                raise ValueError(
                    "This network infers a missing value from the rest of its row, "
                    "which scikit-learn's cannot. Fit it with alpha=0 and one hidden "
                    "layer, or behind an imputer that can be exported."
                )
            values = first.mean
        if filling := read_reader(self).step(FillValues):
            values = np.where(np.isnan(filling.values), values, filling.values)
        imputer = SimpleImputer().set_output(transform="default").fit(values[None])
        return set_attributes(imputer, attributes.of_names(self))
