"""A log and its ledger, kept in step: read, decide, append."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from threading import RLock
from typing import TYPE_CHECKING, TypeVar

from fourstate.core.ledger import Ledger
from fourstate.core.records import FORMAT, Record, Upgraded, decode, encode
from fourstate.core.transitions import IllegalMove
from fourstate.errors import DamagedLog, Unreachable
from fourstate.log import formats
from fourstate.stores.base import Log, Position
from fourstate.system.host import THIS_HOST, Host
from fourstate.system.shield import shielded
from fourstate.version import __version__

if TYPE_CHECKING:
    from fourstate.log.brief_failures import BriefFailures
    from fourstate.stores.file_log import FileLog

Records = TypeVar("Records", bound=Sequence[Record])
WORTH_CACHING = 4_000_000
"""Bytes of log that a reader must have folded before it saves the next one the trouble."""
_HEADER_BYTES = 256


class Journal:
    def __init__(self, log: Log, host: Host = THIS_HOST) -> None:
        self.log = log
        self.host = host
        self.ledger = Ledger()
        self.position = Position()
        self.brief = False  # set before reading, by one who needs only to sum the batch up
        self._brief_failures: BriefFailures | None = None
        self.lock = RLock()  # held while the ledger changes
        self._cached: int | None = None  # how many of the log's bytes the cache covers, once we have looked
        self._unsettled: tuple[Sequence[Record], bytes] | None = None
        self._late: list[Sequence[Record]] = []

    def __enter__(self) -> Journal:
        return self

    def __exit__(self, *_: object) -> None:
        self.log.close()

    @property
    def _file(self) -> FileLog | None:
        if self.log.server:
            return None
        from fourstate.stores.file_log import FileLog

        return self.log if isinstance(self.log, FileLog) else None

    def start_over(self, log: Log) -> None:
        """Forget what was read, and read `log` from now on. The ledger stays the same object."""
        with self.lock:
            self.log = log
            self.position = Position()
            self._cached = sys.maxsize
            self.ledger.become(Ledger())

    def return_to(self, ledger: Ledger, position: Position) -> None:
        """Stand where an earlier journal of this log stood, in order to `scan` what it had seen."""
        self.ledger = ledger
        self.position = position
        if file := self._file:
            file.note_safe(position)

    @shielded
    def catch_up(self) -> None:
        with self.lock:
            self._settle()
            if self._cached is not None:
                self._fold_on()
                return
            if self.brief:
                from fourstate.log.brief_failures import BriefFailures

                self._brief_failures = BriefFailures()
            self.position = self._restore_cache()
            self._cached = self.position.offset
            self._fold_on()
            self.save_cache()

    def _fold_on(self) -> None:
        for block, after in self._read(self.position):
            try:
                records = decode(block)
                self.ledger.fold(records)
            except (ValueError, RecursionError, IllegalMove) as why:
                formats.refuse_unknown_records(block, self.log.where)
                if not self.ledger.omitted:
                    raise self._impossible(why, after) from why
                return self.read_in_full()
            if self._brief_failures and b'"failed"' in block:  # far quicker than asking each record
                self._brief_failures.shorten(self.ledger, records)
            self.position = after
            if self.ledger.omitted and after.offset - (self._cached or 0) > WORTH_CACHING:
                return self.read_in_full()
        return None

    def read_in_full(self) -> None:
        """A brief ledger will not do: the log speaks of a task that it left out, or the cache needs renewing."""
        self.brief = False
        self._cached = None
        self.ledger.become(Ledger())
        self.catch_up()

    @property
    def _cache_path(self) -> str:
        return f"{self.log.folder}/cache"

    def _restore_cache(self) -> Position:
        if not os.path.exists(self._cache_path):
            return Position()
        from fourstate.log import cache

        return cache.restore(self.log, self._cache_path, self.ledger, self.brief)

    def save_cache(self) -> None:
        """Spare later readers the fold, if it is long. The ledger must hold nothing that the log does not."""
        if self._brief_failures and self._brief_failures.has_dropped_any:
            return
        with self.lock:
            if self._cached is not None and self.position.offset - self._cached > WORTH_CACHING:
                with suppress(OSError):
                    from fourstate.log import cache

                    cache.save(self.log, self._cache_path, self.ledger, self.position)
                self._cached = self.position.offset

    def _read(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        try:
            for block, end in self.log.read(after):
                if not after.commit:
                    formats.refuse_newer_format(block[:_HEADER_BYTES], self.log.where)
                yield block, end
                after = end
        except DamagedLog:
            if file := self._file:
                formats.refuse_newer_format(file.unchecked(), self.log.where)
            raise

    def _impossible(self, why: Exception, end: Position) -> DamagedLog:
        return DamagedLog(
            f"The log {self.log.where} is damaged: by commit {end.commit} it holds a record that cannot be right "
            f"({why}). Nothing runs. `fourstate repair` saves every good record."
        )

    @shielded
    def commit(self, decide: Callable[[], Records]) -> Records:
        """Durably append what `decide` returns, deciding again whenever another writer gets there first.

        After `Unreachable`, the next call finds out whether the records arrived; `landed` then tells.
        """
        with self.lock:
            if self._unsettled:
                self._settle()
            records = decide()
            while records and not self._append(records):
                self.catch_up()
                with self.log.turn():
                    self.catch_up()
                    records = decide()
                    if not records or self._append(records):
                        break
            return records

    @shielded
    def landed(self, records: Sequence[Record]) -> bool:
        """Whether `records`, whose commit raised `Unreachable`, are in the log after all."""
        with self.lock:
            self._settle()
            others = [late for late in self._late if late is not records]
            found = len(others) < len(self._late)
            self._late = others
            return found

    def _append(self, records: Sequence[Record]) -> bool:
        if self.ledger.format < FORMAT and not self._write([Upgraded(FORMAT, __version__)]):
            return False
        return self._write(records)

    def _write(self, records: Sequence[Record]) -> bool:
        lines = encode(records)
        if self.log.server and b'"file":' in lines:  # far quicker than asking each record
            from fourstate.log import payloads

            payloads.upload(self.log, records)
        try:
            return self._send(records, lines)
        except Unreachable:
            self._unsettled = (records, lines)
            raise

    def _send(self, records: Sequence[Record], lines: bytes) -> bool:
        after = self.log.append(self.position, lines)
        if after is not None:
            self.position = after
            self.ledger.fold(records)
        return after is not None

    def _settle(self) -> None:
        if self._unsettled:
            if self._send(*self._unsettled):
                self._late.append(self._unsettled[0])
            self._unsettled = None

    def scan(self, *needles: bytes, to_end: bool = False, after: Position | None = None) -> Iterator[Record]:
        """The records that the ledger has seen, read anew. With `needles`, those whose lines hold one."""
        pattern = re.compile(b"|".join(map(re.escape, needles)))
        end = sys.maxsize if to_end else self.position.offset
        begin = after or Position()
        if end <= begin.offset:
            return
        for block, after in self._read(begin):
            if after.offset > end:
                block = block[: len(block) - (after.offset - end)]
            try:
                yield from decode(b"".join(_lines_with(pattern, block)) if needles else block)
            except ValueError as why:
                formats.refuse_unknown_records(block, self.log.where)
                raise self._impossible(why, after) from why
            if after.offset >= end:
                return


def _lines_with(pattern: re.Pattern[bytes], block: bytes) -> Iterator[bytes]:
    end = 0
    while found := pattern.search(block, end):
        start = block.rfind(b"\n", 0, found.start()) + 1
        end = block.index(b"\n", found.start()) + 1
        yield block[start:end]
