"""Variables that serve only to tell of progress, such as the time at which the script began. They are no settings."""

from __future__ import annotations

import ast
import os
import re
from datetime import date
from functools import lru_cache
from types import FunctionType
from typing import Any

from fourstate.executors.python.fingerprint.expressions import name_called
from fourstate.executors.python.fingerprint.parts import is_a, is_a_path
from fourstate.executors.python.fingerprint.signs import BARS, CLOCKS, LOGGING
from fourstate.executors.python.fingerprint.source import MOST_FUNCTIONS, Definition, definition_of

_FORMATTING = ("str", "int", "round", "format", "strftime", "isoformat", "total_seconds", "len")
_LOG = r"(?i)(?<![a-z])log(?![a-z])"  # in a file's name. Any other file may hold the results
_APPENDING = ("a", "at", "ab")
_SCREENS = ("sys.stderr", "sys.stdout")


def only_tells_of_progress(function: FunctionType, name: str, value: Any) -> bool:
    definition = definition_of(function)
    if definition is None:
        return False
    is_a_log = is_a_path(value) and re.search(_LOG, os.path.basename(value)) is not None
    return name in _names(definition, is_a_time=is_a(value, float | date), is_a_log=is_a_log)


@lru_cache(maxsize=MOST_FUNCTIONS)
def _names(definition: Definition, *, is_a_time: bool, is_a_log: bool) -> set[str]:
    """Those that are only printed or logged. A time may also be taken from the time now, and a log appended to."""
    shown: set[ast.AST] = set()
    for node in ast.walk(definition):
        match node:
            case ast.Expr(ast.Call() as call) if _is_shown(call):
                for argument in [*call.args, *call.keywords]:
                    shown |= _written_out(argument)
            case ast.BinOp(ast.Call() as clock, ast.Sub(), began) if is_a_time and name_called(clock) in CLOCKS:
                shown.add(began)
            case ast.Call(function, arguments, keywords) if is_a_log and name_called(node) == "open":
                given = [getattr(function, "value", function), *arguments, *(one.value for one in keywords)]
                if any(isinstance(mode, ast.Constant) and mode.value in _APPENDING for mode in given):
                    shown.update(given)
    uses = [node for node in ast.walk(definition) if isinstance(node, ast.Name)]
    return {use.id for use in uses} - {use.id for use in uses if use not in shown}


def _is_shown(call: ast.Call) -> bool:
    if name_called(call) == "print":
        return all(ast.unparse(keyword.value) in _SCREENS for keyword in call.keywords if keyword.arg == "file")
    is_logged = name_called(call) in LOGGING and "log" in ast.unparse(call.func).lower()
    return is_logged or name_called(call) in BARS


def _written_out(node: ast.AST) -> set[ast.AST]:
    """What is given to another call may do more than be shown, as in `print(send(TEXT))`."""
    if isinstance(node, ast.NamedExpr) or (isinstance(node, ast.Call) and name_called(node) not in _FORMATTING):
        return set()
    return {node}.union(*map(_written_out, ast.iter_child_nodes(node)))
