"""One call at a time, in the loop's own thread, which is the caller's."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from fourstate.core.records import Start
from fourstate.core.scheduling.proposal import Check
from fourstate.engine.loop import End, Job
from fourstate.executors.python import calls
from fourstate.executors.python.attempt import Attempt
from fourstate.executors.python.executor import FunctionExecutor


class Inline(FunctionExecutor):
    """Its way of waiting is to make the call. A time limit is an alarm, since the loop cannot act meanwhile."""

    is_inline = True

    def __init__(self, name: str, function: Any, keywords: Mapping[str, Any], *, hands_over: bool = False) -> None:
        """If it `hands_over` each result, the caller may leave then, so no start shares a commit with a result."""
        super().__init__(name, function, keywords)
        self._hands_over = hands_over
        self._jobs: deque[Job] = deque()
        self._has_news = False  # a job was reported since the last turn
        self._held_back = False  # the last turn was not allowed to start a task

    def can_begin(self) -> bool:
        if not self._hands_over:
            return True
        self._held_back = self._has_news or self.dispatcher.has_unrecorded
        self._has_news = False
        return not self._held_back

    def carry_out(self, jobs: list[Job]) -> None:
        self._jobs += jobs

    def wait(self, seconds: float) -> None:
        if self._jobs:
            self._do(self._jobs.popleft())
        elif seconds and (not self._held_back or self.dispatcher.has_unrecorded):
            time.sleep(seconds)

    def _do(self, job: Job) -> None:
        if type(job) is Start:
            self.finish(job, self.call(Attempt(self, job), job))
        elif isinstance(job, Check):
            self.answer(job, self.ask(job))
        self._has_news = not isinstance(job, End)

    def wake(self) -> None:
        pass  # it sleeps for a tick at most

    def close(self) -> None:
        for job in self._jobs:
            if isinstance(job, Check):
                self.answer(job, None)
            elif isinstance(job, Start):
                self.finish(job, calls.never_began())
