"""File operations that survive a power cut, and are private to their owner.

Paths are plain text in all that every run loads, since importing pathlib would slow each start by 5 ms.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from fourstate.errors import StoreError
from fourstate.system.kernel import native

AnyPath = str | os.PathLike[str]
_owners: dict[str, tuple[int, int]] = {}  # a user and a group, by folder


def sync(fd: int) -> None:
    native.sync(fd)


def exists(path: AnyPath) -> bool:
    """Unlike `os.path.exists`, it raises where it may not look. A batch that is out of reach is not a new one."""
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def is_inside(path: AnyPath, folder: str) -> bool:
    """Or is the folder itself. It goes by their text alone."""
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def parent_of(path: AnyPath) -> str:
    return os.path.dirname(path) or os.curdir


def read_file(path: AnyPath) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def remove_file(path: AnyPath) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)


def sync_folder(folder: AnyPath) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(folder: AnyPath, *, durably: bool = True) -> None:
    if exists(folder) and os.path.isdir(folder):
        return
    make_folder(parent_of(folder), durably=durably)
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
        if owner := _owner_for(folder):
            with suppress(PermissionError):
                os.chown(folder, *owner, follow_symlinks=False)
    if durably:
        sync_folder(parent_of(folder))


def create(path: AnyPath, flags: int = os.O_RDWR) -> int:
    if _owners and (owner := _owner_for(path)):
        with suppress(FileExistsError):  # only a file that is new may be given away
            fd = os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o600)
            with suppress(PermissionError):
                os.fchown(fd, *owner)
            return fd
    return os.open(path, flags | os.O_CREAT, 0o600)


def keep_owner(folder: str) -> None:
    """Under sudo, give what is made in `folder` from now on to the folder's owner, who could not use it otherwise."""
    if os.geteuid() == 0 and (facts := os.stat(folder)).st_uid != 0:
        _owners[folder] = (facts.st_uid, facts.st_gid)


def _owner_for(path: AnyPath) -> tuple[int, int] | None:
    return next((owner for folder, owner in list(_owners.items()) if is_inside(path, folder)), None)


def path_of(fd: int) -> str:
    """Where an open file is now."""
    return native.path_of(fd)


def is_ours(path: str) -> bool:
    return os.stat(path).st_uid == os.geteuid()


def redirect(fd: int, to: int) -> None:
    """Have the number `fd` stand for the file that is open as `to`."""
    os.dup2(to, fd, inheritable=False)


def reserve(fd: int, size: int) -> None:
    """Fill an empty file with zeros, so that it can be written over even when the disk is full."""
    try:
        os.posix_fallocate(fd, 0, size)  # zeros that were written would go to the disk with the next flush
    except (AttributeError, OSError):  # macOS lacks it, and so do some filesystems
        write_all(fd, bytes(size))


def write_at(fd: int, data: bytes, offset: int) -> int:
    """Returns how many bytes were written, which on a full disk may be fewer."""
    return os.pwrite(fd, data, offset)


def write_all(fd: int, data: bytes) -> None:
    written = os.write(fd, data)
    while written < len(data):
        written += os.write(fd, memoryview(data)[written:])


def write_file(path: AnyPath, data: bytes | Iterable[bytes], *, replace: bool = True) -> None:
    """Durably put `data` at `path`, whole or not at all. Without `replace`, a file that is there stays."""
    folder = parent_of(path)
    make_folder(folder)
    draft = f"{folder}/.{os.urandom(6).hex()}.draft"
    fd = create(draft)
    try:
        for block in [data] if isinstance(data, bytes) else data:
            write_all(fd, block)
        sync(fd)
        if replace:
            os.rename(draft, path)
        else:
            with suppress(FileExistsError):
                os.link(draft, path)
            os.unlink(draft)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
    finally:
        os.close(fd)
    sync_folder(folder)


def try_lock(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: AnyPath) -> Iterator[None]:
    """Wait for the lock of a file or folder that exists, and hold it."""
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


def lock(fd: int) -> None:
    fcntl.flock(fd, fcntl.LOCK_EX)


def unlock(fd: int) -> None:
    """Free the lock for every process that shares this descriptor."""
    fcntl.flock(fd, fcntl.LOCK_UN)


def lock_holder(fd: int) -> int | None:
    """The pid of a process that has locked the same file, where that can be told."""
    return native.lock_holder(os.fstat(fd).st_ino)


def is_locked(path: AnyPath) -> bool | None:
    """Whether a process holds the file's lock; None if there is no such file.

    The probe's own lock is shared, so another probe never takes it for a holder.
    """
    try:
        fd = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError:
        raise
    except OSError as error:
        raise StoreError(f"Cannot open {path} to tell what is alive: {error.strerror}. Nothing more starts.") from error
    try:
        return not try_lock(fd, fcntl.LOCK_SH)
    finally:
        os.close(fd)


def state_home() -> str:
    base = os.environ.get("XDG_STATE_HOME", "")
    home = os.path.join(base if os.path.isabs(base) else os.path.expanduser("~/.local/state"), "fourstate")
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:
        _keep_for_sudo_user(home)
    return home


def _keep_for_sudo_user(folder: str) -> None:
    """On macOS sudo keeps HOME. A state folder that root made there would shut the user out of it for good."""
    top = folder
    while not exists(parent_of(top)):
        top = parent_of(top)
    facts = os.stat(parent_of(top))
    if str(facts.st_uid) == os.environ["SUDO_UID"]:
        _owners[top] = (facts.st_uid, facts.st_gid)
