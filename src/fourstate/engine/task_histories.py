"""Each task's input and records in list order, with no more than a hundred tasks' worth in memory.

The log holds them in the order in which they happened, so they are sorted in a temporary SQLite database.
"""

from __future__ import annotations

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import chain, compress, count, islice
from typing import Any

import msgspec
from msgspec import Raw, Struct

from fourstate.core.records import Listed, Renamed, Rows
from fourstate.core.transitions import TaskState
from fourstate.engine.snapshot import Snapshot
from fourstate.errors import StoreError
from fourstate.log import history
from fourstate.log.history import Event
from fourstate.log.journal import Journal

_CACHE_KILOBYTES = 8000
_EVENTS_AT_A_TIME = 1000
_TASKS_A_PAGE = 100
_SHORT_INPUT = 24  # bytes
_encode = msgspec.json.Encoder().encode
_decode_events = msgspec.json.Decoder(list[tuple[int, Event]]).decode
_decode = msgspec.json.Decoder().decode
_split = msgspec.json.Decoder(list[Raw]).decode


class TaskHistory(Struct, gc=False):
    id: str
    task: TaskState
    input: Any
    events: list[Event]


def task_histories(
    snapshot: Snapshot, ids: Collection[str] | None = None, *, inputs: bool = True, events: bool = True
) -> Iterator[TaskHistory]:
    """The histories of `ids`, or of every task that the ledger shows."""
    try:
        # With no name, SQLite keeps the database in memory until it outgrows its cache, and then in $TMPDIR.
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
            database.execute("CREATE TABLE inputs (json BLOB)")
            database.execute("CREATE TABLE events (page INTEGER, json BLOB)")
            wanted = None if ids is None else set(ids)
            in_order = [id for id, _ in snapshot.ledger.shown()] if ids is None else list(ids)
            if events:
                _store_events(database, snapshot, in_order, wanted)
            input_rows = _store_inputs(database, snapshot.journal, wanted) if inputs else {}
            yield from _read_back(database, snapshot, in_order, input_rows)
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"Cannot put this batch in order in a temporary file: {error}. "
            "Set TMPDIR to a folder with twice as much room as the log takes."
        ) from None


def _store_events(database: sqlite3.Connection, snapshot: Snapshot, ids: list[str], wanted: set[str] | None) -> None:
    places = dict(zip(ids, count()))
    findings = ((result.id, result) for result in snapshot.findings)
    events = chain(history.events(snapshot.journal, wanted), findings)
    # Neighbouring tasks' records are mostly near each other, and one row for them all is much cheaper than one each.
    while some := list(islice(events, _EVENTS_AT_A_TIME)):
        by_page: defaultdict[int, list[tuple[int, Event]]] = defaultdict(list)
        for id, event in some:
            if id in places:
                place = places[id]
                by_page[place // _TASKS_A_PAGE].append((place, event))
        rows = [(page, _encode(own)) for page, own in by_page.items()]
        database.executemany("INSERT INTO events VALUES (?, ?)", rows)


def _store_inputs(database: sqlite3.Connection, journal: Journal, wanted: set[str] | None) -> dict[str, int | bytes]:
    """The rowid of each task's latest input, or its JSON if that is as short. One that is its id may be left out."""
    latest: dict[str, int | bytes] = {}
    staged: dict[str, dict[str, int | bytes]] = {}
    rowids = count(1)
    has_renames = bool(journal.ledger.first_ids)
    for record in journal.scan(*history.LIST_LINES):
        if isinstance(record, Rows) and (record.inputs or latest or has_renames):
            inputs = _encoded_inputs(record, None if has_renames else wanted)
            places = staged.setdefault(record.token, {})
            if len(record.inputs) <= _SHORT_INPUT * len(record.ids):
                places.update(zip(inputs, map(bytes, inputs.values()), strict=True))
            else:
                database.executemany("INSERT INTO inputs VALUES (?)", zip(inputs.values()))
                places.update(zip(inputs, rowids, strict=False))
        elif isinstance(record, Listed):
            latest.update(staged.pop(record.token, ()))
        elif isinstance(record, Renamed):
            latest.update({new: latest.pop(old) for old, new in record.ids.items() if old in latest})
    return latest


def _encoded_inputs(rows: Rows, wanted: set[str] | None) -> dict[str, Any]:
    if wanted is not None and wanted.isdisjoint(rows.ids):
        return {}
    encoded: list[Any] = _split(rows.inputs) if rows.inputs else [*map(_encode, rows.ids)]
    pairs = zip(rows.ids, encoded, strict=True)
    return dict(pairs if wanted is None else compress(pairs, map(wanted.__contains__, rows.ids)))


def _read_back(
    database: sqlite3.Connection, snapshot: Snapshot, ids: list[str], input_rows: dict[str, int | bytes]
) -> Iterator[TaskHistory]:
    tasks = snapshot.ledger.tasks
    for id, events in zip(ids, _events_by_place(database), strict=False):
        encoded = input_rows.get(id)
        if isinstance(encoded, int):
            (encoded,) = database.execute("SELECT json FROM inputs WHERE rowid = ?", (encoded,)).fetchone()
        input = _decode(encoded) if isinstance(encoded, bytes) else id
        yield TaskHistory(id, tasks[id], input, events)


def _events_by_place(database: sqlite3.Connection) -> Iterator[list[Event]]:
    """Those of the first task, of the second, and so on without end."""
    rows = database.execute("SELECT page, json FROM events ORDER BY page, rowid")
    waiting = rows.fetchone()
    for page in count():
        of_each: list[list[Event]] = [[] for _ in range(_TASKS_A_PAGE)]
        while waiting and waiting[0] == page:
            for place, event in _decode_events(waiting[1]):
                of_each[place % _TASKS_A_PAGE].append(event)
            waiting = rows.fetchone()
        yield from of_each
