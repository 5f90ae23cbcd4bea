"""Several calls at a time, each in a thread."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import copy_context
from queue import SimpleQueue
from threading import Thread
from typing import Any

from fourstate.core.records import Start
from fourstate.core.states import Cause
from fourstate.executors.python import calls
from fourstate.executors.python.attempt import Attempt
from fourstate.executors.python.inbox import InboxExecutor


class Threads(InboxExecutor):
    def __init__(self, name: str, function: Any, keywords: Mapping[str, Any]) -> None:
        super().__init__(name, function, keywords)
        self._queue: SimpleQueue[Start | None] = SimpleQueue()
        self._threads: list[Thread] = []
        self._attempts: dict[int, Attempt] = {}  # by slot

    def begin_calls(self, starts: list[Start]) -> None:
        try:
            self._add_threads(self.dispatcher.in_hand)
        except RuntimeError as why:
            for start in starts:
                self.inbox.put((start, calls.never_began(f"{why}; lower jobs=")))
            return
        for start in starts:
            self._attempts[start.slot] = Attempt(self, start)
            self._queue.put(start)

    def _add_threads(self, needed: int) -> None:
        while len(self._threads) < needed:
            thread = Thread(target=copy_context().run, args=(self._work,), name="fourstate task", daemon=True)
            thread.start()
            self._threads.append(thread)

    def _work(self) -> None:
        while start := self._queue.get():
            self.inbox.put((start, self.call(self._attempts[start.slot], start)))

    def end_call(self, start: Start, cause: Cause) -> None:
        self._attempts[start.slot].take_no_more_steps(cause)
        what = "has timed out" if cause == Cause.TIMEOUT else "was asked to stop"
        self.dispatcher.say(f"Task {start.id!r} {what}. A thread cannot be killed, so it runs until it returns.")

    def close(self) -> None:
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            thread.join()
