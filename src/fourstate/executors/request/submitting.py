"""Making jobs of the tasks that may run, within the provider's limits and the user's."""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from math import inf
from typing import Any

from msgspec import Struct

from fourstate.core.limits import LimitHit
from fourstate.core.quantities import dollars
from fourstate.core.records import Record, Start, Submitted
from fourstate.core.scheduling.eligibility import may_start
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import RUNNING, StopReason
from fourstate.errors import FourstateError, UsageError
from fourstate.executors.python import calls
from fourstate.executors.request.client import SdkClient
from fourstate.executors.request.collecting import QUEUE_LIMIT
from fourstate.executors.request.costs import Costs
from fourstate.executors.request.endpoints import CLIENT_KEYWORDS, Endpoint, Request, keywords_for
from fourstate.executors.request.job_apis import JobLine, as_json, job_api
from fourstate.executors.request.submissions import Submissions, custom_id, never_ran
from fourstate.limits.exceptions import from_exception, may_have_been_sent, never_connected
from fourstate.limits.replies import reply_in
from fourstate.system.host import clock

_BYTES_AROUND_A_BODY = 160
_FULLNESS = 0.95  # of a job's limit on bytes, since the client may encode a body less tightly
_QUEUE_LIMIT_LASTS = 3 * 86400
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
        self, submissions: Submissions, client: SdkClient, costs: Costs, options: Mapping[str, Any], runner: str
    ) -> None:
        self.submitted: set[str] = set()  # the tasks, in this run
        self.held_back: Stop | None = None  # why the last call left some tasks out
        self._submissions = submissions
        self._ledger = submissions.journal.ledger
        self._client = client
        self._api = job_api(client)
        self._costs = costs
        self._options = options
        self._runner = runner

    def ready(self, requests: Mapping[str, Request], left_alone: Collection[str]) -> list[str]:
        """The tasks that may run, now or after a back-off."""
        ledger = self._ledger
        with self._submissions.journal.lock:
            tasks = ((id, task) for id, task in ledger.tasks.items() if id in requests and id not in left_alone)
            return [id for id, task in tasks if may_start(ledger, id, task)]

    def submit(self, ids: list[str], requests: Mapping[str, Request]) -> Iterator[Submitted]:
        """Yields each submission once the provider has been asked. Raises `JobRefused`."""
        now = time.time()
        due = [id for id in ids if self._ledger.tasks[id].not_before <= now]
        for parcel in self._parcels(due, requests):
            if submitted := self._submit(parcel):
                yield submitted

    def _parcels(self, ids: list[str], requests: Mapping[str, Request]) -> Iterator[_Parcel]:
        filling: dict[tuple[Endpoint, str, str], _Parcel] = {}
        for id, most_usd, tokens in self._within_limits(ids, requests):
            request = requests[id]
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
            parcel.tokens += tokens
            parcel.most_usd += most_usd
        yield from filling.values()

    def _would_overflow(self, parcel: _Parcel, count: int, size: int) -> bool:
        too_many = parcel.count + count > self._api.most_requests
        return too_many or parcel.size + size > _FULLNESS * self._api.most_bytes

    def _within_limits(self, ids: list[str], requests: Mapping[str, Request]) -> Iterator[tuple[str, float, float]]:
        """Those that the budget, the count and the provider's queue have room for, with their cost and tokens."""
        self.held_back = None
        waiting = self._submissions.open()
        budget = dollars(self._options["budget"]) if "budget" in self._options else inf
        usd_left = budget - self._ledger.spent.known_usd - sum(job.most_usd for job in waiting)
        tokens_left = self._queue_limit() - sum(job.tokens for job in waiting)
        tasks_left = self._options.get("max_tasks", inf) - len(self.submitted)
        if budget != inf and self._ledger.spent.unpriced:
            self.held_back = Stop(StopReason.BUDGET, "some responses had no price, so the budget cannot be measured")
            return
        for place, id in enumerate(ids):
            most_usd = (self._costs.most_usd(requests[id]) or 0.0) / 2
            tokens = self._costs.size(requests[id]).input
            usd_left -= most_usd
            tokens_left -= tokens
            tasks_left -= id not in self.submitted
            goes_alone = not (place or waiting)
            if usd_left < 0 and not (goes_alone and self._may_fit(requests[id], usd_left + most_usd)):
                self.held_back = Stop(StopReason.BUDGET, f"the next request could pass the budget of ${budget:g}")
            elif tasks_left < 0:
                self.held_back = Stop(StopReason.MAX_TASKS)
            elif tokens_left < 0 and not goes_alone:
                self.held_back = Stop(StopReason.SUBMITTED, "the provider's queue has no room for the rest")
            if self.held_back:
                return
            yield id, most_usd, tokens

    def _may_fit(self, request: Request, usd: float) -> bool:
        return (self._costs.high_usd(request) or 0.0) / 2 <= usd

    def _queue_limit(self) -> float:
        fact = self._ledger.fact(QUEUE_LIMIT)
        return float(fact.data["tokens"]) if fact and fact.at > time.time() - _QUEUE_LIMIT_LASTS else inf

    def _submit(self, parcel: _Parcel) -> Submitted | None:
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
        records = self._submissions.journal.commit(lambda: self._intent(submitted, parcel.bodies))
        if not records:
            return None
        try:
            job = self._api.create(submitted, lines, parcel.extras)
        except Exception as error:
            if _may_have_been_created(error):
                self.submitted.update(parcel.bodies)
                return submitted  # the collector will look for it
            starts = [record for record in records if isinstance(record, Start)]
            self._submissions.record((start, never_ran("the provider did not take its job")) for start in starts)
            self._submissions.update(submitted, over=True)
            raise self._refusal(error, first_task) from error
        self.submitted.update(parcel.bodies)
        self._submissions.update(submitted, job=job.id)
        return self._ledger.submissions.get(name)

    def _intent(self, submitted: Submitted, ids: Collection[str]) -> list[Record]:
        """Nothing, if somebody has taken one of the tasks meanwhile."""
        ledger = self._ledger
        if not all(id in ledger.tasks and may_start(ledger, id, ledger.tasks[id]) for id in ids):
            return []
        starts = [Start(id, RUNNING, ledger.tasks[id].attempts + 1, submitted.at, submitted.runner) for id in ids]
        return [submitted, *starts]

    def _refusal(self, error: Exception, task: str) -> Exception:
        """For an error after which the provider is known to have no job."""
        why = calls.line(error)
        if hit := from_exception(error, time.time()):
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
