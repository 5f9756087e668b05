"""The methods that draw rows from a fitted RBM."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._devices import place, to_host, unwrap, wrap
from .._kernels.elementary import slices
from .._kernels.noise import Noise
from .._kernels.products import Inputs
from .._kernels.threads import reproducible_threads
from .._models.annealing import at_temperature, cool
from .._models.coding import Coding
from .._models.missing import fill
from .._models.rbm import RBM, complete_labels, draw_hidden, hidden_drive
from .._models.sampling import gibbs_step, visible_state
from .._models.tempering import Path, anneal_and_run, parallel_tempering
from .._training.matrices import chunk_length, new_result
from .._training.memory import require_memory
from .._typing import Array
from .devices import follows_input
from .input_checks import check_fitted_input
from .label_checks import repeat_scalar
from .parameter_checks import (
    check_bool,
    check_dtype,
    check_integer,
    check_real,
    check_steps,
    draw_seeds,
)
from .rbm_inference import FittedRBM


class SamplingMixin(FittedRBM):
    dtype: Any

    @follows_input
    def gibbs(self, X: Any, y: Any = None, *, random_state: Any = None) -> Array:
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
        X = check_fitted_input(self, X)
        labels = self._optional_indices(y, X.shape[0])
        noise = Noise(*draw_seeds(random_state, 1))

        def step(rbm: RBM, coding: Coding, inputs: Inputs, part: slice) -> Array:
            drawn = gibbs_step(
                rbm, fill(rbm, inputs, labels[part]), labels[part], noise
            )
            return coding.decode(drawn, two_valued=True)

        return self._map_rows(step, X, dense=True)

    def sample(
        self,
        n_samples: int = 1,
        y: Any = None,
        *,
        n_steps: int = 1000,
        n_temperatures: int = 1,
        means: bool = False,
        random_state: Any = None,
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
        n_steps = check_steps(n_steps)
        n_temperatures = check_integer(n_temperatures, "n_temperatures", 1)
        means = check_bool(means, "means")

        def draw(path: Path, labels: Array, noise: Noise) -> Array:
            if n_temperatures == 1:
                return anneal_and_run(path, labels, n_steps, noise).visible
            return parallel_tempering(
                path, labels, n_steps, n_temperatures, noise
            ).visible

        return self._generate(draw, n_samples, y, random_state, n_temperatures, means)

    def anneal(
        self,
        n_samples: int = 1,
        y: Any = None,
        *,
        n_steps: int = 1000,
        initial_temperature: float = 4.0,
        final_temperature: float = 0.01,
        random_state: Any = None,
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
        hot = check_real(
            initial_temperature, "initial_temperature", 0, closed="neither"
        )
        cold = check_real(
            final_temperature, "final_temperature", 0, hot, closed="right"
        )
        temperatures = np.geomspace(hot, cold, check_steps(n_steps))

        def search(path: Path, labels: Array, noise: Noise) -> Array:
            start = path.start(labels, noise).visible
            return cool(path.rbm, start, labels, temperatures.tolist(), noise)

        return self._generate(search, n_samples, y, random_state, temperature=cold)

    def _path(self, dtype: Any) -> tuple[Path, Coding]:
        rbm, coding = self._coded(dtype, wrap(self.components_))
        variance = self._training_state["statistics"]["variance"] / np.square(
            coding.scale
        )
        return Path(rbm, variance), coding

    def _require_room_for_chains(self, count: int, name: str) -> None:
        # A step holds each layer twice, in float32 at least.
        n_bytes = 8 * count * (self.n_features_in_ + self._n_hidden)
        require_memory(n_bytes, f"{name}={count:,}", "Lower it")

    def _warn_unless_generative(self, stacklevel: int) -> None:
        if not self._models_rows:
            warnings.warn(
                "This ClassificationRBM was trained with alpha 0, so it has learned "
                "nothing of the rows but their means. Fit it with alpha well above 0.",
                UserWarning,
                stacklevel=stacklevel + 1,
            )

    def _generate(
        self,
        run: Callable[[Path, Array, Noise], Array],
        n_samples: int,
        y: Any,
        random_state: Any,
        n_replicas: int = 1,
        means: bool = False,
        temperature: float = 1.0,
    ) -> Any:
        """``run`` gives the coded rows in which some chains end, at ``temperature``."""
        check_is_fitted(self)
        n_samples = check_integer(n_samples, "n_samples", 1)
        self._require_room_for_chains(n_replicas, "n_temperatures")
        like = wrap(self.components_)
        X = new_result((n_samples, self.n_features_in_), np.float64, like)
        labels = self._optional_indices(repeat_scalar(y, n_samples), n_samples)
        noise = Noise(*draw_seeds(random_state, 1))
        self._warn_unless_generative(stacklevel=3)
        with reproducible_threads():
            path, coding = self._path(check_dtype(self.dtype))
            rbm = at_temperature(path.rbm, temperature)
            width = n_replicas * max(rbm.parameters.shape)
            for part in slices(n_samples, chunk_length(width, X)):
                visible = run(path, labels[part], noise)
                drive = hidden_drive(rbm, visible)
                if rbm.parameters.has_labels:
                    labels[part] = to_host(
                        complete_labels(rbm, drive, labels[part], noise)
                    )
                if means:
                    hidden = draw_hidden(rbm, drive, labels[part], noise)
                    visible = visible_state(rbm, hidden)
                X[part] = coding.decode(visible.astype(float), two_valued=not means)
        if rbm.parameters.has_labels:
            return unwrap((X, place(self.classes_[labels], X)))
        return unwrap(X)

    def _draw_visible(self, hidden: Array, noise: Noise | None) -> Array:
        """A draw from p(x | h), or without ``noise`` its mean."""
        with reproducible_threads():
            rbm, coding = self._coded(hidden.dtype, hidden)
            visible = visible_state(rbm, hidden, noise)
            return coding.decode(visible, two_valued=noise is not None)


def sample_stack(
    rbms: list[Any],
    n_samples: int,
    y: Any,
    means: bool,
    random_state: Any,
    **chain: int,
) -> Any:
    """Draw from the top RBM, and then each layer below from the one above it."""
    *below, top = rbms
    top_seed, seed = draw_seeds(random_state, 2)
    if not below:
        return top.sample(n_samples, y, means=means, random_state=random_state, **chain)
    means, noise = check_bool(means, "means"), Noise(seed)
    drawn = top.sample(n_samples, y, random_state=top_seed, **chain)
    X, *labels = drawn if isinstance(drawn, tuple) else [drawn]
    for rbm in reversed(below):
        X = rbm._draw_visible(wrap(X), None if means and rbm is below[0] else noise)
    return unwrap((X, *labels) if labels else X)
