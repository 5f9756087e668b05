"""Choosing between dense and sparse products, by the data's shape and density alone.

No choice depends on a timing, so a seed always gives the same model.
"""

from .._data.rows import Rows
from .._devices import on_device
from .._kernels.products import SPARSE_SHARE
from .._kernels.selection import compiled
from .records import RBMSettings, TrainingSet

# With fewer hidden units, finding a batch's non-zero entries costs more than
# multiplying by the zeros.
_FEWEST_UNITS = 64
# With fewer columns, updating all the weights is cheap, and is exactly Adam.
_FEWEST_LAZY_COLUMNS = 2048


def compresses(settings: RBMSettings, data: TrainingSet, rows: Rows) -> bool:
    """Whether to convert batches of dense rows to sparse ones."""
    large = settings.n_hidden >= _FEWEST_UNITS
    if large and compiled() and not (on_device(rows.X) or data.statistics.n_missing):
        return rows.density <= SPARSE_SHARE
    return steps_lazily(settings, data)


def steps_lazily(settings: RBMSettings, data: TrainingSet) -> bool:
    """Whether Adam should update only the weights of the columns in each batch.

    That pays if a batch has fewer entries than X has columns. A generative term,
    missing values, a group lasso, constraints or a basis would need all the weights.
    """
    rows = data.labelled
    statistics = data.statistics
    needs_all = settings.objective.alpha or data.n_unlabelled or statistics.n_missing
    needs_all = needs_all or settings.group_lasso or data.signs is not None
    if needs_all or statistics.layout or data.grid or on_device(rows.X):
        return False
    return (
        settings.solver == "adam"
        and rows.X.shape[1] >= _FEWEST_LAZY_COLUMNS
        and settings.batch_size < len(rows)
        and rows.density <= min(1 / settings.batch_size, SPARSE_SHARE)
    )
