"""What a person can do next, about a batch or one task: words, and commands that can be pasted."""

from __future__ import annotations

import time
from itertools import chain, islice

from fourstate.api.reading.status import Group, Status
from fourstate.core.ledger import Ledger
from fourstate.core.records import Work
from fourstate.core.states import (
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
    Next,
    State,
    StopReason,
    Verdict,
)
from fourstate.core.summary import runs_a_function
from fourstate.core.transitions import TaskState
from fourstate.views.words import Hints, one_line

_MOST_IDS = 30


def fate(state: State, next: Next | None) -> str:
    """What comes next in words, where the state does not already say it."""
    if next == WAIT:
        return "will be retried"
    if next == RUN and state != NO_TRACE:
        return "cleared to run"
    if next == PERSON and state != FAILED:
        return "waits for a person"
    return ""


def is_settled(task: TaskState) -> bool:
    """Whether nothing more is expected: it succeeded, or a person gave it up."""
    return task.state == SUCCEEDED or (task.cause == Cause.MARKED_FAILED and task.next == PERSON)


def open_step(ledger: Ledger, task: TaskState) -> str | None:
    """Words for the step that a verdict would settle, if the task has steps."""
    if task.open_step:
        return f"step {one_line(task.open_step, 30)}"
    return f"step {task.step}" if ledger.plan and ledger.plan.work.steps > 1 else None


def has_command(ledger: Ledger) -> bool:
    """Whether `resume` and `retry` have all that they need."""
    return bool(ledger.listed and ledger.plan and ledger.plan.work != Work()) and not runs_a_function(ledger)


def retry_command(ledger: Ledger, hints: Hints, ids: list[str], *, every_failure: bool = False) -> str:
    """Gives `ids` another attempt: at once if they failed, or else on the next run."""
    if has_command(ledger) and ledger.tasks[ids[0]].state == FAILED:
        return hints.command("retry", ids=() if every_failure else ids)
    return hints.command("resolve", "--as", Verdict.RERUN, ids=ids)


def for_task(ledger: Ledger, id: str, hints: Hints) -> dict[str, str]:
    """The commands that deal with one task, each under a label that says when to use it."""
    task = ledger.tasks[id]
    if task.held:
        verdicts = _labelled_verdicts(ledger, task)
        return {label: hints.command("resolve", "--as", verdict, ids=[id]) for label, verdict in verdicts.items()}
    if task.state == FAILED and task.next == PERSON and id not in ledger.removed:
        return {"To try again": retry_command(ledger, hints, [id])}
    if task.state == RUNNING:
        return {"To end it": hints.command("stop", ids=[id])}
    return {}


def _labelled_verdicts(ledger: Ledger, task: TaskState) -> dict[str, str]:
    done = "it did its work"
    undone = "it is safe to repeat"
    if task.state == NO_TRACE:
        done = "it was done elsewhere"
        undone = "it is free"
    elif step := open_step(ledger, task):
        done = f"{step} succeeded"
        undone = f"{step} is safe to repeat"
    elif runs_a_function(ledger):
        done += ", and you do not need its value"
    verdicts: dict[str, str] = {
        f"If {done}": Verdict.SUCCEEDED,
        f"If {undone}": Verdict.RERUN,
        "To give it up": Verdict.FAILED,
    }
    return {"To let it go on": Verdict.CONTINUE, **verdicts} if _can_continue(ledger, task) else verdicts


def _can_continue(ledger: Ledger, task: TaskState) -> bool:
    return ledger.has_agent and task.attempts > 0 and task.step == 1 and task.cause != Cause.CONVERSATION_GONE


def for_batch(status: Status, hints: Hints) -> list[str]:
    """What to type next. None of it clears more than one task that may have acted."""
    if status.damage:
        return [hints.command("repair")]
    busy = status.runners or status.ledger.running
    held = [group for group in status.groups if group.held]
    failed = [group.ids for group in status.groups if group.state == FAILED and group.next == PERSON]
    commands = []
    if held:
        commands += _for_held(status.ledger, held, hints)
    elif failed:
        ids = list(islice(chain.from_iterable(failed), _MOST_IDS))
        commands.append(hints.command("show", ids=ids[:1]))
        if not busy and not status.halted_on:
            commands.append(retry_command(status.ledger, hints, ids, every_failure=True))
    if status.orphans:
        commands.append(hints.command("stop", ids=status.orphans[:1]))
    if status.ledger.amendments.paused:
        commands.append(hints.command("unpause"))
    if busy:
        commands.append(hints.command("status", "--watch"))
    if onward := resume_command(status, hints) or resume_advice(status):
        commands.append(onward)
    return commands


def _for_held(ledger: Ledger, held: list[Group], hints: Hints) -> list[str]:
    first = next((group for group in held if group.state == INTERRUPTED), held[0]).ids[0]
    commands = [hints.command("show", ids=[first])]
    # Where the batch has its own inspector, a ready-made rerun would only invite a blind one.
    if not (ledger.plan and "inspect" in ledger.plan.options and ledger.tasks[first].next == INSPECT):
        verdict = Verdict.CONTINUE if _can_continue(ledger, ledger.tasks[first]) else Verdict.RERUN
        commands.append(hints.command("resolve", "--as", verdict, ids=[first]))
    if sum(len(group.ids) for group in held) > 1:
        commands.append(hints.command("resolve"))
    return commands


def resume_command(status: Status, hints: Hints) -> str | None:
    """The command that runs the rest, if there is one."""
    if status.runners or not has_command(status.ledger) or not status.has_more_to_run:
        return None
    has_budget = status.ledger.plan and "budget" in status.ledger.plan.options
    if has_budget and status.left and status.left.was_unmeasurable:
        return f"{hints.command('set', '--budget', 'off')} && {hints.command('resume')}"
    if has_budget and status.left and status.left.reason == StopReason.BUDGET:
        return hints.command("resume", "--budget", "USD")
    pause = status.ledger.pause
    if pause and pause.until > time.time():
        return hints.command("resume", "--wait")
    return hints.command("resume")


def resume_advice(status: Status) -> str | None:
    """How to run the rest of a batch that `resume` cannot run."""
    if status.runners or has_command(status.ledger) or not status.has_more_to_run:
        return None
    return "run the script again" if runs_a_function(status.ledger) else "give `fourstate run` the list and a command"
