"""What the estimators share that stack RBMs and then fine-tune them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from ..._checks import Parameters, draw_seeds
from ..._data.missing import has_missing
from ..._data.rows import Rows
from ..._data.statistics import ColumnStatistics
from ..._devices import host_view, to_host
from ..._inference.network import completed, network_outputs
from ..._kernels.elementary import log_softmax
from ..._kernels.random import Generator
from ..._models.fitted import Committee, FittedNetwork
from ..._models.parameters import Layer
from ..._models.scaling import Scaling
from ..._runtime.tasks import Task
from ..._training.fine_tuning import FineTuningSettings, fine_tune
from ..._training.monitor import Monitor
from ..._training.records import RBMSettings
from ..._training.settings import fine_tuning_settings
from ..._training.splits import split_rows
from ..._training.stacking import Unfolding, start_network
from ..._typing import Array, Matrix
from .attributes import read_committee, write_curves
from .classifier import BaseClassifier
from .estimator import ESTIMATOR, BaseValidatedModel
from .nested import BaseNestedModel, as_list
from .rbm import BaseSupervisedRBM
from .search import BaseSearch, member_template
from .stacks import fitted_rbms, pretrain, stack_settings


@dataclass(**ESTIMATOR)
class BaseNetwork(BaseNestedModel, BaseValidatedModel):
    """A subclass says which RBMs it stacks, and what each of them turns into."""

    hidden_layer_sizes: Any = None
    _: KW_ONLY
    alpha: Any = None
    rbm: Any = None
    categorical_features: Any = "auto"
    n_bins: int | str | None = None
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
        rbms = self._layer_rbms(everything.statistics, rbm_seed)
        shape = self._shape(everything.statistics, len(unlabelled))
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
            classifies=unfolding.predicts(by_layer[-1], rows),
            depth=len(rbms),
        )
        monitor, rng = Monitor.of(given), Generator(seed)
        task.begin_fit(len(rbms) * unfolding.pretrained + 1)
        unweighted = training.joined(unlabelled)  # An RBM adds class weights itself.

        def train(depth: int, fed: Rows) -> Committee:
            own = (
                fed
                if rows is training
                else replace(unweighted, X=fed.X, layout=fed.layout)
            )
            committee = pretrain(task, rbms[depth], own)
            if committee.knots is None:
                return committee
            return replace(committee, knots=self._as_outputs(committee.knots))

        n_outputs = 1 if shape.regression else shape.n_classes
        start, X = start_network(
            unfolding, rows.joined(unlabelled), by_layer, train, n_outputs, rng
        )
        self.rbms_ = fitted_rbms(self, rbms) if unfolding.pretrained else []
        self._scalings = [(scaling.centre, scaling.scale) for scaling in start.scalings]
        self._column_means = start.mean
        self._had_blanks = everything.statistics.n_missing > 0
        if validation is not None:
            own = validation.X is rows.X
            filled = X if own else completed(validation.X, start.first_rbm, start.mean)
            validation = self._for_fine_tuning(validation, filled)
        polishes = given.is_auto("max_iter") and settings.max_iter == polishing != 0
        if polishes and self.rbms_[-1].max_iter_ < by_layer[-1].n_epochs:
            settings = replace(settings, max_iter=1)  # Any more would overfit.
        self._store_settings(settings)
        start = replace(start, associative=self._associative)
        n_steps = settings.max_iter
        with (
            task.running("fine-tuning", n_steps) as run,
            self._reporting(run, monitor, n_steps),
        ):
            layers = fine_tune(
                settings,
                start,
                self._for_fine_tuning(rows, X),
                validation,
                monitor,
                rng,
            )
        self._store(layers, monitor)

    def _fitted_network(self, X: Matrix) -> FittedNetwork:
        first = (
            self.rbms_ and has_missing(X) and read_committee(self.rbms_[0]).members[0]
        )
        return FittedNetwork(
            to_host(list(map(Layer, self.coefs_, self.intercepts_))),
            [Scaling(*pair) for pair in self._scalings],
            self._associative,
            first or None,
            to_host(self._column_means),
        )

    def _completed(self, units: Matrix) -> Matrix:
        network = self._fitted_network(units)
        return completed(units, network.first_rbm, network.mean)

    def _as_outputs(self, labels: Array) -> Array:
        """What the output layer is trained towards."""
        return labels

    def _for_fine_tuning(self, rows: Rows, X: Matrix) -> Rows:
        return rows.with_inputs(host_view(X)).with_labels(self._as_outputs(rows.labels))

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
        """Give the outer settings to the RBMs with labels that are to train."""
        takers = [
            rbm for rbm in rbms if isinstance(rbm, BaseSupervisedRBM | BaseSearch)
        ]
        takers = takers if self._unfolding().pretrained else []
        if self.alpha is not None and not takers:
            frozen = isinstance(rbms[-1], FrozenEstimator)
            raise ValueError(
                f"alpha has no effect: {'With rbm frozen' if frozen else reason}, no "
                f"{self._example_template} is trained."
            )
        alphas = as_list(self.alpha)
        if alphas is None:
            alphas = [self.alpha] * len(takers)
        if len(alphas) != len(takers):
            raise ValueError(
                f"alpha must have one value for each of the {len(takers)} "
                f"{self._example_template} layer(s) to train, got {self.alpha!r}."
            )
        for rbm, alpha in zip(takers, alphas, strict=True):
            names = {"class_weight", "unlabeled"} & vars(self).keys()
            settings = {name: vars(self)[name] for name in names}
            settings |= {} if alpha is None else {"alpha": alpha}
            if isinstance(rbm, BaseSearch):
                member = clone(member_template(rbm)).set_params(**settings)
                settings = {name: settings[name] for name in names - {"unlabeled"}}
                settings |= {"rbm": member} | (
                    {} if alpha is None else {"alphas": [alpha]}
                )
            rbm.set_params(**settings)

    def _store(self, result: Sequence[Layer], monitor: Monitor) -> None:
        write_curves(self, monitor)
        self.initial_loss_, self.initial_validation_loss_ = monitor.initial_losses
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


@dataclass(**ESTIMATOR)
class BaseNetworkClassifier(BaseClassifier, BaseNetwork):
    _: KW_ONLY
    class_weight: Any = None
    unlabeled: Any = None

    def _log_posterior(self, X: Matrix) -> Array:
        return network_outputs(self._fitted_network(X), X, log_softmax)

    @property
    def _learns_from_blanks(self) -> bool:
        top = (as_list(self.rbm) or [self.rbm])[-1]
        alpha = getattr(top, "alpha", "auto") if self.alpha is None else self.alpha
        return isinstance(alpha, str)
