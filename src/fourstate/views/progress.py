"""Live progress, drawn from a thread of its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from threading import Event, RLock, Thread
from typing import TYPE_CHECKING, Any, TextIO

from fourstate.core.ledger import Ledger
from fourstate.views.words import is_notebook, is_terminal

if TYPE_CHECKING:
    from fourstate.views.drawing import NotebookScreen, TerminalScreen

_FIRST_FRAME = 0.5  # a shorter run draws nothing, and never imports rich
_BETWEEN_FRAMES = 0.2
_AFTER_CLEARING = 0.04


class Progress:
    """Draws on stderr while it is entered, if that is a terminal or a notebook."""

    def __init__(
        self,
        ledger: Ledger,
        runner_id: str | None,
        names: Callable[[str], str] = str,
        activity_of: Callable[[str], str] | None = None,
    ) -> None:
        self._watched = (ledger, runner_id, names, activity_of)
        self._terminal: TextIO | None = None
        self._screen: TerminalScreen | NotebookScreen | None = None
        self._lock = RLock()  # held by whoever writes to the terminal
        self._over = Event()
        self._cleared = Event()
        self._undo = ExitStack()
        self.wanted: Callable[[], bool] = lambda: True  # once false, the screen is somebody else's

    def __enter__(self) -> Progress:
        if is_notebook():
            from fourstate.views.drawing import NotebookScreen

            self._screen = NotebookScreen()
        elif is_terminal(sys.stderr):
            self._terminal = sys.stderr
            for name in ("stdout", "stderr"):
                if is_terminal(getattr(sys, name)):
                    self._undo.enter_context(_redirected(name, self.hidden))
        else:
            return self
        from fourstate.views.meter import Meter

        self._meter = Meter(*self._watched)
        thread = Thread(target=self._keep_drawing, name="fourstate progress", daemon=True)
        thread.start()
        self._undo.callback(self._stop_drawing, thread)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """Keep the progress off the terminal while the caller writes to it."""
        if self._terminal is None:
            yield
            return
        with self._lock:
            if self._screen:
                self._screen.clear()
                self._cleared.set()
            yield

    def _keep_drawing(self) -> None:
        with suppress(RuntimeError, KeyError):  # the list was replaced as it was counted
            self._meter.count()  # the pace is measured from here
        if self._over.wait(_FIRST_FRAME):
            return
        if self._terminal:
            from fourstate.views.drawing import TerminalScreen

            self._screen = TerminalScreen(self._terminal)
        while self._screen and self.wanted():
            self._cleared.clear()
            with suppress(RuntimeError, KeyError):
                self._meter.count()  # it can be slow, so it is not left for the time under the lock
                with self._lock:
                    self._screen.draw(self._meter)
            self._cleared.wait(_BETWEEN_FRAMES)
            if self._over.wait(_AFTER_CLEARING):
                return

    def _stop_drawing(self, thread: Thread) -> None:
        self._over.set()
        self._cleared.set()
        thread.join()
        with self._lock:
            if self._screen:
                self._screen.clear()
            self._screen = None


class _AboveProgress:
    """A stream that clears the progress before it writes. rich's own proxy would restyle and rewrap the text."""

    def __init__(self, stream: TextIO, hidden: Callable[[], AbstractContextManager[None]]) -> None:
        self._stream = stream
        self._hidden = hidden
        self._pid = os.getpid()

    def write(self, text: str) -> int:
        if os.getpid() != self._pid:  # a forked child may have our lock, held for good
            return self._stream.write(text)
        with self._hidden():
            return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _redirected(name: str, hidden: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
    """Send what a function prints or logs to `sys.<name>` above the progress."""
    stream = getattr(sys, name)
    above = _AboveProgress(stream, hidden)
    handlers = sys.modules["logging"].root.handlers if "logging" in sys.modules else []
    holders = [(sys, name), *((handler, "stream") for handler in handlers if vars(handler).get("stream") is stream)]
    for holder, attribute in holders:
        setattr(holder, attribute, above)
    try:
        yield
    finally:
        for holder, attribute in holders:
            if getattr(holder, attribute) is above:
                setattr(holder, attribute, stream)
