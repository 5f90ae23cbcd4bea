"""How much of a batch one run did, and how much it found done."""

from collections.abc import Collection, Iterable

from fourstate.core.ledger import Ledger
from fourstate.core.records import Record, Result, Start
from fourstate.core.states import SUCCEEDED, Cause
from fourstate.core.transitions import UNTOUCHED


class Tally:
    def __init__(self, ledger: Ledger, given: Collection[str] | None) -> None:
        """`given` has the tasks that the run is for, if that is not all of them."""
        self.done_before = 0
        self.last_done = ledger.last_success  # 0 if they were all settled by decisions
        self._starts: dict[str, int] = {}  # of the tasks that may start again, and must not count twice
        self.counted = 0  # of those that ran now, the ones that will not start again
        for id, task in ledger.shown_after(UNTOUCHED):
            if task.next is None and task.state == SUCCEEDED and (given is None or id in given):
                self.done_before += 1

    @property
    def ran_now(self) -> int:
        return self.counted + len(self._starts)

    def take(self, records: Iterable[Record]) -> None:
        starts = self._starts
        for record in records:
            if type(record) is Start:
                starts[record.id] = starts.get(record.id, 0) + 1
            elif type(record) is Result:
                if record.next is None:
                    if starts.pop(record.id, 0):
                        self.counted += 1
                elif record.cause == Cause.NOT_STARTED and starts.get(record.id) == 1:
                    del starts[record.id]
