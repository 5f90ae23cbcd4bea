"""Which keys a store changes, where the source spells them out. The rest of the dict or frame is still a setting."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from msgspec.structs import replace

from fourstate.executors.python.fingerprint.source import Definition, definition_of
from fourstate.executors.python.fingerprint.uses import Access, Effect, Hop, Use

_UNKNOWN = object()


def narrowed(use: Use, function: FunctionType) -> list[Use]:
    """`payload.update(text=…)` and `df.at[row, "label"] = …` are assignments to one key."""
    definition = definition_of(function)
    if definition is None:
        return [use]
    keys = list(_keys(definition, use.name, use.path[-1].key))
    if not keys or _UNKNOWN in keys:
        return [use]
    return [replace(use, path=(*use.path[:-1], Hop(Access.ITEM, key)), effect=Effect.ASSIGNS) for key in keys]


def _keys(definition: Definition, name: str, way: str) -> Iterator[Any]:
    for node in ast.walk(definition):
        match node:
            case ast.Call(ast.Attribute(owner, used), arguments, keywords) if used == way and _is_in(owner, name):
                yield from (keyword.arg or _UNKNOWN for keyword in keywords)
                for argument in arguments:
                    yield from map(_literal, argument.keys) if isinstance(argument, ast.Dict) else [_UNKNOWN]
            case ast.Subscript(ast.Attribute(owner, used), place, ast.Store()) if used == way and _is_in(owner, name):
                yield _literal(place.elts[-1]) if isinstance(place, ast.Tuple) and place.elts else _UNKNOWN


def _is_in(node: ast.expr, name: str) -> bool:
    return any(isinstance(part, ast.Name) and part.id == name for part in ast.walk(node))


def _literal(node: ast.expr | None) -> Any:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else _UNKNOWN
