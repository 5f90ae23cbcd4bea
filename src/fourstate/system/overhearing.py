"""Learns of Ctrl-C and a closed terminal in a process that is not fourstate's own, whoever handles them.

Such a signal also reaches the programs that calls have started, so it has to be noted before any of them is seen to
end. A script's own handler is wrapped for that. Only the main thread runs handlers, and it may be late, so the other
threads can look in a pipe that Python writes each signal's number to at once.
"""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGHUP)


class Overhearing:
    """Enter it in the main thread. Entries may overlap."""

    def __init__(self) -> None:
        self.entries = 0
        self.lock = threading.RLock()  # held from a look until what it found is noted
        self.on_signal: Callable[[int, bool], None] = lambda *_: None  # also told whether the script handles it
        self._wrappers: dict[int, _OwnHandler] = {}
        self._pipe: list[int] = []  # it stays open, for a thread may be reading it
        os.register_at_fork(after_in_child=self._leave_to_parent)

    def __enter__(self) -> None:
        if not self.entries:
            self._open_pipe()
            for number in FROM_THE_TERMINAL:
                handler = signal.getsignal(number)
                if callable(handler) and not is_stock(handler):
                    self._wrappers[number] = _OwnHandler(handler)
                    signal.signal(number, self._wrappers[number])
        self.entries += 1

    def __exit__(self, *_: object) -> None:
        if self.entries == 1:
            _replace_wakeup(self._pipe[1], -1)
            while self._wrappers:
                number, wrapper = self._wrappers.popitem()
                own = wrapper.handler
                if signal.getsignal(number) is wrapper:
                    signal.signal(number, own)
        self.entries = max(0, self.entries - 1)

    def take_arrivals(self) -> bytes:
        with suppress(OSError, IndexError):
            return os.read(self._pipe[0], 65536)
        return b""

    def note(self, number: int) -> None:
        with self.lock:
            self.on_signal(number, number in self._wrappers)
            self.take_arrivals()  # or it would be noted again, for programs that start later

    def _open_pipe(self) -> None:
        if not self._pipe:
            self._pipe = list(os.pipe())
            for end in self._pipe:
                os.set_blocking(end, False)
        self.take_arrivals()
        _replace_wakeup(-1, self._pipe[1])

    def _leave_to_parent(self) -> None:
        self.lock = threading.RLock()
        self.entries = min(self.entries, 1)
        self.__exit__()
        while self._pipe:
            with suppress(OSError):
                os.close(self._pipe.pop())


overhearing = Overhearing()


class _OwnHandler:
    def __init__(self, handler: Any) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: FrameType | None) -> None:
        overhearing.note(number)
        self.handler(number, frame)


def is_stock(handler: Any) -> bool:
    """Whether it is Python's, or the one by which asyncio.run or a notebook cancels its main task."""
    function = getattr(handler, "func", handler)
    module = getattr(function, "__module__", None)
    return handler is signal.default_int_handler or module in ("asyncio.runners", "ipykernel.ipkernel")


def _replace_wakeup(old: int, new: int) -> None:
    """A process has one such descriptor, and an event loop that has set it needs it more."""
    found = signal.set_wakeup_fd(new, warn_on_full_buffer=False)
    if found != old:
        signal.set_wakeup_fd(found, warn_on_full_buffer=False)
