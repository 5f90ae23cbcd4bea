"""A batch's status on one screen, or as one JSON object."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from msgspec.structs import asdict

from fourstate.api.reading.status import MOST_NAMED, Group, Status
from fourstate.core import summary
from fourstate.core.ledger import Ledger
from fourstate.core.spelling import option
from fourstate.core.states import INTERRUPTED, NO_TRACE, RUNNING, SUCCEEDED, WAIT, Cause, State, StopReason
from fourstate.views import next_steps, spend
from fourstate.views.names import Names
from fourstate.views.words import Hints, one_line, some, tasks, timestamp, when, with_detail, wrapped

_MOST_GROUPS = 3
_MOST_DETAILS = 2


def as_lines(status: Status, hints: Hints, width: int = 80, *, notes: Sequence[str] = ()) -> list[str]:
    """The status as plain text. `notes` are further sentences, to go above the next commands."""
    lines = []
    if status.damage:
        lines.append("The log is damaged. This is the batch as `repair` would leave it.")
    lines += _counts(status, width)
    sentences = [*remarks(status), *notes]
    if status.counts[NO_TRACE]:
        sentences += logs_read(status)
    for sentence in sentences:
        lines += wrapped(sentence, width)
    if halted := status.halted_on:
        lines += ["Once that is mended:", "  " + next_steps.retry_command(status.ledger, hints, halted)]
    if commands := next_steps.for_batch(status, hints):
        together = "Next: " + " · ".join(commands)
        if len(together) <= width:
            lines.append(together)
        else:
            lines.append(f"Next: {commands[0]}")
            lines += [f"      {command}" for command in commands[1:]]
    return lines


def _counts(status: Status, width: int) -> Iterator[str]:
    digits = max(len(f"{count:,}") for count in status.counts.values())
    margin = len("interrupted  ") + digits + 2
    for state, count in status.counts.items():
        if count or state != RUNNING:
            first, *rest = _beside_count(status, state, width - margin) or [""]
            yield f"{state:<13}{count:>{digits},}  {first}".rstrip()
            yield from (" " * margin + line for line in rest)


def _beside_count(status: Status, state: State, room: int) -> list[str]:
    """Which tasks are in `state`, and why."""
    ledger = status.ledger
    lines = []
    name = Names(ledger, status.inputs.get)
    ids, count = status.ungrouped(state)
    if count:
        remark = ""
        if state == NO_TRACE:
            remark = "in this log; it says nothing of other processes"
        elif state == RUNNING and count == 1:
            remark = f"started {when(ledger.tasks[ids[0]].started)}"
        lines += _with_remark([*map(name, ids)], count, remark, room)
    groups = [group for group in status.groups if group.state == state]
    for place, group in enumerate(groups[:_MOST_GROUPS]):
        lines += _with_remark([*map(name, group.ids[:MOST_NAMED])], len(group.ids), _why(ledger, group), room)
        detail = ledger.tasks[group.ids[0]].detail
        is_said_below = ledger.pause and detail == ledger.pause.message
        if place < _MOST_DETAILS and detail and not is_said_below:
            if len(group.ids) > 1:
                detail = f"{one_line(name(group.ids[0]), 20)}: {detail}"
            lines.append(one_line(f"  {detail}", max(room, 20)))
    if others := groups[_MOST_GROUPS:]:
        causes = ", ".join(dict.fromkeys(group.cause or "held" for group in others[:MOST_NAMED]))
        lines.append(f"and {sum(len(group.ids) for group in others):,} more ({one_line(causes, max(room - 22, 20))})")
    return lines


def _with_remark(names: list[str], count: int, remark: str, room: int) -> list[str]:
    """The remark goes on the same line, unless it would push out one of only a few names."""
    alone = some(names, count, room)
    if not remark:
        return [alone]
    together = f"{some(names, count, room - len(remark) - 3)} ({remark})"
    if len(together) <= room and (count > 6 or together.startswith(alone)):
        return [together]
    return [alone, f"({remark})"]


def _why(ledger: Ledger, group: Group) -> str:
    """A group's cause and fate, as in "runner died; started 02:14:07"."""
    task = ledger.tasks[group.ids[0]]
    is_alone = len(group.ids) == 1
    parts = [one_line(group.cause or "", 40)]
    if ledger.plan and ledger.plan.work.steps > 1 and group.state not in (NO_TRACE, SUCCEEDED):
        parts.append(f"step {group.step}")
    if is_alone and task.open_step:
        parts.append(f"in step {one_line(task.open_step, 20)}")
    if is_alone and group.state == INTERRUPTED and group.held and task.started:
        parts.append(f"started {when(task.started)}")
    if is_alone and group.next == WAIT and task.not_before:
        parts.append(f"retry due at {when(task.not_before)}")
    else:
        parts.append(next_steps.fate(group.state, group.next))
    return "; ".join(filter(None, parts))


def remarks(status: Status) -> Iterator[str]:
    """Sentences about the batch as a whole."""
    ledger = status.ledger
    name = Names(ledger, status.inputs.get)

    def named(ids: list[str], room: int) -> str:
        return some([*map(name, ids[:MOST_NAMED])], len(ids), room)

    if ledger.list_in_doubt:
        yield "Damage took the list or the command, so there may be more tasks, and they may have run."
    elif ledger.listed is None:
        yield "No list has been recorded, so no task has started."
    if spent := spend.of_batch(ledger):
        yield spent
    if status.runners:
        runners = [f"pid {runner.pid} on {runner.host}" for runner in status.runners]
        yield f"{'Runners' if len(runners) > 1 else 'Runner'}: {some(runners[:MOST_NAMED], len(runners), 70)}."
    if ledger.submissions:
        from fourstate.views import submissions

        yield from submissions.remarks(ledger)
    if status.orphans:
        are_agents = ledger.has_agent and all(ledger.tasks[id].step == 1 for id in status.orphans)
        outlook = "The next run records an agent's answer." if are_agents else "No result will be recorded."
        yield f"Still alive, though the runner died: {named(status.orphans, 60)}. {outlook}"
    if lacking := summary.lacking_values(ledger):
        yield f"Succeeded, but the value could not be stored: {named(lacking, 60)}. batch.rescue(id) loads a copy."
    if ledger.pause or ledger.amendments.paused:
        from fourstate.views import notices

        if ledger.pause and status.has_more_to_run:
            yield f"Paused. {notices.pause(ledger.pause, name)}"
        if ledger.amendments.paused:
            yield notices.paused_by_person(ledger.amendments.paused)
    if ledger.after:
        from fourstate.views import order

        yield from order.remarks(ledger)
    if stopped := _why_it_stopped(status):
        yield stopped
    held = [id for group in status.groups if group.held and group.state == INTERRUPTED for id in group.ids]
    if refused := sum(ledger.tasks[id].refused for id in held):
        yield (
            f"Held because a limit refused the call: {refused:,}. If the function does nothing lasting before that "
            "call, run the script again with limit_acted=False, which clears them."
        )
    if len(held) - refused > 3:
        yield "To settle many at once, give `resolve --all` an --inspect script, or one verdict with --as."
    if status.conflicts:
        yield (
            f"Conflict: {named(status.conflicts, 40)}. A result came after the task had been "
            "settled or cleared, so it may have acted twice or be recorded wrongly. `show` has both."
        )
    if status.removed:
        yield f"No longer on the list, but shown until settled: {named(status.removed, 60)}."


def _why_it_stopped(status: Status) -> str | None:
    """Why the last runner left work undone, unless another line says so already."""
    left = status.left
    if left is None or left.reason in (StopReason.FINISHED, StopReason.LIMIT, StopReason.PAUSED) or status.orphans:
        return None
    if not status.counts[NO_TRACE] and not status.groups:
        return None
    if left.reason == StopReason.DIED and any(group.state == INTERRUPTED for group in status.groups):
        return None
    detail = one_line(left.detail, 200)
    if left.reason == StopReason.HALT:
        return f'The batch halted at {when(left.at)}: {tasks(len(left.tasks))} in a row ended with "{detail}".'
    return with_detail(f"The last runner {how_it_ended(left.reason)}", detail).rstrip(".") + "."


def how_it_ended(reason: StopReason) -> str:
    """The end of a sentence about a runner."""
    endings = {
        StopReason.FINISHED: "finished",
        StopReason.LIMIT: "stopped at a limit",
        StopReason.HALT: "halted",
        StopReason.SUBMITTED: "left its tasks with the provider",
        StopReason.JOB_ENDED: "stopped when the provider's job expired or was cancelled",
        StopReason.PARENT_DIED: "stopped because its process was killed",
        StopReason.DIED: "died",
        StopReason.REBOOTED: "died when its host went down",
        StopReason.LOST_CONTACT: "is out of contact",
        StopReason.SIGNAL: "was stopped by a signal",
        StopReason.ASKED: "was asked to stop",
        StopReason.MAX_TASKS: f"stopped at its {option('max_tasks')}",
        StopReason.BUDGET: f"stopped at its {option('budget')}",
        StopReason.PAUSED: "found the batch paused",
        StopReason.UNTIL: f"stopped at its {option('until')} time",
    }
    return endings.get(reason, f"stopped early ({one_line(reason)})")


def logs_read(status: Status) -> Iterator[str]:
    """What "no trace" speaks for."""
    yield f"Log read: {one_line(status.where)}"
    options = status.ledger.plan.options if status.ledger.plan else {}
    checks = [f"reads {one_line(other)}" for other in options.get("also", ())]
    if "unclaimed" in options:
        checks.append(f"asks `{one_line(options['unclaimed'], 80)}`")
    if checks:
        yield f"Before a task's first start, a run also {' and '.join(checks)}."


def as_json(status: Status) -> dict[str, Any]:
    from fourstate.views import order, submissions

    ledger = status.ledger
    options = ledger.plan.options if ledger.plan else {}
    pause: dict[str, Any] | None = None
    if ledger.pause:
        pause = {
            "kind": ledger.pause.kind,
            "until": timestamp(ledger.pause.until),
            "stated": ledger.pause.stated,
            "message": ledger.pause.message,
            "task": ledger.pause.task,
        }
    if paused := ledger.amendments.paused:
        pause = {"kind": "person", "until": None, "stated": False, "message": f"paused by {paused.by}", "task": None}
    stopped = None
    if (left := status.left) and left.reason:
        stopped = {"reason": left.reason, "at": timestamp(left.at), "detail": left.detail, "tasks": left.tasks}
    return {
        "counts": status.counts,
        "total": status.total,
        "held": sum(len(group.ids) for group in status.groups if group.held),
        "exit_code": status.exit_code,
        "logs": [status.where],
        "also": options.get("also", []),
        "unclaimed": options.get("unclaimed"),
        "groups": [
            {**asdict(group), "count": len(group.ids), "ids": group.ids[:MOST_NAMED]} for group in status.groups
        ],
        "running": [
            {"id": id, "attempt": start.attempt, "step": start.step, "started": timestamp(start.at)}
            for id, start in ledger.running.items()
        ],
        "runners": [
            {"host": runner.host, "pid": runner.pid, "user": runner.user, "jobs": runner.jobs}
            for runner in status.runners
        ],
        "spent": spend.as_json(ledger.spent),
        "submissions": submissions.as_json(ledger),
        "pause": pause,
        "waiting": [{"id": id, "for": ids[:MOST_NAMED]} for id, ids in islice(order.waiting(ledger), MOST_NAMED)],
        "stopped": stopped,
        "conflicts": status.conflicts,
        "removed": status.removed,
        "damage": status.damage,
        "unsynced": [id for group in status.groups if group.cause == Cause.UNSYNCED and group.held for id in group.ids],
    }
