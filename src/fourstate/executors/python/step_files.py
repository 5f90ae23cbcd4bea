"""The files that a named step reads, so that it is taken again when one of them has changed.

They cannot be part of its digest: a task's own file may be gone by the time that the step is skipped.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import islice

Stamps = dict[str, str]
_MOST_PARTS = 100  # of one argument


def paths_among(arguments: Iterable[object]) -> Iterator[str]:
    """The texts that may name files: the arguments, and the members of those that are lists or rows."""
    for argument in arguments:
        for part in islice(_parts_of(argument), _MOST_PARTS):
            if isinstance(part, (str, os.PathLike)):
                yield os.fsdecode(part)


def _parts_of(argument: object) -> Iterable[object]:
    if isinstance(argument, dict):
        return argument.values()
    return argument if isinstance(argument, (list, tuple)) else [argument]


def stamps_of(paths: list[str]) -> Stamps:
    if not paths:
        return {}
    from fourstate.engine.file_stamps import look_at

    return {path: file.stamp() for path in paths if path.isprintable() and (file := look_at("", path))}


def only_read(before: Stamps) -> Stamps | None:
    """Ask as the step ends. A file that has changed meanwhile is its output or its log."""
    if not before:
        return None
    changed = changed_among(before)
    return {path: stamp for path, stamp in before.items() if path not in changed} or None


def changed_among(stamps: Stamps) -> list[str]:
    """A file that is gone is no change: it was cleared away after use."""
    from fourstate.engine.file_stamps import look_at

    return [path for path, stamp in stamps.items() if (file := look_at("", path)) and file.differs(stamp, 0.0)]
