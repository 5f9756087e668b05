"""What the classifiers share that stack RBMs and then fine-tune them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._checks import Parameters, draw_seeds
from ..._data.inputs import warn_of_outliers
from ..._data.missing import has_missing
from ..._data.rows import Rows
from ..._data.statistics import ColumnStatistics
from ..._devices import to_host
from ..._inference.network import completed, network_log_probabilities
from ..._kernels.random import Generator
from ..._models.fitted import FittedNetwork, FittedRBM
from ..._models.parameters import Layer
from ..._models.scaling import Scaling
from ..._runtime.tasks import Task
from ..._training.auto import DataShape
from ..._training.fine_tuning import FineTuningSettings, fine_tune
from ..._training.monitor import Monitor
from ..._training.records import RBMSettings
from ..._training.settings import fine_tuning_settings
from ..._training.splits import split_rows
from ..._training.stacking import Unfolding, start_network
from ..._typing import Array, Matrix
from ..classification_rbm import ClassificationRBM
from .attributes import read_model, write_curves
from .classifier import BaseClassifier
from .estimator import ESTIMATOR, BaseValidatedModel
from .stacks import fitted_rbms, pretrain, stack_settings
from .templates import BaseNestedModel, as_list


@dataclass(**ESTIMATOR)
class BaseNetworkClassifier(BaseClassifier, BaseNestedModel, BaseValidatedModel):
    """A subclass says which RBMs it stacks, and what each of them turns into."""

    hidden_layer_sizes: Any = None
    _: KW_ONLY
    alpha: Any = None
    rbm: Any = None
    solver: str = "scg"
    max_iter: int | str = "auto"
    weight_decay: float | str = "auto"
    learning_rate: float | str = "auto"
    batch_size: int | str = "auto"
    input_dropout: float | str = "auto"
    hidden_dropout: float | str = "auto"
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int = 6
    tol: float = 0.0
    class_weight: Any = None
    unlabeled: Any = None
    verbose: int = 0
    random_state: Any = None

    _associative: ClassVar[bool]

    @property
    def input_scale_(self) -> Array:
        """The spread by which the first layer divides each of its inputs."""
        check_is_fitted(self)
        return self._scalings[0][1]

    def _train(self, task: Task, everything: Rows, validation: Rows | None) -> None:
        given, unfolding = Parameters(self), self._unfolding()
        split_seed, rbm_seed, seed = draw_seeds(self.random_state, 3)
        unlabelled = everything.unlabelled()
        warn_of_outliers(self, everything)
        rbms = self._layer_rbms(everything.statistics, rbm_seed)
        shape = DataShape.of(everything.statistics, self._n_classes, len(unlabelled))
        polishing = self._polishing(rbms, stack_settings(rbms, shape))
        training, validation = split_rows(
            given, everything, validation, split_seed, auto_holds_out=polishing is None
        )
        rows, validation = self._weigh_classes(training, validation)
        shape = replace(shape, n_rows=len(rows))
        by_layer = stack_settings(rbms, shape)
        if not all(settings.units.binary_hidden for settings in by_layer):
            raise ValueError(
                "A network's hidden units are logistic, so rbm cannot have "
                "gaussian='hidden'."
            )
        settings = fine_tuning_settings(
            given,
            shape,
            by_layer[0].dtype,
            polishing=None if validation else polishing,
            classifies=unfolding.pretrained and by_layer[-1].n_classes > 0,
            depth=len(rbms),
        )
        monitor, rng = Monitor.of(given), Generator(seed)
        task.begin_fit(len(rbms) * unfolding.pretrained + 1)
        unweighted = training.joined(unlabelled)  # An RBM adds class weights itself.

        def train(depth: int, fed: Rows) -> FittedRBM:
            own = fed if rows is training else unweighted.with_inputs(fed.X)
            return pretrain(task, rbms[depth], own)

        start, X = start_network(
            unfolding, rows.joined(unlabelled), by_layer, train, shape.n_classes, rng
        )
        self.rbms_ = fitted_rbms(self, rbms) if unfolding.pretrained else []
        self._scalings = [(scaling.centre, scaling.scale) for scaling in start.scalings]
        self._column_means = start.mean
        if validation is not None:
            own = validation.X is rows.X
            filled = X if own else completed(validation.X, start.first_rbm, start.mean)
            validation = validation.with_inputs(filled)
        self._store_settings(settings)
        start = replace(start, associative=self._associative)
        n_steps = settings.max_iter
        with (
            task.running("fine-tuning", n_steps) as run,
            self._reporting(run, monitor, n_steps),
        ):
            layers = fine_tune(
                settings, start, rows.with_inputs(X), validation, monitor, rng
            )
        self._store(layers, monitor)

    def _log_posterior(self, X: Matrix) -> Array:
        model = FittedNetwork(
            to_host(list(map(Layer, self.coefs_, self.intercepts_))),
            [Scaling(*pair) for pair in self._scalings],
            self._associative,
            read_model(self.rbms_[0]) if self.rbms_ and has_missing(X) else None,
            to_host(self._column_means),
        )
        return network_log_probabilities(model, X)

    def _unfolding(self) -> Unfolding:
        raise NotImplementedError

    def _layer_rbms(self, statistics: ColumnStatistics, seed: int) -> list[Any]:
        """For each hidden layer, an RBM to fit or a frozen one."""
        raise NotImplementedError

    def _polishing(
        self, rbms: Sequence[Any], by_layer: Sequence[RBMSettings]
    ) -> int | None:
        """The iterations of fine-tuning that a converged start wants, or None."""
        raise NotImplementedError

    def _hand_down(self, rbms: Sequence[Any], reason: str) -> None:
        """Give the outer settings to the classification RBMs that are to train."""
        takers = [rbm for rbm in rbms if isinstance(rbm, ClassificationRBM)]
        takers = takers if self._unfolding().pretrained else []
        if self.alpha is not None and not takers:
            frozen = isinstance(rbms[-1], FrozenEstimator)
            raise ValueError(
                f"alpha has no effect: {'With rbm frozen' if frozen else reason}, no "
                "ClassificationRBM is trained."
            )
        alphas = as_list(self.alpha)
        if alphas is None:
            alphas = [self.alpha] * len(takers)
        if len(alphas) != len(takers):
            raise ValueError(
                f"alpha must have one value for each of the {len(takers)} "
                f"ClassificationRBM layer(s) to train, got {self.alpha!r}."
            )
        for rbm, alpha in zip(takers, alphas, strict=True):
            rbm.set_params(class_weight=self.class_weight, unlabeled=self.unlabeled)
            if alpha is not None:
                rbm.set_params(alpha=alpha)

    def _store(self, result: Sequence[Layer], monitor: Monitor) -> None:
        write_curves(self, monitor)
        self.coefs_ = [layer.weights.copy() for layer in result]
        self.intercepts_ = [layer.bias.copy() for layer in result]

    def _store_settings(self, settings: FineTuningSettings) -> None:
        self.max_iter_ = settings.max_iter
        self.weight_decay_ = settings.weight_decay
        adam = settings.solver == "adam"
        self.learning_rate_ = settings.learning_rate if adam else None
        self.batch_size_ = settings.batch_size if adam else None
        self.input_dropout_ = settings.input_dropout if adam else None
        self.hidden_dropout_ = settings.hidden_dropout if adam else None
