"""The records by which a person, an inspection or a rule settles a task or clears it to run."""

from __future__ import annotations

from collections.abc import Container, Iterable

from msgspec import Raw, Struct
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.records import ABSENT, Continuation, Decision, Hold, Output, Payload, Record, Step
from fourstate.core.spelling import how_to_follow_up
from fourstate.core.states import (
    FAILED,
    INSPECT,
    INTERRUPTED,
    NO_TRACE,
    PERSON,
    RUN,
    RUNNING,
    SUCCEEDED,
    Cause,
    Next,
    State,
    Verdict,
)
from fourstate.core.transitions import TaskState
from fourstate.errors import Busy, UsageError

BY_INSPECTION = "inspection"
BY_REPAIR = "repair"
# Looking a member up on its class is slow.
_CONTINUE = Verdict.CONTINUE
_SUCCEEDED = Verdict.SUCCEEDED
NO_VALUE = object()
"""For a decision that brings no value, since None is one."""


class DecisionDraft(Struct, frozen=True):
    """A verdict with its grounds. "held" is an inspection's "cannot tell"."""

    verdict: Verdict
    by: str
    note: str = ""
    evidence: Output = ""
    value: Raw = ABSENT
    value_file: Payload | None = None
    from_step: int | None = None
    automatic: bool = False
    say: str = ""  # to an agent that continues


def decide(ledger: Ledger, id: str, draft: DecisionDraft, now: float) -> list[Record]:
    """The records for one decision. It settles only the task's open step."""
    task = find(ledger, id)
    if draft.verdict == _CONTINUE:
        _check_continuation(ledger, id, task, draft)
    return decide_about(task, id, draft, ledger.plan.work.steps if ledger.plan else 1, now)


def decide_about(task: TaskState, id: str, draft: DecisionDraft, steps: int, now: float) -> list[Record]:
    """`decide`, for a task that the same commit may be about to change."""
    if task.state == RUNNING:
        raise _still_running(id)
    verdict = draft.verdict
    note = draft.note
    if task.state == NO_TRACE and verdict in (Verdict.RERUN, Verdict.HELD):
        return [Hold(id, now, RUN, draft.by, detail=note)] if verdict == Verdict.RERUN else []
    decision = Decision(
        id=id,
        state=INTERRUPTED if task.state == NO_TRACE else task.state,
        attempt=task.attempts,
        at=now,
        verdict=verdict,
        by=draft.by,
        next=task.next,
        cause=task.cause,
        step=task.step,
        later=task.later,
        note=note,
        evidence=draft.evidence,
        automatic=draft.automatic,
    )
    if verdict == _SUCCEEDED:
        return _settle_step(task, decision, draft, steps)
    if verdict == Verdict.FAILED:
        decision = replace(decision, state=FAILED, next=PERSON, cause=Cause.MARKED_FAILED)
    elif verdict == Verdict.CONTINUE:
        decision.next = RUN
        decision.continuation = _continuation(task, draft)
        decision.step = decision.continuation.step
        decision.later = None if decision.step == 1 else task.later
    elif verdict == Verdict.RERUN and draft.by == BY_INSPECTION and (doubt := _beyond_inspection(task)):
        decision = replace(decision, verdict=Verdict.HELD, next=PERSON, note=f"{note}, but {doubt}")
    elif verdict == Verdict.RERUN:
        decision.next = RUN
        if draft.from_step or task.state == SUCCEEDED:
            decision.step = min(draft.from_step or 1, task.step)
            decision.later = None
            decision.afresh = decision.step == 1
        elif task.later:  # a step may have been inserted before the one that was cut off
            decision.step, *later = sorted((task.step, *task.later))
            decision.later = tuple(later)
    return [decision]


def _check_continuation(ledger: Ledger, id: str, task: TaskState, draft: DecisionDraft) -> None:
    if not ledger.has_agent:
        raise UsageError(f"Task {id!r} has no conversation to go on with: only a batch of agents has those.")
    if task.state == NO_TRACE:
        raise UsageError(f"Task {id!r} has not been started, so it has no conversation yet.")
    if task.state == SUCCEEDED and not (draft.say or task.continuation):
        raise UsageError(f"Task {id!r} has succeeded. To ask more of it: {how_to_follow_up()}")


def _continuation(task: TaskState, draft: DecisionDraft) -> Continuation:
    """Words that have not reached the agent yet are kept. With none, a task that is in a check goes on there."""
    waiting = task.continuation or Continuation("")
    if draft.say and task.state == FAILED and task.next == PERSON:  # new words replace those that failed
        waiting = Continuation("")
    say = "\n\n".join(dict.fromkeys(filter(None, (waiting.say, draft.say))))
    return Continuation(draft.note or f"asked by {draft.by}", say, 1 if say else task.step, waiting.afresh)


def _settle_step(task: TaskState, decision: Decision, draft: DecisionDraft, steps: int) -> list[Record]:
    name = task.open_step
    value = draft.value or ABSENT
    if name is None and (task.step_after(task.step) > steps or task.state in (NO_TRACE, SUCCEEDED)):
        return [replace(decision, state=SUCCEEDED, next=None, cause=None, value=value, value_file=draft.value_file)]
    decision = replace(decision, state=INTERRUPTED, next=RUN, cause=Cause.BETWEEN_STEPS)
    if doubt := draft.by == BY_INSPECTION and _beyond_inspection(task):
        decision = replace(decision, next=PERSON, cause=task.cause, note=f"{draft.note}, but {doubt}")
    if name is None:
        decision.step = task.step_after(task.step)
        decision.later = task.steps_after_next
        return [decision]
    done = Step(
        id=decision.id,
        state=INTERRUPTED,
        attempt=task.attempts,
        at=decision.at,
        name=name,
        done=True,
        value=value,
        value_file=draft.value_file,
    )
    return [decision, done]


def _beyond_inspection(task: TaskState) -> str | None:
    """Why an inspection alone may not let this task run again."""
    if task.cause == Cause.LOST_CONTACT:
        return "it may still be running on the host that lost contact"
    if task.next == PERSON and task.state == INTERRUPTED:
        return "it waits for a person"
    return None


def hold_for_damage(id: str, task: TaskState, steps: int, now: float, why: str) -> Decision:
    """Hold a task whose start the log may have lost. An inspection settles one step, so it cannot settle several."""
    next: Next | None = PERSON if task.next == PERSON or steps > 1 or task.steps else INSPECT
    return Decision(
        id=id,
        state=INTERRUPTED,
        attempt=task.attempts,
        at=now,
        verdict=Verdict.HELD,
        by=BY_REPAIR,
        next=next,
        cause=Cause.DAMAGED_LOG,
        step=task.step,
        later=task.later,
        note=why,
    )


def find(ledger: Ledger, id: str) -> TaskState:
    try:
        return ledger.tasks[id]
    except KeyError:
        raise UsageError(f"This batch has no task {id!r}. `fourstate list` shows its ids.") from None


def decide_each(
    ledger: Ledger, ids: Iterable[str], draft: DecisionDraft, now: float, alive: Container[str] = ()
) -> list[Record]:
    """Those in `alive` have a process on this host, whatever another host has recorded."""
    records: list[Record] = []
    for id in dict.fromkeys(ids):
        if id in alive:
            raise _still_running(id)
        records += decide(ledger, id, draft, now)
    return records


def _still_running(id: str) -> Busy:
    return Busy(
        f"Task {id!r} is still running, so nothing can be decided about it. "
        "Wait for it to end, or end it with `fourstate stop`, naming it."
    )


def in_state(ledger: Ledger, state: State) -> list[str]:
    return [id for id, task in ledger.shown() if task.state == state]
