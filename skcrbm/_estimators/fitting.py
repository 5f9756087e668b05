"""What happens around every call that trains an estimator."""

from functools import wraps
from typing import Any, cast

from .._kernels.threads import reproducible_threads
from .devices import Method, move_fitted_arrays


def fitting(method: Method) -> Method:
    """For ``fit`` and ``partial_fit``. If they fail, the estimator is as it was."""

    @wraps(method)
    def call(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            with reproducible_threads():
                method(self, X, *arguments, **options)
            move_fitted_arrays(self, X)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise
        return self

    return cast(Method, call)
