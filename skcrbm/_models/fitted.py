"""Fitted models, in the user's units. All that prediction needs, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._devices import place
from .._typing import Array
from .parameters import Layer, RBMParameters
from .rbm import RBM, MeanField
from .scaling import RBMScaling, Scaling


@dataclass(frozen=True)
class FittedRBM:
    """``mean`` and ``variance`` are of the training columns that were ``observed``.

    A model that has never had a generative term takes no ``mean_field_steps``. New rows
    are drawn on the device of the array ``like``.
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

    def scaled(self, dtype: DTypeLike, like: Any) -> tuple[RBM, RBMScaling]:
        """With columns of mean zero and units of variance one, where ``like`` is."""
        scale = self.span * np.sqrt(self.visible_variance)
        units = self.visible_units, self.offset, self.span, self.columns
        scaling = RBMScaling(self.mean, scale, *units, hidden_units=self.hidden_units)
        mean_field = MeanField(np.zeros(len(self.mean), dtype), self.mean_field_steps)
        rbm = RBM.from_unscaled(self.parameters, scaling, dtype)
        return place((replace(rbm, mean_field=mean_field), scaling), like)

    def with_variances(self) -> RBMParameters:
        """The parameters, for training to go on from."""
        parameters = self.parameters.astype(np.float64, variances=True)
        parameters.log_variance[:] = np.log(self.visible_variance)
        return parameters


@dataclass(frozen=True)
class Committee:
    """RBMs whose logits are averaged. A regression's classes stand for ``knots``."""

    members: Sequence[FittedRBM]
    knots: Array | None = None


@dataclass(frozen=True)
class FittedNetwork:
    """Its ``first_rbm`` infers missing values; without one they get their ``mean``."""

    layers: Sequence[Layer]
    scalings: Sequence[Scaling]
    associative: bool
    first_rbm: FittedRBM | None
    mean: Array
