"""A damaged log, rebuilt in memory. Those who only read stop there; `repair` writes it down."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress

from msgspec import Struct

from fourstate.core.records import ListState, Record, Repaired, Result
from fourstate.core.states import PRESUMED
from fourstate.core.tasklist.identity import TaskList
from fourstate.engine.liveness import Liveness, slots
from fourstate.engine.liveness.recovery import Recovery
from fourstate.engine.repair.rebuilding import Rebuilder
from fourstate.errors import DamagedLog
from fourstate.log import formats, history
from fourstate.log.journal import Journal
from fourstate.stores import fragments, framing
from fourstate.stores.base import Log, Position
from fourstate.stores.file_log import FileLog
from fourstate.stores.fragments import UNKNOWN, Fragment
from fourstate.system.host import user_name


class LogInMemory:
    """Stands in for a damaged log. Once `damage` is set it takes no more commits, since they would not last."""

    def __init__(self, original: Log) -> None:
        self.original = original
        self.name = original.name
        self.where = original.where
        self.folder = original.folder
        self.server = original.server
        self.notices: list[str] = []
        self.damage: DamagedLog | None = None
        self.commits: list[bytes] = []
        self._ends: list[Position] = []

    def read(self, after: Position) -> Iterator[tuple[bytes, Position]]:
        for at in range(bisect_right(self._ends, after), len(self.commits), 256):
            yield b"".join(self.commits[at : at + 256]), self._ends[at : at + 256][-1]

    def append(self, head: Position, lines: bytes) -> Position:
        if self.damage:
            raise self.damage
        commit, end = framing.frame(head, lines)
        self.commits.append(commit)
        self._ends.append(end)
        return end

    def turn(self) -> AbstractContextManager[object]:
        return nullcontext()

    def close(self) -> None:
        self.original.close()


class Rebuilt(Struct):
    log: LogInMemory
    liveness: Liveness
    kept: int  # records
    list_state: ListState
    header_lost: bool


def rebuild(journal: Journal, damage: DamagedLog, original_name: str = "") -> Rebuilt:
    """Turn `journal` to a rebuilt copy of its log. With a name for the original, the copy is meant to last."""
    original = journal.log.original if isinstance(journal.log, LogInMemory) else journal.log
    rebuilder = Rebuilder(journal.host.now())
    log = LogInMemory(original)
    for fragment in _fragments(original):
        if not fragment.lost:
            formats.refuse_unknown_records(fragment.lines, original.where)
        rebuilder.take(fragment)
    head = Position()
    for lines in rebuilder.commits():
        head = log.append(head, lines)
    journal.start_over(log)
    journal.catch_up()
    ledger = journal.ledger
    recovery = Recovery(journal)
    liveness = recovery.look(to_record=bool(original_name))

    def doubted(record: Record) -> Record:
        if isinstance(record, Result) and record.cause in PRESUMED and rebuilder.doubts.lost_since(record.id):
            return rebuilder.doubts.without_result(record, ledger)
        return record

    journal.commit(lambda: list(map(doubted, recovery.records(liveness))))
    journal.commit(lambda: rebuilder.doubts.holds(ledger))
    found = Rebuilt(log, liveness, rebuilder.kept, _state_of_list(journal, rebuilder), rebuilder.header_lost)
    journal.commit(lambda: [Repaired(journal.host.now(), user_name(), original_name, found.list_state)])
    log.damage = damage
    return found


def _fragments(log: Log) -> Iterator[Fragment]:
    if not isinstance(log, FileLog):  # a server's log is read only as far as its damage
        with suppress(DamagedLog):
            yield from (Fragment(block, 0, end.commit) for block, end in log.read(Position()))
        yield Fragment(b"", UNKNOWN, 0)
        return
    marks = slots.marks(log).values()
    reached = 0
    for fragment in fragments.split(log.unchecked()):
        reached = fragment.reaches
        yield fragment
    if any(mark and mark.commit > reached for mark in marks):
        yield Fragment(b"", UNKNOWN, reached)


def _state_of_list(journal: Journal, rebuilder: Rebuilder) -> ListState:
    ledger = journal.ledger
    if ledger.listed is None or not ledger.listed.rule or ledger.plan is None or rebuilder.doubts.joining_lost:
        return "lost"
    if rebuilder.list_needs_check:
        ids = [id for id in ledger.tasks if id not in ledger.removed]
        inputs = {}
        with suppress(ValueError, LookupError, TypeError):  # rows that were taken unchecked
            inputs = history.inputs(journal)
        if TaskList(ids, [inputs.get(id) for id in ids], "").digest() != ledger.listed.digest:
            return "lost"
    return "doubtful" if rebuilder.doubts.could_hide_a_run else "whole"
