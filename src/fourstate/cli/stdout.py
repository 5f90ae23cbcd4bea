"""Printing a command's answer: lines for people, or JSON."""

from __future__ import annotations

import codecs
import re
import sys
from collections.abc import Iterable
from typing import Any

import msgspec

from fourstate.views.words import plain


def print_lines(lines: Iterable[str]) -> None:
    if sys.stdout.isatty():
        from fourstate.views.drawing import with_coloured_states

        lines = with_coloured_states(lines, sys.stdout)
    sys.stdout.writelines(f"{line}\n" for line in lines)


def print_json(objects: Iterable[Any]) -> None:
    encode = msgspec.json.Encoder().encode
    write_encoded(encode(one) + b"\n" for one in objects)


def write_encoded(chunks: Iterable[bytes]) -> None:
    """Print JSON, CSV or HTML. JSON leaves some controls as they are, so for a terminal they get its escapes."""
    if sys.stdout.isatty():
        chunks = (re.sub("[^ -~\r\n]", _in_json, text).encode() for text in codecs.iterdecode(chunks, "utf-8"))
    sys.stdout.buffer.writelines(chunks)


def _in_json(found: re.Match[str]) -> str:
    return found[0] if plain(found[0]) == found[0] else f"\\u{ord(found[0]):04x}"
