"""A batch's table as the bytes of a file: csv or tsv for spreadsheets, or JSON."""

from __future__ import annotations

import codecs
import csv
import io
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from fourstate.api.reading.stored import StoredOutput, as_text, first_characters
from fourstate.api.reading.table import Table
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import cell_text
from fourstate.errors import StoreError, UsageError
from fourstate.views.words import plain, tasks, timestamp

FORMATS = ("csv", "tsv", "json", "jsonl")
_CELL = 32_000  # Excel holds 32,767 UTF-16 units in a cell, and spills the rest into the next row
_CHUNK = 1 << 16
_FORMULA = re.compile(r"[\t\n]|\s*(?!-\d+(?:[.,]\d+)?\Z)[-=+@＝＋－＠]")
_SHOWN_AS_JSON = (dict, list, bool)
_encode = msgspec.json.Encoder().encode


class TableWriter:
    def __init__(self, target: Path, format: str | None = None, delimiter: str | None = None) -> None:
        """The format is the one given, or else that of the `target`'s extension, or else csv."""
        self._format = format or target.suffix[1:].lower().replace("ndjson", "jsonl") or "csv"
        if self._format not in FORMATS:
            raise UsageError(
                f"Cannot write a .{self._format} file. Name one that ends in .{', .'.join(FORMATS)}, "
                f"or give {option('format')}. Excel opens the csv."
            )
        if delimiter is not None and (self._format != "csv" or len(delimiter) != 1 or delimiter in '"\r\n'):
            raise UsageError(
                f"{option('delimiter')} is for csv, and takes one character other than a quote, such as ';'."
            )
        self._delimiter = delimiter or ("," if self._format == "csv" else "\t")
        self._unreadable: list[str] = []  # why some output is missing from what was written

    def chunks(self, table: Table, *, for_a_file: bool) -> Iterator[bytes]:
        if self._format == "jsonl":
            for row in table.rows():
                yield from self._json_object(table, row)
                yield b"\n"
        elif self._format == "json":
            yield from self._json_array(table)
        else:
            if for_a_file:
                yield codecs.BOM_UTF8  # without it, Excel misreads accents
            yield from self._delimited(table)

    def check_nothing_was_missing(self) -> None:
        if self._unreadable:
            raise StoreError(f"The table lacks the output of {tasks(len(self._unreadable))}. {self._unreadable[0]}")

    def _readable_part(self, output: StoredOutput) -> Iterator[bytes]:
        try:
            yield from output.chunks()
        except StoreError as error:
            self._unreadable.append(str(error))

    def _delimited(self, table: Table) -> Iterator[bytes]:
        buffer = io.StringIO()
        writer = csv.writer(buffer, delimiter=self._delimiter)
        rows = (self._for_spreadsheet(table, row) for row in table.rows())
        for cells in chain([table.header], rows):
            writer.writerow([_inert(cell) if cell and isinstance(cell, str) else cell for cell in cells])
            if buffer.tell() > _CHUNK:
                yield buffer.getvalue().encode()
                buffer.seek(0)
                buffer.truncate()
        yield buffer.getvalue().encode()

    def _for_spreadsheet(self, table: Table, cells: list[Any]) -> list[Any]:
        for at in table.times_at:
            cells[at] = cells[at] and _local_time(int(cells[at]))
        output = cells[table.output_at]
        text = output.inline_text
        if text is None:
            text = first_characters(self._readable_part(output), _CELL + 2)
        if table.holds_values and text.startswith('"'):
            with suppress(msgspec.DecodeError):  # it was cut short
                text = msgspec.json.decode(text)
        cells[table.output_at] = text.removesuffix("\n")
        return [cell_text(cell) if isinstance(cell, _SHOWN_AS_JSON) else cell for cell in cells]

    def _json_array(self, table: Table) -> Iterator[bytes]:
        is_empty = True
        for row in table.rows():
            yield b"[\n" if is_empty else b",\n"
            yield from self._json_object(table, row)
            is_empty = False
        yield b"[]\n" if is_empty else b"\n]\n"

    def _json_object(self, table: Table, cells: list[Any]) -> Iterator[bytes]:
        for at in table.times_at:
            cells[at] = timestamp(cells[at])
        row = dict(zip(table.header, cells, strict=True))
        name = table.header[table.output_at]
        output = row[name]
        if (text := output.inline_text) is not None:
            row[name] = msgspec.Raw(text or "null") if table.holds_values else text
            yield _encode(row)
            return
        # It may be larger than memory, so it goes last and in pieces.
        del row[name]
        yield _encode(row).removesuffix(b"}") + b"," + _encode(name) + b":"
        yield from self._long_json(output, is_json=table.holds_values)
        yield b"}"

    def _long_json(self, output: StoredOutput, *, is_json: bool) -> Iterator[bytes]:
        rest = self._readable_part(output)
        first = next(rest, None)
        if first is None:
            yield b"null"
        elif is_json:
            yield from chain([first], rest)
        else:
            yield b'"'
            yield from (_encode(text)[1:-1] for text in as_text(chain([first], rest)))
            yield b'"'


@lru_cache(maxsize=16)  # neighbouring rows mostly share a second
def _local_time(second: int) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(second))


def _inert(text: str) -> str:
    """`text` as a cell that a spreadsheet shows and does not evaluate."""
    if not text.isprintable():
        text = plain(text.replace("\r\n", "\n"))
    if len(text) > _CELL // 2 and len(units := text.encode("utf-16-le")) > 2 * _CELL:
        text = units[: 2 * _CELL].decode("utf-16-le", "ignore")
        text += "\n[cut short to fit a cell; --format jsonl has it all]"
    return f"'{text}" if _FORMULA.match(text) else text
