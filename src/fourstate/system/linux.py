"""What Linux does in its own way. It reads /proc itself, since psutil is slow to import and to ask."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from types import SimpleNamespace

from fourstate.system.facts import TOKEN_VARIABLE, Mount, ProcessFacts

# Places in /proc/PID/stat, counted from the field after the program's name.
_STATE = 0
_PARENT = 1
_SESSION = 3
_THREADS = 17
_BORN = 19
_CAUGHT_SIGNALS = 31
_OUTERMOST_NAMESPACE = 0xEFFFFFFC  # the kernel's PROC_PID_INIT_INO


def uptime() -> float:
    """Now, on the clock that `born` uses. Setting the time does not move it."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


@cache
def boot_id() -> str:
    """Names the set of processes that we can see: the boot, then the pid namespace."""
    with suppress(OSError):
        return f"{_read('/proc/sys/kernel/random/boot_id').decode().strip()}/{os.stat('/proc/self/ns/pid').st_ino}"
    return ""


def sees_into_containers() -> bool:
    return boot_id().endswith(f"/{_OUTERMOST_NAMESPACE}")


def born(pid: int) -> float | None:
    """When a live process began. None if there is none, or only its zombie."""
    fields = _stat(pid)
    return _seconds(fields[_BORN]) if fields else None


def all_processes() -> Iterator[ProcessFacts]:
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        if fields := _stat(pid):
            yield ProcessFacts(
                pid=pid,
                born=_seconds(fields[_BORN]),
                parent=int(fields[_PARENT]),
                session=int(fields[_SESSION]),
                token=_token(pid),
            )


def _stat(pid: int) -> list[bytes] | None:
    try:
        fields = _stat_fields(pid)
    except OSError:
        return None
    # A process whose first thread has ended is shown as a zombie, though its other threads go on.
    if not fields or (fields[_STATE] in b"ZX" and fields[_THREADS] == b"1"):
        return None
    return fields


def catches(pid: int, signal: int) -> bool:
    """Whether the process, or its zombie, has a handler for it. True if that cannot be told."""
    with suppress(OSError, IndexError):
        return bool(int(_stat_fields(pid)[_CAUGHT_SIGNALS]) >> (signal - 1) & 1)
    return True


def pending(signals: tuple[int, ...]) -> list[int]:
    """Those that were sent to this process and that no thread has taken yet."""
    bits = {1 << (signal - 1): signal for signal in signals}
    with suppress(OSError, ValueError):
        sent, blocked = re.findall(rb"\n(?:ShdPnd|SigBlk):\s*(\w+)", _read("/proc/self/status"))
        if int(blocked, 16) in bits:  # the main thread may have just taken it: a C handler blocks its own signal
            time.sleep(0.01)
        return [signal for bit, signal in bits.items() if int(sent, 16) & bit]
    return []


def _stat_fields(pid: int) -> list[bytes]:
    return _read(f"/proc/{pid}/stat").rpartition(b") ")[2].split()


def _seconds(ticks: bytes) -> float:
    return int(ticks) / os.sysconf("SC_CLK_TCK")


def _token(pid: int) -> str | None:
    try:
        environment = b"\0" + _read(f"/proc/{pid}/environ")
    except OSError:
        return None
    token = environment.partition(f"\0{TOKEN_VARIABLE}=".encode())[2].partition(b"\0")[0]
    return os.fsdecode(token) or None


def files_open_to_write(pid: int) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(f"/proc/{pid}/fd"):
            link = f"/proc/{pid}/fd/{name}"
            with suppress(OSError):
                if os.lstat(link).st_mode & 0o200:  # the link's mode is that of the descriptor
                    yield os.readlink(link)


def input_has_ended(pid: int) -> bool:
    """Whether the process's stdin is a pipe to which nobody can write any more."""
    import select

    stdin = f"/proc/{pid}/fd/0"
    try:
        if not os.readlink(stdin).startswith("pipe:"):
            return False
        fd = os.open(stdin, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        poll = select.poll()
        poll.register(fd, select.POLLHUP)
        return bool(poll.poll(0))
    finally:
        os.close(fd)


def lock_holder(inode: int) -> int | None:
    with suppress(OSError):
        for fields in map(bytes.split, _read("/proc/locks").splitlines()):
            if fields[1] == b"FLOCK" and fields[5].endswith(b":%d" % inode):
                return int(fields[4])
    return None


def path_of(fd: int) -> str:
    return os.readlink(f"/proc/self/fd/{fd}")


def sync(fd: int) -> None:
    os.fdatasync(fd)


def sync_filesystem(fd: int) -> None:
    from _ctypes import get_errno

    if _syncfs()(fd):
        raise OSError(get_errno(), os.strerror(get_errno()))


@cache
def _syncfs() -> Callable[[int], int]:
    """This is `ctypes.CDLL(None, use_errno=True).syncfs`. Loading the rest of ctypes would slow each run by 1.5 ms."""
    from _ctypes import FUNCFLAG_CDECL, FUNCFLAG_USE_ERRNO, CFuncPtr, dlopen

    this_program = SimpleNamespace(_handle=dlopen(None))  # type: ignore[arg-type]
    function = type("CFunction", (CFuncPtr,), {"_flags_": FUNCFLAG_CDECL | FUNCFLAG_USE_ERRNO})
    syncfs: Callable[[int], int] = function(("syncfs", this_program))
    return syncfs


def mounts() -> list[Mount]:
    try:
        rows = [line.split() for line in _read("/proc/self/mounts").splitlines()]
    except OSError:
        return []
    return [
        Mount(
            point=_unescaped(point),
            kind=os.fsdecode(kind),
            device=_unescaped(device),
            is_writable=options.startswith(b"rw"),
        )
        for device, point, kind, options, *_ in rows
    ]


def _unescaped(field: bytes) -> str:
    if b"\\" in field:
        field = re.sub(rb"\\([0-3][0-7]{2})", lambda found: bytes([int(found[1], 8)]), field)
    return os.fsdecode(field)


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()
