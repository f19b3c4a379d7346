"""Check the arguments of a public function by its annotations, before any work."""

import inspect
import numbers
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from os import PathLike
from types import UnionType
from typing import Any, ParamSpec, Protocol, TypeVar, get_args, get_origin, runtime_checkable

import numpy as np

from tfscan.core.errors import UsageError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@runtime_checkable
class Frame(Protocol):
    """A DataFrame of any library, recognised without importing that library."""

    @property
    def columns(self) -> Any: ...


@runtime_checkable
class Series(Protocol):
    @property
    def index(self) -> Any: ...

    def to_frame(self) -> Any: ...


_WORDS = {
    Frame: "a DataFrame",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    str: "text",
    PathLike: "a path",
    Mapping: "a dict",
    type(None): "None",
}


class _WrongTypeError(Exception):
    pass


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function check its arguments against its annotations.

    It receives NumPy's numbers and arrays as Python's, and any other collection but a dict or DataFrame as a list.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def at_the_door(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
        bound = signature.bind(*positional, **named)
        for name, value in bound.arguments.items():
            kind = signature.parameters[name].annotation
            if Frame in get_args(kind) and isinstance(value, Series):  # a list would lose the names in its index
                continue
            try:
                bound.arguments[name] = _as(kind, _plain(value))
            except _WrongTypeError:
                raise UsageError(
                    f"{function.__name__}(): {name} must be {_describe(kind)}, not {reprlib.repr(value)}."
                ) from None
        return function(*bound.args, **bound.kwargs)

    return at_the_door


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | PathLike | Frame):
        return list(map(_plain, value))
    return value


def _as(kind: Any, value: Any) -> Any:
    origin = get_origin(kind) or kind
    if origin is UnionType:
        for choice in get_args(kind):
            try:
                return _as(choice, value)
            except _WrongTypeError:
                continue
    elif origin is Sequence:
        if isinstance(value, list):
            return [_as(get_args(kind)[0], item) for item in value]
    elif origin is bool:
        if isinstance(value, int) and value in (0, 1):
            return bool(value)
    elif origin in (int, float):
        if isinstance(value, numbers.Integral if origin is int else numbers.Real) and not isinstance(value, bool):
            return origin(value)
    elif isinstance(value, origin):
        return value
    raise _WrongTypeError


def _describe(kind: Any) -> str:
    origin = get_origin(kind) or kind
    if origin is UnionType:
        return " or ".join(map(_describe, get_args(kind)))
    if origin is Sequence:
        return f"a list, each item {_describe(get_args(kind)[0])}"
    return _WORDS.get(origin, f"a loaded {origin.__name__.lower()}")
