"""GNU parallel's ways to make a list: values after `:::`, and files after `::::`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, cycle, islice, product
from math import prod
from typing import Any

from fourstate.core.raw_bytes import to_os
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import MAX_TASKS
from fourstate.errors import UsageError
from fourstate.lists.colsep import SplitLines, as_tasks, split_lines
from fourstate.lists.formats import ListOptions, Source
from fourstate.lists.list_file import ListFile, too_many
from fourstate.lists.read import read_list

_FOR_FILES_ONLY = ("format", "delimiter", "sheet")


def combine(sources: Sequence[Source], **options: Any) -> ListFile:
    """A task for each combination of the sources' values, with the last source changing fastest."""
    how = ListOptions(**options)
    for name in _FOR_FILES_ONLY:
        if getattr(how, name):
            raise UsageError(f"{option(name)} does not apply to ::: or ::::. To split values, give --colsep.")
    notes: list[str] = []
    comments: dict[int, str] = {}
    tables: list[SplitLines] = []
    for source in sources:
        if source.file is None:
            values = ListFile(list(source.values), range(1, len(source.values) + 1))
        else:
            values = read_list(
                to_os(source.file), format="lines", encoding=how.encoding, null=how.null, comments=how.comments
            )
            comments = comments or values.comments
        table = split_lines(values, how, has_header=bool(how.header_row))
        if source.is_linked:
            table = _linked(tables.pop(), table, notes)
        tables.append(table)
    if any(source.repeats for source in sources):
        tables = [_in_step(tables)]
    if prod(len(table.rows) for table in tables) > MAX_TASKS:
        raise too_many()
    rows = [list(chain(*parts)) for parts in product(*(table.rows for table in tables))]
    if [""] in rows:
        raise UsageError("A value after ::: is empty, and a task is known by its text. Take it out.")
    header = [name for table in tables for name in table.header]
    tasks = as_tasks(SplitLines(header, rows), range(1, len(rows) + 1), how)
    tasks.notes = notes
    tasks.comments = comments
    return tasks


def _in_step(tables: list[SplitLines]) -> SplitLines:
    longest = max(len(table.rows) for table in tables)
    rows = islice(zip(*(cycle(table.rows) for table in tables), strict=False), longest)
    return SplitLines([name for table in tables for name in table.header], [list(chain(*parts)) for parts in rows])


def _linked(left: SplitLines, right: SplitLines, notes: list[str]) -> SplitLines:
    if len(left.rows) != len(right.rows):
        counts = f"{len(left.rows):,} and {len(right.rows):,}"
        notes.append(f"Linked sources have {counts} values. As in GNU parallel, the extra ones are left out.")
    return SplitLines(
        left.header + right.header, [one + other for one, other in zip(left.rows, right.rows, strict=False)]
    )
