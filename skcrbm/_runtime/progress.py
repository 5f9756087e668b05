"""What ``verbose`` shows: a bar in a terminal or notebook, and else plain lines."""

import math
import multiprocessing
import shutil
import sys
import threading
from collections.abc import Mapping
from datetime import timedelta
from time import monotonic
from typing import Any

from .deadline import NEVER, Deadline

# Drawing more often slows a fit of short epochs, and nobody could read it.
_SECONDS_BETWEEN_DRAWS = 0.1
_NOTEBOOKS = "ipykernel", "marimo", "pyodide_kernel"


class Progress:
    """Reports on at most ``n_iterations``, counted on from ``n_done`` earlier ones.

    Without a ``title`` it shows nothing.
    """

    def __init__(
        self,
        title: str | None,
        n_iterations: int,
        n_done: int = 0,
        deadline: Deadline = NEVER,
    ) -> None:
        self._deadline = deadline
        self._title = title
        self._n_iterations = n_iterations
        self._n_done = n_done
        self._count = 0
        self._label = self._losses = ""
        self._left = "starting"
        self._lock = threading.Lock()  # A search's runs end in several threads.
        self._start = self._drawn_at = monotonic()
        self._columns = _columns_to_redraw() if title else 0
        if self._columns:
            self._draw(self._left)

    def begin(self, label: str) -> None:
        """Have a bar say which run is next. A line says it when the run has ended."""
        if self._columns:
            with self._lock:
                self._label = f"{label}, "
                self._draw(self._left)

    def advance(
        self, loss: float | None, validation_loss: float | None, label: str = ""
    ) -> None:
        if not self._title:
            return
        with self._lock:
            self._count += 1
            self._losses = "" if loss is None else f"loss {loss:#.4g}, "
            if validation_loss is not None:
                self._losses += f"val {validation_loss:#.4g}, "
            self._label = label and f"{label}, "
            now = monotonic()
            seconds_each = (now - self._start) / self._count
            seconds_left = seconds_each * (self._n_iterations - self._count)
            seconds_left = min(seconds_left, self._deadline.seconds_left)
            self._left = f"{timedelta(seconds=math.ceil(seconds_left))} left"
            if not self._columns:
                print(f"{self._title} {self._status(self._left)}", flush=True)
            elif self._count == 1 or now - self._drawn_at >= _SECONDS_BETWEEN_DRAWS:
                self._draw(self._left)

    def close(self) -> None:
        if self._columns:
            self._label = ""
            self._draw(f"took {timedelta(seconds=round(monotonic() - self._start))}")
            print(flush=True)

    def _status(self, time: str) -> str:
        count, total = (self._n_done + n for n in (self._count, self._n_iterations))
        return f"{count}/{total}: {self._label}{self._losses}{time}"

    def _draw(self, time: str) -> None:
        status = self._status(time)
        width = max(self._columns - len(f"{self._title} [] {status} "), 0)
        bar = ("=" * (width * self._count // self._n_iterations)).ljust(width)
        line = f"{self._title} [{bar}] {status}"
        # A line that wraps cannot be drawn over.
        print("\r" + line[: self._columns - 1], end="", flush=True)
        self._drawn_at = monotonic()


def _columns_to_redraw() -> int:
    """The width of the screen; 0 in a log, and in workers, which share one line."""
    in_worker = (
        multiprocessing.parent_process() is not None
        or threading.current_thread() is not threading.main_thread()
    )
    if in_worker:
        return 0
    in_notebook = type(sys.stdout).__module__.startswith(_NOTEBOOKS)
    in_terminal = hasattr(sys.stdout, "isatty") and sys.stdout.isatty()
    return shutil.get_terminal_size().columns if in_notebook or in_terminal else 0


def announce(title: str | None, *parts: Any) -> None:
    """Say what is about to run, if there is a ``title``."""
    if title:
        print(f"{title}: {described(*parts)}", flush=True)


def described(*parts: str | Mapping[str, float]) -> str:
    """Some words and settings, as in "fold 2 of 5, alpha=0.01"."""
    texts = (
        part
        if isinstance(part, str)
        else ", ".join(f"{n}={v:.3g}" for n, v in part.items())
        for part in parts
    )
    return ", ".join(filter(None, texts))
