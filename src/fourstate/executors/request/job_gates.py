"""May these requests be submitted? The scheduler's own gates answer, with the few changes that jobs call for.

The scheduler does not make these starts itself. Its starts take slots, and are interrupted when their runner dies. A
job's starts take none, outlive the runner, and must be in one commit with the record by which a lost job is found.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from math import inf
from sys import maxsize
from typing import Any, cast

from msgspec import Struct

from fourstate.core.ledger import Ledger
from fourstate.core.limits import LimitHit
from fourstate.core.options import Options
from fourstate.core.records import Pause, Record, Result
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.scheduling.gates import Allowance, Demands, Gate
from fourstate.core.scheduling.gates.all_gates import Gates
from fourstate.core.scheduling.gates.budget import BudgetGate
from fourstate.core.scheduling.gates.pause import lift
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import StopReason
from fourstate.executors.request.costs import HALF, Costs
from fourstate.executors.request.endpoints import Request
from fourstate.log.journal import Journal

QUEUE_LIMIT = "queue limit"
"""The kind of fact that says how many input `tokens` the provider will queue at once."""
_QUEUE_LIMIT_LASTS = 3 * 86400


class Clearance(Struct):
    ids: list[str] = []  # those that may be submitted now
    has_more: bool = False  # whether any request may run, now or once a gate opens or a back-off ends
    wake: float = NEVER  # when the answer may change by time alone
    stop: Stop | None = None  # why none may be submitted, unless the end of a job changes that
    records: list[Record] = []  # what a gate would have the log say


class JobGates(Gates):
    """For the side thread alone. It reads the ledger, so call it under the journal's lock, as in a commit."""

    def __init__(
        self, journal: Journal, options: Mapping[str, Any], requests: Mapping[str, Request], costs: Costs
    ) -> None:
        ledger = journal.ledger
        self._now = journal.host.now
        self._requests = requests
        self._costs = costs
        self._stays = options.get("stay", False)
        self._offered: set[str] = set()
        self._settings_read = len(ledger.amendments.settings)
        self._probed: Pause | None = None  # the pause that had run out when requests were last let through
        self._halted: Stop | None = None
        clock = ForwardClock(self._now())
        backlog = Backlog(ledger, self._offered, clock, stays=self._stays)
        demands = Demands(most_usd=self._most_usd, pace=lambda backlog: _QueueGate(ledger, backlog, requests, costs))
        super().__init__(ledger, cast(Options, options), backlog, clock, demands)
        self.pause.probe_size = maxsize  # what was refused is a whole job, and a job of one request would prove nothing

    def ask(self, ids: Iterable[str]) -> Clearance:
        """Which of these may be submitted now, in the order of the list."""
        backlog = self._backlog
        proposal = self._offer(ids)
        if self._halted:
            return Clearance(stop=self._halted)
        if not self._has_more():
            return Clearance(stop=Stop(StopReason.MAX_TASKS) if backlog.passed_over else None)
        allowance = self.allowance(proposal, len(self._offered))
        assert allowance  # the queue's gate always applies
        if allowance.starts:
            self._probed = proposal.pause
        return Clearance(
            ids=list(islice(backlog.upcoming(), allowance.starts)),
            has_more=True,
            wake=min(backlog.next_retry(), allowance.wake),
            stop=allowance.stop,
            records=proposal.records,
        )

    def _has_more(self) -> bool:
        """A task that comes after one in a job is hours off, so it alone does not keep a run going."""
        if self._stays:
            return self._backlog.has_more()
        return next(self._backlog.upcoming(), None) is not None or self._backlog.next_retry() != NEVER

    def _offer(self, ids: Iterable[str]) -> Proposal:
        """Take in the time and any new settings, and have the backlog hold these tasks alone."""
        settings = self._ledger.amendments.settings
        for setting in settings[self._settings_read :]:
            self.change(setting.options)
        self._settings_read = len(settings)
        proposal = self._proposal()
        self._offered.clear()
        self._offered.update(ids)
        self._backlog.read_again()
        self._backlog.refresh(in_hand=())
        return proposal

    def _proposal(self) -> Proposal:
        self._clock.set(self._now())
        return Proposal(self._clock.wall, self._ledger.pause)

    def change(self, settings: Mapping[str, Any]) -> None:
        """A rate that the batch keeps is for its live runs. The provider chooses when a job's requests start."""
        super().change({**settings, "rate": None})

    def job_taken(self) -> list[Record]:
        proposal = self._proposal()
        lift(proposal, self._probed, "a job was taken")
        return proposal.records

    def limit_met(self, hit: LimitHit, task: str) -> list[Record]:
        proposal = self._proposal()
        self.pause.propose(proposal, hit, task=task, by_probe=proposal.pause == self._probed)
        return proposal.records

    def job_ended(self, bad_results: Collection[Result], any_succeeded: bool) -> None:
        """A job's results come in no order, so its bad ones count as being in a row only if it has no good one."""
        if any_succeeded:
            self._halt.streak.ids.clear()
            return
        for result in bad_results:
            self._halted = self._halted or self._halt.after(result)

    def _most_usd(self, id: str) -> float | None:
        if id not in self._requests:
            return None
        usd = self._costs.most_usd(self._requests[id])
        if usd is None:
            return inf  # with no price, no budget has room for it
        return usd if id in self._ledger.running else usd * HALF  # a runner that shares the batch may pay in full

    def _budget_gate(self, usd: float) -> BudgetGate:
        gate = _JobBudgetGate(usd, self._ledger, self._backlog, self._most_usd)
        gate.requests = self._requests
        gate.costs = self._costs
        return gate


class _JobBudgetGate(BudgetGate):
    """It is warier than a live run's, since a job spends all at once, and tells of it hours later."""

    requests: Mapping[str, Request]
    costs: Costs

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        if self._ledger.spent.unpriced:
            why = "some responses had no price, so the budget cannot be measured"
            return Allowance(0, stop=Stop(StopReason.BUDGET, why))
        return super().allowance(proposal, wanted)

    def _is_worth_a_try(self, id: str | None, left: float) -> bool:
        """A request that may not fit goes alone, and only if it fits with its input taken for ordinary text."""
        if id is None:
            return True
        if self._ledger.submissions:
            return self._at_worst(id) <= left
        usd = self.costs.high_usd(self.requests[id])
        return usd is not None and usd * HALF <= left

    def _in_words(self, spent: float, in_flight: int) -> str:
        return f"the next request could pass the budget of ${self.usd:g}"


class _QueueGate(Gate):
    """The provider queues only so many tokens of input at once."""

    def __init__(self, ledger: Ledger, backlog: Backlog, requests: Mapping[str, Request], costs: Costs) -> None:
        self._ledger = ledger
        self._backlog = backlog
        self._requests = requests
        self._costs = costs

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance:
        limit = self._ledger.fact(QUEUE_LIMIT)
        if limit is None or limit.at <= proposal.now - _QUEUE_LIMIT_LASTS:
            return Allowance(wanted)
        jobs = self._ledger.submissions.values()
        left = limit.data["tokens"] - sum(job.tokens for job in jobs)
        for place, id in enumerate(islice(self._backlog.upcoming(), wanted)):
            left -= self._costs.size(self._requests[id]).input
            if left < 0 and jobs and not place:
                return Allowance(0, stop=Stop(StopReason.SUBMITTED, "the provider's queue has no room for the rest"))
            if left < 0:
                return Allowance(max(place, 1))  # one that is too long by our count may still go alone
        return Allowance(wanted)
