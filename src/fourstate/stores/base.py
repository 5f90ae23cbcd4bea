"""What a store is. It knows bytes, positions and who is alive; never task states."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Protocol

from msgspec import Struct

from fourstate.errors import StoreError
from fourstate.system.host import Host

_REMEDIES = {
    errno.EFBIG: "Raise the limit on a file's size (`ulimit -f`), then run it again.",
    errno.EPERM: "Mend its permissions, or choose another store.",
    errno.ENOSPC: "Free some space, then run it again.",
    errno.EDQUOT: "Free some space, then run it again.",
    errno.EACCES: "Mend its permissions, or choose another store.",
    errno.EROFS: "Make it writable, or choose another store.",
    errno.EMFILE: "Run fewer jobs, or raise the limit with `ulimit -n`.",
}


def store_error(doing: str, error: OSError) -> StoreError:
    remedy = _REMEDIES.get(error.errno or 0, "Check the disk and the path, then run it again.")
    return StoreError(f"Cannot {doing}: {error.strerror or error}. Nothing more starts. {remedy}")


class Position(Struct, frozen=True, order=True, array_like=True):
    """A point just after a commit."""

    commit: int = 0
    offset: int = 0
    crc: int = 0


class Server(Protocol):
    """What a log on a server adds, because its runners share neither a kernel nor a disk.

    These are called from several threads, and raise `Unreachable` like everything else.
    """

    def renew(self, runner: str, seconds: float) -> None:
        """Hold `runner`'s lease until `seconds` from now, on the server's clock."""

    def present(self) -> set[str]:
        """The runners whose leases have not run out."""

    def put(self, name: str, data: bytes) -> None: ...

    def get(self, name: str) -> bytes | None: ...


class Log(Protocol):
    """One batch's log. Commits are whole JSON lines, and are kept whole or not at all."""

    @property
    def name(self) -> str: ...

    @property
    def where(self) -> str:
        """Its address, for people. Never with a password."""

    @property
    def folder(self) -> str:
        """Where this host keeps the batch's locks and large output."""

    @property
    def server(self) -> Server | None: ...

    @property
    def notices(self) -> list[str]:
        """What a person should hear about, such as a torn commit. The reader empties it."""

    def read(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        """Blocks of whole, durable, checked commits, each with the position after it.

        Raises `DamagedLog`, or `StoreError` if the log no longer leads through `after`.
        """

    def append(self, head: Position, lines: bytes) -> Position | None:
        """Durably commit `lines` if the log still ends at `head`. None means that it has grown.

        After `Unreachable`, the same call again settles the matter: if the commit after `head`
        is these very lines, it reports success. Lines that claim anything name their runner.
        """

    def turn(self) -> AbstractContextManager[object]:
        """Keep other writers waiting, if the store can, so that one that lost a race wins the next."""

    def close(self) -> None: ...


class Store(Protocol):
    host: Host  # the machine from which it is used

    @property
    def where(self) -> str:
        """An absolute path, or a URL without its password."""

    def reach_ahead(self) -> None:
        """Begin to connect, without waiting."""

    def others_can_write(self, name: str) -> bool:
        """Whether somebody else could have chosen the commands that the batch stores."""

    def batches(self) -> dict[str, float]:
        """Each batch's name, with the time of its last commit."""

    def open(self, name: str) -> Log | None:
        """None if there is no such batch."""

    def create(self, name: str, header: bytes) -> None:
        """Make the batch with `header` as its first commit, unless it is there already."""

    def rename(self, name: str, new_name: str) -> None: ...

    def delete(self, name: str) -> None: ...

    def close(self) -> None: ...
