"""One run's dealings with the provider's jobs: collect what is over, submit what may run, and perhaps wait."""

import time
from collections.abc import Iterator, Mapping
from math import inf
from typing import Any

from fourstate.core.limits import LimitHit, is_short, pause_end
from fourstate.core.quantities import moment
from fourstate.core.records import Pause, Submitted, Unpause
from fourstate.core.scheduling.stop_request import Stop, StopRequest
from fourstate.core.states import StopReason
from fourstate.executors.request.collecting import JobCollector
from fourstate.executors.request.endpoints import Request
from fourstate.executors.request.job_apis import Undone
from fourstate.executors.request.submissions import Submissions
from fourstate.executors.request.submitting import JobRefused, Submitter
from fourstate.system.host import clock

_FIRST_INTERVAL = 0.1
_LONGEST_INTERVAL = 60.0
_NAP = 0.05


def poll_intervals() -> Iterator[float]:
    interval = _FIRST_INTERVAL
    while True:
        yield interval
        interval = min(interval * 1.2, _LONGEST_INTERVAL)


class HalfPrice:
    """It runs in a thread beside the run loop, which meanwhile keeps the runner alive and hears of any stop."""

    def __init__(
        self,
        submissions: Submissions,
        collector: JobCollector,
        submitter: Submitter | None,
        options: Mapping[str, Any],
        stop_request: StopRequest,
    ) -> None:
        """With no `submitter`, it only collects."""
        self._submissions = submissions
        self._ledger = submissions.journal.ledger
        self._collector = collector
        self._submitter = submitter
        self._waits = bool(options.get("wait"))
        self._deadline = moment(options["until"], time.time()) if "until" in options else inf
        self._stop_request = stop_request
        self._stop: Stop | None = None  # why tasks that may run were not submitted
        self._left_alone: set[str] = set()

    def carry_out(self, requests: Mapping[str, Request]) -> Stop | None:
        """Returns why work is left, if some is."""
        self._collector.look_at_all()
        was_being_cancelled = {
            start.id for job in self._cancelling() for start in self._submissions.awaited(job).values()
        }
        self._collector.undone.clear()
        for interval in poll_intervals():
            has_more = self._submit(requests)
            if not self._goes_on(has_more):
                break
            self._sleep(interval)
            if self._stop_request.why and self._stop_request.why.reason == StopReason.ASKED:
                self._submissions.ask_to_cancel()
            elif self._stop_request.why:
                break
            self._collector.look_at_all()
            self._leave_undone_alone(was_being_cancelled)
        return self._why_work_is_left()

    def _leave_undone_alone(self, was_being_cancelled: set[str]) -> None:
        """A run submits a task once, and does not undo a cancellation that somebody made while it waited."""
        submitted = self._submitter.submitted if self._submitter else set()
        for id, why in self._collector.undone.items():
            has_had_its_turn = id in submitted and why is not Undone.REFUSED
            if has_had_its_turn or (why is Undone.CANCELLED and id not in was_being_cancelled):
                self._left_alone.add(id)
        self._collector.undone.clear()

    def _goes_on(self, has_more: bool) -> bool:
        if self._stop_request.why:
            return self._waits and self._stop_request.why.reason == StopReason.ASKED and bool(self._within_reach())
        if self._waits:
            return has_more or bool(self._within_reach())
        return has_more and self._pause_is_short()

    def _submit(self, requests: Mapping[str, Request]) -> bool:
        """True if there are tasks that time alone keeps back."""
        submitter = self._submitter
        self._stop = None
        if submitter is None or self._stop_request.why:
            return False
        if self._ledger.amendments.paused:
            self._stop = Stop(StopReason.PAUSED)
            return self._waits
        ready = submitter.ready(requests, self._left_alone)
        if not ready:
            return False
        if hit := self._collector.limit:
            self._collector.limit = None
            self._pause(hit, ready[0])
        if time.time() >= self._deadline:
            self._stop = Stop(StopReason.UNTIL)
            return False
        if not (self._ledger.pause and self._ledger.pause.until > time.time()):
            try:
                self._submit_jobs(submitter, ready, requests)
            except JobRefused as refusal:
                self._pause(refusal.hit, refusal.task)
            else:
                self._stop = submitter.held_back
                return self._stop is None and bool(submitter.ready(requests, self._left_alone))
        self._stop = Stop(StopReason.LIMIT, self._ledger.pause.message if self._ledger.pause else "")
        return True

    def _submit_jobs(self, submitter: Submitter, ready: list[str], requests: Mapping[str, Request]) -> None:
        journal = self._submissions.journal
        for submitted in submitter.submit(ready, requests):
            if not submitted.job:
                self._collector.look_at(submitted)
                return  # the provider is in trouble, and the next job would be in doubt too
            journal.commit(lambda: [Unpause(clock(), "a job was taken")] if self._ledger.pause else [])
            if self._stop_request.why:
                return

    def _pause(self, hit: LimitHit, task: str) -> None:
        streak = self._ledger.pause.streak + 1 if self._ledger.pause else 0
        until, stated = pause_end(hit, streak, clock())
        pause = Pause(clock(), round(until, 3), hit.kind, hit.message, task, stated=stated, streak=streak)
        self._submissions.journal.commit(lambda: [pause])

    def _pause_is_short(self) -> bool:
        pause = self._ledger.pause
        return pause is not None and is_short(pause.kind, pause.until - time.time(), pause.streak)

    def _within_reach(self) -> list[Submitted]:
        return [job for job in self._submissions.open() if job.runner not in self._collector.beyond_reach]

    def _cancelling(self) -> list[Submitted]:
        return [job for job in self._submissions.open() if job.cancel]

    def _sleep(self, seconds: float) -> None:
        """A stop cuts it short."""
        why = self._stop_request.why
        wake_at = time.monotonic() + seconds
        while time.monotonic() < wake_at and self._stop_request.why is why:
            time.sleep(_NAP)

    def _why_work_is_left(self) -> Stop | None:
        if self._stop:
            return self._stop
        if any(start.runner in self._ledger.submissions for start in list(self._ledger.running.values())):
            return Stop(StopReason.SUBMITTED)
        if self._left_alone:
            return Stop(StopReason.JOB_ENDED, f"{len(self._left_alone):,} of its requests never ran, and may run again")
        return None
