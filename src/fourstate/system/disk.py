"""File operations that survive a power cut, and are private to their owner."""

import fcntl
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fourstate.errors import StoreError
from fourstate.system.kernel import native

_owners: dict[Path, tuple[int, int]] = {}  # a user and a group, by folder


def sync(fd: int) -> None:
    native.sync(fd)


def sync_folder(folder: Path) -> None:
    fd = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def make_folder(folder: Path) -> None:
    if folder.is_dir():
        return
    make_folder(folder.parent)
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
        if owner := _owner_for(folder):
            with suppress(PermissionError):
                os.chown(folder, *owner, follow_symlinks=False)
    sync_folder(folder.parent)


def create(path: str | Path, flags: int = os.O_RDWR) -> int:
    if _owners and (owner := _owner_for(path)):
        with suppress(FileExistsError):  # only a file that is new may be given away
            fd = os.open(path, flags | os.O_CREAT | os.O_EXCL, 0o600)
            with suppress(PermissionError):
                os.fchown(fd, *owner)
            return fd
    return os.open(path, flags | os.O_CREAT, 0o600)


def keep_owner(folder: Path) -> None:
    """Under sudo, give what is made in `folder` from now on to the folder's owner, who could not use it otherwise."""
    if os.geteuid() == 0 and (facts := folder.stat()).st_uid != 0:
        _owners[folder] = (facts.st_uid, facts.st_gid)


def _owner_for(path: str | Path) -> tuple[int, int] | None:
    return next((owner for folder, owner in list(_owners.items()) if Path(path).is_relative_to(folder)), None)


def path_of(fd: int) -> Path:
    """Where an open file is now."""
    return Path(native.path_of(fd))


def is_ours(path: Path) -> bool:
    return path.stat().st_uid == os.geteuid()


def redirect(fd: int, to: int) -> None:
    """Have the number `fd` stand for the file that is open as `to`."""
    os.dup2(to, fd, inheritable=False)


def write_at(fd: int, data: bytes, offset: int) -> int:
    """Returns how many bytes were written, which on a full disk may be fewer."""
    return os.pwrite(fd, data, offset)


def write_all(fd: int, data: bytes) -> None:
    written = os.write(fd, data)
    while written < len(data):
        written += os.write(fd, memoryview(data)[written:])


def write_file(path: Path, data: bytes | Iterable[bytes], *, replace: bool = True) -> None:
    """Durably put `data` at `path`, whole or not at all. Without `replace`, a file that is there stays."""
    make_folder(path.parent)
    draft = path.with_name(f".{os.urandom(6).hex()}.draft")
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
    sync_folder(path.parent)


def try_lock(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: str | Path) -> Iterator[None]:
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


def is_locked(path: str | Path) -> bool | None:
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


def state_home() -> Path:
    base = os.environ.get("XDG_STATE_HOME", "")
    home = (Path(base) if os.path.isabs(base) else Path.home() / ".local" / "state") / "fourstate"
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:
        _keep_for_sudo_user(home)
    return home


def _keep_for_sudo_user(folder: Path) -> None:
    """On macOS sudo keeps HOME. A state folder that root made there would shut the user out of it for good."""
    top = folder
    while not top.parent.exists():
        top = top.parent
    facts = top.parent.stat()
    if str(facts.st_uid) == os.environ["SUDO_UID"]:
        _owners[top] = (facts.st_uid, facts.st_gid)
