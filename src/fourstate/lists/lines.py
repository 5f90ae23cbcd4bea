"""A list with a task on each line, or between NULs."""

from __future__ import annotations

import os
import re
from array import array
from collections.abc import Iterator
from itertools import compress

import msgspec

from fourstate.core.raw_bytes import bytes_of, text_of, to_os
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import column_key
from fourstate.errors import UsageError
from fourstate.lists.formats import RAW, ListOptions
from fourstate.lists.list_file import MOST_TITLE_ROWS, ListFile, excerpt
from fourstate.lists.list_text import ListText, check_no_nul, decoded, raw_text
from fourstate.lists.spool import Spool, new_items

_TAG = r"#[^\s#!]\S*"  # such as #123, #ff0000 or #general
_ROOM_FOR_OPENING = 10_000  # characters
_JSON_KEY = r'"([^"]+)"\s*:'


def read_lines(data: Spool, how: ListOptions, *, may_be_json: bool = False) -> ListFile:
    text = _text(data, how).without_fence()
    if may_be_json:
        _check_not_array(text)
    items = new_items(text.is_long_for_lines)
    lines = array("I")
    next_line = 1
    has_hash = False
    has_trailing_space = False
    for block in text.blocks(null=how.null):
        texts = _split(block, how.null)
        contents = texts if how.null else list(map(str.strip, texts))  # a file's name may be all spaces
        items.extend(compress(texts, contents))
        lines.extend(compress(range(next_line, next_line + len(texts)), contents))
        next_line += len(texts)
        has_hash = has_hash or "#" in block
        has_trailing_space = has_trailing_space or " \n" in block or " \r" in block
    tasks = ListFile(items, lines)
    if has_hash and not how.null and how.comments != "keep":
        _find_comments(tasks, skip=how.comments == "skip")
    if how.colsep is not None or how.header_row:
        from fourstate.lists.colsep import split_into_columns

        return split_into_columns(tasks, how)
    if has_trailing_space and not how.null:
        _note_trailing_space(tasks)
    if how.named and not how.format:
        tasks.header_doubt = _header_among(tasks, how.named)
    return tasks


def _split(text: str, null: bool) -> list[str]:
    texts = text.split("\0") if null else text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if not texts[-1]:
        texts.pop()
    return texts


def _text(data: Spool, how: ListOptions) -> ListText:
    """File names reach their tasks as the bytes that they are, since in any other form they name nothing."""
    if how.encoding == RAW or (how.null and how.encoding is None):
        text = raw_text(data)
        if not how.null:
            check_no_nul(text)
        return text
    try:
        text = decoded(data, how.encoding, may_hold_nul=how.null)
    except UsageError as error:
        if how.encoding or any(b"\0" in block for block in data.blocks()):
            raise
        if not any(_lines_with_stray_bytes(data, how.null)):
            raise
        if any(map(os.path.lexists, _lines_with_stray_bytes(data, how.null))):
            return raw_text(data)
        raise UsageError(f"{error} If these are file names, give {option('encoding', RAW)} instead.") from None
    if how.encoding and (found := next(filter(os.path.lexists, _lines_with_stray_bytes(data, how.null)), None)):
        raise UsageError(
            f"{excerpt(text_of(found))} is a file's name as it stands, and once decoded it would name no file. "
            f"Drop {option('encoding')}."
        )
    return text


def _lines_with_stray_bytes(data: Spool, null: bool) -> Iterator[bytes]:
    for block in raw_text(data).blocks(null=null):
        yield from (bytes_of(line) for line in _split(block, null) if to_os(line) != line)


def _check_not_array(text: ListText) -> None:
    if re.match(r'\s*\[\s*["{\d]', text.head(_ROOM_FOR_OPENING).whole()):
        try:
            msgspec.json.decode(text.whole(), type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError):
            return
        raise UsageError(
            f"this is a JSON array. Give {option('format', 'json')}, or {option('format', 'lines')} for a task a line."
        )


def _find_comments(tasks: ListFile, *, skip: bool) -> None:
    numbered = zip(tasks.lines, map(str, tasks.items), strict=True)
    comments = {line: text for line, text in numbered if text.lstrip().startswith("#")}
    if skip:
        tasks.leave_out([line in comments for line in tasks.lines])
    elif not all(re.fullmatch(_TAG, str(item)) for item in tasks.items):
        tasks.comments = {line: text for line, text in comments.items() if not os.path.lexists(bytes_of(text))}


def _note_trailing_space(tasks: ListFile) -> None:
    """Nobody can see one, and `rm -f 'a.pdf '` succeeds on nothing."""
    lines = (line for line, item in zip(tasks.lines, tasks.items, strict=True) if str(item).endswith(" "))
    if first := next(lines, None):
        tasks.notes.append(f"line {first} ends in a space, which is part of the task")


def _header_among(tasks: ListFile, named: frozenset[str]) -> str | None:
    """A question, if the command names what would be a column were this list read as a table."""
    for index, (line, item) in enumerate(zip(tasks.lines, tasks.items[: MOST_TITLE_ROWS + 1], strict=False)):
        text = str(item)[:10_000]
        is_object = text.lstrip().startswith("{")
        cells = re.findall(_JSON_KEY, text) if is_object else re.split(r"[,;\t|]", text)
        names = [cell.strip(' "') for cell in cells if column_key(cell.strip(' "')) in named]
        if names and (index == 0 or len(cells) > 1):
            table = option("format", "jsonl" if is_object else "csv")
            if "|" in text and not is_object:
                table = option("delimiter", "'|'")
            return (
                f"the command names {{{names[0]}}}, and line {line} has a column of that name, but the list is read "
                f"as plain lines. Give {table} to read it as a table, or {option('format', 'lines')} for a task a line."
            )
    return None
