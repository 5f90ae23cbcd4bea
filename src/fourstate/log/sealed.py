"""Files that spare a reader work. Each is checked when it is read, so it need not be synced, and is safe to delete."""

from __future__ import annotations

import os
from collections import deque
from zlib import crc32

import msgspec

from fourstate.core.ledger import Ledger
from fourstate.core.transitions import TaskState
from fourstate.stores.base import Log, Position
from fourstate.system import disk
from fourstate.version import __version__

_SEAL_BYTES = 8


def _seal(body: bytes | memoryview) -> bytes:
    return b"%08x" % crc32(
        body, crc32(repr((__version__, Ledger.__struct_fields__, TaskState.__struct_fields__)).encode())
    )


def write(path: str, body: bytes) -> None:
    folder, name = os.path.split(path)
    draft = f"{folder}/.{name}.{os.getpid()}.draft"
    try:
        with open(disk.create(draft, os.O_WRONLY | os.O_TRUNC), "wb") as file:
            file.writelines((_seal(body), body))
        os.rename(draft, path)
    finally:
        disk.remove_file(draft)


def read(path: str) -> memoryview:
    """Raises ValueError if it was altered, or is another release's."""
    data = memoryview(disk.read_file(path))
    body = data[_SEAL_BYTES:]
    if data[:_SEAL_BYTES] != _seal(body):
        raise ValueError(f"{path} fails its check")
    return body


def check_against_log(log: Log, position: Position) -> None:
    """Raises StoreError unless the log still leads through the position at which a file was saved."""
    next(log.read(position), None)
    if log.server is None:
        deque(log.read(Position()), 0)  # its running CRC shows any damage since


def may_hold(log: Log, ledger: Ledger) -> bool:
    """For a log on a server, these files are in the state folder, which outlives the store. No key may go there."""
    if log.server is None:
        return True
    from fourstate.core.secrets import hide_secrets

    plan = msgspec.json.encode(ledger.plan).decode()
    return hide_secrets(plan) == plan
