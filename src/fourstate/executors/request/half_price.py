"""One run's dealings with the provider's jobs, in rounds: collect what is over, then submit what may run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from fourstate.core.records import Submitted
from fourstate.core.scheduling.stop_request import Stop, StopRequest
from fourstate.core.states import StopReason
from fourstate.executors.request.collecting import JobCollector
from fourstate.executors.request.job_apis import Undone
from fourstate.executors.request.job_gates import Clearance
from fourstate.executors.request.submissions import Submissions
from fourstate.executors.request.submitting import Submitter

_FIRST_INTERVAL = 0.1
_LONGEST_INTERVAL = 60.0


def poll_intervals() -> Iterator[float]:
    interval = _FIRST_INTERVAL
    while True:
        yield interval
        interval = min(interval * 1.2, _LONGEST_INTERVAL)


class HalfPrice:
    def __init__(
        self,
        submissions: Submissions,
        collector: JobCollector,
        submitter: Submitter | None,
        options: Mapping[str, Any],
        stop_request: StopRequest,
    ) -> None:
        """With no `submitter`, it only collects, and leaves the rest of the run to live calls."""
        self._submissions = submissions
        self._journal = submissions.journal
        self._collector = collector
        self._submitter = submitter
        self._waits = bool(options.get("wait"))
        self._stays = bool(options.get("stay"))
        self._stop_request = stop_request
        self._intervals = poll_intervals()
        self._was_being_cancelled: set[str] | None = None  # as the first round found
        self._left_alone: set[str] = set()

    def do_round(self) -> float | None:
        """Returns the seconds until the next round, or None if this was the last."""
        why = self._stop_request.why
        if why and why.reason != StopReason.ASKED:
            return None
        if why:
            self._submissions.ask_to_cancel()
        self._collector.look_at_all()
        self._leave_undone_alone()
        clearance = self._submitter.submit(self._left_alone) if self._submitter else Clearance()
        if self._stop_request.why is not why:
            return 0.0  # the next round deals with that stop
        if self._goes_on(clearance):
            return min(next(self._intervals), clearance.wake - self._journal.host.now())
        if self._submitter:
            self._stop_request.ask(clearance.stop or self._why_it_ends())
        return None

    def _leave_undone_alone(self) -> None:
        """A run submits a task once, and does not undo a cancellation that somebody made while it waited."""
        if self._was_being_cancelled is None:
            cancelling = [job for job in self._submissions.open() if job.cancel]
            self._was_being_cancelled = {
                start.id for job in cancelling for start in self._submissions.awaited(job).values()
            }
        elif self._submitter:
            for id, why in self._collector.undone.items():
                has_had_its_turn = id in self._submitter.submitted and why is not Undone.REFUSED
                if has_had_its_turn or (why is Undone.CANCELLED and id not in self._was_being_cancelled):
                    self._left_alone.add(id)
        self._collector.undone.clear()

    def _goes_on(self, clearance: Clearance) -> bool:
        if self._waits and self._within_reach():
            return True
        if self._stop_request.why or clearance.stop:
            return False
        if self._submitter and self._submitter.has_job_in_doubt and not (self._waits or self._stays):
            return False  # the provider is in trouble, so the rest is left to a later run
        return clearance.has_more

    def _within_reach(self) -> list[Submitted]:
        return [job for job in self._submissions.open() if job.runner not in self._collector.beyond_reach]

    def _why_it_ends(self) -> Stop:
        ledger = self._journal.ledger
        if any(start.runner in ledger.submissions for start in list(ledger.running.values())):
            return Stop(StopReason.SUBMITTED)
        if self._left_alone:
            return Stop(StopReason.JOB_ENDED, f"{len(self._left_alone):,} of its requests never ran, and may run again")
        return Stop(StopReason.FINISHED)
