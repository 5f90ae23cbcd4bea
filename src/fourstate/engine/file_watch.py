"""For a run whose tasks name files: have each result stamp them, and find those that were replaced since."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from fourstate.core.options import RERUN
from fourstate.core.states import FAILED, RUNNING
from fourstate.core.transitions import TaskState
from fourstate.engine.later_stages import stamps_of_later_stages
from fourstate.engine.listed_files import ListedFiles
from fourstate.engine.run_setup import RunRequest
from fourstate.log import history
from fourstate.log.journal import Journal
from fourstate.stores.base import Store


def watch_files(
    request: RunRequest, fields: set[str], store: Store, earlier: Journal | None, input_of: Callable[[str], Any]
) -> None:
    """`fields` are the parts of an input that name files. `input_of` knows the tasks that are added later."""
    request.plan = replace(request.plan, file_fields=tuple(sorted(fields)))
    inputs: Mapping[str, Any] = {}
    if request.task_list:
        inputs = request.task_list.by_id
    elif earlier:
        inputs = history.inputs(earlier)
    files = ListedFiles(request.plan, inputs.values(), in_worktrees=bool(earlier and earlier.ledger.has_worktrees))
    request.stamp_of = lambda start: files.stamp(inputs[start.id] if start.id in inputs else input_of(start.id), start)
    if earlier and earlier.ledger.plan and earlier.ledger.plan.file_fields:
        later_stages = stamps_of_later_stages(store, earlier)
        request.replaced |= files.replaced(earlier, inputs, partial(_minds_files_of, request), later_stages)


def _minds_files_of(request: RunRequest, task: TaskState) -> bool:
    has_finished_steps = task.step > 1 or any(step.done for step in (task.steps or {}).values())
    if task.state == RUNNING and task.steps and request.options.get("join"):
        return False  # its function may be at work on them
    if task.state != FAILED:
        return has_finished_steps or task.is_done
    # A failure is no stale answer, so its new file is no news, unless it goes on from steps that had the old.
    reruns = request.options.get("changed") == RERUN and not request.carries_on
    return reruns or (has_finished_steps and bool(request.options.get("retry_failed")))
