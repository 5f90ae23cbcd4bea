"""The log's side of a half-price job: which tasks a submission holds, and recording what became of them.

A submission is recorded, with a start for each of its tasks, before the provider is asked for a job. Those starts
name the submission as their runner. No process has that name, so no process's death makes them interrupted: they are
running until somebody collects the job's results.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.outcomes import Outcome, ResultRules
from fourstate.core.records import Record, Result, Start, Submitted
from fourstate.core.states import INTERRUPTED, RUNNING, SUCCEEDED, Cause
from fourstate.engine.liveness import slots
from fourstate.executors.python import values
from fourstate.log.journal import Journal
from fourstate.system.host import clock

_RESULTS_A_COMMIT = 2000


def custom_id(ledger: Ledger, submission: str, id: str) -> str:
    """What the provider knows a task by. It allows 64 letters, digits and dashes."""
    return f"{submission}-{slots.task_key(ledger, id)}"


def never_ran(why: str) -> Outcome:
    return Outcome(INTERRUPTED, cause=Cause.NOT_STARTED, detail=why)


class Submissions:
    def __init__(self, journal: Journal, rules: ResultRules) -> None:
        self.journal = journal
        self._rules = rules

    def open(self) -> list[Submitted]:
        with self.journal.lock:
            return list(self.journal.ledger.submissions.values())

    def awaited(self, submitted: Submitted) -> dict[str, Start]:
        """Its starts that can still be given a result, held ones included, by their custom ids."""
        ledger = self.journal.ledger
        with self.journal.lock:
            starts = [task.start for task in ledger.tasks.values() if task.start]
            own = [start for start in starts if start.runner == submitted.runner]
            return {custom_id(ledger, submitted.runner, start.id): start for start in own}

    def update(self, submitted: Submitted, **changes: Any) -> None:
        def updated() -> list[Record]:
            current = self.journal.ledger.submissions.get(submitted.runner)
            return [replace(current, **changes)] if current and replace(current, **changes) != current else []

        self.journal.commit(updated)

    def record(self, outcomes: Iterable[tuple[Start, Outcome]]) -> list[Result]:
        """Each is recorded once, however often a job's results are read. Returns those that are no success."""
        bad_results = []
        remaining = iter(outcomes)
        while some := list(islice(remaining, _RESULTS_A_COMMIT)):
            for _, outcome in some:
                outcome.value, outcome.value_file = values.place(self.journal.log, outcome.value)
            results = self.journal.commit(lambda: self._results(some))
            bad_results += [result for result in results if result.state != SUCCEEDED]
        return bad_results

    def hold(self, starts: Iterable[Start], why: str) -> None:
        """They may be running somewhere. If their results turn up, those are still accepted."""
        tasks = self.journal.ledger.tasks
        running = [start for start in starts if tasks[start.id].state == RUNNING]
        self.record((start, Outcome(INTERRUPTED, cause=Cause.LOST_CONTACT, detail=why)) for start in running)

    def ask_to_cancel(self) -> None:
        for submitted in self.open():
            self.update(submitted, cancel=True)

    def _results(self, outcomes: list[tuple[Start, Outcome]]) -> list[Result]:
        tasks = self.journal.ledger.tasks
        now = clock()
        awaited = [(start, outcome) for start, outcome in outcomes if tasks[start.id].start == start]
        return [self._rules.result(tasks[start.id], start, outcome, now) for start, outcome in awaited]
