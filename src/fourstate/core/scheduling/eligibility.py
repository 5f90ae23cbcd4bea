"""May this task start? The scheduler, the exit code and a dry run all ask here.

This is about the task alone. Whether the run as a whole may start anything just now is for the gates to say.
"""

from __future__ import annotations

from fourstate.core.ledger import Ledger
from fourstate.core.states import CLEARED, SUCCEEDED
from fourstate.core.transitions import TaskState


def may_start(ledger: Ledger, id: str, task: TaskState) -> bool:
    """Whether a run starts it with nobody's help, once any back-off is over and the gates are open."""
    return is_cleared(ledger, id, task) and not (ledger.after and waits_for(ledger, id))


def is_cleared(ledger: Ledger, id: str, task: TaskState) -> bool:
    """Whether it may start as soon as the tasks that it comes after have succeeded."""
    return task.next in CLEARED and id not in ledger.removed


def waits_for(ledger: Ledger, id: str) -> list[str]:
    """The tasks that it comes after, and that have yet to succeed."""
    return [other for other in ledger.after.get(id, ()) if not has_succeeded(ledger, other)]


def has_succeeded(ledger: Ledger, id: str) -> bool:
    """One that has been cleared to run again has not."""
    task = ledger.tasks.get(id)
    if task is None:
        return ledger.omitted > 0
    return task.state == SUCCEEDED and task.next is None
