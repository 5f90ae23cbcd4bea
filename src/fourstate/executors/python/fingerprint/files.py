"""The files that code names and reads as it runs, such as a prompt. item_paths.py has those that depend on the item."""

import ast
import os
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from types import CodeType
from typing import Any

from fourstate.executors.python.fingerprint.expressions import Expressions, Scope, name_called
from fourstate.executors.python.fingerprint.source import MOST_FUNCTIONS, digest, names_in
from fourstate.executors.python.fingerprint.templates import USING_TEMPLATES, templates_used

_READING = (
    "read_text", "read_bytes", "read_csv", "read_json", "read_excel", "read_parquet", "load", "loadtxt", "from_file",
    "from_template_file", "load_prompt", "read_table", "read_pickle", "read_feather", "load_workbook", "imread",
)  # fmt: skip
_WRITING = (
    "write_text", "write_bytes", "to_csv", "to_json", "to_excel", "to_parquet", "write_csv", "write_parquet", "save",
    "dump", "replace", "rename", "move", "copy", "copyfile", "touch", "unlink", "remove",
)  # fmt: skip
_OPENING = frozenset({"open", *_READING})
_DATABASES = ("shelve", "dbm", "lmdb")  # their `open` needs no mode in order to write
_WILDCARDS = frozenset("*?[")
_MOST_MATCHES = 10_000
_SHORT = 10_000  # bytes. Such a file is read as text, so that a key in it may be rotated
_MOST_READ = 64_000_000  # a larger file is known by its size and time


@lru_cache(maxsize=MOST_FUNCTIONS)
def opens_files(code: CodeType) -> bool:
    return not (_OPENING | USING_TEMPLATES).isdisjoint(names_in(code))


def files_used(expressions: Expressions) -> Iterator[tuple[str, bool]]:
    """Each full path or pattern, and whether the code writes it."""
    yield from ((path, False) for path in templates_used(expressions))
    for scope, call in expressions.calls(_OPENING.union(_WRITING)):
        name = name_called(call)
        owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
        paths = [path for path in expressions.values(owner, scope) if isinstance(path, Path)]
        arguments: list[Any] = [*call.args, *(keyword.value for keyword in call.keywords)]
        writes = name in _WRITING
        if name == "open":
            is_a_database = any(ast.unparse(node).partition(".")[0] in _DATABASES for node in owner)
            writes = is_a_database or _has_mode_to_write(call, 0 if paths else 1, expressions, scope)
        if name in ("replace", "rename") or not paths:
            paths += expressions.values(arguments[: 2 if name in _WRITING else 1], scope)
        yield from ((os.path.abspath(path), writes) for path in paths if isinstance(path, str | Path))


def _has_mode_to_write(call: ast.Call, place: int, expressions: Expressions, scope: Scope) -> bool:
    given = call.args[place : place + 1] + [keyword.value for keyword in call.keywords if keyword.arg == "mode"]
    modes = expressions.values(given, scope)
    return bool(given) and not (modes and all(isinstance(mode, str) and set(mode) <= set("rbt") for mode in modes))


def content_of(path: str, written: Container[str]) -> str | None:
    """Text that differs if the file's content does, or that of any that a pattern matches. None if it is neither."""
    if _WILDCARDS.isdisjoint(path) or os.path.exists(path):
        return _of_file(path)
    from glob import iglob

    matches = sorted(islice(iglob(path, recursive=True), _MOST_MATCHES))
    return digest([(one, _of_file(one)) for one in matches if os.path.abspath(one) not in written])


def _of_file(path: str) -> str | None:
    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            found = os.stat(path)
            if found.st_size <= _SHORT:
                return _start_of(path, found.st_size)
            return _digest_of_file(os.path.abspath(path), found.st_size, found.st_mtime_ns)
    return None


def _start_of(path: str, size: int) -> str:
    """The system's own files, such as those on its memory, have a size of 0 and so count as empty."""
    with open(path, "rb") as file:
        return file.read(size).decode("latin-1")


@lru_cache(maxsize=256)
def _digest_of_file(path: str, size: int, written_at: int) -> str:
    if size > _MOST_READ:
        return f"{size} {written_at}"
    from hashlib import file_digest  # it loads OpenSSL, which is slow

    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()
