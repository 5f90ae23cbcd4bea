"""File names that are not UTF-8, held as valid text so that every store and every JSON reader can carry them.

Each stray byte is stood in for by a private-use character, U+10FE00 plus the byte. It turns back into that
byte wherever a value leaves for a program.
"""

from __future__ import annotations

import re

_OFFSET = 0x10FE00
_SURROGATE_OFFSET = 0xDC00  # how Python itself holds a stray byte in a file name or an argument
_TO_STAND_INS = {_SURROGATE_OFFSET + byte: _OFFSET + byte for byte in range(0x80, 0x100)}
_TO_SURROGATES = {stand_in: surrogate for surrogate, stand_in in _TO_STAND_INS.items()}
STAND_INS = "\U0010fe80-\U0010feff"
"""As a range for a regular expression."""


def text_of(data: bytes) -> str:
    """Any bytes as text. `bytes_of` gives them back, even if they spell a stand-in."""
    text = data.decode(errors="surrogateescape")
    text = re.sub(f"[{STAND_INS}]", lambda found: found[0].encode().decode("ascii", "surrogateescape"), text)
    return from_os(text)


def bytes_of(text: str) -> bytes:
    return to_os(text).encode(errors="surrogateescape")


def from_os(text: str) -> str:
    """An argument or a file name as Python gives it, in the form that can be stored."""
    return text if text.isascii() else text.translate(_TO_STAND_INS)


def to_os(text: str) -> str:
    """A stored text, in the form that Python takes as an argument or a file name."""
    return text if text.isascii() else text.translate(_TO_SURROGATES)
