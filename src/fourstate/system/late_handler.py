"""Keeps a thread from seeing a program end of Ctrl-C before this process has noted that signal.

Only the main thread runs handlers. A program that catches Ctrl-C and exits with 0 may be quicker, and to the
thread that waits for it, it would then seem to have done its work before the signal came.
"""

from __future__ import annotations

import signal
import subprocess
import threading

from fourstate.system.kernel import native
from fourstate.system.signals import arrivals

_FROM_THE_TERMINAL = (signal.SIGINT, signal.SIGHUP)


def catch_up() -> None:
    """If a signal has come, note it now."""
    if not arrivals.is_awaited or threading.current_thread() is threading.main_thread():
        return
    with arrivals.lock:
        # The two looks are in the order in which a signal passes, or it could slip between them.
        came = [*native.pending(_FROM_THE_TERMINAL), *arrivals.take()]
        for number in _FROM_THE_TERMINAL:
            if number in came:
                arrivals.note(number)


class _ExitCode:
    """Every way of waiting for a program ends in setting `returncode`. With no `__get__`, reading it is as before."""

    def __set__(self, program: object, code: int | None) -> None:
        if code is not None:
            catch_up()
        vars(program)["returncode"] = code


def catch_up_before_each_exit_code() -> None:
    subprocess.Popen.returncode = _ExitCode()
