"""Tasks that the caller carries out in a loop of its own."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from typing import Any, Generic, TypeVar

from fourstate.core.outcomes import Outcome
from fourstate.core.records import Start
from fourstate.core.states import INTERRUPTED, Cause
from fourstate.engine.loop import Job
from fourstate.errors import FourstateError, UsageError
from fourstate.executors.python.alarm import TimeLimit
from fourstate.executors.python.attempt import Attempt, running, with_its_programs
from fourstate.executors.python.calls import Cut
from fourstate.executors.python.inline import Inline
from fourstate.system.shield import shielded

Item = TypeVar("Item")


class OwnLoop(Inline):
    """Where `Inline` would call a function, it gives the task to the caller."""

    def __init__(self, name: str, keywords: Mapping[str, Any]) -> None:
        super().__init__(name, None, keywords, hands_over=True)
        self._offered: Start | None = None

    def carry_out(self, jobs: list[Job]) -> None:
        for job in jobs:
            if isinstance(job, Start):
                self._offered = job
            else:
                super().carry_out([job])

    def tasks(self, step: Callable[[], bool]) -> Generator[Task[Any], None, None]:
        """`step` goes once round the run loop."""
        self._step = step
        while step():
            start = self._offered
            self._offered = None
            if start is None:
                continue
            task: Task[Any] = Task(self, start)
            try:
                yield task
            finally:
                was_skipped = not task.is_over and not self.is_forked
                if was_skipped:
                    detail = "the loop went on without `with task:`"
                    self.record(task, Outcome(INTERRUPTED, cause=Cause.SIGNAL, detail=detail))
            if self.is_forked:
                raise UsageError("A forked process cannot go on with its parent's loop over tasks.")
            if was_skipped and not self.dispatcher.stop_request.error:
                raise UsageError(
                    f"Task {task.id!r} was taken but never entered, so it is interrupted: it may have acted. Do each "
                    "task's work under `with task:` before taking the next, and leave out unwanted items beforehand. "
                    f'If it did nothing, clear it with batch.resolve({task.id!r}, "rerun").'
                )

    def record(self, task: Task[Any], outcome: Outcome) -> None:
        """Return once the task's result is durable, or the store is given up."""
        task.is_over = True
        self.finish(task.start, outcome)
        self._step()
        while self.dispatcher.has_unrecorded and not self.dispatcher.stop_request.error:
            self._step()


class Task(Attempt, Generic[Item]):
    """A task whose start is durable. Do its work under `with task:`, and put its result in `value`."""

    __slots__ = ("_limit", "_loop", "_token", "is_over", "item", "start", "value")

    def __init__(self, loop: OwnLoop, start: Start) -> None:
        super().__init__(loop, start)
        self.item: Item = loop.items[start.id]
        self.value: Any = None
        self.start = start
        self.is_over = False
        self._loop = loop
        self._token: Any = None
        self._limit = TimeLimit(loop.timeout)

    @property
    def is_under_way(self) -> bool:
        return self._token is not None and not self.is_over

    @shielded
    def __enter__(self) -> Task[Item]:
        if self._token or self.is_over:
            raise UsageError(
                f"Task {self.id!r} is over. Enter each task once, inside the loop, before the next one is taken."
            )
        self._token = running.set(self)
        self._limit.__enter__()
        return self

    @shielded
    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        loop = self._loop
        try:
            self._limit.__exit__(None, error)
        except Cut as cut:
            error = cut
        if loop.is_forked or self.is_over:
            return
        running.reset(self._token)
        outcome = loop.reader.returned(self.value) if error is None else loop.reader.raised(error)
        loop.record(self, with_its_programs(self, outcome))
        if stopped_by := loop.dispatcher.stop_request.error:
            raise stopped_by
        if isinstance(error, Cut):
            kind = TimeoutError if error.cause == Cause.TIMEOUT else FourstateError
            raise kind(f"Task {self.id!r} is interrupted: {error}.") from error
