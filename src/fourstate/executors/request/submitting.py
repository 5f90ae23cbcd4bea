"""Making jobs of the requests that the gates let through, and handing them to the provider."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping, Set
from functools import partial
from typing import Any

from msgspec import Struct

from fourstate.core.limits import LimitHit
from fourstate.core.records import Record, Start, Submitted
from fourstate.core.scheduling.stop_request import StopRequest
from fourstate.core.states import RUNNING
from fourstate.errors import FourstateError, UsageError
from fourstate.executors.python import calls
from fourstate.executors.request.client import SdkClient
from fourstate.executors.request.collecting import JobCollector
from fourstate.executors.request.costs import HALF, Costs
from fourstate.executors.request.endpoints import CLIENT_KEYWORDS, Endpoint, Request, keywords_for
from fourstate.executors.request.job_apis import JobLine, as_json, job_api
from fourstate.executors.request.job_gates import Clearance, JobGates
from fourstate.executors.request.submissions import Submissions, custom_id, never_ran
from fourstate.limits.exceptions import from_exception, may_have_been_sent, never_connected
from fourstate.limits.replies import reply_in
from fourstate.system.host import clock

_BYTES_AROUND_A_BODY = 160
_FULLNESS = 0.95  # of a job's limit on bytes, since the client may encode a body less tightly
_LEFT_OUT = ("NotGiven", "Omit")  # the classes of the clients' stand-ins for a keyword that is not given


class JobRefused(Exception):
    """A limit kept a job from being created."""

    def __init__(self, hit: LimitHit, task: str) -> None:
        self.hit = hit
        self.task = task


class _Parcel(Struct):
    """The requests of one job to be. They have one endpoint, one model, and the same extras for the client."""

    endpoint: Endpoint
    model: str
    extras: dict[str, Any]
    bodies: dict[str, dict[str, Any]] = {}  # by task
    count: int = 0  # as the provider counts them
    size: int = 0
    tokens: float = 0.0
    most_usd: float = 0.0


class Submitter:
    def __init__(
        self,
        submissions: Submissions,
        collector: JobCollector,
        gates: JobGates,
        *,
        client: SdkClient,
        requests: Mapping[str, Request],
        costs: Costs,
        runner: str,
        stop_request: StopRequest,
    ) -> None:
        self.submitted: set[str] = set()  # the tasks, in this run
        self.has_job_in_doubt = False  # the provider never said whether it took the latest
        self._submissions = submissions
        self._journal = submissions.journal
        self._ledger = submissions.journal.ledger
        self._collector = collector
        self._gates = gates
        self._client = client
        self._api = job_api(client)
        self._requests = requests
        self._costs = costs
        self._runner = runner
        self._stop_request = stop_request

    def submit(self, left_alone: Set[str]) -> Clearance:
        """Submit what the gates let through. Returns what they say of the rest."""
        clearance = self._ask_gates(left_alone)
        if not clearance.ids:
            return clearance
        try:
            for parcel in self._parcels(clearance.ids):
                if self._stop_request.why or not self._submit(parcel):
                    break
        except JobRefused as refusal:
            self._journal.commit(partial(self._gates.limit_met, refusal.hit, refusal.task))
        return self._ask_gates(left_alone)

    def _ask_gates(self, left_alone: Set[str]) -> Clearance:
        with self._journal.lock:
            ids = set(self._requests) - left_alone
            clearance = self._gates.ask(ids)
            if clearance.records:
                self._journal.commit(lambda: self._gates.ask(ids).records)
        return clearance

    def _parcels(self, ids: list[str]) -> Iterator[_Parcel]:
        filling: dict[tuple[Endpoint, str, str], _Parcel] = {}
        for id in ids:
            request = self._requests[id]
            endpoint = self._costs.endpoint_of(request)
            extras = {name: request[name] for name in CLIENT_KEYWORDS if name in request and name != "timeout"}
            body = _body_of(request, endpoint)
            count = _count_of(body, endpoint)
            size = _size_of(id, body)
            kind = (endpoint, request["model"], repr(extras))
            parcel = filling.get(kind)
            if parcel and self._would_overflow(parcel, count, size):
                yield filling.pop(kind)
            if kind not in filling:
                filling[kind] = _Parcel(endpoint, request["model"], extras)
            parcel = filling[kind]
            parcel.bodies[id] = body
            parcel.count += count
            parcel.size += size
            parcel.tokens += self._costs.size(request).input
            parcel.most_usd += (self._costs.most_usd(request) or 0.0) * HALF
        yield from filling.values()

    def _would_overflow(self, parcel: _Parcel, count: int, size: int) -> bool:
        too_many = parcel.count + count > self._api.most_requests
        return too_many or parcel.size + size > _FULLNESS * self._api.most_bytes

    def _submit(self, parcel: _Parcel) -> bool:
        """Whether the provider is known to have the job. Raises `JobRefused`."""
        name = os.urandom(8).hex()
        lines = [JobLine(custom_id(self._ledger, name, id), body) for id, body in parcel.bodies.items()]
        lines.sort(key=lambda line: line.custom_id)  # so that a line's number tells its task to any later run
        first_task = next(iter(parcel.bodies))
        try:
            landmark = self._api.prepare(lines, parcel.endpoint)
        except Exception as error:
            raise self._refusal(error, first_task) from error
        submitted = Submitted(
            runner=name,
            at=clock(),
            by=self._runner,
            provider=self._client.provider,
            url=self._client.url,
            endpoint=parcel.endpoint,
            model=parcel.model,
            tasks=len(lines),
            tokens=round(parcel.tokens),
            most_usd=parcel.most_usd,
            landmark=landmark,
            prices=self._costs.prices.own_as_json,
        )
        records = self._journal.commit(lambda: self._intent(submitted, parcel.bodies))
        if not records:
            return False
        starts = [record for record in records if isinstance(record, Start)]
        try:
            job = self._api.create(submitted, lines, parcel.extras)
        except Exception as error:
            if _may_have_been_created(error):
                self._count(starts, is_in_doubt=True)
                self._collector.look_at(submitted)
                return False  # the provider is in trouble, and the next job would be in doubt too
            self._submissions.record((start, never_ran("the provider did not take its job")) for start in starts)
            self._submissions.update(submitted, over=True)
            raise self._refusal(error, first_task) from error
        self._count(starts, is_in_doubt=False)
        self._submissions.update(submitted, job=job.id)
        self._journal.commit(self._gates.job_taken)
        return True

    def _count(self, starts: list[Start], *, is_in_doubt: bool) -> None:
        self.has_job_in_doubt = is_in_doubt
        self.submitted.update(start.id for start in starts)
        with self._journal.lock:
            self._gates.started(starts)

    def _intent(self, submitted: Submitted, ids: Collection[str]) -> list[Record]:
        """An upload takes a while. Nothing, if somebody has meanwhile taken one of the tasks or shut a gate."""
        ledger = self._ledger
        if len(self._gates.ask(ids).ids) < len(ids):
            return []
        starts = [Start(id, RUNNING, ledger.tasks[id].attempts + 1, submitted.at, submitted.runner) for id in ids]
        return [submitted, *starts]

    def _refusal(self, error: Exception, task: str) -> Exception:
        """For an error after which the provider is known to have no job."""
        why = calls.line(error)
        if hit := from_exception(error, clock()):
            return JobRefused(hit, task)
        if may_have_been_sent(error) or (reply_in(error).status or 0) >= 500:
            return JobRefused(LimitHit("rate", f"{self._client.url} did not take a job: {why}"), task)
        return FourstateError(
            f"{self._client.url} did not take a job at half price ({why}). None of its requests ran. "
            "Mend them, or leave half_price=True out if this server has no batch endpoint."
        )


def _may_have_been_created(error: Exception) -> bool:
    status = reply_in(error).status
    if status is None:
        return not never_connected(error)
    return status == 408 or (status >= 500 and status not in (503, 529))


def _body_of(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    body = {name: value for name, value in keywords_for(request, endpoint).items() if name not in CLIENT_KEYWORDS}
    body.update(body.pop("extra_body", None) or {})
    return {name: value for name, value in body.items() if type(value).__name__ not in _LEFT_OUT}


def _count_of(body: dict[str, Any], endpoint: Endpoint) -> int:
    inputs = body.get("input")
    return len(inputs) if endpoint == Endpoint.EMBEDDINGS and isinstance(inputs, list | tuple) else 1


def _size_of(id: str, body: dict[str, Any]) -> int:
    try:
        return len(as_json(body)) + _BYTES_AROUND_A_BODY
    except (TypeError, ValueError) as why:
        raise UsageError(f"The request {id!r} cannot be written as JSON ({why}), so it was not submitted.") from None
