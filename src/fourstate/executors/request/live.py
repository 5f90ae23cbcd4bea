"""Requests that are answered at once: in threads for a sync client, and as coroutines for an async one."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from fourstate.core.limits import LimitHit
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Start
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import INTERRUPTED, Cause, StopReason
from fourstate.executors.python import calls
from fourstate.executors.python.attempt import current
from fourstate.executors.python.coroutines import Coroutines
from fourstate.executors.python.inbox import InboxExecutor
from fourstate.executors.python.threads import Threads
from fourstate.executors.request.client import SdkClient
from fourstate.executors.request.costs import Costs
from fourstate.executors.request.endpoints import Endpoint, Request, keywords_for
from fourstate.executors.request.outcomes import CUT_SHORT, outcome_of
from fourstate.executors.request.quotas import Size, Stated, stated_in
from fourstate.executors.request.rounds import Rounds
from fourstate.executors.request.throttle import Throttle
from fourstate.limits.exceptions import never_connected
from fourstate.limits.replies import reply_in
from fourstate.prices import tokens_in


class LiveRequests(InboxExecutor):
    """What the two kinds share. Its function returns nothing, and leaves what it heard for `finish`."""

    def __init__(self, name: str, client: SdkClient, costs: Costs, keywords: Mapping[str, Any], *, finds_jobs: bool):
        send = self._send_async if client.is_async else self._send
        # The client enforces the time limit, since only it can end a call.
        own = {name: value for name, value in keywords.items() if name != "timeout"}
        super().__init__(name, send, own | {"limit_acted": False})
        self.throttle = Throttle(self._describe, time.monotonic, speeds_up=finds_jobs)
        self.rounds: Rounds | None = None  # with the provider's jobs, which come before any live call
        self.cut_short = 0
        self._client = client
        self._costs = costs
        self._creator: Callable[[Endpoint], Callable[..., Any]] = cache(client.creator)
        self._responses: dict[str, Any] = {}  # by task, as are the next two
        self._errors: dict[str, Exception] = {}
        self._stated: dict[str, dict[str, Stated]] = {}
        self._has_connected = False
        self._has_had_a_turn = False

    def can_begin(self) -> bool:
        return not self.has_own_work() and super().can_begin()

    def has_own_work(self) -> bool:
        return self.rounds is not None

    def wait(self, seconds: float) -> None:
        if self.rounds and (self.rounds.has_begun or self._has_settled_held_tasks()):
            seconds = min(seconds, self.rounds.advance())
            if self.rounds.is_over:
                self.rounds.close()
                self.rounds = None
        self._has_had_a_turn = True
        super().wait(seconds)

    def _has_settled_held_tasks(self) -> bool:
        """The first round waits for that, so that it finds the tasks that a rule or an inspection clears."""
        return self._has_had_a_turn and not self.dispatcher.in_hand

    def close(self) -> None:
        if self.rounds:
            self.rounds.close()
        super().close()

    def most_usd(self, id: str) -> float | None:
        request = self.items.get(id)
        return self._costs.most_usd(request) if request else None

    def warm_up(self) -> None:
        """The client imports much on its first call. That time would pass for the provider's."""
        for endpoint in {self._costs.endpoint_of(request) for request in self.items.values()}:
            self._creator(endpoint)

    def _describe(self, id: str) -> tuple[str, Size]:
        request = self.items[id]
        return request["model"], self._costs.size(request)

    def _send(self, request: Request) -> None:
        try:
            self._note_reply(self._create(request))
        except Exception as error:
            self._note_error(error)
            raise

    async def _send_async(self, request: Request) -> None:
        try:
            self._note_reply(await self._create(request))
        except Exception as error:
            self._note_error(error)
            raise

    def _create(self, request: Request) -> Any:
        endpoint = self._costs.endpoint_of(request)
        return self._creator(endpoint)(**keywords_for(request, endpoint))

    def _note_reply(self, reply: Any) -> None:
        id = current().id
        self._stated[id] = stated_in(reply.headers, time.time())
        try:
            response = json.loads(reply.http_response.content)
        except ValueError:
            response = None
        if not isinstance(response, dict):
            raise ConnectionError(f"the reply is no JSON object: {reply.http_response.content[:100]!r}")
        self._responses[id] = response

    def _note_error(self, error: Exception) -> None:
        id = current().id
        self._errors[id] = error
        self._stated.setdefault(id, stated_in(reply_in(error).headers, time.time()))

    def finish(self, start: Start, outcome: Outcome) -> None:
        request = self.items[start.id]
        response = self._responses.pop(start.id, None)
        error = self._errors.pop(start.id, None)
        if response is not None:
            outcome = outcome_of(response, request["model"], self.reader, self._costs.prices, half_price=False)
            self.cut_short += outcome.detail == CUT_SHORT
            if tokens := tokens_in(response):
                self._costs.learn(request, tokens)
        if error is not None and never_connected(error):
            outcome = self._not_connected(error)
        else:
            self._has_connected = True
        is_paced = self.throttle.heard(start.id, self._stated.pop(start.id, {}), outcome.limit, time.time())
        if outcome.limit:
            outcome.err = ""  # a refusal's traceback says nothing, and there may be many
            outcome.limit = replace(outcome.limit, paced=is_paced)
        super().finish(start, outcome)

    def _not_connected(self, error: Exception) -> Outcome:
        """With retries off, nothing was sent. A server that has answered before is probably restarting."""
        why = f"could not connect to {self._client.url} ({calls.line(error.__cause__ or error)})"
        if self._has_connected:
            return Outcome(INTERRUPTED, cause=Cause.LIMIT, detail=why, limit=LimitHit("rate", why, acted=False))
        self.dispatcher.stop_request.ask(Stop(StopReason.ERROR, why))
        return calls.never_began()


class RequestsInThreads(LiveRequests, Threads):
    pass


class RequestsAsCoroutines(LiveRequests, Coroutines):
    pass
