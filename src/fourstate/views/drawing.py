"""Colours and live frames, by rich. It is slow to import, so import this only when there is something to draw on."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TextIO

from rich.console import Console
from rich.text import Text

from fourstate.core.states import FAILED, INTERRUPTED, NO_TRACE, RUNNING, SUCCEEDED, State
from fourstate.system.signals import is_in_foreground
from fourstate.views.meter import Meter, counted

_STYLES = {SUCCEEDED: "green", FAILED: "red", INTERRUPTED: "yellow", RUNNING: "cyan", NO_TRACE: "dim"}
_BAR_SIGNS = {SUCCEEDED: "█", FAILED: "x", INTERRUPTED: "!", RUNNING: ">", NO_TRACE: "·"}
_MOST_RUNNING = 8
_ERASE_BELOW = "\x1b[J"


def _console(stream: TextIO) -> Console:
    # Under NO_COLOR, rich would still dim text.
    return Console(file=stream, force_jupyter=False, color_system=None if os.environ.get("NO_COLOR") else "auto")


def with_coloured_states(lines: Iterable[str], stream: TextIO) -> Iterator[str]:
    """Each line, with the state that it begins with in that state's colour."""
    console = _console(stream)
    painted = {state: _rendered(console, Text(state, style)) for state, style in _STYLES.items()}
    for line in lines:
        state = next((state for state in painted if line.startswith(state)), None)
        yield painted[state] + line.removeprefix(state) if state else line


def _rendered(console: Console, text: Text) -> str:
    with console.capture() as capture:
        console.print(text, end="", no_wrap=True, overflow="ellipsis")
    return capture.get()


def frame(meter: Meter, width: int, height: int) -> list[Text]:
    """A bar, the counts, a pause and the running tasks, in lines that fit the screen."""
    counts = meter.count()
    figures = meter.figures()
    bar_width = max(10, min(40, width - len(figures) - 3))
    lines = [Text.assemble(_bar(counts, bar_width), "  ", figures), Text()]
    for state, style in _STYLES.items():
        if counts[state] or state == SUCCEEDED:
            words = counted(state, counts[state])
            if lines[-1].cell_len + len(words) > width:
                lines.append(Text())
            lines[-1].append(words, style).append("  ")
    if waiting := meter.why_waiting():
        lines.append(Text(waiting))
    running, others = meter.running(min(_MOST_RUNNING, height - len(lines) - 3))
    for task in running:
        notes = f" ({', '.join(task.notes)})" if task.notes else ""
        line = Text(f"{task.age:>9}  {task.name}")
        line.truncate(max(width - len(notes), 20), overflow="ellipsis")
        lines.append(line.append(notes))
    if others:
        lines.append(Text(f"{'':>9}  and {others:,} more"))
    for line in lines:
        line.rstrip()
        line.truncate(width, overflow="ellipsis")
    return lines[: max(height - 2, 1)]


def _bar(counts: dict[State, int], width: int) -> Text:
    """Each state that has a task gets at least one cell, in a sign of its own."""
    total = sum(counts.values()) or 1
    cells = {state: max(round(width * counts[state] / total), min(counts[state], 1)) for state in _BAR_SIGNS}
    widest = max(reversed(cells), key=cells.__getitem__)
    cells[widest] += width - sum(cells.values())
    return Text.assemble(*((_BAR_SIGNS[state] * count, _STYLES[state]) for state, count in cells.items()))


class TerminalScreen:
    """Draws below the cursor, and leaves the cursor where it was.

    rich's `Live` erases upwards instead, which would wipe a task's unfinished line or what a subprocess printed.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._console = _console(stream)
        self._drawn: list[str] = []

    def draw(self, meter: Meter) -> None:
        self._show([_rendered(self._console, line) for line in frame(meter, *self._console.size)])

    def clear(self) -> None:
        self._show([])

    def _show(self, lines: list[str]) -> None:
        """It is one write that restores every mode, so a kill leaves the terminal in order."""
        if lines == self._drawn:
            return
        self._drawn = lines
        text = _ERASE_BELOW
        if lines:
            text += "\x1bD" * len(lines) + f"\x1b[{len(lines)}A"  # scroll to make room, and come back
            text += "\x1b7\x1b[?7l"  # save the cursor, and wrap no line
            text += "".join(f"\r\n{line}" for line in lines)
            text += "\x1b8\x1b[?7h"  # restore both
        with suppress(OSError, ValueError):
            if self._is_in_foreground():
                self._stream.write(text)
                self._stream.flush()

    def _is_in_foreground(self) -> bool:
        try:
            return is_in_foreground(self._stream.fileno())
        except OSError:  # not our controlling terminal, so there is no job control to ask
            return True


class NotebookScreen:
    """One display in the cell, which is updated. Make it in the cell's own thread."""

    def __init__(self) -> None:
        display = sys.modules["IPython.display"].display
        self._display = display({"text/plain": ""}, raw=True, display_id=True)
        self._drawn = Text()

    def draw(self, meter: Meter) -> None:
        text = Text("\n").join(frame(meter, 80, 24))
        if text != self._drawn:
            self._drawn = text
            self._display.update(text)

    def clear(self) -> None:
        self._display.update({"text/plain": ""}, raw=True)
