"""Which tasks must succeed before which. An order that could never be followed is refused before any start."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress

import msgspec

from fourstate.core.ledger import Ledger
from fourstate.core.records import Order
from fourstate.core.spelling import option
from fourstate.core.states import SUCCEEDED
from fourstate.core.tasklist.identity import TaskList, cell
from fourstate.core.tasklist.rows import column_key
from fourstate.errors import UsageError

Earlier = dict[str, list[str]]
"""For each task of a list, the ids that it comes after."""

LookUp = Callable[[Iterable[str]], None]
"""Brings tasks into a ledger that holds only those that it was asked for."""

_MOST_NAMED = 8


class KnownIds:
    """The ids that a task may come after, once a list has been recorded."""

    def __init__(
        self, ledger: Ledger, listed: Iterable[str], *, replaces_list: bool, look_up: LookUp | None = None
    ) -> None:
        self._look_up = look_up
        self._ledger = ledger
        self._listed = set(listed)
        self.replaces_list = replaces_list

    def __contains__(self, id: object) -> bool:
        ledger = self._ledger
        if id in self._listed:
            return True
        if not isinstance(id, str):
            return False
        if self._look_up:
            self._look_up([id])
        if id not in ledger.tasks:
            return False
        stays = id not in ledger.removed and (id in ledger.amendments.added or not self.replaces_list)
        return stays or ledger.tasks[id].state == SUCCEEDED


def order_by_column(
    task_list: TaskList, column: str | None, ledger: Ledger, *, replaces_list: bool, look_up: LookUp | None = None
) -> Order | None:
    """What to record for a table. With no `column`, it is the batch's own, if the table still has that."""
    keys = {column_key(name) for name in task_list.columns or ()}
    if column is not None and column_key(column) not in keys:
        has = f"only {', '.join(map(repr, task_list.columns))}" if task_list.columns else "no columns"
        raise UsageError(f"{option('after')} names the column {column!r}, but the list has {has}. Nothing ran.")
    column = column or ledger.order_column
    if column is None:
        return None
    known = KnownIds(ledger, task_list.ids, replaces_list=replaces_list, look_up=look_up)
    earlier = {id: ids_in(cell(row, column), known) for id, row in zip(task_list.ids, task_list.inputs, strict=True)}
    return checked_order(earlier, ledger, known, column)


def ids_in(text: str | None, known: Container[str]) -> list[str]:
    """The ids in a cell: a JSON array, or else parted by commas, semicolons or blanks. An id may hold those too."""
    if not text:
        return []
    if text in known:
        return [text]
    if text.startswith("["):
        with suppress(msgspec.MsgspecError):
            return [str(id) for id in msgspec.json.decode(text, type=list[str | int])]
    ids: list[str] = []
    for part in map(str.strip, re.split(r"[,;|\n]", text)):
        ids += [part] if part in known else part.split()
    return ids


def checked_order(earlier: Earlier, ledger: Ledger, known: KnownIds, column: str | None = None) -> Order | None:
    """The record of what differs from the ledger's order, if anything does."""
    earlier = {id: list(dict.fromkeys(ids)) if len(ids) > 1 else ids for id, ids in earlier.items()}
    to_check = earlier
    if known.replaces_list:  # it may drop a row that an added task comes after
        unfinished = (id for id in ledger.amendments.added if ledger.tasks[id].next and id not in ledger.removed)
        to_check = {id: ledger.after.get(id, []) for id in unfinished} | earlier
    for id, ids in to_check.items():
        for other in ids:
            if other not in known:
                raise UsageError(
                    f"Task {id!r} comes after {other!r}, but there is no such task. Nothing ran. "
                    f"Mend that id or, if the ids are in another column, name it with {option('id')}."
                )
    changes = {id: ids for id, ids in earlier.items() if ids != ledger.after.get(id, [])}
    if cycle := _find_cycle(changes, ledger.after):
        shown = [*map(repr, cycle[:_MOST_NAMED]), *(["…"] if len(cycle) > _MOST_NAMED else []), repr(cycle[0])]
        raise UsageError(f"The order has a cycle, so these could never start: {' after '.join(shown)}. Nothing ran.")
    if not changes and column == ledger.order_column:
        return None
    return Order(changes, column)


def _find_cycle(changes: Earlier, recorded: Earlier) -> list[str]:
    """The recorded order has none, so any cycle passes through a change."""
    finished: set[str] = set()
    for first in changes:
        if first in finished or finished.issuperset(changes[first]):  # most lists are in an order that could run
            finished.add(first)
            continue
        path = {first: iter(changes[first])}  # not recursion: a chain may be very long
        while path:
            id = next(reversed(path))
            other = next(path[id], None)
            if other is None:
                finished.add(path.popitem()[0])
            elif other in path:
                ids = list(path)
                return ids[ids.index(other) :]
            elif other not in finished:
                path[other] = iter(changes.get(other, recorded.get(other, ())))
    return []


def in_order(ids: Sequence[str], after: Earlier) -> list[str]:
    """`ids` as they are, except that each follows those of them that it comes after, directly or not."""
    wanted = set(ids)
    seen: set[str] = set()
    ordered: list[str] = []
    for first in ids:
        path = [] if first in seen else [(first, iter(after.get(first, ())))]
        seen.add(first)
        while path:
            id, earlier = path[-1]
            other = next((other for other in earlier if other not in seen), None)
            if other is not None:
                seen.add(other)
                path.append((other, iter(after.get(other, ()))))
                continue
            path.pop()
            if id in wanted:
                ordered.append(id)
    return ordered
