"""Looking after submitted jobs: finding a lost one, cancelling, and taking in the results."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from fourstate.core.limits import LimitHit
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Fact, Start, Submitted
from fourstate.core.states import FAILED, INTERRUPTED, Cause
from fourstate.errors import FourstateError
from fourstate.executors.python import calls
from fourstate.executors.request.client import SdkClient
from fourstate.executors.request.costs import Costs
from fourstate.executors.request.endpoints import Request
from fourstate.executors.request.job_apis import Answer, ProviderJob, Undone, job_api
from fourstate.executors.request.job_gates import QUEUE_LIMIT, JobGates
from fourstate.executors.request.outcomes import CUT_SHORT, outcome_of
from fourstate.executors.request.submissions import Submissions, never_ran
from fourstate.limits.exceptions import TIMEOUT_STATUSES
from fourstate.limits.replies import reply_in
from fourstate.limits.reports import read_report, shorten
from fourstate.prices import PriceList, tokens_in
from fourstate.system.host import clock

_CANCELLING = ("cancelling", "canceling")
_WHAT_THE_JOB_DID = {Undone.EXPIRED: "expired", Undone.CANCELLED: "was cancelled", Undone.JOB_FAILED: "failed"}
_STATED_QUEUE_LIMIT = re.compile(r"Limit: ([\d,]+) enqueued tokens")


class JobCollector:
    def __init__(
        self, submissions: Submissions, client: SdkClient, say: Callable[[str], None], runner: str = ""
    ) -> None:
        """`runner` is the caller's own name in the log."""
        self.requests: Mapping[str, Request] = {}  # with these two, it learns what requests cost
        self.costs: Costs | None = None
        self.undone: dict[str, Undone] = {}  # by task
        self.gates: JobGates | None = None  # these hear how each job ended
        self.cut_short = 0
        self.beyond_reach: set[str] = set()  # the submissions that waiting would not bring in
        self._submissions = submissions
        self._client = client
        self._api = job_api(client)
        self._say = say
        self._runner = runner
        self._said: set[str] = set()
        self._jobs_of_others: set[str] = set()
        self._limit: tuple[LimitHit, str] | None = None  # the latest that the job in hand met, and its task

    def look_at_all(self) -> None:
        for submitted in self._submissions.open():
            if submitted.runner not in self.beyond_reach:
                self.look_at(submitted)

    def look_at(self, submitted: Submitted) -> None:
        if submitted.provider != self._client.provider:
            self._leave_to_its_own_client(submitted)
            return
        try:
            self._attend(submitted)
        except FourstateError:
            raise
        except Exception as error:
            self._could_not_look(submitted, error)

    def _attend(self, submitted: Submitted) -> None:
        job = self._api.look_up(submitted.job) if submitted.job else self._find_lost_job(submitted)
        if job is None:
            return
        if submitted.cancel and not job.is_over and job.status not in _CANCELLING:
            self._api.cancel(job.id)
            job = self._api.look_up(job.id)
        if job.is_over:
            self._collect(submitted, job)
            self._submissions.update(submitted, over=True)

    def _could_not_look(self, submitted: Submitted, error: Exception) -> None:
        status = reply_in(error).status
        if status in (401, 403, 404) and submitted.url != self._client.url:
            self._leave_to_its_own_client(submitted)
            return
        if status in (401, 403):
            self.beyond_reach.add(submitted.runner)
        elif status == 404:
            self._hold(submitted, f"{submitted.url} no longer has the job {submitted.job}, or not for this key")
        self._say_once(f"Could not look at the job {submitted.job or 'just submitted'}: {calls.line(error)}")

    def _leave_to_its_own_client(self, submitted: Submitted) -> None:
        self.beyond_reach.add(submitted.runner)
        self._say_once(f"Some tasks are in a job at {submitted.url}. To collect them, give a client for that address.")

    def _find_lost_job(self, submitted: Submitted) -> ProviderJob | None:
        ledger = self._submissions.journal.ledger
        if submitted.by != self._runner and submitted.by in ledger.runners:
            return None  # that runner is creating it now
        if not self._submissions.awaited(submitted):  # a person has settled all its tasks
            self._submissions.update(submitted, over=True)
            return None
        self._jobs_of_others.update(other.job for other in self._submissions.open())
        may_yet_show = False
        for job in self._api.search(submitted):
            is_ours = job.id not in self._jobs_of_others and self._api.is_ours(job, submitted)
            if is_ours:
                self._submissions.update(submitted, job=job.id)
                return job
            if is_ours is None:
                may_yet_show = True
            else:
                self._jobs_of_others.add(job.id)
        if not may_yet_show:
            self._hold(submitted, f"its submission was cut off, and {submitted.url} lists no job for it")
        elif submitted.cancel:
            self._say_once("A job cannot be cancelled, since only its results will show whether it is this batch's.")
        return None

    def _hold(self, submitted: Submitted, why: str) -> None:
        self.beyond_reach.add(submitted.runner)
        awaited = self._submissions.awaited(submitted)
        self._submissions.hold(awaited.values(), why)
        if not awaited:
            self._submissions.update(submitted, over=True)

    def _collect(self, submitted: Submitted, job: ProviderJob) -> None:
        awaited = self._submissions.awaited(submitted)
        count = len(awaited)
        self._limit = None
        if rejections := self._api.rejections(job):
            bad_results = self._submissions.record(self._rejected(submitted, awaited, rejections))
        else:
            bad_results = self._submissions.record(self._answered(submitted, awaited, job))
        if gates := self.gates:
            gates.job_ended(bad_results, any_succeeded=len(bad_results) < count)
            if limit := self._limit:
                self._submissions.journal.commit(lambda: gates.limit_met(*limit))

    def _answered(
        self, submitted: Submitted, awaited: dict[str, Start], job: ProviderJob
    ) -> Iterator[tuple[Start, Outcome]]:
        prices = PriceList(submitted.prices, submitted.url)
        responses = 0
        for answer in self._api.answers(job):
            responses += answer.response is not None
            if start := awaited.pop(answer.custom_id, None):
                yield start, self._outcome(start, answer, submitted, prices)
        undone = self._api.left_rest_undone(job, responses)
        for start in awaited.values():
            if undone:
                yield start, self._left_undone(start, undone)
            else:
                detail = f"the job {job.id} is over, and its results leave this request out"
                yield start, Outcome(INTERRUPTED, cause=Cause.LOST_CONNECTION, detail=detail)

    def _outcome(self, start: Start, answer: Answer, submitted: Submitted, prices: PriceList) -> Outcome:
        if answer.undone:
            return self._left_undone(start, answer.undone)
        if answer.response is None:
            return self._error(start, answer.error or {}, answer.status)
        outcome = outcome_of(answer.response, submitted.model, calls.CallReader(), prices, half_price=True)
        self.cut_short += outcome.detail == CUT_SHORT
        if self.costs and start.id in self.requests and (tokens := tokens_in(answer.response)):
            self.costs.learn(self.requests[start.id], tokens)
        return outcome

    def _left_undone(self, start: Start, why: Undone) -> Outcome:
        self.undone[start.id] = why
        return never_ran(f"its job {_WHAT_THE_JOB_DID[why]} before it ran")

    def _error(self, start: Start, error: Mapping[str, Any], status: int | None) -> Outcome:
        kind = str(error.get("code") or error.get("type") or "APIError")
        message = shorten(str(error.get("message") or kind))
        if status in TIMEOUT_STATUSES or kind in ("timeout_error", "request_timeout"):
            return Outcome(INTERRUPTED, cause=Cause.TIMEOUT, detail=message)
        # A complaint about the request may quote it, so its words count only for a cap.
        hit = read_report(f"{kind} {error.get('type')}", clock(), headline=message, status=status)
        worded = read_report(message, clock())
        if worded and worded.kind == "cap":
            hit = worded
        if hit is None:
            return Outcome(FAILED, cause=kind, detail=message)
        self.undone[start.id] = Undone.REFUSED
        hit = replace(hit, acted=False)
        self._limit = (hit, start.id)
        return Outcome(INTERRUPTED, cause=Cause.LIMIT, detail=message, limit=hit)

    def _rejected(
        self, submitted: Submitted, awaited: dict[str, Start], rejections: list[Any]
    ) -> Iterator[tuple[Start, Outcome]]:
        """The lines of a job are in the order of their custom ids."""
        first = rejections[0]
        by_line = {rejection.line: rejection for rejection in rejections if rejection.line}
        if first.code == "token_limit_exceeded" and submitted.tasks > 1:
            self._note_queue_limit(str(first.message))
            yield from ((start, never_ran("the provider's queue was full")) for start in awaited.values())
            return
        lines_are_known = bool(by_line) and len(awaited) == submitted.tasks
        for number, key in enumerate(sorted(awaited), 1):
            rejection = by_line.get(number) if lines_are_known else first
            if rejection is None:
                yield awaited[key], never_ran("its job was turned down for another request in it")
            else:
                status = 402 if rejection.code == "token_limit_exceeded" else None  # waiting is all that can help
                error = {"code": rejection.code, "message": rejection.message}
                yield awaited[key], self._error(awaited[key], error, status)

    def _note_queue_limit(self, message: str) -> None:
        """Our counts of tokens are guesses, and others may share the queue, so a stated limit may not be enough."""
        queued = sum(submitted.tokens for submitted in self._submissions.open())
        stated = _STATED_QUEUE_LIMIT.search(message)
        limit = 0.8 * int(stated[1].replace(",", "")) if stated else queued
        if limit >= 0.9 * queued:
            limit = queued / 2
        self._submissions.journal.commit(lambda: [Fact(QUEUE_LIMIT, clock(), {"tokens": int(limit)})])

    def _say_once(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self._say(notice)
