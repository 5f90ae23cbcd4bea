"""Tasks that a list has under other ids than the log, where no rule for ids leads from one to the other."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count
from posixpath import normpath
from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.tasklist.identity import TaskList, are_equal, narrowed, shape_of
from fourstate.core.tasklist.inputs import StoredInputs

_MOST_SHAPES = 8


def same_rows(olds: list[str], news: list[str], stored: StoredInputs, task_list: TaskList) -> dict[str, str]:
    """Old id to new, for inputs that are equal but for columns that have been added, or else left out."""
    given = task_list.by_id
    new_shape = shape_of(given[news[0]])
    by_shape: dict[frozenset[str], list[str]] = {}
    for old in olds:
        by_shape.setdefault(shape_of(stored[old]), []).append(old)
    found: dict[str, str] = {}
    for shape, ids in list(by_shape.items())[:_MOST_SHAPES]:
        shared = shape & new_shape
        if shape != new_shape and not (shared and shared in (shape, new_shape)):
            continue

        def essence(input: Any, shared: frozenset[str] = shared) -> bytes:
            return task_list.fingerprint(narrowed(input, shared) if shared else input)

        taken = set(found.values())
        twins: dict[bytes, list[str]] = {}
        for new in reversed(news):
            if new not in taken:
                twins.setdefault(essence(given[new]), []).append(new)
        for old in ids:
            if waiting := twins.get(essence(stored[old])):
                found[old] = waiting.pop()
    return found


def plain_path(line: str, folder: str) -> str:
    """One spelling for `a.txt`, `./a.txt` and its full path in `folder`. Other lines stay as they are."""
    if "/" not in line or "://" in line:
        return line
    return normpath(line).removeprefix(f"{folder}/")


def respelled_paths(ledger: Ledger, lines: Mapping[str, Any], folder: str) -> dict[str, str]:
    """Old id to new, for the paths that the list spells in another way."""
    new = {plain_path(id, folder): id for id in lines if id not in ledger.tasks}
    respelled = {}
    for old in ledger.tasks if new else ():
        if old not in lines and (twin := new.pop(plain_path(old, folder), None)):
            respelled[old] = twin
    return respelled


def moved_inputs(ledger: Ledger, stored: StoredInputs, task_list: TaskList) -> dict[str, str]:
    """Old key to new, for inputs that only moved, as after `reset_index`. A task that is in the way gets a spare id.

    Keys that are names, and that keep their inputs, say that the same input under a new name is a new task.
    """
    given = dict(zip(task_list.ids, task_list.inputs, strict=True))
    fingerprint = task_list.fingerprint
    arrivals = [id for id, input in given.items() if id not in ledger.tasks or not are_equal(stored[id], input)]
    has_reused_key = any(id in ledger.tasks for id in arrivals)
    if not arrivals or not (has_reused_key or given.keys() == set(map(str, range(len(given))))):
        return {}
    vacated = set(arrivals) | (ledger.tasks.keys() - given.keys())
    leavers: dict[bytes, list[str]] = {}
    in_order = [id for id in ledger.tasks if id in vacated]
    in_order.sort(key=lambda id: (not ledger.attempted(id), id in ledger.removed))
    for id in reversed(in_order):
        leavers.setdefault(fingerprint(stored[id]), []).append(id)
    moves = {}
    for new in arrivals:
        if twins := leavers.get(fingerprint(given[new])):
            moves[twins.pop()] = new
    for id in set(moves.values()).difference(moves):
        if ledger.attempted(id):
            spares = (f"{id}~{number}" for number in count(1))
            moves[id] = next(spare for spare in spares if spare not in ledger.tasks and spare not in given)
    return {old: new for old, new in moves.items() if old != new}
