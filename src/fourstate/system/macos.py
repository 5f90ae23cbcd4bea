"""What macOS does in its own way. It has the same names as linux.py, which says what each means."""

from __future__ import annotations

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from fourstate.system.facts import TOKEN_VARIABLE, Mount, ProcessFacts

_F_GETPATH = 50
_F_FULLFSYNC = 51
_LONGEST_PATH = 1024
_SYNC_VOLUME_FULLSYNC = 1
_SYNC_VOLUME_WAIT = 2
_NOT_SUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.EINVAL, errno.ENOTTY)


def uptime() -> float:
    return time.time()  # a process's birth is kept by the wall clock


@cache
def boot_id() -> str:
    import subprocess

    asked = subprocess.run(["/usr/sbin/sysctl", "-n", "kern.bootsessionuuid"], capture_output=True, text=True)
    return asked.stdout.strip()


def sees_into_containers() -> bool:
    return False


def born(pid: int) -> float | None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.create_time()
    return None


def catches(pid: int, signal: int) -> bool:
    return True  # it cannot be told


def pending(signals: tuple[int, ...]) -> list[int]:
    return []  # it cannot be told


def all_processes() -> Iterator[ProcessFacts]:
    import psutil

    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if (began := born(pid)) is not None:
                parent = psutil.Process(pid).ppid()
                yield ProcessFacts(pid=pid, born=began, parent=parent, session=os.getsid(pid), token=_token(pid))


def _token(pid: int) -> str | None:
    """The environment of Apple's own programs cannot be read, and psutil 7.2 may raise SystemError for it."""
    import psutil

    with suppress(psutil.Error, OSError, SystemError):
        return psutil.Process(pid).environ().get(TOKEN_VARIABLE)
    return None


def files_open_to_write(pid: int) -> Iterator[str]:
    """Those that are only being read too, since the mode is not told here."""
    import psutil

    with suppress(psutil.Error, OSError, SystemError):
        yield from (file.path for file in psutil.Process(pid).open_files())


def input_has_ended(pid: int) -> bool:
    return False  # it cannot be told


def lock_holder(inode: int) -> int | None:
    return None


def path_of(fd: int) -> str:
    return os.fsdecode(fcntl.fcntl(fd, _F_GETPATH, bytes(_LONGEST_PATH)).partition(b"\0")[0])


def sync(fd: int) -> None:
    """A plain fsync stops at the drive's cache. It is all that some volumes offer, such as those over SMB."""
    try:
        fcntl.fcntl(fd, _F_FULLFSYNC)
    except OSError as error:
        if error.errno not in _NOT_SUPPORTED:
            raise  # a sync that failed is never tried again
        os.fsync(fd)


def sync_filesystem(fd: int) -> None:
    """`sync()` will not do, since it may return before the data is written."""
    import ctypes

    if number := ctypes.CDLL(None).fsync_volume_np(fd, _SYNC_VOLUME_FULLSYNC | _SYNC_VOLUME_WAIT):
        raise OSError(number, os.strerror(number))


def mounts() -> list[Mount]:
    import psutil

    return [
        Mount(point=one.mountpoint, kind=one.fstype, device=one.device, is_writable="ro" not in one.opts.split(","))
        for one in psutil.disk_partitions(all=True)
    ]
