"""The rules behind "auto". The manual has a page that lists them."""

import math
from dataclasses import dataclass

from .._data.statistics import ColumnStatistics
from .._models.basis import RowBasis

# From this many columns on, data is taken to be redundant, as pixels and words are.
_WIDE = 256
_WHOLE_TABLE_UPDATES = 1500
_STREAM_COMPONENTS = 64
_CHAIN_LIFETIME = 16

HIDDEN_DROPOUT = 0.3
FULL_BATCH_ITERATIONS = 200
# Further steps on the loss that pretraining has minimised only undo its regularisation.
POLISHING_ITERATIONS = 2


@dataclass(frozen=True)
class DataShape:
    """A plain RBM has no classes. The counts are of the whole stream so far.

    ``n_rows`` leaves out a classifier's unlabelled rows. An encoded table has fewer
    columns than ``n_features``, and units with another total variance than their count.
    """

    n_rows: int
    n_features: int
    n_classes: int
    n_unlabelled: int = 0
    missing_share: float = 0.0
    regression: bool = False
    whole_table: bool = False
    encoded: tuple[int, float] | None = None

    @classmethod
    def of(
        cls, statistics: ColumnStatistics, n_classes: int, n_unlabelled: int = 0
    ) -> "DataShape":
        n_rows, encoded = max(statistics.n_rows - n_unlabelled, 1), None
        if layout := statistics.layout:
            variance = RowBasis.of(layout, statistics.mean, float).total_variance()
            encoded = int(layout.columns[-1]) + 1, variance
        counts = n_rows, len(statistics.mean), n_classes, n_unlabelled
        n_cells = max(statistics.n_rows, 1) * (encoded[0] if encoded else counts[1])
        return cls(*counts, statistics.n_missing / n_cells, encoded=encoded)

    @property
    def n_columns(self) -> int:
        return self.encoded[0] if self.encoded else self.n_features

    @property
    def total_variance(self) -> float:
        return self.encoded[1] if self.encoded else self.n_features

    @property
    def wide_classifier(self) -> bool:
        return self.n_classes > 0 and self.n_columns >= _WIDE


def n_components(shape: DataShape) -> int:
    """As wide as is cheap."""
    if shape.whole_table:  # More would learn the rows by heart.
        return round(
            min(
                max(1.3 * math.sqrt(shape.n_rows), 16), max(shape.n_rows / 100, 64), 256
            )
        )
    wanted = 512 if shape.wide_classifier else 256
    if shape.regression:  # Each hidden unit costs a pass over the target's cells.
        wanted //= 4
    affordable = 2 ** (20 - math.ceil(math.log2(shape.n_features)))
    return int(max(min(wanted, affordable), 64))


def stream_components(shape: DataShape) -> int:
    """A stream's first rows say nothing of how many will come."""
    return max(n_components(shape), _STREAM_COMPONENTS)


def batch_size(shape: DataShape) -> int:
    """Wide models take more rows for each of the solver's passes over the weights."""
    many_chains = shape.whole_table and shape.n_rows >= _WHOLE_TABLE_UPDATES
    return 128 if shape.wide_classifier or many_chains else 64


def max_iter(shape: DataShape, n_rows: int, batch_size: int) -> int:
    """Epochs over ``n_rows`` rows for a fixed number of updates, within limits."""
    n_updates = 2000 if shape.wide_classifier else 4000
    if shape.whole_table:
        return min(
            max(math.ceil(_WHOLE_TABLE_UPDATES / math.ceil(n_rows / batch_size)), 20),
            150,
        )
    return min(max(math.ceil(n_updates / math.ceil(n_rows / batch_size)), 20), 100)


def learning_rate(shape: DataShape, solver: str) -> float:
    """Adam moves all weights alike, so a drive by its inputs' total deviation."""
    if solver == "sgd" or not shape.n_classes:
        return 0.01
    # A regression's sharpness multiplies the noise of each step.
    fastest = 0.01 if shape.regression else 0.03
    return min(0.06 / math.sqrt(shape.total_variance), fastest)


def alpha(shape: DataShape) -> float:
    """A model of the rows infers what is missing, and helps few wide rows."""
    if for_missing := round(min(0.3 * shape.missing_share, 0.03), 2):
        return for_missing
    wide = shape.wide_classifier and shape.n_columns <= 8 * _WIDE
    return 0.003 if wide and shape.n_rows <= 4 * shape.n_columns else 0.0


def mean_field_steps(shape: DataShape) -> int:
    """A classifier takes as many in every update, to learn from what it will see."""
    return 3 if shape.n_classes else 10


def weight_decay(shape: DataShape, *, continuous: bool = False) -> float:
    """A fixed prior, against evidence that grows with the rows and the classes."""
    if shape.regression:
        return 1 / shape.n_rows
    if shape.n_classes:
        return 0.5 / (shape.n_rows * (shape.n_classes - 1))
    return 1 / shape.n_rows if continuous else 0.0


def network_decay(shape: DataShape) -> float:
    """A squared error is a log loss times the noise's variance, often a small one."""
    return weight_decay(shape) * (0.01 if shape.regression else 1)


def input_dropout(shape: DataShape) -> float:
    """Some where rows are scarce for the columns, more where columns are redundant."""
    if shape.regression and not shape.wide_classifier:
        return 0.0  # It would blur the inputs, and so widen every interval.
    scarce = min(3 * shape.n_columns / shape.n_rows, 0.25)
    return max(scarce, min(shape.n_columns / 2000, 0.6))


def fold_components(shape: DataShape) -> int:
    """For each of several models whose logits are averaged."""
    wanted = 64 if shape.regression or shape.n_classes <= 4 else 128
    return min(4 * wanted if shape.wide_classifier else wanted, n_components(shape))


def patience(n_rows: int, batch_size: int) -> int:
    """Averaged weights give a smooth curve, in which 200 updates show a turn."""
    return min(max(math.ceil(200 * batch_size / n_rows), 4), 10)


def chain_lifetime(shape: DataShape) -> int | None:
    """Chains that are stuck in a cluster would have the model give it up."""
    return _CHAIN_LIFETIME if shape.whole_table else None


def detector_decay(n_rows: int) -> float:
    """Enough that the outliers among the training rows are not learned as normal."""
    return 4 / n_rows
