"""`show`: all that is known of one task."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from fourstate.api.reading.reader import Reader
from fourstate.api.reading.tasks import LoggedTask, read_tasks
from fourstate.core.decisions import find
from fourstate.core.ledger import Ledger
from fourstate.core.prefixes import full_id
from fourstate.core.records import Joined, Note, Result, Start
from fourstate.log import history

if TYPE_CHECKING:
    from fourstate.api.reading.branches import TaskBranch


class WorkspaceChanges(Struct, frozen=True):
    """What changed in the work tree since the task's last attempt began, and who else was at work there."""

    folder: str
    attempt: int
    commits: list[str]
    files: list[tuple[str, str]]  # a path, and how it changed
    problem: str | None
    shared_with: list[str]


class ShownConversation(Struct, frozen=True):
    """The denials, the calls and `changed` are of the latest request to the agent."""

    agent: str
    id: str
    events: str  # the path of the latest attempt's raw stream, on the host that ran it
    is_follow_up: bool
    changed: bool | None
    ignored: tuple[str, ...]
    denials: tuple[str, ...]
    open_calls: tuple[str, ...]


class TaskDetails(Struct, frozen=True):
    task: LoggedTask
    ledger: Ledger
    where: str
    damaged: bool
    runners: dict[str, Joined]
    findings: list[Result]  # results that follow from a runner's death, and that the log does not hold yet
    workspace: WorkspaceChanges | None
    conversation: ShownConversation | None
    branch: TaskBranch | None


def show(reader: Reader, id: str) -> TaskDetails:
    id = full_id(reader.ledger, id)
    find(reader.ledger, id)
    [details] = show_each(reader, [id])
    return details


def show_each(reader: Reader, ids: Iterable[str]) -> Iterator[TaskDetails]:
    joinings = reader.snapshot.journal.scan(b'{"type":"runner"')  # read only as far as the tasks need
    runners: dict[str, Joined] = {}
    for task in read_tasks(reader, list(ids)):
        needed = {event.runner for event in task.events if isinstance(event, Start)}
        while not needed <= runners.keys() and (record := next(joinings, None)):
            if isinstance(record, Joined):
                runners[record.runner] = record
        yield TaskDetails(
            task=task,
            ledger=reader.ledger,
            where=reader.where,
            damaged=reader.damage is not None,
            runners=runners,
            findings=reader.snapshot.findings,
            workspace=_workspace_changes(reader, task),
            conversation=_conversation(reader, task.id),
            branch=_branch_of(reader, task.id),
        )


def _branch_of(reader: Reader, id: str) -> TaskBranch | None:
    if not reader.ledger.has_worktrees:
        return None
    from fourstate.api.reading.branches import branch_of

    return branch_of(reader, id)


def _conversation(reader: Reader, id: str) -> ShownConversation | None:
    if not reader.ledger.has_agent:
        return None
    from fourstate.agents.conversation import Conversation

    found = Conversation.of(reader.ledger, id)
    if found is None:
        return None
    return ShownConversation(
        agent=found.client,
        id=found.id,
        events=f"{reader.snapshot.journal.log.folder}/{found.events}",
        is_follow_up=bool(found.follow_up),
        changed=found.changed,
        ignored=found.ignored,
        denials=found.denials,
        open_calls=() if id in reader.ledger.running else found.open_calls,
    )


def _workspace_changes(reader: Reader, task: LoggedTask) -> WorkspaceChanges | None:
    notes = [event for event in task.events if isinstance(event, Note) and event.kind == "workspace"]
    note = next((note for note in notes if note.attempt == notes[-1].attempt), None)
    if note is None or note.data is None:
        return None
    from fourstate.executors.command import workspace

    folder = note.data["folder"]
    changes = workspace.changes(folder, workspace.objects_of(reader.snapshot.journal.log), note.data["state"])
    return WorkspaceChanges(
        folder=folder,
        attempt=note.attempt,
        commits=list(changes.commits),
        files=list(changes.files),
        problem=changes.problem,
        shared_with=_others_at_work(reader, task.id, note, folder),
    )


def _others_at_work(reader: Reader, own_id: str, own_note: Note, folder: str) -> list[str]:
    """The other tasks that ran in `folder` at any time after `own_note` was written."""
    running_there: set[str] = set()
    found: dict[str, None] = {}
    has_begun = False
    for id, event in history.events(reader.snapshot.journal):
        if id == own_id:
            has_begun = has_begun or event == own_note
            continue
        if isinstance(event, Note) and event.data and event.data.get("folder") == folder:
            running_there.add(id)
        elif isinstance(event, Result) and id in running_there:
            running_there.remove(id)
        else:
            continue
        if has_begun:
            found[id] = None
    return [*found, *sorted(running_there - found.keys())]
