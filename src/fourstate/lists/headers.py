"""Which of a table's first records is its header.

The command settles that by naming a column. Where there is no command, as for `audit` and `fourstate.read`,
it has to be told from the look of the records.
"""

from __future__ import annotations

import re

from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import column_key, column_keys, numbered_columns
from fourstate.errors import UsageError
from fourstate.lists.list_file import MOST_TITLE_ROWS, excerpt

Record = tuple[int, list[str]]
"""The line on which a record begins, and its cells. Readers leave out the blank ones."""

_NAME = re.compile(r"\s*+(#|[^\W\d][^@:]{0,60}+)?\s*+")
_VALUE = r"[^@\s]+@[^@\s.]+\.\S+|\w+://\S+"
_NUMBER = r"\d[\d.,/-]*"
_EXTENSION = r"\.[A-Za-z]\w{0,4}\Z"


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def from_first_wide(sample: list[Record]) -> list[Record]:
    """The records from the first that fills two cells, if it is near enough to the top to be a header."""
    for index, (_, cells) in enumerate(sample[: MOST_TITLE_ROWS + 1]):
        if _filled(cells) > 1:
            return sample[index:]
    return []


def header_keys(columns: list[str] | None) -> frozenset[str]:
    """The cells by which a header is known. Numbered columns have none, so that the row `2,1` is a task."""
    return frozenset() if columns == numbered_columns(len(columns or ())) else column_keys(columns)


def named_header(sample: list[Record], named: frozenset[str] | None) -> Record | None:
    """The record that has most of the named columns. Of two that have as many, a title is the narrower."""

    def rank(record: Record) -> tuple[int, int]:
        cells = record[1]
        return len(set(map(column_key, cells)) & (named or set())), _filled(cells)

    best = max(sample[: MOST_TITLE_ROWS + 1], key=rank, default=None)
    return best if best and rank(best)[0] else None


def unconfirmed(header: Record) -> str:
    line, cells = header
    return (
        f"line {line} ({excerpt(','.join(cells))}) could be the header or the first task, since the command names "
        f"none of its columns. Say which: {option('header_row', line)} or {option('no_header', True)}."
    )


def guessed_header(sample: list[Record]) -> Record:
    """A title is passed over only when it is plainly one."""
    wide = from_first_wide(sample)
    if wide and wide[0] is sample[0]:
        return sample[0]
    if len(wide) > 1 and all(map(_NAME.fullmatch, wide[0][1])) and _is_under_a_title(sample, wide):
        return wide[0]
    _check_one_column(sample)
    return sample[0]


def _is_under_a_title(sample: list[Record], wide: list[Record]) -> bool:
    """Whether `wide` begins with the header, rather than being one column's cells that hold the separator."""
    first_cells = sample[0][1]
    line, names = wide[0]
    body = [cells for _, cells in wide[1:]]
    above = sample[: -len(wide)]
    is_set_apart = above[-1][0] < line - 1 or all(cells[0].startswith("#") for _, cells in above)
    is_padded = len(first_cells) == len(names) and all(_filled(cells) > 1 for cells in body)
    has_number_column = any(all(map(_has_digit, column)) for column in zip(*body, strict=False))
    labels_numbers = has_number_column and not any(map(_has_digit, names))
    is_prose = len(first_cells) == 1 and all(name.startswith(" ") for name in names[1:])
    if not is_prose and (is_set_apart or is_padded or labels_numbers):
        return True
    is_even = all(len(cells) == len(names) for cells in body)
    if not is_prose or (is_even and (is_set_apart or labels_numbers)):
        raise _unsure(sample[0], wide[0])
    return False


def _check_one_column(sample: list[Record]) -> None:
    """Its first line is in doubt if it reads like a title and a possible header follows."""
    first = sample[0]
    title = "".join(first[1]).strip()
    for index, record in enumerate(sample[1:-1][:MOST_TITLE_ROWS]):
        is_after_gap = index == 0 and record[0] > first[0] + 1 and not (title.isidentifier() and title.islower())
        if (is_after_gap or title.startswith("# ")) and _NAME.fullmatch("".join(record[1])):
            raise _unsure(first, record)
    texts = ["".join(cells).strip() for _, cells in sample[1:]]
    if " " in title and len(texts) > 1 and texts[0].isidentifier() and not _has_digit(texts[0]):
        values = (_has_digit(text) or re.fullmatch(_VALUE, text[:300]) for text in texts[1:])
        if all(values):  # the one word among numbers or addresses is their name
            raise _unsure(first, sample[1])


def check_not_data(header: Record, below: list[Record]) -> None:
    """Taking a row of data for the header would drop a task."""
    line = header[0]
    under = below[0][1] if below else []
    for index, cell in enumerate(cell.strip() for cell in header[1]):
        is_file_name = all(re.search(_EXTENSION, text.strip()) for text in [cell, *under[index : index + 1]])
        if is_file_name or re.fullmatch(_VALUE, cell[:300]) or (index == 0 and re.fullmatch(_NUMBER, cell)):
            raise UsageError(
                f"line {line} should name the columns, but {excerpt(cell)} looks like a value. "
                f"Give {option('no_header', True)}, or {option('format', 'lines')} for a plain list, "
                f"or {option('header_row', line)} if this is the header."
            )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell[:100]))


def _unsure(first: Record, other: Record) -> UsageError:
    return UsageError(
        f"line {first[0]} ({excerpt(''.join(first[1]))}) could be the header, or a title above a header on "
        f"line {other[0]}. Say which: {option('header_row', first[0])} or {option('header_row', other[0])}."
    )
