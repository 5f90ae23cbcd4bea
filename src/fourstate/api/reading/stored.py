"""Output or a value that is in the store, read only as far as it is asked for."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator

from fourstate.core.records import Output
from fourstate.errors import StoreError
from fourstate.log import payloads
from fourstate.stores.base import Log


class StoredOutput:
    """It can be read while its batch is open. It is false if there is nothing in it."""

    __slots__ = ("_log", "_output")

    def __init__(self, log: Log, output: Output) -> None:
        self._log = log
        self._output = output

    def __bool__(self) -> bool:
        return bool(self._output)

    @property
    def size(self) -> int:
        return payloads.size(self._output)

    @property
    def inline_text(self) -> str | None:
        """All of it, if it is text that the record itself holds."""
        return self._output if isinstance(self._output, str) else None

    def chunks(self, skip: int = 0) -> Iterator[bytes]:
        """All but the first `skip` bytes. Raises `StoreError` where bytes are missing."""
        if not skip:
            return payloads.chunks(self._log, self._output)
        return payloads.chunks(self._log, self._output, self.size - skip) if skip < self.size else iter(())

    def head(self, most: int) -> str:
        """The first `most` characters, ending in an ellipsis if there are more."""
        if isinstance(self._output, str):
            return clip(self._output, most)
        try:
            return first_characters(self.chunks(), most)
        except StoreError as error:
            return f"[{error}]"

    def tail(self, most: int | None) -> str:
        """The last `most` bytes as text, with a word on what that leaves out. None is for all of it."""
        try:
            text = "".join(as_text(payloads.chunks(self._log, self._output, most)))
        except StoreError as error:
            return f"[{error}]"
        if most is None or self.size <= most:
            return text
        return f"[the last {most:,} of {self.size:,} bytes]\n{text}"


def as_text(chunks: Iterable[bytes]) -> Iterator[str]:
    return codecs.iterdecode(chunks, "utf-8", "backslashreplace")


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def first_characters(chunks: Iterable[bytes], most: int) -> str:
    text = ""
    for piece in as_text(chunks):
        text += piece
        if len(text) > most:
            break
    return clip(text, most)
