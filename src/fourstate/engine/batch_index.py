"""Which of a store's batches may have attempted a task, so that a new list need not read every log.

It is kept in the state folder, holds only hashes, and is safe to delete. A batch is read again when its log changes.
"""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from fourstate.core.hashing import blake2b
from fourstate.core.records import Work
from fourstate.core.tasklist.identity import TaskList, fingerprint, narrowed
from fourstate.core.tasklist.likeness import essence_of
from fourstate.core.tasklist.moves import plain_path
from fourstate.core.tasklist.rows import column_key
from fourstate.errors import StoreError
from fourstate.log import history
from fourstate.log.batches import existing
from fourstate.log.journal import Journal
from fourstate.stores.base import Store
from fourstate.system import disk

_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS batches (name TEXT PRIMARY KEY, updated REAL, marks TEXT, columns TEXT, view TEXT);
    CREATE TABLE IF NOT EXISTS inputs (hash INTEGER, batch TEXT, PRIMARY KEY (hash, batch)) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS inputs_by_batch ON inputs (batch);
    CREATE TEMPORARY TABLE wanted (hash INTEGER);
"""
_STILL_CHANGING = 0.05  # seconds within which a second commit could leave the log's time as it is


class _IndexedBatch(NamedTuple):
    updated: float
    marks: str  # of its commands
    columns: str  # short hashes, with spaces between them
    view: str | None  # those of the columns by which its inputs were hashed, if they have been


def attempted_inputs(journal: Journal, columns: set[str]) -> Iterator[tuple[str, bytes]]:
    """Each attempted task, with the `comparable` form of its input."""
    ledger = journal.ledger
    folder = ledger.plan.folder if ledger.plan else ""
    attempted = {id for id in ledger.tasks if ledger.attempted(id)}
    for id, input in history.inputs(journal, attempted).items():
        if id in attempted:
            yield id, comparable(input, columns, folder)


def comparable(input: Any, columns: set[str], folder: str) -> bytes:
    """Equal for a task in two lists that have `columns` in common: either may have gained a column."""
    if isinstance(input, str):
        return fingerprint(plain_path(input, folder), False)
    return fingerprint(narrowed(input, columns), True)


def candidates(store: Store, names: dict[str, float], work: Work, task_list: TaskList, folder: str) -> list[str]:
    """Those of `names`, which `store.batches` gave, that may have run a command like `work` on some of these tasks."""
    name = blake2b(store.where.encode(errors="replace"), digest_size=12).hexdigest()
    path = Path(disk.state_home(), "indexes", name)
    try:
        disk.make_folder(path.parent)
        if not path.exists():
            os.close(disk.create(path))  # private, and the user's even under sudo
        with closing(sqlite3.connect(path, timeout=2)) as database, database:
            return _Index(database, store).candidates(names, work, task_list, folder)
    except (OSError, sqlite3.Error) as error:
        if type(error) is sqlite3.DatabaseError:  # damaged, as opposed to busy or read-only
            path.unlink(missing_ok=True)
        return list(names)


class _Index:
    def __init__(self, database: sqlite3.Connection, store: Store) -> None:
        database.executescript(_SCHEMA)
        self._database = database
        self._store = store
        self._entries = {name: _IndexedBatch(*rest) for name, *rest in database.execute("SELECT * FROM batches")}

    def candidates(self, names: dict[str, float], work: Work, task_list: TaskList, folder: str) -> list[str]:
        for name in self._entries.keys() - names.keys():
            self._drop(name)
        marks = set(_marks([work]))
        columns = {_short(key): key for key in map(column_key, task_list.columns or ())}
        by_view: dict[str, set[str]] = {}
        for name, updated in names.items():
            with suppress(StoreError):
                entry = self._entries.get(name)
                if entry is None or entry.updated != updated:
                    entry = self._read_commands(name, updated)
                view = " ".join(sorted(columns.keys() & entry.columns.split()))
                if marks.isdisjoint(entry.marks.split()) or (entry.columns and not view):
                    continue
                if entry.view != view:
                    self._read_inputs(name, view, {columns[short] for short in view.split()})
                by_view.setdefault(view, set()).add(name)
        found: set[str] = set()
        for view, batches in by_view.items():
            common = {columns[short] for short in view.split()}
            found |= batches & self._holding(comparable(input, common, folder) for input in task_list.inputs)
        return sorted(found)

    def _drop(self, name: str) -> None:
        self._database.execute("DELETE FROM batches WHERE name = ?", (name,))
        self._database.execute("DELETE FROM inputs WHERE batch = ?", (name,))

    def _read_commands(self, name: str, updated: float) -> _IndexedBatch:
        with existing(self._store, name) as journal:
            if journal.host.now() - updated < _STILL_CHANGING:
                updated = 0.0
            marks = " ".join(_marks(history.works(journal)))
            lists: list[Any] = list(journal.scan(b'{"type":"list"', to_end=True))
        names = next((listed.columns for listed in reversed(lists) if not listed.added), None)
        entry = _IndexedBatch(updated, marks, " ".join(_short(column_key(column)) for column in names or ()), None)
        self._drop(name)
        self._database.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", (name, *entry))
        return entry

    def _read_inputs(self, name: str, view: str, columns: set[str]) -> None:
        with existing(self._store, name) as journal:
            journal.catch_up()
            hashes = sorted({_hash(input) for _, input in attempted_inputs(journal, columns)})
        self._database.execute("DELETE FROM inputs WHERE batch = ?", (name,))
        self._database.executemany("INSERT INTO inputs VALUES (?, ?)", ((hash, name) for hash in hashes))
        self._database.execute("UPDATE batches SET view = ? WHERE name = ?", (view, name))

    def _holding(self, inputs: Iterable[bytes]) -> set[str]:
        self._database.execute("DELETE FROM wanted")
        self._database.executemany("INSERT INTO wanted VALUES (?)", ((_hash(input),) for input in inputs))
        return {name for (name,) in self._database.execute("SELECT batch FROM wanted CROSS JOIN inputs USING (hash)")}


def _marks(works: Iterable[Work]) -> Iterator[str]:
    """Two commands for one job share their first or last word. The hashes are too short to give away a password."""
    for work in works:
        words = essence_of(work) or [""]
        yield f"<{_short(words[0])[:3]}"
        yield f">{_short(words[-1])[:3]}"


def _short(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"


def _hash(input: bytes) -> int:
    return int.from_bytes(blake2b(input, digest_size=8).digest(), signed=True)
