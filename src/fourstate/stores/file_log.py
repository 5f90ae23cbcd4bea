"""One batch's log as a JSON Lines file."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fourstate.errors import Busy, DamagedLog, StoreError
from fourstate.stores import disk, framing
from fourstate.stores.base import Position

LOG_NAME = "log.jsonl"
LOCK_PATIENCE = 10.0
_BLOCK = 1 << 18
_REMEDIES = {
    errno.ENOSPC: "Free some space, then run it again.",
    errno.EDQUOT: "Free some space, then run it again.",
    errno.EACCES: "Mend its permissions, or choose another place with --store.",
    errno.EROFS: "Make it writable, or choose another place with --store.",
    errno.EMFILE: "Lower -j, or raise the limit with `ulimit -n`.",
}


def store_error(doing: str, error: OSError) -> StoreError:
    remedy = _REMEDIES.get(error.errno or 0, "Check the disk and the path, then run it again.")
    return StoreError(f"Cannot {doing}: {error.strerror or error}. Nothing more starts. {remedy}")


def ignore_in_git(store: Path) -> None:
    # A store that shares its folder with other files (`--store .`) must not hide those from git.
    others = (path for path in store.iterdir() if not path.name.endswith(".draft"))
    if not (store / ".gitignore").exists() and all((path / LOG_NAME).exists() for path in others):
        disk.write_file(store / ".gitignore", b"*\n")


class FileLog:
    server = None

    def __init__(self, folder: Path) -> None:
        self.name, self.folder = folder.name, folder
        self.where = str(folder / LOG_NAME)
        self.notices: list[str] = []
        self._locked = False
        self._failed: StoreError | None = None
        self._torn: tuple[int, int] | None = None
        self._synced = 0
        self._open()

    def _open(self) -> None:
        try:
            self._fd = os.open(self.where, os.O_RDWR | os.O_APPEND)
            self._read_only: OSError | None = None
        except OSError as error:
            self._fd, self._read_only = os.open(self.where, os.O_RDONLY), error
        self._identity = os.fstat(self._fd)[1:3]

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def read(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        try:
            if not self._has_grown(after):
                return
            size, data = os.fstat(self._fd).st_size, b""
            self._sync_to(size)
            while more := self._bytes(after.offset + len(data), max(_BLOCK, len(data)), size):
                data += more
                end = framing.check_block(after, data)
                if end is None:
                    break
                if end is not after:
                    cut = end.offset - after.offset
                    yield data[:cut], end
                    after, data = end, data[cut:]
            if data:
                yield from self._read_doubtful_end(after)
        except OSError as error:
            raise store_error(f"read {self.where}", error) from error

    def _bytes(self, offset: int, most: int, size: int) -> bytes:
        return os.pread(self._fd, min(most, size - offset), offset) if offset < size else b""

    def _sync_to(self, size: int) -> None:
        """A writer may have died between its write and its sync. Nobody may act on that until it is safe."""
        if size > self._synced:
            try:
                disk.sync(self._fd)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.EROFS):  # a medium that nobody can write
                    self._failed = store_error(f"sync {self.where}", error)
                    raise
            self._synced = size

    def _read_doubtful_end(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        """Read on from where a block failed its check: a write under way, a torn commit, or damage."""
        # Read anew: a writer may have set a torn commit aside under the first reading.
        size = os.fstat(self._fd).st_size
        rest = self._bytes(after.offset, 1 << 30, size)
        self._synced = 0
        self._sync_to(size)
        end = max(framing.sound_commits(after, rest), default=after)
        if end is not after:
            yield rest[: end.offset - after.offset], end
            rest = rest[end.offset - after.offset :]
        if not rest:
            return
        if not end.commit or not framing.is_torn(end, rest):
            before = (self._bytes(at, _BLOCK, end.offset) for at in range(0, end.offset, _BLOCK))
            place = framing.suspect_lines(rest, 1 + sum(block.count(b"\n") for block in before))
            raise DamagedLog(
                f"The log {self.where} is damaged at {place} (commit {end.commit + 1}, byte {end.offset}). "
                "The damage could hide a start, so nothing runs. `fourstate repair` saves every good record."
            )
        unfinished = not self._locked and (disk.is_locked(self.where) or os.fstat(self._fd).st_size != size)
        if not unfinished and self._torn != (end.offset, size):
            self._torn = (end.offset, size)
            self.notices.append(
                f"The last commit of {self.where} is torn ({len(rest):,} bytes). It was never acknowledged, so "
                f"no task began on it. It is set aside, in {self._torn_path(end).name} from the next write on."
            )

    def _torn_path(self, head: Position) -> Path:
        return self.folder / f"torn-{head.offset}"

    def _has_grown(self, head: Position) -> bool:
        expected = framing.trailer(head)
        found = os.pread(self._fd, len(expected) + 1, head.offset - len(expected))
        if not found.startswith(expected):
            raise StoreError(
                f"The log {self.where} was cut short or replaced while in use, so nothing more starts. "
                "If you have the log as it was, put it back; `fourstate status` shows what this one holds."
            )
        return len(found) > len(expected)

    def append(self, head: Position, lines: bytes) -> Position | None:
        if self._failed:
            raise self._failed
        try:
            if self._read_only:
                raise self._read_only
            if self._locked:
                return self._append(head, lines)
            self._lock()
            try:
                return self._append(head, lines)
            finally:
                self._unlock()
        except OSError as error:
            raise self._failed or store_error(f"write to {self.where}", error) from error

    def _append(self, head: Position, lines: bytes) -> Position | None:
        try:
            in_place = os.stat(self.where)[1:3] == self._identity
        except (FileNotFoundError, NotADirectoryError):
            in_place = False
        if not in_place:
            self._find_again(head)
        if self._has_grown(head):
            size = os.fstat(self._fd).st_size
            if framing.check_block(head, self._bytes(head.offset, 4096, size)) not in (head, None):
                return None
            if next(self.read(head), None):
                return None
            disk.write_file(self._torn_path(head), self._bytes(head.offset, size, size))
            os.ftruncate(self._fd, head.offset)
            self._sync()
        data, after = framing.frame(head, lines)
        try:
            disk.write_all(self._fd, data)
            self._sync()
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._fd, head.offset)
            raise
        self._synced = after.offset
        return after

    def _sync(self) -> None:
        try:
            disk.sync(self._fd)
        except OSError as error:
            # Never again: a second sync can succeed with the data gone.
            self._failed = store_error(f"sync {self.where}", error)
            raise

    def _find_again(self, head: Position) -> None:
        """The log's path no longer leads to our file. Put ours back, or take up one that continues it."""
        ours, size = self._fd, os.fstat(self._fd).st_size
        if not os.path.exists(self.where):
            if os.fstat(ours).st_nlink:
                raise StoreError(
                    f"The log {self.where} was moved while in use, so nothing more starts. "
                    "Resume it from its new place with --store."
                )
            self._put_back(size)
        newest = self._bytes(head.offset, size, size)
        identity = self._identity
        self._open()
        try:
            self._lock()
            self._has_grown(head)
            if os.pread(self._fd, len(newest), head.offset) != newest:
                raise StoreError(f"The log {self.where} was replaced by an older copy, so nothing more starts.")
        except BaseException:
            os.close(self._fd)
            self._fd, self._identity = ours, identity
            raise
        os.close(ours)
        self._synced = 0

    def _put_back(self, size: int) -> None:
        disk.make_folder(self.folder.parent)
        ignore_in_git(self.folder.parent)
        disk.make_folder(self.folder / "live")
        draft = self.folder / f".{os.urandom(6).hex()}.draft"
        copy = disk.create(draft)
        try:
            for at in range(0, size, _BLOCK):
                disk.write_all(copy, self._bytes(at, _BLOCK, size))
            disk.sync(copy)
            with suppress(FileExistsError):
                os.link(draft, self.where)
        finally:
            os.close(copy)
            os.unlink(draft)
        disk.sync_folder(self.folder)
        self.notices.append(
            f"{self.where} was deleted while in use, and has been put back. Large output that was stored beside "
            "it is gone. To keep the store away from `git clean`, put it elsewhere with --store."
        )

    @contextmanager
    def turn(self) -> Iterator[None]:
        self._lock()
        try:
            yield
        finally:
            self._unlock()

    def _lock(self) -> None:
        if not disk.try_lock(self._fd):
            deadline, nap = time.monotonic() + LOCK_PATIENCE, 0.0001
            while not disk.try_lock(self._fd):
                if time.monotonic() > deadline:
                    raise Busy(
                        f"{self._holder()} has kept {self.where} locked for {LOCK_PATIENCE:.0f} s. "
                        "It may be suspended: let it go on, or end it, then try again."
                    )
                time.sleep(nap)
                nap = min(nap * 1.5, 0.01)
        self._locked = True

    def _unlock(self) -> None:
        self._locked = False
        fcntl.flock(self._fd, fcntl.LOCK_UN)

    def _holder(self) -> str:
        with suppress(OSError), open("/proc/locks") as locks:
            for fields in map(str.split, locks):
                if fields[1] == "FLOCK" and fields[5].endswith(f":{self._identity[0]}"):
                    return f"Process {fields[4]}"
        return "Another process"
