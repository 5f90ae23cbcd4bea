"""One runner's decisions: what to record, what to start, and when to stop.

The log is the only thing that runners share, and an append succeeds only if nobody else has appended since its
writer last read. So there are no locks on tasks and no queue to pop: to append a task's start is to claim it. That
shapes everything here.

A turn has two halves. `propose` looks at the ledger and says what it would like to append: the results that are
ready, and a start for each free slot. The caller tries the append. If another writer got there first, the ledger
has moved on, and `propose` is simply asked again. Only `committed` makes a proposal count. Hence the one rule:
whatever `propose` takes must be given back if `committed` does not follow, and nothing is counted before it.

A task starts when three things agree.

1. The task may start (`eligibility`): it is cleared, it is on the list, and all that it comes after has succeeded.
   That is a fact about the ledger alone, so the exit code and a dry run get the same answer. The `Backlog` keeps
   such tasks in order. It is only a hint: others change the ledger too, so each id is checked again as it comes out.
2. A slot is free (`Hand`). A task is in hand from its start until its result is in the log. Another host may give
   it up for lost meanwhile, and a person may clear it, but this runner knows better and leaves it alone.
3. The gates are open (`gates`). Each has one reason to hold a run back, and says how many tasks may start, when to
   ask again, or why the run should end. A task's further steps pass no gate, since half a task helps nobody.

An interrupted task is held, because it may have acted. It starts again only after a record has cleared it, so
`HeldTasks` proposes that record in one turn, and the task comes round through the backlog in a later one.

Stopping is gradual. Once the `StopRequest` has a reason, no task is taken up, but results are still recorded, and
the run is `done` when its hand is empty.

Nothing here reads a clock or does I/O. The time is passed in, so a simulation can play out a night in a moment.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from fourstate.core.decisions import DecisionDraft, decide
from fourstate.core.ledger import Ledger
from fourstate.core.options import Options
from fourstate.core.outcomes import Outcome, ResultRules
from fourstate.core.records import Decision, Left, Result, Start
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.checks import Claims, ClearingRules, HeldTasks, records_of_answer
from fourstate.core.scheduling.forward_clock import NEVER, ForwardClock
from fourstate.core.scheduling.gates import UNKNOWN_DEMANDS, Demands
from fourstate.core.scheduling.gates.all_gates import Gates
from fourstate.core.scheduling.hand import Hand
from fourstate.core.scheduling.proposal import Check as Check
from fourstate.core.scheduling.proposal import CheckKind, Proposal
from fourstate.core.scheduling.results import ResultRecorder
from fourstate.core.scheduling.stop_request import Stop, StopRequest, Urgency
from fourstate.core.states import RUNNING, SUCCEEDED, StopReason, Verdict
from fourstate.core.transitions import UNTOUCHED

_FINISH_STEPS = Urgency.FINISH_STEPS
_NO_STEP_LEFT = DecisionDraft(
    Verdict.SUCCEEDED, "fourstate", "its unfinished steps were taken off the command", automatic=True
)


class Scheduler:
    def __init__(
        self,
        ledger: Ledger,
        runner: str,
        options: Options,
        rules: ResultRules,
        now: float,
        stop: StopRequest,
        *,
        inspects: bool = False,
        checks_claims: bool = False,
        only: Container[str] | None = None,
        demands: Demands = UNKNOWN_DEMANDS,
    ) -> None:
        self.rules = rules
        self.hand = Hand(int(options.get("jobs", 1)))
        self.wake = NEVER  # when the last proposal will be out of date
        self.started = 0
        self._ledger = ledger
        self._runner = runner
        self._has_agent = ledger.has_agent
        self._only = only
        self._stop = stop
        self._clock = ForwardClock(now)
        self._backlog = Backlog(ledger, only, self._clock, stays=options.get("stay", False))
        self._gates = Gates(ledger, options, self._backlog, self._clock, demands)
        self._results = ResultRecorder(ledger, self.hand, self._gates.pause, rules.steps)
        self._held = HeldTasks(ledger, self._backlog, self.hand, inspects=inspects, rules=ClearingRules.of(options))
        self._claims = Claims(self._backlog, self.hand) if checks_claims else None
        self._uncommitted: Proposal | None = None

    def finish(self, start: Start, outcome: Outcome, now: float) -> None:
        del self.hand.busy[start.slot]
        result = self.rules.result(self._ledger.tasks.get(start.id, UNTOUCHED), start, outcome, now)
        limit = outcome.limit
        if limit:
            self._clock.set(now)
            limit = self._gates.after_limit(start, limit, started=self.started, jobs=self.hand.size)
        self.hand.ended.append((start, result, limit))
        if halt := self._gates.ended(start, outcome, result):
            self._stop.ask(halt)

    def answer(self, check: Check, draft: DecisionDraft | None) -> None:
        """Take a check's answer. For a claim, "rerun" means that it is free. None drops the check."""
        del self.hand.busy[check.slot]
        if self._claims and draft and check.kind == CheckKind.CLAIM and draft.verdict == Verdict.RERUN:
            self._claims.found_free(check.id)
        else:
            self.hand.answers.append((check, draft))

    def spare(self, id: str) -> None:
        """A person is ending this task, so no rule of this run starts it again."""
        self._held.spared.add(id)

    def admit(self, ids: list[str]) -> None:
        """These tasks were added since the run began, and its executor is ready for them."""
        self._backlog.admit(ids)

    def change(self, settings: Mapping[str, Any]) -> None:
        """Go by new settings. With fewer jobs, the tasks in hand still finish."""
        self.hand.size = settings.get("jobs") or self.hand.size
        self._gates.change(settings)

    def propose(self, now: float, *, may_start: bool = True) -> Proposal:
        hand = self.hand
        stop = self._stop
        self._catch_up(now)
        proposal = Proposal(now, self._ledger.pause, len(hand.ended), len(hand.answers))
        self._uncommitted = proposal
        self.wake = NEVER
        if self._runner in self._ledger.asked_to_stop:
            stop.ask(Stop(StopReason.ASKED))
        if hand.ended:
            self._results.add_to(proposal, next_steps=may_start and stop.urgency < _FINISH_STEPS)
        for check, draft in hand.answers:
            proposal.records += records_of_answer(self._ledger, check, draft, now)
        if self._backlog.held and self._still_settles_held_tasks():
            self._held.take_up(proposal)
        if stop.why:
            self._announce_leaving(proposal, stop.why)
        elif may_start and not (self._has_agent and _clears_an_agent(proposal)):
            self._fill_slots(proposal)
        proposal.records += proposal.starts
        return proposal

    def committed(self, proposal: Proposal) -> None:
        self._uncommitted = None
        self.started += len(proposal.starts)
        self.hand.committed(proposal)
        self._gates.committed(proposal)
        if proposal.checks:
            self._held.asked(proposal.checks)
        if self._claims:
            self._claims.committed(proposal)

    def done(self, now: float) -> bool:
        """Whether nothing is in hand, and nothing more is this runner's to wait for."""
        if not self.hand.is_empty:
            return False
        self._catch_up(now)
        if self._held.can_settle and self._backlog.held and self._still_settles_held_tasks():
            return False
        if self._stop.why:
            return True
        if self._backlog.has_more() or self._waits_for_orphans():
            return False
        if self._backlog.passed_over:
            self._stop.ask(Stop(StopReason.MAX_TASKS))
        return True

    def _waits_for_orphans(self) -> bool:
        """Only if it could do something about their end. An agent's events settle its task, as an inspection would."""
        if self._held.can_settle:
            return bool(self.hand.orphans)
        return self._has_agent and any(self._only is None or id in self._only for id in self.hand.orphans)

    def _catch_up(self, now: float) -> None:
        """Take in the time and the ledger, and give back what a proposal that came to nothing had taken."""
        self._clock.set(now)
        if self._uncommitted:
            self._backlog.put_first(self._uncommitted.taken)
            self._uncommitted = None
        self._backlog.refresh(self.hand)

    def _still_settles_held_tasks(self) -> bool:
        """A limit stops tasks, and not the inspection of those that it cut off."""
        why = self._stop.why
        return why is None or (why.reason == StopReason.LIMIT and self._stop.urgency < _FINISH_STEPS)

    def _announce_leaving(self, proposal: Proposal, why: Stop) -> None:
        """Let a new run join while this one finishes the tasks that it holds."""
        if why.reason != StopReason.LIMIT and self.hand.busy and self._runner not in self._ledger.leaving:
            proposal.records.append(Left(self._runner, proposal.now, why.reason, finishing=True))

    def _fill_slots(self, proposal: Proposal) -> None:
        tasks = self._ledger.tasks
        if self._ledger.after:
            self._free_followers(proposal)
        free = self.hand.free_slots(proposal, self._room(proposal))
        is_probe = proposal.pause is not None
        last_step = self.rules.steps
        while free and (id := self._backlog.take()) is not None:
            if id in self.hand.ids:
                self._backlog.set_aside(id)
                continue
            if id in proposal.taken:
                continue
            proposal.taken[id] = None
            task = tasks[id]
            if task.step > last_step:
                proposal.records += decide(self._ledger, id, _NO_STEP_LEFT, proposal.now)
            elif self._claims and self._claims.must_ask(id, task):
                proposal.checks.append(Check(CheckKind.CLAIM, id, task, free.pop()))
            else:
                start = Start(
                    id, RUNNING, task.attempts + 1, proposal.now, self._runner, free.pop(), task.step, is_probe
                )
                proposal.starts.append(start)
        if (retry := self._backlog.next_retry()) < self.wake:
            self.wake = retry

    def _free_followers(self, proposal: Proposal) -> None:
        """A task may start in the commit that records the success that it waited for. A chain needs no extra syncs."""
        for record in proposal.records:
            if isinstance(record, Result) and record.state == SUCCEEDED:
                self._backlog.assume_success(record.id)

    def _room(self, proposal: Proposal) -> int:
        """How many tasks the gates let through."""
        wanted = min(self.hand.size, len(self._ledger.tasks))
        allowance = self._gates.allowance(proposal, wanted)
        if allowance is None:
            return wanted
        self.wake = allowance.wake
        if allowance.stop:
            self._stop.ask(allowance.stop)
        if self._claims and allowance.starts < wanted:
            return self._claims.room_within(allowance.starts)
        return allowance.starts


def _clears_an_agent(proposal: Proposal) -> bool:
    """Its slot is left for the next proposal, by when it is at the head of the backlog."""
    return any(isinstance(record, Result | Decision) and record.continuation for record in proposal.records)
