"""A journal for adding to a batch of any size. It folds the records about the batch, and looks tasks up by id."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.records import Listed, Order, Record, Renamed, Rows, Withdrawn, decode
from fourstate.errors import StoreError
from fourstate.log import history, sealed
from fourstate.log.id_index import Entry, IdIndex
from fourstate.log.journal import Journal
from fourstate.stores.base import Position
from fourstate.system import disk
from fourstate.system.shield import shielded

WORTH_SAVING = 500_000
"""Bytes of log that a reader must have skimmed before it saves the next one the trouble."""
_MOST_SEARCHES = 30  # by then, one whole reading would have been quicker
_ABOUT_THE_BATCH = re.compile(rb'\n(?=\{"type":(?!"(?:start|result|commit|step|decision|note|hold|fact|submitted)"))')
_ROWS = b'{"type":"rows"'
_ORDER = b'{"type":"order"'


class _RowsOutline(Struct):
    token: str
    ids: Raw


class _OrderOutline(Struct):
    column: str | None = None


class _Head(Struct):
    """What skimming has found so far, as it is kept in the file `head`."""

    position: Position = Position()
    ledger: Ledger = msgspec.field(default_factory=Ledger)  # with no tasks
    index: IdIndex = msgspec.field(default_factory=IdIndex)


class OutlineJournal(Journal):
    """Its ledger has only the tasks that were looked up, and shows each as untouched.

    Whenever the index cannot answer, or cannot be used, it reads the whole log and is a journal like any other.
    """

    def __init__(self, journal: Journal) -> None:
        """It takes the place of `journal`, which has not been read."""
        super().__init__(journal.log, journal.host)
        self.is_whole = False
        self._folder = f"{journal.log.folder}/index"
        self._head: _Head | None = None
        self._saved_at = 0
        self._searches = 0
        self._looked_up: set[str] = set()
        self._rows: dict[str, Entry] = {}

    @shielded
    def catch_up(self) -> None:
        if self.is_whole:
            return super().catch_up()
        self._settle()
        head = self._head = self._head or self._restore()
        try:
            for block, after in self._read(head.position):
                self._skim(head, block)
                head.position = after
        except (OSError, ValueError, RecursionError):  # the fold says what is wrong, if it is the log
            return self.read_in_full()
        self.position = head.position
        self.ledger.become(_for_own_commits(head.ledger))
        for id in self._rows:
            self.ledger.extend_list(id)
        return self._save(head)

    def _skim(self, head: _Head, block: bytes) -> None:
        for line in _lines_about_the_batch(block):
            if line[: len(_ROWS)] == _ROWS:
                rows = msgspec.json.decode(line, type=_RowsOutline)
                head.index.note_rows(self._folder, rows.token, head.position, bytes(rows.ids))
            elif line[: len(_ORDER)] == _ORDER:
                head.ledger.fold([Order({}, msgspec.json.decode(line, type=_OrderOutline).column)])
            else:
                self._take(head, *decode(bytes(line)))

    def _take(self, head: _Head, record: Record) -> None:
        if isinstance(record, Withdrawn | Renamed | Listed):
            self._looked_up = set()
            self._rows = {}
        match record:
            case Withdrawn():
                head.index.doubt(self._folder, record.tasks)
            case Renamed():
                head.index.doubt(self._folder, [*record.ids, *record.ids.values()])
            case Listed():
                head.index.note_list(record)
                if not record.added:
                    head.ledger.fold([replace(record, layout=None)])
            case _:
                head.ledger.fold([record])

    def _restore(self) -> _Head:
        try:
            head = msgspec.json.decode(sealed.read(f"{self._folder}/head"), type=_Head)
            sealed.check_against_log(self.log, head.position)
        except (OSError, ValueError, StoreError):
            return _Head()
        self._saved_at = head.position.offset
        return head

    def _save(self, head: _Head) -> None:
        if head.position.offset - self._saved_at > WORTH_SAVING and sealed.may_hold(self.log, head.ledger):
            self._saved_at = head.position.offset
            with suppress(OSError):
                disk.make_folder(self._folder)
                sealed.write(f"{self._folder}/head", msgspec.json.encode(head))

    def read_in_full(self) -> None:
        self.is_whole = True
        self._head = None
        super().read_in_full()

    def make_whole(self) -> None:
        """For one who needs a task's state, or every task."""
        if not self.is_whole:
            self.read_in_full()

    def look_up(self, ids: Iterable[str]) -> None:
        """Until the next catching up, the ledger is right about whether these are tasks, and on the list."""
        if self._head is None or not (wanted := set(ids) - self._looked_up):
            return None
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return self.read_in_full()
        try:
            found = self._head.index.find(self._folder, wanted)
        except (OSError, ValueError):
            return self._do_without_index()
        if found.has_doubts:
            return self.read_in_full()
        self._looked_up |= wanted
        self._rows |= found.listed
        for id in found.listed:
            self.ledger.extend_list(id)
        return None

    def _do_without_index(self) -> None:
        with suppress(OSError):
            disk.remove_file(f"{self._folder}/head")  # so that the next reader makes it anew
        self.read_in_full()

    def most_tasks(self) -> int:
        """The batch has no more than this."""
        return self._head.index.most_tasks if self._head else len(self.ledger.tasks)

    def first_id(self) -> str | None:
        """Of a task of the batch, if it has any."""
        with suppress(OSError, ValueError):
            if self._head and (id := self._head.index.first_id(self._folder)):
                self.look_up([id])
                if not self.is_whole:
                    return id
        self.make_whole()
        return next(iter(self.ledger.tasks), None)

    def inputs(self, ids: Collection[str]) -> dict[str, Any]:
        """The recorded inputs of tasks that were looked up. Only that part of the log is read."""
        if self.is_whole:
            return history.inputs(self, ids)
        tokens = {id: self._rows[id].token for id in ids}
        found: dict[str, Any] = {}
        for rows in self.scan(_ROWS, after=min(self._rows[id].after for id in ids)):
            assert isinstance(rows, Rows)
            values = msgspec.json.decode(rows.inputs) if rows.inputs else rows.ids
            found.update(row for row in zip(rows.ids, values, strict=True) if tokens.get(row[0]) == rows.token)
            if len(found) == len(tokens):
                break
        return found


def _for_own_commits(outline: Ledger) -> Ledger:
    """A journal folds what it writes. That goes into this copy, and reaches the outline when it is read back."""
    return Ledger(
        uid=outline.uid,
        format=outline.format,
        listed=outline.listed,
        list_in_doubt=outline.list_in_doubt,
        plan=outline.plan,
        runners=outline.runners,
        leaving=outline.leaving,
        order_column=outline.order_column,
    )


def _lines_about_the_batch(block: bytes) -> Iterator[memoryview]:
    lines = b"\n" + block
    end = 0
    while found := _ABOUT_THE_BATCH.search(lines, end):
        end = lines.index(b"\n", found.end())
        yield memoryview(lines)[found.end() : end]
