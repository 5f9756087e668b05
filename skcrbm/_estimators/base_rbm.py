"""What all RBM estimators share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._kernels.noise import Noise
from .._kernels.products import Inputs
from .._kernels.threads import reproducible_threads
from .._models import rbm as model
from .._models.coding import Coding
from .._models.parameters import RBMParameters
from .._models.sampling import gibbs_step
from .._training.columns import ColumnStatistics, column_statistics
from .._training.rbm import train_rbm
from .._training.rbm_records import Checkpoint, RBMSettings
from .._training.rows import Rows, map_rows
from .._typing import Array, Matrix
from .auto import DataShape
from .base import BaseTrainedEstimator
from .input_checks import check_features, output_dtype
from .parameter_checks import check_bool, draw_seeds
from .rbm_settings import rbm_settings


class BaseRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseTrainedEstimator):
    """The fitted attributes *are* the model: every method reads it from them."""

    max_iter: int | str
    warm_start: bool
    random_state: Any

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
        return self._hidden_means(self._check_fitted_input(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    # Training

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

    @reproducible_threads()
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
            monitor.validation_losses = list(self.validation_loss_curve_ or [])
        else:
            # Kept, so that a warm start on the same rows holds out the same ones.
            self._seeds = draw_seeds(self.random_state, 2)
        split_seed, training_seed = self._seeds
        rows, validation = self._weigh_classes(
            *self._split(rows, *validation_set, split_seed)
        )
        statistics = column_statistics(rows)
        if population is not None:
            statistics = statistics.with_spread_of(population)
        if previous is not None:
            statistics = previous.statistics.extended_by(statistics)
        n_classes = len(getattr(self, "classes_", ()))
        shape = DataShape(statistics.n_rows, self.n_features_in_, n_classes)
        n_hidden = None if previous is None else len(self.components_)
        settings = rbm_settings(self, shape, len(rows), n_hidden, partial=partial)
        if previous and previous.coding.gaussian_hidden != settings.gaussian_hidden:
            raise ValueError(
                "gaussian asks for other hidden units than the model to continue has."
            )
        self._store(
            train_rbm(
                settings, rows, statistics, validation, monitor, previous, training_seed
            )
        )
        self._store_choices(settings)
        self._store_curves(monitor)

    def _store_choices(self, settings: RBMSettings) -> None:
        self.n_components_ = settings.n_hidden
        self.learning_rate_ = settings.learning_rate
        self.learning_rate_schedule_ = settings.schedule
        self.average_ = settings.average
        self.weight_decay_ = settings.weight_decay
        self.batch_size_ = settings.batch_size
        self.max_iter_ = settings.n_epochs
        if hasattr(self, "learn_variance"):
            self.learn_variance_ = settings.min_variance is not None
        if settings.n_classes:
            self.alpha_ = settings.objective.alpha
            self.input_dropout_ = settings.input_dropout

    def _store(self, checkpoint: Checkpoint) -> None:
        folded, coding = checkpoint.folded, checkpoint.coding
        self.components_ = folded.weights.T
        self.intercept_hidden_ = folded.hidden_bias
        self.intercept_visible_ = folded.visible_bias
        if folded.has_labels:
            self.label_components_ = folded.label_weights.T
            self.intercept_label_ = folded.label_bias
        self.visible_units_ = np.where(coding.gaussian, "gaussian", "bernoulli")
        variance = folded.variance if folded.has_variances else coding.scale**2
        self.visible_variance_ = np.where(coding.gaussian, variance, 1.0)
        self.feature_offset_ = coding.offset.copy()
        self.feature_scale_ = coding.span.copy()
        self.feature_mean_ = checkpoint.statistics.mean.copy()
        self._training_state = checkpoint.state()

    def _checkpoint(self) -> Checkpoint:
        folded = self._folded().astype(np.float64, variances=True)
        folded.log_variance[:] = np.log(self.visible_variance_)
        return Checkpoint.from_state(folded, self._training_state)

    # The fitted model

    def _folded(self) -> RBMParameters:
        n_hidden, n_visible = self.components_.shape
        n_classes = len(getattr(self, "intercept_label_", ()))
        folded = RBMParameters(n_visible, n_hidden, n_classes, np.float64)
        folded.weights[:] = self.components_.T
        folded.hidden_bias[:] = self.intercept_hidden_
        folded.visible_bias[:] = self.intercept_visible_
        if n_classes:
            folded.label_weights[:] = self.label_components_.T
            folded.label_bias[:] = self.intercept_label_
        return folded

    def _coded(self, dtype: Any) -> tuple[model.RBM, Coding]:
        coding = Coding(
            centre=self.feature_mean_,
            scale=self.feature_scale_ * np.sqrt(self.visible_variance_),
            gaussian=self.visible_units_ == "gaussian",
            offset=self.feature_offset_,
            span=self.feature_scale_,
            gaussian_hidden=self._training_state["coding"]["gaussian_hidden"],
        )
        return model.RBM.from_folded(self._folded(), coding, dtype), coding

    def _check_fitted_input(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return check_features(self, X)

    def _evaluate(
        self,
        function: Callable[[model.RBM, Inputs], Array],
        X: Matrix,
        *,
        dense: bool = False,
    ) -> Array:
        return self._map_rows(
            lambda rbm, _, inputs, __: function(rbm, inputs), X, dense=dense
        )

    def _map_rows(
        self,
        function: Callable[[model.RBM, Coding, Inputs, slice], Array],
        X: Matrix,
        dtype: Any = None,
        *,
        dense: bool = False,
    ) -> Array:
        """``dense`` says that ``function`` forms whole rows even from sparse ones."""
        dtype = output_dtype(X) if dtype is None else dtype
        with reproducible_threads():
            rbm, coding = self._coded(dtype)
            return map_rows(
                lambda inputs, part: function(rbm, coding, inputs, part),
                X,
                coding,
                dtype,
                width=max(rbm.parameters.shape[0 if dense else 1 :]),
            )

    def _hidden_means(self, X: Matrix, dtype: Any = None) -> Array:
        return self._map_rows(
            lambda rbm, _, inputs, __: model.hidden_activation(rbm, inputs), X, dtype
        )

    def _free_energy(self, X: Matrix, labels: Array | None, dtype: Any = None) -> Array:
        def energy(rbm: model.RBM, _: Coding, inputs: Inputs, part: slice) -> Array:
            return model.free_energy(
                rbm, inputs, None if labels is None else labels[part]
            )

        return self._map_rows(energy, X, dtype)

    def _gibbs(self, X: Matrix, labels: Array | None, random_state: Any) -> Array:
        noise = Noise(*draw_seeds(random_state, 1))

        def step(rbm: model.RBM, coding: Coding, inputs: Inputs, part: slice) -> Array:
            drawn = gibbs_step(
                rbm, inputs, None if labels is None else labels[part], noise
            )
            return coding.decode(drawn, two_valued=True)

        return self._map_rows(step, X, dense=True)
