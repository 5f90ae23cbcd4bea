"""The dispatcher of `resolve --inspect`. It hands out inspections and no tasks, so it does not join the batch."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fourstate.core.decisions import DecisionDraft
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Record, Start
from fourstate.core.scheduling.checks import records_of_answer
from fourstate.core.scheduling.proposal import Check, CheckKind
from fourstate.core.scheduling.stop_request import StopRequest
from fourstate.core.states import Cause
from fourstate.engine.deadlines import Deadlines
from fourstate.engine.liveness import slots
from fourstate.engine.loop import TICK, Dispatcher, Job
from fourstate.errors import FourstateError
from fourstate.log.journal import Journal


class Inspector(Dispatcher):
    def __init__(
        self,
        journal: Journal,
        ids: Sequence[str],
        options: Mapping[str, Any],
        stop_request: StopRequest,
        say: Callable[[str], None],
    ) -> None:
        self.id = os.urandom(4).hex()
        self.journal = journal
        self.stop_request = stop_request
        self.records: list[Record] = []  # the decisions that it has recorded
        self._jobs = options.get("jobs", 1)
        self._say = say
        self._deadlines = Deadlines(options, self.journal.host.monotonic)
        self._waiting = deque(ids)
        self._in_hand: dict[int, Check] = {}  # by slot
        self._answers: list[tuple[Check, DecisionDraft]] = []

    @property
    def in_hand(self) -> int:
        return len(self._in_hand)

    @property
    def has_unrecorded(self) -> bool:
        return bool(self._answers)

    def turn(self, *, may_start: bool = True) -> list[Job]:
        self.records += self.journal.commit(self._decisions)
        self._answers.clear()
        jobs: list[Job] = [*self._deadlines.overdue()]
        if self.stop_request.why:
            self._waiting.clear()
            for check in self._in_hand.values():
                jobs += self._deadlines.end_now(check, Cause.SIGNAL)
        while self._waiting and len(self._in_hand) < self._jobs:
            id = self._waiting.popleft()
            task = self.journal.ledger.tasks[id]
            if task.held:
                slot = next(slot for slot in range(self._jobs) if slot not in self._in_hand)
                self._in_hand[slot] = Check(CheckKind.INSPECT, id, task, slot)
                jobs.append(self._in_hand[slot])
        return jobs

    def _decisions(self) -> list[Record]:
        ledger = self.journal.ledger
        records: list[Record] = []
        for check, draft in self._answers:
            records += records_of_answer(ledger, check, draft, self.journal.host.now())
        return records

    def patience(self) -> float:
        return TICK if self._in_hand and not self._answers else 0.0

    def done(self) -> bool:
        return not (self._waiting or self._in_hand or self._answers)

    def began(self, job: Start | Check) -> None:
        self._deadlines.start(job)

    def ended(self, job: Start | Check) -> None:
        self._deadlines.clear(job)

    def finish(self, start: Start, outcome: Outcome) -> None:
        raise AssertionError("an inspector starts no task")

    def answer(self, check: Check, draft: DecisionDraft | None) -> None:
        self._deadlines.clear(check)
        del self._in_hand[check.slot]
        if draft:
            self._answers.append((check, draft))

    def fail(self, error: FourstateError) -> None:
        raise error

    def say(self, notice: str) -> None:
        self._say(notice)

    def close(self) -> None:
        slots.remove_files(self.journal.log, self.id)
