"""Reading a task list from a file, a folder or stdin, in any of its formats."""

from __future__ import annotations

import os
from typing import Any

from fourstate.collector import CollectorPaused
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import MAX_INPUT_BYTES, MAX_TASKS
from fourstate.errors import EmptyList, UsageError
from fourstate.lists.formats import EXTENSIONS, FORMATS, ListOptions
from fourstate.lists.list_file import ListFile, check_sizes, too_many
from fourstate.lists.list_text import ListText, decoded
from fourstate.lists.source import read_bytes
from fourstate.lists.spool import Spool

_TABLES = ("csv", "tsv", "xlsx")
_APPLIES_TO = {
    "encoding": ("lines", "csv", "tsv", "json", "jsonl", "folder"),
    "delimiter": ("csv", "tsv"),
    "sheet": ("xlsx",),
    "header_row": (*_TABLES, "lines"),
    "no_header": (*_TABLES, "lines"),
    "null": ("lines",),
    "colsep": ("lines",),
    "comments": ("lines",),
}
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")


def read_list(path: str | os.PathLike[str] | None, **options: Any) -> ListFile:
    """The tasks in a file or a folder, or on stdin for None or "-". `options` are those of ListOptions."""
    how = ListOptions(**options)
    file = None if path is None or path == "-" else os.fspath(path)
    name = how.name if file is None else file
    try:
        format = _format_of(file, how)
        check_options(format, how)
        with CollectorPaused():
            tasks = _read(file, format, how)
        if not tasks.items and not (tasks.columns and how.may_have_no_rows):
            kind = UsageError if tasks.columns else EmptyList
            raise kind(f"the list is empty: it has {_what_it_has(tasks)}.")
        if len(tasks.items) > MAX_TASKS:
            raise too_many()
    except UsageError as error:
        raise type(error)(f"{name}: {error}") from None
    tasks.notes = [f"{name}: {note}" for note in tasks.notes]
    tasks.header_doubt = tasks.header_doubt and f"{name}: {tasks.header_doubt}"
    return tasks


def _what_it_has(tasks: ListFile) -> str:
    if not tasks.columns:
        return "no tasks"
    return f"a header and no rows. If that line is a task, give {option('no_header', True)}"


def _format_of(file: str | None, how: ListOptions) -> str:
    if file is not None and os.path.isdir(file):
        if how.format:
            raise UsageError(f"this is a folder, whose files are the tasks. Drop {option('format')}.")
        return "folder"
    if how.format:
        if how.format not in FORMATS:
            raise UsageError(f"{option('format')} {how.format!r} is unknown. Choose from {', '.join(FORMATS)}.")
        return how.format
    extension = os.path.splitext(file or "")[1].lower()
    if extension in _OTHER_SPREADSHEETS:
        raise UsageError(f"{extension} files are not read. Save it as .xlsx or .csv.")
    if how.null or how.colsep is not None:
        return "lines"
    if EXTENSIONS.get(extension, "lines") != "lines":
        return EXTENSIONS[extension]
    if how.sheet:
        return "xlsx"
    return "csv" if how.delimiter or how.header_row else "lines"


def check_options(format: str, how: ListOptions) -> None:
    for name, formats in _APPLIES_TO.items():
        if getattr(how, name) and format not in formats:
            raise UsageError(
                f"{option(name)} does not apply to a list read as {format}. Drop it, or give {option('format')}."
            )
    if how.header_row is not None and how.header_row < 1:
        raise UsageError(f"{option('header_row')} counts from 1. With no header, give {option('no_header', True)}.")
    if how.header_row and how.no_header:
        raise UsageError(f"{option('header_row')} and {option('no_header')} do not go together. Choose one.")
    if how.comments not in (None, "skip", "keep"):
        raise UsageError(f"{option('comments')} cannot be {how.comments!r}: choose skip or keep.")


def _read(file: str | None, format: str, how: ListOptions) -> ListFile:
    if format == "folder":
        from fourstate.lists.folder import read_folder

        return read_folder(str(file), how.encoding)
    data = read_bytes(file, format, how.null) if how.content is None else Spool(how.content)
    # UTF-8 takes at most three bytes for one of any other encoding. A workbook is compressed.
    may_hold_large = format == "xlsx" or data.size * 3 > MAX_INPUT_BYTES
    if format == "xlsx":
        from fourstate.lists.workbook import read_workbook

        tasks = read_workbook(data.read(), how)
    elif format == "lines":
        from fourstate.lists.lines import read_lines

        is_stated = bool(how.format or how.null or (file or "").lower().endswith(".txt"))
        tasks = read_lines(data, how, may_be_json=not is_stated)
        if file is None and not how.comments and not tasks.columns:
            _note_blank_lines(tasks)
    else:
        tasks = _parse(decoded(data, how.encoding).without_fence(), format, how)
    if may_hold_large:
        check_sizes(tasks)
    return tasks


def _note_blank_lines(tasks: ListFile) -> None:
    """In a file they are layout. From a program, one may stand for a value that is missing."""
    blanks = tasks.lines[-1] - len(tasks.lines) if tasks.lines else 0
    if blanks:
        tasks.notes.append("skipped a blank line" if blanks == 1 else f"skipped {blanks:,} blank lines")


def _parse(text: ListText, format: str, how: ListOptions) -> ListFile:
    if format in ("csv", "tsv"):
        from fourstate.lists.delimited import read_delimited

        return read_delimited(text, how, tabs=format == "tsv")
    from fourstate.lists.json_items import read_json, read_jsonl

    return read_json(text) if format == "json" else read_jsonl(text)
