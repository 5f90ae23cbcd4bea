"""Turning a table's records into rows, for CSV and xlsx alike."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import Row
from fourstate.errors import UsageError
from fourstate.lists.formats import ListOptions
from fourstate.lists.headers import Record, check_not_data, guessed_header, named_header, unconfirmed
from fourstate.lists.list_file import ListFile, check_distinct, excerpt, headerless
from fourstate.lists.spool import new_items

SAMPLE = 50
_TOTALS = re.compile(r"(grand )?totals?:? (?=.*\d)[\W\d]+", re.IGNORECASE)


def read_table(records: Iterable[Record], how: ListOptions, notes: list[str], *, is_long: bool = False) -> ListFile:
    """`records` begins at the header's row, if the user gave one."""
    if how.no_header:
        return _without_header(records, notes, is_long)
    rest = iter(records)
    sample = list(islice(rest, SAMPLE))
    if how.header_row and (not sample or sample[0][0] != how.header_row):
        raise UsageError(f"line {how.header_row} is blank or past the end, so it cannot be the {option('header_row')}.")
    if not sample:
        return ListFile([], [])
    confirmed = sample[0] if how.header_row else named_header(sample, how.named)
    header = confirmed or guessed_header(sample)
    at = sample.index(header)
    below = sample[at + 1 :]
    notes += [f"skipped line {line} as a title: {excerpt(''.join(cells))}" for line, cells in sample[:at]]
    if not confirmed and how.named is None:
        check_not_data(header, below)
    tasks = rows_under(chain(below, rest), _names(header[1], below), header[0], notes, is_long)
    if not confirmed and how.named is not None:
        tasks.header_doubt = unconfirmed(header)
    if not how.header_row:
        _check_no_totals(tasks, header[0])
    return tasks


def _names(header: list[str], below: list[Record]) -> list[str]:
    """Every row may end in a separator that the header lacks, or the reverse."""
    names = [name.strip() for name in header]
    widths = {len(cells) for _, cells in below}
    if len(widths) != 1:
        return names
    width = widths.pop()
    last_named = max(number for number, name in enumerate(names, 1) if name)
    if width == last_named or (width > last_named and len(below) > 1):
        return (names + [""] * width)[:width]
    return names


def _check_no_totals(tasks: ListFile, header_line: int) -> None:
    last = tasks.items[-1] if len(tasks.items) > 2 else None
    if isinstance(last, Row) and _TOTALS.fullmatch(" ".join(last.values()).strip()):
        raise UsageError(
            f"line {tasks.lines[-1]} looks like a row of totals, not a task. "
            f"Delete it, or give {option('header_row', header_line)} to take every row below the header."
        )


def _count(cells: list[str]) -> str:
    return "1 cell" if len(cells) == 1 else f"{len(cells)} cells"


def _without_header(records: Iterable[Record], notes: list[str], is_long: bool) -> ListFile:
    rows = new_items(is_long)
    lines = array("I")
    width = 0
    filled_width = 0  # it is less if each row ends in a separator
    for line, cells in records:
        width = width or len(cells)
        if len(cells) != width:
            raise UsageError(
                f"line {line} has {_count(cells)}, but line {lines[0]} has {width}. Mend the row (a cell that "
                f"holds the separator needs double quotes), or give {option('delimiter')}."
            )
        rows.append(cells)
        lines.append(line)
        while "".join(cells[filled_width:]).strip():
            filled_width += 1
    tasks = headerless(rows, lines, filled_width)
    tasks.notes = notes
    return tasks


def rows_under(
    records: Iterator[Record], names: list[str], header_line: int, notes: list[str], is_long: bool
) -> ListFile:
    columns = [name for name in names if name]
    check_distinct(columns, header_line)
    unnamed = [index for index, name in enumerate(names) if not name]
    rows = new_items(is_long)
    lines = array("I")
    for line, cells in records:
        if len(cells) != len(names):
            raise UsageError(
                f"line {line} has {_count(cells)}, but the header on line "
                f"{header_line} has {len(names)}. Mend the row (a cell that holds the separator needs "
                f"double quotes), or give {option('delimiter')} or {option('header_row')}."
            )
        row = Row(zip(names, cells))  # noqa: B905 (just checked, and the keyword is slow)
        if unnamed:
            for index in unnamed:
                if cells[index].strip():
                    raise UsageError(
                        f"line {line} has {excerpt(cells[index])} in column {index + 1}, which has no name "
                        f"on line {header_line}. Name the column, or give {option('header_row')}."
                    )
            del row[""]
        rows.append(row)
        lines.append(line)
    return ListFile(rows, lines, columns, notes)
