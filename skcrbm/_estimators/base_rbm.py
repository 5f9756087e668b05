"""What all RBM estimators share."""

import warnings
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from .. import _checks as checks
from .._checks import check_dtype, check_integer
from .._constructors import ESTIMATOR
from .._devices import place, to_host
from .._frames.labels import repeat_scalar
from .._frames.schema import with_index_of
from .._frames.tables import check_table
from .._inference import by_row as inference
from .._inference.partition import estimate_log_partition
from .._inference.sampling import Sampler, gibbs_rows
from .._kernels.random import Generator, seeded
from .._rows.matrices import new_result
from .._runtime.tasks import Observer, Task, with_callbacks
from .._tuning import auto
from .._tuning.fit_rbm import fit_rbm
from .._tuning.plans import RBMResult
from .._typing import (
    Array,
    ColumnList,
    Constraints,
    Matrix,
    Seed,
    TableLike,
    VectorLike,
)
from . import attributes
from .arguments import FitArguments, Training
from .attributes import read_model, read_reader, set_attributes
from .base import BaseModel, fit_with_validation, fitted_method
from .columns import monotonic_signs
from .inner_rbms import rbm_plan
from .predictor_mixin import PredictorMixin

if TYPE_CHECKING:
    from typing_extensions import Self


@dataclass(**ESTIMATOR)
class BaseRBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseModel):
    n_components: int | str = "auto"
    _: KW_ONLY
    categorical_features: ColumnList = "auto"
    n_bins: int | str | None = None
    sampler: str = "cd"
    n_gibbs_steps: int = 1
    solver: str = "adam"
    learning_rate: float | str = "auto"
    learning_rate_schedule: str = "auto"
    average: bool | str = "auto"
    momentum: float = 0.9
    weight_decay: float | str = "auto"
    sparsity_target: float | None = None
    sparsity_strength: float = 10.0
    batch_size: int | str = "auto"
    max_iter: int | str = "auto"
    shuffle: bool = True
    centering: bool = True
    init: str = "normal"
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    n_iter_no_change: int | str = "auto"
    tol: float = 0.0
    warm_start: bool = False
    dtype: DTypeLike = "float32"
    verbose: int = 0
    random_state: Seed = None

    _defaults: ClassVar[auto.Defaults] = auto.FEATURES

    fit = fit_with_validation

    @with_callbacks
    def partial_fit(
        self,
        X: TableLike,
        y: VectorLike | None = None,
        sample_weight: VectorLike | None = None,
    ) -> "Self":
        """Train for one epoch over these rows, in batches.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The next rows of the stream.
        y : array-like of shape (n_samples,), default=None
            Their targets. A plain RBM ignores them.
        sample_weight : array-like of shape (n_samples,), default=None
            Relative weights. Rows of zero weight are left out altogether.

        Returns
        -------
        self
            The updated estimator.
        """
        return self._fit_or_undo(FitArguments(X, y, sample_weight, partial=True))

    @fitted_method
    def transform(self, X: TableLike) -> Array:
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
        return inference.hidden_means(read_model(self), self._read_inputs(X))

    @fitted_method
    def gibbs(
        self, X: TableLike, y: VectorLike | None = None, *, random_state: Seed = None
    ) -> Array:
        """Take one Gibbs step from each row: draw hidden units, then a new row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to start from.
        y : array-like of shape (n_samples,), default=None
            For a classifier, labels to hold fixed, so that repeated steps sample
            p(x | y). Without them the steps sample p(x).
        random_state : int, RandomState instance or None, default=None
            Seeds this step alone. To run a chain, pass None or one ``RandomState``:
            an int would repeat the same noise at every step.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The new rows, in the units of X.
        """
        units = self._read(X)
        rng = seeded(random_state)
        labels = self._optional_labels(y, units.shape[0])
        drawn = gibbs_rows(read_model(self), units, labels, rng)
        return with_index_of(X, self._rows_of(drawn, rng))

    @fitted_method
    def sample(
        self,
        n_samples: int = 1,
        y: VectorLike | None = None,
        *,
        n_steps: int = 1000,
        n_temperatures: int = 1,
        means: bool = False,
        random_state: Seed = None,
    ) -> Any:
        """Draw new rows, each from a Markov chain of its own.

        A chain starts from independent columns, lets the weights in over the first
        half of its steps, and takes plain Gibbs steps in the second.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        y : label or array-like of shape (n_samples,), default=None
            For a classifier, the class of all rows or of each. Without it the model
            draws the classes too.
        n_steps : int, default=1000
            Gibbs steps for each chain.
        n_temperatures : int, default=1
            With more than 1, parallel tempering: each chain has this many replicas,
            from independent columns up to the model, and neighbours swap their states.
            That weighs far-apart modes rightly, at as many times the cost.
        means : bool, default=False
            Whether to return each row's mean given its last hidden state, and not a
            draw. Images are then grey and smooth.
        random_state : int, RandomState instance or None, default=None
            Seeds this call alone.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The rows, in the units of the training rows.
        y : ndarray of shape (n_samples,)
            Their labels. Only a classifier returns them.
        """
        sampler = Sampler.tempered(n_steps, n_temperatures)
        return self._draw(
            sampler, n_samples, y, random_state, checks.check_bool(means, "means")
        )

    @fitted_method
    def anneal(
        self,
        n_samples: int = 1,
        y: VectorLike | None = None,
        *,
        n_steps: int = 1000,
        initial_temperature: float = 4.0,
        final_temperature: float = 0.01,
        random_state: Seed = None,
    ) -> Any:
        """Search for states of low energy, by simulated annealing.

        Each search takes Gibbs steps on exp(-E / T) while the temperature T falls
        geometrically. It ends in a local minimum of the energy E, which with enough
        steps is likely to be the global one.

        Parameters
        ----------
        n_samples : int, default=1
            The number of independent searches.
        y : label or array-like of shape (n_samples,), default=None
            For a classifier, the class to hold fixed, in all searches or in each.
        n_steps : int, default=1000
            Gibbs steps for each search.
        initial_temperature, final_temperature : float, default=4.0 and 0.01
            Of the first and the last step. The model itself has temperature 1.
        random_state : int, RandomState instance or None, default=None
            Seeds this call alone.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The visible part of each last state, in the units of the training rows.
        y : ndarray of shape (n_samples,)
            Its label. Only a classifier returns it.
        """
        sampler = Sampler.cooling(n_steps, initial_temperature, final_temperature)
        return self._draw(sampler, n_samples, y, random_state, False)

    @fitted_method
    def free_energy(self, X: TableLike, y: VectorLike | None = None) -> Array:
        """Compute -log p(x) or -log p(x, y), up to the model's one constant.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. Missing values are summed out by mean field, which gives an upper
            bound.
        y : array-like of shape (n_samples,), default=None
            For a classifier, their labels. Without them, the classes are summed over.

        Returns
        -------
        ndarray of shape (n_samples,)
            Lower is more probable.
        """
        energy = self._free_energy(self._read(X), y)
        return energy - self._log_share_of_state(X)

    @fitted_method
    def log_partition(
        self,
        X: TableLike | None = None,
        *,
        method: str = "auto",
        n_runs: int = 100,
        n_steps: int = 10_000,
        random_state: Seed = None,
    ) -> tuple[float, float]:
        """Compute the constant log Z in ``log p(x) = -free_energy(x) - log Z``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features), default=None
            For "reverse" alone: typical rows to start the runs from. Without them the
            runs start from samples, and cannot find a mode that sampling misses.
        method : {"auto", "exact", "ais", "reverse"}, default="auto"
            "exact" sums over the states of the smaller binary layer, of at most 25
            units. "ais" is annealed importance sampling, whose errors flatter the
            likelihood. "reverse" anneals from the model down, and errs the other way.
            "auto" is "exact" up to 20 units, and else "ais".
        n_runs : int, default=100
            Independent annealing runs.
        n_steps : int, default=10000
            Temperatures in each, with one Gibbs step at each of them.
        random_state : int, RandomState instance or None, default=None
            Seeds the runs. None takes the seed of the fit, so that a model always
            gives the same estimate.

        Returns
        -------
        log_partition : float
            In nats, for the units of the training rows.
        standard_error : float
            From the spread of the runs, and so blind to what all of them miss; 0 where
            the value is exact.
        """
        method = checks.check_option(
            method, "method", ("auto", "exact", "ais", "reverse")
        )
        if X is not None and method != "reverse":
            raise ValueError("X has no effect unless method='reverse'.")
        X = None if X is None else self._read(X)
        size = check_integer(n_runs, "n_runs", 2), checks.check_steps(n_steps)
        rng = seeded(self._seeds[0] if random_state is None else random_state)
        dtype = check_dtype(self.dtype)
        return estimate_log_partition(read_model(self), X, method, *size, dtype, rng)

    @fitted_method
    def log_likelihood(
        self,
        X: TableLike,
        y: VectorLike | None = None,
        *,
        log_partition: float | None = None,
    ) -> Array:
        """Compute log p(x), or log p(x, y), for each row.

        It is a probability in two-valued columns and a density, in the units of X, in
        Gaussian ones; a category's levels have probabilities too. Other values, in a
        Bernoulli or binned column, have none and draw a warning.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows. One with missing values gets a lower bound for its observed ones.
        y : array-like of shape (n_samples,), default=None
            For a classifier, their labels. Without them, the classes are summed over.
        log_partition : float, default=None
            The first value from ``log_partition``. Without it, each call computes that
            anew with its defaults, which for a large model takes about a minute.

        Returns
        -------
        ndarray of shape (n_samples,)
            In nats; higher is more probable.
        """
        model = read_model(self)
        units = self._read(X)
        energy = self._free_energy(units, y) - self._log_share_of_state(X)
        self._warn_unless_generative(stacklevel=3)
        if inference.has_values_between_states(model, units):
            warnings.warn(
                "X has values between the states of a Bernoulli or binned column, so "
                "this log-likelihood is not normalised. Binarise those columns, or "
                "give them Gaussian units.",
                UserWarning,
                stacklevel=3,
            )
        if log_partition is None:
            log_partition, _ = self.log_partition()
        return -energy - checks.check_real(log_partition, "log_partition", -np.inf)

    @fitted_method
    def reconstruction_error(self, X: TableLike) -> Array:
        """Compute how far each row is from its mean given its hidden units' means.

        It is cheap, and shows whether training gets anywhere. It is no likelihood: a
        model that only copies its input scores well.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            The mean squared error over each row's observed values, in the units of
            ``encode(X)``.
        """
        return inference.reconstruction_errors(read_model(self), self._read(X))

    def free_energy_gap(self, X: TableLike, X_val: TableLike) -> float:
        """Compute by how much the model prefers its training rows to unseen ones.

        The partition function cancels, so this is the exact gap in mean log-likelihood.
        It grows as the model overfits.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Training rows.
        X_val : {array-like, sparse matrix} of shape (n_val, n_features)
            Rows that training has not seen.

        Returns
        -------
        float
            The mean free energy of ``X_val`` less that of X, in nats.
        """
        seen, unseen = (
            to_host(self.free_energy(rows)).mean(dtype=float) for rows in (X, X_val)
        )
        return float(unseen - seen)

    @property
    def visible_columns_(self) -> Array:
        """The column of X from which each visible unit comes."""
        check_is_fitted(self)
        return read_reader(self).unit_columns(self.n_features_in_)

    @property
    def visible_units_(self) -> Array:
        """The kind of each visible unit."""
        return self._units["visible"]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    @property
    def _n_features_out(self) -> int:
        return self.components_.shape[0]

    def _continues(self, arguments: FitArguments) -> bool:
        if arguments.partial and self._given.flag("early_stopping", False):
            raise ValueError("partial_fit cannot stop early: set early_stopping=False.")
        is_asked = self._given.flag("warm_start") or arguments.partial
        return is_asked and self.__sklearn_is_fitted__()

    def _train(self, training: Training, task: Task) -> None:
        previous = None
        if training.earlier is not None:
            previous = attributes.result_to_continue(
                training.earlier, read_reader(self)
            )
        observer = Observer(self, partial(self._attributes, training))
        plan = replace(rbm_plan(self, self), observer=observer)
        plan = plan.limited(
            training.deadline, monotonic_signs(self), training.as_predicted
        )
        result = fit_rbm(
            plan,
            training.rows,
            self._validation_rows(training),
            previous,
            task,
            partial=training.arguments.partial,
        )
        set_attributes(self, self._attributes(training, result))

    def _attributes(self, training: Training, result: RBMResult) -> dict[str, Any]:
        return attributes.of_rbm(result)

    def _rows_of(self, units: Array, rng: Generator | None) -> Any:
        """The user's table for these drawn states, or without ``rng`` these means."""
        return read_reader(self).rows(units, rng)

    def _free_energy(self, X: Matrix, y: Any) -> Array:
        labels = self._optional_labels(y, X.shape[0])
        return inference.free_energies(read_model(self), X, labels)

    def _log_share_of_state(self, X: Any) -> Array | float:
        """What takes the log probability of a row's units to that of the row."""
        reader = read_reader(self)
        if not reader.maps:
            return 0.0
        table = check_table(self, X)
        slopes = reader.log_slopes(table, self.visible_units_ == "gaussian")
        return np.asarray(slopes, table.dtype)

    def _optional_labels(self, y: Any, n_rows: int) -> Array:
        """The label to hold fixed in each row, or -1 where there is none."""
        if y is not None and not isinstance(self, BaseSupervisedRBM):
            raise ValueError(
                f"{type(self).__name__} has no classes, so y must be None."
            )
        return np.full(n_rows, -1) if y is None else self._labels_to_hold(y, n_rows)

    def _labels_to_hold(self, y: Any, n_rows: int) -> Array:
        return self._labels(y, n_rows, "y")

    def _draw(
        self, sampler: Sampler, n_samples: int, y: Any, random_state: Any, means: bool
    ) -> Any:
        model = read_model(self)
        count = check_integer(n_samples, "n_samples", 1)
        X = new_result((count, len(model.mean)), np.float64, model.like)
        labels = self._optional_labels(repeat_scalar(y, count), count)
        self._warn_unless_generative(stacklevel=4)
        rng = seeded(random_state)
        sampler.draw(model, X, labels, check_dtype(self.dtype), rng, means=means)
        rows = self._rows_of(X, None if means else rng)
        if not isinstance(self, BaseSupervisedRBM):
            return rows
        return rows, place(self._drawn_targets(X, labels, y, rng), X)

    def _drawn_targets(self, X: Array, labels: Array, y: Any, rng: Generator) -> Array:
        """The y that ``sample`` returns with the drawn units X and their labels."""
        return self.classes_[labels]

    def _warn_unless_generative(self, stacklevel: int) -> None:
        if not self.mean_field_steps_:
            warnings.warn(
                f"This {type(self).__name__} was trained with alpha 0, so it has "
                "learned nothing of the rows but their means. Fit it with alpha well "
                "above 0.",
                UserWarning,
                stacklevel=stacklevel + 1,
            )


@dataclass(**ESTIMATOR)
class BaseSupervisedRBM(PredictorMixin, BaseRBM):
    """An RBM with a label layer."""

    _: KW_ONLY
    alpha: float | str = "auto"
    n_bins: int | str | None = "auto"
    visible_units: str = "auto"
    learn_variance: bool | str = "auto"
    group_lasso: float | str = "auto"
    input_dropout: float | str = "auto"
    linear_score: bool | str = "auto"
    calibrate: bool | str = "auto"
    monotonic_cst: Constraints = None
    time_column: str | int | None = "auto"
