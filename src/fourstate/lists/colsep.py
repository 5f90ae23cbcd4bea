"""Lines split into columns by --colsep, as GNU parallel does it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from fourstate.core.records import ListForm
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import Row, column_key, numbered_columns
from fourstate.errors import UsageError
from fourstate.lists.formats import ListOptions
from fourstate.lists.list_file import ListFile, check_distinct, excerpt, headerless


class SplitLines(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def split_into_columns(lines: ListFile, how: ListOptions) -> ListFile:
    """As in parallel, the first line is a task, unless it is said to be a header or the command names its columns."""
    has_header = bool(how.header_row)
    if lines.items and not how.no_header and how.named:
        first = cells_of(str(lines.items[0]), separator_of(how.colsep))
        has_header |= not how.named.isdisjoint(map(column_key, first))
    table = split_lines(lines, how, has_header=has_header)
    tasks = as_tasks(table, lines.lines[len(lines.lines) - len(table.rows) :], how)
    tasks.comments = lines.comments
    return tasks


def separator_of(colsep: str | None) -> re.Pattern[str] | None:
    if colsep is None:
        return None
    try:
        # Perl's classes, such as [[:space:]], would mean something else here.
        separator = None if "[:" in colsep or colsep == "." else re.compile(colsep)
    except re.error:
        separator = None
    if separator is None or separator.match(""):
        raise UsageError(
            f"{option('colsep')} takes a regular expression, such as ',', '\\t' or ' +', and cannot split by "
            f"{colsep!r}. Put a backslash before a mark that is meant as itself, as in '\\|'."
        )
    return separator


def cells_of(text: str, separator: re.Pattern[str] | None) -> list[str]:
    return [text] if separator is None else [(cell or "").strip() for cell in separator.split(text)]


def split_lines(lines: ListFile, how: ListOptions, *, has_header: bool) -> SplitLines:
    separator = separator_of(how.colsep)
    numbered = zip(lines.lines, map(str, lines.items), strict=True)
    rows: list[list[str]] = []
    for line, text in numbered:
        cells = cells_of(text, separator)
        if line < (how.header_row or 1):
            continue
        if rows and len(cells) != len(rows[0]):
            raise UsageError(
                f"line {line} ({excerpt(text)}) splits into {len(cells)}, and the lines before it into "
                f"{len(rows[0])}. Mend it, or read a file whose cells are in quotes with {option('format', 'csv')}."
            )
        rows.append(cells)
    return SplitLines(rows[0], rows[1:]) if has_header and rows else SplitLines([], rows)


def as_tasks(table: SplitLines, lines: Sequence[int], how: ListOptions) -> ListFile:
    tasks = _with_columns(table, lines)
    if how.colsep:
        tasks.form = ListForm(colsep=how.colsep)
    return tasks


def _with_columns(table: SplitLines, lines: Sequence[int]) -> ListFile:
    if not table.header:
        return headerless(table.rows, lines)
    check_distinct(table.header, 1)
    columns = [name or number for name, number in zip(table.header, numbered_columns(len(table.header)), strict=True)]
    return ListFile([Row(zip(columns, cells, strict=True)) for cells in table.rows], lines, columns)
