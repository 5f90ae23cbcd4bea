"""What the tasks gave back: a function's values, or a command's output."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Final

from msgspec import Struct

from fourstate.api.location import Location
from fourstate.api.reading.status import Status, read_status
from fourstate.core.ledger import Ledger
from fourstate.core.records import Header, Listed
from fourstate.errors import StoreError, UsageError
from fourstate.executors.python.executor import how_to_rescue as how_to_rescue
from fourstate.executors.python.values import Codec as Codec
from fourstate.executors.python.values import ValueForm as ValueForm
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
        from fourstate.api.reading.stored_values import values_of

        with self._journal() as journal:
            found, read = values_of(journal, ids, form)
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
        from fourstate.api.reading.stored_values import traceback_in

        with self._journal() as journal:
            return traceback_in(journal, id)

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
