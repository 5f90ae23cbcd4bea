"""The text that is given to `add`. It is cut into cells as the batch's own list was, unless it has a header or is JSON.

It comes in pieces: an argument, or the lines that a pipe has brought so far.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict, replace

from fourstate.core.raw_bytes import text_of, to_os
from fourstate.core.records import Listed, ListForm
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import column_key, column_keys
from fourstate.errors import EmptyList, UsageError
from fourstate.lists import colsep, delimited
from fourstate.lists.folder import read_folder
from fourstate.lists.formats import ListOptions
from fourstate.lists.headers import Record, header_keys
from fourstate.lists.list_file import ListFile, excerpt
from fourstate.lists.list_text import decoded, raw_text
from fourstate.lists.read import check_options, read_list
from fourstate.lists.spool import Spool
from fourstate.lists.table import rows_under

_USUAL_FORMS = [ListForm(delimiter) for delimiter in ",;\t"]
_JSON = r"""\{|\[\s*(?:[{\["']|$)"""  # how it begins, even when it is mistyped
_ROOM_FOR_OPENING = 10_000  # bytes


class AddedText:
    def __init__(self, listed: Listed, how: ListOptions, *, is_arguments: bool = False) -> None:
        """`how` has the flags that were typed, which go before what the batch has recorded."""
        typed_form = _form_typed(how, listed)
        self._columns = listed.columns or []
        self._comments = how.comments or listed.read_with.get("comments")
        self._any_column = "|".join(map(re.escape, self._columns))  # a pattern
        self._form = typed_form or listed.form
        self._is_form_typed = typed_form is not None
        self._how = how
        self._is_arguments = is_arguments
        self._names: list[str] = []  # of the cells, once the first row has settled them
        self.header_line = 0
        self.is_header_in_doubt = False

    def format_of(self, piece: bytes) -> str:
        how = self._how
        if how.format:
            return how.format
        if how.colsep is not None:
            return "lines"
        if how.delimiter or how.header_row:
            return "csv"
        if not self._columns or how.null:
            return "lines"
        opening = piece[:_ROOM_FOR_OPENING].decode("utf-8-sig", "replace").lstrip()
        # Any text can be the cell of a single column, so it is JSON only if it names that.
        may_be_json = len(self._columns) > 1 or re.search(rf"""(?i)(?:{self._any_column})["']?\s*:""", opening)
        if may_be_json and not self.header_line and re.match(_JSON, opening):
            return "jsonl" if opening.startswith("{") else "json"
        return "lines" if self._colsep else "csv"

    def read(self, piece: bytes, lines_before: int = 0) -> ListFile:
        format = self.format_of(piece)
        if self._is_arguments and format == "jsonl":
            piece = piece.replace(b"\n", b" ")
        try:
            tasks = self._read(piece, format, lines_before)
        except UsageError:
            if not self._is_arguments:  # the readers count from 1, so have them refuse it again in its true place
                self._read((b"\0" if self._how.null else b"\n") * lines_before + piece, format, 0)
            raise
        tasks.comments = {lines_before + line: text for line, text in tasks.comments.items()}
        tasks.lines = [lines_before + line for line in tasks.lines] if lines_before else tasks.lines
        return tasks

    def _read(self, piece: bytes, format: str, lines_before: int) -> ListFile:
        check_options(format, self._how)
        if self._columns and (format in ("csv", "tsv") or (format == "lines" and self._colsep)):
            return self._rows(piece, lines_before)
        if format != "lines":
            return self._list(piece, **asdict(replace(self._how, format=format)))
        lines = self._lines(piece)
        return colsep.split_into_columns(lines, replace(self._how, colsep=self._colsep)) if self._colsep else lines

    @property
    def _colsep(self) -> str | None:
        return (self._form and self._form.colsep) or None

    def _list(self, piece: bytes, **options: Any) -> ListFile:
        try:
            return read_list(None, **{**options, "content": piece})
        except EmptyList:
            return ListFile([], [])

    def _lines(self, piece: bytes) -> ListFile:
        how = self._how
        if self._is_arguments:
            return ListFile([text_of(piece)], [1])
        return self._list(
            piece, format="lines", null=how.null, encoding=how.encoding, comments=self._comments, name=how.name
        )

    # Tables

    def _rows(self, piece: bytes, lines_before: int) -> ListFile:
        if not self._names:
            self._settle(piece, lines_before)
        form = self._form or ListForm()
        if form.is_folder:
            return self._files(piece)
        records = [record for record in self._records(piece, form) if lines_before + record[0] != self.header_line]
        if form.delimiter and not (self.header_line or self._is_form_typed):
            self._check_are_rows(piece, form)
        tasks = rows_under(self._fitting(records, form), self._names, self.header_line, [], is_long=False)
        if not form.delimiter:
            tasks.comments = self._lines(piece).comments
        return tasks

    def _records(self, piece: bytes, form: ListForm) -> Iterator[Record]:
        if form.delimiter:
            text = raw_text(Spool(piece)) if self._is_arguments else decoded(Spool(piece), self._how.encoding)
            return delimited.records(text, form.delimiter, 0, spaced=form.spaced)
        lines = self._lines(piece)
        separator = colsep.separator_of(form.colsep or None)
        return zip(lines.lines, (colsep.cells_of(str(line), separator) for line in lines.items), strict=True)

    def _settle(self, piece: bytes, lines_before: int) -> None:
        """Find out from the first row what the cells are called, and what separates them."""
        forms = [self._form] if self._form else []
        firsts: dict[ListForm, Record] = {}
        for form in forms if self._is_form_typed else [*forms, *_USUAL_FORMS]:
            with suppress(UsageError, StopIteration):  # a fault is told when the rows are read
                firsts[form] = next(self._records(piece, form))
        if not firsts and not self._lines(piece).items:
            return
        form = max(firsts, key=lambda form: self._count_names(firsts[form][1]), default=ListForm())
        if firsts and self._is_header(firsts[form]):
            line, cells = firsts[form]
            if form.delimiter and len(cells) == 1:
                form = ListForm(delimited.ONE_COLUMN)
            self._form = replace(form, spaced=len(cells) > 1 and all(cell[:1] == " " for cell in cells[1:]))
            self._names = [cell.strip() for cell in cells]
            self.header_line = lines_before + line
            return
        self._form = self._form or self._only_form_that_fits(firsts)
        self._names = self._columns

    def _count_names(self, cells: Iterable[str]) -> int:
        return len(column_keys(cells) & header_keys(self._columns))

    def _is_header(self, first: Record) -> bool:
        line, cells = first
        named = self._count_names(cells)
        if self._how.header_row or self._how.no_header or not named:
            return bool(self._how.header_row)
        if 2 * named > len(cells) or named == len(self._columns) > 1:
            return True
        self.is_header_in_doubt = True
        raise UsageError(
            f"Line {line} ({excerpt(','.join(cells))}) could be a header or a task, since only some of its cells "
            f"are the batch's columns ({', '.join(self._columns)}). "
            f"Say which: {option('header_row', 1)} or {option('no_header', True)}."
        )

    def _only_form_that_fits(self, firsts: dict[ListForm, Record]) -> ListForm:
        """For a batch whose list had no separator, such as a workbook."""
        if len(self._columns) == 1:
            return ListForm()
        fitting = [form for form, (_, cells) in firsts.items() if len(cells) == len(self._columns)]
        if len(fitting) > 1:
            raise UsageError(
                f"The cells could be separated by {fitting[0].delimiter!r} or by {fitting[1].delimiter!r}. "
                f"Say which with {option('delimiter')}."
            )
        return (fitting or _USUAL_FORMS)[0]

    def _check_are_rows(self, piece: bytes, form: ListForm) -> None:
        """Refuse text of another kind that happens to hold the separator."""
        signs = {"JSON": f"^(?:{_JSON})", "names with their values": f"^(?:{self._any_column})="}
        if form.delimiter in (",", ";") and not form.spaced:
            signs[f"a sentence, since a space follows the {form.delimiter!r}"] = f"^.*{form.delimiter} "
        unquoted = re.sub(r'"[^"]*"', '"…"', piece.decode(errors="replace"))
        for kind, sign in signs.items():
            if found := re.search(f"(?im){sign}.*", unquoted):
                raise UsageError(
                    f"{excerpt(found[0])} looks like {kind}. {_how_to_give_a_row(form)} "
                    f"To cut it as it stands, say {option('delimiter', repr(form.delimiter))}."
                )

    def _fitting(self, records: Iterable[Record], form: ListForm) -> Iterator[Record]:
        """A row may end in a separator."""
        width = len(self._names)
        header = frozenset() if self._how.no_header or self._how.header_row else header_keys(self._names)
        for line, cells in records:
            if len(cells) < width or "".join(cells[width:]).strip():
                raise UsageError(
                    f"The tasks are rows with the columns {', '.join(self._names)}, and "
                    f"{excerpt((form.delimiter or ' ').join(cells))}{self._place(line)} is not one. "
                    f"{_how_to_give_a_row(form)}"
                )
            if column_key(cells[0]) in header and column_keys(cells) == header:
                raise UsageError(f"There is a header among the rows{self._place(line)}. Add each table by itself.")
            yield line, cells[:width]

    def _place(self, line: int) -> str:
        return "" if self._is_arguments else f" on line {line}"

    # Folders

    def _files(self, piece: bytes) -> ListFile:
        """Each line names a file that is a task, or a folder of them."""
        rows: list[Any] = []
        notes: list[str] = []
        for path in map(to_os, map(str, self._lines(piece).items)):
            if not os.path.exists(path):
                raise UsageError(
                    f"This batch's tasks are the files of a folder, and there is no file {excerpt(path)}. "
                    'Give a file, or a JSON object such as {"id": "fix", "prompt": "…"}.'
                )
            found = read_folder(path, self._how.encoding)
            rows += found.items
            notes += found.notes
        return ListFile(rows, range(1, len(rows) + 1), self._columns, notes)


def _how_to_give_a_row(form: ListForm) -> str:
    return f"Give a JSON object, or a cell for each column with {form.colsep or form.delimiter!r} between them."


def _form_typed(how: ListOptions, listed: Listed) -> ListForm | None:
    if how.colsep is not None:
        return ListForm(colsep=how.colsep)
    if how.delimiter:
        return ListForm(delimited.spelled_delimiter(how.delimiter))
    if how.format == "tsv":
        return ListForm("\t")
    if how.format != "csv":
        return None
    if listed.form and listed.form.delimiter not in ("", "\t"):
        return listed.form
    return ListForm(delimited.ONE_COLUMN if len(listed.columns or ()) == 1 else ",")
