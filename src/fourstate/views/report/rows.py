"""The table's data, within a size that a browser opens quickly.

A task has a full row (its texts and attempts) or a compact one (its id, standing and last line). Up to 50,000 tasks,
all rows are full. Beyond that, the tasks that need a person get full rows first, and compact rows are compressed.
If even those are too large, only the tasks that need a person get one.
"""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from fourstate.api.reading.reader import Reader
from fourstate.api.reading.status import Status
from fourstate.api.reading.tasks import LoggedTask, read_tasks
from fourstate.core.states import SUCCEEDED, State
from fourstate.core.summary import has_hashed_ids
from fourstate.core.transitions import TaskState
from fourstate.views import next_steps, spend, task_line
from fourstate.views.details import decision_in_words
from fourstate.views.names import name_of
from fourstate.views.report import sections
from fourstate.views.report.text import line_for_page, without_secrets
from fourstate.views.report.timeline import Timeline
from fourstate.views.words import Hints, shell_word

_PAGE_BYTES = 17_000_000
_COMPACT_BYTES = 14_000_000
_TEXT_BYTES = 8_000_000
_MOST_FULL_ROWS = 50_000
_FEWEST_FULL_ROWS = 2000
_BARE_ROW_BYTES = 140  # a full row without its texts
_LEAST_TEXT = 120
_MOST_TEXT = 2_000_000
_LAST_LINE = 200
_ROWS_A_BLOCK = 2000
_MOST_DECIDED = 12
_ID = "\0"  # stands for a task's id in a command; no shell word can hold it
_encode = msgspec.json.Encoder().encode


class PageRow(Struct, array_like=True, omit_defaults=True, gc=False):
    """batch.js reads these fields in this order."""

    id: str
    kind: int
    last_line: str = ""
    word: str = ""  # the id as a shell word, where that differs
    texts: dict[str, str] | None = None  # None in a compact row
    bars: list[list[int]] = []
    name: str = ""  # where it is not the id
    is_cut: bool = False
    cost: str = ""


class DecidedBy(NamedTuple):
    name: str
    state: State
    at: float
    words: str


class _CommandPatterns(Hints, frozen=True):
    """Writes each command with a gap for the id, which the page fills."""

    def command(self, name: str, *options: str, ids: Sequence[str] = ()) -> str:
        if not ids:
            return super().command(name, *options)
        if ids[0].startswith("-"):
            return super().command(name, *options, ids=["-"]).removesuffix("-") + _ID
        return super().command(name, *options).replace(f" {name}", f" {name} {_ID}", 1)


class PageRows:
    """Go through `full_blocks` before using `kinds`, `decided` or the timeline."""

    def __init__(self, reader: Reader, status: Status, hints: Hints, timeline: Timeline) -> None:
        self._reader = reader
        self._ledger = reader.ledger
        self._has_names = has_hashed_ids(reader.ledger)
        self._has_costs = reader.ledger.spent.is_reported
        self._status = status
        self._patterns = _CommandPatterns(hints.store, hints.batch)
        self._timeline = timeline
        self._kind_numbers: dict[tuple[object, ...], int] = {}
        self.kinds: list[dict[str, Any]] = []  # what many rows share: a state, a standing and commands
        self.decided: list[DecidedBy] = []  # the first few tasks that a person settled
        self.decided_count = 0
        self.compact_blocks: list[str] = []
        self.full_ids: set[str] | None = None  # None when every row is full
        if status.total > _MOST_FULL_ROWS:
            self.compact_blocks = self._compact_blocks_that_fit()
        self._bytes_left = _PAGE_BYTES - sum(map(len, self.compact_blocks))
        if status.total > _MOST_FULL_ROWS:
            count = self._bytes_left // (_BARE_ROW_BYTES + 2 * _LEAST_TEXT)
            self.full_ids = self._most_wanted(max(count, _FEWEST_FULL_ROWS))

    def _most_wanted(self, count: int) -> set[str]:
        ledger = self._ledger
        groups = self._status.groups
        # Some of every cause come before all of the commonest one.
        samples = (group.ids[: max(count // 2 // len(groups), 1)] for group in groups)
        everything = (id for id, _ in ledger.shown())
        chosen: set[str] = set()
        for id in chain(self._status.conflicts, ledger.running, *samples, *(group.ids for group in groups), everything):
            chosen.add(id)
            if len(chosen) == count:
                break
        return chosen

    def _compact_blocks_that_fit(self) -> list[str]:
        ledger = self._ledger

        def unfinished() -> Iterator[tuple[str, TaskState]]:
            return ((id, task) for id, task in ledger.shown() if task.conflict or task.held or _is_amiss(task))

        return (
            _compressed((self._compact_row(id, task) for id, task in ledger.shown()), _COMPACT_BYTES)
            or _compressed((self._compact_row(id, task) for id, task in unfinished()), _COMPACT_BYTES)
            or _compressed((self._compact_row(id, task, with_last_line=False) for id, task in unfinished()), None)
        )

    def _compact_row(self, id: str, task: TaskState, *, with_last_line: bool = True) -> PageRow:
        row = PageRow(id=line_for_page(id), kind=self._kind(id, task))
        if with_last_line and task.detail and task.state != SUCCEEDED:
            row.last_line = line_for_page(task.detail, _LAST_LINE)
        word = shell_word(id)
        if word != id and (word := line_for_page(word)) != row.id:
            row.word = word
        return row

    def _kind(self, id: str, task: TaskState) -> int:
        ledger = self._ledger
        of_task = (task.state, task.next, task.cause, task.step, task.open_step, task.attempts, task.conflict)
        key = (of_task, id in ledger.removed, id.startswith("-"))
        if key not in self._kind_numbers:
            self._kind_numbers[key] = len(self.kinds)
            commands = {} if self._status.damage else next_steps.for_task(ledger, id, self._patterns)
            commands["To see all of it"] = self._patterns.command("show", "--full", ids=[id])
            standing = line_for_page(task_line.standing(ledger, id, task), _LAST_LINE)
            labelled = {line_for_page(label): command for label, command in commands.items()}
            self.kinds.append({"state": task.state, "standing": standing, "commands": labelled})
        return self._kind_numbers[key]

    def full_blocks(self) -> Iterator[list[PageRow]]:
        rows = self._full_rows()
        return iter(lambda: list(islice(rows, _ROWS_A_BLOCK)), [])

    def _full_rows(self) -> Iterator[PageRow]:
        """A task may take all the room that is left, as long as each later one keeps half of an even share."""
        ids = None
        rows_left = self._status.total
        if self.full_ids is not None:
            ids = [id for id, _ in self._ledger.shown() if id in self.full_ids]
            rows_left = len(ids)
        text_left = min(self._bytes_left - rows_left * _BARE_ROW_BYTES, _TEXT_BYTES)
        kept_for_each = max(text_left // max(rows_left, 1) // 2, _LEAST_TEXT)
        for task in read_tasks(self._reader, ids):
            rows_left -= 1
            room = min(max(text_left - rows_left * kept_for_each, _LEAST_TEXT), _MOST_TEXT)
            row = self._full_row(task, room)
            text_left -= len(_encode((row.last_line, row.texts, row.name, row.cost)))
            yield row

    def _full_row(self, task: LoggedTask, room: int) -> PageRow:
        row = self._compact_row(task.id, task.current)
        row.texts, row.is_cut = sections.fitted(task, room)
        row.bars = list(map(self._timeline.bar, task.attempts))
        if self._has_names and (name := name_of(self._ledger, task.id, task.input, without_secrets)) != task.id:
            row.name = line_for_page(name)
        if self._has_costs:
            row.cost = spend.cost(task.spent())
        decision = task.decision
        if decision and next_steps.is_settled(task.current):
            row.last_line = line_for_page(decision_in_words(decision), _LAST_LINE)
            self.decided_count += 1
            if len(self.decided) < _MOST_DECIDED:
                words = line_for_page(decision_in_words(decision), 1000)
                self.decided.append(DecidedBy(row.name or row.id, task.current.state, decision.at, words))
        return row


def _is_amiss(task: TaskState) -> bool:
    return task.attempts > 0 and task.state != SUCCEEDED


def _compressed(rows: Iterable[PageRow], most_bytes: int | None) -> list[str]:
    """Blocks of JSON, deflated and in base64. There are none if they would take more than `most_bytes`."""
    rows = iter(rows)
    blocks = []
    size = 0
    while block := list(islice(rows, 25 * _ROWS_A_BLOCK)):
        blocks.append(base64.b64encode(zlib.compress(_encode(block))).decode())
        size += len(blocks[-1])
        if most_bytes is not None and size > most_bytes:
            return []
    return blocks
