"""Looking at a callable that the user gave."""

from __future__ import annotations

import inspect
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from fourstate.errors import UsageError


def innermost(function: Any) -> Any:
    """The function inside partials, decorators, bound methods and callable objects."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return innermost(function.func)
    if isinstance(function, MethodType):
        return innermost(function.__func__)
    call = inspect.getattr_static(type(function), "__call__", None)
    if isinstance(call, FunctionType) and not isinstance(function, type):
        return innermost(call)
    return function


def holds_no_state(function: Any) -> bool:
    """Whether it is a builtin class, or a plain function with no closure and no defaults."""
    if type(function) is FunctionType:
        return not (function.__closure__ or function.__defaults__ or function.__kwdefaults__ or vars(function))
    return type(function) is type and function.__module__ == "builtins"


def name_of(function: Any) -> str:
    """Without its module, or the function that it was defined in."""
    name = getattr(function, "__qualname__", None) or type(function).__qualname__
    return name.rpartition("<locals>.")[2]


def is_async(function: Any) -> bool:
    if holds_no_state(function):  # it is asked at every step, and this is far quicker
        return type(function) is FunctionType and bool(function.__code__.co_flags & inspect.CO_COROUTINE)
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(innermost(function))


def check(function: Any, role: str, *, may_be_async: bool) -> None:
    if not callable(function):
        raise UsageError(f"{role} cannot be {function!r}: give a function that takes an item.")
    if inspect.iscoroutinefunction(function) and not may_be_async:
        raise UsageError(f"{role} is async, so use `await batch.amap(...)`. Nothing ran.")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UsageError(f"{role} yields, so calling it would do nothing. Have it return a list.")
