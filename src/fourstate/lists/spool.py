"""Keeping a long list out of memory: its bytes while it is read, and then its items for as long as they are needed."""

from __future__ import annotations

import os
import weakref
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import IO, Any

import msgspec

from fourstate.core.tasklist.inputs import EncodedInputs
from fourstate.core.tasklist.rows import Row
from fourstate.errors import UsageError

BLOCK = 1 << 18
_HELD_IN_MEMORY = 16 << 20
_BACKSLASH = ord("\\")  # far quicker to look for than an escape
_encode = msgspec.json.Encoder().encode
_decode_lines = msgspec.json.Decoder().decode_lines


class Spool:
    """Bytes that move to a nameless temporary file once they are many. Write them all, then read from any thread."""

    def __init__(self, data: bytes = b"") -> None:
        self.size = len(data)
        self._in_memory = bytearray(data)  # those that follow the file's
        self._file: IO[bytes] | None = None

    def write(self, data: bytes) -> None:
        self._in_memory += data
        self.size += len(data)
        if len(self._in_memory) > (BLOCK if self._file else _HELD_IN_MEMORY):
            self._move_to_file()

    def read(self, start: int = 0, stop: int | None = None) -> bytes:
        stop = self.size if stop is None else stop
        in_file = self.size - len(self._in_memory)
        data = b""
        if self._file and start < in_file:
            data = os.pread(self._file.fileno(), min(stop, in_file) - start, start)
        if stop > in_file:
            data += memoryview(self._in_memory)[max(0, start - in_file) : stop - in_file]
        return data

    def blocks(self) -> Iterator[bytes]:
        return (self.read(start, start + BLOCK) for start in range(0, self.size, BLOCK))

    def _move_to_file(self) -> None:
        import tempfile

        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lives as long as this object)
                weakref.finalize(self, self._file.close)
            while self._in_memory:
                del self._in_memory[: self._file.write(self._in_memory)]
        except OSError as error:
            raise UsageError(
                f"a list this long is kept in a temporary file, which cannot be written: {error.strerror or error}. "
                "Set TMPDIR to a folder that has room for twice the list."
            ) from None


class SpooledItems(EncodedInputs):
    """Lines or rows, kept in a spool as JSON Lines. Each is made anew whenever it is asked for."""

    def __init__(self) -> None:
        self._spool = Spool()
        self._offsets = array("Q", [0])  # where each item begins, and then where the last one ends

    def append(self, item: Any) -> None:
        line = _encode(item) + b"\n"
        if len(line) > self.longest:
            self.longest = len(line)
        if _BACKSLASH in line and rb"\u0000" in line:
            self.may_hold_nul = True
        self._spool.write(line)
        self._offsets.append(self._spool.size)

    def extend(self, items: Iterable[Any]) -> None:
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int | slice) -> Any:
        places = range(len(self))[index]
        if isinstance(places, int):
            return self._between(places, places + 1)[0]
        if places and places.step == 1:
            return self._between(places.start, places.stop)
        return [self[place] for place in places]

    def __iter__(self) -> Iterator[Any]:
        start = 0
        while start < len(self):
            stop = bisect_left(self._offsets, self._offsets[start] + BLOCK, hi=len(self))
            yield from self._between(start, stop)
            start = stop

    def as_json(self, start: int, stop: int) -> bytes:
        lines = self._spool.read(self._offsets[start], self._offsets[stop] - 1)
        return b"[%b]" % lines.replace(b"\n", b",")

    def _between(self, start: int, stop: int) -> list[Any]:
        items = _decode_lines(self._spool.read(self._offsets[start], self._offsets[stop]))
        return list(map(Row, items)) if isinstance(items[0], dict) else items


def new_items(is_long: bool, first: Iterable[Any] = ()) -> list[Any] | SpooledItems:
    """Where a reader gathers its items. A plain list is quicker, for as long as it is small."""
    items: list[Any] | SpooledItems = SpooledItems() if is_long else []
    items.extend(first)
    return items
