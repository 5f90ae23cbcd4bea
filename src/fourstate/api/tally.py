"""How much of a batch one run did, and how much it found done."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import groupby

from fourstate.core.ledger import Ledger
from fourstate.core.records import Record, Result, Start
from fourstate.core.states import Cause
from fourstate.core.transitions import TaskState


class Tally:
    def __init__(self, ledger: Ledger, given: Collection[str] | None) -> None:
        """`given` has the tasks that the run is for, if that is not all of them."""
        self.last_done = ledger.last_success  # 0 if they were all settled by decisions
        self._starts: dict[str, int] = {}  # of the tasks that may start again, and must not count twice
        self.counted = 0  # of those that ran now, the ones that will not start again
        states: Iterable[TaskState] = ledger.tasks.values()
        if given is not None or ledger.removed:
            states = (task for id, task in ledger.shown() if given is None or id in given)
        self.done_before = sum(len(list(stretch)) for task, stretch in groupby(states) if task.is_done)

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
