"""The records by which a person, an inspection or a rule settles a task or clears it to run."""

from collections.abc import Container, Iterable
from typing import Literal

from msgspec import Raw, Struct

from fourstate.core.ledger import Ledger
from fourstate.core.records import ABSENT, Decision, Hold, Output, Payload, Record, Step
from fourstate.core.states import (
    BETWEEN_STEPS,
    DAMAGED_LOG,
    FAILED,
    INSPECT,
    INTERRUPTED,
    LOST_CONTACT,
    MARKED_FAILED,
    NO_TRACE,
    PERSON,
    RUN,
    RUNNING,
    SUCCEEDED,
    Next,
)
from fourstate.core.transitions import Task
from fourstate.errors import Busy, UsageError

Verdict = Literal["succeeded", "failed", "rerun", "held"]
BY_INSPECTION = "inspection"
BY_REPAIR = "repair"
SEEN_ELSEWHERE = "seen elsewhere"


class Ruling(Struct, frozen=True):
    """A verdict with its grounds. "held" is an inspection's "cannot tell"."""

    verdict: Verdict
    by: str
    note: str = ""
    evidence: Output = ""
    value: Raw = ABSENT
    value_file: Payload | None = None
    from_step: int | None = None
    automatic: bool = False


def decide(ledger: Ledger, id: str, ruling: Ruling, now: float) -> list[Record]:
    """The records for one ruling. It settles only the task's open step."""
    task = find(ledger, id)
    if task.state == RUNNING:
        raise _still_running(id)
    verdict, note = ruling.verdict, ruling.note
    if task.state == NO_TRACE and verdict in ("rerun", "held"):
        return [Hold(id, now, RUN, ruling.by, detail=note)] if verdict == "rerun" else []
    decision = Decision(
        id, INTERRUPTED if task.state == NO_TRACE else task.state, task.attempts, now, verdict, ruling.by,
        task.next, task.cause, task.step, note, ruling.evidence, automatic=ruling.automatic,
    )  # fmt: skip
    if verdict == "failed":
        decision.state, decision.next, decision.cause = FAILED, PERSON, MARKED_FAILED
    elif verdict == "succeeded":
        return _settle_step(task, decision, ruling, ledger.plan.work.steps if ledger.plan else 1)
    elif verdict == "rerun" and ruling.by == BY_INSPECTION and (doubt := _beyond_inspection(task)):
        decision.verdict, decision.next, decision.note = "held", PERSON, f"{note}, but {doubt}"
    elif verdict == "rerun":
        decision.next = RUN
        if ruling.from_step or task.state == SUCCEEDED:
            decision.step = min(ruling.from_step or 1, task.step)
            decision.afresh = decision.step == 1
    return [decision]


def _settle_step(task: Task, decision: Decision, ruling: Ruling, steps: int) -> list[Record]:
    name = task.open_step
    if name is None and (task.step >= steps or task.state in (NO_TRACE, SUCCEEDED)):
        decision.state, decision.next, decision.cause = SUCCEEDED, None, None
        decision.value, decision.value_file = ruling.value or ABSENT, ruling.value_file
        return [decision]
    decision.state, decision.next, decision.cause = INTERRUPTED, RUN, BETWEEN_STEPS
    if doubt := ruling.by == BY_INSPECTION and _beyond_inspection(task):
        decision.next, decision.cause, decision.note = PERSON, task.cause, f"{ruling.note}, but {doubt}"
    if name is None:
        decision.step += 1
        return [decision]
    value = ruling.value or ABSENT
    done = Step(decision.id, INTERRUPTED, task.attempts, decision.at, name, True, value, ruling.value_file)
    return [decision, done]


def _beyond_inspection(task: Task) -> str | None:
    """Why an inspection alone may not let this task run again."""
    if task.cause == LOST_CONTACT:
        return "it may still be running on the host that lost contact"
    if task.next == PERSON and task.state == INTERRUPTED:
        return "it waits for a person"
    return None


def hold_for_damage(id: str, task: Task, steps: int, now: float, why: str) -> Decision:
    """Hold a task whose start the log may have lost. An inspection settles one step, so it cannot settle several."""
    next: Next = PERSON if task.next == PERSON or steps > 1 or task.steps else INSPECT
    return Decision(id, INTERRUPTED, task.attempts, now, "held", BY_REPAIR, next, DAMAGED_LOG, task.step, why)


def find(ledger: Ledger, id: str) -> Task:
    try:
        return ledger.tasks[id]
    except KeyError:
        raise UsageError(f"This batch has no task {id!r}. `fourstate list` shows its ids.") from None


def decide_each(
    ledger: Ledger, ids: Iterable[str], ruling: Ruling, now: float, alive: Container[str] = ()
) -> list[Record]:
    """Those in `alive` have a process on this host, whatever another host has recorded."""
    records: list[Record] = []
    for id in dict.fromkeys(ids):
        if id in alive:
            raise _still_running(id)
        records += decide(ledger, id, ruling, now)
    return records


def _still_running(id: str) -> Busy:
    return Busy(
        f"Task {id!r} is still running, so nothing can be decided about it. "
        "Wait for it to end, or end it with `fourstate stop`, naming it."
    )


def in_state(ledger: Ledger, state: str) -> list[str]:
    return [id for id, task in ledger.shown() if task.state == state]
