"""What the estimators share that stack RBMs and then fine-tune them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._checks import draw_seeds
from .._constructors import ESTIMATOR
from .._inference.prediction import completed
from .._network.fit_network import NetworkPlan, NetworkResult, fit_network
from .._rows.missing import has_missing
from .._rows.statistics import ColumnStatistics
from .._runtime.tasks import Observer, Task
from .._tuning import auto
from .._typing import Array, ColumnList, Constraints, Matrix, Seed
from . import attributes
from .arguments import FitArguments, Training, as_list
from .attributes import read_predictor, set_attributes
from .base import BaseModel, fit_with_validation
from .base_rbm import BaseSupervisedRBM
from .base_search import BaseSearch, member_template
from .columns import monotonic_signs
from .predictor_mixin import PredictorMixin
from .templates import fitted_layers, layer_plan, layer_sizes


@dataclass(**ESTIMATOR)
class BaseNetwork(PredictorMixin, BaseModel):
    """The base of the fine-tuned stacks. A subclass says which RBMs it stacks."""

    hidden_layer_sizes: int | Sequence[int] | None = None
    _: KW_ONLY
    alpha: float | Sequence[float] | None = None
    rbm: Any = None
    categorical_features: ColumnList = "auto"
    n_bins: int | str | None = "auto"
    monotonic_cst: Constraints = None
    time_column: str | int | None = "auto"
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
    random_state: Seed = None

    _associative: ClassVar[bool] = False

    fit = fit_with_validation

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

    def _read_training(self, arguments: FitArguments) -> Training:
        # Layers that do not match the templates are named before a frozen RBM reads X.
        layer_sizes(self, default_depth=1)
        return super()._read_training(arguments)

    def _train(self, training: Training, task: Task) -> None:
        arguments = training.arguments
        rows = training.rows
        deadline = training.deadline
        sizes = layer_sizes(self, default_depth=1 + self._associative)
        held_out = self._validation_rows(training)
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
            training.as_predicted,
            associative=self._associative,
            **unfolding,
        )
        result = fit_network(plan, rows, held_out, task)
        set_attributes(self, fitted(result))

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
