"""Where a batch and the file that it was listed from have parted."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from fourstate.api.lists import GivenList, read_for_batch
from fourstate.core.ledger import Ledger
from fourstate.core.spelling import abridged
from fourstate.core.tasklist.identity import BY_COLUMN, BY_HASH, TaskList
from fourstate.core.tasklist.rows import column_keys
from fourstate.errors import UsageError
from fourstate.log.journal import Journal
from fourstate.log.stored_inputs import stored_inputs

_CLOCK_GRAIN = 1.0  # a file's time may lag the clock, or be rounded down


def notices_of_drift(journal: Journal) -> Iterator[str]:
    """Of rows that the list's file has gained, and rows that were edited. It is read only if it has been touched."""
    ledger = journal.ledger
    listed = ledger.listed
    if listed is None or listed.source is None:
        return
    with suppress(OSError, UsageError):
        if os.stat(listed.source).st_ctime < listed.at - _CLOCK_GRAIN:
            return
        given = read_for_batch(listed, listed.source, lambda _: None)
        if column_keys(given.content.columns) != column_keys(listed.columns):  # its ids cannot be compared
            return
        task_list = given.identified(listed.rule, "once", known=ledger.tasks)
        if lacking := _rows_the_batch_lacks(ledger, given, task_list):
            yield (
                f"{listed.source} has {lacking}. "
                "`resume` goes by the log. To take them in, type the `run` again, or `fourstate add --from` that file."
            )
        if edited := _edited_ids(journal, task_list):
            yield (
                f"{listed.source} has {_rows(len(edited))} edited since the batch recorded it, such as "
                f"{abridged(edited[0])!r}. `resume` goes by the log. To take the edits in, type the `run` again."
            )


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _rows_the_batch_lacks(ledger: Ledger, given: GivenList, task_list: TaskList) -> str | None:
    comments = set(given.content.comments.values())
    lacking = [id for id in task_list.ids if id not in ledger.tasks and id not in comments]
    if not lacking:
        return None
    example = repr(abridged(lacking[0]))
    if task_list.rule == BY_HASH:
        example = f"line {given.content.lines[given.content.items.index(task_list.by_id[lacking[0]])]}"
    return f"{_rows(len(lacking))} that the batch lacks, such as {example}"


def _edited_ids(journal: Journal, task_list: TaskList) -> list[str]:
    """Only an id from a column outlasts an edit. Any other row that is edited looks new."""
    listed = journal.ledger.listed
    if not task_list.rule.startswith(BY_COLUMN) or (listed and listed.digest == task_list.digest()):
        return []
    given = task_list.by_id
    stored = stored_inputs(journal, given)
    unequal = (id for id in given if id in stored and not stored.is_as_given(id))
    return [id for id in unequal if task_list.fingerprint(stored[id]) != task_list.fingerprint(given[id])]
