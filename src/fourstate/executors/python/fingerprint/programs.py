"""The files behind a program that a function starts. Its command line is read as `fourstate run -c` would read it."""

import ast
import os
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from msgspec import Struct

from fourstate.core.records import Work
from fourstate.core.tasklist.shell_words import words_written
from fourstate.executors.command.reads import WorkReads
from fourstate.executors.python.fingerprint.expressions import UNKNOWN_TEXT, Expressions, Scope, name_called

_SUBPROCESS = ("run", "call", "subprocess.run", "subprocess.call", "sp.run", "sp.call")
_MOST_LINES = 10  # that one call may come to
_LONGEST_LINE = 10_000


class ProgramFiles(Struct):
    read: list[str] = []  # its scripts, what they import, and its settings
    written: list[str] = []
    passed: list[str] = []  # any other word, which may name an input or an output


def files_of_program(call: ast.Call, expressions: Expressions, scope: Scope) -> ProgramFiles:
    files = ProgramFiles()
    if not _starts_a_program(call):
        return files
    folders = expressions.values([keyword.value for keyword in call.keywords if keyword.arg == "cwd"], scope)
    entering = "".join(f"cd {folder}; " for folder in folders if issubclass(type(folder), str | Path))
    for line in islice(_lines(call.args, expressions, scope), _MOST_LINES):
        files.read += WorkReads(Work(script=entering + line[:_LONGEST_LINE])).inputs()
        files.written += words_written(line[:_LONGEST_LINE])
        files.passed += line.split()
    return files


def _starts_a_program(call: ast.Call) -> bool:
    """`agent.run(prompt)` does not."""
    return name_called(call) not in ("run", "call") or ast.unparse(call.func) in _SUBPROCESS


def _lines(nodes: list[ast.expr], expressions: Expressions, scope: Scope) -> Iterator[str]:
    return map(" ".join, product(*(_texts(node, expressions, scope) for node in nodes)))


def _texts(node: ast.expr, expressions: Expressions, scope: Scope) -> list[str]:
    """What one part of a command line may come to."""
    match node:
        case ast.List(parts) | ast.Tuple(parts):
            return list(islice(_lines(parts, expressions, scope), _MOST_LINES))
        case ast.Attribute(ast.Name("sys"), "executable"):
            return ["python"]
        case ast.Starred(part) | ast.Call(ast.Attribute(ast.Name("shlex"), "split"), [part]):
            return _texts(part, expressions, scope)
        case ast.Call(ast.Attribute(part, "split"), []):
            return _texts(part, expressions, scope)
        case ast.BinOp(left, ast.Add(), right) if not expressions.values([node], scope):
            return list(islice(_lines([left, right], expressions, scope), _MOST_LINES))
        case ast.Name() if lists := [one for one in expressions.assigned_to(node, scope) if isinstance(one, ast.List)]:
            names = {part.id for one in lists for part in ast.walk(one) if isinstance(part, ast.Name)}
            if node.id not in names:  # it may be made from itself
                return [text for one in lists for text in _texts(one, expressions, scope)]
    return [_as_text(value) for value in expressions.values([node], scope)] or [UNKNOWN_TEXT]


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_as_text, value))
    return os.fspath(value) if isinstance(value, str | Path) else UNKNOWN_TEXT
