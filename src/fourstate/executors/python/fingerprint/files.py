"""What counts of a file that the code reads. file_calls.py finds which those are."""

from __future__ import annotations

import os
from collections.abc import Collection, Container
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice

from fourstate.executors.python.fingerprint.expressions import UNKNOWN_TEXT
from fourstate.executors.python.fingerprint.source import digest

_WILDCARDS = frozenset("*?[")
_MOST_MATCHES = 10_000
_SHORT = 10_000  # bytes. Such a file is read as text, so that a key in it may be rotated
_MOST_READ = 64_000_000  # a larger file is known by its size and time


def is_among(path: str, written: Collection[str]) -> bool:
    """A pattern is, if the code adds files that match it, under names that differ from task to task."""
    is_a_pattern = not _WILDCARDS.isdisjoint(path)
    return path in written or (is_a_pattern and any(UNKNOWN_TEXT in one and _matches(one, path) for one in written))


def _matches(path: str, pattern: str) -> bool:
    return path.count(os.sep) == pattern.count(os.sep) and fnmatchcase(path, pattern)


def content_of(path: str, written: Container[str]) -> str | None:
    """Text that differs if the file's content does, or that of any that a pattern matches. None if it is neither."""
    if _WILDCARDS.isdisjoint(path) or os.path.exists(path):
        return _of_file(path)
    from glob import iglob

    matches = sorted(islice(iglob(path, recursive=True), _MOST_MATCHES))
    if not matches and " " in os.path.basename(path):  # a sentence, and its text must not become a name in the log
        return None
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
