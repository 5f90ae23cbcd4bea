"""The files by which an attempt outlasts its runner: a lock that its processes inherit, and its output.

They belong to a runner's slot and are used again and again, so a quiet task makes no new file.
"""

from __future__ import annotations

import os
from contextlib import suppress

import msgspec
from msgspec import Struct

from fourstate.core.hashing import blake2b
from fourstate.core.ledger import Ledger
from fourstate.core.records import Output, Start
from fourstate.engine.liveness import live_folder
from fourstate.log import payloads
from fourstate.stores.base import Log
from fourstate.system import disk

STREAMS = ("out", "err")
_MARK_BYTES = 256


class Mark(Struct, array_like=True):
    """What a slot's lock file says of the last attempt that began in it."""

    token: str
    commit: int  # the log held the attempt's start by this commit
    pid: int = 0
    alive_at: float = 0.0


def task_key(ledger: Ledger, id: str) -> str:
    """An idempotency key: the same for every attempt of a task, and for no other task or batch."""
    return blake2b(f"{ledger.uid}\0{ledger.first_ids.get(id, id)}".encode(), digest_size=16).hexdigest()


def token(key: str, start: Start) -> str:
    """Names one start, in its processes' environment and in its files."""
    return f"{key}-{start.attempt}-{start.step}"


def lock_path(log: Log, runner: str, slot: int) -> str:
    return f"{live_folder(log)}/{runner}.{slot}.lock"


def output_path(log: Log, runner: str, slot: int, stream: str) -> str:
    return f"{live_folder(log)}/{runner}.{slot}.{stream}"


def take_lock(path: str) -> int:
    """A descriptor that holds the slot's lock. Close it; unlocking would free it for every holder."""
    while True:
        try:
            fd = disk.create(path)
        except FileNotFoundError:
            disk.make_folder(disk.parent_of(path))
            continue
        if disk.try_lock(fd):
            return fd
        os.close(fd)
        with suppress(FileNotFoundError):
            os.unlink(path)  # a daemon that an earlier attempt left may keep the old file


def write_mark(fd: int, mark: Mark) -> None:
    with suppress(OSError):  # on a full disk, the lock and the token still find the attempt
        disk.write_at(fd, msgspec.json.encode(mark).ljust(_MARK_BYTES), 0)


def read_mark(path: disk.AnyPath) -> Mark | None:
    try:
        return msgspec.json.decode(disk.read_file(path), type=Mark)
    except (OSError, ValueError):
        return None


def marks(log: Log) -> dict[str, Mark | None]:
    """Of every slot, by the path of its lock file."""
    folder = live_folder(log)
    try:
        paths = [f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".lock")]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return {}
    return {path: read_mark(path) for path in paths}


def output_so_far(log: Log, ledger: Ledger, start: Start, *, keep: bool = False) -> list[Output]:
    """The stdout and stderr of an attempt that has no result. `keep` makes them outlast the slot."""
    name = token(task_key(ledger, start.id), start)
    mark = read_mark(lock_path(log, start.runner, start.slot))
    if mark is None or mark.token != name:
        return ["", ""]
    return [_left_behind(log, start, f"{name}.{stream}", stream, keep) for stream in STREAMS]


def _left_behind(log: Log, start: Start, name: str, stream: str, keep: bool) -> Output:
    source = output_path(log, start.runner, start.slot, stream)
    with suppress(OSError), open(source, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= payloads.INLINE_BYTES:
            return payloads.inline(file.read(size))
        if keep:
            return payloads.adopt(log, name, source, file.fileno())
        return payloads.in_file(log, f"live/{os.path.basename(source)}", size)
    with suppress(OSError):  # moved already, by a process that did not live to record it
        return payloads.in_file(log, f"output/{name}", os.path.getsize(f"{log.folder}/output/{name}"))
    return ""


def remove_files(log: Log, runner: str, *, but_presence: bool = False) -> None:
    with suppress(OSError):
        for name in os.listdir(live_folder(log)):
            if name.partition(".")[0] == runner and not (but_presence and name == runner):
                with suppress(OSError):
                    os.unlink(f"{live_folder(log)}/{name}")
