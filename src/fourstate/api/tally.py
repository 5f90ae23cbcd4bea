"""How much of a batch one run did, and how much it found done."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from fourstate.core.ledger import Ledger
from fourstate.core.records import Record, Result, Start
from fourstate.core.states import Cause
from fourstate.core.transitions import TaskState


class Tally:
    def __init__(self, ledger: Ledger, given: Collection[str] | None) -> None:
        """`given` has the tasks that the run is for, if that is not all of them."""
        self.last_done = ledger.last_success  # 0 if they were all settled by decisions
        self.ran_now = 0
        self._unfinished: set[str] = set()  # they ran now and may start again, and must not count twice
        states: Iterable[TaskState] = ledger.tasks.values()
        if given is not None or ledger.removed:
            states = (task for id, task in ledger.shown() if given is None or id in given)
        self.done_before = sum(len(list(stretch)) for task, stretch in groupby(states) if task.is_done)

    def take(self, records: Iterable[Record], starts: Sequence[Start]) -> None:
        """One commit of the run's own: its `starts`, and the `records` that came before them."""
        unfinished = self._unfinished
        for record in records:
            if type(record) is not Result:
                continue
            if record.next is None:
                if unfinished:
                    unfinished.discard(record.id)
            elif record.cause == Cause.NOT_STARTED and record.id not in unfinished:
                self.ran_now -= 1
            else:
                unfinished.add(record.id)
        self.ran_now += len(starts)
        if unfinished:
            self.ran_now -= len([start for start in starts if start.id in unfinished])
