"""The rules behind "auto". The manual has a page that lists them."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from .._encoding.codings.category import WIDE
from .._rows.statistics import ColumnStatistics
from .._rows.unit_choice import total_variance
from .._training.monitor import FEWEST_TO_JUDGE

# The fewest hidden units of a predictor. Fewer save no time, since a step's overhead is
# then most of it.
_FEW_UNITS = 64
# The most columns of a usual table, any of which may well tell of the target.
_FEW_COLUMNS = 64
# The most weights of a model that still trains within a processor's cache.
_CHEAP_WEIGHTS = 2**20
# A whole table gets 3 sqrt(n) hidden units, from 16 to 128. Only a large one fills more
# of them: one for 200 rows, up to 256.
_FEWEST_TABLE_UNITS = 16
_SMALL_TABLE_UNITS = 128
_TABLE_ROWS_TO_A_UNIT = 200
_MOST_TABLE_UNITS = 256
# The fewest rows for a whole table to get twice the chains, which its rare states then
# need.
_ROWS_FOR_MANY_CHAINS = 1500
# The updates for which a held-out run waits for a better loss, and the most epochs that
# this may take.
_PATIENT_UPDATES = 120
_MOST_PATIENT_EPOCHS = 20


@dataclass(frozen=True)
class Defaults:
    """What "auto" starts from, for one kind of model."""

    #: What its label layer stands for, if it has one.
    target: Literal["classes", "bins"] | None = None
    #: Whether it draws and completes whole rows, by chains that start at stored codes.
    whole_table: bool = False
    #: The hidden units of one RBM, or None to choose them by the rows.
    n_hidden: int | None = 256
    batch_size: int = 64
    #: The updates that training takes, and the limits on its epochs.
    n_updates: int = 4000
    fewest_epochs: int = 20
    most_epochs: int = 100
    fastest_rate: float = 0.01
    #: At a constant rate, a shorter run is the beginning of a longer one.
    schedule: str = "constant"
    #: Weight decay is this over the rows, and over the classes less one to a power.
    prior: float = 1.0
    class_power: int = 0
    #: The group lasso, where no validation chooses it, is this over the rows.
    lasso: float = 0.0
    #: The share of the hidden units that are *linear*: they see each number through its
    #: linear term alone, and no lasso shrinks them.
    linear_share: float = 0.0
    most_dropout: float = 0.0
    mean_field_steps: int = 10
    #: The updates after which a persistent chain starts anew, if it does.
    chain_lifetime: int | None = None
    #: The first factor of the posterior's logits, if that factor is learned.
    inverse_temperature: float | None = None
    #: The deviation of the hidden units' pre-activations at a discriminative start.
    first_deviation: float = 1.5
    #: Whether to choose the epochs and any group lasso by validation.
    validates: bool = True
    #: What a CV estimator tries: pairs of dropout and a factor on weight decay.
    regularisers: tuple[tuple[float, float], ...] = ()


#: A model of the rows, which is judged by the features that it gives.
FEATURES = Defaults()
#: It takes as many steps of mean field in each update as at prediction, so few.
CLASSIFIER = Defaults(
    target="classes",
    fastest_rate=0.03,
    prior=0.5,
    class_power=1,
    most_dropout=0.25,
    mean_field_steps=3,
    regularisers=((0.1, 0.5), (0.0, 0.1), (0.3, 1.0)),
)
#: Each hidden unit costs a pass over the target's bins. Dropout would widen every
#: interval. With a large inverse temperature the label weights can stay small, where
#: the mean is easy to move; but it multiplies the noise of each step.
REGRESSOR = Defaults(
    target="bins",
    n_hidden=64,
    mean_field_steps=3,
    inverse_temperature=8.0,
    first_deviation=1.0,
    regularisers=((0.0, 1.0), (0.1, 1.0)),
)
#: The lasso keeps each hidden unit to a few columns, so that neither more units nor
#: more updates learn the rows by heart. It would shrink every slope too, but for the
#: linear units. Chains start anew, since the model would give up a cluster in which
#: they are stuck. The rate falls, since draws need the weights of the last chains.
TABLE = Defaults(
    whole_table=True,
    n_hidden=None,
    n_updates=2800,
    most_epochs=200,
    lasso=6.0,
    linear_share=0.25,
    schedule="linear",
    chain_lifetime=16,
    validates=False,
)
#: An imputer's fine-tuning does most of its work, so its RBM needs only to start it.
#: Under a lasso, its weights would hardly grow in so few updates.
TABLE_START = replace(
    TABLE, n_updates=300, fewest_epochs=2, most_epochs=20, lasso=0.0, linear_share=0.0
)
#: Fine-tuning an imputer. Each row hides a share of its cells that is uniform up to
#: ``most_dropout``. Each further step of mean field costs as much, and gains little.
COMPLETION = Defaults(prior=0.01, most_dropout=0.7, mean_field_steps=2)
#: One-of-K groups have many more weights for as many cells.
TABLE_COMPLETION = replace(
    COMPLETION, n_updates=1500, most_epochs=150, prior=1.0, lasso=6.0, most_dropout=0.4
)


@dataclass(frozen=True)
class DataShape:
    """The size of the data, with the ``defaults`` for it.

    The counts are of the whole stream so far.
    ``n_rows`` leaves out a classifier's unlabelled rows, and a plain RBM has no
    classes. ``encoded`` has an encoded table's columns and its units' total variance.
    If it ``is_mostly_zeros``, Adam steps lazily.
    """

    defaults: Defaults
    n_rows: int
    n_features: int
    n_classes: int = 0
    n_unlabelled: int = 0
    missing_share: float = 0.0
    encoded: tuple[int, float] | None = None
    has_bins: bool = False
    is_mostly_zeros: bool = False
    distinct_share: float = 1.0

    @classmethod
    def of(
        cls,
        defaults: Defaults,
        statistics: ColumnStatistics,
        n_classes: int = 0,
        n_unlabelled: int = 0,
    ) -> "DataShape":
        n_rows = max(statistics.n_rows - n_unlabelled, 1)
        shape = cls(defaults, n_rows, len(statistics.mean), n_classes, n_unlabelled)
        if layout := statistics.layout:
            encoded = int(layout.columns[-1]) + 1, total_variance(statistics)
            shape = replace(shape, encoded=encoded, has_bins=bool(layout.ordered.any()))
        n_cells = max(statistics.n_rows, 1) * shape.n_columns
        return replace(
            shape,
            missing_share=statistics.n_missing / n_cells,
            distinct_share=statistics.distinct_share,
        )

    @property
    def n_distinct(self) -> float:
        """The rows that a prior is weighed against. A copy is no new evidence."""
        return self.n_rows * self.distinct_share

    @property
    def n_epoch_rows(self) -> int:
        """An epoch runs over the labelled rows, or the unlabelled if they are more."""
        return max(self.n_rows, self.n_unlabelled)

    @property
    def n_columns(self) -> int:
        return self.encoded[0] if self.encoded else self.n_features

    @property
    def is_wide(self) -> bool:
        """Whether it predicts from redundant columns, which dropout regularises."""
        return self.n_classes > 0 and self.n_columns >= WIDE and not self.has_bins


def n_components(shape: DataShape, *, streaming: bool = False) -> int:
    """As many hidden units as the rows can train, and as are cheap.

    A stream's first rows do not say how many will come.
    """
    defaults = shape.defaults
    if defaults.n_hidden is None:
        by_rows = max(_SMALL_TABLE_UNITS, shape.n_rows / _TABLE_ROWS_TO_A_UNIT)
        by_rows = min(max(3 * math.sqrt(shape.n_rows), _FEWEST_TABLE_UNITS), by_rows)
        return max(round(min(by_rows, _MOST_TABLE_UNITS)), _FEW_UNITS * streaming)
    wanted = defaults.n_hidden * (1 + shape.is_wide)
    if defaults.target == "classes" and not (shape.is_wide or streaming):
        by_rows = math.sqrt(shape.n_epoch_rows * (shape.n_classes - 1))
        wanted = min(_FEW_UNITS * math.ceil(by_rows / _FEW_UNITS), wanted)
    affordable = _CHEAP_WEIGHTS // 2 ** math.ceil(math.log2(shape.n_features))
    return max(min(wanted, affordable), _FEW_UNITS)


def fold_components(shape: DataShape) -> int:
    """For each of several models whose logits are averaged."""
    many_classes = (shape.n_classes - 1) ** shape.defaults.class_power >= 4
    wanted = _FEW_UNITS * (1 + many_classes) * (4 if shape.is_wide else 1)
    return min(wanted, n_components(shape))


def batch_size(shape: DataShape) -> int:
    """The rows of a batch; twice as many for wide data, or for many chains.

    A large table's batches grow, up to eightfold, so that an epoch has 256 updates.
    A small one's epoch has at least two.
    """
    many_chains = shape.defaults.whole_table and shape.n_rows >= _ROWS_FOR_MANY_CHAINS
    size = shape.defaults.batch_size * (2 if shape.is_wide or many_chains else 1)
    if shape.n_classes and not shape.is_wide:
        size = min(max(size, shape.n_rows // 256), 8 * size)
    n_rows = max(shape.n_rows, shape.n_unlabelled)
    return size if size < n_rows else math.ceil(n_rows / 2)


def max_iter(shape: DataShape, n_rows: int, batch_size: int) -> int:
    """Epochs over ``n_rows`` rows for a fixed number of updates, within limits."""
    n_updates = shape.defaults.n_updates / (1 + shape.is_wide)
    n_epochs = math.ceil(n_updates / math.ceil(n_rows / batch_size))
    return min(max(n_epochs, shape.defaults.fewest_epochs), shape.defaults.most_epochs)


def patience(n_rows: int, batch_size: int) -> int:
    """The epochs that a fold model waits: enough for 120 updates, from 4 to 20."""
    n_epochs = math.ceil(_PATIENT_UPDATES * batch_size / n_rows)
    return min(max(n_epochs, FEWEST_TO_JUDGE), _MOST_PATIENT_EPOCHS)


def learning_rate(shape: DataShape, solver: str, size: int) -> float:
    """The rate. With labels, a step moves the pre-activations by a fixed amount."""
    if solver == "sgd" or not shape.n_classes:
        return FEATURES.fastest_rate
    variance = shape.encoded[1] if shape.encoded else shape.n_features
    rate = min(0.06 / math.sqrt(variance), shape.defaults.fastest_rate)
    if shape.is_wide or shape.defaults.target == "bins":
        return rate
    # Larger batches keep the noise of the steps, which regularises. A regression's
    # inverse temperature makes enough of it.
    growth = min(size, batch_size(shape)) / shape.defaults.batch_size
    return rate * math.sqrt(max(growth, 1))


def alpha(shape: DataShape) -> float:
    """The generative share. It helps with missing values, and with few wide rows."""
    if for_missing := round(min(0.3 * shape.missing_share, 0.03), 2):
        return for_missing
    wide = shape.is_wide and shape.n_columns <= 8 * WIDE
    return 0.003 if wide and shape.n_rows <= 4 * shape.n_columns else 0.0


def generative_share(alpha: float, solver: str) -> float:
    """The share of a batch's labelled rows that estimates the generative term.

    That term's noise then has a variance of alpha^1.5, which still vanishes faster than
    the term's weight. Plain SGD takes the whole batch, as the textbooks do.
    """
    return 1.0 if solver == "sgd" else math.sqrt(alpha)


def alphas(shape: DataShape) -> list[float]:
    """The alphas to search. A small one steadies a model, and a larger seldom pays."""
    return sorted({0.0, alpha(shape), 0.01})


def weight_decay(shape: DataShape) -> float:
    """The weight decay: a fixed prior, divided by the rows and the classes."""
    n_contrasts = (shape.n_classes - 1) ** shape.defaults.class_power
    return shape.defaults.prior / (shape.n_distinct * n_contrasts)


def group_lasso(shape: DataShape) -> float:
    """The strength that validation tries, against no lasso at all.

    Among many columns each is less likely to matter, so the strength grows with them.
    """
    return 2 * max(shape.n_columns / _FEW_COLUMNS, 1) / shape.n_distinct


def input_dropout(shape: DataShape) -> float:
    """The dropout rate: some where rows are scarce, more for redundant columns."""
    if not (shape.defaults.most_dropout or shape.is_wide):
        return 0.0
    scarce = min(3 * shape.n_columns / shape.n_distinct, CLASSIFIER.most_dropout)
    return max(scarce, min(shape.n_columns / 2000, 0.6))


def detector_decay(n_rows: int) -> float:
    """A weight decay under which the training rows' outliers are not learned."""
    return 4 / n_rows
