"""From how an attempt ended to its result record, which also says what comes next."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec import Raw, Struct

from fourstate.core.limits import LimitHit
from fourstate.core.records import ABSENT, Continuation, Decision, Note, Output, Payload, Record, Result, Start
from fourstate.core.spend import Spend
from fourstate.core.states import (
    CLEARED,
    FAILED,
    INSPECT,
    INTERRUPTED,
    NO_TRACE,
    PERSON,
    RUN,
    RUNNING,
    SUCCEEDED,
    WAIT,
    Cause,
    State,
    Verdict,
)
from fourstate.core.transitions import TaskState, cutoffs_after

MOST_CUTOFFS = 3
DEFAULT_RETRIES = 2
_LONGEST_BACK_OFF = 300.0


class Outcome(Struct, gc=False):
    """How one start ended, as its driver saw it."""

    state: State
    value: Raw = ABSENT
    exit: int | None = None
    out: Output = ""
    err: Output = ""
    cause: str | None = None
    detail: str = ""  # one line: the last of its output, or the exception's message
    value_file: Payload | None = None
    limit: LimitHit | None = None
    recoverable: bool = False  # a failure that `retry_on` names, or a `Retry`
    retry_after: float | None = None
    spent: Spend | None = None
    continuation: Continuation | None = None  # the evidence that an agent may go on
    if_retried: Continuation | None = None  # for a failure whose next attempt must not start clean
    facts: dict[str, dict[str, Any]] | None = None  # to be recorded with the result, by kind


class ResultRules(Struct, frozen=True):
    """What turns an outcome into a result."""

    steps: int = 1
    retries: int | None = None
    only_recoverable: bool = False
    jitter: Callable[[], float] = float  # from 0 to 1
    stamp_of: Callable[[Start], dict[str, str] | None] | None = None  # of the files that an input names

    def result(self, task: TaskState, start: Start, outcome: Outcome, now: float) -> Result:
        result = Result(  # by position, since keywords take twice as long, for every task
            start.id,
            outcome.state,
            start.attempt,
            now,
            start.step,
            outcome.exit,
            outcome.out,
            outcome.err,
            outcome.value or ABSENT,
            outcome.value_file,
            outcome.cause,
            outcome.detail,
        )
        result.spent = outcome.spent
        result.facts = outcome.facts
        if self.stamp_of and outcome.state != INTERRUPTED:
            result.stamp = self.stamp_of(start)
        if outcome.state == SUCCEEDED:
            if self.steps > 1 and task.step_after(start.step) <= self.steps:
                result.state = INTERRUPTED
                result.cause = Cause.BETWEEN_STEPS
                result.next = RUN
        elif outcome.continuation and _may_continue(task, outcome):
            result.next = RUN
            result.continuation = outcome.continuation
        elif outcome.state == FAILED:
            result.next = PERSON
            result.continuation = outcome.if_retried
            if task.failures < self._retries_for(outcome):
                back_off = min(2.0 ** min(task.failures, 20), _LONGEST_BACK_OFF) * (0.5 + self.jitter() / 2)
                delay = back_off if outcome.retry_after is None else outcome.retry_after
                result.next = WAIT
                result.not_before = round(now + delay, 3)
        elif outcome.cause == Cause.NOT_STARTED or (outcome.limit and not outcome.limit.acted):
            result.next = RUN
        else:
            result.next = PERSON if cutoffs_after(task, outcome.cause) >= MOST_CUTOFFS else INSPECT
            result.refused = outcome.limit is not None and outcome.limit.refused
        return result

    def _retries_for(self, outcome: Outcome) -> int:
        if outcome.recoverable:
            return DEFAULT_RETRIES if self.retries is None else self.retries
        return 0 if self.only_recoverable else self.retries or 0


def _may_continue(task: TaskState, outcome: Outcome) -> bool:
    """A pause bounds the tries that a limit cuts off. Any other cutoff could go on for ever."""
    return outcome.state == FAILED or outcome.limit is not None or cutoffs_after(task, outcome.cause) < MOST_CUTOFFS


def delivery(task: TaskState, result: Result) -> list[Record]:
    """The result itself or, if somebody has since decided about its attempt, a conflict that carries it."""
    if task.awaits(result):
        return [result]
    if task.state == NO_TRACE or result.cause == Cause.NOT_STARTED:
        return []
    if task.state == result.state != INTERRUPTED and task.attempts == result.attempt and task.next != RUN:
        return [Note(result.id, task.state, task.attempts, result.at, "late", late=result)]
    records: list[Record] = [Note(result.id, task.state, task.attempts, result.at, "conflict", late=result)]
    worked = result.state == SUCCEEDED or result.cause == Cause.BETWEEN_STEPS
    if worked and task.state != RUNNING and task.next in CLEARED:
        why = "its success arrived after it was cleared for a rerun"
        hold = Decision(
            id=result.id,
            state=task.state,
            attempt=task.attempts,
            at=result.at,
            verdict=Verdict.HELD,
            by="fourstate",
            next=PERSON,
            cause=task.cause,
            step=task.step,
            later=task.later,
            note=why,
            automatic=True,
        )
        records.append(hold)
    return records


def is_success(result: Result) -> bool:
    """Of the task, or of one of its steps."""
    return result.state == SUCCEEDED or result.cause == Cause.BETWEEN_STEPS
