"""A long log's ledger, saved beside it so that the next reader folds only what is new. Safe to delete."""

from __future__ import annotations

import re
from itertools import groupby, islice, repeat

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.states import SUCCEEDED
from fourstate.core.transitions import UNTOUCHED, TaskState
from fourstate.errors import StoreError
from fourstate.log import sealed
from fourstate.stores.base import Log, Position
from fourstate.system import disk

_ENOUGH_TO_NAME = 100
_MOST_RUNS = 200_000  # with more, reading the cache takes about as long as the fold, and far more memory


class _Saved(Struct):
    position: Position
    ledger: Ledger  # without its tasks
    runs: list[tuple[TaskState, int, Raw]]  # a state, how many tasks in a row have it, and their ids


def save(log: Log, path: str, ledger: Ledger, position: Position) -> None:
    if next(islice(groupby(ledger.tasks.values()), _MOST_RUNS, None), None):
        return
    if sum(map(len, ledger.tasks)) * 2 > position.offset:  # it would be nearly as long as the log
        return
    if not sealed.may_hold(log, ledger):
        return
    ids = iter(ledger.tasks)
    runs = []
    for task, run in groupby(ledger.tasks.values()):
        count = len(list(run))
        runs.append((task, count, Raw(msgspec.json.encode(list(islice(ids, count))))))
    body = msgspec.json.encode(_Saved(position, replace(ledger, tasks={}, reopened=[]), runs))
    if log.server:
        disk.make_folder(log.folder)
    sealed.write(path, body)


def restore(log: Log, path: str, ledger: Ledger, brief: bool) -> Position:
    """Fill a new ledger from the cache, if the log bears it out, and return the position that it stands at.

    A `brief` one counts most of the plain successes without naming them.
    """
    try:
        saved = msgspec.json.decode(sealed.read(path), type=_Saved)
        sealed.check_against_log(log, saved.position)
    except (OSError, ValueError, StoreError):
        return Position()
    tasks: dict[str, TaskState] = {}
    named = 0
    omitted = 0
    for task, count, encoded in saved.runs:
        is_plain_success = task.state == SUCCEEDED and task.next is None and not (task.conflict or task.lacks_value)
        if brief and is_plain_success and not saved.ledger.removed:
            ids = _first_ids(encoded) if named < _ENOUGH_TO_NAME else []
            named += len(ids)
            omitted += count - len(ids)
        else:
            ids = msgspec.json.decode(encoded)
        tasks.update(zip(ids, repeat(UNTOUCHED if task == UNTOUCHED else task)))
    ledger.become(replace(saved.ledger, tasks=tasks, omitted=omitted))
    return saved.position


def _first_ids(encoded: Raw) -> list[str]:
    texts = islice(re.finditer(rb'"(?:[^"\\]|\\.)*+"', memoryview(encoded)), _ENOUGH_TO_NAME)
    return [msgspec.json.decode(text[0]) for text in texts]
