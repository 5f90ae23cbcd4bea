"""Added tasks that name files: which files those are, and whether they are the ones that were worked on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from fourstate.core.options import KEEP, RERUN
from fourstate.core.raw_bytes import to_os
from fourstate.core.records import Plan, Record
from fourstate.core.spelling import option
from fourstate.core.states import FAILED
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.moves import plain_path
from fourstate.core.tasklist.revision import Revision
from fourstate.core.transitions import TaskState
from fourstate.engine.file_fields import fields_naming_files, paths_built_by
from fourstate.engine.listed_files import ListedFiles
from fourstate.errors import Changed, UsageError
from fourstate.lists.list_file import excerpt
from fourstate.log.outline import OutlineJournal
from fourstate.system.host import clock, user_name


def spelled_as_listed(journal: OutlineJournal, lines: list[str], folder: str) -> list[str]:
    """`./a.txt` is the task `a.txt`, if the batch has that, and the reverse."""

    def spellings(line: str) -> tuple[str, ...]:
        path = plain_path(line, folder)
        return line, path, f"./{path}", f"{folder}/{path}"

    journal.look_up(spelling for line in lines for spelling in spellings(line))
    tasks = journal.ledger.tasks
    return [next(filter(tasks.__contains__, spellings(line)), line) for line in lines] if tasks else lines


def doubt_about_folder(task_list: TaskList, folder: str) -> str | None:
    """For paths that name files here, when the tasks run elsewhere. It refuses one that names another file there."""
    if folder in ("", os.getcwd()):
        return None
    doubt = None
    for path in filter(os.path.isfile, map(to_os, _texts(task_list))):
        there = os.path.join(folder, path)
        if not os.path.isfile(there):
            doubt = doubt or f"The tasks run in {folder}, where there is no {excerpt(path)}. It is added as typed."
        elif not os.path.samefile(path, there):
            raise UsageError(
                f"The tasks run in {folder}, where {excerpt(path)} is another file than here. Nothing was added. "
                f"For this one, give {excerpt(os.path.relpath(path, folder))}. For that one, add it from there."
            )
    return doubt


def _texts(task_list: TaskList) -> Iterator[str]:
    for input in task_list.inputs:
        yield from [input] if isinstance(input, str) else input.values()


def plan_that_watches(plan: Plan, task_list: TaskList) -> list[Record]:
    """A batch that began with no list learns from its additions that its tasks name files."""
    if plan.file_fields or plan.work.function or not plan.folder:
        return []
    fields = fields_naming_files(plan, task_list.inputs, partial(paths_built_by, plan.work, plan.folder))
    return [replace(plan, file_fields=tuple(sorted(fields)))] if fields else []


class ReplacedFiles:
    """The tasks of an addition that the batch has finished, but on other files of the same names."""

    def __init__(self, journal: OutlineJournal, task_list: TaskList, choice: str | None) -> None:
        """It refuses if there are some, and no `choice` says what to do with them."""
        self._journal = journal
        self._choice = choice
        plan = journal.ledger.plan
        self._known: dict[str, Any] = {}
        if plan and plan.file_fields:
            journal.look_up(task_list.ids)
            self._known = dict(task_list.with_only(journal.ledger.tasks.__contains__).by_id)
        if self._known:
            journal.make_whole()
            self._refuse_if_being_read()
        self._are_any = bool(self._known and self._records())

    def settle(self) -> int:
        """Record the choice, and return how many tasks are to run again."""
        records = self._journal.commit(self._records) if self._are_any else []
        return 0 if self._choice == KEEP else len(records)

    def _records(self) -> list[Record]:
        ledger = self._journal.ledger
        assert ledger.plan
        files = ListedFiles(ledger.plan, in_worktrees=ledger.has_worktrees)
        replaced = files.replaced(self._journal, self._known, self._counts)
        if replaced and self._choice is None:
            raise Changed(
                f"The file of the task {excerpt(next(iter(replaced)))} was replaced after the task ran, so nothing was "
                f"added. Say {option('changed', RERUN)} to do such tasks again, or {option('changed', KEEP)} not to."
            )
        revision = Revision(ledger, {}, choice=self._choice, carries_on=False, given=None, by=user_name(), now=clock())
        revision.of_inputs(replaced)
        return [*revision.notes, *revision.decisions.values()]

    def _counts(self, task: TaskState) -> bool:
        """A failure has no result to keep."""
        return self._choice != KEEP if task.state == FAILED else task.is_done

    def _refuse_if_being_read(self) -> None:
        """A running task takes no decision. A file that the batch's command writes is no news."""
        ledger = self._journal.ledger
        assert ledger.plan
        files = ListedFiles(ledger.plan, in_worktrees=ledger.has_worktrees)
        for id in self._known.keys() & ledger.running.keys():
            if self._choice != KEEP and files.has_changed_under(self._known[id], ledger.running[id]):
                raise Changed(
                    f"The task {excerpt(id)} is running, and its file has changed since it began. Nothing was added. "
                    f"Add it again once it has ended, with {option('changed', RERUN)}."
                )
