"""The states' colours on a terminal."""

import os
from typing import IO, Any

_CODES = {"succeeded": "32", "failed": "31", "interrupted": "33", "no trace": "2", "running": "36"}


def wanted(stream: IO[Any]) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, state: str, colour: bool = True) -> str:
    return f"\x1b[{_CODES[state]}m{text}\x1b[0m" if colour and text else text


def paint_label(line: str) -> str:
    """`line`, with the state that it begins with in that state's colour."""
    state = next((state for state in _CODES if line.startswith(state)), None)
    return paint(state, state) + line[len(state) :] if state else line
