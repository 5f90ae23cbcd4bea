"""Calls that run outside the loop's thread, and report back through a queue."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from fourstate.core.records import Start
from fourstate.core.scheduling.proposal import Check
from fourstate.core.states import Cause
from fourstate.engine.loop import End, Job
from fourstate.executors.python import calls
from fourstate.executors.python.executor import FunctionExecutor


class InboxExecutor(FunctionExecutor):
    def __init__(self, name: str, function: Any, keywords: Mapping[str, Any]) -> None:
        super().__init__(name, function, keywords)
        # Each job with its outcome or its answer. None only wakes the loop.
        self.inbox: SimpleQueue[tuple[Start | Check, Any] | None] = SimpleQueue()
        self._unanswered: dict[int, Check] = {}  # by slot

    @abstractmethod
    def begin_calls(self, starts: list[Start]) -> None: ...

    @abstractmethod
    def end_call(self, start: Start, cause: Cause) -> None: ...

    def begin_inspection(self, check: Check) -> None:
        """It gets a thread of its own, which can be left behind if it hangs."""

        def inspect() -> None:
            self.inbox.put((check, self.ask(check)))

        Thread(target=copy_context().run, args=(inspect,), name="fourstate inspection", daemon=True).start()

    def end_inspection(self, check: Check, cause: Cause) -> None:
        """An inspection only looks, so nothing need wait for it. Its late answer is dropped."""
        overdue = calls.failed_inspection(calls.cut_by_timeout(self.inspect_timeout))
        self.inbox.put((check, overdue if cause == Cause.TIMEOUT else None))

    def carry_out(self, jobs: list[Job]) -> None:
        starts = []
        for job in jobs:
            if type(job) is Start:
                starts.append(job)
                if self.timeout:
                    self.dispatcher.began(job)
            elif isinstance(job, Check):
                self._unanswered[job.slot] = job
                self.dispatcher.began(job)
                self.begin_inspection(job)
            elif isinstance(job, End):
                self._end(job)
        if starts:
            self.begin_calls(starts)

    def _end(self, end: End) -> None:
        if isinstance(end.job, Start):
            self.end_call(end.job, end.cause)
        else:
            self.end_inspection(end.job, end.cause)

    def wait(self, seconds: float) -> None:
        inbox = self.inbox
        try:
            news = [inbox.get(timeout=seconds)]
        except Empty:
            return
        news += [inbox.get() for _ in range(inbox.qsize())]
        for job, answer in filter(None, news):
            if isinstance(job, Start):
                self.finish(job, answer)
            elif self._unanswered.get(job.slot) is job:
                del self._unanswered[job.slot]
                self.answer(job, answer)

    def wake(self) -> None:
        self.inbox.put(None)
