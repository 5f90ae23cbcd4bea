"""One task in full, as text or as JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import asdict

from fourstate.api.reading.details import TaskDetails, WorkspaceChanges
from fourstate.api.reading.stored import StoredOutput
from fourstate.api.reading.tasks import spent_by
from fourstate.core.records import Decision, Hold, Joined, Note, Result, Start, Step, TaskRecord
from fourstate.core.scheduling.eligibility import waits_for
from fourstate.core.states import CLEARED, INTERRUPTED, NO_TRACE, PERSON, PRESUMED, RUNNING, Cause, Verdict
from fourstate.core.summary import runs_a_function
from fourstate.core.tasklist.rows import cell_text
from fourstate.views import branches, conversation, next_steps, order, spend, task_line
from fourstate.views.words import Hints, one_line, plain, some, span, timestamp, when, with_detail

_TEXT_BYTES = 4000
_JSON_BYTES = 1_000_000
_MOST_LINES = 30
_JSON_FIELDS = ("attempt", "step", "state", "exit", "cause", "detail", "verdict", "by", "note", "name", "done", "kind")
_VERDICTS = {
    Verdict.SUCCEEDED: "marked succeeded",
    Verdict.FAILED: "marked failed",
    Verdict.RERUN: "cleared to run",
    Verdict.CONTINUE: "cleared to continue",
    Verdict.HELD: "held",
}


def as_json(details: TaskDetails) -> dict[str, Any]:
    task = details.task
    workspace = None
    if changes := details.workspace:
        workspace = asdict(changes) | {"files": [{"path": path, "change": how} for path, how in changes.files]}
    return msgspec.structs.asdict(task.summary()) | {
        "logs": [details.where],
        "stdout": task.output(partial=True).tail(_JSON_BYTES),
        "stderr": task.output(stderr=True, partial=True).tail(_JSON_BYTES),
        "value": _raw(task.value()) if runs_a_function(details.ledger) else None,
        "history": [_event_as_json(details, event) for event in task.events],
        "workspace": workspace,
        "conversation": conversation.as_json(details.conversation),
        "spent": spend.as_json(task.spent()),
        "worktree": branches.as_json(details.branch) if details.branch else None,
    }


def _event_as_json(details: TaskDetails, event: TaskRecord | Hold) -> dict[str, Any]:
    task = details.task
    found: dict[str, Any] = {"type": type(event).__name__.lower(), "at": timestamp(event.at)}
    found |= {name: getattr(event, name) for name in _JSON_FIELDS if hasattr(event, name)}
    if isinstance(event, Start):
        found["runner"] = runner_name(details.runners.get(event.runner))
    if isinstance(event, Result):
        found["stdout"] = task.stored(event.out).tail(_JSON_BYTES)
        found["stderr"] = task.stored(event.err).tail(_JSON_BYTES)
        if event.spent:
            found["spent"] = spend.as_json(spent_by([event]))
    if isinstance(event, Result | Decision) and event.continuation:
        found["continuation"] = {"reason": event.continuation.reason, "say": event.continuation.say}
    if isinstance(event, Decision):
        found["evidence"] = task.stored(event.evidence).tail(_JSON_BYTES)
    if isinstance(event, Result | Decision | Step):
        found["value"] = _raw(task.value_in(event))
    if isinstance(event, Note) and event.late:
        found["result"] = _event_as_json(details, event.late)
    return found


def _raw(value: StoredOutput) -> msgspec.Raw | None:
    return msgspec.Raw(b"".join(value.chunks())) if value else None


def as_lines(details: TaskDetails, hints: Hints, *, full: bool = False) -> list[str]:
    """Unless it is to be `full`, each output is cut down to its end."""
    task = details.task
    lines = [task_line.line(details.ledger, task.id, task.input)]
    if task.current.state == NO_TRACE:
        lines.append(f"No attempt is in {one_line(details.where)}; that says nothing of other processes.")
    if spent := spend.cost_and_tokens(task.spent()):
        lines.append(f"Spent: {spent}.")
    if task.current.next and (earlier := waits_for(details.ledger, task.id)):
        lines.append(order.sentence(details.ledger, task.id, earlier))
    if task.input != task.id:
        lines += ["", "Input", *(f"  {line}" for line in _split(input_text(task.input)))]
    if task.events:
        lines += ["", "History", *(f"  {line}" for line in HistoryInWords(details, full=full).lines())]
    if details.conversation:
        lines += ["", *conversation.as_lines(details.conversation)]
    if details.branch:
        lines += ["", *branches.as_lines(details.branch)]
    if details.workspace:
        lines += ["", *workspace_lines(details.workspace)]
    if step := _step_in_doubt(details):
        lines += ["", f"A verdict is about {step} alone. Earlier steps are not repeated."]
    if commands := commands_for(details, hints):
        margin = max(map(len, commands)) + 1
        lines += ["", *(f"{label + ':':<{margin}} {command}" for label, command in commands.items())]
    return lines


def _step_in_doubt(details: TaskDetails) -> str | None:
    task = details.task.current
    plan = details.ledger.plan
    if not task.held or task.state != INTERRUPTED:
        return None
    step = next_steps.open_step(details.ledger, task)
    if step and plan and 1 < task.step <= plan.work.steps:
        return f"{step} (`{one_line(plan.work.then[task.step - 2], 60)}`)"
    return step


def commands_for(details: TaskDetails, hints: Hints) -> dict[str, str]:
    if details.damaged:
        return {"To mend the log first": hints.command("repair")}
    return next_steps.for_task(details.ledger, details.task.id, hints)


def input_text(input: Any) -> str:
    if isinstance(input, dict):
        return "\n".join(f"{name}: {cell_text(cell)}".replace("\n", "\n  ") for name, cell in input.items())
    return cell_text(input)


def value_text(json: str) -> str:
    """A function's value for reading: text as it is, and anything else indented. `json` may end in an ellipsis."""
    if json[:1] not in '"[{':  # a number, say
        return json
    with suppress(ValueError):
        if not json.startswith('"'):
            return msgspec.json.format(json)
        if json.endswith('"'):
            return msgspec.json.decode(json, type=str)
        whole_escapes = re.match(r'"(?:[^\\]|\\u\w{4}|\\[^u])*+', json.removesuffix("…"))
        if whole_escapes:
            return msgspec.json.decode(whole_escapes[0] + '"', type=str) + "…"
    return json


def runner_name(joined: Joined | None) -> str | None:
    return f"pid {joined.pid} on {joined.host}" if joined and joined.pid else None


def decision_in_words(decision: Decision) -> str:
    return with_detail(f"{_VERDICTS[decision.verdict]} by {decision.by}", decision.note)


class HistoryInWords:
    """Each of a task's records in words, with the output that it holds."""

    def __init__(self, details: TaskDetails, *, full: bool = False) -> None:
        self._details = details
        self._task = details.task
        self._full = full
        self._started_at = {(one.start.attempt, one.start.step): one.start.at for one in details.task.attempts}

    def lines(self) -> Iterator[str]:
        task = self._task
        for event in task.events:
            yield from self._event(event)
        if task.current.state == RUNNING and task.attempts:
            yield from self._quoted("stdout so far", task.printed_by(task.attempts[-1]))
            title = "activity" if self._is_agents(task.attempts[-1].start.step) else "stderr"
            yield from self._quoted(f"{title} so far", task.printed_by(task.attempts[-1], stderr=True))

    def _is_agents(self, step: int) -> bool:
        return step == 1 and self._details.ledger.has_agent

    def _event(self, event: TaskRecord | Hold) -> Iterator[str]:
        task = self._task
        at = when(event.at)
        match event:
            case Start():
                yield one_line(f"{at}  {self._start(event)}")
            case Result():
                yield from self._result(event)
            case Step():
                yield one_line(f"{at}  step {event.name} {'finished' if event.done else 'began'}")
                yield from self._quoted("value", task.value_in(event))
            case Decision():
                yield one_line(f"{at}  {decision_in_words(event)}")
                if event.continuation:
                    yield from self._quoted("to the agent", task.stored(event.continuation.say))
                yield from self._quoted("evidence", task.stored(event.evidence))
                yield from self._quoted("value", task.value_in(event))
            case Hold():
                verdict = _VERDICTS[Verdict.HELD if event.next == PERSON else Verdict.RERUN]
                yield one_line(with_detail(f"{at}  {verdict} by {event.by}", event.cause, event.detail))
            case Note(late=Result() as late):
                kind = "conflict" if event.kind == "conflict" else "late result"
                yield from self._result(late, f"{kind}: attempt {late.attempt} had in fact ")
            case Note(kind="kept"):
                yield f"{at}  kept as it was, though its input or command changed"
            case Note(kind="restored"):
                yield f"{at}  its result stands again, since the change was undone"
            case Note(kind="steps"):
                yield f"{at}  the batch's steps changed, and are numbered anew from here"
            case Note(kind="renamed"):
                yield one_line(f"{at}  got this id; it was {(event.data or {}).get('was')}")

    def _start(self, start: Start) -> str:
        plan = self._details.ledger.plan
        words = f"attempt {start.attempt}"
        if start.step > 1 or (plan and plan.work.then):
            words += f", step {start.step},"
        runner = runner_name(self._details.runners.get(start.runner))
        return f"{words} started ({runner})" if runner else f"{words} started"

    def _result(self, result: Result, lead: str = "") -> Iterator[str]:
        at = "(now)   " if result in self._details.findings else when(result.at)
        took = _length(result.at - self._started_at.get((result.attempt, result.step), result.at))
        if result.cause in PRESUMED:
            words = f"found interrupted: {result.cause}"
        elif result.cause == Cause.BETWEEN_STEPS:
            words = f"step {result.step} succeeded after {took}"
        else:
            words = with_detail(f"{result.state} after {took}", result.cause)
        if result.spent:
            words += f"; {spend.cost(spent_by([result]))}"
        yield one_line(f"{at}  {lead}{words}")
        # The detail of a command that ended by itself is its last line, which is about to be quoted.
        is_quoted_below = result.state != INTERRUPTED and result.exit is not None and (result.out or result.err)
        is_agents = self._is_agents(result.step)
        if result.detail and (is_agents or not is_quoted_below):
            yield f"  {one_line(result.detail)}"
        if result.continuation and result.next in CLEARED:
            yield f"  It continues: {one_line(result.continuation.reason)}."
        if is_agents:
            yield from self._quoted("activity", self._task.stored(result.err))
            yield from self._quoted("answer", self._task.stored(result.out))
            return
        yield from self._quoted("stdout", self._task.stored(result.out))
        yield from self._quoted("stderr", self._task.stored(result.err))
        yield from self._quoted("value", self._task.value_in(result))

    def _quoted(self, title: str, output: StoredOutput) -> Iterator[str]:
        if not output:
            return
        if title != "value":
            text = output.tail(None if self._full else _TEXT_BYTES)
        else:
            text = value_text(output.head(output.size if self._full else _TEXT_BYTES))
        lines = _split(text)
        if len(lines) > _MOST_LINES and not self._full:
            lines = ["[earlier lines left out; `show --full` has them]", *lines[-_MOST_LINES:]]
        yield f"  {title}:"
        yield from (f"  │ {line}" for line in lines)


def workspace_lines(changes: WorkspaceChanges) -> list[str]:
    lines = [f"commit   {commit}" for commit in changes.commits]
    lines += [f"{how:<9}{path}" for path, how in changes.files]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"and {len(lines) - _MOST_LINES:,} more, which `show --json` lists"]
    if changes.problem:
        lines.append(f"Note: {changes.problem}.")
    if not lines:
        lines.append("No commits, and no files changed.")
    if shared := changes.shared_with:
        lines += ["Other tasks shared this tree, so some changes may be theirs:", some(shared[:20], len(shared), 70)]
    title = f"Changes in {changes.folder} since attempt {changes.attempt} began"
    return [one_line(title), *(f"  {one_line(line)}" for line in lines)]


def _length(seconds: float) -> str:
    return f"{max(seconds, 0):.2f}s" if seconds < 10 else span(seconds)


def _split(text: str) -> list[str]:
    return plain(text.replace("\r\n", "\n")).removesuffix("\n").split("\n")
