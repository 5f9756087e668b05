"""Refusing work that cannot fit, before the system swaps or ends the process."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(n_bytes: int, work: str, remedy: str) -> None:
    """Raise a MemoryError if ``n_bytes`` exceeds the machine's memory.

    Pass a lower bound, so that nothing which would fit is refused.
    """
    if n_bytes > (limit := memory_limit()):
        raise MemoryError(
            f"{work} needs at least {n_bytes / 1e9:,.1f} GB of memory, and the limit "
            f"on this machine is {limit / 1e9:,.1f} GB. {remedy}."
        )


@cache
def memory_limit() -> float:
    """The machine's memory, or the limit at the root of cgroup v2; no other is seen.

    Windows has no ``sysconf``, but refuses at once what it cannot provide.
    """
    limit = math.inf
    with suppress(AttributeError, OSError, ValueError):
        limit = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        limit = min(limit, int(_CONTAINER_LIMIT.read_text()))
    return limit
