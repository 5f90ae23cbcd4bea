"""CSV and TSV."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from fourstate.core.records import ListForm
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import MAX_INPUT_BYTES
from fourstate.errors import UsageError
from fourstate.lists.formats import ListOptions
from fourstate.lists.headers import Record, from_first_wide, guessed_header, named_header
from fourstate.lists.list_file import ListFile, too_large
from fourstate.lists.list_text import ListText
from fourstate.lists.source import MAX_LIST_BYTES
from fourstate.lists.table import SAMPLE, read_table

ONE_COLUMN = "\0"  # a delimiter that decoded text never holds
_SEP_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)


def spelled_delimiter(typed: str) -> str:
    delimiter = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}.get(typed, typed)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise UsageError(f"{option('delimiter')} takes one character, such as ';', or `tab`, not {delimiter!r}.")
    return delimiter


def read_delimited(text: ListText, how: ListOptions, *, tabs: bool) -> ListFile:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_INPUT_BYTES))
    delimiter = None if how.delimiter is None else spelled_delimiter(how.delimiter)
    skip = how.header_row - 1 if how.header_row else 0
    if hint := _SEP_LINE.match(next(text.blocks(), "")):
        delimiter = delimiter or hint[1]
        skip = max(skip, 1)
    notes: list[str] = []
    delimiter = delimiter or _choose_delimiter(text, skip, tabs, how, notes)
    spaced = _is_spaced(text, delimiter, skip)
    if spaced:
        notes.append("every separator has a space after it, which is not taken as part of the cell")
    tasks = read_table(records(text, delimiter, skip, spaced=spaced), how, notes, is_long=text.is_long_for_rows)
    if len(tasks.columns or ()) > 1:
        tasks.form = ListForm(delimiter, spaced)
    return tasks


def records(
    text: ListText, delimiter: str, skip: int, *, spaced: bool = False, strict: bool = True
) -> Iterator[Record]:
    source: Iterator[str] = islice(text.lines(), min(skip, MAX_LIST_BYTES), None)
    last = ""
    if delimiter == ONE_COLUMN:
        source = ((last := raw) for raw in source)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=spaced, strict=strict)
    line = skip + 1
    try:
        for cells in reader:
            if "".join(cells).strip() and (not last or last.strip(",;\t\r\n")):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise UsageError(f"{too_large(line)} Or a quote there is never closed.") from None
        cause = "is never closed" if "end of data" in str(error) else "has more text after its closing quote"
        raise UsageError(
            f'line {line}: a cell that opens with a quote {cause}. Write a quote inside a cell as "", '
            f"or give {option('delimiter')}, or {option('format', 'lines')} to take each line as it is."
        ) from None


def _sample(text: ListText, delimiter: str, skip: int, spaced: bool = False) -> list[Record]:
    head = text if skip > SAMPLE else text.head(MAX_INPUT_BYTES // 4)
    return list(islice(records(head, delimiter, skip, spaced=spaced, strict=False), SAMPLE))


def _is_spaced(text: ListText, delimiter: str, skip: int) -> bool:
    """Whether the file is typed as `a, b, c` throughout, header included."""
    wide = from_first_wide(_sample(text, delimiter, skip))
    if delimiter.isspace() or not wide or not wide[0][1][1].startswith(" "):
        return False
    mark = re.escape(delimiter)
    unspaced = re.compile(rf'{mark}[^\s"{mark}]')
    is_quoted = False
    is_unspaced = False  # since the last quote
    for block in text.blocks():
        for quotes_before, part in enumerate(block.split('"')):
            if quotes_before:
                is_quoted = not is_quoted
                is_unspaced = False
            is_unspaced = is_unspaced or bool(unspaced.search(part))
            if is_unspaced and not is_quoted:
                return False
    return not is_unspaced  # a quote that is never closed hides nothing


class _Fit(NamedTuple):
    """How well a delimiter makes a table of the text. Greater is better."""

    has_matching_rows: bool
    nearness_to_top: int
    matching_share: float


def _fit(sample: list[Record]) -> _Fit | None:
    wide = from_first_wide(sample)
    if not wide:
        return None
    line, names = wide[0]
    matching = sum(len(cells) == len(names) for _, cells in wide[1:])
    return _Fit(matching > 0, -line, matching / len(wide))


def _choose_delimiter(text: ListText, skip: int, tabs: bool, how: ListOptions, notes: list[str]) -> str:
    """The one that splits the header, and under which the rows then agree with it."""
    samples = {mark: _sample(text, mark, skip) for mark in ",;\t"}
    if not all(samples.values()):
        return next(mark for mark, sample in samples.items() if not sample)
    starts_at_top = bool(how.header_row or how.no_header)
    if not starts_at_top:
        headers = {mark: header for mark in samples if (header := named_header(samples[mark], how.named))}
        if splitting := [mark for mark, header in headers.items() if len(header[1]) > 1]:
            return max(splitting, key=lambda mark: len(headers[mark][1]))
        if headers and not tabs:
            return ONE_COLUMN
    in_first = [mark for mark, sample in samples.items() if len(sample[0][1]) > 1]
    if tabs and (not in_first or any(len(cells) > 1 for _, cells in samples["\t"])):
        return "\t"
    candidates = in_first if starts_at_top else list(samples)
    fits = {mark: fit for mark in candidates if (fit := _fit(_sample(text, mark, skip, spaced=True)))}
    best = [mark for mark, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1 and best[0] in in_first:
        raise UsageError(
            f"line {-fits[best[0]].nearness_to_top}: the columns could be separated by {best[0]!r} or by {best[1]!r}. "
            f"Say which with {option('delimiter')}."
        )
    if best and (best[0] in in_first or len(guessed_header(samples[best[0]])[1]) > 1):
        return best[0]
    if in_first:
        return in_first[0]
    if best:
        notes.append(f"read as one column: the header has no {best[0]!r}, so that is text in the cells")
    return ONE_COLUMN
