"""A fitted RBM, in the user's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._devices import place
from .._typing import Array
from .energy import RBM, MeanField
from .parameters import RBMParameters
from .scaling import RBMScaling


@dataclass(frozen=True)
class FittedRBM:
    """A fitted RBM, with its parameters in the user's units.

    ``mean`` and ``variance`` describe the training columns, and ``observed`` says which
    of them had any value. ``mean_field_steps`` infer missing values; it is 0 for a
    model that never had a generative term. New rows are drawn on the device of the
    array ``like``. A supervised model knows the ``reliability`` of what it infers.
    """

    parameters: RBMParameters
    visible_units: Array
    hidden_units: str
    visible_variance: Array
    offset: Array
    span: Array
    columns: Array
    mean: Array
    variance: Array
    observed: Array
    mean_field_steps: int
    like: Any = None
    reliability: Array | None = None

    def scaled(self, dtype: DTypeLike, like: Any) -> tuple[RBM, RBMScaling]:
        """Return the model on standardised columns, on the device of ``like``."""
        scale = self.span * np.sqrt(self.visible_variance)
        units = self.visible_units, self.offset, self.span, self.columns
        scaling = RBMScaling(self.mean, scale, *units, hidden_units=self.hidden_units)
        mean_field = MeanField(
            np.zeros(len(self.mean), dtype),
            self.mean_field_steps,
            None if self.reliability is None else self.reliability.astype(dtype),
        )
        rbm = RBM.from_unscaled(self.parameters, scaling, dtype)
        return place((replace(rbm, mean_field=mean_field), scaling), like)

    def with_variances(self) -> RBMParameters:
        """Return the parameters with their variances, to continue training."""
        parameters = self.parameters.astype(np.float64, variances=True)
        parameters.log_variance[:] = np.log(self.visible_variance)
        return parameters
