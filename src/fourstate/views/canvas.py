"""Places where a few lines can be drawn again and again: a terminal, or a notebook's cell."""

import os
import sys
from contextlib import suppress
from typing import Any, Protocol, TextIO

from fourstate.views import colours

_ERASE_BELOW, _DOWN, _SAVE, _RESTORE = "\x1b[J", "\x1bD", "\x1b7", "\x1b8"
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"


class Canvas(Protocol):
    colour: bool

    def size(self) -> tuple[int, int]:
        """Columns and lines."""

    def draw(self, lines: list[str]) -> None:
        """Replace what was drawn. No lines clears it."""


class Terminal:
    """Draws below the cursor and leaves the cursor where it was, so that nothing printed by others is erased.

    Each frame is one write that restores every mode, so a kill leaves the terminal in order.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._write = stream, stream.write  # as it is before Progress hooks it
        self._drawn: list[str] = []
        self.colour = colours.wanted(stream)

    def size(self) -> tuple[int, int]:
        with suppress(OSError, ValueError):
            columns, lines = os.get_terminal_size(self._stream.fileno())
            return columns or 80, lines or 24
        return 80, 24

    def draw(self, lines: list[str]) -> None:
        if lines == self._drawn:
            return
        self._drawn = lines
        frame = _ERASE_BELOW
        if lines:
            body = "".join(f"\r\n{line}" for line in lines)
            frame += f"{_DOWN * len(lines)}\x1b[{len(lines)}A{_SAVE}{_NO_WRAP}{body}{_RESTORE}{_WRAP}"
        with suppress(OSError, ValueError):
            if self._is_ours():
                self._write(frame)
                self._stream.flush()

    def _is_ours(self) -> bool:
        """False for a job in the background, whose terminal is somebody else's by now."""
        try:
            return os.tcgetpgrp(self._stream.fileno()) in (0, os.getpgrp())
        except OSError:  # not our controlling terminal, so there is no job control to ask
            return True


class Notebook:
    colour = True

    def __init__(self) -> None:
        display = sys.modules["IPython.display"].display
        self._drawn: list[str] = []
        # Made in the caller's thread, so that it belongs to the caller's cell.
        self._handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def size(self) -> tuple[int, int]:
        return 80, 24

    def draw(self, lines: list[str]) -> None:
        if lines != self._drawn:
            self._drawn = lines
            self._handle.update({"text/plain": "\n".join(lines)}, raw=True)


def for_stream(stream: TextIO | None) -> Canvas | None:
    """Where `stream` is shown, if that can be drawn on."""
    if type(stream).__module__.startswith("ipykernel") and "IPython.display" in sys.modules:
        return Notebook()
    with suppress(ValueError):  # closed
        if stream and stream.isatty() and os.environ.get("TERM") != "dumb":
            return Terminal(stream)
    return None
