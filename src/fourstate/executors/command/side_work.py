"""Work that may block is done in a side thread, and its result comes back to the loop's thread."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from threading import Thread
from typing import TypeVar

Value = TypeVar("Value")


class SideWork:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._finished: deque[Callable[[], None]] = deque()

    def start(self, work: Callable[[], Value], then: Callable[[Value | Exception], None]) -> None:
        """`then` gets what `work` returned or raised, at a later `hand_back`."""

        def in_thread() -> None:
            try:
                result: Value | Exception = work()
            except Exception as error:
                result = error
            self.pass_back(partial(then, result))

        try:
            Thread(target=copy_context().run, args=(in_thread,), name="fourstate side work", daemon=True).start()
        except RuntimeError:  # the system has no thread to spare, and late is better than never
            in_thread()

    def pass_back(self, call: Callable[[], None]) -> None:
        """Have the loop's thread make the call."""
        self._finished.append(call)
        self._wake()

    def hand_back(self) -> None:
        while self._finished:
            self._finished.popleft()()
