"""How release 0.1.0 described functions and items. Its batches must go on with no refusal and no repeat."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import msgspec

from fourstate.core.hashing import blake2b
from fourstate.executors.python.fingerprint.source import body_of, instructions, nested
from fourstate.executors.python.functions import innermost, name_of

_DEEPEST = 8


def descriptions(function: Any) -> list[str]:
    """By its source, and by its bytecode, as in a cell with `%%time`."""
    bodies: list[Callable[[FunctionType], str]] = [body_of, lambda inner: instructions(inner.__code__)]
    return [_without_secrets(_Description(body).of(function, 0)) for body in bodies]


def digest_of_description(function: Any) -> str:
    """It is part of the rule for ids of every batch that has a function as its `key`."""
    return blake2b(_Description(body_of).of(function, 0).encode(), digest_size=8).hexdigest()


def _without_secrets(code: str) -> str:
    code = re.sub(r"(?<=://)[^\s/@']+(?=@)", lambda found: _digest(found[0]), code)
    return re.sub(r"[\w+/-]{20,}", lambda found: _digest(found[0]) if re.search(r"\d", found[0]) else found[0], code)


def _digest(value: object) -> str:
    return "#" + blake2b(ascii(value).encode(), digest_size=6).hexdigest()


class _Description:
    def __init__(self, body: Callable[[FunctionType], str]) -> None:
        self._body = body

    def of(self, function: Any, depth: int) -> str:
        if not isinstance(function, MethodType):
            function = inspect.unwrap(function)
        if isinstance(function, partial):
            bound: dict[Any, object] = {**dict(enumerate(function.args)), **dict(sorted(function.keywords.items()))}
            return self.of(function.func, depth) + self._listed(bound, depth)
        if isinstance(function, MethodType):
            return self.of(function.__func__, depth) + self._listed({"self": function.__self__}, depth)
        if isinstance(function, FunctionType):
            return self._body(function) + self._listed(_bound_to(function), depth)
        if (inner := innermost(function)) is not function:
            return self.of(inner, depth) + self._listed({"self": function}, depth)
        if type(function).__module__ == "operator":
            return repr(function)
        bound = {"self": function.__self__} if hasattr(function, "__self__") else {}
        return name_of(function) + self._listed(bound, depth)

    def _listed(self, bound: dict[Any, object], depth: int) -> str:
        return "".join(f" with {name}={self._shown(value, depth + 1)}" for name, value in bound.items())

    def _shown(self, value: Any, depth: int) -> str:
        if value is None or isinstance(value, int | float | Enum):
            return repr(value)
        if depth > _DEEPEST:
            return "…"
        if isinstance(value, str | bytes | os.PathLike):
            return _digest(value)
        if isinstance(value, FunctionType | MethodType | partial):
            return f"({self.of(value, depth + 2)})"
        if isinstance(value, list | dict | set) and not value:
            return "[]"
        if isinstance(value, tuple | list):
            return _digest(" ".join(self._shown(part, depth + 1) for part in value))
        if isinstance(value, dict | set | frozenset):
            parts = value.items() if isinstance(value, dict) else value
            return _digest(" ".join(sorted(self._shown(part, depth + 1) for part in parts)))
        if getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False):
            return self._shown([getattr(value, name, None) for name in value.__dataclass_fields__], depth)
        return name_of(value if isinstance(value, type) else type(value))


def _bound_to(function: FunctionType) -> dict[Any, object]:
    """Its defaults, the functions that it closes over, and the plain arguments of the function that made it."""
    bound: dict[Any, object] = {**dict(enumerate(function.__defaults__ or ())), **(function.__kwdefaults__ or {})}
    given = _makers_parameters(function) if function.__closure__ else ()
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            value = cell.cell_contents
            is_setting = name in given and not isinstance(value, list | dict | set)
            if value is not function and (is_setting or isinstance(value, FunctionType | partial)):
                bound[name] = value
    return bound


def _makers_parameters(function: FunctionType) -> tuple[str, ...]:
    first, *path = function.__code__.co_qualname.partition(".<locals>")[0].split(".")
    outermost = function.__globals__.get(first)
    for name in path:
        outermost = getattr(outermost, name, None)
    code = getattr(innermost(outermost), "__code__", None)
    for maker, made in nested(code) if code else ():
        if made is function.__code__:
            starred = (maker.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
            return maker.co_varnames[: maker.co_argcount + maker.co_kwonlyargcount + starred]
    return ()


def input_of(item: object) -> Any:
    """Its form in the log, which left out private attributes, labels and pixels. It raises where 0.1.0 refused."""
    form = msgspec.to_builtins(item, str_keys=True, order="deterministic", enc_hook=_simplified)
    return msgspec.json.decode(msgspec.json.encode(form))


def _simplified(item: Any) -> Any:
    if hasattr(type(item), "model_dump"):
        return item.model_dump(mode="json", by_alias=True, round_trip=True)
    if isinstance(item, os.PathLike):
        return os.fspath(item)
    if hasattr(type(item), "tolist"):
        return item.tolist()
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, int | float):
        return int(item) if isinstance(item, int) else float(item)
    public = {name: value for name, value in getattr(item, "__dict__", {}).items() if name[0] != "_"}
    if not public or callable(item):
        raise TypeError(type(item).__qualname__)
    return public
