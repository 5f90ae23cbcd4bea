"""Ctrl-C and a closed terminal let the tasks in flight finish.

A second Ctrl-C ends commands. For calls, it is Python's own.
"""

from __future__ import annotations

import signal
import threading
import time
from contextvars import copy_context
from types import FrameType
from typing import Any

from fourstate.api.running import Run
from fourstate.core.quantities import seconds
from fourstate.core.scheduling.stop_request import Urgency
from fourstate.system import signals, started
from fourstate.system.overhearing import is_stock, overhearing
from fourstate.system.processes import DEFAULT_GRACE, children_in_this_job, in_forked_child
from fourstate.system.shield import is_shielded

_FINISHING = "Nothing more starts. The calls in flight will finish; Ctrl-C again cuts them off."
_listeners: list[CtrlC] = []
_displaced: Any = None


class CtrlC:
    """Listens while it is entered, in the main thread, unless the program has a handler of its own."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.presses = 0
        self._is_overhearing = False
        self._ends_tasks_until = 0.0
        self._helpers = children_in_this_job()
        self._context = copy_context()  # a notebook finds the cell for a notice by it

    def __enter__(self) -> CtrlC:
        global _displaced
        if threading.current_thread() is threading.main_thread():
            overhearing.__enter__()
            self._is_overhearing = True
            handler = signals.handler_of(signal.SIGINT)
            if handler is _handle or is_stock(handler):
                _listeners.append(self)
                started.keep_unclaimed(self._helpers)
            if handler is not _handle and is_stock(handler):
                _displaced = signals.set_handler(signal.SIGINT, _handle)
            if _listeners and signals.handler_of(signal.SIGHUP) is signal.SIG_DFL:
                signals.set_handler(signal.SIGHUP, _hang_up)
        return self

    def __exit__(self, *_: object) -> None:
        if self in _listeners:
            _listeners.remove(self)
            if not _listeners:
                _restore()
        if self._is_overhearing:
            self._is_overhearing = False
            overhearing.__exit__()

    def pass_on(self) -> None:
        """After leaving, let the handler that was displaced have the signal that it missed."""
        if self.presses == 1 and not _listeners:
            _displaced(signal.SIGINT, None)

    def _press(self) -> None:
        self.presses += 1
        self._stop(signal.SIGINT)
        if self.presses == 1:
            self._context.run(self._run.listener.notice, _FINISHING)
        if self.presses == 2 and self._run.can_end_tasks:
            grace = seconds(self._run.options.get("grace", DEFAULT_GRACE))
            self._ends_tasks_until = time.monotonic() + grace + DEFAULT_GRACE

    def _gives_way(self, frame: FrameType | None) -> bool:
        """Not while commands are being ended: if Python exited then, one that ignores TERM would run on."""
        return self.presses > 1 + is_shielded(frame) and time.monotonic() > self._ends_tasks_until

    def _stop(self, number: int, error: BaseException | None = None) -> None:
        ends_tasks = self.presses > 1 and self._run.can_end_tasks
        self._run.stop_request.ask_by_signal(number, Urgency.END_TASKS if ends_tasks else Urgency.FINISH_TASKS, error)
        self._run.wake()


def _handle(number: int, frame: FrameType | None) -> None:
    overhearing.note(number)
    listeners = _listeners.copy()
    for listener in listeners:
        listener._press()
    if not listeners or any(listener._gives_way(frame) for listener in listeners):
        _displaced(number, frame)


def _hang_up(number: int, _: FrameType | None) -> None:
    overhearing.note(number)
    # Printing to a terminal that is gone would raise, and turn a call that was paid for into a failure.
    signals.stop_printing_to_terminal()
    for listener in _listeners.copy():
        listener._stop(number, SystemExit(128 + number))


def _restore() -> None:
    started.forget_unclaimed()
    if signals.handler_of(signal.SIGHUP) is _hang_up:
        signals.set_handler(signal.SIGHUP, signal.SIG_DFL)
    if signals.handler_of(signal.SIGINT) is _handle:
        signals.set_handler(signal.SIGINT, _displaced)


def _restore_in_child() -> None:
    if _listeners:
        _listeners.clear()
        _restore()


in_forked_child(_restore_in_child)
