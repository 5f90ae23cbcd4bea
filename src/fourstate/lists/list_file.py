"""What every list reader returns, and the checks that they share."""

from __future__ import annotations

from array import array
from collections.abc import Container, Sequence
from itertools import compress

import msgspec

from fourstate.core.raw_bytes import to_os
from fourstate.core.records import ListForm
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import MAX_INPUT_BYTES, MAX_TASKS, Row, column_key, numbered_columns
from fourstate.errors import UsageError
from fourstate.lists.spool import SpooledItems, new_items

MOST_TITLE_ROWS = 8


class ListFile(msgspec.Struct):
    """A list's tasks in file order, with the line on which each begins."""

    items: Sequence[str] | Sequence[Row]
    lines: Sequence[int]
    columns: list[str] | None = None
    notes: list[str] = []
    header_doubt: str | None = None
    """A question about the header, to be put unless the batch has already settled it."""
    comments: dict[int, str] = {}
    """By line, the tasks that look like comments, where nobody has said what to do with those."""
    form: ListForm | None = None

    def leave_out(self, unwanted: Sequence[bool]) -> None:
        kept = [not flag for flag in unwanted]
        self.items = new_items(not isinstance(self.items, list), compress(self.items, kept))
        self.lines = array("I", compress(self.lines, kept))

    def check_comments(self, known: Container[str] = ()) -> None:
        """`known` has the lines that are tasks already."""
        if new := [(line, text) for line, text in self.comments.items() if text not in known]:
            line, text = new[0]
            more = f", and so do {len(new) - 1:,} more" if len(new) > 1 else ""
            raise UsageError(
                f"Line {line} ({excerpt(text)}) looks like a comment{more}. Give {option('comments', 'skip')} to leave "
                f"out the lines that begin with #, or {option('comments', 'keep')} to run them."
            )


def headerless(rows: Sequence[list[str]], lines: Sequence[int], width: int | None = None) -> ListFile:
    """Rows whose columns go by number, cut to `width` if that is given. A single column is a list of lines."""
    if not rows:
        return ListFile([], lines)
    is_long = not isinstance(rows, list)
    columns = numbered_columns(width or len(rows[0]))
    if len(columns) == 1:
        return ListFile(new_items(is_long, (cells[0] for cells in rows)), lines)
    return ListFile(new_items(is_long, (Row(zip(columns, cells, strict=False)) for cells in rows)), lines, columns)


def without_blanks(texts: list[str], lines: Sequence[int]) -> ListFile:
    if all(map(str.strip, texts)):
        return ListFile(texts, lines)
    kept = bytes(map(bool, map(str.strip, texts)))
    return ListFile(list(compress(texts, kept)), array("I", compress(lines, kept)))


def excerpt(text: str) -> str:
    """A user's text, short and inert enough for a message."""
    return repr(to_os(text[:60])).replace("\\udc", "\\x") + ("..." if len(text) > 60 else "")


def check_distinct(columns: Sequence[str], line: int) -> None:
    seen: dict[str, str] = {}
    for name in columns:
        key = column_key(name)
        if key in seen:
            raise UsageError(
                f"line {line}: two columns have the same name, {excerpt(seen[key])} and {excerpt(name)} "
                f"(case and spacing do not count). "
                f"Rename one or, if that line is a task, give {option('no_header', True)}."
            )
        seen[key] = name


def too_many() -> UsageError:
    return UsageError(f"the list has more than {MAX_TASKS:,} tasks, the limit. Split it into batches.")


def too_large(line: int) -> UsageError:
    return UsageError(
        f"line {line}: this task's input is over {MAX_INPUT_BYTES // 1_000_000} MB, the limit. "
        "Put it in a file and list the file's path."
    )


def check_sizes(tasks: ListFile) -> None:
    items: Sequence[str | Row] = tasks.items
    if isinstance(items, SpooledItems) and items.longest <= MAX_INPUT_BYTES:
        return
    if tasks.columns is None and max(map(len, items), default=0) <= MAX_INPUT_BYTES // 4:
        return
    for item, line in zip(items, tasks.lines, strict=True):
        text = item if isinstance(item, str) else "".join(item.values())
        if len(text) > MAX_INPUT_BYTES // 4 and len(text.encode()) > MAX_INPUT_BYTES:
            raise too_large(line)
