"""A list's text. It is decoded a piece at a time, anew for each pass, so that a long one is never held whole."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice

from fourstate.core.raw_bytes import text_of
from fourstate.core.spelling import option
from fourstate.errors import UsageError
from fourstate.lists.source import other_kind
from fourstate.lists.spool import Spool

# In bytes of text. A short row takes twenty times its size in memory. A line is its own id, which is in memory in
# any case, so spooling it only saves a second copy.
_LONG_TABLE = 4_000_000
_LONG_LINES = 32_000_000
_FENCE = "```"


class ListText:
    def __init__(self, pieces: Callable[[], Iterable[str]], size: int) -> None:
        self.pieces = pieces  # they may end anywhere
        self.is_long_for_rows = size > _LONG_TABLE
        self.is_long_for_lines = size > _LONG_LINES

    def whole(self) -> str:
        return "".join(self.pieces())

    def head(self, length: int) -> ListText:
        """The first `length` characters."""

        def pieces() -> Iterator[str]:
            left = length
            for piece in self.pieces():
                yield piece[:left]
                left -= len(piece)
                if left <= 0:
                    return

        return ListText(pieces, length)

    def blocks(self, *, null: bool = False) -> Iterator[str]:
        """Pieces that hold whole lines. With `null`, it is NUL that ends a line."""
        unended: list[str] = []
        for piece in self.pieces():
            # A final CR may be half of a CRLF.
            last_end = piece.rfind("\0") if null else max(piece.rfind("\n"), piece.rfind("\r", 0, -1))
            if last_end >= 0:
                yield "".join([*unended, piece[: last_end + 1]])
                unended.clear()
            unended.append(piece[last_end + 1 :])
        if rest := "".join(unended):
            yield rest

    def lines(self) -> Iterator[str]:
        """With their ends."""
        return chain.from_iterable(io.StringIO(block, newline="") for block in self.blocks())

    def without_fence(self) -> ListText:
        """A list pasted from a chat may sit between ``` lines. They become blank, so that the line numbers hold."""
        if self.head(len(_FENCE)).whole() != _FENCE:
            return self
        fenced = re.fullmatch(r"```\w*[ \t]*(\r?\n(?:(?!```).*\n)*)```\s*", self.whole())
        return ListText(lambda: [fenced[1]], len(fenced[1])) if fenced else self


def decoded(data: Spool, encoding: str | None, *, may_hold_nul: bool = False) -> ListText:
    """It is checked throughout, so no later pass can fail."""
    if kind := other_kind(next(data.blocks(), b"")):
        raise UsageError(f"this is not a text list: it is {kind}")
    text = ListText(partial(_decoded_pieces, data, encoding), data.size)
    holds_nul = ["\0" in piece for piece in text.pieces()]
    if any(holds_nul) and not may_hold_nul:
        check_no_nul(text)
    return text


def _decoded_pieces(data: Spool, encoding: str | None) -> Iterator[str]:
    import webencodings

    try:
        decoder = webencodings.IncrementalDecoder(encoding or "utf-8", errors="strict")
    except LookupError:
        raise UsageError(
            f"{option('encoding')} {encoding!r} is unknown. "
            "Some that are known: utf-8, utf-16le, windows-1252, macintosh, shift_jis, gbk, euc-kr."
        ) from None
    sound = 0
    try:
        for block in data.blocks():
            yield decoder.decode(block)
            sound += 1
        yield decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        # Counting is slower than decoding, so it is left for a second pass.
        line = 1 + sum(piece.count("\n") for piece in islice(_decoded_pieces(data, encoding), sound))
        line += error.object.count(b"\n", 0, error.start)
        raise UsageError(
            f"line {line}: byte 0x{error.object[error.start]:02x} is not valid {encoding or error.encoding}. "
            f"If this is text, name its encoding: {option('encoding', 'windows-1252')} is usual for a file from Excel."
        ) from None


def raw_text(data: Spool) -> ListText:
    """Any bytes as text, as `text_of` gives them."""

    def pieces() -> Iterator[str]:
        whole_characters = codecs.iterdecode(data.blocks(), "utf-8", "surrogateescape")
        return (text_of(piece.encode(errors="surrogateescape")) for piece in whole_characters)

    return ListText(pieces, data.size)


def check_no_nul(text: ListText) -> None:
    line = 1
    for piece in text.pieces():
        before, nul, _ = piece.partition("\0")
        line += before.count("\n")
        if nul:
            raise UsageError(
                f"line {line} holds a NUL character. The file is probably UTF-16 without a byte-order mark "
                f"(give {option('encoding', 'utf-16le')}), a list from `find -print0` "
                f"(give {option('null', True)}), or not text."
            )
