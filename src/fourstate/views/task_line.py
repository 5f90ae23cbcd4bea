"""One task a line."""

from __future__ import annotations

from typing import Any

from fourstate.api.reading.status import next_of
from fourstate.core.ledger import Ledger
from fourstate.core.states import INSPECT
from fourstate.core.transitions import TaskState
from fourstate.views.names import name_of
from fourstate.views.next_steps import fate
from fourstate.views.words import one_line


def standing(ledger: Ledger, id: str, task: TaskState) -> str:
    """What there is to say of a task beyond its state."""
    next = next_of(ledger, id, task)
    parts = [task.cause]
    if task.step > 1 and next is not None:
        parts.append(f"step {task.step}")
    if task.open_step:
        parts.append(f"in step {task.open_step}")
    if task.attempts > 1:
        parts.append(f"{task.attempts} attempts")
    parts.append("held for inspection" if next == INSPECT else fate(task.state, next))
    if task.conflict:
        parts.append("conflict")
    if id in ledger.removed:
        parts.append("no longer on the list")
    return one_line("; ".join(filter(None, parts)))


def line(ledger: Ledger, id: str, input: Any = None) -> str:
    """It always has the id, which commands take. A hashed one is followed by the row's cells."""
    task = ledger.tasks[id]
    text = f"{task.state:<13}{one_line(id)}"
    if (name := name_of(ledger, id, input)) != id:
        text += f"  {name}"
    about = standing(ledger, id, task)
    return f"{text}  ({about})" if about else text
