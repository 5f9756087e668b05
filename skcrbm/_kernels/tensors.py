"""The commonest kernels in PyTorch's fused calls; ``arrays`` defines each.

Launching an operation on a GPU takes longer than running it, so these use few.
"""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

from .._devices.placement import DEVICE_BLOCK_FACTOR
from . import arrays
from .elementary import CACHE_ELEMENTS

torch: Any = import_module("torch")


def _on_tensors(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Call ``kernel`` with tensors; if it returns NotImplemented, use ``arrays``."""

    @wraps(kernel)
    def call(*arguments: Any) -> Any:
        first = arguments[0]
        natives = [
            first.device.native(a) if hasattr(a, "shape") and a.ndim else a
            for a in arguments
        ]
        if (result := kernel(*natives)) is NotImplemented:
            return getattr(arrays, kernel.__name__)(*arguments)
        return None if result is None else first.wrap(result)

    return call


@_on_tensors
def logistic_units(values: Any, bias: Any) -> None:
    values.add_(bias).sigmoid_()


@_on_tensors
def hidden_units(
    pre_activation: Any, label_weights: Any, labels: Any, uniform: Any, out: Any
) -> None:
    if len(label_weights):
        pre_activation = torch.add(pre_activation, label_weights[labels], out=out)
    torch.sigmoid(pre_activation, out=out)
    if uniform is not None:
        out.gt_(uniform)


@_on_tensors
def bernoulli_units(field: Any, bias: Any, low: Any, gap: Any, uniform: Any) -> None:
    field.add_(bias).mul_(gap).sigmoid_()
    if uniform is not None:
        field.gt_(uniform)
    torch.addcmul(low, field, gap, out=field)


@_on_tensors
def categorical(logits: Any, uniform: Any) -> Any:
    return (logits.softmax(1).cumsum(1)[:, :-1] <= uniform[:, None]).sum(1)


@_on_tensors
def weigh_phase(
    activations: Any, labels: Any, row_weights: Any, by_weight: Any, by_bias: Any
) -> None:
    activations.mul_(row_weights[:, None])
    if len(by_bias):  # ``index_add_`` would add in another order every time.
        members = activations.new_zeros(len(by_bias), len(labels)).scatter_(
            0, labels[None], 1
        )
        by_weight.addmm_(members, activations)
        by_bias.addmv_(members, row_weights)


@_on_tensors
def drop_values(
    values: Any, spared: Any, by_row: Any, by_column: Any, rate: float, out: Any
) -> None:
    torch.add(by_row[:, None], by_column, out=out).frac_().ge_(rate).mul_(
        1 / (1 - rate)
    )
    out.masked_fill_(values == spared, 1).mul_(values)


def _are_few(pre_activation: Any, shifts: Any) -> bool:
    """Whether the (row, class, unit) entries fit into one chunk of ``arrays``."""
    return len(pre_activation) * shifts.numel() <= DEVICE_BLOCK_FACTOR * CACHE_ELEMENTS


def _gains(pre_activation: Any, shifts: Any) -> Any:
    column = pre_activation[:, None]
    log_sigmoid = torch.nn.functional.logsigmoid
    return torch.logaddexp(log_sigmoid(-column), log_sigmoid(column) + shifts).sum(2)


@_on_tensors
def softplus_gains(pre_activation: Any, shifts: Any) -> Any:
    return (
        _gains(pre_activation, shifts)
        if _are_few(pre_activation, shifts)
        else NotImplemented
    )


@_on_tensors
def posterior_gradient(
    pre_activation: Any,
    label_weights: Any,
    label_bias: Any,
    labels: Any,
    row_weights: Any,
    share: float,
    *gradients: Any,
) -> Any:
    by_pre_activation, by_weight, by_bias, log_inverse_temperature, _ = gradients
    if (
        len(log_inverse_temperature)
        or labels.is_floating_point()
        or not _are_few(pre_activation, label_weights)
    ):
        return NotImplemented
    log_posterior = (
        _gains(pre_activation, label_weights).add_(label_bias).log_softmax(1)
    )
    truth = torch.zeros_like(log_posterior).scatter_(
        1, labels[:, None], -row_weights[:, None]
    )
    residual = torch.addcmul(truth, log_posterior.exp(), row_weights[:, None])
    if share != 1:
        residual.mul_(share)
    pulls = (
        (pre_activation[:, None] + label_weights).sigmoid_().mul_(residual[:, :, None])
    )
    torch.sum(pulls, 1, out=by_pre_activation)
    torch.sum(pulls, 0, out=by_weight)
    torch.sum(residual, 0, out=by_bias)
    return torch.dot(truth.view(-1), log_posterior.view(-1))


@_on_tensors
def sgd_step(
    vector: Any,
    gradient: Any,
    velocity: Any,
    rate: float,
    momentum: float,
    decay: float,
    n_decayed: int,
) -> None:
    if decay:
        gradient[:n_decayed].add_(vector[:n_decayed], alpha=decay)
    if momentum:
        vector.sub_(velocity.mul_(momentum).add_(gradient, alpha=rate))
    else:
        vector.sub_(gradient, alpha=rate)


@_on_tensors
def adam_step(vector: Any, gradient: Any, first: Any, second: Any, *rates: Any) -> None:
    rate, beta_1, beta_2, epsilon, decay, n_decayed = rates
    if decay:
        gradient[:n_decayed].add_(vector[:n_decayed], alpha=decay)
    torch.add(gradient, first, alpha=beta_1, out=first)
    second.mul_(beta_2).addcmul_(gradient, gradient)
    vector.addcdiv_(first, torch.sqrt(second, out=gradient).add_(epsilon), value=-rate)
