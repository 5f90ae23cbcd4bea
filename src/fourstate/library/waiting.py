"""How a caller waits for a run: by going round its loop itself, or while a thread does."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Any

from fourstate.api.functions import FunctionRun
from fourstate.api.running import Run
from fourstate.core.scheduling.stop_request import Stop
from fourstate.core.states import StopReason
from fourstate.library.interrupts import CtrlC
from fourstate.library.left_open import end_loops, giving_way
from fourstate.library.report import Finished, Report
from fourstate.library.watching import Watcher

if TYPE_CHECKING:
    from fourstate.api.functions import Task

_LONGEST_WAIT = 0.2
"""A signal that lands in another thread does not end this one's wait, and only this one can handle it."""

Results = Generator[Finished[Any, Any], None, None]


def wait_for(run: Run, watcher: Watcher) -> Report[Any]:
    next(_results(run, watcher), None)
    return watcher.report


def results_of(run: Run, watcher: Watcher) -> Results:
    """Carry out the run, yielding whatever the watcher collects."""
    return giving_way(run.location, _results(run, watcher))


def tasks_of(run: FunctionRun) -> Generator[Task[Any], None, None]:
    if not run.has_no_items:
        end_loops(run.location, run.options)
        yield from giving_way(run.location, run.own_tasks())


def _results(run: Run, watcher: Watcher) -> Results:
    if isinstance(run, FunctionRun) and run.has_no_items:
        watcher.report = Report.of_nothing(run.location)
        return
    end_loops(run.location, run.options)
    if isinstance(run, FunctionRun) and run.is_inline:
        yield from _in_this_thread(run, watcher)
    else:
        yield from _in_the_background(run, watcher)


def _in_this_thread(run: Run, watcher: Watcher) -> Results:
    ctrl_c = CtrlC(run)
    finished = watcher.finished
    with run:
        goes_on = True
        while goes_on:
            with ctrl_c:
                while goes_on and not finished:
                    goes_on = run.step()
            while finished:
                yield finished.popleft()
    if ctrl_c.presses:
        raise KeyboardInterrupt


class Background:
    """Carries out a run in a thread of its own, so that no result waits for the caller, a task or an event loop."""

    def __init__(self, run: Run, watcher: Watcher, notify: Callable[[], None]) -> None:
        """`notify` is called when there are results for the caller, and once the run `is_over`."""
        self._run = run
        self._finished = watcher.finished
        self._notify = watcher.on_finished = notify
        self.is_over = False
        self._error: BaseException | None = None
        self._thread = Thread(target=copy_context().run, args=(self._carry_out,), name="fourstate", daemon=True)
        self._thread.start()

    def _carry_out(self) -> None:
        try:
            self._run.carry_out()
        except BaseException as error:
            self._error = error
        self.is_over = True
        self._notify()

    @property
    def has_news(self) -> bool:
        return self.is_over or bool(self._finished)

    def take(self) -> Finished[Any, Any] | None:
        """The next result, given that there is news. None at the end."""
        if not self._finished:
            return None
        result = self._finished.popleft()
        self._run.wake()  # there may be room for another task
        return result

    def stop_for(self, error: BaseException) -> None:
        """The caller has left its loop, or something was raised into it."""
        reason = StopReason.LEFT_LOOP if isinstance(error, GeneratorExit) else StopReason.SIGNAL
        self._run.stop_request.ask(Stop(reason))
        self._run.wake()

    def join(self) -> None:
        """Wait for the end, and raise whatever stopped the run."""
        self._thread.join()
        if error := self._error:
            self._error = None
            raise error


def _in_the_background(run: Run, watcher: Watcher) -> Results:
    """After a second Ctrl-C, calls go on without the caller, and are recorded if the process lives."""
    news: SimpleQueue[None] = SimpleQueue()
    ctrl_c = CtrlC(run)
    with ctrl_c:  # tasks may begin before this thread has its next turn
        background = Background(run, watcher, lambda: news.put(None))
    try:
        while True:
            if not background.has_news:
                with ctrl_c:
                    while not background.has_news:
                        with suppress(Empty):
                            news.get(timeout=_LONGEST_WAIT)
            if (result := background.take()) is None:
                break
            yield result
    except BaseException as error:
        if run.is_forked:
            raise
        background.stop_for(error)
        if ctrl_c.presses < 2 or run.can_end_tasks:
            background.join()
        raise
    background.join()
    if ctrl_c.presses:
        raise KeyboardInterrupt
