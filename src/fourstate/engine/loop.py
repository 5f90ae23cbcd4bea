"""The run loop. Commands, functions, requests and inspections all go round this one."""

from __future__ import annotations

from collections.abc import Callable

from fourstate.engine.executor import Dispatcher, Executor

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
