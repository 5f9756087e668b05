"""All use of ``sklearn.callback``, which came with 1.9 and is still experimental.

A fit is a tree of tasks. An RBM's are its epochs. A nested model has one for each RBM
that it trains, and one for fine-tuning, whose own tasks are the iterations.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, TypeAlias, TypeVar

import sklearn
from sklearn.base import clone
from sklearn.utils.metadata_routing import get_routing_for_object

#: The installed scikit-learn's major and minor version.
SKLEARN_VERSION = tuple(map(int, sklearn.__version__.split(".")[:2]))
# Each has changed the interface, so a later one gets no callbacks until it is tried.
_IS_KNOWN = ".".join(map(str, SKLEARN_VERSION)) in ("1.9", "1.10")

if _IS_KNOWN:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
else:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Nothing can set a callback, so every task stays without a context."""

    def with_callbacks(method: Any) -> Any:
        """A frame in the place of scikit-learn's, so that warnings name the caller."""
        return wraps(method)(lambda *given, **options: method(*given, **options))


__all__ = [
    "DURING_FIT",
    "SKLEARN_VERSION",
    "CallbackSupportMixin",
    "Iterations",
    "Task",
    "with_callbacks",
]

#: What an estimator holds only while it is being fitted.
DURING_FIT = "_callback_fit_ctx", "_skl_callbacks_to_teardown"
#: Makes the fitted attributes of the model as it stands.
Snapshot: TypeAlias = Callable[[], dict[str, Any]]


Result = TypeVar("Result")


@dataclass(frozen=True)
class Observer:
    """Who watches a run. Training passes it on, and never fits its ``estimator``.

    Callbacks are told of that estimator, and ``snapshot`` gives its fitted attributes
    for a result of the run.
    """

    estimator: Any
    snapshot: Callable[[Any], dict[str, Any]]

    def after(self, finish: Callable[[Any], Any]) -> "Observer":
        """Return an observer that passes each result through ``finish`` first."""
        return replace(self, snapshot=lambda result: self.snapshot(finish(result)))

    @property
    def title(self) -> str | None:
        """Under which progress is shown, if it is."""
        shown = self.estimator is not None and self.estimator.verbose
        return type(self.estimator).__name__ if shown else None


def has_callbacks(estimator: Any) -> bool:
    names = "_skl_callbacks", "_parent_callback_ctx"
    return _IS_KNOWN and any(hasattr(estimator, name) for name in names)


@dataclass
class Task:
    """Part of a fit on ``data``. Where no callback listens, it has no ``context``."""

    estimator: Any
    data: dict[str, Any] = field(default_factory=dict)
    context: Any = None

    def begin_fit(self, n_subtasks: int) -> "Task":
        if has_callbacks(self.estimator):
            self.context = self.estimator._init_callback_context(
                max_subtasks=n_subtasks
            )
        return self.begin()

    def subtask(self, name: str, n_subtasks: int = 0) -> "Task":
        context = self.context and self.context.subcontext(
            task_name=name, max_subtasks=n_subtasks
        )
        return replace(self, context=context)

    def for_worker(self) -> "Task":
        """A copy to send to a worker, without the data."""
        return replace(self, estimator=self.context and self.estimator, data={})

    def begin(self) -> "Task":
        if self.context:
            self.context.call_on_fit_task_begin(**self._given("on_fit_task_begin"))
        return self

    def end(self, snapshot: Snapshot | None = None) -> bool:
        """Whether a callback asks to stop."""
        return bool(self.context) and self.context.call_on_fit_task_end(
            reconstruction_attributes=snapshot, **self._given("on_fit_task_end")
        )

    def _given(self, hook: str) -> dict[str, Any]:
        """A hook's arguments. Routing refuses weights that no callback asks for."""
        given = {"estimator": self.estimator, **self.data}
        routes = sklearn.get_config()["enable_metadata_routing"]
        if routes and SKLEARN_VERSION > (1, 9) and given.get("metadata"):
            router = get_routing_for_object(vars(self.estimator).get("_skl_callbacks"))
            if not router.consumes(hook, given["metadata"]):
                del given["metadata"]
        return given

    @contextmanager
    def running(self, name: str, n_subtasks: int) -> Iterator["Task"]:
        subtask = self.subtask(name, n_subtasks).begin()
        yield subtask
        subtask.end()

    def delegate(
        self,
        observer: Observer,
        parameters: dict[str, Any],
        data: Callable[[], dict[str, Any]],
        fit: Callable[["Task"], Result],
    ) -> Result:
        """Run this task as the ``fit`` of an inner estimator with these parameters.

        Callbacks that propagate reach it, and so do those set on its template.
        """
        if not (self.context or has_callbacks(observer.estimator)):
            return fit(Task(None))
        estimator = clone(observer.estimator).set_params(**parameters)

        @with_callbacks
        def run(estimator: Any) -> Result:
            inner = Task(estimator, {"y": self.data.get("y")} | data())
            result = fit(inner)
            inner.end(lambda: observer.snapshot(result))
            return result

        if not self.context:
            return run(estimator)
        with self.context.propagate_callback_context(estimator):
            self.begin()
            result = run(estimator)
            self.end()
        return result


class Iterations:
    """The subtasks of a run, each of which begins as the one before it ends."""

    def __init__(self, run: Task, n_iterations: int) -> None:
        self._run = run
        self._n_left = n_iterations
        self._current: Task | None = None
        self._begin_next()

    def advance(self, snapshot: Snapshot, *, last: bool) -> bool:
        current = self._current
        self._current = None
        stop = current is not None and current.end(snapshot)
        if not (stop or last):
            self._begin_next()
        return stop

    def close(self) -> None:
        """End the step that was announced, which a converged solver does not take."""
        if self._current is not None:
            self._current.end()

    def _begin_next(self) -> None:
        if self._n_left:
            self._n_left -= 1
            self._current = self._run.subtask("iteration").begin()
