"""Which task is which. Identity comes from a task's input, never from its position."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, compress
from operator import itemgetter, not_
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.hashing import blake2b
from fourstate.core.spelling import option
from fourstate.core.tasklist.inputs import InputsById, as_json, selected
from fourstate.core.tasklist.rows import MAX_INPUT_BYTES, MAX_TASKS, Row, column_key, column_keys
from fourstate.errors import UsageError

BY_TEXT = "text"
BY_HASH = "hash"
BY_COLUMN = "column:"
BY_KEY = "mapping"
_ENCODED_TOGETHER = 50
_canonical = msgspec.json.Encoder(order="sorted").encode


class TaskList(Struct):
    """A list whose tasks have their ids. Inputs are JSON values."""

    ids: list[str]
    inputs: Sequence[Any]
    rule: str
    columns: list[str] | None = None
    source: str | None = None
    id_of: Callable[[Any], str | None] | None = None  # the id that this rule gives to a stored input
    columns_read: Collection[Any] | None = None  # all that the work reads of a row, if that is known
    is_another_part: bool = False  # of a frame: its new rows are at places that no earlier list had
    _by_id: InputsById | None = None

    @property
    def by_id(self) -> InputsById:
        """For a list whose ids are settled."""
        if self._by_id is None:
            self._by_id = InputsById(self.ids, self.inputs)
        return self._by_id

    @property
    def has_keys_apart(self) -> bool:
        """Whether the ids are no part of the inputs, so that an input may move from one to another."""
        return self.rule == BY_KEY or (self.rule.startswith(BY_COLUMN) and self.id_of is None)

    def fingerprint(self, input: Any) -> bytes:
        return fingerprint(input, self.columns is not None)

    def is_same_input(self, before: Any, now: Any) -> bool:
        """A column that has come or gone makes no difference to work that does not read it."""
        if self.columns_read is not None:
            counted = (shape_of(before) & shape_of(now)) | column_keys(map(str, self.columns_read))
            before, now = narrowed(before, counted), narrowed(now, counted)
        return self.fingerprint(before) == self.fingerprint(now)

    def with_only(self, is_wanted: Callable[[str], bool]) -> TaskList:
        return self._where(bytes(map(is_wanted, self.ids)))

    def without(self, ids: Container[str]) -> TaskList:
        return self._where(bytes(map(not_, map(ids.__contains__, self.ids))))

    def _where(self, is_kept: bytes) -> TaskList:
        return replace(self, ids=list(compress(self.ids, is_kept)), inputs=selected(self.inputs, is_kept), _by_id=None)

    def has_ids_for_inputs(self) -> bool:
        """As a list of lines does. Such inputs need not be encoded apart from the ids."""
        return isinstance(self.inputs, list) and self.inputs == self.ids

    def digest(self) -> str:
        """Of the JSON for `[ids, inputs]`, for each thousand tasks."""
        whole = blake2b(digest_size=16)
        has_ids_for_inputs = self.has_ids_for_inputs()
        for start in range(0, len(self.ids), 1000):
            stop = min(start + 1000, len(self.ids))
            ids = list(_json_elements(self.ids, start, stop))
            inputs = ids if has_ids_for_inputs else _json_elements(self.inputs, start, stop)
            for piece in chain([b"[["], ids, [b"],["], inputs, [b"]]"]):
                whole.update(piece)
        return whole.hexdigest()


def _json_elements(values: Sequence[Any], start: int, stop: int) -> Iterator[bytes]:
    """What is between the brackets of `values[start:stop]` as JSON, in pieces, since it may be very long."""
    for at in range(start, stop, _ENCODED_TOGETHER):
        if at > start:
            yield b","
        yield as_json(values, at, min(at + _ENCODED_TOGETHER, stop))[1:-1]


def fingerprint(input: Any, is_row: bool) -> bytes:
    """Equal for equal inputs. For a row, however its file spells, orders or pads its columns."""
    if is_row and isinstance(input, Mapping):
        input = {
            column_key(name): cell.replace("\r\n", "\n") if isinstance(cell, str) else cell
            for name, cell in input.items()
            if cell != ""
        }
    return _canonical(input)


def are_equal(one: Any, other: Any) -> bool:
    """For inputs. Python's `==` takes True for 1, and would miss that edit."""
    if one != other:
        return False
    if type(one) in (str, Row) or type(other) in (str, Row):  # all text
        return True
    # 3 and 3.0 stay equal: one blank turns a pandas column of integers into floats.
    return _canonical(one).replace(b".0", b"") == _canonical(other).replace(b".0", b"")


def hashed_id(input: Any, is_row: bool) -> str:
    return blake2b(fingerprint(input, is_row), digest_size=8).hexdigest()


def cell(row: Any, column: str) -> str | None:
    """A row's non-blank text under `column`, in any spelling."""
    if not isinstance(row, Mapping):
        return None
    key = column_key(column)
    return next((str(text).strip() for name, text in row.items() if column_key(name) == key), None) or None


def identify(
    items: Sequence[Any],
    lines: Sequence[int],
    columns: list[str] | None,
    *,
    id_column: str | None = None,
    recorded_rule: str | None = None,
    duplicates: str | None = None,
    source: str | None = None,
    may_have_no_rows: bool = False,
    known: Collection[str] = (),
) -> TaskList:
    """Give ids to a file's lines or rows: by `id_column`, else by the recorded rule, else by default.

    A long list's ids are the very objects in `known`, where they are equal, so that they are not held twice.
    """
    if isinstance(items, list):
        known = ()
    if columns is None:
        if id_column is not None:
            raise UsageError(
                f"{option('id')} names a column, but this list is lines of text. "
                f"Leave it out, or set {option('format')}."
            )
        ids = _shared(items, known)
        task_list = TaskList(ids=ids, inputs=list(ids), rule=BY_TEXT, source=source, id_of=partial(id_under, BY_TEXT))
        return distinct(task_list, lines, duplicates)
    by_key = {column_key(name): name for name in columns}
    if id_column is None and recorded_rule and recorded_rule.startswith(BY_COLUMN):
        id_column = recorded_rule.removeprefix(BY_COLUMN)
    elif id_column is None and recorded_rule != BY_HASH and "id" in by_key:
        id_column = "id"
    if id_column is None:
        ids = _shared((hashed_id(row, True) for row in items), known)
        task_list = TaskList(ids, items, BY_HASH, columns, source)
        task_list.id_of = partial(id_under, BY_HASH)
        return distinct(task_list, lines, duplicates) if items or not may_have_no_rows else task_list
    name = by_key.get(column_key(id_column))
    if name is None:
        raise UsageError(
            f"Tasks take their ids from the column {id_column!r}, but the list has only "
            f"{', '.join(map(repr, columns))}. Name one of those with {option('id')}."
        )
    ids = _shared(map(str.strip, map(itemgetter(name), items)), known)
    if "" in ids:
        raise UsageError(
            f"Line {lines[ids.index('')]} has nothing in the id column {name!r}. "
            f"Fill it in, or name another column with {option('id')}."
        )
    task_list = TaskList(ids, items, BY_COLUMN + column_key(name), columns, source)
    task_list.id_of = partial(id_under, task_list.rule)
    return distinct(task_list, lines, duplicates) if items or not may_have_no_rows else task_list


def _shared(ids: Iterable[str], known: Collection[str]) -> list[str]:
    same = {id: id for id in known}
    return [same.get(id, id) for id in ids] if same else list(ids)


def id_under(rule: str, input: Any) -> str | None:
    """The id that a list with this rule gives to an input from another list, if that can be told."""
    if not isinstance(input, Mapping):
        return input if isinstance(input, str) and rule != BY_HASH else None
    if rule == BY_HASH:
        return hashed_id(input, True)
    if rule.startswith(BY_COLUMN):
        return cell(input, rule.removeprefix(BY_COLUMN))
    return str(*input.values()) if len(input) == 1 else None


def shape_of(input: Any) -> frozenset[str]:
    """A row's column keys."""
    return column_keys(input if isinstance(input, Mapping) else None)


def narrowed(input: Any, columns: Container[str]) -> Any:
    """A row with only the cells under `columns`, which are column keys."""
    if not isinstance(input, Mapping):
        return input
    return {name: text for name, text in input.items() if column_key(name) in columns}


def check_size(ids: list[str]) -> None:
    if not ids:
        raise UsageError("The list is empty, so there is nothing to run.")
    if len(ids) > MAX_TASKS:
        raise UsageError(f"The list has more than {MAX_TASKS:,} tasks, the most for one batch. Split it.")
    if max(map(len, ids)) > MAX_INPUT_BYTES:
        raise UsageError(f"An id is longer than {MAX_INPUT_BYTES:,} bytes, the most for one task's input.")


def distinct(task_list: TaskList, places: Sequence[int], duplicates: str | None, unit: str = "lines") -> TaskList:
    """Apply the rules on repeats, so that no two tasks share an id. `places` number the tasks for errors."""
    ids = task_list.ids
    inputs = task_list.inputs
    check_size(ids)
    taken = set(ids)
    if len(taken) == len(ids):
        return task_list
    first: dict[str, int] = {}
    repeats: dict[str, list[int]] = {}
    for at, id in enumerate(ids):
        if first.setdefault(id, at) != at:
            if task_list.fingerprint(inputs[at]) != task_list.fingerprint(inputs[first[id]]):
                raise UsageError(
                    f"The id {id!r} stands for two different inputs, at {unit} {places[first[id]]} and "
                    f"{places[at]}. Give each its own id, or take ids from another column."
                )
            repeats.setdefault(id, []).append(at)
    if duplicates == "once":
        task_list.ids = list(first)
        task_list.inputs = selected(inputs, bytes(first[id] == at for at, id in enumerate(ids)))
    elif duplicates == "each":
        for id, copies in repeats.items():
            names = (f"{id}#{number}" for number in range(2, 2 * len(ids) + 2))
            for at in copies:
                ids[at] = next(name for name in names if name not in taken)
    else:
        groups = [
            f"{unit} {', '.join(str(places[at]) for at in [first[id], *copies][:10])} ({id[:40]!r})"
            for id, copies in list(repeats.items())[:10]
        ]
        more = f", and {len(repeats) - 10:,} more sets" if len(repeats) > 10 else ""
        raise UsageError(
            f"The list has identical rows: {'; '.join(groups)}{more}. "
            f"Say {option('duplicates', 'once')} to run each such row one time, "
            f"or {option('duplicates', 'each')} to run every copy."
        )
    return task_list
