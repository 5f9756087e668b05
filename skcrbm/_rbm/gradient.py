"""The gradient that trains every RBM: a discriminative term plus a generative one.

This is the reference for the compiled trainer, which draws its noise in the same order.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .. import _kernels as kernels
from .._devices import place, zeros
from .._kernels.products import Inputs, back_project, stack, to_dense, weighted_sum
from .._kernels.random import Generator
from .._typing import Array
from .batch import Batch
from .dropout import InputDropout
from .energy import (
    RBM,
    complete_labels,
    hidden_pre_activation,
    hidden_state,
    with_scores,
)
from .missing import draw_missing, fill, missing_mask
from .network import affine
from .parameters import RBMParameters
from .sampling import run_chains


@dataclass(frozen=True)
class Objective:
    """The loss -(1 - alpha) log p(y | z) - alpha log p(z, y), and how to sample it.

    A plain RBM has alpha = 1 and no y. Unlabelled rows add -log p(z), whatever alpha
    is. ``dropout`` acts on the first term alone. The second is estimated from the
    ``generative_share`` of a batch's labelled rows. A persistent chain restarts at a
    training row after ``lifetime`` updates. ``fractional_labels`` are those of a
    regression: positions between two classes.
    """

    alpha: float
    persistent: bool
    n_gibbs_steps: int
    dropout: InputDropout | None = None
    lifetime: int | None = None
    fractional_labels: bool = False
    generative_share: float = 1.0

    def n_modelled(self, n_labelled: int) -> int:
        """How many of a batch's labelled rows the generative term takes."""
        return math.ceil(self.generative_share * n_labelled) if self.alpha else 0


class Workspace:
    """Buffers for batches of up to so many labelled and unlabelled rows.

    ``chains`` holds the hidden states of the Gibbs chains, one for each row of the
    generative term. Where they persist they are training state, and start from any
    ``previous_chains``, which may be more.
    """

    def __init__(
        self,
        parameters: RBMParameters,
        objective: Objective,
        n_labelled: int,
        previous_chains: Array | None = None,
        n_unlabelled: int = 0,
    ) -> None:
        n_visible, n_hidden, _ = parameters.shape
        like = parameters.vector
        dtype = parameters.vector.dtype
        n_data = objective.n_modelled(n_labelled) + n_unlabelled
        self.chains = zeros((n_data, n_hidden), dtype, like)
        if objective.persistent and n_data and previous_chains is not None:
            shape = max(n_data, len(previous_chains)), n_hidden
            self.chains = place(np.resize(previous_chains, shape).astype(dtype), like)
        n_stacked = n_labelled * parameters.has_labels + n_data + len(self.chains)
        self.gradient = parameters.with_vector(zeros(len(like), dtype, like))
        self.visible = zeros((n_stacked if n_data else 0, n_visible), dtype, like)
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
    hidden pre-activations. So that one product serves, ``inputs`` stacks the rows of
    the discriminative term, those of the generative term if they differ, and the ends
    of the chains.
    """
    gradient = work.gradient
    missing = missing_mask(rbm, batch.inputs)
    if missing is not None:
        batch = replace(batch, inputs=fill(rbm, batch.inputs))
    labelled = batch.labelled()
    loss = 0.0
    predicted = None
    if gradient.has_labels and len(labelled):
        predicted = labelled
        if objective.dropout and objective.alpha < 1:
            predicted = replace(
                labelled, inputs=objective.dropout(labelled.inputs, rng)
            )
        loss = _discriminative_term(rbm, predicted, 1 - objective.alpha, work)
    elif gradient.has_labels:
        gradient.vector[gradient.weights.size :] = 0
    if data := _modelled_rows(rbm, batch, labelled, missing, objective, rng):
        inputs = _generative_term(rbm, predicted, data, objective, work, rng)
    else:
        assert predicted is not None
        inputs = predicted.inputs
        gradient.visible_bias[:] = 0
        if gradient.has_variances:
            gradient.log_variance[:] = 0
    delta = work.delta[: len(inputs)]
    delta.sum(axis=0, out=gradient.hidden_bias)
    if gradient.n_scores:
        back_project(_scores(rbm, inputs, predicted), delta, gradient.score_weights)
    return loss, inputs, delta


def start_chains(rbm: RBM, rows: Batch, chains: Array, rng: Generator) -> None:
    """Draw the hidden states of persistent chains from as many training rows."""
    pre_activation = hidden_pre_activation(rbm, fill(rbm, rows.inputs))
    labels = complete_labels(rbm, pre_activation, rows.labels.astype(np.intp), rng)
    hidden_state(rbm, pre_activation, labels, rng, chains)


def _discriminative_term(rbm: RBM, rows: Batch, share: float, work: Workspace) -> float:
    """Write this ``share`` of the gradient of -log p(y | z), and return that loss.

    It overwrites the labels' gradients, so it must run before the generative term.
    """
    parameters = rbm.parameters
    gradient = work.gradient
    pre_activation = work.pre_activation[: len(rows)]
    hidden_pre_activation(rbm, rows.inputs, pre_activation)
    scores = rows.scores
    if scores is not None and rbm.folded_score:
        # The weights hold the score of all rows, which these rows' own must replace.
        scores = scores - affine(rbm.folded_score, rows.inputs)
    with_scores(rbm, pre_activation, scores)
    return kernels.posterior_gradient(
        pre_activation,
        parameters.label_weights,
        parameters.label_bias,
        rows.labels,
        rows.weights / len(rows),
        share,
        work.delta[: len(rows)],
        gradient.label_weights,
        gradient.label_bias,
        parameters.log_inverse_temperature,
        gradient.log_inverse_temperature,
    )


def _modelled_rows(
    rbm: RBM,
    batch: Batch,
    labelled: Batch,
    missing: Array | None,
    objective: Objective,
    rng: Generator,
) -> list[Batch]:
    """The labelled and the unlabelled rows of the generative term, as far as any.

    What they lack is drawn, and each has its weight in the objective.
    """
    parts = []
    chain = objective.n_gibbs_steps, rng, objective.persistent
    if n_rows := objective.n_modelled(len(labelled)):
        rows = labelled
        places: slice | Array = slice(len(labelled))
        if n_rows < len(labelled):
            places = _systematic_sample(n_rows, labelled.weights, rng)
            rows = replace(labelled, scores=None)[places]
        inputs = rows.inputs
        labels = rows.labels
        if objective.fractional_labels:
            # This term needs one class a row, so round up or down at random.
            labels = (labels + rng.uniform(rows.weights)).astype(np.intp)
            labels = np.minimum(labels, rbm.parameters.shape[2] - 1)
        if missing is not None:
            inputs = draw_missing(
                rbm, to_dense(inputs), missing[places], labels, *chain
            )
        parts.append(Batch(inputs, labels, rows.weights * (objective.alpha / n_rows)))
    if batch.n_unlabelled:
        places = slice(len(labelled), None)
        rows = batch[places]
        inputs = rows.inputs
        if missing is not None:
            inputs = draw_missing(rbm, to_dense(inputs), missing[places], None, *chain)
        labels = complete_labels(rbm, hidden_pre_activation(rbm, inputs), None, rng)
        parts.append(Batch(inputs, labels, rows.weights / len(rows)))
    return parts


def _systematic_sample(n_rows: int, like: Array, rng: Generator) -> Array:
    """Evenly spaced places in ``like`` from a random start, so that each is as likely.

    The first rows would not do, since a batch need not be shuffled.
    """
    start = (rng.uniform(like[:1]) * len(like)).astype(np.intp)
    return (np.arange(n_rows, like=like) * len(like) + start) // n_rows


def _generative_term(
    rbm: RBM,
    predicted: Batch | None,
    data: list[Batch],
    objective: Objective,
    work: Workspace,
    rng: Generator,
) -> Inputs:
    """Add the gradient of the ``data``'s -log p(z, y); return the stacked inputs."""
    parts = [] if predicted is None else [predicted.inputs]
    first = end = len(predicted or ())
    shared = None
    for rows in data:
        if predicted and rows.inputs is predicted.inputs and predicted.scores is None:
            # Both terms have the same rows, which so need only one product.
            shared = work.delta[:end].copy()
            first = 0
            continue
        parts.append(rows.inputs)
        hidden_pre_activation(rbm, rows.inputs, work.pre_activation[end:][: len(rows)])
        end += len(rows)
    labels = _joined([rows.labels for rows in data])
    weights = _joined([rows.weights for rows in data])

    hidden = _chain_starts(
        rbm, work.pre_activation[first:end], labels, objective, work, rng
    )
    chains = slice(end, end + len(hidden))
    like = data[0].inputs if objective.persistent else None
    ends, end_labels = run_chains(
        rbm, hidden, objective.n_gibbs_steps, rng, work.visible[chains], drawn_like=like
    )
    hidden_pre_activation(rbm, ends, work.pre_activation[chains])

    # The data's positive phase and the chains' negative one differ only in their signs.
    phases = slice(first, chains.stop)
    signed = work.signed_weights[: chains.stop]
    signed[:first] = 0
    np.negative(weights, out=signed[first:end])
    # Persistent chains weigh as much as the data in total, however many they are.
    signed[chains] = weights.sum() / len(hidden) if objective.persistent else weights
    if rbm.parameters.has_labels:
        labels = np.concatenate([labels, end_labels])
    delta = work.delta[phases]
    hidden_state(rbm, work.pre_activation[phases], labels, None, delta)
    if objective.persistent:
        rbm.hidden.draw(work.delta[chains], rng, work.chains)
    gradient = work.gradient
    kernels.weigh_phase(
        delta, labels, signed[phases], gradient.label_weights, gradient.label_bias
    )
    if rbm.hidden_centre:
        # The signed weights sum to zero, so the hidden biases' gradient stays the same.
        delta -= rbm.hidden_centre * signed[phases][:, None]
    if shared is not None:
        delta[: len(shared)] += shared
    inputs = stack([*parts, ends], work.visible[: chains.stop])
    _visible_gradients(rbm, inputs, signed, gradient)
    return inputs


def _chain_starts(
    rbm: RBM,
    pre_activation: Array,
    labels: Array,
    objective: Objective,
    work: Workspace,
    rng: Generator,
) -> Array:
    """The hidden states from which the chains go on. New ones start at the data."""
    chains = work.chains
    n_new = len(pre_activation)
    if not objective.persistent:
        chains = chains[:n_new]
    elif objective.lifetime:
        n_new = math.ceil(n_new / objective.lifetime)
        chains[n_new:] = chains[:-n_new].copy()
    else:
        return chains
    hidden_state(rbm, pre_activation[:n_new], labels[:n_new], rng, chains[:n_new])
    return chains


def _visible_gradients(
    rbm: RBM, inputs: Inputs, signed: Array, gradient: RBMParameters
) -> None:
    """Write the gradients of the visible biases, and of any variances."""
    weighted_sum(inputs, signed, gradient.visible_bias)
    if gradient.has_variances:
        variance = rbm.parameters.variance
        squares = signed @ np.square(to_dense(inputs) - rbm.parameters.visible_bias)
        gradient.log_variance[:] = rbm.visible.continuous * squares / (2 * variance)
        gradient.visible_bias /= variance


def _scores(rbm: RBM, inputs: Inputs, predicted: Batch | None) -> Array:
    """The linear scores of the stacked inputs, of which the first have their own."""
    own = None if predicted is None else predicted.scores
    if rbm.folded_score is None:
        assert own is not None
        return own
    scores = affine(rbm.folded_score, inputs)
    if own is not None:
        scores[: len(own)] = own
    return scores


def _joined(arrays: list[Array]) -> Array:
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
