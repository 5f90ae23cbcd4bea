"""Output and values: short ones go inside a record, long ones in a file that is synced first."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from fourstate.core.records import Decision, Note, Output, Payload, Record, Result, Step
from fourstate.errors import StoreError
from fourstate.stores.base import Log
from fourstate.system import disk
from fourstate.system.host import host_name

INLINE_BYTES = 4096
SHARED_BYTES = 16_000_000
"""The most that a store on a server keeps of one output or value. More stays on the host that made it."""
_CHUNK = 1 << 16


def inline(data: bytes) -> Output:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return Payload(len(data), data)


def keep(log: Log, name: str, data: bytes) -> Output:
    return inline(data) if len(data) <= INLINE_BYTES else keep_in_file(log, name, data)


def keep_in_file(log: Log, name: str, data: bytes) -> Payload:
    try:
        disk.write_file(f"{log.folder}/output/{name}", data)
    except OSError:
        return Payload(len(data), data)  # then it shares its record's fate, and is not lost alone
    return in_file(log, f"output/{name}", len(data))


def adopt(log: Log, name: str, source: str, fd: int) -> Payload:
    """Durably move the file `source`, open as `fd`, into the batch's output."""
    folder = f"{log.folder}/output"
    if disk.exists(folder) and not os.access(folder, os.W_OK):  # another user made it
        folder = disk.parent_of(source)
    target = f"{folder}/{name}"
    disk.make_folder(folder)
    size = os.fstat(fd).st_size
    disk.sync(fd)
    try:
        if not os.fstat(fd).st_nlink:
            raise FileNotFoundError
        os.rename(source, target)
    except FileNotFoundError:  # the store was deleted under the task
        disk.make_folder(folder)
        with open(disk.create(target), "wb") as copy:
            copy.writelines(os.pread(fd, _CHUNK, at) for at in range(0, size, _CHUNK))
            copy.flush()
            disk.sync(copy.fileno())
    disk.sync_folder(folder)
    return in_file(log, f"{os.path.basename(folder)}/{name}", size)


def in_file(log: Log, file: str, size: int) -> Payload:
    if log.server is None:
        return Payload(size, file=file)
    return Payload(size, file=file, host=host_name(), folder=log.folder)


def upload(log: Log, records: Iterable[Record]) -> None:
    """Copy the files that `records` name to the log's server, so that other hosts can read them."""
    assert log.server
    for record in records:
        if isinstance(record, Note) and record.late:
            record = record.late
        parts: tuple[Output | None, ...] = ()
        if isinstance(record, Result):
            parts = (record.out, record.err, record.value_file)
        elif isinstance(record, Decision):
            parts = (record.evidence, record.value_file)
        elif isinstance(record, Step):
            parts = (record.value_file,)
        for part in parts:
            if isinstance(part, Payload) and part.file and part.size <= SHARED_BYTES:
                with suppress(OSError):  # the record matters more than a file that has gone
                    if path := local_path(log, part):
                        log.server.put(part.file, disk.read_file(path))


def lost(output: Output) -> Output:
    """`output` as it is recorded when there is no room for its bytes."""
    return Payload(size(output)) if output and (isinstance(output, str) or not output.file) else output


def size(output: Output) -> int:
    return len(output.encode()) if isinstance(output, str) else output.size


def local_path(log: Log, payload: Payload) -> str | None:
    """Where this host would have the payload's file. A record cannot point outside the batch's folder."""
    folder, _, name = payload.file.partition("/")
    return f"{log.folder}/{payload.file}" if folder in ("output", "live") and name and "/" not in name else None


def chunks(log: Log, output: Output, last: int | None = None) -> Iterator[bytes]:
    """The bytes of `output`, or its `last` so many, without holding a large file in memory."""
    if isinstance(output, str) or not output.file:
        data: bytes | None = output.encode() if isinstance(output, str) else output.data
    elif (path := local_path(log, output)) and os.access(path, os.R_OK):
        with open(path, "rb") as file:
            file.seek(max(0, output.size - last) if last else 0)
            yield from iter(lambda: file.read(min(_CHUNK, max(0, output.size - file.tell()))), b"")
            if (kept := os.fstat(file.fileno()).st_size) < output.size:
                raise StoreError(f"Only {kept:,} of this output's {output.size:,} bytes are left in {path}.")
        return
    elif (data := log.server.get(output.file) if log.server else None) is None:
        if output.host and (output.host, output.folder) != (host_name(), log.folder):
            why = "is too large to share" if output.size > SHARED_BYTES else "is not in the store"
            place = f"{why}: it is on the host {output.host}, in {output.folder}/{output.file}"
        else:
            place = f"was in {log.folder}/{output.file}, which is gone or unreadable"
        raise StoreError(f"This output ({output.size:,} bytes) {place}.")
    if data:
        yield data[-last:] if last else data
    if not last and not isinstance(output, str) and len(data or b"") < output.size:
        raise StoreError(f"Only the last {len(data or b''):,} of this output's {output.size:,} bytes could be stored.")


def read(log: Log, output: Output, last: int | None = None) -> bytes:
    return b"".join(chunks(log, output, last))
