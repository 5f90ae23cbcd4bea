"""How large a sheet will be once it is read. The reader holds it all, and running out of memory there aborts us."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from zipfile import ZipFile

from fourstate.errors import UsageError
from fourstate.lists.source import MAX_LIST_BYTES, too_big

_BLOCK = 1 << 20
_BYTES_A_CELL = 32  # what the reader sets aside for each cell of the sheet's rectangle, even an empty one
_STRING_START = re.compile(rb"<(?:\w+:)?si\b[^<>]*>")
_SHARED_CELL = rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>\s*(\d{1,10})"""
_FILLED_CELL = rb"""<(?:\w+:)?c\s(?:[^<>]*\s)?r=["']([A-Z]{1,3})(\d{1,10})["'][^<>]*(?<!/)>"""
_FAR_CELL = re.compile(rb"""r=["'][A-Z](?:[A-Z]|[2-9]\d{6}|\d{8})""")  # beyond Z1999999, which is within the limit
_SHORTEST_SHARED_CELL = len(' t="s"><v>0')
_TAG = re.compile(rb"<[^<>]*>")


def check_size(archive: ZipFile, sheet_paths: list[str]) -> None:
    """A text is stored once however many cells show it, and empty cells are not stored at all."""
    sizes = _shared_string_sizes(archive)
    if _is_surely_small(archive, sheet_paths, max(sizes, default=0)):
        return
    total = 0
    for path in sheet_paths:
        columns: set[bytes] = set()
        last_row = 0
        for block in _blocks(archive, path, b"row>"):
            uses = Counter(map(int, re.findall(_SHARED_CELL, block)))
            total += sum(sizes[index] * count for index, count in uses.items() if index < len(sizes))
            if total > MAX_LIST_BYTES:
                raise too_big()
            if cells := re.findall(_FILLED_CELL, block):
                columns.update(column for column, _ in cells)
                last_row = max(last_row, int(cells[-1][1]))
        if columns:
            last_column = max(columns, key=_column_number)
            if last_row * _column_number(last_column) * _BYTES_A_CELL > MAX_LIST_BYTES:
                raise UsageError(
                    f"a sheet reaches to column {last_column.decode()} and row {last_row:,}, which is over the limit "
                    f"of {MAX_LIST_BYTES // _BYTES_A_CELL:,} cells. Delete any stray cell far from the table."
                )


def _is_surely_small(archive: ZipFile, sheet_paths: list[str], longest_text: int) -> bool:
    """A far quicker test, which most workbooks pass."""
    most_cells = sum(archive.getinfo(path).file_size for path in sheet_paths) // _SHORTEST_SHARED_CELL
    if most_cells * longest_text > MAX_LIST_BYTES:
        return False
    return not any(_FAR_CELL.search(block) for path in sheet_paths for block in _blocks(archive, path, b"row>"))


def _shared_string_sizes(archive: ZipFile) -> list[int]:
    sizes: list[int] = []
    for path in archive.namelist():
        if path.lower().endswith("sharedstrings.xml"):
            for block in _blocks(archive, path, b"si>"):
                rest_of_last, *strings = (len(_TAG.sub(b"", piece)) for piece in _STRING_START.split(block))
                if sizes:
                    sizes[-1] += rest_of_last
                sizes += strings
    return sizes


def _blocks(archive: ZipFile, path: str, boundary: bytes) -> Iterator[bytes]:
    """A member's XML, cut only after `boundary`."""
    pending: list[bytes] = []
    with archive.open(path) as member:
        while block := member.read(_BLOCK):
            whole, found, rest = block.rpartition(boundary)
            if found:
                yield b"".join([*pending, whole, found])
                pending = []
            pending.append(rest)
    yield b"".join(pending)


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number
