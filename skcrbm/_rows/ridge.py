"""Ridge regression from sums of products, with penalties that the evidence chooses."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.optimize import lsq_linear

from .._rbm.parameters import Layer
from .._typing import Array, Matrix

# The rounds of estimating the priors. Each factors the matrix, and later ones hardly
# change the predictions.
_N_ROUNDS = 10
# The rounds for a fold, which starts from the penalties of all rows.
_N_REVISING_ROUNDS = 2
# A coefficient's first prior variance over the noise's: that of a strong effect. A
# tight prior would hide the difference of two near copies, and then confirm itself.
_FIRST_VARIANCE = 1.0
# The cheap inner updates, which let the groups of a kind agree on its usual variance.
_N_POOLING_STEPS = 6
# The limits on a prior variance, which keep the matrix positive definite in float64.
_VARIANCE_RANGE = 1e-8, 1e4
# The weight of a kind's usual variance in each of its groups, in coefficients. With it,
# a lucky coefficient is not believed on its own, while a clear one is hardly shrunk.
_PRIOR_COEFFICIENTS = 1.0
# The least variance of the noise in a standardised target. An exact fit would otherwise
# divide by zero.
_LEAST_NOISE = 1e-4


@dataclass(frozen=True)
class Moments:
    """Weighted sums over some rows: of 1, the features x, targets y, and products."""

    total: float
    x: Array
    y: Array
    xx: Array
    xy: Array
    yy: Array

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*map(np.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: "Moments") -> "Moments":
        return Moments(*map(np.subtract, vars(self).values(), vars(other).values()))

    def centred(self) -> tuple[Array, Array, Array]:
        """``xx``, ``xy`` and ``yy`` about the means."""
        mean = self.x / self.total
        return (
            self.xx - np.outer(mean, self.x),
            self.xy - np.outer(mean, self.y),
            self.yy - np.square(self.y) / self.total,
        )


def ridge(
    moments: Moments, penalties: Array, limits: tuple[Array, Array] | None = None
) -> Layer:
    """Solve for the coefficients and free intercepts, with a penalty for each feature.

    ``limits`` has a sign and a value for each coefficient, which then stays on that
    side of that value.
    """
    xx, xy, _ = moments.centred()
    root = _root(xx, penalties)
    weights = linalg.cho_solve((root, False), xy, check_finite=False)
    for k, (sign, limit) in enumerate(
        zip(*(each.T for each in limits or ()), strict=True)
    ):
        found = lsq_linear(
            root * sign, root @ (weights[:, k] - limit), (0, np.inf), "bvls"
        )
        weights[:, k] = limit + sign * found.x
    return Layer(weights, (moments.y - moments.x @ weights) / moments.total)


def cross_fitted(folds: Array, predict: Callable[[int, Array], Array]) -> Array:
    """Give each row what a model of the other folds predicts for it.

    ``predict`` gets a fold's number and the mask of its rows, which it must not learn.
    """
    out = None
    for fold in np.unique(folds).tolist():
        found = predict(fold, held := folds == fold)
        if out is None:
            out = np.empty((len(folds), *found.shape[1:]), found.dtype)
        out[held] = found
    assert out is not None
    return out


def choose_penalties(moments: Moments, groups: Array, kinds: Array) -> Array:
    """Each feature's penalty, by the updates of MacKay (1992) for the evidence.

    The features of one of the ``groups`` share a penalty, so an idle column is switched
    off and a strong one is hardly shrunk. ``kinds`` has the kind of each group. The
    targets are standardised, and ``moments.total`` is the effective number of rows.
    """
    start = np.full(len(groups), 1 / _FIRST_VARIANCE)
    return revise_penalties(moments, groups, kinds, start, _N_ROUNDS)


def revise_penalties(
    moments: Moments,
    groups: Array,
    kinds: Array,
    penalties: Array,
    n_rounds: int = _N_REVISING_ROUNDS,
) -> Array:
    """As ``choose_penalties``, from those that much the same rows have given."""
    xx, xy, yy = moments.centred()
    variances = 1 / penalties
    for _ in range(n_rounds):
        root = _root(xx.copy(), 1 / variances)
        weights = linalg.cho_solve((root, False), xy, check_finite=False)
        inverse, _ = linalg.lapack.dtrtri(root, overwrite_c=True)
        # The share of each coefficient that the rows determine, and not the prior.
        determined = 1 - np.einsum("ij,ij->i", inverse, inverse) / variances
        determined = np.maximum(determined, _VARIANCE_RANGE[0])
        errors = yy - (weights * (xy + weights / variances[:, None])).sum(axis=0)
        noise = errors / max(moments.total - 1 - determined.sum(), 1)
        squares = (np.square(weights) / np.maximum(noise, _LEAST_NOISE)).mean(axis=1)
        by_group = np.bincount(groups, squares), np.bincount(groups, determined)
        earlier = np.bincount(groups, variances) / np.bincount(groups)
        variances = _pooled_variances(*by_group, kinds, earlier)[groups]
    return 1 / variances


def _pooled_variances(
    squares: Array, counts: Array, kinds: Array, variances: Array
) -> Array:
    """Each group's mean square, drawn towards the usual one of its kind.

    The iteration starts from the last round's ``variances``.
    """
    for _ in range(_N_POOLING_STEPS):
        totals = (
            np.bincount(kinds, own / variances)[kinds] for own in (squares, counts)
        )
        usual = np.divide(*totals)
        variances = squares + _PRIOR_COEFFICIENTS * usual
        variances = (variances / (counts + _PRIOR_COEFFICIENTS)).clip(*_VARIANCE_RANGE)
    return variances


def _root(xx: Array, penalties: Array) -> Array:
    """The upper Cholesky factor of the penalised matrix, which overwrites ``xx``."""
    xx.flat[:: len(xx) + 1] += penalties
    return linalg.cholesky(xx.T, overwrite_a=True, check_finite=False)


def sparse_ridge(
    X: Matrix, targets: Array, weights: Array, penalty: float, tolerance: float
) -> Array:
    """Solve a ridge without intercepts by conjugate gradients, for many targets.

    scikit-learn's solves for one target at a time, which is slow for hundreds. This
    stops once the residual is a share ``tolerance`` of the first.
    """
    X = X[(used := np.flatnonzero(weights))]
    transposed = X.T.tocsr()
    # In the dual form, whose diagonal is a good preconditioner where weights differ.
    ridges = (penalty / weights[used, None]).astype(X.dtype)
    inverse = 1 / (
        ridges + np.ravel(X.multiply(X).sum(axis=1))[:, None].astype(X.dtype)
    )
    residual = targets[used].astype(X.dtype)
    dual = np.zeros_like(residual)
    direction = inverse * residual
    sizes = np.einsum("ij,ij->j", residual, direction)
    enough = tolerance**2 * sizes.sum()
    tiny = np.finfo(X.dtype).tiny
    for _ in range(len(used)):
        if sizes.sum() <= enough:
            break
        product = X @ (transposed @ direction) + ridges * direction
        steps = sizes / (np.einsum("ij,ij->j", direction, product) + tiny)
        dual += steps * direction
        residual -= steps * product
        scaled = inverse * residual
        before = sizes
        sizes = np.einsum("ij,ij->j", residual, scaled)
        direction = scaled + sizes / (before + tiny) * direction
    return transposed @ dual
