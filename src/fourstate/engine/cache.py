"""A long log's ledger, saved beside it so that the next reader folds only what is new. Safe to delete."""

import os
from collections import deque
from contextlib import suppress
from itertools import chain, groupby, repeat
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.transitions import UNTOUCHED, Task
from fourstate.errors import StoreError
from fourstate.stores import disk
from fourstate.stores.base import Log, Position
from fourstate.version import __version__

WORTH_SAVING = 4_000_000
"""Bytes of log that a reader must have folded before it saves the next one the trouble."""
_NAME = "cache"


class _Saved(Struct):
    position: Position
    ledger: Ledger  # without its tasks, most of which share a few states
    ids: list[str]
    states: list[Task]
    runs: list[tuple[int, int]]  # a state, and how many tasks in a row have it


def _seal(body: bytes | memoryview) -> bytes:
    return b"%08x" % crc32(body, crc32(repr((__version__, Ledger.__struct_fields__, Task.__struct_fields__)).encode()))


def save(log: Log, ledger: Ledger, position: Position) -> None:
    places: dict[int, int] = {}
    states: list[Task] = []
    runs = []
    for task, run in groupby(ledger.tasks.values()):
        place = places.setdefault(id(task), len(states))
        if place == len(states):
            states.append(task)
        runs.append((place, len(list(run))))
    body = msgspec.json.encode(
        _Saved(position, replace(ledger, tasks={}, reopened=[]), list(ledger.tasks), states, runs)
    )
    draft = log.folder / f".{_NAME}.{os.getpid()}.draft"
    with suppress(OSError):
        try:
            if log.server:
                disk.make_folder(log.folder)
            with open(disk.create(draft, os.O_WRONLY | os.O_TRUNC), "wb") as file:
                file.writelines((_seal(body), body))
            os.rename(draft, log.folder / _NAME)
        finally:
            draft.unlink(missing_ok=True)


def restore(log: Log, ledger: Ledger) -> Position:
    """Fill a new ledger from the cache, if the log bears it out, and return the position that it stands at."""
    try:
        data = memoryview((log.folder / _NAME).read_bytes())
        if data[:8] != _seal(data[8:]):
            return Position()
        saved = msgspec.json.decode(data[8:], type=_Saved)
        next(log.read(saved.position), None)  # raises unless the log leads through that position
        if log.server is None:
            deque(log.read(Position()), 0)  # its running CRC shows any damage since
    except (OSError, ValueError, StoreError):
        return Position()
    ledger.become(saved.ledger)
    states = [UNTOUCHED if task == UNTOUCHED else task for task in saved.states]
    each = chain.from_iterable(repeat(states[place], count) for place, count in saved.runs)
    ledger.tasks = dict(zip(saved.ids, each, strict=True))
    return saved.position
