"""Choosing between dense and sparse products, by the data's shape and density alone.

No choice depends on a timing, so a seed always gives the same model.
"""

import math

from .._devices import on_device
from .._kernels.products import SPARSE_SHARE
from .._kernels.selection import compiled
from .._rows.rows import Rows
from .records import RBMSettings, TrainingSet

# With fewer hidden units, finding a batch's non-zero entries costs more than
# multiplying by the zeros.
_FEWEST_UNITS = 64
# With fewer columns, updating all the weights is cheap, and is exactly Adam.
_FEWEST_LAZY_COLUMNS = 2048


def compresses(settings: RBMSettings, data: TrainingSet, rows: Rows) -> bool:
    """Whether to convert batches of dense rows to sparse ones."""
    if not data.statistics.n_missing and has_sparse_products(rows, settings.n_hidden):
        return True
    return lazy_sparseness(settings, data) > 0


def has_sparse_products(rows: Rows, n_hidden: int) -> bool:
    """Whether complete rows are faster to multiply by so many units as sparse ones."""
    large = n_hidden >= _FEWEST_UNITS
    return bool(
        large and compiled() and not on_device(rows.X) and rows.density <= SPARSE_SHARE
    )


def lazy_sparseness(settings: RBMSettings, data: TrainingSet) -> int:
    """The columns for each entry of a batch, if Adam is to skip the others; else 0.

    That pays if a batch has fewer entries than X has columns. A generative term,
    missing values, a group lasso, constraints or a basis would need all the weights.
    """
    rows = data.labelled
    statistics = data.statistics
    needs_all = settings.objective.alpha or data.n_unlabelled or statistics.n_missing
    needs_all = needs_all or settings.group_lasso or data.signs is not None
    if needs_all or statistics.layout or data.grid or on_device(rows.X):
        return 0
    size = settings.batch_size
    pays = (
        settings.solver == "adam"
        and rows.X.shape[1] >= _FEWEST_LAZY_COLUMNS
        and size < len(rows)
        and rows.density <= min(1 / size, SPARSE_SHARE)
    )
    return math.ceil(1 / (size * (rows.density + 1 / rows.X.shape[1]))) if pays else 0
