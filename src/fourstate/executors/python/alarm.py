"""Ends a call from a signal handler, which Python allows only in a process's main thread."""

from __future__ import annotations

import signal
import threading
import time
from types import FrameType
from typing import Any

from fourstate.core.states import Cause
from fourstate.executors.python.attempt import running
from fourstate.executors.python.calls import Cut, cut_by_timeout
from fourstate.system import signals
from fourstate.system.shield import is_shielded, shielded

_SOON = 0.01
_LONGEST = 1e8  # three years, the most that every system's timer takes


class TimeLimit:
    """Raises `Cut` in its body once that has taken too long. The program's own alarm is kept.

    If the body makes something else of that, as a bare `except:` or a failing `finally:` does, it is raised again.
    """

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds and min(seconds, _LONGEST)
        self._cut: Cut | None = None
        self._displaced: Any = None

    @shielded
    def __enter__(self) -> None:
        if self._seconds is None or threading.current_thread() is not threading.main_thread():
            return
        own, self._every = signals.timer()
        if not 0 < own <= self._seconds:
            self._own_due = own and time.monotonic() + own
            self._displaced = signals.set_handler(signal.SIGALRM, self._ring)
            signals.set_timer(self._seconds)

    @shielded
    def __exit__(self, _: object, error: BaseException | None, __: object = None) -> None:
        if self._displaced is not None:
            self._seconds = None
            signals.set_timer(0)
            signals.set_handler(signal.SIGALRM, self._displaced)
            if self._own_due:
                signals.set_timer(max(self._own_due - time.monotonic(), _SOON), self._every)
        if self._cut and (error is None or isinstance(error, Exception)):
            raise Cut(self._cut.cause, str(self._cut)) from error or self._cut

    def _ring(self, _: int, frame: FrameType | None) -> None:
        if self._seconds is None:
            return
        if not is_shielded(frame):
            if attempt := running.get():
                attempt.note_break(Cause.TIMEOUT)
            self._cut = cut_by_timeout(self._seconds)
            raise self._cut
        signals.set_timer(_SOON)
