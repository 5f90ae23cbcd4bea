"""Sending LLM requests through the caller's client: live, or at half price."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from fourstate.api.functions import FunctionRun, Manner
from fourstate.api.location import Location
from fourstate.api.running import Listener
from fourstate.core.outcomes import ResultRules
from fourstate.core.quantities import seconds
from fourstate.core.records import Work
from fourstate.core.scheduling.gates import Demands
from fourstate.core.scheduling.stop_request import Stop, Urgency
from fourstate.core.states import StopReason
from fourstate.core.tasklist.fingerprints import SEND
from fourstate.engine.run_setup import RunRequest
from fourstate.errors import UsageError
from fourstate.executors.python.items import Items
from fourstate.executors.request.client import SdkClient
from fourstate.executors.request.collecting import JobCollector
from fourstate.executors.request.costs import Costs
from fourstate.executors.request.endpoints import check_request, endpoint_named
from fourstate.executors.request.endpoints import was_cut_short as was_cut_short
from fourstate.executors.request.half_price import HalfPrice
from fourstate.executors.request.job_gates import JobGates
from fourstate.executors.request.live import LiveRequests, RequestsAsCoroutines, RequestsInThreads
from fourstate.executors.request.outcomes import notice_of_cut_answers
from fourstate.executors.request.rounds import Rounds
from fourstate.executors.request.schema_order import unmarked, with_order_marked
from fourstate.executors.request.submissions import Submissions
from fourstate.executors.request.submitting import Submitter
from fourstate.log import history
from fourstate.log.journal import Journal
from fourstate.prices import PriceList

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

MOST_JOBS = 256
"""How many requests may be in flight when the caller gives no `jobs`."""
_NO_RATE = "At half price, the provider chooses when each request starts."


class SendRun(FunctionRun):
    executor: LiveRequests
    _collector: JobCollector | None = None  # if the run deals with jobs
    _submitter: Submitter | None = None  # and if it makes new ones

    def __init__(
        self,
        location: Location,
        client: Any,
        requests: Any,
        keywords: Mapping[str, Any],
        listener: Listener,
        *,
        manner: Manner,
        script: str,
    ) -> None:
        finds_jobs = "jobs" not in keywords
        keywords = {"jobs": MOST_JOBS, **keywords, "limit_acted": False}
        self._client = SdkClient(client, seconds(keywords["timeout"]) if "timeout" in keywords else None)
        if self._client.is_async and manner != Manner.AWAITS:
            raise UsageError("This client is async, so use `await batch.asend(...)`.")
        if keywords.get("half_price") and keywords.get("also"):
            raise UsageError("also= is checked as each task starts, which half_price=True cannot do. Leave one out.")
        if keywords.get("half_price") and "rate" in keywords:
            raise UsageError(f"rate= does not go with half_price=True. {_NO_RATE} Leave one out.")
        endpoint = endpoint_named(keywords["endpoint"]) if "endpoint" in keywords else None
        if endpoint and endpoint.provider != self._client.provider:
            raise UsageError(f"An {self._client.provider} client has no endpoint {keywords['endpoint']!r}.")
        self._costs = Costs(PriceList(keywords.get("prices"), self._client.url), self._client.provider, endpoint)
        super().__init__(location, _send, requests, keywords, listener, manner=manner, script=script)
        kind = RequestsAsCoroutines if self._client.is_async else RequestsInThreads
        self.executor = kind(str(location.name), self._client, self._costs, keywords, finds_jobs=finds_jobs)
        self.demands = Demands(most_usd=self.executor.most_usd, pace=self.executor.throttle.over)

    def make_request(self) -> RunRequest:
        try:
            request = super().make_request()
        except UsageError:
            self._check_given()  # it may know the cause better
            raise
        if request.task_list:
            request.task_list.columns_read = None  # all of a request is sent
        for id, item in self.items.items():
            check_request(id, item)
        unpriced = self._costs.unpriced_model(self.items.values())
        if unpriced and "budget" in self.options:
            raise UsageError(
                f"No price is known for the model {unpriced!r}, so a budget cannot be kept, and nothing was sent. "
                f'Give its dollars for a million tokens: prices={{"{unpriced}": {{"input": 3, "output": 15}}}}.'
            )
        self.executor.warm_up()
        if "changed" in self.options and self.earlier:
            # A running task's input may not change, so first take in the jobs that are over.
            JobCollector(self._submissions(self.earlier), self._client, self.listener.notice).look_at_all()
        # The whole request is the input, so the rest of the work is only where it goes.
        address = self._fingerprint.of_client(self._client.sdk)
        work = Work(function=SEND, version=request.plan.work.version, fingerprint=address)
        request.plan = replace(request.plan, work=work)
        return request

    def _to_record(self, inputs: list[Any]) -> list[Any]:
        return with_order_marked(inputs, history.every_input(self.earlier) if self.earlier else ())

    def earlier_additions(self) -> dict[str, Any]:
        return {id: unmarked(input) for id, input in super().earlier_additions().items()}

    def _check_given(self) -> None:
        for index, item in enumerate(self._given if isinstance(self._given, Items) else ()):
            check_request(f"index {index}", item)

    def mind_listed_files(self, request: RunRequest) -> None:
        """A request is sent as it is, whatever files its words may name."""

    def take_additions(self, ids: list[str]) -> list[str]:
        if self.executor.rounds:
            self.executor.rounds.hasten()
        return super().take_additions(ids)

    def take_settings(self, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        if self.executor.rounds:
            self.executor.rounds.hasten()
        if self._submitter and settings.get("rate"):
            self.listener.notice(f"This run cannot keep to a rate. {_NO_RATE}")
        return {name: value for name, value in settings.items() if name != "timeout"}  # the client has its own

    def _join(self, request: RunRequest) -> None:
        super()._join(request)
        if self.options.get("half_price") or self.ledger.submissions:
            self.executor.rounds = Rounds(self._half_price().do_round, self.stop_request, self.wake)

    def _half_price(self) -> HalfPrice:
        journal = self.runner.journal
        submissions = self._submissions(journal)
        collector = self._collector = JobCollector(submissions, self._client, self.listener.notice, self.runner_id)
        collector.requests = self.items
        collector.costs = self._costs
        if self.options.get("half_price"):
            collector.gates = JobGates(journal, self.options, self.items, self._costs)
            self._submitter = Submitter(
                submissions,
                collector,
                collector.gates,
                client=self._client,
                requests=self.items,
                costs=self._costs,
                runner=self.runner_id,
                stop_request=self.stop_request,
            )
        return HalfPrice(submissions, collector, self._submitter, self.options, self.stop_request)

    def _submissions(self, journal: Journal) -> Submissions:
        return Submissions(journal, ResultRules(retries=self.options.get("retries")))

    def _leave(self) -> None:
        if self._submitter:
            self._tally.ran_now += len(self._submitter.submitted)
        try:
            if cut_short := self.executor.cut_short + (self._collector.cut_short if self._collector else 0):
                self.listener.notice(notice_of_cut_answers(cut_short))
        finally:
            super()._leave()

    def use_event_loop(self, event_loop: AbstractEventLoop) -> None:
        self._client.event_loop = event_loop
        if self._client.is_async:
            super().use_event_loop(event_loop)

    def cancel_calls(self) -> None:
        if self._client.is_async:
            super().cancel_calls()
        else:
            self.stop_request.ask(Stop(StopReason.SIGNAL), Urgency.FINISH_STEPS)


def _send(request: object) -> None:
    """It stands for the function while the run is checked. The executor makes the calls."""
