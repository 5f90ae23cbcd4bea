"""The paths that a function builds from its item, in the form of the command's: `docs/{name}.txt`."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from fourstate.core.tasklist.path_forms import TEXT_FORMS, with_method
from fourstate.executors.python.fingerprint.expressions import (
    NEAREST,
    UNKNOWN_TEXT,
    Expressions,
    arguments_of,
    owner_of,
)
from fourstate.executors.python.fingerprint.file_calls import Handling, files_used
from fourstate.executors.python.fingerprint.ownership import Ownership
from fourstate.executors.python.fingerprint.source import Scope

_ITEM = "{}"
_CELL = r"(\{[^{}]*\})"


def paths_built(function: object, scopes: list[Scope], own: Ownership, item_classes: Iterable[type]) -> set[str]:
    """All that it gives to any call, since any library may open a file. What it is seen to write is left out."""
    nearest = [_with_item(scope) if scope.function is function else scope for scope in scopes[:NEAREST]]
    expressions = _ItemExpressions(nearest, own, item_classes)
    written = files_used(expressions)[Handling.WRITES]
    found: set[str] = set()
    for scope, call in expressions.nearest_calls():
        given = expressions.values(owner_of(call) + arguments_of(call), scope)
        found.update(str(value) for value in given if issubclass(type(value), str | Path))
    here = os.path.join(os.getcwd(), "")
    built = (path for path in found if "{" in path and UNKNOWN_TEXT not in path)
    return {path.removeprefix(here) for path in built if os.path.abspath(path) not in written}


def _with_item(scope: Scope) -> Scope:
    unbound = [name for name in scope.code.co_varnames[: scope.code.co_argcount] if name not in scope.variables]
    return Scope(scope.function, scope.variables | dict.fromkeys(unbound[:1], _ITEM))


def _in_form(method: str, text: str, *arguments: Any) -> str:
    """A method that is called on a cell has to wait for the cell."""
    pieces = re.split(_CELL, text)
    pieces[::2] = [getattr(piece, method)(*arguments) if piece else "" for piece in pieces[::2]]
    pieces[1::2] = [with_method(cell, method, arguments) for cell in pieces[1::2]]
    return "".join(pieces)


class _ItemExpressions(Expressions):
    """The item stands as `{}`, and a part of it as `{name}`."""

    def __init__(self, scopes: list[Scope], own: Ownership, item_classes: Iterable[type]) -> None:
        super().__init__(scopes, own)
        # A named tuple's input has only places.
        self._places = {name: at for cls in item_classes for at, name in enumerate(getattr(cls, "_fields", ()))}

    def _values(self, node: ast.expr, scope: Scope) -> Iterator[Any]:
        match node:
            case (
                ast.Attribute(owner, key)
                | ast.Subscript(owner, ast.Constant(str() | int() as key))
                | ast.Call(ast.Attribute(owner, "get"), [ast.Constant(str() as key), *_])
            ) if any(type(value) is str and value == _ITEM for value in self.values([owner], scope)):
                yield f"{{{self._places.get(key, key)}}}"
            case ast.Call(ast.Attribute(owner, method), arguments) if method in TEXT_FORMS:
                yield from self._applied(partial(_in_form, method), [owner, *arguments], scope)
            case _:
                yield from super()._values(node, scope)
