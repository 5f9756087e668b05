"""A limit on the time of a fit, which its parts share out."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Deadline:
    """A moment on the wall clock, which joblib's workers read alike."""

    moment: float = math.inf

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.time() + seconds)

    @property
    def seconds_left(self) -> float:
        return max(self.moment - time.time(), 0.0)

    def share(self, fraction: float) -> "Deadline":
        """The deadline of a part that may take this fraction of the time left."""
        return self.after(fraction * self.seconds_left)


NEVER = Deadline()
