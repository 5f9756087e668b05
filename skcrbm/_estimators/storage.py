"""The format of stored models: their attributes, as arrays and built-in types."""

from typing import Any

from sklearn.base import BaseEstimator

from .._devices import to_host
from .callbacks import DURING_FIT
from .devices import fitted_arrays

#: To change what a model holds, raise this and migrate in ``__setstate__``.
FORMAT_VERSION = 1
_KEY = "_skcrbm_format"


class StorageMixin(BaseEstimator):
    """For pickle, joblib, skops and ``copy``, which all go through these methods."""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__() | to_host(fitted_arrays(self))
        kept = {name: value for name, value in state.items() if name not in DURING_FIT}
        return kept | {_KEY: FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_KEY, FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored by a newer skcrbm, in format "
                f"version {version}. The installed one reads up to version "
                f"{FORMAT_VERSION}: upgrade it to open the model."
            )
        super().__setstate__(state)
