"""A number that others nearly determine, such as a total or the end of a stay.

Bins are too coarse to keep such a relation. So a model of a whole table also gets its
residual as a column, and a drawn number is then computed from the drawn residual.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .._encoding.derived import Derivation, Found
from .._encoding.step import TrainingTable
from .._frames.clocks import Clock
from .._frames.column import Column
from .._typing import Array
from .relation_search import TIGHT, find_relations, logarithms, searched_columns

# The residual of an exact relation is rounding, which must not look like values.
_DECIMALS = 9


@dataclass(frozen=True)
class Relation(Derivation):
    """The residual (``coefficients`` . values - ``centre``) / ``scale``.

    The values are those of the columns ``members``, or their logarithms if it
    ``is_product``. The first member is the one that the others determine. ``kinds`` has
    what each holds, and its clock. ``strengths`` are the spreads of their terms, and
    ``looseness`` that of the residual, all over the first member's.
    """

    stored_names = (
        "members kinds coefficients centre scale is_product strengths looseness"
    )

    members: list[int]
    kinds: list[tuple[str, Clock | None]]
    coefficients: Array
    centre: float
    scale: float
    is_product: bool
    strengths: Array
    looseness: float

    @property
    def source(self) -> int:
        return self.members[0]

    @classmethod
    def find(cls, data: TrainingTable) -> Iterator[Found]:
        numbers = searched_columns(data)
        for members, fit in find_relations(numbers):
            yield Found(
                cls(
                    members,
                    [(numbers[k].content, numbers[k].clock) for k in members],
                    fit.coefficients,
                    fit.centre,
                    fit.scale,
                    fit.is_product,
                    fit.strengths,
                    fit.looseness,
                )
            )

    @property
    def inputs(self) -> list[int]:
        return self.members

    @property
    def suffixes(self) -> list[str]:
        return [" residual"]

    @property
    def is_identity(self) -> bool:
        """Whether it only adds and subtracts, and so holds beyond the ranges too."""
        return bool((np.abs(self.coefficients) == 1).all())

    @property
    def errors(self) -> Array:
        """How well the others tell each member, over its spread; or if poorly, inf."""
        errors = self.looseness / self.strengths
        return np.where(errors <= TIGHT, errors, np.inf)

    def columns(self, inputs: Sequence[Column]) -> list[Column]:
        values = [
            own.as_dates(clock) if content == "datetime" else own.require(content)
            for own, (content, clock) in zip(inputs, self.kinds, strict=True)
        ]
        found = self.residuals([own.numbers for own in values])
        return [Column(inputs[0].where, "number", found.round(_DECIMALS) + 0.0)]

    def residuals(self, values: Sequence[Array]) -> Array:
        terms = map(logarithms, values) if self.is_product else values
        total = sum(c * own for c, own in zip(self.coefficients, terms, strict=True))
        return np.asarray((total - self.centre) / self.scale)

    def solved(self, place: int, values: Sequence[Array], residuals: Array) -> Array:
        """The values of one member that give these residuals with the other members."""
        values = [
            *values[:place],
            np.array(float(self.is_product)),
            *values[place + 1 :],
        ]
        term = (
            (residuals - self.residuals(values)) * self.scale / self.coefficients[place]
        )
        with np.errstate(over="ignore"):
            return np.exp(term) if self.is_product else term

    def log_slopes(self, place: int, values: Array) -> Array:
        """The logarithm of the residual's slope, by one member at these values."""
        log_slope = np.log(abs(self.coefficients[place]) / self.scale)
        return log_slope - (logarithms(values) if self.is_product else 0 * values)
