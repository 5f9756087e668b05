"""The constructors that dataclasses write, and the parameters of a user's subclass."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from inspect import Parameter, signature
from typing import Any

#: The dataclass options of an estimator, which scikit-learn compares and prints.
ESTIMATOR: dict[str, Any] = {"eq": False, "repr": False}

# The names that scikit-learn's own RBM has for our parameters.
_OUR_NAMES = {"n_iter": "max_iter"}


def finish_constructors(kinds: Iterable[Any]) -> None:
    """Call this once all estimators are defined. Dataclasses only write constructors.

    Dask and others would take a dataclass for no more than its fields, and so confuse
    two fitted models with equal parameters.
    """
    for kind in kinds:
        if hasattr(kind, "get_params"):
            kind.__init__ = _naming_wrong_keywords(kind.__init__)
        for base in getattr(kind, "__mro__", ()):
            if "__dataclass_fields__" in base.__dict__:
                del base.__dataclass_fields__


def all_parameters(model: Any) -> dict[str, Any]:
    """The model's parameters, with those that its subclass has fixed."""
    fixed = _parameters(public_class(type(model)))
    own = model.get_params(deep=False)
    return own | {name: getattr(model, name) for name in fixed if name not in own}


def with_all_parameters(template: Any) -> Any:
    """The template itself, or one of our own class if its subclass fixes any."""
    if not hasattr(template, "get_params") or isinstance(template, type):
        return template
    kind = public_class(type(template))
    if template.get_params(deep=False).keys() >= set(_parameters(kind)):
        return template
    return kind(**{name: getattr(template, name) for name in _parameters(kind)})


def public_class(kind: type) -> type:
    """The class of ours from which this one derives, or else itself."""
    ours = (base for base in kind.__mro__ if _is_ours(base))
    return next(ours, kind)


def is_ours(model: Any) -> bool:
    """Whether it is an estimator of this package, or of a subclass of one."""
    return _is_ours(public_class(type(model)))


def default_parameters(kind: type) -> dict[str, Any]:
    return {name: own.default for name, own in _parameters(public_class(kind)).items()}


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "skcrbm"


@cache
def _parameters(kind: type) -> Mapping[str, Parameter]:
    return signature(kind).parameters


def _naming_wrong_keywords(init: Callable[..., None]) -> Callable[..., None]:
    """Python's own message would name the base class that has the fields."""
    known = frozenset(signature(init).parameters)

    @wraps(init)
    def checked(self: Any, *arguments: Any, **parameters: Any) -> None:
        if not known.issuperset(parameters):
            wrong = next(name for name in parameters if name not in known)
            ours = _OUR_NAMES.get(wrong)
            raise TypeError(
                f"{type(self).__name__} got an unexpected keyword argument {wrong!r}."
                + f" Use {ours}." * (ours in known)
            )
        init(self, *arguments, **parameters)

    return checked
