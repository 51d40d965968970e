"""Attributes that are computed on first use."""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """As in functools, without the lock that Python 3.11 shares among all instances.

    A child that is forked while another thread holds that lock would wait for it for ever. Without it, two threads
    may compute the same value once each, which is harmless.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...

    def __get__(self, instance: object, owner: type | None = None) -> Self | Value:
        if instance is None:
            return self
        value = self._compute(instance)
        instance.__dict__[self._name] = value
        return value


def without_caches(instance: object) -> dict[str, Any]:
    """The state of an object, less what it can compute again. A class takes this as its ``__getstate__``."""
    owner = type(instance)
    return {
        name: value
        for name, value in vars(instance).items()
        if not isinstance(getattr(owner, name, None), cached_property)
    }
