"""What all RBM estimators share."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from .._devices import to_host
from .._models.rbm import hidden_activation
from .._training.columns import ColumnStatistics
from .._training.monitor import Monitor
from .._training.rbm import train_rbm
from .._training.rbm_records import Checkpoint, RBMSettings, TrainingSet
from .._training.rows import Rows
from .._typing import Array
from .auto import DataShape
from .base import BaseTrainedEstimator, FloatTransformerMixin
from .devices import follows_input
from .input_checks import check_fitted_input
from .parameter_checks import check_bool, draw_seeds
from .rbm_likelihood import LikelihoodMixin
from .rbm_settings import rbm_settings
from .reporting import reporting

_CURVES = "reconstruction", "free_energy_gap"


class BaseRBM(
    ClassNamePrefixFeaturesOutMixin,
    FloatTransformerMixin,
    LikelihoodMixin,
    BaseTrainedEstimator,
):
    """Training an RBM, and writing its fitted attributes."""

    max_iter: int | str
    warm_start: bool
    random_state: Any

    @follows_input
    def transform(self, X: Any) -> Array:
        """Compute the exact mean of each hidden unit, given a row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to transform.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            For binary units, p(h = 1 | x). A classifier sums over the classes; it never
            sees a label.
        """
        return self._evaluate(hidden_activation, check_fitted_input(self, X))

    @property
    def _n_features_out(self) -> int:
        return self._n_hidden

    def _resumes(self, *, partial: bool) -> bool:
        """Whether this call to fit or partial_fit continues a fitted model."""
        warm_start = check_bool(self.warm_start, "warm_start")
        if partial and self._stops_early(auto=False):
            raise ValueError("partial_fit cannot stop early: set early_stopping=False.")
        return (partial or warm_start) and self.__sklearn_is_fitted__()

    def _weigh_classes(
        self, rows: Rows, validation: Rows | None
    ) -> tuple[Rows, Rows | None]:
        return rows, validation

    def _train(
        self,
        rows: Rows,
        validation_set: tuple[Any, Any, Any] = (None, None, None),
        *,
        partial: bool,
        population: ColumnStatistics | None = None,
    ) -> None:
        """``population`` stands in for the rows in choosing the units and scales."""
        monitor, previous = self._monitor(), None
        if self._resumes(partial=partial):
            previous = self._checkpoint()
            monitor.losses = list(self.loss_curve_)
            monitor.curves = {
                name: list(getattr(self, f"{name}_curve_") or []) for name in _CURVES
            }
            monitor.validation_losses = list(self.validation_loss_curve_ or [])
        else:
            # Kept, so that a warm start on the same rows holds out the same ones.
            self._seeds = draw_seeds(self.random_state, 2)
        split_seed, training_seed = self._seeds
        data = self._training_set(
            rows, validation_set, split_seed, previous, population
        )
        statistics = data.statistics
        shape = DataShape(
            max(statistics.n_rows - data.n_unlabelled, 1),
            self.n_features_in_,
            len(getattr(self, "classes_", ())),
            data.n_unlabelled,
            statistics.n_holes > 0,
        )
        settings = rbm_settings(
            self,
            shape,
            max(len(data.labelled), len(data.unlabelled)),
            None if previous is None else self._n_hidden,
            partial=partial,
            generative=previous is not None and previous.generative,
        )
        if previous and previous.coding.gaussian_hidden != settings.gaussian_hidden:
            raise ValueError(
                "gaussian asks for other hidden units than the model to continue has."
            )
        self._store_choices(settings)
        n_epochs = settings.n_epochs
        with reporting(self._task.begin_fit(n_epochs), monitor, n_epochs):
            self._store(train_rbm(settings, data, monitor, previous, training_seed))
        self._store_curves(monitor)

    def _training_set(
        self,
        rows: Rows,
        validation_set: tuple[Any, Any, Any],
        seed: int,
        previous: Checkpoint | None,
        population: ColumnStatistics | None,
    ) -> TrainingSet:
        labelled, validation = self._weigh_classes(
            *self._split(rows, *validation_set, seed)
        )
        unlabelled = rows.unlabelled()
        if unlabelled and getattr(self, "unlabeled_weight", None) == 0:
            unlabelled = unlabelled[:0]
        if not (labelled or unlabelled):
            raise ValueError("y has no labelled row, and unlabeled_weight is 0.")
        statistics = self._column_statistics(labelled.joined(unlabelled))
        n_unlabelled = len(unlabelled)
        if population is not None:
            statistics = statistics.with_spread_of(population)
        if previous is not None:
            statistics = previous.statistics.extended_by(statistics)
            is_repeat = statistics is previous.statistics
            n_unlabelled = previous.n_unlabelled + (0 if is_repeat else n_unlabelled)
        return TrainingSet(labelled, unlabelled, validation, statistics, n_unlabelled)

    def _store_choices(self, settings: RBMSettings) -> None:
        self.n_components_ = settings.n_hidden
        self.learning_rate_ = settings.learning_rate
        self.learning_rate_schedule_ = settings.schedule
        self.average_ = settings.average
        self.weight_decay_ = settings.weight_decay
        self.batch_size_ = settings.batch_size
        self.max_iter_ = settings.n_epochs
        if hasattr(self, "learn_variance"):
            self.learn_variance_ = settings.learn_variance
        if settings.n_classes:
            self.alpha_ = settings.objective.alpha
            self.input_dropout_ = settings.input_dropout

    def _store_curves(self, monitor: Monitor) -> None:
        super()._store_curves(monitor)
        for name in _CURVES:
            setattr(self, f"{name}_curve_", list(monitor.curves.get(name, ())) or None)

    def _store(self, checkpoint: Checkpoint) -> None:
        folded, coding = checkpoint.folded, checkpoint.coding
        self.components_ = folded.weights.T
        self.intercept_hidden_ = folded.hidden_bias
        self.intercept_visible_ = folded.visible_bias
        if folded.has_labels:
            self.label_components_ = folded.label_weights.T
            self.intercept_label_ = folded.label_bias
        variance = folded.variance if folded.has_variances else coding.scale**2
        self.visible_variance_ = np.where(coding.gaussian, variance, 1.0)
        self.feature_offset_ = coding.offset.copy()
        self.feature_scale_ = coding.span.copy()
        self.feature_mean_ = checkpoint.statistics.mean.copy()
        self._training_state = checkpoint.state()

    def _checkpoint(self) -> Checkpoint:
        folded = self._folded().astype(np.float64, variances=True)
        folded.log_variance[:] = np.log(to_host(self.visible_variance_))
        return Checkpoint.from_state(folded, self._training_state)
