"""What the tasks gave back: a function's values, or a command's output."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Final

from msgspec import Struct

from fourstate.api.location import Location
from fourstate.api.reading.status import Status, read_status
from fourstate.core.decisions import find
from fourstate.core.ledger import Ledger
from fourstate.core.records import Decision, Header, Listed, Note, Output, Result
from fourstate.core.states import SUCCEEDED, Cause
from fourstate.errors import StoreError, UsageError
from fourstate.executors.python import values
from fourstate.executors.python.executor import how_to_rescue as how_to_rescue
from fourstate.executors.python.values import Codec as Codec
from fourstate.executors.python.values import ValueForm as ValueForm
from fourstate.log import history, payloads
from fourstate.log.journal import Journal
from fourstate.stores.base import Position

RAISE: Final[Any] = object()


class MissingValues(Exception):
    def __init__(self, ids: list[str]) -> None:
        self.ids = ids


class Moment(Struct, frozen=True):
    """A batch as it stood at one point of its log. The store is opened anew for each reading."""

    location: Location
    status: Status
    position: Position

    def values(self, ids: list[str], form: ValueForm, missing: Any = RAISE) -> Iterator[tuple[str, Any]]:
        """Each id with its value, read one at a time. `missing` stands for a value that is not there."""
        if not ids:
            return
        with self._journal() as journal:
            found, read = _values_of(journal, ids, form)
            if missing is RAISE and len(found) < len(ids):
                raise MissingValues([id for id in ids if id not in found])
            for id in ids:
                try:
                    yield id, read(found.pop(id)) if id in found else missing
                except StoreError:
                    if missing is RAISE:
                        raise
                    yield id, missing

    def traceback(self, id: str) -> str:
        """The stderr of the task's last attempt, which for a function is its traceback."""
        with self._journal() as journal:
            result = history.last_results(journal, [id]).get(id)
            return payloads.read(journal.log, result.err).decode(errors="replace") if result else ""

    @contextmanager
    def _journal(self) -> Iterator[Journal]:
        with self.location.again() as location, location.journal() as journal:
            if self.status.damage:
                from fourstate.engine.snapshot import Snapshot

                yield Snapshot(journal).journal
                return
            journal.return_to(self.status.ledger, self.position)
            header = next(journal.scan(b'{"type":"batch"', to_end=True), None)
            if not isinstance(header, Header) or header.uid != self.status.ledger.uid:
                raise UsageError(
                    f"The batch {location.name!r} was started afresh after this report was made. "
                    "`fourstate batches` shows the name under which the earlier one is kept."
                )
            yield journal


def this_moment(location: Location, say: Callable[[str], None]) -> Moment:
    """Nothing runs and nothing is written."""
    from fourstate.api.reading.reader import open_batch

    with location, open_batch(location, warn=say) as reader:
        return Moment(location, read_status(reader), reader.snapshot.journal.position)


def empty_moment(location: Location) -> Moment:
    """That of a list with nothing on it. The store has no part in it."""
    ledger = Ledger(listed=Listed(token="", at=0.0, rule="", digest=""))
    return Moment(location, Status(ledger), Position())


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


def _values_of(journal: Journal, ids: list[str], form: ValueForm) -> tuple[dict[str, Any], Callable[[Any], Any]]:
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
