"""The files that code names and reads as it runs, such as a prompt. item_paths.py has those that depend on the item.

Any library may open a file, out of the code's sight. So a call is judged by the words in its name, and where those
say nothing, by the kind of file that it is given.
"""

import ast
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from types import CodeType

from fourstate.executors.python.fingerprint.expressions import Expressions, Scope, name_called
from fourstate.executors.python.fingerprint.source import MOST_FUNCTIONS, names_in, nested
from fourstate.executors.python.fingerprint.templates import USING_TEMPLATES, templates_used

FileUse = tuple[str | Path, bool]
"""A path or a pattern, and whether the code writes it."""

_READING = r"^open$|(^|_|im|up)(read(?!y)|load(?!s$)|parse)|Read|Load|Parse|from_?(\w+_)?(file|path|txt|json|csv)"
_WRITING = r"(^|_|im)(write|save|dump(?!s$)|export|download)|^to_|Writer"
_MOVING = ("replace", "rename", "move", "touch", "unlink", "remove")
_COPYING = ("copy", "copy2", "copyfile")
_DATABASES = ("shelve", "dbm", "lmdb")  # their `open` needs no mode in order to write
_WRITTEN_BY_HAND = (
    ".cfg", ".ini", ".j2", ".jinja", ".jinja2", ".js", ".md", ".prompt", ".prompty", ".py", ".R", ".sh", ".sql",
    ".tmpl", ".toml", ".yaml", ".yml",
)  # fmt: skip
_OUTPUT_FLAG = r"-o|--out[\w-]*"


@lru_cache(maxsize=MOST_FUNCTIONS)
def opens_files(code: CodeType) -> bool:
    """Whether its own text gives any sign of that."""
    constants = [*code.co_consts, *(constant for _, inner in nested(code) for constant in inner.co_consts)]
    has_a_reading_call = any(name in USING_TEMPLATES or _reads(name) for name in names_in(code))
    return has_a_reading_call or any(map(is_written_by_hand, constants))


@lru_cache(maxsize=MOST_FUNCTIONS)
def _reads(name: str) -> bool:
    return name in _COPYING or re.search(_READING, name) is not None


@lru_cache(maxsize=MOST_FUNCTIONS)
def _writes(name: str) -> bool:
    return name in _MOVING or re.search(_WRITING, name) is not None


def files_used(expressions: Expressions) -> Iterator[tuple[str, bool]]:
    """Each full path or pattern, and whether the code writes it."""
    yield from ((path, False) for path in templates_used(expressions))
    telling = {name for name in expressions.names if _reads(name) or _writes(name)}
    for scope, call in expressions.calls(telling):
        yield from ((os.path.abspath(path), writes) for path, writes in _by_name(call, expressions, scope))
    for scope, call in expressions.nearest_calls():
        yield from ((os.path.abspath(path), writes) for path, writes in _by_kind(call, expressions, scope))


def is_written_by_hand(path: object) -> bool:
    return issubclass(type(path), str | Path) and str(path).endswith(_WRITTEN_BY_HAND)


def _by_name(call: ast.Call, expressions: Expressions, scope: Scope) -> Iterator[FileUse]:
    name = name_called(call)
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    own_paths = [path for path in expressions.values(owner, scope) if isinstance(path, Path)]
    first, second = (_paths(_arguments(call)[at : at + 1], expressions, scope) for at in (0, 1))
    if name == "open":
        is_a_database = any(ast.unparse(node).partition(".")[0] in _DATABASES for node in owner)
        writes = is_a_database or _has_mode_to_write(call, 0 if own_paths else 1, expressions, scope)
        yield from ((path, writes) for path in own_paths or first)
    elif name in _COPYING:
        yield from ((path, False) for path in first)
        yield from ((path, True) for path in second)
    elif name in _MOVING:
        yield from ((path, True) for path in own_paths + first + second)
    elif not _writes(name):
        yield from ((path, False) for path in own_paths or first)
    elif owner or not expressions.is_a_helper(name):  # what a helper does with a path shows in its own calls
        yield from ((path, True) for path in own_paths or first + second)


def _by_kind(call: ast.Call, expressions: Expressions, scope: Scope) -> Iterator[FileUse]:
    """A command line's words count too, so that a script is read by the call that runs it."""
    for argument in _arguments(call):
        words = argument.elts if isinstance(argument, ast.List) else [argument]
        for before, word in pairwise([None, *words]):
            is_output = isinstance(before, ast.Constant) and re.fullmatch(_OUTPUT_FLAG, str(before.value)) is not None
            for path in _paths([word], expressions, scope) if word else ():
                if is_output or is_written_by_hand(path):
                    yield path, is_output


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _paths(nodes: list[ast.expr], expressions: Expressions, scope: Scope) -> list[str | Path]:
    return [path for path in expressions.values(nodes, scope) if issubclass(type(path), str | Path)]


def _has_mode_to_write(call: ast.Call, place: int, expressions: Expressions, scope: Scope) -> bool:
    given = call.args[place : place + 1] + [keyword.value for keyword in call.keywords if keyword.arg == "mode"]
    modes = expressions.values(given, scope)
    return bool(given) and not (modes and all(isinstance(mode, str) and set(mode) <= set("rbt") for mode in modes))
