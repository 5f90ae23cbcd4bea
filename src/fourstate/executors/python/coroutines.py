"""Calls as coroutines on the caller's event loop. The run loop, and so the log, is in another thread."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from inspect import isawaitable
from types import CoroutineType
from typing import Any, TypeVar

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Start
from fourstate.core.scheduling.proposal import Check
from fourstate.core.scheduling.stop_request import Urgency
from fourstate.core.states import Cause
from fourstate.executors.python import calls, functions
from fourstate.executors.python.attempt import Attempt, has_started_programs, running, with_its_programs
from fourstate.executors.python.calls import Cut
from fourstate.executors.python.inbox import InboxExecutor

Value = TypeVar("Value")


class Coroutines(InboxExecutor):
    """The methods that begin with an underscore run on the event loop."""

    event_loop: asyncio.AbstractEventLoop  # set by whoever awaits the run

    def __init__(self, name: str, function: Any, keywords: Mapping[str, Any]) -> None:
        super().__init__(name, function, keywords)
        self._side_threads = ThreadPoolExecutor(keywords.get("jobs", 1), "fourstate")
        self._flying: dict[int, tuple[Start, asyncio.Task[None], Attempt]] = {}  # by slot
        self._cuts: dict[int, Cause] = {}  # why the call in a slot was cancelled
        self._inspections: dict[int, asyncio.Task[None]] = {}  # by slot

    def begin_calls(self, starts: list[Start]) -> None:
        self.event_loop.call_soon_threadsafe(self._begin, starts)

    def end_call(self, start: Start, cause: Cause) -> None:
        self.event_loop.call_soon_threadsafe(self._cancel, start, cause)

    def begin_inspection(self, check: Check) -> None:
        if functions.is_async(self.inspect):
            self.event_loop.call_soon_threadsafe(self._begin_inspection, check, self._ask(check))
        else:
            super().begin_inspection(check)

    def end_inspection(self, check: Check, cause: Cause) -> None:
        super().end_inspection(check, cause)
        self.event_loop.call_soon_threadsafe(self._cancel_inspection, check)

    def awaited(self, answer: object) -> object:
        """A plain function, such as a lambda, may give back a coroutine."""
        if isinstance(answer, Coroutine):
            return asyncio.run_coroutine_threadsafe(answer, self.event_loop).result()
        return answer

    def cancel_all(self) -> None:
        """For the event loop's thread. Unlike an `End`, it does not wait for the run loop, and may be repeated."""
        for start, _, _ in list(self._flying.values()):
            self._cancel(start, Cause.SIGNAL, again=True)

    async def aside(self, work: Callable[[], Value]) -> Value:
        """Cancelling waits for the work, since that goes on regardless."""
        future = asyncio.wrap_future(self._side_threads.submit(copy_context().run, work))
        try:
            return await asyncio.shield(future)
        finally:
            while not future.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([future])

    def close(self) -> None:
        self._side_threads.shutdown()

    def _begin(self, starts: list[Start]) -> None:
        if self.dispatcher.stop_request.urgency == Urgency.END_TASKS:
            for start in starts:
                self.inbox.put((start, calls.never_began()))
            return
        for start in starts:
            attempt = Attempt(self, start)
            task = self.event_loop.create_task(self._call(start, attempt))
            if not task.done():  # an eager task factory has run it already
                self._flying[start.slot] = (start, task, attempt)

    def _cancel(self, start: Start, cause: Cause, again: bool = False) -> None:
        flight = self._flying.get(start.slot)
        if flight is None or flight[0] is not start or (start.slot in self._cuts and not again):
            return

        def if_unreported(_: object) -> None:  # it was cancelled before its first line
            if self._flying.get(start.slot) is flight:
                del self._flying[start.slot]
                del self._cuts[start.slot]
                self.inbox.put((start, calls.never_began()))

        self._cuts.setdefault(start.slot, cause)
        _, task, attempt = flight
        attempt.note_break(cause)
        task.add_done_callback(if_unreported)
        task.cancel()

    async def _call(self, start: Start, attempt: Attempt) -> None:
        running.set(attempt)
        failure: BaseException | None = None
        try:
            value = self.function(self.items[start.id])
            if type(value) is CoroutineType or isawaitable(value):
                value = await value
        except BaseException as error:
            failure = error
        # What a cancelled call returns or raises is no result: it may be its way of giving up.
        if self._cuts and (cause := self._cuts.pop(start.slot, None)):
            cut = calls.cut_by_timeout(self.timeout) if cause == Cause.TIMEOUT else Cut(cause, "cancelled")
            cut.__cause__ = failure
            failure = cut
        if self.is_forked:
            calls.end_child(failure)
        self._flying.pop(start.slot, None)
        outcome = self.reader.returned(value) if failure is None else self.raised(failure)
        if has_started_programs(attempt):
            self._report_aside(start, attempt, outcome)
        else:
            self.inbox.put((start, outcome))

    def _report_aside(self, start: Start, attempt: Attempt, outcome: Outcome) -> None:
        """Ending its programs may take seconds, which the event loop does not have."""
        self._side_threads.submit(lambda: self.inbox.put((start, with_its_programs(attempt, outcome))))

    def _begin_inspection(self, check: Check, asking: Coroutine[None, None, None]) -> None:
        self._inspections[check.slot] = self.event_loop.create_task(asking)

    def _cancel_inspection(self, check: Check) -> None:
        if task := self._inspections.pop(check.slot, None):
            task.cancel()

    async def _ask(self, check: Check) -> None:
        assert self.inspect
        running.set(Attempt(self, check))
        try:
            answer = self.inspect(self.items[check.id])
            draft = self.reader.draft(await answer if isawaitable(answer) else answer)
        except BaseException as error:
            self.raised(error)
            draft = calls.failed_inspection(error)
        self.inbox.put((check, draft))
