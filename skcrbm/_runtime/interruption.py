"""Ctrl-C as a request to stop, which training meets between two updates.

Raised where it strikes, ``KeyboardInterrupt`` would leave a step or a stack half made.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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


@contextmanager
def listening(interruption: Interruption | None) -> Iterator[None]:
    """Have Ctrl-C request ``interruption``."""
    previous = signal.getsignal(signal.SIGINT)
    # Only the main thread gets signals, or may set their handlers.
    in_main = threading.current_thread() is threading.main_thread()
    if not (interruption and in_main and callable(previous)):
        yield
        return
    signal.signal(signal.SIGINT, lambda *given: interruption.absorb(previous, *given))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
