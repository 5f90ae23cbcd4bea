"""A list's bytes, read within the limits."""

from __future__ import annotations

import codecs
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext

from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import MAX_INPUT_BYTES, MAX_TASKS
from fourstate.errors import UsageError
from fourstate.lists.list_file import too_large, too_many
from fourstate.lists.spool import Spool

MAX_LIST_BYTES = 2_000_000_000
_WITHIN_EVERY_LIMIT = min(MAX_INPUT_BYTES, 2 * MAX_TASKS)
_LONG_LINE = MAX_LIST_BYTES // MAX_TASKS  # a list of longer ones is too big before it has too many
_BLOCK = 1 << 20
_LONGEST_ESCAPE = len(r"\u0041")
_SAVE_AS = "Save it as .xlsx or .csv."


def read_bytes(path: str | None, format: str, null: bool) -> Spool:
    """All of a file, or of stdin for None."""
    try:
        if path is None and sys.stdin is None:
            raise UsageError("it is closed. Name a list file.")
        with nullcontext(sys.stdin.buffer) if path is None else open(path, "rb") as file:
            size = 0 if path is None else os.fstat(file.fileno()).st_size  # that of a pipe is 0 too
            if size > MAX_LIST_BYTES:
                raise too_big()
            blocks = iter(lambda: file.read(_BLOCK), b"")
            if format not in ("json", "xlsx") and not 0 < size <= _WITHIN_EVERY_LIMIT:
                blocks = _within_limits(blocks, b"\0" if null else b"\n", format in ("csv", "tsv"))
            return _gather(blocks)
    except OSError as error:
        raise UsageError(f"cannot read the list: {error.strerror or error}.") from None


def too_big() -> UsageError:
    return UsageError(f"the list is over {MAX_LIST_BYTES / 1e9:g} GB, the limit. Split it into batches.")


def _gather(blocks: Iterator[bytes]) -> Spool:
    data = Spool()
    for block in blocks:
        data.write(block)
        if data.size > MAX_LIST_BYTES:
            raise too_big()
    return data


def _within_limits(blocks: Iterator[bytes], end: bytes, quoting: bool) -> Iterator[bytes]:
    """Stop once a limit is surely passed. The exact checks come after parsing."""
    padding = b" \t\r\n\v\f\0,;".replace(end, b"")
    tasks = 0
    unended = 0  # the bytes since the last line ended
    quotes = 0
    line = 1
    for block in blocks:
        unended = 0 if end in block or b"\r" in block else unended + len(block)
        if unended > MAX_INPUT_BYTES * _LONGEST_ESCAPE:
            raise too_large(line)
        ends = block.count(end)
        line += ends
        outside = block
        if quoting:
            parts = block.split(b'"')
            outside = b"x".join(parts[quotes % 2 :: 2])
            quotes += len(parts) - 1
        if ends * _LONG_LINE > len(block) or b"\r" in block:
            # Less one for a line that the block's edge cuts in two.
            tasks += len(outside.translate(None, padding).replace(end, b"\n").split()) - 1
        if tasks > MAX_TASKS + 1000:  # room for a title and a header
            raise too_many()
        yield block


def other_kind(data: bytes) -> str | None:
    """What the file is, if it begins as a known kind that is not text."""
    kinds = {
        b"PK\x03\x04": f"a zip file. If it is an Excel workbook, give {option('format', 'xlsx')}. "
        f"If it is .ods: {_SAVE_AS}",
        b"\xd0\xcf\x11\xe0": f"an old (.xls) or password-protected Office file. {_SAVE_AS}",
        b"\x1f\x8b": f"compressed with gzip. Unpack it with `gzip -dc`, and give {option('format')}.",
        b"%PDF-": "a PDF file.",
    }
    return next((kind for magic, kind in kinds.items() if data.startswith(magic)), None)


def is_text(data: bytes, encoding: str | None) -> bool:
    is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or "16" in (encoding or "")
    return not other_kind(data) and (is_utf_16 or b"\0" not in data)
