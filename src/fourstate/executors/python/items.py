"""The caller's objects as a task list. Calls get the objects; the log gets their JSON forms, to notice changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from fourstate.core.spelling import abridged
from fourstate.core.tasklist.identity import BY_COLUMN, BY_HASH, BY_TEXT, TaskList, check_size, distinct, hashed_id
from fourstate.core.tasklist.rows import MAX_TASKS, Row, column_key
from fourstate.errors import UsageError
from fourstate.executors.python.item_inputs import NO_FORM, as_whole, inputs_of, inputs_of_rows

_BY_MAPPING = "mapping"
_BY_FUNCTION = "function:"

InputsAdapter = Callable[[list[Any], list[Any], list[str] | None], list[Any]]
"""From the items, their inputs and their ids (None if those depend on the inputs), the inputs to record."""


class ListedItems(Struct, frozen=True):
    task_list: TaskList
    by_id: dict[str, Any]
    row_ids: list[str] | None  # for a frame or a column, each row's task. Identical rows may share one


class Items:
    def __init__(self, items: Any, key: Any, columns: Sequence[Any] | None = None) -> None:
        """Takes the items in the caller's thread, since a cursor may serve no other."""
        if not (key is None or isinstance(key, str) or callable(key)):
            raise UsageError(f"key cannot be {key!r}: give a field's name, or a function that takes an item.")
        self._key = key
        self._names: list[Any] | None = None  # what the ids are made from, if that is not in the items
        self.is_frame = False
        self.places: list[int] | None = None  # each row's number in a frame, for rows that have no key
        self._is_column = False
        if type(items) in (list, tuple, range, dict) and not columns:
            self._items = self._taken(items)
        else:
            self._items = self._taken_from_anything(items, columns)

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def _taken(self, items: Any) -> list[Any]:
        if isinstance(items, str | bytes) or not isinstance(items, Iterable):
            raise UsageError(
                f"Items cannot be {abridged(repr(items))}. "
                "Give a list, a mapping of id to item, a frame, or fourstate.read(path)."
            )
        if isinstance(items, Mapping):
            if self._key is not None:
                raise UsageError(
                    "A mapping's keys are the ids, so key= has no use. Leave it out, or give its values()."
                )
            self._names = list(items)
            items = items.values()
        return list(islice(items, MAX_TASKS + 1))

    def _taken_from_anything(self, items: Any, columns: Sequence[Any] | None) -> list[Any]:
        from fourstate.executors.python import frames

        self.is_frame = frames.is_frame(items)
        self._is_column = frames.is_column(items) or bool(columns)
        self.places = frames.places_of(items) if self._key is None else None
        key_is_apart = bool(columns) and isinstance(self._key, str) and self._key not in (columns or ())
        wanted = [*(columns or ()), self._key] if key_is_apart else columns
        if self.is_frame:
            rows = frames.rows_of(items, wanted)
        else:
            rows = frames.cells_of(items) if frames.is_column(items) else self._taken(items)
            rows = frames.narrowed(rows, wanted) if wanted else rows
        if key_is_apart:
            self._names = [self._as_name(row.pop(self._key)) for row in rows]
        elif isinstance(self._key, str) and (index := frames.index_named(items, self._key)) is not None:
            self._names = list(map(_stripped, index))
        return rows

    def _as_name(self, cell: Any) -> Any:
        return as_whole(_stripped(cell)) if self.is_frame else _stripped(cell)

    @property
    def classes(self) -> set[type]:
        return set(map(type, self._items))

    @property
    def columns(self) -> list[Any]:
        """Of a frame."""
        return list(self._items[0]) if self._items else []

    def keep_columns(self, labels: Sequence[Any]) -> None:
        """Of a frame. The ids stay as they are, even if their column goes."""
        dropped = [label for label in self.columns if label not in labels]
        if self._key in dropped:
            self._names = [self._as_name(row[self._key]) for row in self._items]
        for row in self._items:
            for label in dropped:
                row.pop(label, None)

    def listed(self, duplicates: str | None, adapt: InputsAdapter | None = None) -> ListedItems:
        items = self._items
        kinds = self.classes
        is_simple = kinds <= {str, int}
        columns = list(dict.fromkeys(name for row in items for name in row)) if kinds == {Row} else None
        inputs = inputs_of_rows(items) if self.is_frame else inputs_of(items, is_simple)
        task_list = TaskList(ids=[], inputs=inputs, rule=BY_TEXT, columns=columns)
        if self._key is not None:
            self._name_by_key(task_list)
        elif self._names is not None:
            task_list.rule = _BY_MAPPING
            task_list.ids = _ids(self._names, as_id)
        elif is_simple and not self._is_column:
            are_fit = kinds == {int} or (kinds == {str} and all(map(str.isascii, items)) and all(map(str.strip, items)))
            task_list.ids = _ids(items, str if are_fit else as_id)
        elif is_simple:
            task_list.ids = _ids(items, lambda item: _own_id(item, is_row=False))
        if adapt and not is_simple:
            task_list.inputs = adapt(items, list(task_list.inputs), task_list.ids or None)
        if items and not task_list.ids:
            task_list.rule = BY_HASH
            task_list.id_of = lambda input: _own_id(input, is_row=columns is not None)
            task_list.ids = _ids(list(task_list.inputs), task_list.id_of)
        ids = task_list.ids
        check_size(ids)
        by_id = dict(zip(ids, items, strict=True))
        if len(by_id) < len(ids):
            distinct(task_list, range(len(ids)), duplicates, "indexes")
            by_id = dict.fromkeys(ids)
            by_id.update(zip(reversed(ids), reversed(items), strict=True))  # of identical items, the first one runs
        return ListedItems(task_list, by_id, list(ids) if self.is_frame or self._is_column else None)

    def _name_by_key(self, task_list: TaskList) -> None:
        key = self._key
        task_list.rule = BY_COLUMN + column_key(key) if isinstance(key, str) else _BY_FUNCTION + _digest_of_key(key)
        if self._names is not None:
            task_list.ids = _ids(self._names, as_id)
            return

        def id_of(item: Any) -> str:
            if not isinstance(key, str):
                return as_id(key(item))
            return as_id(self._as_name(item[key] if isinstance(item, Mapping) else getattr(item, key)))

        def id_of_stored(input: Any) -> str | None:
            try:
                return id_of(input)
            except Exception:  # the log has the item's JSON form, which the key need not fit
                return None

        task_list.ids = _ids(self._items, id_of)
        task_list.id_of = id_of_stored


def _stripped(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else cell


def _digest_of_key(key: Any) -> str:
    from fourstate.executors.python.fingerprint.released import digest_of_description

    return digest_of_description(key)


def as_id(name: Any) -> str:
    if type(name) is int:
        return str(name)
    if type(name) is not str:
        name = _as_text(name)
    if not name.strip():
        raise ValueError("an id cannot be blank")
    if not name.isascii():
        name.encode()  # raises for half of a surrogate pair
    return str(name)


def _as_text(name: Any) -> str:
    from fourstate.executors.python.fingerprint import released
    from fourstate.executors.python.item_forms import form_of

    form = form_of(name)
    if form is None:
        raise ValueError(f"{name} is no id")
    with suppress(*NO_FORM):  # where 0.1.0 gave it an id, that has to stay
        form = released.input_of(name)
    return form if isinstance(form, str) else msgspec.json.encode(form).decode()


def _own_id(input: Any, *, is_row: bool) -> str:
    if type(input) is int or (type(input) is str and input.strip()):
        return as_id(input)
    return hashed_id(input, is_row)


def _ids(items: list[Any], id_of: Callable[[Any], Any]) -> list[str]:
    ids: list[str] = []
    try:
        ids.extend(map(id_of, items))
    except (LookupError, AttributeError, *NO_FORM) as why:
        raise UsageError(
            f"The item at index {len(ids)} has no usable id ({type(why).__name__}: {why}). Nothing ran. "
            "Give key= a field or a function that names every item, or give a mapping of id to item."
        ) from why
    return ids
