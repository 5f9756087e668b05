"""What the classifiers share that stack RBMs and then fine-tune them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

from sklearn.frozen import FrozenEstimator

from .._devices import place, to_host
from .._kernels.noise import Noise
from .._kernels.threads import reproducible_threads
from .._models.coding import Scaling
from .._models.network import Network, log_posterior
from .._models.parameters import Layer, NetworkParameters
from .._training.columns import ColumnStatistics
from .._training.fine_tuning import FineTuningSettings, fine_tune
from .._training.matrices import map_rows
from .._training.rbm_records import RBMSettings
from .._typing import Array, Matrix
from .auto import DataShape
from .base import BaseTrainedEstimator
from .classification_rbm import ClassificationRBM
from .classifier import PosteriorClassifierMixin
from .fitting import fitting
from .input_checks import check_features, output_dtype
from .network_settings import fine_tuning_settings
from .parameter_checks import check_verbose, draw_seeds
from .pretraining import Recipe, stack_settings, start_network, without_holes
from .reporting import reporting_fine_tuning
from .templates import TemplateMixin, as_list, fitted_rbms


class BaseNetworkClassifier(
    PosteriorClassifierMixin, TemplateMixin, BaseTrainedEstimator
):
    """A subclass says which RBMs it stacks, and what each of them turns into."""

    alpha: Any
    hidden_layer_sizes: Any
    unlabeled: Any
    random_state: Any
    _associative: ClassVar[bool]

    @fitting
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> "BaseNetworkClassifier":
        """Pretrain the layers from the bottom up, and then fine-tune them together.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features), default=None
            Rows for early stopping, instead of a share of X.
        y_val : array-like of shape (n_val,), default=None
            Their labels.
        sample_weight_val : array-like of shape (n_val,), default=None
            Their weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = check_features(self, X, reset=True)
        everything = self._training_rows(X, y, sample_weight, reset=True)
        split_seed, rbm_seed, noise_seed = draw_seeds(self.random_state, 3)
        recipe, unlabelled = self._recipe(), everything.unlabelled()
        statistics = self._column_statistics(everything)
        rbms = self._layer_rbms(statistics, rbm_seed)
        shape = DataShape(
            len(everything) - len(unlabelled),
            self.n_features_in_,
            len(self.classes_),
            len(unlabelled),
            statistics.n_holes > 0,
        )
        polishing = self._polishing(rbms, stack_settings(rbms, shape))
        validation_set = X_val, y_val, sample_weight_val
        training, validation = self._split(
            everything,
            *validation_set,
            split_seed,
            auto_holds_out=polishing is None,
        )
        rows, validation = self._weigh_classes(training, validation)
        shape = replace(shape, n_rows=len(rows))
        by_layer = stack_settings(rbms, shape)
        if any(settings.gaussian_hidden for settings in by_layer):
            raise ValueError(
                "A network's hidden units are logistic, so rbm cannot have "
                "gaussian='hidden'."
            )
        settings = fine_tuning_settings(
            self,
            shape,
            by_layer[0].dtype,
            polishing=None if validation else polishing,
            freeze_hidden=recipe.freeze_hidden,
            classifies=recipe.pretrained and by_layer[-1].n_classes > 0,
            depth=len(rbms),
        )
        monitor, noise = self._monitor(), Noise(noise_seed)
        check_verbose(self.verbose)

        start = start_network(
            self._task.begin_fit(len(rbms) * recipe.pretrained + 1),
            recipe,
            rbms,
            by_layer,
            training.joined(unlabelled),
            rows.joined(unlabelled),
            y,
            shape.n_classes,
            noise,
        )
        self.rbms_ = fitted_rbms(self, rbms) if recipe.pretrained else []
        self._scalings = [(coding.centre, coding.scale) for coding in start.codings]
        self._column_means = start.column_means
        if validation is not None:
            own = validation.X is X
            validation = validation.with_inputs(
                start.X if own else self._without_holes(validation.X)
            )
        self._store_choices(settings)
        with reporting_fine_tuning(self._task, monitor, settings.max_iter):
            layers = fine_tune(
                settings,
                start.layers,
                start.codings,
                rows.with_inputs(start.X),
                validation,
                monitor,
                noise,
                associative=self._associative,
            )
        self._store(layers)
        self._store_curves(monitor)
        return self

    def _log_posterior(self, X: Matrix) -> Array:
        X = self._without_holes(X)
        dtype = output_dtype(X)
        scalings = [Scaling(*pair) for pair in self._scalings]
        folded = to_host(list(map(Layer, self.coefs_, self.intercepts_)))
        with reproducible_threads():
            network = Network.from_folded(folded, scalings, self._associative)
            layers = NetworkParameters(network.layers, dtype).layers
            network = place(replace(network, layers=layers), X)
            return map_rows(
                lambda inputs, _: log_posterior(network, inputs),
                X,
                scalings[0],
                dtype,
                network.width,
            )

    def _without_holes(self, X: Matrix) -> Matrix:
        return without_holes(
            X, self.rbms_[0] if self.rbms_ else None, to_host(self._column_means)
        )

    def _recipe(self) -> Recipe:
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
        takers = takers if self._recipe().pretrained else []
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

    def _store(self, layers: Sequence[Layer]) -> None:
        self.coefs_ = [layer.weights.copy() for layer in layers]
        self.intercepts_ = [layer.bias.copy() for layer in layers]

    def _store_choices(self, settings: FineTuningSettings) -> None:
        self.max_iter_ = settings.max_iter
        self.weight_decay_ = settings.weight_decay
        adam = settings.solver == "adam"
        self.learning_rate_ = settings.learning_rate if adam else None
        self.batch_size_ = settings.batch_size if adam else None
        self.input_dropout_ = settings.input_dropout if adam else None
        self.hidden_dropout_ = settings.hidden_dropout if adam else None
