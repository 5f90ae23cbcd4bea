"""`output`: what the tasks printed, or what a function returned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import Struct

from fourstate.api.reading.reader import Reader
from fourstate.api.reading.stored import StoredOutput
from fourstate.api.reading.tasks import read_tasks
from fourstate.core.decisions import find
from fourstate.core.ledger import Ledger
from fourstate.core.prefixes import full_ids
from fourstate.core.summary import runs_a_function
from fourstate.errors import UsageError


class TaskOutput(Struct, gc=False):
    id: str
    content: StoredOutput
    is_value: bool  # a function's value as JSON, rather than printed bytes
    finished: bool
    is_stale: bool  # the task is to run again


def read_output(
    reader: Reader, ids: Sequence[str] = (), *, step: int = 1, stderr: bool = False
) -> Iterator[TaskOutput]:
    """In list order. Output that is partial or stale is given only if it is named in `ids`."""
    ledger = reader.ledger
    check_step(ledger, step)
    chosen = named_tasks(ledger, ids) or None
    gives_values = runs_a_function(ledger) and not stderr
    for task in read_tasks(reader, chosen, inputs=False):
        if gives_values:
            value = task.value()
            yield TaskOutput(task.id, value, is_value=True, finished=bool(value), is_stale=task.is_stale())
        else:
            attempt = task.latest(step)
            content = task.output(step, stderr=stderr, partial=bool(ids))
            finished = bool(attempt and attempt.finished)
            yield TaskOutput(task.id, content, is_value=False, finished=finished, is_stale=task.is_stale(step))


def named_tasks(ledger: Ledger, ids: Sequence[str]) -> dict[str, None]:
    """`ids` in list order, each once. An unknown one is refused."""
    named = {id for id in full_ids(ledger, ids) if find(ledger, id)}
    return {id: None for id in ledger.tasks if id in named} if named else {}


def check_step(ledger: Ledger, step: int) -> None:
    last_step = ledger.plan.work.steps if ledger.plan else 1
    if step > last_step:
        raise UsageError(f"There is no step {step}: this batch's last step is {last_step}.")
