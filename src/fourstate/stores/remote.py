"""What stores on a server share. The server keeps framed commits by offset; the checking is done here.

Writers that lose a race queue for the next append. A place in the queue lapses unless it is renewed, so a
writer that is suspended or cut off delays the others for a moment only.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol, TypeVar
from zlib import crc32

from msgspec import Struct

from fourstate.errors import DamagedLog, StoreError, Unreachable
from fourstate.stores import framing
from fourstate.stores.addresses import Url
from fourstate.stores.base import Position
from fourstate.stores.link import Link
from fourstate.system import disk
from fourstate.system.host import THIS_HOST

COMMITTED = -1
GONE = -2
BROKEN = -3
_PAGE = 1 << 20
_LEAST_HOLD = 0.1
_MOST_HOLD = 8.0
_NAP_A_PLACE = 0.001
_LONGEST_NAP = 0.03

Answer = TypeVar("Answer")


class Key(Struct, frozen=True):
    token: str  # random, so that no later batch of the same name is taken for this one
    name: str


class Page(Struct, frozen=True):
    size: int  # of the whole log
    crc: int  # of the commit that ends where the page begins; -1 if none does
    data: bytes


class Session(Protocol):
    """One connection. Each call is atomic and safe to repeat, and what it writes is durable when it returns."""

    warning: str

    def batches(self) -> dict[str, float]: ...

    def find(self, name: str) -> str | None:
        """The batch's token."""

    def create(self, key: Key, data: bytes, after: Position) -> None: ...

    def rename(self, key: Key, new_name: str) -> bool:
        """False if another batch has that name."""

    def delete(self, key: Key) -> None: ...

    def fetch(self, key: Key, offset: int, most: int) -> Page | None:
        """The commits that begin in the `most` bytes from `offset`. None if the batch is gone."""

    def append(self, key: Key, head: Position, data: bytes, after: Position, writer: str, hold: float) -> int:
        """COMMITTED, now or before; GONE; BROKEN if the log does not lead through `head`; or, having queued
        the writer for `hold` seconds: twice the number of writers ahead of it, plus one if the log has grown.
        """

    def queue(self, key: Key, writer: str, hold: float) -> int:
        """Keep the writer's place for `hold` seconds, or give it up for 0. Returns how many are ahead."""

    def renew(self, key: Key, runner: str, seconds: float) -> None: ...

    def present(self, key: Key) -> set[str]: ...

    def put(self, key: Key, name: str, data: bytes) -> None: ...

    def get(self, key: Key, name: str) -> bytes | None: ...

    def close(self) -> None: ...


class RemoteStore:
    host = THIS_HOST

    def __init__(self, url: Url, connect: Callable[[Url, float], Session]) -> None:
        self.where = url.public
        self._link = Link(self.where, lambda timeout: connect(url, timeout))

    def reach_ahead(self) -> None:
        self._link.dial_ahead()

    def others_can_write(self, name: str) -> bool:
        return True

    def batches(self) -> dict[str, float]:
        return self._link.call(lambda session: session.batches())

    def open(self, name: str) -> RemoteLog | None:
        key = self._find(name)
        warning = self._link.call(lambda session: session.warning)
        return RemoteLog(self._link, key, self.where, [warning] if warning else []) if key else None

    def create(self, name: str, header: bytes) -> None:
        key = Key(os.urandom(16).hex(), name)
        self._link.call(lambda session: session.create(key, *framing.frame(Position(), header)))

    def rename(self, name: str, new_name: str) -> None:
        key = self._find(name)
        if key is None or not self._link.call(lambda session: session.rename(key, new_name)):
            raise StoreError(
                f"Cannot rename the batch {name!r} in {self.where}: it is gone, or {new_name!r} is taken. "
                "`fourstate batches` shows what is there."
            )

    def delete(self, name: str) -> None:
        import shutil

        if key := self._find(name):
            self._link.call(lambda session: session.delete(key))
            shutil.rmtree(_local_folder(key), ignore_errors=True)

    def close(self) -> None:
        self._link.give_up_dialling()
        self._link.close()

    def _find(self, name: str) -> Key | None:
        token = self._link.call(lambda session: session.find(name))
        if token is not None and not re.fullmatch("[0-9a-f]{32}", token):  # it names a folder on this host
            raise StoreError(f"The entry for the batch {name!r} in {self.where} was altered. Restore it from a backup.")
        return None if token is None else Key(token, name)


def _local_folder(key: Key) -> str:
    return f"{disk.state_home()}/batches/{key.token}"


class RemoteLog:
    def __init__(self, link: Link[Session], key: Key, store: str, notices: list[str]) -> None:
        self.name = key.name
        self.folder = _local_folder(key)
        self.notices = notices
        self.where = f"{key.name!r} in {store}"
        self.server = self
        self._link = link
        self._key = key
        self._writer = os.urandom(8).hex()
        self._ahead: int | None = None  # None unless we are in the queue
        self._lost_race = False
        self._hold = _LEAST_HOLD  # seconds for which the server keeps our place in the queue
        self._turn_began = 0.0
        self._uploaded: dict[str, int] = {}
        self._lease = 0.0
        self._out_of_reach_at = 0.0
        self._last_sent: Position | None = None  # the end of the last append that was sent
        self._present: set[str] = set()

    def close(self) -> None:
        self._leave_queue()

    def _call(self, ask: Callable[[Session], Answer]) -> Answer:
        try:
            return self._link.call(ask)
        except Unreachable:
            self._out_of_reach_at = time.monotonic()
            self._ahead = None
            raise

    def read(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        page = self._fetch(after)
        size = page.size  # what comes later is for the next read, or a busy writer could keep us here
        while after.offset < size:
            end = framing.check_block(after, page.data)
            if end is None or not page.data or end.offset != after.offset + len(page.data):
                end = max(framing.sound_commits(after, page.data), default=after)
                if end is not after:
                    yield page.data[: end.offset - after.offset], end
                raise DamagedLog(
                    f"The log {self.where} is damaged: commit {end.commit + 1} was altered or removed on the server. "
                    "The damage could hide a start, so nothing runs. Restore the server's data from a backup."
                )
            yield page.data, end
            after = end
            if after.offset < size:
                page = self._fetch(after)

    def _fetch(self, after: Position) -> Page:
        page = self._call(lambda session: session.fetch(self._key, after.offset, _PAGE))
        if page is None:
            raise self._refusal(GONE)
        if after.commit and (page.crc != after.crc or page.size < after.offset):
            raise self._refusal(BROKEN)
        return page

    def _refusal(self, verdict: int) -> StoreError:
        fate = "vanished" if verdict == GONE else "went backwards"
        cause = "it was deleted or renamed" if verdict == GONE else "it was replaced"
        return StoreError(
            f"The log {self.where} {fate} while in use: {cause}, or the server lost data. Nothing more starts. "
            "Tasks may have acted that the server no longer knows of, so check before you run them again."
        )

    def append(self, head: Position, lines: bytes) -> Position | None:
        data, after = framing.frame(head, lines)
        if self._turn_began:  # a writer that needs long to decide, or to be heard, keeps its next turn for longer
            self._hold = min(max(_LEAST_HOLD, 3 * (time.monotonic() - self._turn_began)), _MOST_HOLD)
        is_repeat = self._last_sent == after
        self._last_sent = after
        nap = _NAP_A_PLACE
        while True:
            verdict = self._call(lambda session: session.append(self._key, head, data, after, self._writer, self._hold))
            if verdict == COMMITTED:
                if is_repeat:
                    self._confirm()
                self._ahead = None
                self._hold = _LEAST_HOLD
                self._uploaded.clear()
                return after
            if verdict < 0:
                raise self._refusal(verdict)
            self._ahead, grown = divmod(verdict, 2)
            # Only growth is a "no": until then, an earlier copy of this append could still arrive.
            if grown:
                self._lost_race = True
                return None
            time.sleep(nap)
            nap = min(nap * 2, _LONGEST_NAP)

    def _confirm(self) -> None:
        """A commit whose wait for a standby was cancelled is there, but is safe only once a later write is."""
        self._call(lambda session: session.put(self._key, "confirmed", self._writer.encode()))

    @contextmanager
    def turn(self) -> Iterator[None]:
        while self._ahead != 0:
            time.sleep(min((self._ahead or 0) * _NAP_A_PLACE, _LONGEST_NAP))
            self._ahead = self._call(lambda session: session.queue(self._key, self._writer, self._hold))
        self._lost_race = False
        self._turn_began = time.monotonic()
        try:
            yield
        finally:
            self._turn_began = 0.0
            if not self._lost_race:  # else it comes again, and keeps its place
                self._leave_queue()

    def _leave_queue(self) -> None:
        if self._ahead is not None:
            self._ahead = None
            with suppress(StoreError):
                self._call(lambda session: session.queue(self._key, self._writer, 0))

    def renew(self, runner: str, seconds: float) -> None:
        self._lease = seconds
        self._call(lambda session: session.renew(self._key, runner, seconds))

    def present(self) -> set[str]:
        found = self._call(lambda session: session.present(self._key))
        # After an outage of the server every lease has run out. The others get one lease's time to renew.
        recovering = self._out_of_reach_at and time.monotonic() - self._out_of_reach_at < self._lease
        self._present = found | self._present if recovering else found
        return self._present

    def put(self, name: str, data: bytes) -> None:
        if self._uploaded.get(name) != (crc := crc32(data)):  # not again after each lost race
            self._call(lambda session: session.put(self._key, name, data))
            self._uploaded[name] = crc

    def get(self, name: str) -> bytes | None:
        return self._call(lambda session: session.get(self._key, name))
