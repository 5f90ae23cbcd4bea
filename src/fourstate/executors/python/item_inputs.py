"""The inputs that the log keeps of items: copies in plain JSON, made in bulk wherever that gives the same."""

from __future__ import annotations

from typing import Any

import msgspec

from fourstate.core.tasklist.rows import MAX_INPUT_BYTES
from fourstate.errors import UsageError
from fourstate.executors.python.classes import class_names

NO_FORM = (TypeError, ValueError, RecursionError, msgspec.MsgspecError)
_CHUNK = 256
_LARGEST_WHOLE = 2.0**53


def inputs_of(items: list[Any], is_simple: bool) -> list[Any]:
    """Items that are `simple` cannot change, and so need no copies."""
    inputs: list[Any] = []
    for at in range(0, len(items), _CHUNK):
        some = items[at : at + _CHUNK]
        inputs += _in_bulk(some, is_simple) or (_input(item, index, is_simple) for index, item in enumerate(some, at))
    return inputs


def inputs_of_rows(rows: list[dict[Any, Any]]) -> list[Any]:
    """A frame's, column by column, so that one column of dates does not slow the rest, and no text is held twice."""
    labels = rows[0].keys() if rows else {}.keys()
    if set(map(type, labels)) != {str} or any(row.keys() != labels for row in rows):
        return inputs_of(rows, is_simple=False)
    inputs = list(map(dict.copy, rows))
    for label in labels:
        cells = [row[label] for row in rows]
        kinds = set(map(type, cells))
        if kinds <= {str, int, bool, type(None)} and _can_be_written(cells):
            continue
        for input, cell in zip(inputs, _forms_of(cells, kinds), strict=True):
            input[label] = as_whole(cell)
    return inputs if _can_be_written(inputs) else inputs_of(rows, is_simple=False)


def _forms_of(cells: list[Any], kinds: set[type]) -> list[Any]:
    if {class_names(kind)[0] for kind in kinds} <= {"pandas.Timestamp", "builtins.NoneType"}:
        return [cell and cell.isoformat() for cell in cells]
    return inputs_of(cells, is_simple=False)


def as_whole(cell: Any) -> Any:
    """One blank turns a pandas column of integers into floats, which is no edit of its other rows."""
    return int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < _LARGEST_WHOLE else cell


def _can_be_written(inputs: list[Any]) -> bool:
    try:
        chunks = (inputs[at : at + _CHUNK] for at in range(0, len(inputs), _CHUNK))
        return all(len(msgspec.json.encode(chunk)) <= MAX_INPUT_BYTES or _each_fits(chunk) for chunk in chunks)
    except NO_FORM:
        return False


def _each_fits(inputs: list[Any]) -> bool:
    return max(map(len, map(msgspec.json.encode, inputs))) <= MAX_INPUT_BYTES


def _in_bulk(items: list[Any], is_simple: bool) -> list[Any] | None:
    """Most items already are plain JSON. None if they must be looked at one by one."""
    try:
        encoded = msgspec.json.encode(items)
        copies = items if is_simple else msgspec.json.decode(encoded)
    except NO_FORM:
        return None
    return copies if len(encoded) <= MAX_INPUT_BYTES and copies == items else None


def _input(item: object, index: int, is_simple: bool) -> Any:
    from fourstate.executors.python.item_forms import form_of

    try:
        encoded = msgspec.json.encode(item if is_simple else form_of(item))
    except NO_FORM as why:
        raise UsageError(
            f"The item at index {index} cannot be stored ({why}), so a change to it would go unseen. Nothing ran. "
            "Make the items plain data, such as names or ids, and look the objects up inside the function."
        ) from None
    if len(encoded) > MAX_INPUT_BYTES:
        raise UsageError(
            f"The item at index {index} is over {MAX_INPUT_BYTES // 1_000_000} MB, the most for one task's input. "
            "Put it in a file and list the file's path."
        )
    return msgspec.json.decode(encoded)
