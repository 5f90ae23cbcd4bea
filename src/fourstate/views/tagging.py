"""Several tasks' output in one stream: whole lines, each after its task's name if that is wanted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from fourstate.views.words import one_line

_LONGEST_HELD = 1 << 20


class LineWriter:
    """Takes one task's output in pieces, and holds a line back until it is whole."""

    def __init__(self, name: str | None) -> None:
        self._tag = b"" if name is None else one_line(name).encode() + b"\t"
        self._held = bytearray()
        self._is_mid_line = False  # a line was too long to hold, so its start has gone out

    def feed(self, data: bytes) -> bytes:
        """What can be printed now."""
        self._held += data
        if b"\n" in data:
            return self._release(self._held.rindex(b"\n") + 1)
        return self._release(len(self._held)) if len(self._held) > _LONGEST_HELD else b""

    def end(self) -> bytes:
        """The rest. Under a tag it gets a line break, or the next task's tag would not begin a line."""
        if self._tag and (self._held or self._is_mid_line):
            self._held += b"\n"
        return self._release(len(self._held))

    def whole(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        yield from map(self.feed, chunks)
        yield self.end()

    def _release(self, size: int) -> bytes:
        if not size:
            return b""
        text = bytes(self._held[:size])
        del self._held[:size]
        first_tag = b"" if self._is_mid_line else self._tag
        self._is_mid_line = not text.endswith(b"\n")
        return first_tag + text[:-1].replace(b"\n", b"\n" + self._tag) + text[-1:]
