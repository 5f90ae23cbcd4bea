"""A list as records. Only the rows that the log lacks are written."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.records import ABSENT, Listed, Note, Record, Renamed, Rows
from fourstate.core.states import NO_TRACE
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.inputs import as_json
from fourstate.core.tasklist.revision import Difference
from fourstate.core.tasklist.rows import column_key

_CHUNK_BYTES = 1_000_000
_COMMIT_BYTES = 1_500_000  # a reader holds a whole commit in memory, several times over
_WORTH_A_LAYOUT = 10  # rows in a stretch, on average


def rows(task_list: TaskList, token: str) -> Iterator[Rows]:
    """The list in records of about a megabyte."""
    done = 0
    count = 16
    has_ids_for_inputs = task_list.has_ids_for_inputs()
    while done < len(task_list.ids):
        ids = task_list.ids[done : done + count]
        encoded_ids = msgspec.json.encode(ids)
        encoded = encoded_ids if has_ids_for_inputs else as_json(task_list.inputs, done, done + count)
        yield Rows(token, ids, ABSENT if encoded == encoded_ids else msgspec.Raw(encoded))
        done += len(ids)
        count = max(1, min(count * 16, count * _CHUNK_BYTES // len(encoded)))


def stage(chunks: Iterable[Rows], commit: Callable[[Callable[[], list[Record]]], object]) -> list[Record]:
    """Commit a long list's rows. The last few, or all of a short list, are returned to share a later commit."""
    pending: list[Record] = []
    size = 0
    for chunk in chunks:
        if size > _COMMIT_BYTES:
            commit(pending.copy)
            pending = []
            size = 0
        pending.append(chunk)
        size += len(chunk.inputs) + sum(map(len, chunk.ids))
    return pending


def replacing(
    ledger: Ledger, task_list: TaskList, difference: Difference | None, listed: Listed
) -> tuple[TaskList, Listed]:
    """The rows to write so that `task_list` becomes the batch's list, and `listed` as it must then be."""
    if difference is None or difference.renamed or ledger.list_in_doubt:
        return task_list, listed
    unrecorded = task_list.with_only(difference.unrecorded.__contains__)
    added = ledger.amendments.added
    before = [id for id in ledger.tasks if id not in ledger.removed and id not in added]
    if task_list.ids == before + unrecorded.ids:
        return unrecorded, replace(listed, extends=True)
    layout = _layout(task_list.by_id.places, [*unrecorded.ids, *ledger.tasks])
    if len(layout) * _WORTH_A_LAYOUT > len(task_list.ids) and task_list.inputs == task_list.ids:
        return task_list, listed
    return unrecorded, replace(listed, layout=layout)


def joining(
    ledger: Ledger, task_list: TaskList, difference: Difference, listed: Listed
) -> tuple[TaskList, Listed | None]:
    """The rows to write so that `task_list` joins the batch and no task leaves it. None if it has them all."""
    assert ledger.listed
    listed = replace(listed, digest="", extends=True, source=ledger.listed.source, read_with=ledger.listed.read_with)
    is_alike = (ledger.listed.rule, _keys(ledger.listed.columns)) == (task_list.rule, _keys(task_list.columns))
    if not is_alike or ledger.list_in_doubt:
        return task_list, listed
    off_the_list = ledger.removed - ledger.amendments.withdrawn
    wanted = difference.unrecorded.union(off_the_list, difference.renamed.values())
    unrecorded = task_list.with_only(wanted.__contains__)
    return unrecorded, replace(listed, added=True, private=True) if unrecorded.ids else None


def _layout(places: dict[str, int], pool: list[str]) -> list[tuple[int, int]]:
    """A list, given as the `places` of its ids, as stretches of `pool`: where each begins, and its length."""
    in_pool = array("I", [0]) * len(places)
    for place in reversed(range(len(pool))):  # so that the first of two counts
        if pool[place] in places:
            in_pool[places[pool[place]]] = place
    layout: list[tuple[int, int]] = []
    for place in in_pool:
        if layout and sum(layout[-1]) == place:
            layout[-1] = (layout[-1][0], layout[-1][1] + 1)
        else:
            layout.append((place, 1))
    return layout


def _keys(columns: list[str] | None) -> list[str] | None:
    return columns and sorted(map(column_key, columns))


def renaming(ledger: Ledger, renamed: dict[str, str], task_list: TaskList, now: float) -> list[Record]:
    if not renamed:
        return []
    keeps_rule = ledger.listed is not None and ledger.listed.rule == task_list.rule
    reusable = set(renamed) if keeps_rule else renamed.keys() & task_list.ids
    records: list[Record] = [Renamed(renamed, freed=sorted(reusable.difference(renamed.values())))]
    for old, new in renamed.items():
        task = ledger.tasks[old]
        if task.state != NO_TRACE:  # so that the new id's last line is its state too
            note = Note(id=new, state=task.state, attempt=task.attempts, at=now, kind="renamed", data={"was": old})
            records.append(note)
    return records
