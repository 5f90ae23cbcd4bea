"""What a run tells a person as it goes. The command and the library use the same words."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from fourstate.core.ledger import Ledger
from fourstate.core.limits import is_short
from fourstate.core.outcomes import MOST_CUTOFFS
from fourstate.core.records import Continuation, Decision, Hold, Note, Pause, Paused, Record, Result
from fourstate.core.spelling import option
from fourstate.core.states import CLEARED, FAILED, NOT_IN_DOUBT, PERSON, RUN, RUNNING, WAIT, Cause, State, Verdict
from fourstate.views.words import Hints, one_line, only_ignored, span, tasks, when

if TYPE_CHECKING:
    from fourstate.api.tally import Tally

LIMITS = {"cap": "a usage cap", "rate": "a rate limit", "auth": "a lost login", "outage": "an outage"}


def pause(paused: Pause, name: Callable[[str], str] = str) -> str:
    """What paused the batch, and until when."""
    left = paused.until - time.time()
    until = f"{when(paused.until)} (in {span(left)})" if left > 0 else when(paused.until)
    if paused.stated:
        end = f"It resets at {until}." if left > 0 else f"It was due to reset at {until}."
    else:
        end = f"No reset time is known; a run can try again from {until}."
    met = f"Task {one_line(name(paused.task), 60)} met {LIMITS[paused.kind]}"
    return f'{met}: "{one_line(paused.message, 200).rstrip(".")}". {end}'


def paused_by_person(paused: Paused) -> str:
    return f"The batch was paused by {one_line(paused.by, 40)} at {when(paused.at)}."


def of_record(
    record: Record, ledger: Ledger, options: Mapping[str, Any], hints: Hints, name: Callable[[str], str] = str
) -> str | None:
    """A notice for a record that a runner has just committed, if it deserves one."""
    match record:
        case Pause():
            return f"{pause(record, name)} {waiting(record, options)}"
        case Result(continuation=Continuation(reason=reason)) if record.next == RUN:
            ended = (
                f"{_task_and_step(record, ledger, name)} {'failed' if record.state == FAILED else 'was interrupted'}"
            )
            return f"{ended} ({record.cause}). It will continue: {reason}."
        case Result(state=State.FAILED, step=1) if ledger.has_agent and not options.get("quiet"):
            return f"Task {one_line(name(record.id), 60)} failed ({record.cause}): {one_line(record.detail, 300)}"
        case Result(state=State.FAILED) if not options.get("quiet"):
            again = f" It gets another attempt in {span(record.not_before - record.at)}." if record.next == WAIT else ""
            return f"{_task_and_step(record, ledger, name)} failed ({record.cause}).{again}"
        case Result(state=State.INTERRUPTED) if record.cause not in NOT_IN_DOUBT:
            return f"{_task_and_step(record, ledger, name)} was interrupted ({record.cause}). {_fate(record, options)}"
        case Decision():
            why = record.note or f"it is {record.by}"
            return f"Task {one_line(name(record.id), 60)}: {why}. {_effect(record)}."
        case Hold():
            return f"Task {one_line(name(record.task), 60)} is held: {one_line(record.detail, 200)}."
        case Note(kind="conflict"):
            show = hints.command("show", ids=[record.id])
            return f"The result of {one_line(name(record.id), 60)} came after somebody had decided otherwise: {show}"
    return None


def of_answer(result: Result, name: Callable[[str], str] = str) -> str | None:
    """What the answer of an agent that succeeded may not admit."""
    conversation = (result.facts or {}).get("conversation", {})
    if result.state == FAILED or "changed" not in conversation:
        return None
    unchanged = "changed nothing more" if conversation.get("follow_up") else "changed nothing"
    if ignored := conversation.get("ignored"):
        unchanged = only_ignored(ignored)
    remarks = [] if conversation["changed"] else [unchanged]
    remarks += [f"was denied {one_line(denial, 200)}" for denial in conversation.get("denials", ())[:3]]
    return f"Task {one_line(name(result.id), 60)} {'; '.join(remarks)}." if remarks else None


def _task_and_step(result: Result, ledger: Ledger, name: Callable[[str], str]) -> str:
    has_steps = ledger.plan is not None and ledger.plan.work.steps > 1
    return f"Task {one_line(name(result.id), 60)}" + (f", step {result.step}," if has_steps else "")


def _effect(decision: Decision) -> str:
    if decision.verdict == Verdict.RERUN:
        return "Cleared to run again"
    if decision.verdict == Verdict.CONTINUE:
        return "Cleared to continue"
    if decision.verdict != Verdict.SUCCEEDED:
        return "Still held"
    return f"Step {decision.step - 1} succeeded" if decision.cause == Cause.BETWEEN_STEPS else "It has succeeded"


def _fate(result: Result, options: Mapping[str, Any]) -> str:
    if result.next == RUN:
        return "It had done nothing yet, so it will run again."
    if result.next == PERSON:
        return f"That is {MOST_CUTOFFS} cutoffs in a row, so it waits for a person."
    if result.cause == Cause.CONVERSATION_GONE:
        return "It is held, since it could only start again from the beginning."
    if "conversation" in (result.facts or ()) and not options.get("continue_"):
        return f"It is held. {one_line(result.detail[:1].upper() + result.detail[1:], 200)}".rstrip()
    if options.get("continue_") or "inspect" in options or options.get("idempotent"):
        return "It may have acted in part."
    if result.cause == Cause.LIMIT:
        return (
            f"It may have acted first, so it is held. Waiting does not clear it: that takes {option('inspect')}, "
            f"{option('idempotent', True)} or `fourstate resolve`."
        )
    return "It may have acted in part, so it is held until it is inspected."


def is_waited_for(paused: Pause, options: Mapping[str, Any]) -> bool:
    return options.get("wait") or is_short(paused.kind, paused.until - time.time(), paused.streak)


def waiting(paused: Pause, options: Mapping[str, Any]) -> str:
    if is_waited_for(paused, options):
        return "Waiting until then."
    return (
        f"Nothing more starts: {option('wait', True)} sleeps until then, and {option('now', True)} starts regardless."
    )


def of_tally(tally: Tally) -> str:
    if not tally.done_before:
        return f"{tasks(tally.ran_now)} ran now, and none was done before."
    were = "was" if tally.done_before == 1 else "were"
    latest = f" (the batch's last success was at {when(tally.last_done)})" if tally.last_done else ""
    return f"{tasks(tally.ran_now)} ran now, and {tally.done_before:,} {were} done before{latest}."


def nothing_started(ledger: Ledger) -> str:
    left = [task for _, task in ledger.shown() if task.next or task.state == RUNNING]
    if not left:
        return f"Nothing to run: every task has succeeded already. {option('new', True)} would run them all again."
    from fourstate.views import order

    failed = sum(task.state == FAILED and task.next == PERSON for task in left)
    behind = sum(1 for _ in order.waiting(ledger))
    reasons = {
        "still running": len(ledger.running),
        "held, to be inspected or resolved first": sum(task.held for task in left),
        f"failed, which only `retry` or {option('retry_failed', True)} runs again": failed,
        "waiting for other tasks": behind,
        "left for a later run": sum(task.next in CLEARED for task in left) - behind,
    }
    return "Nothing was started: " + "; ".join(f"{count:,} {why}" for why, count in reasons.items() if count) + "."
