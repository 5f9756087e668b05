"""Finding the numbers in a table that others nearly determine."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._encoding.coding_choice import encodes_in_memory
from .._encoding.codings.category import WIDE
from .._encoding.step import TrainingTable
from .._frames.column import Column
from .._kernels.random import random_subset
from .._rows.statistics import median_and_spread
from .._typing import Array

#: The largest share of a column's spread that a tight relation leaves. Bins keep a
#: looser one well enough.
TIGHT = 1 / 3
#: The largest spread of a term, over that of the column that is computed from it. The
#: error of a larger term's bin would swamp that column.
LARGEST_TERM = 2
# The most rows that are searched, since a tight relation shows in a sample. With fewer
# rows for each term than the second number, chance would give one.
_SEARCHED_ROWS = 2000
_ROWS_TO_A_TERM = 10
# One row in this many is held out, and a relation must be tight there too.
_ROWS_TO_A_HELD_OUT = 5
# The least share of positive values for a column to be tried in a product.
_POSITIVE_SHARE = 0.9
# The most values that each get a bin in a table of 100 rows. Bins lose nothing of such
# a column, so only an exact relation adds to them: flags that mostly agree get none.
_VALUES_WITH_OWN_BINS = 10
# Each further term must cut the squared error by this share, as each of a total's
# twelve equal parts would.
_LEAST_GAIN = 0.05
_MOST_TERMS = 12
# Each relation is one more column to train, so only the tightest this many are kept.
_MOST_RELATIONS = 32
# Values and residuals further out than this many spreads are left out of a fit.
_FAR_VALUE = 8
_FAR_RESIDUAL = 3
# A coefficient within this many standard errors of 1 or -1 is taken to be exactly that.
_N_ERRORS = 3
# A product must leave residuals smaller than a sum's by this share, to be preferred.
_PRODUCT_MARGIN = 0.1
# The size of rounding errors, as a share of a column's spread.
_TINY = 1e-7


def searched_columns(data: TrainingTable) -> dict[int, Column]:
    """The columns of numbers and dates; none of a table too large for the memory."""
    table = data.table
    is_searched = not sparse.issparse(table.matrix) and encodes_in_memory(table)
    return data.ordered_columns if is_searched else {}


def find_relations(numbers: dict[int, Column]) -> list[tuple[list[int], "_Fit"]]:
    """Find tight relations, each as its columns and its fit.

    No relation determines a member of an earlier one.
    """
    if not 1 < len(numbers) < WIDE:
        return []
    places = list(numbers)
    rows = random_subset(len(numbers[places[0]]), _SEARCHED_ROWS)
    X = np.column_stack([column.numbers[rows] for column in numbers.values()])
    is_amount = np.array([column.content == "number" for column in numbers.values()])
    is_amount &= (X > 0).sum(axis=0) >= _POSITIVE_SHARE * (X == X).sum(axis=0)
    logs = np.where(is_amount, logarithms(X), np.nan)
    held = np.isin(
        np.arange(len(X)), random_subset(len(X), len(X) // _ROWS_TO_A_HELD_OUT)
    )
    forms = _Form.of(X, held), _Form.of(logs, held)
    # A computed value no longer recurs, so columns of many values are computed first.
    n_values = [len(np.unique(own[own == own])) for own in X.T]
    free = np.ones(len(places), bool)
    found = []
    for j in np.argsort(n_values, kind="stable")[::-1]:
        free[j] = False
        fits = [form.fit(j, free) for form in forms]
        errors = [
            fit.log_error(X[:, j], is_product) if fit else math.inf
            for is_product, fit in enumerate(fits)
        ]
        is_product = errors[1] + _PRODUCT_MARGIN < errors[0]
        fit = fits[is_product]
        if not fit or (n_values[j] <= _VALUES_WITH_OWN_BINS and not fit.is_exact):
            free[j] = True
            continue
        members = [places[k] for k in fit.members]
        found.append((members, replace(fit, is_product=is_product)))
    tightest = np.argsort([fit.looseness for _, fit in found], kind="stable")
    return [found[k] for k in sorted(tightest[:_MOST_RELATIONS], reverse=True)]


@dataclass(frozen=True)
class _Fit:
    members: list[int]
    coefficients: Array
    centre: float
    scale: float
    strengths: Array
    #: Each row's residual, over ``scale``.
    residuals: Array
    is_product: bool = False

    @property
    def looseness(self) -> float:
        return _spread(self.residuals)[1]

    @property
    def is_exact(self) -> bool:
        return bool(np.nanmax(np.abs(self.residuals)) <= _TINY)

    def log_error(self, values: Array, is_product: int) -> float:
        """The mean logarithm of the residuals, in the units of the column."""
        sizes = np.abs(self.residuals) + max(self.looseness / _ROWS_TO_A_TERM, _TINY)
        return float(
            np.nanmean(np.log(sizes * self.scale * np.abs(values) ** is_product))
        )


@dataclass(frozen=True)
class _Form:
    """The ``values`` of the columns, or their logarithms.

    The ``scaled`` ones are those to fit: NaN for a far value, and in the rows ``held``
    out.
    """

    values: Array
    scaled: Array
    spreads: Array
    held: Array

    @classmethod
    def of(cls, values: Array, held: Array) -> "_Form":
        centres, spreads = np.array([_spread(own) for own in values.T]).T
        scaled = (values - centres) / np.where(spreads > 0, spreads, np.nan)
        is_fitted = (abs(scaled) < _FAR_VALUE) & ~held[:, None]
        return cls(values, np.where(is_fitted, scaled, np.nan), spreads, held)

    def fit(self, column: int, candidates: Array) -> _Fit | None:
        """The column's regression on some of the candidates, if that is tight."""
        members = [column]
        rows = ~np.isnan(self.scaled[:, column])
        left = np.flatnonzero(candidates & (self.spreads > 0))
        slopes = errors = np.empty(0)
        while len(members) <= _MOST_TERMS and len(left) and rows.any():
            own = self.scaled[rows]
            gains = _gains(own[:, members], own[:, left])
            if gains.max() < _LEAST_GAIN:
                break
            members.append(int(left[gains.argmax()]))
            left = np.delete(left, gains.argmax())
            slopes, errors, rows = _trimmed_fit(self.scaled[:, members])
        # A term that was of use at first may be of none beside the later ones.
        needed = np.abs(slopes) > np.maximum(_N_ERRORS * errors, _TINY)
        if not needed.any():
            return None
        members = [column, *np.array(members[1:])[needed].tolist()]
        slopes, errors, _ = _trimmed_fit(self.scaled[:, members])
        if np.abs(slopes).max() > LARGEST_TERM:
            return None
        units = self.spreads[column] / self.spreads[members[1:]]
        is_one = abs(abs(slopes) - 1 / units) <= np.maximum(_N_ERRORS * errors, _TINY)
        is_one &= _N_ERRORS * errors < _LEAST_GAIN * abs(slopes)
        coefficients = np.append(1, -np.where(is_one, np.sign(slopes), slopes * units))
        order = np.append(0, 1 + np.argsort(-abs(slopes), kind="stable"))
        totals = self.values[:, members] @ coefficients
        centre, spread = _spread(totals)
        scale = float(self.spreads[column])
        if max(spread, _spread(totals[self.held])[1]) > TIGHT * scale:
            return None
        strengths = np.append(1, abs(slopes))[order]
        ordered = np.array(members)[order].tolist(), coefficients[order]
        return _Fit(*ordered, centre, scale, strengths, (totals - centre) / scale)


def _spread(values: Array) -> tuple[float, float]:
    """The median, and a spread that is 0 if nine values in ten are equal."""
    if not len(values):
        return math.nan, 0.0
    median, spread = median_and_spread(values, counts_ties=True)
    return float(median), float(spread)


def _gains(chosen: Array, candidates: Array) -> Array:
    """By what share each candidate cuts the squared error of the first chosen column.

    Each is judged on the rows in which it is present. A gain that chance could give
    counts as 0.
    """
    n_rows, n_terms = chosen.shape
    Z = np.column_stack([chosen, np.ones(n_rows)])
    present = ~np.isnan(candidates)
    candidates = np.where(present, candidates, 0)
    products = (Z[:, :, None] * Z[:, None]).reshape(n_rows, -1)
    grams = (present.T.astype(float) @ products).reshape(-1, n_terms + 1, n_terms + 1)
    crossed = candidates.T @ Z
    both = np.stack([grams[:, 1:, 0], crossed[:, 1:]], axis=2)
    explained = both.transpose(0, 2, 1) @ np.linalg.pinv(grams[:, 1:, 1:]) @ both
    error = grams[:, 0, 0] - explained[:, 0, 0]
    shared = crossed[:, 0] - explained[:, 0, 1]
    own = np.square(candidates).sum(axis=0) - explained[:, 1, 1]
    counts = present.sum(axis=0)
    usable = np.minimum(error, own) > _TINY * _TINY**0.5 * n_rows
    usable &= counts >= _ROWS_TO_A_TERM * (n_terms + 1)
    gains = usable * np.square(shared) / np.where(usable, error * own, 1)
    return gains * (gains * counts > _N_ERRORS**2 + 2 * math.log(len(gains)))


def _trimmed_fit(values: Array) -> tuple[Array, Array, Array]:
    """The first column's slopes on the others, their errors, and the rows that fit."""
    y = values[:, 0]
    Z = np.column_stack([values[:, 1:], np.ones(len(y))])
    rows: Array = np.isnan(values).sum(axis=1) == 0
    for _ in range(3):
        inverse = np.linalg.pinv(Z[rows].T @ Z[rows])
        slopes = inverse @ (y[rows] @ Z[rows])
        misses = y - Z @ slopes
        centre, spread = _spread(misses)
        rows = np.abs(misses - centre) <= max(_FAR_RESIDUAL * spread, _TINY)
    errors = misses[rows].std() * np.sqrt(np.abs(np.diag(inverse)))
    return slopes[:-1], errors[:-1], rows


def logarithms(values: Array) -> Array:
    """NaN where a value is not positive."""
    return np.log(np.where(values > 0, values, np.nan))
