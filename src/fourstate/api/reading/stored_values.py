"""Finding in the log what each task gave back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from fourstate.api.location import Location
from fourstate.core.decisions import find
from fourstate.core.ledger import Ledger
from fourstate.core.records import Decision, Note, Output, Result
from fourstate.core.states import SUCCEEDED, Cause
from fourstate.errors import UsageError
from fourstate.executors.python import values
from fourstate.executors.python.values import ValueForm
from fourstate.log import history, payloads
from fourstate.log.journal import Journal


def rescue(location: Location, id: str) -> Any:
    """Load the copy of the task's latest value that could not be stored."""
    with location.journal() as journal:
        journal.catch_up()
        find(journal.ledger, id)
        events = (event.late if isinstance(event, Note) else event for _, event in history.events(journal, [id]))
        copies = [
            one for one in events if isinstance(one, Result) and one.cause == Cause.NOT_STORABLE and _has_value(one)
        ]
        if not copies:
            raise UsageError(f"Task {id!r} has no rescue copy. `fourstate show` has what is known about it.")
        return values.rescued(values.stored(journal.log, copies[-1]))


def values_of(journal: Journal, ids: list[str], form: ValueForm) -> tuple[dict[str, Any], Callable[[Any], Any]]:
    """Where each task's value is, and how to read one from there."""
    succeeded = _succeeded(journal.ledger, ids)
    plan = journal.ledger.plan

    def read(source: Result | Decision | Output) -> Any:
        if isinstance(source, (Result, Decision)):
            return form.decode(values.stored(journal.log, source))
        return payloads.read(journal.log, source).decode(errors="surrogateescape")

    if plan and plan.work.function is None:
        outputs = dict.fromkeys(succeeded, "") | history.stored_output(journal, succeeded)
        return {**outputs, **_given_by_a_person(journal, succeeded)}, read
    return _records_with_values(journal, succeeded), read


def _given_by_a_person(journal: Journal, ids: set[str]) -> dict[str, Result | Decision]:
    """A command's value is its output, unless its task was resolved with another."""
    if not any(isinstance(one, Decision) and _has_value(one) for one in journal.scan(b'{"type":"decision"')):
        return {}
    return {id: record for id, record in _records_with_values(journal, ids).items() if _has_value(record)}


def _succeeded(ledger: Ledger, ids: list[str]) -> set[str]:
    """One that is to run again does not count: its old value is stale."""
    return {id for id in ids if ledger.tasks[id].state == SUCCEEDED and ledger.tasks[id].next is None}


def _records_with_values(journal: Journal, ids: set[str]) -> dict[str, Result | Decision]:
    found: dict[str, Result | Decision] = {}
    for id, event in history.events(journal, ids):
        record = event.late if type(event) is Note else event
        if (type(record) is Result or type(record) is Decision) and record.state == SUCCEEDED:
            earlier = found.get(id)
            if _has_value(record) or earlier is None or earlier.attempt != record.attempt:
                record.value = record.value.copy()  # lets go of the block that it was read from
                found[id] = record
    # A task that was marked succeeded with no value has lost its answer, unless the function gives none anyway.
    unknown = {id for id, record in found.items() if isinstance(record, Decision) and not _has_value(record)}
    if unknown and _gives_only_none(journal):
        unknown.clear()
    return {id: record for id, record in found.items() if record.cause != Cause.NOT_STORABLE and id not in unknown}


def _has_value(record: Result | Decision) -> bool:
    return bool(record.value or record.value_file)


def _gives_only_none(journal: Journal) -> bool:
    """It takes a call that returned None to show that. If none has returned, anything may have been lost."""
    has_returned = False
    for _, event in history.events(journal):
        if isinstance(event, Result | Decision) and _has_value(event) and bytes(event.value) != b"null":
            return False
        has_returned |= isinstance(event, Result) and event.state == SUCCEEDED
    return has_returned


def traceback_in(journal: Journal, id: str) -> str:
    result = history.last_results(journal, [id]).get(id)
    return payloads.read(journal.log, result.err).decode(errors="replace") if result else ""
