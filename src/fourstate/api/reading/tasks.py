"""`list`: the tasks in list order, each with what the log holds about it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from typing import Any

from msgspec import Struct

from fourstate.api.reading.reader import Reader
from fourstate.api.reading.status import next_of
from fourstate.api.reading.stored import StoredOutput
from fourstate.core.records import Decision, Note, Output, Result, Step
from fourstate.core.spend import TotalSpend
from fourstate.core.states import SUCCEEDED, Cause, Next, State
from fourstate.engine.liveness import slots
from fourstate.engine.task_histories import TaskHistory, task_histories
from fourstate.errors import StoreError
from fourstate.executors.python import values
from fourstate.log import history
from fourstate.log.history import LoggedAttempt as LoggedAttempt
from fourstate.stores.base import Log

_Ending = Result | Decision


class TaskSummary(Struct, gc=False):
    """A task as `list --json` gives it."""

    id: str
    state: State
    next: Next | None
    cause: str | None
    attempts: int
    step: int
    open_step: str | None
    detail: str
    held: bool
    conflict: bool
    removed: bool
    input: Any


class LoggedTask:
    """One task: where it stands (`current`), its input, its records, and its attempts."""

    __slots__ = ("_reader", "attempts", "current", "events", "id", "input")

    def __init__(self, reader: Reader, found: TaskHistory) -> None:
        self._reader = reader
        self.id = found.id
        self.current = found.task
        self.input = found.input
        self.events = found.events
        self.attempts = history.attempts(found.events)

    def summary(self) -> TaskSummary:
        ledger = self._reader.ledger
        task = self.current
        return TaskSummary(
            id=self.id,
            state=task.state,
            next=next_of(ledger, self.id, task),
            cause=task.cause,
            attempts=task.attempts,
            step=task.step,
            open_step=task.open_step,
            detail=task.detail,
            held=task.held,
            conflict=task.conflict,
            removed=self.id in ledger.removed,
            input=self.input,
        )

    @property
    def decision(self) -> Decision | None:
        """The decision that gave the task its state, if one did."""
        for event in reversed(self.events):
            if not isinstance(event, Note) or event.late:
                return event if isinstance(event, Decision) else None
        return None

    def diff(self) -> str:
        """What it has changed in its own worktree, or why that cannot be told."""
        if not self._reader.ledger.has_worktrees:
            return ""
        from fourstate.api.reading.branches import readable_diff

        return readable_diff(self._reader, self.id)

    def spent(self) -> TotalSpend:
        """Over all its attempts."""
        return spent_by(attempt.result for attempt in self.attempts)

    def latest(self, step: int = 1) -> LoggedAttempt | None:
        return history.latest(self.attempts, step)

    def is_stale(self, step: int = 1) -> bool:
        """Whether `step` is to be done again, after a success or a change, so that what it gave no longer counts."""
        if self.current.is_done or not (attempt := self.latest(step)):
            return False
        from fourstate.core.tasklist.revision import is_for_a_change

        since = takewhile(lambda event: event is not attempt.start, reversed(self.events))
        decisions = (event for event in since if isinstance(event, Decision) and event.next and event.step <= step)
        return any(decision.state == SUCCEEDED or is_for_a_change(decision) for decision in decisions)

    def stored(self, output: Output) -> StoredOutput:
        return StoredOutput(self._reader.snapshot.journal.log, output)

    def printed_by(self, attempt: LoggedAttempt, *, stderr: bool = False) -> StoredOutput:
        """An attempt's stdout or stderr, whole or as far as it got."""
        if attempt.result:
            return self.stored(attempt.result.err if stderr else attempt.result.out)
        out, err = slots.output_so_far(self._reader.snapshot.journal.log, self._reader.ledger, attempt.start)
        return self.stored(err if stderr else out)

    def output(self, step: int = 1, *, stderr: bool = False, partial: bool) -> StoredOutput:
        """What the latest attempt at `step` printed. A cut-off, running or stale one counts only if `partial`."""
        attempt = self.latest(step)
        if attempt and (partial or (attempt.finished and not self.is_stale(step))):
            return self.printed_by(attempt, stderr=stderr)
        return self.stored("")

    def value_in(self, record: Result | Decision | Step) -> StoredOutput:
        """The JSON of the record's value, if it has one."""
        log = self._reader.snapshot.journal.log
        return StoredOutput(log, value_in(log, record))

    def value(self) -> StoredOutput:
        """The JSON of a succeeded function's value, unless it is to run again."""
        if not self.current.is_done or self.current.lacks_value:
            return self.stored("")
        for event in reversed(self.events):
            record = event.late if isinstance(event, Note) else event
            if isinstance(record, _Ending) and record.state == SUCCEEDED and (found := self.value_in(record)):
                return found
            if isinstance(event, Result):
                break
        return self.stored("null")


def spent_by(results: Iterable[Result | None]) -> TotalSpend:
    total = TotalSpend()
    for result in results:
        if result and result.spent:
            total.add(result.spent)
    return total


def value_in(log: Log, record: Result | Decision | Step) -> Output:
    """As plain JSON, in which bytes are base64 and dates are text. A rescue copy is no value."""
    if isinstance(record, Result) and record.cause and record.cause == Cause.NOT_STORABLE:
        return ""
    stored = record.value_file or bytes(record.value).decode()
    if not values.is_tagged(stored):
        return stored
    try:
        return values.as_plain_json(values.stored(log, record)).decode()
    except StoreError:  # whoever reads it is told where its file was
        return stored


def read_tasks(
    reader: Reader, ids: Collection[str] | None = None, *, inputs: bool = True, events: bool = True
) -> Iterator[LoggedTask]:
    """The tasks `ids` in that order, or all in list order. Leave out what is not needed, for speed."""
    for found in task_histories(reader.snapshot, ids, inputs=inputs, events=events):
        yield LoggedTask(reader, found)


def list_tasks(reader: Reader, states: Collection[str] = ()) -> Iterator[TaskSummary]:
    """The tasks in `states`, or in any."""
    ids = [id for id, task in reader.ledger.shown() if task.state in states] if states else None
    return (task.summary() for task in read_tasks(reader, ids, events=False))
