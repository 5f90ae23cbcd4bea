"""A damaged log's bytes, split into the commits that pass their check and the stretches that do not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from fourstate.stores import framing
from fourstate.stores.base import Position

UNKNOWN = 1 << 40
"""How many commits a stretch counts for when nothing says."""
_MOST_WORK = 1 << 28  # bytes to check in search of one lost trailer


class Fragment(NamedTuple):
    lines: bytes
    lost: int  # how many commits it stands in place of; none if it is a sound one
    reaches: int  # the number of the last commit that is known to end in it, or before it


def split(data: bytes) -> Iterator[Fragment]:
    """Each commit is checked alone, from the CRC in the trailer before it. A torn last commit is left out."""
    good = Position()  # after the last sound commit
    before = good  # after the last trailer, sound or not
    for found in framing.TRAILER_PATTERN.finditer(data):
        lines = data[before.offset : found.start()]
        here = Position(commit=int(found[1]), offset=found.end(), crc=int(found[2]))
        if here.commit > good.commit and lines.endswith(b"\n") and framing.frame(before, lines)[1] == here:
            if before is not good:
                yield from _between(good, before, data)
            yield Fragment(lines, 0, here.commit)
            good = here
        before = here
    rest = data[good.offset :]
    if good.commit and framing.is_torn(good, rest):
        return
    if before is not good and before.offset == len(data):
        yield from _between(good, before, data)
    else:
        yield Fragment(rest, UNKNOWN, good.commit)


def _between(head: Position, end: Position, data: bytes) -> list[Fragment]:
    stretch = data[head.offset : end.offset]
    lost = end.commit - head.commit
    if lost == 2 and (commits := _without_trailer(head, end, stretch)):
        return commits
    return [Fragment(stretch, lost if lost > 0 else UNKNOWN, max(head.commit, end.commit))]


def _without_trailer(head: Position, end: Position, stretch: bytes) -> list[Fragment]:
    """Two commits, if all that is wrong is the trailer between them. The second one's CRC proves both."""
    lines = stretch.removesuffix(framing.trailer(end)).splitlines(keepends=True)
    if len(lines) * len(stretch) > _MOST_WORK:
        return []
    for cut in range(1, len(lines)):
        first = b"".join(lines[:cut])
        middle = framing.frame(head, first)[1]
        for second in (b"".join(lines[cut:]), b"".join(lines[cut + 1 :])):
            if framing.frame(middle, second)[1].crc == end.crc:
                return [Fragment(first, 0, middle.commit), Fragment(second, 0, end.commit)]
    return []
