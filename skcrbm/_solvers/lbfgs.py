"""SciPy's L-BFGS, with the same signature as ``minimize_scg``."""

import sys
from typing import Any

import numpy as np
from scipy.optimize import minimize

from .._devices import place, to_host
from .._typing import Array
from . import GRADIENT_TOLERANCE, Callback, LossGradient


def minimize_lbfgs(
    loss_gradient: LossGradient,
    start: Array,
    max_iter: int,
    callback: Callback,
    *,
    precision: float = float(np.finfo(np.float64).eps),
) -> Array:
    """Minimise; ``precision`` is the relative rounding error of ``loss_gradient``.

    SciPy works on the host, so the vector and its gradient travel at each evaluation.
    """
    if max_iter == 0:  # SciPy would take one step.
        return start

    def evaluate(vector: Array) -> tuple[float, Array]:
        loss, gradient = loss_gradient(place(vector, start))
        return loss, np.asarray(to_host(gradient), np.float64)

    def report(intermediate_result: Any) -> None:
        vector = place(intermediate_result.x, start)
        if callback(vector, float(intermediate_result.fun), True):
            raise StopIteration

    options = {
        "maxiter": max_iter,
        "maxfun": sys.maxsize,
        "gtol": GRADIENT_TOLERANCE,
        "ftol": precision,
    }
    result = minimize(
        evaluate,
        to_host(start),
        method="L-BFGS-B",
        jac=True,
        callback=report,
        options=options,
    )
    return place(result.x, start)
