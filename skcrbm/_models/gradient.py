"""The gradient that trains every RBM."""

from dataclasses import dataclass

import numpy as np

from .. import _kernels as kernels
from .._devices import place, zeros
from .._kernels.products import (
    Inputs,
    SparseRows,
    back_project,
    stack,
    to_dense,
    weighted_sum,
)
from .._kernels.random import Generator
from .._typing import Array
from .batch import Batch
from .dropout import InputDropout
from .missing import draw_missing, fill, missing_mask
from .parameters import RBMParameters
from .rbm import RBM, complete_labels, hidden_drive, hidden_state
from .sampling import run_chains


@dataclass(frozen=True)
class Objective:
    """The loss -(1 - alpha) log p(y | z) - alpha log p(z, y), and how to sample it.

    A plain RBM has alpha = 1 and no y. ``dropout`` acts on the first term alone.
    ``unlabelled`` rows take their labels from the posterior, which makes it -log p(z).
    A persistent chain with a ``lifetime`` starts anew at a row after so many updates.
    ``fractional_labels`` are a regression's: positions between two classes.
    """

    alpha: float
    persistent: bool
    n_gibbs_steps: int
    dropout: InputDropout | None = None
    unlabelled: bool = False
    lifetime: int | None = None
    fractional_labels: bool = False


class Workspace:
    """Buffers for batches of up to ``n_rows`` rows and as many chains.

    ``chains`` holds the chains' hidden states. Where they persist, it is training
    state; it starts from ``previous_chains``, or else from the first batch.
    """

    def __init__(
        self,
        parameters: RBMParameters,
        objective: Objective,
        n_rows: int,
        previous_chains: Array | None = None,
    ) -> None:
        n_visible, n_hidden, _ = parameters.shape
        like, dtype = parameters.vector, parameters.vector.dtype
        self.chains_started = objective.persistent and previous_chains is not None
        if self.chains_started and previous_chains is not None:
            shape = max(n_rows, len(previous_chains)), n_hidden
            self.chains = place(np.resize(previous_chains, shape).astype(dtype), like)
        else:
            self.chains = zeros(
                (n_rows if objective.alpha else 0, n_hidden), dtype, like
            )
        n_stacked = n_rows * (2 if objective.alpha < 1 else 1) + len(self.chains)
        self.gradient = parameters.with_vector(zeros(len(like), dtype, like))
        self.visible = zeros(
            (n_stacked if objective.alpha else 0, n_visible), dtype, like
        )
        self.drive = zeros((n_stacked, n_hidden), dtype, like)
        self.signal = zeros((n_stacked, n_hidden), dtype, like)
        self.signed_weights = zeros(n_stacked, dtype, like)


def loss_gradient(
    rbm: RBM, batch: Batch, objective: Objective, work: Workspace, rng: Generator
) -> float:
    """Write the gradient of the batch's mean weighted loss to ``work.gradient``.

    It is exact but for the model's expectation in log p(z, y), the negative phase,
    which Gibbs chains estimate. The result is the mean weighted -log p(y | z), and 0
    for a plain RBM.
    """
    loss, inputs, signal = loss_signal(rbm, batch, objective, work, rng)
    back_project(inputs, signal, work.gradient.weights)
    return loss


def loss_signal(
    rbm: RBM, batch: Batch, objective: Objective, work: Workspace, rng: Generator
) -> tuple[float, Inputs, Array]:
    """As ``loss_gradient``, but the gradient for W is left as ``inputs.T @ signal``.

    A row's *signal* is the gradient for its drive. The data, any copy of them for
    the first term alone, and the chains are stacked, in that order, for one product.
    """
    n_rows, alpha, gradient = len(batch), objective.alpha, work.gradient
    data, weights = slice(n_rows), batch.weights / n_rows
    targets = batch.labels
    if alpha and objective.fractional_labels:
        # The generative term needs one class a row, so round up or down at random.
        rounded = (targets + rng.uniform(targets)).astype(np.intp)
        batch = Batch(
            batch.inputs, np.minimum(rounded, gradient.shape[2] - 1), batch.weights
        )
    batch, noisy = _complete(rbm, batch, objective, rng)
    targets = batch.labels if objective.unlabelled else targets
    if noisy is None and gradient.sharpened:
        noisy = batch.inputs  # The terms then differ in their logits.
    if objective.dropout and alpha < 1:
        noisy = objective.dropout(batch.inputs if noisy is None else noisy, rng)
    if alpha:
        inputs, chains, labels = _sample_model(rbm, batch, noisy, objective, work, rng)
    else:
        inputs = batch.inputs if noisy is None else noisy
        hidden_drive(rbm, inputs, work.drive[data])

    if not gradient.has_labels:
        loss = 0.0
        _positive_phase(rbm, batch.labels, weights, work)
    elif noisy is None or not alpha:
        # Both objectives pull up the true class's logit; only one normalises.
        loss = _posterior_phase(rbm, data, targets, weights, 1 - alpha, work)
    else:
        copy = slice(n_rows, chains.start)
        loss = _posterior_phase(rbm, copy, targets, (1 - alpha) * weights, 1, work)
        loss /= 1 - alpha
        _positive_phase(rbm, batch.labels, alpha * weights, work)
    if alpha:
        _negative_phase(rbm, inputs, chains, labels, weights, objective, work, rng)

    signal, signed = work.signal[: len(inputs)], work.signed_weights[: len(inputs)]
    # The signed weights sum to zero, so the hidden biases' gradient needs no centring.
    kernels.centre_signal(signal, rbm.hidden_centre * signed, gradient.hidden_bias)
    return loss, inputs, signal


def _complete(
    rbm: RBM, batch: Batch, objective: Objective, rng: Generator
) -> tuple[Batch, Inputs | None]:
    """The batch with what it lacks drawn in, and any other rows for the first term.

    That term must see missing values as prediction will: at their means, given no y.
    """
    missing = missing_mask(rbm, batch.inputs)
    if missing is None and not objective.unlabelled:
        return batch, None
    inputs = filled = fill(rbm, batch.inputs)
    labels = batch.labels
    if missing is not None and objective.alpha:
        known = None if objective.unlabelled else labels
        chain = objective.n_gibbs_steps, rng, objective.persistent
        inputs = draw_missing(rbm, to_dense(filled), missing, known, *chain)
    if objective.unlabelled:
        labels = complete_labels(rbm, hidden_drive(rbm, inputs), None, rng)
    return Batch(inputs, labels, batch.weights), filled if objective.alpha < 1 else None


def _sample_model(
    rbm: RBM,
    batch: Batch,
    noisy: Inputs | None,
    objective: Objective,
    work: Workspace,
    rng: Generator,
) -> tuple[Inputs, slice, Array]:
    """Run the chains and fill in each drive; give the stack, chain rows and labels."""
    n_rows = len(batch)
    hidden = work.chains if objective.persistent else work.chains[:n_rows]
    seen = [batch.inputs] if noisy is None else [batch.inputs, noisy]
    chains = slice(len(seen) * n_rows, len(seen) * n_rows + len(hidden))
    visible, drive = work.visible[: chains.stop], work.drive[: chains.stop]
    from_data = not work.chains_started
    if from_data:
        hidden_drive(rbm, batch.inputs, drive[:n_rows])
        hidden_state(rbm, drive[:n_rows], batch.labels, rng, hidden)
        work.chains_started = objective.persistent
    elif objective.lifetime:
        young = batch[: -(-n_rows // objective.lifetime)]
        hidden[len(young) :] = hidden[: -len(young)].copy()
        young_drive = hidden_drive(rbm, young.inputs)
        hidden_state(rbm, young_drive, young.labels, rng, hidden[: len(young)])
    like = batch.inputs if objective.persistent else None
    ends, labels = run_chains(
        rbm, hidden, objective.n_gibbs_steps, rng, visible[chains], drawn_like=like
    )
    inputs = stack([*seen, ends], visible)
    if not from_data:
        hidden_drive(rbm, inputs, drive)
    elif isinstance(inputs, SparseRows):
        hidden_drive(rbm, stack([*seen[1:], ends], visible[n_rows:]), drive[n_rows:])
    else:
        hidden_drive(rbm, visible[n_rows:], drive[n_rows:])
    return inputs, chains, labels


def _posterior_phase(
    rbm: RBM, rows: slice, labels: Array, weights: Array, share: float, work: Workspace
) -> float:
    """It comes first: the labels' gradients are written here, and added to later."""
    model = work.drive[rows], rbm.parameters.label_weights, rbm.parameters.label_bias
    out = work.signal[rows], work.gradient.label_weights, work.gradient.label_bias
    sharpness = rbm.parameters.log_sharpness, work.gradient.log_sharpness
    return kernels.posterior_gradient(
        *model, labels, weights, float(share), *out, *sharpness
    )


def _positive_phase(rbm: RBM, labels: Array, weights: Array, work: Workspace) -> None:
    signal = work.signal[: len(weights)]
    hidden_state(rbm, work.drive[: len(weights)], labels, None, signal)
    _weigh(signal, labels, -weights, work.gradient)


def _negative_phase(
    rbm: RBM,
    inputs: Inputs,
    chains: slice,
    labels: Array,
    weights: Array,
    objective: Objective,
    work: Workspace,
    rng: Generator,
) -> None:
    gradient = work.gradient
    data = slice(len(weights))
    signal, signed = work.signal[chains], work.signed_weights[: len(inputs)]
    hidden_state(rbm, work.drive[chains], labels, None, signal)
    np.multiply(weights, -objective.alpha, out=signed[data])
    if objective.persistent:
        rbm.hidden.draw(signal, rng, work.chains)
        # The phases weigh the same in total, however their counts differ.
        signed[chains] = -signed[data].sum() / len(signal)
    else:
        np.negative(signed[data], out=signed[chains])
    if chains.start > data.stop:
        signed[data.stop : chains.start] = 0
    _weigh(signal, labels, signed[chains], gradient)
    weighted_sum(inputs, signed, gradient.visible_bias)
    if gradient.has_variances:
        variance = rbm.parameters.variance
        squares = signed @ np.square(to_dense(inputs) - rbm.parameters.visible_bias)
        gradient.log_variance[:] = rbm.visible.continuous * squares / (2 * variance)
        gradient.visible_bias /= variance


def _weigh(signal: Array, labels: Array, weights: Array, out: RBMParameters) -> None:
    kernels.weigh_phase(signal, labels, weights, out.label_weights, out.label_bias)
