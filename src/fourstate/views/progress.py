"""Live progress on stderr, drawn from a thread of its own."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, RLock, Thread
from typing import TextIO

from fourstate.core.ledger import Ledger
from fourstate.views import canvas
from fourstate.views.meter import Meter
from fourstate.views.words import plain

_FIRST_FRAME, _FRAME, _REDRAW = 0.5, 0.2, 0.04


class Progress:
    """Draws while it is entered, if stderr is a terminal or a notebook."""

    def __init__(self, ledger: Ledger, runner_id: str | None) -> None:
        self._meter = Meter(ledger, runner_id)
        self._canvas: canvas.Canvas | None = None
        self._thread: Thread | None = None
        self._lock, self._over, self._cleared = RLock(), Event(), Event()
        self._hooks = ExitStack()
        self.wanted: Callable[[], bool] = lambda: True  # once false, the screen is somebody else's

    def __enter__(self) -> "Progress":
        self._canvas = canvas.for_stream(sys.stderr)
        if isinstance(self._canvas, canvas.Terminal):
            for stream in (sys.stdout, sys.stderr):
                with suppress(
                    AttributeError, TypeError, ValueError
                ):  # none, closed, or of a kind that takes no attributes
                    if stream.isatty():
                        self._hooks.enter_context(self._making_way_for(stream))
        if self._canvas:
            self._thread = Thread(target=self._draw, args=(self._canvas,), name="fourstate progress", daemon=True)
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._cleared.set()
        if self._thread:
            self._thread.join()
        if self._canvas:
            with self._lock:
                self._canvas.draw([])
        self._hooks.close()
        self._canvas = self._thread = None

    def say(self, text: str) -> None:
        """Print a notice above the progress."""
        with self.hidden(), suppress(OSError, ValueError):
            print(plain(text), file=sys.stderr, flush=True)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Keep the progress off the screen while the caller writes to it."""
        if not isinstance(onto := self._canvas, canvas.Terminal):
            yield
            return
        with self._lock:
            onto.draw([])
            self._cleared.set()
            yield

    @contextmanager
    def _making_way_for(self, stream: TextIO) -> Iterator[None]:
        """Clear the progress before each write, or a task's print() would mix with it. The text is untouched."""
        own, write, pid = vars(stream), stream.write, os.getpid()
        before = own.get("write")

        def write_above(text: str) -> int:
            if os.getpid() != pid:  # a forked child may have our lock, held for good
                return write(text)
            with self.hidden():
                return write(text)

        own["write"] = write_above
        try:
            yield
        finally:
            if own.get("write") is write_above:  # else a later hook calls ours, which now only passes text on
                own.pop("write")
                own.update({"write": before} if before else {})

    def _draw(self, onto: canvas.Canvas) -> None:
        with suppress(RuntimeError, KeyError):
            self._meter.count()  # the pace is measured from here
        wait = _FIRST_FRAME
        while not self._over.wait(wait) and self.wanted():
            wait = _REDRAW
            self._cleared.clear()
            with suppress(RuntimeError, KeyError):  # the list was replaced as it was counted
                lines = self._meter.lines(*onto.size(), onto.colour)
                with self._lock:
                    onto.draw(lines)
            self._cleared.wait(_FRAME)
