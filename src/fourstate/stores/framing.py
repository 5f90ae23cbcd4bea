"""Commits as bytes. Each ends with a line that holds its number and the CRC-32 of all before that line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from zlib import crc32

import msgspec

from fourstate.stores.base import Position

MARK = b'\n{"type":"commit",'
_TRAILER = b'{"type":"commit","number":%d,"crc":%d}\n'
TRAILER_PATTERN = re.compile(rb'\{"type":"commit","number":(\d{1,15}),"crc":(\d{1,10})\}\n')


def frame(head: Position, lines: bytes) -> tuple[bytes, Position]:
    """`lines` as the commit after `head`, and the position after it. Its `crc` is the trailer's."""
    crc = crc32(lines, running_crc(head))
    data = lines + _TRAILER % (head.commit + 1, crc)
    return data, Position(head.commit + 1, head.offset + len(data), crc)


def trailer(position: Position) -> bytes:
    """The line that ends just before `position`."""
    return _TRAILER % (position.commit, position.crc) if position.commit else b""


def running_crc(position: Position) -> int:
    return crc32(trailer(position), position.crc)


def check_block(head: Position, data: bytes) -> Position | None:
    """The position after the last whole commit in `data`, if everything up to there is sound."""
    end = len(data)
    while (at := data.rfind(MARK, 0, end)) >= 0:
        if found := TRAILER_PATTERN.match(data, at + 1):
            number = int(found[1])
            crc = int(found[2])
            sound = number > head.commit and crc == crc32(memoryview(data)[: at + 1], running_crc(head))
            return Position(number, head.offset + found.end(), crc) if sound else None
        end = at
    return head


def sound_commits(head: Position, data: bytes) -> Iterator[Position]:
    """The position after each commit in `data`, as far as the first that fails its check."""
    start = 0
    for found in TRAILER_PATTERN.finditer(data):
        if data[found.start() - 1 : found.start()] != b"\n":
            continue
        framed, after = frame(head, data[start : found.start()])
        if framed != data[start : found.end()]:
            return
        head = after
        start = found.end()
        yield head


def is_torn(head: Position, rest: bytes) -> bool:
    """Whether `rest`, which fails its check, could be one write that was cut off.

    A cut leaves bytes missing or zero. It alters none, and nothing is written after it.
    """
    found = re.search(rb"[\n\0]" + TRAILER_PATTERN.pattern, rest)
    if found is None:
        return True
    last = not rest[found.end() :].strip(b"\0")
    return last and int(found[1]) == head.commit + 1 and b"\0" in rest[: found.end()]


def suspect_lines(rest: bytes, first: int) -> str:
    """Words for the damaged line in `rest`, which begins with a bad commit at line `first`."""
    number = first
    for number, line in enumerate(rest.split(b"\n")[:-1], first):
        try:
            msgspec.json.decode(line, type=msgspec.Raw)
        except (ValueError, RecursionError):
            return f"line {number}"
        if TRAILER_PATTERN.match(line + b"\n"):
            break
    if number == first:
        return f"line {first}"
    if number - first > 4:
        return f"some line from {first} to {number}"
    return f"line {', '.join(map(str, range(first, number)))} or {number}"
