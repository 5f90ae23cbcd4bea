"""One task as `review` shows it: its answer, its checks, its cost and its diff."""

from __future__ import annotations

from collections.abc import Iterator

from fourstate.api.reading.details import TaskDetails
from fourstate.core.states import SUCCEEDED, Cause
from fourstate.views import branches, conversation, spend, task_line
from fourstate.views.details import input_text
from fourstate.views.words import one_line, plain

_MOST_BYTES = 4000
_MOST_DIFF_LINES = 80
_CHECK_BYTES = 600


def as_lines(details: TaskDetails) -> list[str]:
    task = details.task
    lines = [task_line.line(details.ledger, task.id, task.input)]
    if spent := spend.cost_and_tokens(task.spent()):
        lines.append(f"Spent: {spent}.")
    lines += conversation.remarks(details.conversation)
    if task.input != task.id:
        lines += _section("Input", input_text(task.input)[:_MOST_BYTES])
    lines += _section("Answer", task.output(partial=True).tail(_MOST_BYTES))
    lines += _section("Checks", "\n".join(_checks(details)))
    if details.branch:
        lines += ["", *branches.as_lines(details.branch)]
    shown = task.diff().splitlines()
    if len(shown) > _MOST_DIFF_LINES:
        shown[_MOST_DIFF_LINES:] = [f"[{len(shown) - _MOST_DIFF_LINES:,} more lines]"]
    return [*lines, *_section("Diff", "\n".join(shown)), ""]


def _checks(details: TaskDetails) -> Iterator[str]:
    task = details.task
    scripts = details.ledger.plan.work.then if details.ledger.plan else ()
    for step, script in enumerate(scripts, 2):
        name = one_line(script, 60)
        latest = task.latest(step)
        result = latest.result if latest else None
        if latest is None or result is None or (step > task.current.step and task.current.state != SUCCEEDED):
            yield f"not run  {name}"
        elif result.state == SUCCEEDED or result.cause == Cause.BETWEEN_STEPS:
            yield f"passed   {name}"
        else:
            yield f"{result.state:<9}{name} ({result.cause})"
            output = task.printed_by(latest, stderr=True) or task.printed_by(latest)
            yield from (f"  │ {line}" for line in output.tail(_CHECK_BYTES).splitlines())


def _section(title: str, text: str) -> list[str]:
    return ["", title, *(f"  {line}" for line in plain(text).rstrip().split("\n"))] if text.strip() else []
