"""Two questions about a task, and who answers them: did a held one act, and is an untouched one free?"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct

from fourstate.core.decisions import DecisionDraft, decide
from fourstate.core.ledger import Ledger
from fourstate.core.outcomes import MOST_CUTOFFS
from fourstate.core.records import Hold, Record
from fourstate.core.scheduling.backlog import Backlog
from fourstate.core.scheduling.hand import Hand
from fourstate.core.scheduling.proposal import Check, CheckKind, Proposal
from fourstate.core.states import INSPECT, NO_TRACE, PERSON, Cause, Verdict
from fourstate.core.transitions import UNTOUCHED, TaskState

_IDEMPOTENT = DecisionDraft(Verdict.RERUN, "idempotent", automatic=True)
_REFUSED = DecisionDraft(Verdict.RERUN, "limit_acted=False", "a limit refused its call", automatic=True)
_NOTHING_TO_CONTINUE = (Cause.CONVERSATION_GONE, Cause.LOST_CONTACT, Cause.DAMAGED_LOG, Cause.ADOPTED, Cause.UNLOGGED)
_CONTINUE = DecisionDraft(Verdict.CONTINUE, "--continue", "--continue was given", automatic=True)


class Questions(Struct, frozen=True):
    """What a run can find out about its tasks, besides what its own log says."""

    inspects: bool = False  # the executor can tell whether an interrupted task acted
    asks_unclaimed: bool = False  # the executor can tell whether anybody else has taken a task
    find_in_other_logs: Callable[[str], str | None] | None = None  # where another log has the task

    @property
    def checks_claims(self) -> bool:
        return self.asks_unclaimed or self.find_in_other_logs is not None

    def answer_from_logs(self, id: str) -> DecisionDraft | None:
        """What the other logs say of a claim. None leaves the question to the executor."""
        if self.find_in_other_logs and (where := self.find_in_other_logs(id)):
            return DecisionDraft(Verdict.HELD, "also", where)
        return None if self.asks_unclaimed else DecisionDraft(Verdict.RERUN, "also")


class ClearingRules(Struct, frozen=True):
    """What the user has said of the work, by which a held task is cleared with no inspection."""

    idempotent: bool = False
    refusals_did_nothing: bool = False
    continues: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> ClearingRules:
        return cls(
            options.get("idempotent", False), options.get("limit_acted") is False, options.get("continue_", False)
        )

    def clearing(self, task: TaskState) -> DecisionDraft | None:
        if task.state == NO_TRACE or task.conflict or not task.held:
            return None
        if self.refusals_did_nothing and task.refused and task.next == INSPECT:
            return _REFUSED
        if self.continues and task.next == INSPECT and task.cause not in _NOTHING_TO_CONTINUE:
            return _CONTINUE
        is_out_of_contact = task.cause == Cause.LOST_CONTACT and task.cutoffs < MOST_CUTOFFS
        if self.idempotent and (task.next == INSPECT or is_out_of_contact):
            return _IDEMPOTENT
        return None


class HeldTasks:
    """Settles interrupted tasks: by an inspection if the run has one, or else by a rule."""

    def __init__(self, ledger: Ledger, backlog: Backlog, hand: Hand, *, inspects: bool, rules: ClearingRules) -> None:
        self.can_settle = inspects or rules.idempotent or rules.continues
        self.spared: set[str] = set()  # ended by a person just now, so not to be rerun by a rule
        self._ledger = ledger
        self._backlog = backlog
        self._hand = hand
        self._inspects = inspects
        self._rules = rules
        self._inspected: dict[str, tuple[int, str | None]] = {}  # the attempt and cause that were asked about

    def take_up(self, proposal: Proposal) -> None:
        held = self._backlog.held
        free = self._hand.free_slots(proposal, len(held))
        while held:
            id = held[0]
            task = self._ledger.tasks.get(id, UNTOUCHED)
            if id in self._hand:  # another host has given it up for lost, and we know better
                self._backlog.set_aside(id)
            elif task.held and id not in self.spared and id not in proposal.taken:
                if self._needs_inspection(id, task):
                    if not free:
                        return
                    proposal.checks.append(Check(CheckKind.INSPECT, id, task, free.pop()))
                    proposal.taken[id] = None
                elif draft := self._rules.clearing(task):
                    proposal.records += decide(self._ledger, id, draft, proposal.now)
                    proposal.taken[id] = None
            held.popleft()

    def _needs_inspection(self, id: str, task: TaskState) -> bool:
        return self._inspects and task.next == INSPECT and self._inspected.get(id) != (task.attempts, task.cause)

    def asked(self, checks: Iterable[Check]) -> None:
        for check in checks:
            if check.kind == CheckKind.INSPECT:
                self._inspected[check.id] = (check.task.attempts, check.task.cause)


class Claims:
    """Has each untouched task asked about just before it starts, in case somebody else has taken it."""

    def __init__(self, backlog: Backlog, hand: Hand) -> None:
        self._backlog = backlog
        self._hand = hand
        self._free: set[str] = set()

    def must_ask(self, id: str, task: TaskState) -> bool:
        return task is UNTOUCHED and id not in self._free

    def found_free(self, id: str) -> None:
        self._hand.ids.discard(id)
        self._free.add(id)
        self._backlog.set_aside(id)

    def room_within(self, allowed: int) -> int:
        """What is left of the gates' allowance. An answer that had to wait for its turn would be stale."""
        if not allowed:
            self._free.clear()
        jobs = self._hand.busy.values()
        return allowed - sum(isinstance(job, Check) and job.kind == CheckKind.CLAIM for job in jobs)

    def committed(self, proposal: Proposal) -> None:
        self._free.difference_update(start.id for start in proposal.starts)


def records_of_answer(ledger: Ledger, check: Check, draft: DecisionDraft | None, now: float) -> list[Record]:
    """An answer is dropped if its task has moved on since it was asked about."""
    if draft is None or ledger.tasks.get(check.id) != check.task:
        return []
    if check.kind == CheckKind.CLAIM:
        return [Hold(task=check.id, at=now, next=PERSON, by=draft.by, cause=Cause.SEEN_ELSEWHERE, detail=draft.note)]
    return decide(ledger, check.id, draft, now)
