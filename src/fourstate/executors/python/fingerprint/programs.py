"""The files behind a program that a function starts. Its command line is read as `fourstate run -c` would read it."""

from __future__ import annotations

import ast
import os
from itertools import islice, product
from pathlib import Path

from msgspec import Struct

from fourstate.core.records import Work
from fourstate.core.tasklist.shell_words import words_written
from fourstate.executors.command.reads import WorkReads
from fourstate.executors.python.fingerprint.expressions import UNKNOWN_TEXT, Expressions, name_called
from fourstate.executors.python.fingerprint.source import Scope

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
    for line in _PossibleLines(expressions, scope).of(call.args):
        files.read += WorkReads(Work(script=entering + line)).inputs()
        files.written += words_written(line)
        files.passed += line.split()
    return files


def _starts_a_program(call: ast.Call) -> bool:
    """`agent.run(prompt)` does not."""
    return name_called(call) not in ("run", "call") or ast.unparse(call.func) in _SUBPROCESS


class _PossibleLines:
    """What the arguments of a call may come to."""

    def __init__(self, expressions: Expressions, scope: Scope) -> None:
        self._expressions = expressions
        self._scope = scope
        self._known: dict[ast.expr, list[str]] = {}

    def of(self, nodes: list[ast.expr]) -> list[str]:
        lines = map(" ".join, product(*map(self._texts, nodes)))
        return [line[:_LONGEST_LINE] for line in islice(lines, _MOST_LINES)]

    def _texts(self, node: ast.expr) -> list[str]:
        if node not in self._known:
            self._known[node] = [UNKNOWN_TEXT]  # a list may be made from itself
            self._known[node] = self._texts_of_part(node)
        return self._known[node]

    def _texts_of_part(self, node: ast.expr) -> list[str]:
        values = self._expressions.values([node], self._scope)
        match node:
            case ast.List(parts) | ast.Tuple(parts):
                return self.of(parts)
            case ast.Attribute(ast.Name("sys"), "executable"):
                return ["python"]
            case ast.Starred(part) | ast.Call(ast.Attribute(ast.Name("shlex"), "split"), [part]):
                return self._texts(part)
            case ast.Call(ast.Attribute(part, "split"), []):
                return self._texts(part)
            case ast.BinOp(left, ast.Add(), right) if not values:
                return self.of([left, right])
            case ast.Name() if lists := self._lists_assigned_to(node):
                return [text for one in lists for text in self._texts(one)]
        return [_as_text(value) for value in values] or [UNKNOWN_TEXT]

    def _lists_assigned_to(self, name: ast.Name) -> list[ast.List]:
        return [one for one in self._expressions.assigned_to(name, self._scope) if isinstance(one, ast.List)]


def _as_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_as_text, value))
    return os.fspath(value) if isinstance(value, str | Path) else UNKNOWN_TEXT
