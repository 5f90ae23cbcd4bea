"""`after=` for a caller's items."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from fourstate.core.ledger import Ledger
from fourstate.core.records import Order
from fourstate.core.tasklist.identity import TaskList
from fourstate.core.tasklist.order import Earlier, KnownIds, LookUp, checked_order, ids_in
from fourstate.errors import UsageError
from fourstate.executors.python.items import as_id


def order_of_items(
    task_list: TaskList,
    items: Mapping[str, Any],
    after: Any,
    ledger: Ledger,
    *,
    replaces_list: bool,
    look_up: LookUp | None = None,
) -> Order | None:
    """`after` is a field's name, a function of an item, or a mapping by id. With none, it is the batch's own field."""
    known = KnownIds(ledger, task_list.ids, replaces_list=replaces_list, look_up=look_up)
    field = after if isinstance(after, str) else None
    given: dict[str, Any]
    if after is None:
        field = ledger.order_column
        given = _by_field(task_list.ids, items, field) if field else {}
        given = {id: ledger.after[id] for id in task_list.ids if id in ledger.after} | given
    elif isinstance(after, str):
        given = _by_field(task_list.ids, items, after)
        if not given and task_list.ids:
            raise UsageError(f"after= names the field {after!r}, which no item has. Nothing ran.")
        given = dict.fromkeys(task_list.ids) | given
    elif isinstance(after, Mapping):
        given = dict.fromkeys(task_list.ids) | {as_id(id): earlier for id, earlier in after.items()}
        if unknown := [id for id in given if id not in items]:
            raise UsageError(f"after= has an entry for {unknown[0]!r}, but there is no such task. Nothing ran.")
    elif callable(after):
        given = {id: after(items[id]) for id in task_list.ids}
    else:
        raise UsageError(f"after cannot be {after!r}: give a field's name, a function of an item, or a mapping by id.")
    earlier: Earlier = {id: _as_ids(value, known) for id, value in given.items()}
    return checked_order(earlier, ledger, known, field)


def _by_field(ids: list[str], items: Mapping[str, Any], field: str) -> dict[str, Any]:
    found = {}
    for id in ids:
        item = items[id]
        try:
            found[id] = item[field] if isinstance(item, Mapping) else getattr(item, field)
        except (KeyError, AttributeError):
            continue
    return found


def _as_ids(value: Any, known: KnownIds) -> list[str]:
    if isinstance(value, str):
        return ids_in(value.strip(), known)
    if isinstance(value, Iterable):
        return [id for one in value for id in _as_ids(one, known)]
    if value is None or str(value) in ("nan", "<NA>"):  # a frame's empty cell
        return []
    is_whole = isinstance(value, float) and value.is_integer()  # a column of numbers with gaps in it
    return [as_id(int(value) if is_whole and as_id(value) not in known else value)]
