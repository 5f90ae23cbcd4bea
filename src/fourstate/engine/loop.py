"""The run loop, and its two sides: a dispatcher says what to do, and an executor does it.

Commands, functions, requests and inspections all go round this one loop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from fourstate.core.decisions import DecisionDraft
from fourstate.core.outcomes import Outcome
from fourstate.core.records import Record, Start
from fourstate.core.scheduling.proposal import Check
from fourstate.core.scheduling.stop_request import StopRequest
from fourstate.core.states import Cause
from fourstate.errors import FourstateError
from fourstate.log.journal import Journal


class End(Struct, frozen=True):
    """End this job, and report it once nothing of it is alive. An attempt is then interrupted, for `cause`."""

    job: Start | Check
    cause: Cause


Job = Start | Check | End


class Dispatcher(Protocol):
    """Gives out jobs, and records what came of them. Only the loop's thread may call it."""

    id: str
    journal: Journal
    stop_request: StopRequest

    @property
    def in_hand(self) -> int:
        """How many jobs the executor has yet to report."""

    @property
    def has_unrecorded(self) -> bool:
        """Whether a result has been reported, and is not yet in the log."""

    def turn(self, *, may_start: bool = True) -> list[Job]:
        """Commit what is ready, and return the jobs that are due. Each start among them is durable."""

    def patience(self) -> float:
        """How many seconds may pass before the next `turn`."""

    def time_to_gather(self) -> float:
        """How many seconds more to wait for results, which would share the next commit with those that are ready."""
        return 0.0

    def done(self) -> bool: ...

    def began(self, job: Start | Check) -> None:
        """The job's own work is under way, so its time limit starts now."""

    def ended(self, job: Start | Check) -> None:
        """The job's own work is over, so its time limit no longer applies. `finish` and `answer` imply it."""

    def finish(self, start: Start, outcome: Outcome) -> None: ...

    def answer(self, check: Check, draft: DecisionDraft | None) -> None:
        """None drops the check unanswered."""

    def fail(self, error: FourstateError) -> None:
        """Start nothing more, and raise `error` once the jobs in hand are recorded."""

    def say(self, notice: str) -> None: ...


class Executor(Protocol):
    """A way to carry out jobs. It reports each start and each check to the dispatcher exactly once.

    All but `wake` are called in the loop's thread, and none but `wait` may block it.
    """

    def open(self, dispatcher: Dispatcher) -> None: ...

    def can_begin(self) -> bool:
        """Whether a task could begin straight away. If not, none is recorded as started."""
        return True

    def has_own_work(self) -> bool:
        """Whether the run must go on for something other than the dispatcher's jobs."""
        return False

    def carry_out(self, jobs: list[Job]) -> None: ...

    def wait(self, seconds: float) -> None:
        """Return when a job has been reported, at a `wake`, or when the time is up."""

    def wake(self) -> None:
        """Any thread may call it, and so may a signal handler."""

    def recorded(self, records: Sequence[Record]) -> None:
        """These records of the run are now durable."""
        return

    def close(self) -> None:
        """No more jobs will come. Report any that never began."""
        return

    def after_run(self, exit_code: int) -> None:
        """The runner has left the batch."""
        return


TICK = 0.2
"""The longest that the loop waits, and so how often a runner looks at the log and at other runners."""


class Loop:
    def __init__(self, dispatcher: Dispatcher, executor: Executor, is_ready: Callable[[], bool] = lambda: True) -> None:
        """`is_ready` is asked before each turn. While it says no, results are recorded and nothing starts."""
        self._dispatcher = dispatcher
        self._executor = executor
        self._is_ready = is_ready

    def step(self) -> bool:
        """Go round once. False when there is nothing more to do."""
        dispatcher = self._dispatcher
        executor = self._executor
        executor.wait(dispatcher.patience())
        while seconds := dispatcher.time_to_gather():
            executor.wait(seconds)
        jobs = dispatcher.turn(may_start=self._is_ready() and executor.can_begin())
        if jobs:
            executor.carry_out(jobs)
        return executor.has_own_work() or not dispatcher.done()

    def run(self) -> None:
        while self.step():
            pass
