"""What the estimators share that stack RBMs and then fine-tune them."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._checks import check_bool, draw_seeds, layer_seeds
from .._constructors import ESTIMATOR
from .._devices import to_host
from .._frames.tables import check_table
from .._inference.prediction import completed
from .._network.fit_network import NetworkPlan, NetworkResult, fit_network
from .._network.stacking import LayerPlan, plan_of, results_of
from .._rbm.parameters import Layer
from .._rows.missing import has_missing
from .._rows.rows import Rows
from .._rows.statistics import ColumnStatistics
from .._runtime.deadline import Deadline
from .._runtime.tasks import Observer, Task
from .._tuning import auto
from .._typing import Array, Matrix
from . import attributes
from .attributes import read_committee, read_predictor, read_reader, set_attributes
from .base import (
    BaseModel,
    FitArguments,
    as_list,
    deadline_of,
    fit_with_validation,
    monotonic_signs,
)
from .base_rbm import BaseRBM, BaseRBMTransformer, BaseSupervisedRBM, rbm_plan
from .base_search import BaseSearch, member_template
from .classification_rbm import ClassificationRBM
from .predictors import (
    add_forecast,
    chosen_time_column,
    explain,
    feature_importances,
    summarise_shares,
    to_onnx,
)
from .regression_rbm import RegressionRBM
from .templates import fitted_layers, layer_plan, layer_rbms, layer_sizes, unfrozen

# The kinds of RBM below the top layer, and on it.
_PRETRAINING: dict[str | None, tuple[str, str]] = {
    "labels_on_top": ("plain", "labels"),
    "labels_throughout": ("labels", "labels"),
    "unsupervised": ("plain", "plain"),
    None: ("any", "any"),
}


@dataclass(**ESTIMATOR)
class BaseNetwork(BaseModel):
    """The base of the fine-tuned stacks. A subclass says which RBMs it stacks."""

    hidden_layer_sizes: Any = None
    _: KW_ONLY
    alpha: Any = None
    rbm: Any = None
    categorical_features: Any = "auto"
    n_bins: int | str | None = "auto"
    monotonic_cst: Any = None
    time_column: Any = "auto"
    solver: str = "scg"
    max_iter: int | str = "auto"
    weight_decay: float | str = "auto"
    group_lasso: float | str = "auto"
    shrink: float | str = "auto"
    linear_score: bool | str = "auto"
    calibrate: bool | str = "auto"
    learning_rate: float | str = "auto"
    batch_size: int | str = "auto"
    input_dropout: float | str = "auto"
    hidden_dropout: float | str = "auto"
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int = 6
    tol: float = 0.0
    max_time: float | None = None
    verbose: int = 0
    random_state: Any = None

    _associative: ClassVar[bool] = False

    fit = fit_with_validation
    explain = explain
    feature_importances_ = property(feature_importances)
    to_onnx = to_onnx
    time_column_ = property(chosen_time_column)

    @property
    def alpha_(self) -> float | list[float] | None:
        """The generative share of the RBMs with labels, or of each if they differ."""
        check_is_fitted(self)
        alphas = [rbm.alpha_ for rbm in self.rbms_ if hasattr(rbm, "alpha_")]
        return alphas if len(set(alphas)) > 1 else next(iter(alphas), None)

    @property
    def input_scale_(self) -> Array:
        """The spread by which the first layer divides each of its inputs."""
        check_is_fitted(self)
        return self._scalings[0][1]

    def _fit(self, arguments: FitArguments, task: Task) -> None:
        deadline = deadline_of(self)
        sizes = layer_sizes(self, default_depth=1 + self._associative)
        table = check_table(self, arguments.X, reset=True)
        rows = self._training_rows(table, arguments)
        held_out = self._validation_rows(rows, arguments)
        unfolding = self._unfolding()
        split_seed, rbm_seed, seed = draw_seeds(self.random_state, 3)
        rbms = self._layer_rbms(sizes, rows.statistics, rbm_seed)
        layers = [
            layer_plan(rbm, self, size, arguments)
            for rbm, size in zip(rbms, sizes, strict=True)
        ]

        def fitted(result: NetworkResult) -> dict[str, Any]:
            return attributes.of_network(result) | {
                "rbms_": fitted_layers(layers, result.rbms, self, arguments.X)
            }

        plan = NetworkPlan(
            auto.REGRESSOR if is_regressor(self) else auto.CLASSIFIER,
            layers,
            self._given,
            Observer(self, fitted),
            None if is_regressor(self) else self.classes_,
            (split_seed, seed),
            deadline,
            monotonic_signs(self),
            associative=self._associative,
            **unfolding,
        )
        result = fit_network(plan, rows, held_out, task)
        set_attributes(self, fitted(result))
        if rows.timeline is not None and not isinstance(rbms[0], FrozenEstimator):
            self._add_forecast(rows, layers[0], result, deadline)
        summarise_shares(self, rows)

    def _add_forecast(
        self, rows: Rows, layer: LayerPlan, result: NetworkResult, deadline: Deadline
    ) -> None:
        """The forward RBM is like the lowest one, or a default if that is plain."""
        members = results_of(result.rbms[0]) if result.rbms else []
        plan = plan_of(layer)
        if not (members and plan.has_labels):
            members = []
            default = RegressionRBM() if is_regressor(self) else ClassificationRBM()
            if is_classifier(self):
                default.set_params(class_weight=self._given["class_weight"])
            plan = rbm_plan(default, self)
        plan = plan.limited(deadline, monotonic_signs(self))
        add_forecast(self, rows, plan, members)

    def _completed(self, units: Matrix) -> Matrix:
        (network,) = read_predictor(self, infers=has_missing(units)).members
        return completed(units, network.first_rbm, network.mean)

    def _unfolding(self) -> dict[str, bool]:
        """How the RBMs become layers, in the terms of ``NetworkPlan``."""
        return {}

    def _layer_rbms(
        self, sizes: Sequence[int | None], statistics: ColumnStatistics, seed: int
    ) -> list[Any]:
        """For each hidden layer, an RBM to fit or a frozen one."""
        raise NotImplementedError

    def _hand_down(self, rbms: Sequence[Any], reason: str) -> None:
        """Give the outer settings to the RBMs with labels that are to train."""
        takers = [
            rbm for rbm in rbms if isinstance(rbm, BaseSupervisedRBM | BaseSearch)
        ]
        takers = takers if self._unfolding().get("pretrained", True) else []
        kind = "RegressionRBM" if is_regressor(self) else "ClassificationRBM"
        if self.alpha is not None and not takers:
            frozen = isinstance(rbms[-1], FrozenEstimator)
            raise ValueError(
                f"alpha has no effect: {'With rbm frozen' if frozen else reason}, no "
                f"{kind} is trained."
            )
        alphas = as_list(self.alpha)
        if alphas is None:
            alphas = [self.alpha] * len(takers)
        if len(alphas) != len(takers):
            raise ValueError(
                f"alpha must have one value for each of the {len(takers)} "
                f"{kind} layer(s) to train, got {self.alpha!r}."
            )
        for rbm, alpha in zip(takers, alphas, strict=True):
            names = {"class_weight", "unlabeled"} if is_classifier(self) else set()
            settings = {name: self._given[name] for name in names}
            settings |= {} if alpha is None else {"alpha": alpha}
            if isinstance(rbm, BaseSearch):
                member = clone(member_template(rbm)).set_params(**settings)
                settings = {name: settings[name] for name in names - {"unlabeled"}}
                settings |= {"rbm": member} | (
                    {} if alpha is None else {"alphas": [alpha]}
                )
            rbm.set_params(**settings)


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
        if reader.forecast:
            warnings.warn(
                "This network follows a forecast for rows after its last training "
                "date. The export gives them the recent dates' effect, with no drift "
                "or widening. Use to_onnx, or fit with time_column=None.",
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
        if self._had_blanks or reader.fill_values is not None:
            warnings.warn(
                "This network was fitted on rows with missing values. The export "
                "refuses such a row, and in ONNX it gives NaN. Pass impute=True.",
                UserWarning,
                stacklevel=2,
            )
        return set_attributes(self._in_sklearn(), attributes.column_names(self))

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
        fill_values = read_reader(self).fill_values
        if self.rbms_:
            if (first := read_committee(self.rbms_[0]).members[0]).mean_field_steps:
                raise ValueError(
                    "This network infers a missing value from the rest of its row, "
                    "which scikit-learn's cannot. Fit it with alpha=0 and one hidden "
                    "layer, or behind an imputer that can be exported."
                )
            values = first.mean
        if fill_values is not None:
            values = np.where(np.isnan(fill_values), values, fill_values)
        imputer = SimpleImputer().set_output(transform="default").fit(values[None])
        return set_attributes(imputer, attributes.column_names(self))
