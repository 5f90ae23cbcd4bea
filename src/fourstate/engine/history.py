"""What the ledger leaves in the log: inputs, times, output and values, read only when asked for."""

from collections.abc import Collection, Container, Iterator
from typing import Any

import msgspec

from fourstate.core.records import (
    Decision,
    Hold,
    Listed,
    Note,
    Renamed,
    Result,
    Rows,
    Start,
    Step,
    TaskRecord,
)
from fourstate.engine.journal import Journal

_RENAME = b'{"type":"rename"'
_FEW = 20


def inputs(journal: Journal, wanted: Container[str] | None = None) -> dict[str, Any]:
    """The latest recorded input of each task, or of the `wanted` ones."""
    found: dict[str, Any] = {}
    staged: dict[str, dict[str, Any]] = {}
    first_ids = journal.ledger.first_ids
    for record in journal.scan(b'{"type":"rows"', b'{"type":"list"', _RENAME):
        if isinstance(record, Rows):
            everything = wanted is None or bool(first_ids)
            places = (
                range(len(record.ids))
                if everything
                else [at for at, id in enumerate(record.ids) if wanted is not None and id in wanted]
            )
            if places:
                values = msgspec.json.decode(record.inputs) if record.inputs else record.ids
                staged.setdefault(record.token, {}).update((record.ids[at], values[at]) for at in places)
        elif isinstance(record, Listed):
            found.update(staged.pop(record.token, ()))
        elif isinstance(record, Renamed):
            found.update({new: found.pop(old) for old, new in record.ids.items() if old in found})
    return found


def events(journal: Journal, ids: Collection[str] | None = None) -> Iterator[tuple[str, TaskRecord | Hold]]:
    """The records about all tasks, or about `ids`, oldest first, each with its task's present id."""
    renames = [r.ids for r in journal.scan(_RENAME) if isinstance(r, Renamed)] if journal.ledger.first_ids else []
    few = ids is not None and len(ids) <= _FEW and not renames
    needles = [b":" + msgspec.json.encode(id) for id in ids or ()] if few else []
    if few and not needles:
        return
    for record in journal.scan(*needles):
        if isinstance(record, Start | Result | Decision | Step | Note | Hold):
            id = record.task if isinstance(record, Hold) else record.id
            for later in renames:
                id = later.get(id, id)
            if ids is None or id in ids:
                yield id, record
        elif isinstance(record, Renamed) and renames:
            renames.pop(0)


def last_results(journal: Journal, ids: Collection[str] | None = None, step: int = 1) -> dict[str, Result]:
    """Each task's latest result for one step."""
    return {id: event for id, event in events(journal, ids) if isinstance(event, Result) and event.step == step}
