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
from .network import affine
from .parameters import RBMParameters
from .rbm import RBM, complete_labels, hidden_pre_activation, hidden_state, with_scores
from .sampling import run_chains


@dataclass(frozen=True)
class Objective:
    """The loss -(1 - alpha) log p(y | z) - alpha log p(z, y), and how to sample it.

    A plain RBM has alpha = 1 and no y. ``dropout`` acts on the first term alone. For
    ``unlabelled`` rows the labels are drawn from the posterior, which makes the loss
    -log p(z). A persistent chain restarts at a training row after ``lifetime`` updates.
    ``fractional_labels`` are those of a regression: positions between two classes.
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
        like = parameters.vector
        dtype = parameters.vector.dtype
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
        self.pre_activation = zeros((n_stacked, n_hidden), dtype, like)
        self.delta = zeros((n_stacked, n_hidden), dtype, like)
        self.signed_weights = zeros(n_stacked, dtype, like)


def loss_gradient(
    rbm: RBM, batch: Batch, objective: Objective, work: Workspace, rng: Generator
) -> float:
    """Write the gradient of the batch's mean weighted loss to ``work.gradient``.

    It is exact but for the model's expectation in log p(z, y), the negative phase,
    which Gibbs chains estimate. The result is the mean weighted -log p(y | z), and 0
    for a plain RBM.
    """
    loss, inputs, delta = loss_delta(rbm, batch, objective, work, rng)
    back_project(inputs, delta, work.gradient.weights)
    return loss


def loss_delta(
    rbm: RBM, batch: Batch, objective: Objective, work: Workspace, rng: Generator
) -> tuple[float, Inputs, Array]:
    """As ``loss_gradient``, but return (loss, inputs, delta) and leave W's gradient.

    That gradient is ``inputs.T @ delta``, where a row's *delta* is the gradient for its
    hidden pre-activations. So that one product serves, ``inputs`` stacks the data, any
    second copy for the discriminative term, and the chains, in that order.
    """
    n_rows = len(batch)
    alpha = objective.alpha
    gradient = work.gradient
    data = slice(n_rows)
    weights = batch.weights / n_rows
    targets = batch.labels
    scores = batch.scores
    if alpha and objective.fractional_labels:
        # The generative term needs one class a row, so round up or down at random.
        rounded = (targets + rng.uniform(targets)).astype(np.intp)
        batch = Batch(
            batch.inputs, np.minimum(rounded, gradient.shape[2] - 1), batch.weights
        )
    batch, noisy = _complete(rbm, batch, objective, rng)
    targets = batch.labels if objective.unlabelled else targets
    if noisy is None and (gradient.has_temperature or scores is not None):
        noisy = batch.inputs  # Those two are in the first term alone.
    if objective.dropout and alpha < 1:
        noisy = objective.dropout(batch.inputs if noisy is None else noisy, rng)
    if alpha:
        inputs, chains, labels = _sample_model(rbm, batch, noisy, objective, work, rng)
    else:
        inputs = batch.inputs if noisy is None else noisy
        hidden_pre_activation(rbm, inputs, work.pre_activation[data])
    copy = slice(n_rows, 2 * n_rows) if alpha else data
    if gradient.n_scores:
        scores = _feed_scores(rbm, inputs, scores, work.pre_activation, copy)

    if not gradient.has_labels:
        loss = 0.0
        _positive_phase(rbm, batch.labels, weights, work)
    elif noisy is None or not alpha:
        # Both objectives pull up the true class's logit; only one normalises.
        loss = _posterior_phase(rbm, data, targets, weights, 1 - alpha, work)
    else:
        loss = _posterior_phase(rbm, copy, targets, (1 - alpha) * weights, 1, work)
        loss /= 1 - alpha
        _positive_phase(rbm, batch.labels, alpha * weights, work)
    if alpha:
        _negative_phase(rbm, inputs, chains, labels, weights, objective, work, rng)

    delta = work.delta[: len(inputs)]
    # The signed weights sum to zero, so the hidden biases' gradient needs no centring.
    delta.sum(axis=0, out=gradient.hidden_bias)
    if alpha and rbm.hidden_centre:
        delta -= rbm.hidden_centre * work.signed_weights[: len(inputs), None]
    if scores is not None:
        back_project(scores, delta, gradient.score_weights)
    return loss, inputs, delta


def _feed_scores(
    rbm: RBM, inputs: Inputs, scores: Array | None, pre_activation: Array, rows: slice
) -> Array | None:
    """Give the first term's ``rows`` their own ``scores``; return those of all inputs.

    The generative term has a model of the inputs alone, into which the score is folded.
    There, every input has the score that the folded weights give it.
    """
    if rbm.folded_score is None:
        with_scores(rbm, pre_activation[rows], scores)
        return scores
    folded = affine(rbm.folded_score, inputs)
    if scores is not None:
        with_scores(rbm, pre_activation[rows], scores - folded[rows])
        folded[rows] = scores
    return folded


def _complete(
    rbm: RBM, batch: Batch, objective: Objective, rng: Generator
) -> tuple[Batch, Inputs | None]:
    """Draw the batch's missing values and labels, for the generative term.

    Also return any other rows for the discriminative term. It must see missing values
    as prediction does: at their inferred means, without knowing y.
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
        labels = complete_labels(rbm, hidden_pre_activation(rbm, inputs), None, rng)
    return Batch(inputs, labels, batch.weights), filled if objective.alpha < 1 else None


def _sample_model(
    rbm: RBM,
    batch: Batch,
    noisy: Inputs | None,
    objective: Objective,
    work: Workspace,
    rng: Generator,
) -> tuple[Inputs, slice, Array]:
    """Run the chains, and write the pre-activations of the data and the chains.

    Return the stacked visible rows, the slice of the chains among them, and the chains'
    labels.
    """
    n_rows = len(batch)
    hidden = work.chains if objective.persistent else work.chains[:n_rows]
    seen = [batch.inputs] if noisy is None else [batch.inputs, noisy]
    chains = slice(len(seen) * n_rows, len(seen) * n_rows + len(hidden))
    visible = work.visible[: chains.stop]
    pre_activation = work.pre_activation[: chains.stop]
    from_data = not work.chains_started
    if from_data:
        hidden_pre_activation(rbm, batch.inputs, pre_activation[:n_rows])
        hidden_state(rbm, pre_activation[:n_rows], batch.labels, rng, hidden)
        work.chains_started = objective.persistent
    elif objective.lifetime:
        young = batch[: -(-n_rows // objective.lifetime)]
        hidden[len(young) :] = hidden[: -len(young)].copy()
        young_pre_activation = hidden_pre_activation(rbm, young.inputs)
        hidden_state(rbm, young_pre_activation, young.labels, rng, hidden[: len(young)])
    like = batch.inputs if objective.persistent else None
    ends, labels = run_chains(
        rbm, hidden, objective.n_gibbs_steps, rng, visible[chains], drawn_like=like
    )
    inputs = stack([*seen, ends], visible)
    if not from_data:
        hidden_pre_activation(rbm, inputs, pre_activation)
    elif isinstance(inputs, SparseRows):
        hidden_pre_activation(
            rbm, stack([*seen[1:], ends], visible[n_rows:]), pre_activation[n_rows:]
        )
    else:
        hidden_pre_activation(rbm, visible[n_rows:], pre_activation[n_rows:])
    return inputs, chains, labels


def _posterior_phase(
    rbm: RBM, rows: slice, labels: Array, weights: Array, share: float, work: Workspace
) -> float:
    """Differentiate the class posterior at ``rows``, and return the log loss.

    It overwrites the labels' gradients, so it must run before the other phases.
    """
    model = (
        work.pre_activation[rows],
        rbm.parameters.label_weights,
        rbm.parameters.label_bias,
    )
    out = work.delta[rows], work.gradient.label_weights, work.gradient.label_bias
    inverse_temperature = (
        rbm.parameters.log_inverse_temperature,
        work.gradient.log_inverse_temperature,
    )
    return kernels.posterior_gradient(
        *model, labels, weights, float(share), *out, *inverse_temperature
    )


def _positive_phase(rbm: RBM, labels: Array, weights: Array, work: Workspace) -> None:
    """Write the deltas of the data, with the hidden units at their means."""
    delta = work.delta[: len(weights)]
    hidden_state(rbm, work.pre_activation[: len(weights)], labels, None, delta)
    _weigh(delta, labels, -weights, work.gradient)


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
    """Write the chains' deltas, and the gradients of visible biases and variances."""
    gradient = work.gradient
    data = slice(len(weights))
    delta = work.delta[chains]
    signed = work.signed_weights[: len(inputs)]
    hidden_state(rbm, work.pre_activation[chains], labels, None, delta)
    np.multiply(weights, -objective.alpha, out=signed[data])
    if objective.persistent:
        rbm.hidden.draw(delta, rng, work.chains)
        # The phases weigh the same in total, however their counts differ.
        signed[chains] = -signed[data].sum() / len(delta)
    else:
        np.negative(signed[data], out=signed[chains])
    if chains.start > data.stop:
        signed[data.stop : chains.start] = 0
    _weigh(delta, labels, signed[chains], gradient)
    weighted_sum(inputs, signed, gradient.visible_bias)
    if gradient.has_variances:
        variance = rbm.parameters.variance
        squares = signed @ np.square(to_dense(inputs) - rbm.parameters.visible_bias)
        gradient.log_variance[:] = rbm.visible.continuous * squares / (2 * variance)
        gradient.visible_bias /= variance


def _weigh(delta: Array, labels: Array, weights: Array, out: RBMParameters) -> None:
    kernels.weigh_phase(delta, labels, weights, out.label_weights, out.label_bias)
