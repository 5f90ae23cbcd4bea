"""A folder as a list: each text file in it is a task."""

from __future__ import annotations

import os
import re

from fourstate.core.raw_bytes import from_os
from fourstate.core.records import ListForm
from fourstate.core.tasklist.rows import MAX_INPUT_BYTES, Row
from fourstate.errors import UsageError
from fourstate.lists.list_file import ListFile, excerpt
from fourstate.lists.list_text import decoded
from fourstate.lists.source import MAX_LIST_BYTES, is_text, too_big
from fourstate.lists.spool import Spool

_BACKUP = re.compile(r".*(~|\.bak|\.orig|\.swp)|#.*#")
_NAMES_SHOWN = 3


def read_folder(path: str, encoding: str | None) -> ListFile:
    """In the order of their names, with 2 before 10. Hidden files are passed over. `path` may be just one file."""
    folder, only = (path, "") if os.path.isdir(path) else os.path.split(path)
    rows: list[Row] = []
    names_by_id: dict[str, str] = {}
    skipped: dict[str, list[str]] = {}
    size = 0
    for name in [only] if only else sorted(_visible_names(folder), key=_in_number_order):
        try:
            text, reason = _text_or_reason(os.path.join(folder, name), encoding)
        except UsageError as error:
            raise UsageError(f"{excerpt(name)}: {error}") from None
        if reason:
            skipped.setdefault(reason, []).append(name)
            continue
        id = from_os(os.path.splitext(name)[0])
        if names_by_id.setdefault(id, name) != name:
            raise UsageError(f"{names_by_id[id]!r} and {name!r} would both be the task {id!r}. Rename or move one.")
        size += len(text)
        if size > MAX_LIST_BYTES:
            raise too_big()
        rows.append(Row(id=id, prompt=text))
    if not rows and not only:
        raise UsageError("the folder has no text files. To run a command on each file's name, pipe in `ls` or `find`.")
    notes = [_note(reason, names) for reason, names in skipped.items()]
    return ListFile(rows, range(1, len(rows) + 1), ["id", "prompt"], notes, form=ListForm(is_folder=True))


def _visible_names(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError as error:
        raise UsageError(f"cannot read the folder: {error.strerror}.") from None


def _in_number_order(name: str) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _text_or_reason(path: str, encoding: str | None) -> tuple[str, str | None]:
    """A file's text, or why it is no task."""
    if not os.path.isfile(path):
        return "", "not files"
    if _BACKUP.fullmatch(os.path.basename(path)):
        return "", "backups"
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read it: {error.strerror}.") from None
    if not is_text(data, encoding):
        return "", "not text"
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(
            f"it is over {MAX_INPUT_BYTES // 1_000_000} MB, the limit for one task. List its path instead."
        )
    text = decoded(Spool(data), encoding).whole()
    return text, None if text.strip() else "empty"


def _note(reason: str, names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return f"skipped as {reason}: {', '.join(map(excerpt, names[:_NAMES_SHOWN]))}{more}"
