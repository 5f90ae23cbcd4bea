"""One batch's log as a JSON Lines file."""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from fourstate.core.spelling import option
from fourstate.errors import Busy, DamagedLog, StoreError
from fourstate.stores import framing
from fourstate.stores.base import Position, store_error
from fourstate.system import disk
from fourstate.system.host import THIS_HOST, Host

LOG_NAME = "log.jsonl"
DISPLACED_NAME = "displaced.jsonl"
LOCK_PATIENCE = 10.0
_LONGEST_NAP = 0.002
_BLOCK = 1 << 18
_TIME_TO_DELETE = 0.3  # seconds: files that came back at once would make `rm -r` fail
_SUPERSEDED = 0  # the mode of a deleted log that goes on in another file


def displaced_advice(kept: str) -> str:
    return f"The log as it was is in {kept}. Move that over {LOG_NAME} to carry on with it, or else delete it."


def is_batch(folder: str) -> bool:
    """A batch that lost its log is still a batch; a folder of somebody's other files is none."""
    return disk.exists(f"{folder}/{LOG_NAME}") or os.path.isdir(f"{folder}/live")


def ignore_in_git(store: str) -> None:
    # A store that shares its folder with other files (`--store .`) must not hide those from git.
    others = (f"{store}/{name}" for name in os.listdir(store) if not name.endswith(".draft"))
    if not disk.exists(rules := f"{store}/.gitignore") and all(map(is_batch, others)):
        disk.write_file(rules, b"*\n")


def _torn_name(head: Position) -> str:
    return f"torn-{head.offset}"


class FileLog:
    server = None

    def __init__(self, folder: str, host: Host = THIS_HOST) -> None:
        self.name = os.path.basename(folder)
        self._folder = folder
        self._host = host
        self.where = f"{folder}/{LOG_NAME}"
        self.notices: list[str] = []
        self._locked = False
        self._wrote = False
        self._failed: StoreError | None = None
        self._torn: tuple[int, int] | None = None
        self._synced = 0  # the offset up to which the file is known to be on the disk
        self._missed_at = 0.0  # when the file was first found to be gone
        self._stamp: tuple[int, int] | None = None  # the file's size and time when a reading last synced it
        try:
            self._fd = os.open(self.where, os.O_RDWR | os.O_APPEND)
            self._read_only: OSError | None = None
        except OSError as error:
            self._fd = os.open(self.where, os.O_RDONLY)
            self._read_only = error
        self._identity = os.fstat(self._fd)[1:3]
        disk.keep_owner(folder)

    @property
    def folder(self) -> str:
        """If the batch is moved while in use, what its tasks leave still goes beside its log."""
        with suppress(OSError):
            if not self.is_in_place() and os.path.basename(moved := disk.path_of(self._fd)) == LOG_NAME:
                return disk.parent_of(moved)
        return self._folder

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    def read(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        try:
            if after.commit and not self.is_in_place():
                self._follow(after)
            if not self._has_grown(after):
                return
            size = self.size()
            data = b""
            while more := self._bytes(after.offset + len(data), max(_BLOCK, len(data)), size):
                data += more
                end = framing.check_block(after, data)
                if end is None:
                    break
                if end is not after:
                    cut = end.offset - after.offset
                    self._make_safe(end)
                    yield data[:cut], end
                    after = end
                    data = b""  # reading the rest again is quicker than joining it to the next block
            if data:
                yield from self._read_doubtful_end(after)
        except OSError as error:
            raise store_error(f"read {self.where}", error) from error

    def size(self) -> int:
        return os.fstat(self._fd).st_size

    def unchecked(self, most: int | None = None) -> bytes:
        """The file's bytes as they are, sound or not."""
        try:
            return b"".join(self._blocks(most or self.size()))
        except OSError as error:
            raise store_error(f"read {self.where}", error) from error

    def _bytes(self, offset: int, most: int, size: int) -> bytes:
        return os.pread(self._fd, min(most, size - offset), offset) if offset < size else b""

    def _blocks(self, end: int, start: int = 0) -> Iterator[bytes]:
        return (self._bytes(at, _BLOCK, end) for at in range(start, end, _BLOCK))

    def note_safe(self, position: Position) -> None:
        """The caller has read this far before, so reading it again needs no sync."""
        self._synced = position.offset

    def _make_safe(self, end: Position) -> None:
        """A writer may have died between its write and its sync. Nobody may act on that until it is safe."""
        if end.offset <= self._synced or end.commit == 1:  # a log gets its name only once its first commit is synced
            return
        if self._failed:
            raise self._failed
        now = os.fstat(self._fd)
        if self._stamp != (now.st_size, now.st_mtime_ns):
            try:
                self._host.sync(self._fd)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.EROFS):  # a medium that nobody can write
                    self._failed = store_error(f"sync {self.where}", error)
                    raise self._failed from error
            self._stamp = (now.st_size, now.st_mtime_ns)
        self._synced = end.offset

    def _read_doubtful_end(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        """Read on from where a block failed its check: a write under way, a torn commit, or damage."""
        # Read anew, and at one go: a writer may have set a torn commit aside under the first reading.
        size = self.size()
        rest = self._bytes(after.offset, 1 << 30, size)
        end = max(framing.sound_commits(after, rest), default=after)
        if end is not after:
            self._make_safe(end)
            yield rest[: end.offset - after.offset], end
            rest = rest[end.offset - after.offset :]
        self._stamp = None  # what takes the place of `rest` may have its size and its time
        if not rest:
            return
        if not end.commit or not framing.is_torn(end, rest):
            place = framing.suspect_lines(rest, 1 + sum(block.count(b"\n") for block in self._blocks(end.offset)))
            raise DamagedLog(
                f"The log {self.where} is damaged at {place} (commit {end.commit + 1}, byte {end.offset}). "
                "The damage could hide a start, so nothing runs. `fourstate repair` saves every good record."
            )
        unfinished = not self._locked and (disk.is_locked(self.where) or self.size() != size)
        if not unfinished and self._torn != (end.offset, size):
            self._torn = (end.offset, size)
            self.notices.append(
                f"The last commit of {self.where} is torn ({len(rest):,} bytes). It was never acknowledged, so "
                f"no task began on it. It is set aside, in {_torn_name(end)} from the next write on."
            )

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
        while not self.is_in_place():
            self._find_again(head)
        if self._has_grown(head):
            size = self.size()
            if framing.check_block(head, self._bytes(head.offset, 4096, size)) not in (head, None):
                return None
            if next(self.read(head), None):
                return None
            disk.write_file(f"{self.folder}/{_torn_name(head)}", self._blocks(size, head.offset))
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
        self._wrote = True
        return after

    def _sync(self) -> None:
        try:
            self._host.sync(self._fd)
        except OSError as error:
            # Never again: a second sync can succeed with the data gone.
            self._failed = store_error(f"sync {self.where}", error)
            raise

    def replace(self, commits: Iterable[bytes], keep_as: disk.AnyPath) -> None:
        """Put a new log in this one's place, whole or not at all, once this one is safe at `keep_as`."""
        try:
            disk.write_file(keep_as, self._blocks(self.size()))
            disk.write_file(self.where, commits)
        except OSError as error:
            raise store_error(f"write to {self.folder}", error) from error

    def is_in_place(self) -> bool:
        try:
            return os.stat(self.where)[1:3] == self._identity
        except (FileNotFoundError, NotADirectoryError):
            return False

    def _follow(self, head: Position) -> None:
        """A runner does not wait for its next commit to put its log back: it may not live that long."""
        if self._locked:
            self._find_again(head)
        elif self._wrote:
            self._missed_at = self._missed_at or time.monotonic()
            if time.monotonic() - self._missed_at > _TIME_TO_DELETE or os.path.exists(self.where):
                with self.turn():
                    self._find_again(head)
        elif os.path.exists(self.where):
            self._find_again(head)

    def _find_again(self, head: Position) -> None:
        """The log's path no longer leads to our file. Put ours back, or take up one that continues it."""
        ours = os.fstat(self._fd)
        if not os.path.exists(self.where):
            if ours.st_nlink:
                new_place = disk.parent_of(disk.path_of(self._fd))
                raise StoreError(
                    f"The log {self.where} was moved while in use, so nothing more starts. "
                    f"It is now in {new_place}. Start the same run again from the new place."
                )
            if ours.st_mode & 0o777 == _SUPERSEDED:
                raise StoreError(
                    f"The log {self.where} was deleted while in use, and only another runner has all of it, "
                    "so nothing more starts here. Resume once that runner has put it back."
                )
            self._put_back(ours.st_size)
        other = FileLog(self._folder, self._host)
        try:
            if self._locked:
                other._lock()
            if not other._continues(self, head):
                raise self._displaced(keep=self._wrote and not ours.st_nlink)
            if self._locked and not ours.st_nlink:
                os.fchmod(self._fd, _SUPERSEDED)  # tells the others who hold it never to put it back
            disk.unlock(self._fd)  # closing would not do, if user code has forked
            disk.redirect(self._fd, to=other._fd)  # the number stays, for a reading that is under way
        finally:
            other.close()
        self._identity = other._identity
        self._read_only = other._read_only
        self._synced = 0
        self._stamp = None
        self._missed_at = 0.0

    def _continues(self, old: FileLog, head: Position) -> bool:
        """Whether this file holds every commit of `old`, which has been read as far as `head`."""
        end = max(framing.sound_commits(head, b"".join(old._blocks(old.size(), head.offset))), default=head)
        last = framing.trailer(end)
        return os.pread(self._fd, len(last), end.offset - len(last)) == last

    def _displaced(self, keep: bool) -> StoreError:
        message = f"The log {self.where} was replaced while in use, by one that lacks what this run has read."
        if not keep:
            return StoreError(f"{message} Nothing more starts. `fourstate status` shows what the new one holds.")
        if not disk.exists(kept := f"{self.folder}/{DISPLACED_NAME}"):
            disk.write_file(kept, self._blocks(self.size()))
        return StoreError(f"{message} Nothing more starts. {displaced_advice(kept)}")

    def _put_back(self, size: int) -> None:
        disk.make_folder(f"{self.folder}/live")
        ignore_in_git(disk.parent_of(self.folder))
        disk.write_file(self.where, self._blocks(size), replace=False)
        self.notices.append(
            f"{self.where} was deleted while in use, and has been put back. Large output that was stored beside "
            f"it is gone. To keep the store away from `git clean`, put it elsewhere with {option('store')}."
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
            self._wait_for_lock()
        self._locked = True

    def _wait_for_lock(self) -> None:
        """On a slow disk a busy writer is seldom without the lock. While the log grows, it is not suspended."""
        size = self.size()
        deadline = time.monotonic() + LOCK_PATIENCE
        nap = 0.0001
        while not disk.try_lock(self._fd):
            if time.monotonic() > deadline:
                if self.size() == size:
                    raise Busy(
                        f"{self._holder()} has kept {self.where} locked for {LOCK_PATIENCE:.0f} s. "
                        "It may be suspended: let it go on, or end it, then try again."
                    )
                size = self.size()
                deadline = time.monotonic() + LOCK_PATIENCE
            time.sleep(nap)
            nap = min(nap * 1.5, _LONGEST_NAP)

    def _unlock(self) -> None:
        self._locked = False
        disk.unlock(self._fd)

    def _holder(self) -> str:
        pid = disk.lock_holder(self._fd)
        return f"Process {pid}" if pid else "Another process"
