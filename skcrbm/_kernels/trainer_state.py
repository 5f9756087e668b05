"""What the compiled trainer works on, as named tuples of arrays and numbers.

An empty array stands for whatever a model lacks, so that one compiled version serves.
"""

from typing import NamedTuple

from .._typing import CSR, Array
from .steps import Lasso


class Parameters(NamedTuple):
    """An RBM's parameters or their gradient: a flat ``vector``, and views into it."""

    vector: Array
    weights: Array
    label_weights: Array
    score_weights: Array
    visible_bias: Array
    hidden_bias: Array
    label_bias: Array
    log_inverse_temperature: Array
    log_variance: Array


class Source(NamedTuple):
    """Scaled rows, ``dense`` or else sparse, of which the steps take some in ``order``.

    Sparse rows stand for their values less ``shift``. The labels are floats.
    """

    dense: Array
    csr: CSR
    shift: Array
    labels: Array
    weights: Array
    scores: Array
    order: Array


class Steps(NamedTuple):
    """A row for each step: its batch, its rate, and whether an average is then due.

    ``bounds`` has three places in the source's order: where the batch starts, where its
    unlabelled rows start, and where it stops. The trainer writes the summed ``losses``.
    """

    bounds: Array
    rates: Array
    averages: Array
    losses: Array


class Noise(NamedTuple):
    """The steps' draws of two kinds, and how many of each are ``used``."""

    uniform: Array
    normal: Array
    used: Array


class Stack(NamedTuple):
    """The rows of one step, so that one product gives the gradient of the weights.

    ``sizes`` counts the sparse rows, which come first, and all rows. Row 0 is minus the
    source's shift, which belongs to each of the other sparse rows. ``labels`` and
    ``weights`` are the discriminative term's. The last three have a row for each row.
    """

    sizes: Array
    csr: CSR
    transposed: CSR
    dense: Array
    labels: Array
    weights: Array
    scores: Array
    pre_activation: Array
    delta: Array


class Posterior(NamedTuple):
    """The scratch of the class posterior. ``growth`` is for exp(label weights)."""

    growth: Array
    by_unit: Array
    by_class: Array
    negligible: float


class Dropout(NamedTuple):
    """As ``InputDropout``, with scratch for the draw of each unit."""

    rate: float
    scaled_zero: Array
    columns: Array
    by_unit: Array


class VisibleUnits(NamedTuple):
    """For each kind, the (start, stop) of its runs of units; a group is one run."""

    gaussian: Array
    bernoulli: Array
    groups: Array
    n_gaussian: int
    n_bernoulli: int
    continuous: Array
    low: Array
    gap: Array


class Generative(NamedTuple):
    """The generative term's settings, its chains' hidden states, and its scratch.

    A ``lifetime`` of 0 is none. The linear score is ``rows @ score_weights +
    score_bias``. A drawn row is kept sparse if at most ``sparse_share`` of it is on.
    If it ``shares_rows``, the discriminative term sees its rows as they are too.
    """

    share: float
    shares_rows: bool
    persistent: bool
    n_gibbs_steps: int
    lifetime: int
    fractional_labels: bool
    hidden_centre: float
    sparse_share: float
    units: VisibleUnits
    score_weights: Array
    score_bias: Array
    chains: Array
    places: Array
    classes: Array
    signed: Array
    means: Array
    odds: Array
    logits: Array
    variance: Array
    deviation: Array
    zero: Array
    ones: Array


class Solver(NamedTuple):
    """A ``StochasticSolver`` and any running ``average``; SGD has no ``second`` moment.

    ``counts`` has the steps taken, and the steps averaged. A row of ``blocks`` has a
    basis's start in the vector, its width, and the range of its rows in ``last`` and
    ``coefficients``. If it ``is_direct``, the product of the rows and their deltas goes
    straight into the weights, with no gradient matrix.
    """

    counts: Array
    momentum: float
    weight_decay: float
    n_decayed: int
    is_direct: bool
    coordinates: Array
    first: Array
    second: Array
    blocks: Array
    last: Array
    coefficients: Array
    lasso: Lasso
    signs: Array
    zeroed: Array
    log_variance_range: tuple[float, float]
    flush_steps: int
    flush_limit: float
    average: Array
    scratch: Array


class Lazy(NamedTuple):
    """The state of a ``LazyAdam``, and scratch for the columns in a batch."""

    offset: Array
    stepped_at: Array
    columns: Array
    gaps: Array
