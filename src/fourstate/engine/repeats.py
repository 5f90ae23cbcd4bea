"""A list that has no named batch: which batch it belongs to, and whether another has done its tasks already."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from itertools import count

from msgspec.structs import replace

from fourstate.core.records import Work
from fourstate.core.spelling import abridged, describe
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.likeness import is_same_job
from fourstate.core.tasklist.revision import Replacement
from fourstate.core.tasklist.rows import column_key
from fourstate.engine import lifecycle
from fourstate.errors import StoreError, UsageError
from fourstate.log import history
from fourstate.log.batches import existing
from fourstate.log.journal import Journal
from fourstate.stores.base import Store


def batch_for_pipe(store: Store, program: str, work: Work, given: TaskList, folder: str) -> str:
    """A piped list's batch is named for its program. Other work, on other tasks, gets `NAME-2` and so on."""
    names = store.batches()
    is_relative = re.compile(rf"{re.escape(program)}(?:-\d{{1,6}})?").fullmatch
    family = sorted(filter(is_relative, names), key=names.__getitem__, reverse=True)
    for name in family:
        with suppress(StoreError), existing(store, name) as journal:
            works = history.works(journal)
            if works and not has_same_command(works[-1], work):
                continue
        return name  # or its log is damaged, which the run will say
    for name in family:
        with existing(store, name) as journal:
            if _shares_a_task(journal, given, folder):
                return name
    numbered = (f"{program}-{number}" for number in count(2))
    return next(name for name in numbered if name not in names) if program in names else program


def _shares_a_task(journal: Journal, given: TaskList, folder: str) -> bool:
    from fourstate.engine.batch_index import comparable

    journal.catch_up()
    columns = _common_columns(journal, given)
    if given.columns and not columns:
        return False
    ours = {comparable(input, columns, folder) for input in given.inputs}
    return any(comparable(input, columns, folder) in ours for input in history.inputs(journal).values())


def has_same_command(recorded: Work, typed: Work) -> bool:
    return replace(recorded, then=(), syntax=0) == replace(typed, then=(), syntax=0)


def refuse_if_another_batch_ran(store: Store, name: str, task_list: TaskList, work: Work, folder: str) -> None:
    """Refuse to give these tasks to the batch `name` if another in the store has run the same job on some of them."""
    others = store.batches()
    others.pop(name, None)
    if not others or not task_list.ids:
        return
    from fourstate.engine.batch_index import attempted_inputs, candidates, comparable

    for other in candidates(store, others, work, task_list, folder):
        if re.fullmatch(rf"{re.escape(name)}-\d{{8}}-\d{{6}}(?:-\d+)?", other):
            continue  # put away by --new, which asked for its tasks to be done again
        with suppress(StoreError), existing(store, other) as journal:
            is_piped = task_list.source is None
            same = [done for done in history.works(journal) if is_same_job(done, work, whatever_arguments=is_piped)]
            if not same:
                continue
            journal.catch_up()
            # Equal ids alone prove nothing: many lists number their rows.
            columns = _common_columns(journal, task_list)
            if not columns and journal.ledger.listed and journal.ledger.listed.columns:
                continue
            ours = {comparable(input, columns, folder) for input in task_list.inputs}
            if shared := [id for id, input in attempted_inputs(journal, columns) if input in ours]:
                raise UsageError(_done_already(other, name, same[-1], work, shared))


def _done_already(other: str, name: str, done: Work, work: Work, shared: list[str]) -> str:
    these = f"{len(shared):,} of these tasks (such as {abridged(shared[0])!r})"
    if describe(done) == describe(work):
        found = f"this command on {these}, so this list may be a renamed copy"
        carry_on = f"-b {other}"
    else:
        found = f"`{abridged(describe(done))}` on {these}, and this looks like the same job"
        carry_on = f"-b {other} --changed keep"
    return (
        f"The batch {other!r} has already run {found}. Nothing ran. "
        f"To carry on with that batch, add `{carry_on}`. To run every task again, say `-b {name}`."
    )


def tasks_of_another_file(store: Store, journal: Journal, task_list: TaskList) -> dict[str, Replacement]:
    """The tasks that this list shares with the batch, if that was made of a file of the same name in another folder."""
    listed = journal.ledger.listed
    if listed is None or listed.source is None or task_list.source is None:
        return {}
    folder = os.path.dirname(listed.source)
    if folder == os.path.dirname(task_list.source):
        return {}
    has_moved = not os.path.exists(listed.source) and (not os.path.isdir(folder) or listed.digest == task_list.digest())
    if has_moved or lifecycle.is_a_copy(store, journal):
        return {}
    replacement = Replacement(f"from {listed.source}", f"from {task_list.source}")
    replaced = {id: replacement for id in task_list.ids if id not in journal.ledger.removed}
    if task_list.source not in history.sources(journal):  # else the tasks that were taken off are its own
        earlier = replace(replacement, was="from an earlier list")
        replaced |= dict.fromkeys(journal.ledger.removed.intersection(task_list.ids), earlier)
    return replaced


def _common_columns(journal: Journal, task_list: TaskList) -> set[str]:
    theirs = journal.ledger.listed.columns if journal.ledger.listed else None
    return set(map(column_key, theirs or ())) & set(map(column_key, task_list.columns or ()))
