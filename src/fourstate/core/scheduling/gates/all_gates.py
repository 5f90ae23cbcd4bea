"""The gates of one run, asked together. A plain run has none to ask until something pauses it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.limits import LimitHit
from fourstate.core.options import Options
from fourstate.core.outcomes import Outcome
from fourstate.core.quantities import dollars, interval, moment
from fourstate.core.records import Result, Start
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.scheduling.gates import Allowance, Demands, Gate
from fourstate.core.scheduling.gates.halt import DEFAULT_HALT_AFTER, HaltGate
from fourstate.core.scheduling.gates.pause import PauseGate, PersonGate
from fourstate.core.scheduling.proposal import Proposal
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import SUCCEEDED

if TYPE_CHECKING:
    from fourstate.core.scheduling.gates.budget import BudgetGate


class Gates:
    def __init__(
        self, ledger: Ledger, options: Options, backlog: Backlog, clock: ForwardClock, demands: Demands
    ) -> None:
        self._ledger = ledger
        self._backlog = backlog
        self._clock = clock
        self._demands = demands
        waits = options.get("wait", False)
        deadline = moment(options["until"], clock.wall) if "until" in options else NEVER
        self.pause = PauseGate(ledger, backlog, clock, waits=waits, deadline=deadline)
        self._person = PersonGate(ledger, backlog, waits=waits or options.get("stay", False))
        self._halt = HaltGate(NEVER if options.get("keep_going") else options.get("halt_after", DEFAULT_HALT_AFTER))
        self._others: dict[str, Gate] = {}  # those that apply to this run, by name
        if deadline != NEVER:
            from fourstate.core.scheduling.gates.deadline import DeadlineGate

            self._others["until"] = DeadlineGate(deadline, backlog)
        if "max_tasks" in options:
            from fourstate.core.scheduling.gates.count import CountGate

            self._others["max_tasks"] = CountGate(options["max_tasks"], backlog)
        if options.get("join") and ledger.plan:  # a budget is the batch's, whoever shares the work
            self.change({"budget": ledger.plan.options.get("budget")})
        self.change(options)
        if self._budget and not options.get("now") and demands.most_usd is None:
            self._budget.stay_shut_if_unmeasurable()
        if demands.pace:
            self._others["the executor's pace"] = demands.pace(backlog)

    def change(self, settings: Mapping[str, Any]) -> None:
        """Put up or take down the gates that a person can change during a run."""
        if settings.get("rate"):
            from fourstate.core.scheduling.gates.rate import RateGate

            self._others["rate"] = RateGate(interval(settings["rate"]), self._ledger, self._clock)
        elif "rate" in settings:
            self._others.pop("rate", None)
        if settings.get("budget") is None:
            if "budget" in settings:
                self._others.pop("budget", None)
        elif self._budget:
            self._budget.usd = dollars(settings["budget"])
        else:
            self._others["budget"] = self._budget_gate(dollars(settings["budget"]))

    @property
    def _budget(self) -> BudgetGate | None:
        return cast("BudgetGate | None", self._others.get("budget"))

    def _budget_gate(self, usd: float) -> BudgetGate:
        from fourstate.core.scheduling.gates.budget import BudgetGate

        return BudgetGate(usd, self._ledger, self._backlog, self._demands.most_usd)

    def allowance(self, proposal: Proposal, wanted: int) -> Allowance | None:
        """The least that any gate allows. None if no gate applies."""
        if not (self._others or proposal.pause or self._ledger.amendments.paused):
            return None
        wake = NEVER
        for gate in (self._person, *self._others.values(), self.pause):
            allowance = gate.allowance(proposal, wanted)
            if allowance.stop:
                return allowance
            wanted = allowance.starts
            wake = min(wake, allowance.wake)
        return Allowance(wanted, wake)

    def committed(self, proposal: Proposal) -> None:
        if not (self._others or proposal.pause):
            return
        if taken_up := [start for start in proposal.starts if start.id in proposal.taken]:
            self.started(taken_up)

    def started(self, starts: list[Start]) -> None:
        for gate in (*self._others.values(), self.pause):
            gate.started(starts)

    def after_limit(self, start: Start, hit: LimitHit, *, started: int, jobs: int) -> LimitHit:
        """Learn from a refusal. The hit comes back `paced` if slowing down is enough. `started` counts all starts."""
        from fourstate.core.scheduling.gates.pace import PaceGate, is_refusal  # most runs meet no limit

        if not is_refusal(start, hit, self._clock.wall):
            return hit
        pace = self._others.get("pace")
        if not isinstance(pace, PaceGate):
            pace = PaceGate(self._clock, started=started, jobs=jobs, tasks=len(self._ledger.tasks))
            self._others["pace"] = pace
        needs_no_pause = pace.refused(start, hit) and not start.probe
        return replace(hit, paced=needs_no_pause)

    def ended(self, start: Start, outcome: Outcome, result: Result) -> Stop | None:
        if self._others:
            for gate in self._others.values():
                gate.ended(start, outcome, result)
        if result.state is SUCCEEDED and not self._halt.streak.ids:
            return None
        return self._halt.after(result)
