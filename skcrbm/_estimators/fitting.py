"""What happens around every call that trains an estimator."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

from sklearn.frozen import FrozenEstimator

from .._kernels.threads import reproducible_threads
from .._training.interruption import Interruption, current_interruption, listening
from .callbacks import Task, with_callbacks
from .devices import Method, move_fitted_arrays


def fitting(method: Method) -> Method:
    """For ``fit`` and ``partial_fit``. If they fail, the estimator is as it was.

    Meanwhile it has a ``_task``, on which the method calls ``begin_fit``. Ctrl-C ends
    a ``fit`` early. It fails a ``partial_fit``, so that the loop around that ends too.
    """
    _, *names = inspect.signature(method).parameters
    ends_early = method.__name__ == "fit"

    @with_callbacks
    def train(self: Any, arguments: Any, options: Any, *, is_inner: bool) -> None:
        given = dict(zip(names, arguments, strict=False)) | options
        X, y, weights = map(given.get, ("X", "y", "sample_weight"))
        metadata = None if weights is None else {"sample_weight": weights}
        data = {"X": X, "y": y, "metadata": metadata}
        self._task = Task(self, data, is_inner=is_inner)
        with reproducible_threads():
            method(self, *arguments, **options)
        move_fitted_arrays(self, X)
        vars(self).pop("_task").end(snapshot=dict)

    @wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        outer = current_interruption()
        own = Interruption() if ends_early and outer is None else None
        with listening(outer or own), _all_or_nothing(self):
            train(self, arguments, options, is_inner=outer is not None)
        if own and own.requested:
            warnings.warn(
                f"Training was interrupted. This {type(self).__name__} can be used, "
                "but is only partly trained.",
                UserWarning,
                stacklevel=2,
            )
        return self

    return cast(Method, call)


def fit_inner(task: Task, rbm: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """Fit an RBM of a nested model, as a subtask. A frozen one is only unwrapped."""
    subtask = task.subtask("pretraining")
    if isinstance(rbm, FrozenEstimator):
        subtask.begin().end()
        return rbm.estimator
    with subtask.delegated_to(rbm):
        return rbm.fit(X, y, sample_weight)


@contextmanager
def _all_or_nothing(estimator: Any) -> Iterator[None]:
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
