"""A function's own code, as text and as digests that comments, layout and its place leave alone."""

from __future__ import annotations

import ast
import dis
import linecache
import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from threading import Lock
from types import CodeType, FunctionType
from typing import Any

from msgspec import Struct

from fourstate.core.hashing import blake2b
from fourstate.core.secrets import hide_secrets
from fourstate.core.tasklist.fingerprints import code_digest
from fourstate.system.processes import hold_across_forks

MOST_FUNCTIONS = 100_000
"""The size of caches. Each walk meets the functions in the same order, so a cache with room for fewer never hits."""
_NOISE = frozenset({"NOP", "RESUME", "PUSH_NULL", "EXTENDED_ARG", "NOT_TAKEN"})
_JUMPS = frozenset(dis.hasjrel)
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_parsing = Lock()  # `catch_warnings` is not safe in two threads at once, nor is `ast.parse` in Python 3.11
hold_across_forks(_parsing)


class Scope:
    def __init__(self, function: FunctionType, variables: dict[str, Any]) -> None:
        """`variables` are its closure's, and the arguments that are known before the call."""
        self.function = function
        self.code = function.__code__
        self.variables = variables


def digest(*parts: object) -> str:
    """`parts` are builtin values, whose repr is the same in every process."""
    return blake2b(ascii(parts).encode(), digest_size=8).hexdigest()


def digest_of_code(function: FunctionType, recorded: Mapping[str, str]) -> str:
    """Its source is the same in every version of Python, and its bytecode is there when its source is not.

    `recorded` has an earlier run's digests by their bytecode's, so that code which is as it was need not be parsed.
    """
    of_bytecode = digest_of_bytecode(function.__code__)
    if of_bytecode in recorded:
        return recorded[of_bytecode]
    return code_digest(_digest_of_source(definition_of(function)), of_bytecode)


@lru_cache(maxsize=MOST_FUNCTIONS)
def _digest_of_source(definition: Definition | None) -> str:
    return digest(hide_secrets(_essence(definition))) if definition else ""


def body_of(function: FunctionType) -> str:
    """From its source or, where that is missing or not what is running, from its bytecode."""
    return _essence(definition_of(function)) or instructions(function.__code__)


_definitions: dict[tuple[CodeType, str], Definition | None] = {}


def definition_of(function: FunctionType) -> Definition | None:
    """None if there is no source of the code that is running."""
    code = function.__code__
    key = (code, code.co_filename)
    if key not in _definitions:
        _definitions[key] = _definition(code, _parsed(code.co_filename, _source_of(function)))
    return _definitions[key]


def _source_of(function: FunctionType) -> str:
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def nested(code: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    """Each code object inside `code`, after the one that holds it."""
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield code, inner
            yield from nested(inner)


@lru_cache(maxsize=MOST_FUNCTIONS)
def names_in(code: CodeType) -> frozenset[str]:
    """The globals and attributes that it uses, and that the code inside it does."""
    return frozenset(code.co_names).union(*(inner.co_names for _, inner in nested(code)))


class _ParsedSource(Struct, frozen=True):
    """Both are by first line and name."""

    definitions: dict[tuple[int, str], list[Definition]]
    compiled: dict[tuple[int, str], list[CodeType]]


@lru_cache(maxsize=MOST_FUNCTIONS // 20)
def _parsed(filename: str, source: str) -> _ParsedSource:
    file = _ParsedSource(defaultdict(list), defaultdict(list))
    try:
        with _parsing, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            compiled = compile(tree, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return file
    for _, code in nested(compiled):
        file.compiled[code.co_firstlineno, code.co_name].append(code)
    for node in ast.walk(tree) if "lambda" in source else _statements(tree):
        if isinstance(node, Definition):
            file.definitions[_heading(node)].append(node)
    return file


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for inner in getattr(node, field, ()):
            yield inner
            yield from _statements(inner)


def _essence(definition: Definition | None) -> str:
    if definition is None:
        return ""
    return " ".join(map(_indent_as_text, ast.unparse(_bare(definition)).split("\n")))


def _indent_as_text(line: str) -> str:
    text = line.lstrip(" ")
    depth = (len(line) - len(text)) // 4
    return f"{'>' * depth} {text}".lstrip()


def _definition(code: CodeType, file: _ParsedSource) -> Definition | None:
    heading = (code.co_firstlineno, code.co_name)
    # The file may have been edited since it was imported.
    twins = file.compiled.get(heading, [])
    if code not in twins and digest_of_bytecode(code) not in map(digest_of_bytecode, twins):
        return None
    found = file.definitions.get(heading, [])
    if len(found) > 1:  # lambdas on one line: the innermost that holds all of the code
        spans = [
            ((line or 0, column or 0), (end_line or 0, end_column or 0))
            for line, end_line, column, end_column in code.co_positions()
            if column or end_column
        ]
        found = [node for node in found if spans and _holds(node, spans) and _takes(node, code)][-1:]
    return found[0] if found else None


def _heading(node: Definition) -> tuple[int, str]:
    if isinstance(node, ast.Lambda):
        return node.lineno, "<lambda>"
    first = node.decorator_list[0] if node.decorator_list else node
    return first.lineno, node.name


def _holds(node: Definition, spans: list[tuple[tuple[int, int], tuple[int, int]]]) -> bool:
    first = (node.lineno, node.col_offset)
    last = (node.end_lineno or 0, node.end_col_offset or 0)
    return all(first <= start and end <= last for start, end in spans)


def _takes(node: Definition, code: CodeType) -> bool:
    return tuple(one.arg for one in node.args.posonlyargs + node.args.args) == code.co_varnames[: code.co_argcount]


def _bare(node: Any) -> Any:
    """A copy without docstrings, decorators and the annotations of functions. The file's own tree is shared."""
    cls = type(node)
    if cls is list:
        return list(map(_bare, node))
    if cls in (ast.Name, ast.Constant) or not getattr(cls, "_fields", None):
        return node
    if cls is ast.arg:
        return ast.arg(node.arg)
    if cls is ast.JoinedStr:  # versions of Python quote f-strings differently, and some add empty parts
        parts = [part for part in node.values if not (isinstance(part, ast.Constant) and not part.value)]
        return ast.Call(ast.Name("f"), _bare(parts), [])
    if cls is ast.FormattedValue:
        conversion = [ast.Name(chr(node.conversion))] if node.conversion > 0 else []
        return ast.Set([_bare(part) for part in (node.value, *conversion, node.format_spec) if part])
    copy = cls(**{name: _bare(getattr(node, name, None)) for name in cls._fields})
    copy.lineno = 0  # `unparse` asks statements for it
    if cls in (ast.FunctionDef, ast.AsyncFunctionDef):
        copy.returns = None
        copy.decorator_list = []
        if ast.get_docstring(node, clean=False) is not None:
            copy.body = copy.body[1:] or [ast.Pass()]
    return copy


@lru_cache(maxsize=64)
def operations(code: CodeType) -> list[dis.Instruction]:
    return [one for one in dis.get_instructions(code) if one.opname not in _NOISE]


def instructions(code: CodeType) -> str:
    """Its bytecode as text, without what depends on how the rest of its file was compiled."""
    kept = operations(code)
    offsets = [one.offset for one in kept]

    def argument(one: dis.Instruction) -> Any:
        if one.opcode in _JUMPS:
            return bisect_left(offsets, one.argval)
        if isinstance(one.argval, CodeType):
            return instructions(one.argval)
        if isinstance(one.argval, frozenset):
            return sorted(map(repr, one.argval))
        return one.argval

    return " ".join(f"{one.opname.replace('LOAD_METHOD', 'LOAD_ATTR')}({argument(one)!r})" for one in kept)


@lru_cache(maxsize=MOST_FUNCTIONS)
def digest_of_bytecode(code: CodeType) -> str:
    return digest(hide_secrets(instructions(code)), _beside_instructions(code))


def _beside_instructions(code: CodeType) -> list[Any]:
    """Its parameters, the keywords of its calls, and what each `try` covers."""
    kept = operations(code)
    offsets = [one.offset for one in kept]
    table = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    return [
        code.co_varnames[: code.co_argcount + code.co_kwonlyargcount],
        [code.co_consts[one.arg or 0] for one in kept if one.opname == "KW_NAMES"],
        [(bisect_left(offsets, entry.start), bisect_left(offsets, entry.end)) for entry in table],
        [_beside_instructions(inner) for inner in code.co_consts if isinstance(inner, CodeType)],
    ]
