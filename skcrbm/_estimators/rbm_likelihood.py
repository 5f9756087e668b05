"""The methods that say how probable a fitted RBM finds a row."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._devices import place, to_host, wrap
from .._kernels.noise import Noise
from .._kernels.products import Inputs, to_dense
from .._kernels.threads import reproducible_threads
from .._models import partition
from .._models.coding import Coding
from .._models.missing import fill, observed_free_energy, reconstruction_error
from .._models.rbm import RBM
from .._models.tempering import Chains, Path, anneal_and_run
from .._typing import Array, Matrix
from .devices import follows_input
from .input_checks import check_fitted_input
from .parameter_checks import (
    check_dtype,
    check_integer,
    check_option,
    check_real,
    check_steps,
    draw_seeds,
)
from .rbm_sampling import SamplingMixin

# Units of the smaller binary layer: what "auto" sums over, and what "exact" accepts.
_QUICK_TO_ENUMERATE = 20
_MOST_TO_ENUMERATE = 25
# How far from a unit's two values a column's rounding may leave one.
_ROUNDING = 1e-4


class LikelihoodMixin(SamplingMixin):
    _seeds: list[int]

    @follows_input
    def free_energy(self, X: Any, y: Any = None) -> Array:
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
        return self._free_energy(check_fitted_input(self, X), y)

    def log_partition(
        self,
        X: Any = None,
        *,
        method: str = "auto",
        n_runs: int = 100,
        n_steps: int = 10_000,
        random_state: Any = None,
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
        check_is_fitted(self)
        method = check_option(method, "method", ("auto", "exact", "ais", "reverse"))
        n_runs = check_integer(n_runs, "n_runs", 2)
        n_steps = check_steps(n_steps)
        self._require_room_for_chains(n_runs, "n_runs")
        (seed,) = draw_seeds(
            self._seeds[0] if random_state is None else random_state, 1
        )
        if X is not None and method != "reverse":
            raise ValueError("X has no effect unless method='reverse'.")
        with reproducible_threads():
            rbm, noise = self._coded(np.float64, wrap(self.components_))[0], Noise(seed)
            path, coding = self._path(check_dtype(self.dtype))
            n_units = partition.units_to_enumerate(rbm)
            if method == "exact" and n_units > _MOST_TO_ENUMERATE:
                raise ValueError(
                    f"method='exact' would sum over the 2^{n_units} states of the "
                    f"smaller binary layer, and the limit is 2^{_MOST_TO_ENUMERATE}. "
                    "Use method='ais'."
                )
            if method == "exact" or (
                method == "auto" and n_units <= _QUICK_TO_ENUMERATE
            ):
                value, error = partition.exact_log_partition(rbm), 0.0
            elif method == "reverse":
                chains = self._typical_chains(path, coding, X, n_runs, n_steps, noise)
                value, error = partition.reverse_estimate(path, chains, n_steps, noise)
            else:
                value, error = partition.forward_estimate(path, n_runs, n_steps, noise)
        return value + float(np.log(to_host(self.visible_variance_)).sum()) / 2, error

    @follows_input
    def log_likelihood(
        self, X: Any, y: Any = None, *, log_partition: float | None = None
    ) -> Array:
        """Compute log p(x), or log p(x, y), for each row.

        It is a probability in two-valued columns and a density, in the units of X, in
        Gaussian ones. Other values in a Bernoulli column have no probability, and draw
        a warning.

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
        X = check_fitted_input(self, X)
        energy = self._free_energy(X, y)
        self._warn_unless_generative(stacklevel=3)
        if self._map_rows(_is_grey, X, np.float64, dense=True).any():
            warnings.warn(
                "X has values other than the two of their Bernoulli unit, so this "
                "log-likelihood is not normalised. Binarise those columns, or give "
                "them Gaussian units.",
                UserWarning,
                stacklevel=3,
            )
        if log_partition is None:
            log_partition, _ = self.log_partition()
        return -energy - check_real(log_partition, "log_partition", -np.inf)

    @follows_input
    def reconstruction_error(self, X: Any) -> Array:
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
            The mean squared error over each row's observed values, in the units of X.
        """
        return self._map_rows(
            lambda rbm, coding, inputs, _: reconstruction_error(
                rbm, inputs, coding.scale
            ),
            check_fitted_input(self, X),
            dense=True,
        )

    def free_energy_gap(self, X: Any, X_val: Any) -> float:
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

    def _free_energy(self, X: Matrix, y: Any, dtype: Any = None) -> Array:
        labels = self._optional_indices(y, X.shape[0])

        def energy(rbm: RBM, coding: Coding, inputs: Inputs, part: slice) -> Array:
            return observed_free_energy(rbm, inputs, labels[part], coding.log_scale)

        return self._map_rows(energy, X, dtype)

    def _typical_chains(
        self,
        path: Path,
        coding: Coding,
        X: Any,
        n_runs: int,
        n_steps: int,
        noise: Noise,
    ) -> Chains:
        """As near to draws from the model as a tenth of the steps gets them."""
        free, n_steps = np.full(n_runs, -1), max(n_steps // 10, 1)
        if X is None:
            return anneal_and_run(path, free, 2 * n_steps, noise)
        X = check_fitted_input(self, X)
        rows = to_host(X[np.resize(noise.permutation(X.shape[0]), n_runs)])
        rows = place(rows.toarray() if sparse.issparse(rows) else rows, coding.centre)
        chains = path.at(
            to_dense(fill(path.rbm, coding.encode(rows, path.dtype))), free
        )
        for _ in range(n_steps):
            chains = path.step(chains, 1.0, noise)
        return chains


def _is_grey(rbm: RBM, _: Coding, inputs: Inputs, __: slice) -> Array:
    state = (to_dense(inputs) - rbm.units.low) / rbm.units.gap
    off_by = np.minimum(np.abs(state), np.abs(state - 1))
    return ((off_by > _ROUNDING) & ~rbm.units.gaussian).any(axis=1)
