"""When each job in hand is to be ended: at its time limit, or because somebody asked."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf
from typing import Any

from fourstate.core.quantities import seconds
from fourstate.core.records import Start
from fourstate.core.scheduling.proposal import Check
from fourstate.core.states import Cause
from fourstate.engine.loop import End

DEFAULT_INSPECT_TIMEOUT = 300.0  # seconds


class Deadlines:
    """It gives out one `End` for a job, however many reasons there are."""

    def __init__(self, options: Mapping[str, Any], now: Callable[[], float]) -> None:
        self.task_limit = seconds(options["timeout"]) if "timeout" in options else None
        self._check_limit = seconds(options.get("inspect_timeout", DEFAULT_INSPECT_TIMEOUT))
        self._now = now
        self._due: dict[int, tuple[float, Start | Check]] = {}  # by slot
        self._ending: set[int] = set()
        self.is_in_use = False  # until it is, there is nothing to clear
        self.soonest = inf  # no deadline comes before this

    def start(self, job: Start | Check) -> None:
        limit = self.task_limit if isinstance(job, Start) else self._check_limit
        if limit is not None:
            self.is_in_use = True
            due = self._now() + limit
            self._due[job.slot] = (due, job)
            self.soonest = min(self.soonest, due)

    def restart(self, start: Start, elapsed: float) -> None:
        """Time a task that is under way by the present `task_limit`."""
        self._due.pop(start.slot, None)
        if self.task_limit is not None and start.slot not in self._ending:
            due = self._now() + self.task_limit - elapsed
            self._due[start.slot] = (due, start)
            self.soonest = min(self.soonest, due)

    def clear(self, job: Start | Check) -> None:
        self._due.pop(job.slot, None)
        self._ending.discard(job.slot)

    def end_now(self, job: Start | Check, cause: Cause) -> list[End]:
        if job.slot in self._ending:
            return []
        self.is_in_use = True
        self._ending.add(job.slot)
        self._due.pop(job.slot, None)
        return [End(job, cause)]

    def overdue(self) -> list[End]:
        now = self._now()
        ends: list[End] = []
        if now >= self.soonest:
            for due, job in list(self._due.values()):
                if due <= now:
                    ends += self.end_now(job, Cause.TIMEOUT)
            self.soonest = min((due for due, _ in self._due.values()), default=inf)
        return ends

    def postpone(self, by: float) -> None:
        """Time spent suspended does not count against a limit."""
        self._due = {slot: (due + by, job) for slot, (due, job) in self._due.items()}
