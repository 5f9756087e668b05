"""The compiled trainer, which takes many steps of an RBM in one call.

A step stacks the rows of the ``discriminative`` term and of the ``generative`` one,
each with its delta, and ends with the solver's ``update``. Its reference is
``_models/gradient.py`` with the solvers of ``_solvers``.

Each of those phases is compiled and cached by itself, and called by its address. So a
fit compiles only the phases that it needs, and all kinds of model share them.
"""

import inspect
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numba

from ...trainer_state import (
    Dropout,
    Generative,
    Lazy,
    Noise,
    Parameters,
    Posterior,
    Solver,
    Source,
    Stack,
    Steps,
)
from ..jit import c_function, call, jit
from .discriminative import discriminative_term
from .generative import generative_term
from .stack import begin_step
from .update import update


def train_steps(
    phases: tuple[int, int, int, int],
    source: Source,
    steps: Steps,
    noise: Noise,
    model: Parameters,
    gradient: Parameters,
    alpha: float,
    stack: Stack,
    solver: Solver,
    dropout: Dropout,
    posterior: Posterior | None,
    term: Generative | None,
    of_unlabelled: Posterior | None,
    lazy: Lazy | None,
) -> int:
    """Take the steps, and return how many were taken.

    That is fewer than all if the label weights outgrow the factored posterior.
    ``of_unlabelled`` is the posterior too, if there are such rows.
    """
    begin, discriminative, generative, finish = phases
    for step in range(len(steps.rates)):
        run = call(begin, (model, gradient, stack, lazy))
        if posterior is not None:
            run = call(
                discriminative,
                (
                    source,
                    steps,
                    step,
                    noise,
                    model,
                    gradient,
                    alpha,
                    stack,
                    dropout,
                    posterior,
                ),
            )
            if not run:
                return step
        if term is not None:
            call(
                generative,
                (
                    source,
                    steps,
                    step,
                    noise,
                    model,
                    gradient,
                    alpha,
                    stack,
                    term,
                    of_unlabelled,
                    run,
                ),
            )
        call(finish, (source, steps, step, model, gradient, stack, solver, lazy))
    return len(steps.rates)


def compile_trainer(*arguments: Any) -> Callable[..., int]:
    """``train_steps`` without its first argument, for arguments of these very types."""
    return _compiled(tuple(map(numba.typeof, arguments)))


@cache
def _compiled(kinds: tuple[Any, ...]) -> Callable[..., int]:
    """A phase's parameter has the type of its namesake here, and else is an integer."""
    _, *names = inspect.signature(train_steps).parameters
    by_name = dict(zip(names, kinds, strict=True))

    def address(phase: Callable[..., int], needs: str = "model") -> int:
        if by_name[needs] == numba.none:
            return 0
        own = inspect.signature(phase).parameters
        return c_function(phase, tuple(by_name.get(name, numba.intp) for name in own))

    phases = (
        address(begin_step),
        address(discriminative_term, needs="posterior"),
        address(generative_term, needs="term"),
        address(update),
    )
    # With its signature fixed it refuses other types, which the phases would misread.
    return partial(jit(train_steps, (numba.typeof(phases), *kinds)), phases)
