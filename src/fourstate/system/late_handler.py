"""Keeps a thread from seeing a program end of Ctrl-C before this process has noted that signal.

Only the main thread runs handlers. A program that catches Ctrl-C and exits with 0 may be quicker, and to the
thread that waits for it, it would then seem to have done its work before the signal came.
"""

from __future__ import annotations

import signal
import threading
from typing import Any

from fourstate.system.kernel import native
from fourstate.system.overhearing import FROM_THE_TERMINAL, overhearing


def catch_up() -> None:
    """If a signal has come, note it now."""
    if not overhearing.entries or _is_in_main_thread():
        return
    with overhearing.lock:
        # The two looks are in the order in which a signal passes, or it could slip between them.
        came = [*native.pending(FROM_THE_TERMINAL), *overhearing.take_arrivals()]
        for number in FROM_THE_TERMINAL:
            if number in came:
                overhearing.note(number)


def would_be_missed() -> bool:
    """Whether a Ctrl-C could reach this thread's programs and leave no sign here, as when the run is in a thread."""
    is_raised_here = _is_in_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    return not (overhearing.entries or is_raised_here)


def _is_in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _ExitCode:
    """Every way of waiting for a program ends in setting `returncode`. With no `__get__`, reading it is as before."""

    def __set__(self, program: object, code: int | None) -> None:
        if code is not None:
            catch_up()
        vars(program)["returncode"] = code


def catch_up_before_each_exit_code(popen_class: Any) -> None:
    popen_class.returncode = _ExitCode()
