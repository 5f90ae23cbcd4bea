"""The files that code names and reads as it runs, such as a prompt. item_paths.py has those that depend on the item.

Any library may open a file, out of the code's sight. So a call is judged by the words in its name, and where those
say nothing, by the kind of file that it is given. A program that it starts is judged as a command would be.
"""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from fourstate.executors.python.fingerprint.expressions import Expressions, arguments_of, name_called, owner_of
from fourstate.executors.python.fingerprint.signs import (
    COPYING,
    DOTENV,
    PLACE_OF_MODE,
    STARTING,
    is_a_reading_call,
    is_written_by_hand,
)
from fourstate.executors.python.fingerprint.source import MOST_FUNCTIONS, Scope
from fourstate.executors.python.fingerprint.templates import templates_used


class Handling(Enum):
    READS = auto()
    MAY_READ = auto()  # it is of a kind that people write, but the call may yet turn out to write it
    WRITES = auto()


FileUse = tuple[str | Path, Handling]

_WRITING = r"(^|_|im)(write|save|dump(?!s$)|export|download)|^to_|Writer"
_CHANGING = ("replace", "rename", "move", "touch", "unlink", "remove", "set_key", "unset_key")
_DATABASES = ("shelve", "dbm", "lmdb")  # their `open` needs no mode in order to write


@lru_cache(maxsize=MOST_FUNCTIONS)
def _writes(name: str) -> bool:
    return name in _CHANGING or re.search(_WRITING, name) is not None


def files_used(expressions: Expressions) -> dict[Handling, set[str]]:
    """The full paths and the patterns that are handled in each way. One file may be in several."""
    found: dict[Handling, set[str]] = {handling: set() for handling in Handling}
    for path, handling in _uses(expressions):
        if "://" not in str(path):  # an address may hold a password, and a pattern's name is logged
            found[handling].add(os.path.abspath(path))
    return found


def _uses(expressions: Expressions) -> Iterator[FileUse]:
    yield from ((path, Handling.READS) for path in templates_used(expressions))
    for scope, call in expressions.calls(
        {name for name in expressions.names if is_a_reading_call(name) or _writes(name)}
    ):
        yield from _by_name(call, expressions, scope)
    for scope, call in expressions.nearest_calls():
        given = _paths(arguments_of(call), expressions, scope)
        yield from ((path, Handling.MAY_READ) for path in given if is_written_by_hand(path))


def _by_name(call: ast.Call, expressions: Expressions, scope: Scope) -> Iterator[FileUse]:
    name = name_called(call)
    owner = owner_of(call)
    own_paths = [path for path in expressions.values(owner, scope) if isinstance(path, Path)]
    first, second = (_paths(arguments_of(call)[at : at + 1], expressions, scope) for at in (0, 1))
    read: list[str | Path] = []
    written: list[str | Path] = []
    if name in STARTING:
        yield from _of_program(call, expressions, scope)
    elif name in PLACE_OF_MODE:
        is_a_database = any(ast.unparse(node).partition(".")[0] in _DATABASES for node in owner)
        place = 0 if own_paths else PLACE_OF_MODE[name]
        writes = is_a_database or _has_mode_to_write(call, place, expressions, scope)
        (written if writes else read).extend(own_paths or first)
    elif name in DOTENV:
        read += first or _nearest_dotenv(scope)
    elif name in COPYING:
        read += [Path(path, "**", "*") for path in first] if name == "copytree" else first
        written += second
    elif name in _CHANGING:
        written += own_paths + first + second
    elif not _writes(name):
        read += own_paths or first
    elif owner or not expressions.is_a_helper(name):  # what a helper does with a path shows in its own calls
        written += own_paths or first + second
    yield from ((path, Handling.READS) for path in read)
    yield from ((path, Handling.WRITES) for path in written)


def _of_program(call: ast.Call, expressions: Expressions, scope: Scope) -> Iterator[FileUse]:
    from fourstate.executors.python.fingerprint.programs import files_of_program

    files = files_of_program(call, expressions, scope)
    yield from ((path, Handling.READS) for path in files.read)
    yield from ((path, Handling.WRITES) for path in files.written)
    read_later = {
        os.path.abspath(path)
        for later in (expressions.calls_after(call, scope) if files.passed else ())
        if is_a_reading_call(name_called(later)) and name_called(later) not in STARTING
        for path, _ in _by_name(later, expressions, scope)
    }
    # What the code reads once the program has had it is the program's answer.
    yield from ((path, Handling.WRITES) for path in files.passed if os.path.abspath(path) in read_later)


def _nearest_dotenv(scope: Scope) -> list[Path]:
    """python-dotenv looks upwards from the file that calls it, or from the working folder if there is no file."""
    candidates = (folder / ".env" for folder in Path(scope.code.co_filename).absolute().parents)
    return [path for path in candidates if path.is_file()][:1]


def _paths(nodes: list[ast.expr], expressions: Expressions, scope: Scope) -> list[str | Path]:
    """A list that is written out counts for its members."""
    members = [member for node in nodes for member in (node.elts if isinstance(node, ast.List) else [node])]
    return [path for path in expressions.values(members, scope) if issubclass(type(path), str | Path)]


def _has_mode_to_write(call: ast.Call, place: int, expressions: Expressions, scope: Scope) -> bool:
    given = call.args[place : place + 1] + [keyword.value for keyword in call.keywords if keyword.arg == "mode"]
    modes = expressions.values(given, scope)
    return bool(given) and not (modes and all(isinstance(mode, str) and set(mode) <= set("rbt") for mode in modes))
