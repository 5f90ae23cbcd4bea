"""`output --follow`: what the tasks have printed, and then what they print, until they end.

A running attempt prints into its slot's file, which the next attempt in that slot uses again. So bytes from that file
count only if the log, read afterwards, still has no result for the attempt. The result holds whatever is left.
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from msgspec import Struct

from fourstate.api.reading.output import check_step, named_tasks
from fourstate.api.reading.reader import Reader
from fourstate.api.reading.stored import StoredOutput
from fourstate.api.reading.tasks import read_tasks, value_in
from fourstate.core.records import Decision, Result, Start
from fourstate.core.states import CLEARED, SUCCEEDED
from fourstate.core.summary import runs_a_function
from fourstate.core.transitions import TaskState
from fourstate.engine.liveness import slots
from fourstate.errors import StoreError

_INTERVAL = 0.1
_CHUNKS_A_LOOK = 16


class Piece(Struct, frozen=True):
    id: str
    data: bytes
    is_last: bool = False  # of this attempt
    missing: StoreError | None = None


class Follower:
    """It follows the tasks `ids`, or all. A function's values come as they are recorded."""

    def __init__(self, reader: Reader, ids: Sequence[str] = (), *, step: int = 1, stderr: bool = False) -> None:
        check_step(reader.ledger, step)
        self._reader = reader
        self._journal = reader.snapshot.journal
        self._named = named_tasks(reader.ledger, ids)
        self._step = step
        self._stderr = stderr or (step == 1 and reader.ledger.has_agent)  # an agent's activity ends with its answer
        self.gives_values = runs_a_function(reader.ledger) and not stderr
        self._open: dict[str, Start] = {}
        self._given: dict[str, int] = {}  # how many bytes of each open attempt

    def pieces(self) -> Iterator[Piece]:
        yield from self._so_far()
        while self._has_more_to_come():
            live = {id: (start, self._new_bytes(start)) for id, start in self._open.items()}
            position = self._journal.position
            self._reader.refresh()
            for record in chain(self._journal.scan(after=position), self._reader.snapshot.findings):
                if isinstance(record, Start | Result | Decision) and (not self._named or record.id in self._named):
                    yield from self._take(record)
            fresh = {id: data for id, (start, data) in live.items() if data and self._open.get(id) is start}
            for id, data in fresh.items():
                self._given[id] += len(data)
                yield Piece(id, data)
            if not fresh:
                time.sleep(_INTERVAL)

    def tasks(self) -> list[TaskState]:
        """Where the followed tasks stand now."""
        return [task for id, task in self._reader.ledger.shown() if not self._named or id in self._named]

    def count_stale(self) -> int:
        """How many of the followed tasks are to run again, and have only stale output."""
        shown = self._reader.ledger.shown()
        ids = [id for id, task in shown if task.next in CLEARED and (not self._named or id in self._named)]
        return sum(task.is_stale(self._step) for task in read_tasks(self._reader, ids, inputs=False)) if ids else 0

    def _so_far(self) -> Iterator[Piece]:
        for task in read_tasks(self._reader, self._named or None, inputs=False):
            attempt = task.latest(self._step)
            if self.gives_values:
                yield from self._rest(task.id, task.value())
            elif attempt and attempt.result is None and task.id in self._reader.ledger.running:
                yield from self._take(attempt.start)
            else:
                yield from self._rest(task.id, task.output(self._step, stderr=self._stderr, partial=bool(self._named)))

    def _has_more_to_come(self) -> bool:
        ledger = self._reader.ledger
        if not self._named or not self._reader.is_active:
            return self._reader.is_active
        has_runner = bool(self._reader.snapshot.liveness.alive)
        tasks = {id: ledger.tasks[id] for id in self._named if id in ledger.tasks}
        return any(id in ledger.running or (has_runner and task.next in CLEARED) for id, task in tasks.items())

    def _new_bytes(self, start: Start) -> bytes:
        log = self._journal.log
        out, err = slots.output_so_far(log, self._reader.ledger, start)
        output = StoredOutput(log, err if self._stderr else out)
        with suppress(StoreError, OSError):  # it has just ended, and its file was moved
            return b"".join(islice(output.chunks(skip=self._given[start.id]), _CHUNKS_A_LOOK))
        return b""

    def _take(self, record: Start | Result | Decision) -> Iterator[Piece]:
        log = self._journal.log
        if self.gives_values:
            if not isinstance(record, Start) and record.state == SUCCEEDED and record.next is None:
                yield from self._rest(record.id, StoredOutput(log, value_in(log, record) or "null"))
        elif isinstance(record, Start) and record.step == self._step:
            self._open[record.id] = record
            self._given[record.id] = 0
        elif isinstance(record, Result) and record.id in self._open:
            del self._open[record.id]
            output = StoredOutput(log, record.err if self._stderr else record.out)
            yield from self._rest(record.id, output, skip=self._given.pop(record.id))

    def _rest(self, id: str, output: StoredOutput, skip: int = 0) -> Iterator[Piece]:
        try:
            for chunk in output.chunks(skip=skip):
                yield Piece(id, chunk)
        except StoreError as error:
            yield Piece(id, b"", is_last=True, missing=error)
        else:
            yield Piece(id, b"\n" if self.gives_values and output else b"", is_last=True)
