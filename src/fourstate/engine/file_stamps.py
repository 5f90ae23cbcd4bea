"""Short texts that tell one state of a file, or of a folder, from another."""

from __future__ import annotations

import os
import re
import stat
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from zlib import crc32

from msgspec import Struct

from fourstate.core.raw_bytes import to_os

GONE = "-"
_LONGEST_PATH = 4096
_SMALL = 256_000  # bytes. A larger file is known by its size and time, since reading it would delay the next start
_MOST_ENTRIES = 1000  # of a folder, for the same reason
_CLOCK_SLACK = 2.0  # a filesystem's clock is coarser than ours
_CLOCK_TICK = 0.02  # the most that it lags, if it keeps fractions of a second


class File(Struct, frozen=True):
    """A regular file or a folder, as it was when it was looked at."""

    path: str
    size: int
    mark_of_time: int  # a file's time of change, or a checksum of a folder's names, sizes and times
    inode: int
    touched_ns: int  # when anything about it, or about a file in the folder, last changed
    edited: float  # likewise, less the making of a link
    is_folder: bool = False

    @property
    def size_and_time(self) -> str:
        return f"{self.size}@{self.mark_of_time}"

    @property
    def version(self) -> str:
        """Files that were unpacked or made together can have the same size and time."""
        return f"{self.size_and_time}#{self.inode}="

    def may_have_changed_since(self, moment: float) -> bool:
        lag = _CLOCK_TICK if self.touched_ns % 10**7 else _CLOCK_SLACK
        return self.touched_ns / 1e9 >= moment - lag

    def stamp(self) -> str:
        if self.size <= _SMALL and not self.is_folder:
            with suppress(OSError), open(self.path, "rb", buffering=0) as file:
                return f"{self.version}{crc32(file.read()):08x}"
        return f"{self.version}{self.touched_ns:x}" if self.is_folder else self.size_and_time

    def differs(self, stamp: str, stamped_at: float) -> bool:
        if self.is_folder:  # one that has only lost files is no news, or a clean-up would have its archive emptied
            is_the_same_folder = f"#{self.inode}=" in stamp
            has_only_lost = is_the_same_folder and self.touched_ns <= int(stamp.rpartition("=")[2], 16)
            return not has_only_lost and not stamp.startswith(f"{self.size_and_time}#")
        if self.touched_ns / 1e9 < stamped_at - _CLOCK_SLACK and stamp.startswith(self.version):
            return False  # so that untouched files need not be read
        return _content(self.stamp()) != _content(stamp)


def look_at(folder: str, path: str, *, takes_a_folder: Callable[[], bool] = bool) -> File | None:
    if not 0 < len(path) <= _LONGEST_PATH:
        return None
    path = os.path.join(folder, to_os(path))
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    if stat.S_ISREG(status.st_mode):
        edited = status.st_ctime if status.st_nlink == 1 else status.st_mtime
        return File(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns, edited)
    return _folder(path, status) if stat.S_ISDIR(status.st_mode) and takes_a_folder() else None


def _folder(path: str, status: os.stat_result) -> File:
    size = checksum = touched = 0
    for name, entry in islice(_entries(path, ""), _MOST_ENTRIES):
        if not stat.S_ISDIR(entry.st_mode):
            touched = max(touched, entry.st_ctime_ns)
            size += entry.st_size
            checksum = crc32(os.fsencode(f"{name} {entry.st_size} {entry.st_mtime_ns}\0"), checksum)
    return File(path, size, checksum, status.st_ino, touched, touched / 1e9, is_folder=True)


def _entries(path: str, prefix: str) -> Iterator[tuple[str, os.stat_result]]:
    """Hidden ones and caches are left out, since merely using a folder changes those."""
    with suppress(OSError):
        for name in sorted(os.listdir(path)):
            if not name.startswith(".") and name != "__pycache__":
                status = os.lstat(os.path.join(path, name))
                yield prefix + name, status
                if stat.S_ISDIR(status.st_mode):
                    yield from _entries(os.path.join(path, name), f"{prefix}{name}/")


def matching(pattern: str) -> list[str]:
    """The paths that match a pattern with `*` in its last part. One listing serves many tasks, unlike with `glob`."""
    folder, name = os.path.split(to_os(pattern))
    prefix = name.partition("*")[0]
    try:
        names = _names_in(os.path.abspath(folder), os.stat(folder or ".").st_ctime_ns) if name else []
    except (OSError, ValueError):
        return []
    alike = names[bisect_left(names, prefix) : bisect_left(names, prefix + chr(sys.maxunicode))]
    matches = [one for one in alike[:_MOST_ENTRIES] if fnmatchcase(one[len(prefix) :], name[len(prefix) :])]
    return [os.path.join(folder, one) for one in matches if one.isprintable()]


@lru_cache(maxsize=4)
def _names_in(folder: str, as_of: int) -> list[str]:
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))


def _content(stamp: str) -> str:
    """A small file's time and place say nothing of its content."""
    return re.sub("@.*=", "=", stamp)
