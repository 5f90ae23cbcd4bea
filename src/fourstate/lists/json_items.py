"""JSON arrays and JSON Lines. The standard parser is the one that gives numbers as they were typed."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import MAX_TASKS, Row, column_key
from fourstate.errors import UsageError
from fourstate.lists.list_file import ListFile, check_distinct, too_many, without_blanks
from fourstate.lists.list_text import ListText
from fourstate.lists.spool import new_items

_SPACE = re.compile(r"\s*")
_AFTER_ITEM = re.compile(r"\s*(,?)\s*")
_LONGEST_WORD = 16  # characters: more than -Infinity, or the two escapes of one character
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class _Bare(str):
    """A number, or NaN, as typed."""

    __slots__ = ()


# An object becomes a tuple of pairs, so that a repeated key shows.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=_Bare, parse_float=_Bare, parse_constant=_Bare)


class _Window:
    """The part of a text that is being parsed. It moves on as more is needed."""

    def __init__(self, text: ListText) -> None:
        self._pieces = iter(text.pieces())
        self.text = ""
        self.at = 0
        self.line = 1  # of `at`
        self._column = 0  # at which `text` begins

    def move_to(self, at: int) -> None:
        self.line += self.text.count("\n", self.at, at)
        self.at = at

    def widen(self) -> bool:
        """Drop what is parsed, and at least double the rest. False at the end of the text."""
        more = ""
        for piece in self._pieces:
            more += piece
            if len(more) > len(self.text) - self.at:
                break
        if more:
            self._column = self.column_of(self.at)
            self.text = self.text[self.at :] + more
            self.at = 0
        return bool(more)

    def column_of(self, at: int) -> int:
        """Counted from 0."""
        line_start = self.text.rfind("\n", 0, at) + 1
        return at - line_start if line_start else self._column + at

    def peek(self) -> str:
        """Move past any space, and give the next character. It is empty at the end."""
        while True:
            space = _SPACE.match(self.text, self.at)
            assert space
            self.move_to(space.end())
            if self.at < len(self.text) or not self.widen():
                return self.text[self.at : self.at + 1]


def read_json(text: ListText) -> ListFile:
    window = _Window(text)
    if not window.peek():
        return ListFile([], [])
    if window.peek() != "[":
        raise UsageError(
            'a JSON list is one array, such as ["a", "b"], and this does not begin with "[". For one value '
            f"a line, give {option('format', 'jsonl')}. For an array inside an object, pick it out with jq."
        )
    window.move_to(window.at + 1)
    may_be_flat = window.peek() != "{" and not text.is_long_for_lines
    flat = _flat_array(text.whole(), window.line) if may_be_flat else None
    return flat or _tasks(_elements(window), text)


def read_jsonl(text: ListText) -> ListFile:
    return _tasks(_line_values(text), text)


def _flat_array(text: str, line: int) -> ListFile | None:
    """In one call, an array of strings or numbers that is all on one line or has one on each, from `line` on."""
    if _SURROGATE.search(text):
        return None
    try:
        texts = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None
    if set(map(type, texts)) != {str}:
        return None
    end = len(text.rstrip()[:-1].rstrip())
    breaks = text.count("\n", 0, end) - (line - 1)
    if not breaks:
        return without_blanks(texts, array("I", [line]) * len(texts))
    if breaks == len(texts) - 1 == text.count(",\n") + text.count(",\r\n"):
        return without_blanks(texts, range(line, line + len(texts)))
    return None


def _too_deep(line: int) -> UsageError:
    return UsageError(f"line {line}: this JSON is nested too deeply.")


def _invalid(line: int, column: int, cause: str, remedy: str) -> UsageError:
    return UsageError(f"line {line}, column {column}: not valid JSON ({cause.removesuffix(' at')}). {remedy}")


def _elements(window: _Window) -> Iterator[tuple[int, Any]]:
    """`window` stands at an array's first element, or at its end."""
    more = window.peek() != "]"
    while more:
        try:
            value, end = _DECODER.raw_decode(window.text, window.at)
        except RecursionError:
            raise _too_deep(window.line) from None
        except json.JSONDecodeError as error:
            if _may_be_cut(error) and window.widen():
                continue
            window.move_to(error.pos)
            raise _invalid_array(window, error.msg) from None
        after = _AFTER_ITEM.match(window.text, end)
        assert after
        if len(window.text) - after.end() < _LONGEST_WORD and window.widen():  # 1.5 may be the start of 1.5e3
            continue
        yield window.line, value
        window.move_to(after.end())
        more = bool(after[1])
    unexpected = _invalid_array(window, "Expecting ',' or the final ']'")
    if window.peek() != "]":
        raise unexpected
    window.move_to(window.at + 1)
    if window.peek():
        raise unexpected


def _may_be_cut(error: json.JSONDecodeError) -> bool:
    """Whether more text could mend it."""
    return error.msg.startswith("Unterminated string") or len(error.doc) - error.pos < _LONGEST_WORD


def _invalid_array(window: _Window, cause: str) -> UsageError:
    remedy = f"Mend it, or give {option('format')} if it is not a JSON array."
    return _invalid(window.line, window.column_of(window.at) + 1, cause, remedy)


def _line_values(text: ListText) -> Iterator[tuple[int, Any]]:
    for line, raw in enumerate(text.lines(), 1):
        if not raw.isspace():
            try:
                yield line, _DECODER.decode(raw.rstrip())
            except RecursionError:
                raise _too_deep(line) from None
            except json.JSONDecodeError as error:
                remedy = f"Mend it, or give {option('format', 'json')} for one array."
                raise _invalid(line, error.colno, error.msg, remedy) from None


def _compact(value: Any) -> str:
    if isinstance(value, _Bare):
        return str(value)
    if isinstance(value, tuple):
        return "{" + ",".join(f"{_compact(key)}:{_compact(inner)}" for key, inner in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_compact, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    return "" if value is None else _compact(value)


class _Columns:
    """The keys of all the objects, each under its first spelling."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self._layouts: dict[tuple[str, ...], list[str]] = {}

    def row(self, pairs: tuple[tuple[str, Any], ...], line: int) -> Row:
        if not pairs:
            return Row()
        keys, values = zip(*pairs)  # noqa: B905 (pairs, and the keyword is slow)
        names = self._layouts.get(keys)
        if names is None:
            check_distinct(keys, line)
            names = self._layouts[keys] = [self.names.setdefault(column_key(k), k.strip()) for k in keys]
        return Row(zip(names, map(_cell, values)))  # noqa: B905

    def table(self, rows: Sequence[Row], lines: Sequence[int]) -> ListFile:
        """With a blank cell for each key that a row lacks."""
        columns = list(self.names.values())
        if all(len(keys) == len(columns) for keys in self._layouts):
            return ListFile(rows, lines, columns)
        if len(rows) * len(columns) > max(MAX_TASKS, 20 * sum(map(len, rows))):
            raise UsageError(
                f"the objects have {len(columns):,} different keys, too many to be the columns of one table. "
                "Put the keys that vary inside one nested object."
            )
        blank = Row.fromkeys(columns, "")
        filled = (Row(blank | row) if len(row) < len(columns) else row for row in rows)
        return ListFile(new_items(not isinstance(rows, list), filled), lines, columns)


def _has_surrogates(text: ListText) -> bool:
    last = ""
    for piece in text.pieces():
        last = last[-_LONGEST_WORD:] + piece
        if "\\" in last and _SURROGATE.search(last):
            return True
    return False


def _tasks(values: Iterator[tuple[int, Any]], text: ListText) -> ListFile:
    texts = new_items(text.is_long_for_lines)
    rows = new_items(text.is_long_for_rows)
    lines = array("I")
    columns = _Columns()
    has_surrogates = _has_surrogates(text)
    for line, value in values:
        if isinstance(value, list):
            raise UsageError(
                f"line {line}: a task is a string or an object, not an array. "
                f"If the whole list is one array, give {option('format', 'json')}."
            )
        try:
            if has_surrogates:
                _compact(value).encode()
            item = columns.row(value, line) if isinstance(value, tuple) else _cell(value)
        except RecursionError:
            raise _too_deep(line) from None
        except UnicodeEncodeError:
            raise UsageError(f"line {line}: a \\u escape is half of a character. Mend it.") from None
        if isinstance(item, str):
            if not item.strip():
                continue
            texts.append(item)
        elif any(map(str.strip, item.values())):
            rows.append(item)
        else:
            continue
        if texts and rows:
            raise UsageError(f"line {line}: the list mixes objects with plain values. Use one or the other.")
        lines.append(line)
        if len(lines) > MAX_TASKS:
            raise too_many()
    return columns.table(rows, lines) if rows else ListFile(texts, lines)
