"""Deltas: the gradients with respect to pre-activations, one row for each sample."""

import math

from ..._typing import Array
from .jit import ONE, helper, jit, odds


@helper
def softmax_terms(scores: Array, label: int) -> tuple[float, float]:
    """Exponentiate ``scores`` in place; return their sum and the label's log loss."""
    largest = scores[0]
    total = 0.0
    for k in range(len(scores)):
        largest = scores[k] if scores[k] > largest else largest
    margin = largest - scores[label]
    for k in range(len(scores)):
        scores[k] = odds(scores[k] - largest)
        total += scores[k]
    return total, margin + math.log(total)


@jit
def softmax_gradient(
    logits: Array, labels: Array, row_weights: Array, bias_gradient: Array
) -> float:
    loss = 0.0
    for k in range(logits.shape[1]):
        bias_gradient[k] = 0
    for i in range(len(logits)):
        total, row_loss = softmax_terms(logits[i], labels[i])
        loss += row_weights[i] * row_loss
        logits[i, labels[i]] -= total
        factor = row_weights[i] / total
        for k in range(logits.shape[1]):
            logits[i, k] *= factor
            bias_gradient[k] += logits[i, k]
    return loss


@jit
def logistic_gradient(delta: Array, activations: Array, bias_gradient: Array) -> None:
    for j in range(delta.shape[1]):
        bias_gradient[j] = 0
    for i in range(len(delta)):
        for j in range(delta.shape[1]):
            value = delta[i, j] * activations[i, j] * (ONE - activations[i, j])
            delta[i, j] = value
            bias_gradient[j] += value
