"""Ctrl-C as a request to stop, which training meets between two updates.

Raised where it strikes, ``KeyboardInterrupt`` would leave a step or a stack half made.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass
class Interruption:
    requested: bool = False

    def absorb(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call ``function``. A first Ctrl-C becomes the request; a second is raised."""
        try:
            return function(*arguments)
        except KeyboardInterrupt:
            if self.requested:
                raise
            self.requested = True
            return None


_current: ContextVar[Interruption | None] = ContextVar("interruption", default=None)


def current_interruption() -> Interruption | None:
    return _current.get()


@contextmanager
def listening(interruption: Interruption | None) -> Iterator[None]:
    """Make ``interruption`` the current one, and have Ctrl-C request it."""
    previous = signal.getsignal(signal.SIGINT)
    is_new = interruption is not current_interruption()
    # Only the main thread gets signals, or may set their handlers.
    in_main = threading.current_thread() is threading.main_thread()
    token = _current.set(interruption)
    try:
        if interruption and is_new and in_main and callable(previous):
            signal.signal(signal.SIGINT, lambda *a: interruption.absorb(previous, *a))
            try:
                yield
            finally:
                signal.signal(signal.SIGINT, previous)
        else:
            yield
    finally:
        _current.reset(token)
