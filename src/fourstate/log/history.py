"""What the ledger leaves in the log: inputs, times, output and values, read only when asked for."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator
from typing import Any, get_args

import msgspec

from fourstate.core.records import (
    Decision,
    Hold,
    Listed,
    Note,
    Output,
    Plan,
    Renamed,
    Result,
    Rows,
    Start,
    TaskRecord,
    Work,
)
from fourstate.core.states import INTERRUPTED, PRESUMED, Cause, Verdict
from fourstate.log.journal import Journal
from fourstate.stores.base import Position

_RENAME = b'{"type":"rename"'
LIST_LINES = (b'{"type":"rows"', b'{"type":"list"', _RENAME)
_FEW = 20

Event = TaskRecord | Hold
_EVENTS = frozenset(get_args(Event))


def inputs(journal: Journal, wanted: Container[str] | None = None, after: Position | None = None) -> dict[str, Any]:
    """The latest recorded input of each task, or of the `wanted` ones. With `after`, only later records count."""
    found: dict[str, Any] = {}
    staged: dict[str, dict[str, Any]] = {}
    if journal.ledger.first_ids:  # a wanted task may have been recorded under another id
        wanted = None
    for record in journal.scan(*LIST_LINES, after=after):
        if isinstance(record, Rows) and (wanted is None or any(id in wanted for id in record.ids)):
            rows: Iterable[tuple[str, Any]] = zip(record.ids, inputs_in(record), strict=True)
            if wanted is not None:
                rows = ((id, value) for id, value in rows if id in wanted)
            staged.setdefault(record.token, {}).update(rows)
        elif isinstance(record, Listed):
            found.update(staged.pop(record.token, ()))
        elif isinstance(record, Renamed):
            found.update({new: found.pop(old) for old, new in record.ids.items() if old in found})
    return found


def every_input(journal: Journal) -> Iterator[Any]:
    """All that were ever recorded, oldest first."""
    for record in journal.scan(*LIST_LINES):
        if isinstance(record, Rows):
            yield from inputs_in(record)


def inputs_in(rows: Rows) -> list[Any]:
    return msgspec.json.decode(rows.inputs) if rows.inputs else rows.ids


def works(journal: Journal) -> list[Work]:
    """Each command that the batch has had, oldest first. The journal need not have been read."""
    return [plan.work for plan in plans(journal)]


def plans(journal: Journal) -> list[Plan]:
    """Those that say what the work is, oldest first."""
    found = journal.scan(b'{"type":"plan"', to_end=True)
    return [plan for plan in found if isinstance(plan, Plan) and plan.work != Work()]


def sources(journal: Journal) -> set[str]:
    """Each file that the batch has been listed from."""
    lists = journal.scan(b'{"type":"list"')
    return {listed.source for listed in lists if isinstance(listed, Listed) and listed.source}


def events(journal: Journal, ids: Collection[str] | None = None) -> Iterator[tuple[str, Event]]:
    """The records about all tasks, or about `ids`, oldest first, each with its task's present id."""
    renames = [r.ids for r in journal.scan(_RENAME) if isinstance(r, Renamed)] if journal.ledger.first_ids else []
    few = ids is not None and len(ids) <= _FEW and not renames
    needles = [b":" + msgspec.json.encode(id) for id in ids or ()] if few else []
    if few and not needles:
        return
    record: Any
    for record in journal.scan(*needles):
        kind = type(record)  # far quicker than `isinstance`
        if kind in _EVENTS:
            id = record.task if kind is Hold else record.id
            for later in renames:
                id = later.get(id, id)
            if ids is None or id in ids:
                yield id, record
        elif kind is Renamed and renames:
            renames.pop(0)


def last_results(journal: Journal, ids: Collection[str] | None = None, step: int = 1) -> dict[str, Result]:
    """Each task's latest result for one step."""
    return {id: event for id, event in events(journal, ids) if isinstance(event, Result) and event.step == step}


class LoggedAttempt:
    """One step of one attempt, with what became of it."""

    __slots__ = ("result", "settled", "start")

    def __init__(self, start: Start) -> None:
        self.start = start
        self.result: Result | None = None
        self.settled: Decision | None = None  # the decision that it succeeded

    @property
    def ended(self) -> float | None:
        """When it ended, if anybody saw that. A presumed result's time is only when it was found."""
        return self.result.at if self.result and self.result.cause not in PRESUMED else None

    @property
    def finished(self) -> bool:
        """Whether its output is whole: it ended by itself, or was found to have succeeded."""
        result = self.result
        return result is not None and (
            result.state != INTERRUPTED or result.cause == Cause.BETWEEN_STEPS or bool(self.settled)
        )


def attempts(task_history: Iterable[Event]) -> list[LoggedAttempt]:
    """One task's starts, oldest first, each with its result."""
    found: list[LoggedAttempt] = []
    for event in task_history:
        if isinstance(event, Start):
            found.append(LoggedAttempt(event))
        elif isinstance(event, Decision):
            if found and event.verdict == Verdict.SUCCEEDED:
                found[-1].settled = event
        elif result := _result_in(event):
            for attempt in reversed(found):
                if attempt.start.attempt == result.attempt and attempt.start.step == result.step:
                    attempt.result = result
                    break
    return found


def _result_in(event: Event) -> Result | None:
    if isinstance(event, Note):
        return event.late
    return event if isinstance(event, Result) else None


def latest(found: list[LoggedAttempt], step: int = 1) -> LoggedAttempt | None:
    return next((attempt for attempt in reversed(found) if attempt.start.step == step), None)


def times(found: list[LoggedAttempt]) -> tuple[float | None, float | None]:
    """When the latest attempt began its first step, and ended its last."""
    if not found:
        return None, None
    return next(one.start.at for one in found if one.start.attempt == found[-1].start.attempt), found[-1].ended


def stored_output(journal: Journal, ids: Collection[str]) -> dict[str, Output]:
    """The command's stdout, for each of `ids` whose latest attempt at it finished."""
    by_task: dict[str, list[Event]] = {}
    for id, event in events(journal, set(ids)):
        if isinstance(event, Start) and event.step == 1:
            by_task[id] = [event]
        elif id in by_task:
            by_task[id].append(event)
    last = ((id, latest(attempts(task_history))) for id, task_history in by_task.items())
    return {id: attempt.result.out for id, attempt in last if attempt and attempt.result and attempt.finished}
