"""From a damaged log's fragments to records that fold. See the theory in __init__.py."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from fourstate.core.decisions import BY_REPAIR
from fourstate.core.ledger import Ledger
from fourstate.core.records import (
    FORMAT,
    Decision,
    Header,
    Hold,
    Joined,
    Left,
    Listed,
    Record,
    Renamed,
    Result,
    Rows,
    Start,
    Step,
    TaskRecord,
    decode,
    encode,
)
from fourstate.core.states import (
    CLEARED,
    INTERRUPTED,
    RUN,
    RUNNING,
    Cause,
    Verdict,
)
from fourstate.core.transitions import UNTOUCHED, IllegalMove
from fourstate.engine.repair.doubts import Doubts
from fourstate.stores.fragments import UNKNOWN, Fragment
from fourstate.system import host
from fourstate.version import __version__

_NOBODY = "unknown"


class Rebuilder:
    def __init__(self, now: float) -> None:
        self._now = now
        self._ledger = Ledger()
        self._commits: list[list[bytes | Record]] = []
        self._in_slot: dict[tuple[str, int], Start] = {}
        self._rowless: Rows | None = None
        self.doubts = Doubts(now)
        self.kept = 0  # records
        self.header_lost = False
        self.list_needs_check = False

    def take(self, fragment: Fragment) -> None:
        lines = [(line + b"\n", _parse(line)) for line in fragment.lines.split(b"\n") if line]
        self._commits.append([])
        if not self._ledger.uid and (fragment.lost or not isinstance(lines[0][1], Header)):
            self._replace_header(fragment)
        for line, record in lines:
            if fragment.lost:
                self._take_unchecked(line, record)
            elif record is None or not self._take_checked(line, record):
                self.doubts.lose(UNKNOWN, self._ledger)
        self.doubts.lose(fragment.lost, self._ledger)

    def _replace_header(self, fragment: Fragment) -> None:
        found = re.search(rb'"uid":"([0-9a-f]{32})"', fragment.lines[:200])
        self.header_lost = found is None
        uid = found[1].decode() if found else os.urandom(16).hex()
        self._add(Header(FORMAT, uid, self._now, __version__))
        self._commits.append([])

    def _take_unchecked(self, line: bytes, record: Record | None) -> None:
        if isinstance(record, Rows | Listed):  # the list's digest will tell whether they are right
            self.list_needs_check = True
            self._keep(line, record)
        elif isinstance(record, TaskRecord):
            self.doubts.note_unchecked(line, record)

    def _take_checked(self, line: bytes, record: Record) -> bool:
        if self.doubts.lost:
            self._prepare_for(record)
        follows = self._keep(line, record)
        if not follows:
            id = _task_of(record)
            if id is None or not self.doubts.lost_since(id):
                self.doubts.lose(UNKNOWN, self._ledger)  # no damage that we know of accounts for it
            if not self._keep_bridged(line, record):
                return False
        self.doubts.note_checked(record, follows=follows)
        return True

    def _prepare_for(self, record: Record) -> None:
        ledger = self._ledger
        if isinstance(record, Left) and record.runner not in ledger.runners:
            self.doubts.joining_lost = True
        elif isinstance(record, Renamed):
            for id in list(ledger.running):
                self._close(id, self._now)
            for id in record.ids:
                self._enlist(id)
        elif isinstance(record, Listed):
            self.list_needs_check = True
            if not record.extends:  # the ledger would forget them, and they could come back as new
                staying = set(ledger.rows_of(record))
                for id in [id for id, task in ledger.tasks.items() if task is UNTOUCHED and id not in staying]:
                    self._add(self.doubts.hold(id, UNTOUCHED, ledger))

    def _keep(self, line: bytes, record: Record) -> bool:
        if isinstance(record, Renamed) and not record.ids.keys() <= self._ledger.tasks.keys():
            return False
        try:
            self._ledger.fold([record])
        except IllegalMove:
            return False
        if isinstance(record, Start) and record.runner not in self._ledger.submissions:
            self.doubts.joining_lost |= self._introduce(record.runner, record.at)
            self._in_slot[record.runner, record.slot] = record
        elif isinstance(record, Listed | Renamed):
            self._rowless = None
        self._commits[-1].append(line)
        self.kept += 1
        return True

    def _keep_bridged(self, line: bytes, record: Record) -> bool:
        """Keep a record that does not follow from those that are left, by adding what must have led to it."""
        if (id := _task_of(record)) is None:
            return False
        self._enlist(id)
        if self._keep(line, record):
            return True
        with suppress(IllegalMove):
            if isinstance(record, Decision):
                self._close(id, record.at)
            elif isinstance(record, Start):
                self._clear(record)
            elif isinstance(record, Result) or (isinstance(record, Step) and record.state == RUNNING):
                step = record.step if isinstance(record, Result) else 1
                start = Start(id, RUNNING, record.attempt, record.at, _NOBODY, step=step)
                self._clear(start)
                self._add(start)
        return self._keep(line, record)

    def _add(self, record: Record) -> None:
        self._ledger.fold([record])
        self._commits[-1].append(record)

    def _introduce(self, runner: str, at: float) -> bool:
        """Stand in for a runner's lost record, so that its locks are looked at. True if that was needed."""
        if unknown := runner not in self._ledger.runners:
            boot = host.THIS_HOST.boot()
            self._add(Joined(runner=runner, at=at, host=_NOBODY, user=_NOBODY, pid=0, boot=boot, born=0.0, jobs=1))
        return unknown

    def _enlist(self, id: str) -> None:
        """Give a row, with no input, to a task whose own was lost."""
        if id in self._ledger.tasks:
            return
        if self._rowless is None:
            self._rowless = Rows(os.urandom(4).hex(), [])
            self._add(self._rowless)
            self._add(Listed(self._rowless.token, self._now, "", "", extends=True))
        self._rowless.ids.append(id)
        self._ledger.extend_list(id)
        self.list_needs_check = True

    def _close(self, id: str, at: float) -> None:
        if start := self._ledger.running.get(id):
            result = Result(id, INTERRUPTED, start.attempt, at, start.step)
            self._add(self.doubts.without_result(result, self._ledger))

    def _clear(self, start: Start) -> None:
        self._close(start.id, start.at)
        task = self._ledger.tasks[start.id]
        if task.next in CLEARED and task.attempts == start.attempt - 1:
            return
        is_next_step = task.attempts == start.attempt
        decision = Decision(
            id=start.id,
            state=INTERRUPTED,
            attempt=start.attempt if is_next_step else start.attempt - 1,
            at=start.at,
            verdict=Verdict.RERUN,
            by=BY_REPAIR,
            next=RUN,
            cause=Cause.BETWEEN_STEPS if is_next_step else Cause.DAMAGED_LOG,
            step=start.step,
            note="it went on, for a reason that the damage hides",
        )
        self._add(decision)

    def commits(self) -> Iterator[bytes]:
        """The rebuilt log. Attempts that a runner or an orphan could still be at work on are left open."""
        self._commits.append([])
        for id, start in list(self._ledger.running.items()):
            if start.runner in self._ledger.submissions:
                continue
            if start.runner not in self._ledger.runners or self._in_slot.get((start.runner, start.slot)) is not start:
                self._close(id, self._now)
        for commit in filter(None, self._commits):
            yield b"".join(part if isinstance(part, bytes) else encode([_completed(part)]) for part in commit)


def _parse(line: bytes) -> Record | None:
    try:
        (record,) = decode(line)
    except (ValueError, RecursionError):
        return None
    return record


def _task_of(record: Record) -> str | None:
    if isinstance(record, Hold):
        return record.task
    return record.id if isinstance(record, TaskRecord) else None


def _completed(record: Record) -> Record:
    if isinstance(record, Rows):
        return replace(record, inputs=msgspec.Raw(msgspec.json.encode([None] * len(record.ids))))
    return record
