"""Class weights, which multiply the weights of the rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import check_real
from .._typing import Array
from .rows import Rows


def weigh_classes(
    class_weight: Any, classes: Array | None, rows: Rows, validation: Rows | None
) -> tuple[Rows, Rows | None]:
    """Multiply in the class weights, which the training rows alone decide."""
    if not rows or class_weight is None or classes is None:
        return rows, validation
    totals = np.bincount(rows.labels, rows.weights, minlength=len(classes))
    by_class = check_class_weight(class_weight, classes, totals)

    def weigh(part: Rows, purpose: str) -> Rows:
        weights = part.weights * by_class[part.labels]
        if not weights.any():
            raise ValueError(f"class_weight gives every {purpose} row zero weight.")
        return replace(part, weights=weights).where(weights > 0)

    return weigh(rows, "training"), validation and weigh(validation, "validation")


def check_class_weight(class_weight: Any, classes: Array, totals: Array) -> Array:
    """A weight for each class, given the total sample weight of each."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        even_share = totals.sum() / np.count_nonzero(totals)
        return even_share / np.where(totals > 0, totals, even_share)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}."
        )
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A spare key is harmless when every class has one: a fold may lack a rare class.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight has keys {unknown} that are not among the classes {labels}."
        )
    return np.array(
        [
            check_real(class_weight.get(label, 1), f"class_weight[{label!r}]", 0)
            for label in labels
        ]
    )
