"""The check of ``monotonic_cst``."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._typing import Array
from .encoding import Encoding


def column_signs(
    given: Any, names: list[Any], encoding: Encoding | None, n_classes: int
) -> Array | None:
    """1, -1 or 0 for each of the columns ``names``; None if all are free."""
    if given is None:
        return None
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise ValueError(
                f"monotonic_cst has {unknown}, which X has no columns of. A dict needs "
                "the names of a data frame."
            )
        given = [given.get(name, 0) for name in names]
    signs = np.asarray(given, object)
    if signs.shape != (len(names),):
        raise ValueError(
            f"monotonic_cst must be a dict, or have one value for each of the "
            f"{len(names)} columns of X, got {given!r}."
        )
    for j, (name, sign) in enumerate(zip(names, signs, strict=True)):
        if not (isinstance(sign, Real) and sign in (-1, 0, 1)):
            raise ValueError(
                f"monotonic_cst must be 1, -1 or 0, but column {name!r} has {sign!r}."
            )
        category = encoding.categories.get(j) if encoding else None
        if sign and category and not category.is_ordered:
            raise ValueError(
                f"monotonic_cst constrains column {name!r}, which is a category and so "
                "has no order. Give it an ordered categorical dtype, or leave it free."
            )
    if signs.any() and n_classes > 2:
        raise ValueError(
            f"monotonic_cst needs two classes or a regression, but y has {n_classes} "
            "classes."
        )
    return signs.astype(int) if signs.any() else None
