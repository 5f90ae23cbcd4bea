"""One task's state machine: the table of moves, and the task that each record leaves behind."""

from __future__ import annotations

from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.records import Continuation, Decision, Hold, Note, Result, Start, Step
from fourstate.core.states import (
    CLEARED,
    FAILED,
    INSPECT,
    INTERRUPTED,
    NO_TRACE,
    NOT_IN_DOUBT,
    PERSON,
    PRESUMED,
    RUN,
    RUNNING,
    SUCCEEDED,
    Cause,
    Next,
    State,
    Verdict,
)

_ENDINGS = frozenset((SUCCEEDED, FAILED, INTERRUPTED))
_AT_REST = (NO_TRACE, SUCCEEDED, FAILED, INTERRUPTED)

MOVES: dict[type, dict[str, frozenset[str]]] = {
    Start: dict.fromkeys(_AT_REST, frozenset((RUNNING,))),
    Result: {RUNNING: _ENDINGS, INTERRUPTED: _ENDINGS},
    Decision: dict.fromkeys(_AT_REST, _ENDINGS),
}
"""For each kind of record, the states that it may lead from, and those that it may lead to."""

_MAY_START = MOVES[Start]
_MAY_END = MOVES[Result]
_MAY_DECIDE = MOVES[Decision]
_PAST_THE_END = 1 << 30
# Looking a member up on its class is slow.
_NOT_STORABLE = Cause.NOT_STORABLE
_BETWEEN_STEPS = Cause.BETWEEN_STEPS
_NOT_STARTED = Cause.NOT_STARTED
_NO_CUTOFF = (Cause.LIMIT, *NOT_IN_DOUBT)


class IllegalMove(Exception):
    """A record that no correct writer could have appended at this point."""


class TaskState(Struct, frozen=True, gc=False, omit_defaults=True):
    """What decisions need to know about a task. Its times and output stay in the log."""

    state: State
    next: Next | None
    attempts: int = 0
    step: int = 1  # the open step, where a rerun begins
    failures: int = 0
    cutoffs: int = 0  # in a row
    start: Start | None = None  # the start that may still be given its result
    steps: dict[str, Step] | None = None  # a function's named steps, until the task succeeds
    started: float = 0.0
    later: tuple[int, ...] | None = None  # the steps to run after the open one, unless they are all that follow it
    cause: str | None = None
    detail: str = ""
    ended: float = 0.0
    not_before: float = 0.0
    conflict: bool = False
    stale_from: int = 0  # the step from which its result was kept, though the input or the work has changed
    refused: bool = False  # it is held because a limit turned its call away
    continuation: Continuation | None = None  # how its next attempt goes on, or the one that is running

    @property
    def held(self) -> bool:
        """Whether it may have acted, and waits for an inspection or a person."""
        return self.next == INSPECT or (self.next == PERSON and self.state != FAILED)

    @property
    def is_done(self) -> bool:
        """Whether it has succeeded, and is not to run again."""
        return self.state == SUCCEEDED and self.next is None

    @property
    def lacks_value(self) -> bool:
        """Whether its function returned something that could not be stored."""
        return self.state == SUCCEEDED and self.cause == _NOT_STORABLE

    @property
    def open_step(self) -> str | None:
        """The function's named step that began and did not end."""
        if not self.steps:
            return None
        return next((step.name for step in reversed(self.steps.values()) if not step.done), None)

    def step_after(self, step: int) -> int:
        """The next step to run. After the last, it is one that no batch has."""
        if self.later is None:
            return step + 1
        return self.later[0] if self.later else _PAST_THE_END

    @property
    def steps_after_next(self) -> tuple[int, ...] | None:
        return self.later and self.later[1:]

    def awaits(self, result: Result) -> bool:
        start = self.start
        return start is not None and start.attempt == result.attempt and start.step == result.step


UNTOUCHED = TaskState(NO_TRACE, RUN)


@cache
def _succeeded(attempts: int, step: int) -> TaskState:
    # Shared, so that a million successes cost no more than their ids.
    return TaskState(SUCCEEDED, None, attempts, step)


SUCCEEDED_AT_ONCE = _succeeded(1, 1)


def after_start(task: TaskState, start: Start) -> TaskState:
    attempt = start.attempt
    if task is UNTOUCHED and attempt == 1:  # nearly every start, so it is spared the rest
        return TaskState(RUNNING, None, 1, start.step, 0, 0, start, None, start.at)
    if (
        task.state not in _MAY_START
        or task.next not in CLEARED
        or (attempt != task.attempts + 1 and (attempt != task.attempts or task.cause != Cause.BETWEEN_STEPS))
    ):
        raise IllegalMove(f"attempt {attempt} starts with no recorded reason")
    running = TaskState(
        RUNNING, None, attempt, start.step, task.failures, task.cutoffs, start, task.steps, start.at, task.later
    )
    if task.continuation or task.stale_from:
        return replace(running, continuation=task.continuation, stale_from=_still_stale(task, start.step))
    return running


def _still_stale(task: TaskState, next_step: int) -> int:
    """What later steps make of an outdated first step is outdated too."""
    return int(task.stale_from == 1 and next_step > 1)


def after_result(task: TaskState, result: Result) -> TaskState:
    state = result.state
    start = task.start
    if (
        state is SUCCEEDED
        and task.state is RUNNING
        and start is not None
        and start.attempt == result.attempt == start.step == result.step == 1
        and not (result.cause or task.stale_from)
    ):
        return SUCCEEDED_AT_ONCE  # nearly every result, so it is spared the rest
    if state not in _MAY_END.get(task.state, ()) or not task.awaits(result):
        raise IllegalMove(f"the result of attempt {result.attempt} has no open start")
    cause = result.cause
    if state == SUCCEEDED:
        if cause == _NOT_STORABLE:
            return TaskState(SUCCEEDED, None, result.attempt, cause=cause, detail=result.detail)
        if task.stale_from:
            return replace(_succeeded(result.attempt, result.step), stale_from=task.stale_from)
        return _succeeded(result.attempt, result.step)
    step = result.step
    later = task.later
    if cause == _BETWEEN_STEPS:
        step = task.step_after(step)
        later = task.steps_after_next
    elif result.continuation and result.continuation.step < step:  # after a fix, every check runs again
        step = result.continuation.step
        later = None
    return TaskState(  # with one more keyword, Python would build a dict for the call, and take twice as long
        state,
        result.next,
        result.attempt,
        step,
        failures=task.failures + (state == FAILED),
        cutoffs=0 if state == FAILED else cutoffs_after(task, cause),
        start=start if cause in PRESUMED else None,
        steps=task.steps,
        started=task.started,
        later=later,
        cause=cause,
        detail=result.detail,
        ended=result.at,
        not_before=result.not_before,
        stale_from=task.stale_from,
        refused=result.refused,
        continuation=task.continuation if cause == _NOT_STARTED else result.continuation,
    )


def cutoffs_after(task: TaskState, cause: str | None) -> int:
    """The task's cutoffs in a row once its open attempt is interrupted for `cause`."""
    before = task.cutoffs - (task.state == INTERRUPTED)  # a late result replaces the presumed one
    return before + (cause not in _NO_CUTOFF)


def after_decision(task: TaskState, decision: Decision) -> TaskState:
    if decision.state not in _MAY_DECIDE.get(task.state, ()) or decision.attempt < task.attempts:
        raise IllegalMove("a decision is about an attempt that is running or past")
    stale_from = task.stale_from and _still_stale(task, decision.step)
    if decision.state == SUCCEEDED and decision.next is None:
        done = _succeeded(decision.attempt, decision.step)
        return replace(done, stale_from=stale_from) if stale_from else done
    undecided = decision.verdict == Verdict.HELD
    is_as_it_was = undecided and decision.step == task.step and not decision.afresh
    keeps_counts = decision.automatic or undecided
    return TaskState(
        decision.state,
        decision.next,
        decision.attempt,
        step=decision.step,
        later=decision.later,
        failures=task.failures if keeps_counts else 0,
        cutoffs=task.cutoffs if keeps_counts else 0,
        start=task.start if undecided and decision.attempt == task.attempts else None,
        steps=None if decision.afresh else task.steps,
        started=task.started,
        cause=decision.cause,
        detail=task.detail if decision.cause == task.cause else decision.note,
        conflict=task.conflict and undecided,
        stale_from=stale_from,
        refused=task.refused and undecided and decision.cause == task.cause,
        continuation=task.continuation if is_as_it_was else decision.continuation,
    )


def after_step(task: TaskState, step: Step) -> TaskState:
    if step.state != task.state or step.attempt != task.attempts:
        raise IllegalMove(f"step {step.name!r} belongs to no open attempt")
    kept = replace(step, value=step.value.copy()) if step.value else step  # lets go of the block that it was read from
    return replace(task, steps={**(task.steps or {}), step.name: kept})


def after_hold(task: TaskState, hold: Hold) -> TaskState:
    if task.state != NO_TRACE:
        raise IllegalMove("a hold is about a task that was attempted")
    return TaskState(NO_TRACE, hold.next, cause=hold.cause, detail=hold.detail)


def after_note(task: TaskState, note: Note) -> TaskState:
    data = note.data or {}
    later = None if data.get("later") is None else tuple(data["later"])
    if note.kind == "steps":  # a result that is still to come would have the old number, so none is awaited
        return replace(task, step=data["step"], later=later, start=None)
    if note.kind == "restored" and task.state == SUCCEEDED:
        return _succeeded(task.attempts, 1)
    if note.kind == "kept" and "later" in data:
        return replace(task, stale_from=data["step"], later=later)
    if note.kind == "kept":
        step = data.get("step", 1)
        to_run = task.later if task.next or task.state == RUNNING else None
        return replace(task, stale_from=min(step, task.stale_from or step), later=to_run)
    return replace(task, conflict=True) if note.kind == "conflict" else task
