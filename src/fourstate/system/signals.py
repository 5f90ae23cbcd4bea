"""Signals, and the parent that passes them on.

The runner is a child of the process that the user started. If that parent is killed, even with -9,
the runner is still there to record how the tasks in flight end. A shell's `kill -9 %1` goes to the
job's whole process group, so the runner leaves that group before it starts a task.
"""

from __future__ import annotations

import os
import signal
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType

from fourstate.errors import Interrupted

# A terminal's Ctrl-C reaches both processes. The parent's copy comes as another signal, so it is not counted twice.
# One that our caller ignores is passed over: with a handler here, the tasks would not inherit that.
_FORWARDED_INT = next(
    (spare for spare in (signal.SIGUSR1, signal.SIGUSR2) if signal.getsignal(spare) != signal.SIG_IGN), signal.SIGVTALRM
)
_HANDLED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP)
_DETACHED = signal.SIGURG  # has the parent look whether its child has left. By default it does nothing
_job = 0  # the process group that this process has left, if it has

# For those who borrow a signal in a process that is not fourstate's own.
set_handler = signal.signal
handler_of = signal.getsignal
timer = partial(signal.getitimer, signal.ITIMER_REAL)
set_timer = partial(signal.setitimer, signal.ITIMER_REAL)


def _not_ignored() -> list[signal.Signals]:
    return [number for number in _HANDLED if signal.getsignal(number) != signal.SIG_IGN]


def _raise(number: int, _: FrameType | None) -> None:
    for other in (*_HANDLED, _FORWARDED_INT):
        signal.signal(other, lambda *_: None)  # with SIG_IGN, Python would complain of one that is already pending
    raise Interrupted(signal.SIGINT if number == _FORWARDED_INT else number)


class Signals:
    """Until `listen`, a signal raises `Interrupted`."""

    def __init__(self, parent: int | None = None) -> None:
        self._parent = parent
        self._ours = _not_ignored()
        self._counts = dict.fromkeys((*_HANDLED, _FORWARDED_INT), 0)
        self._on_stop: Callable[[int, bool], None] = lambda *_: None
        self.let_interrupt()

    def let_interrupt(self) -> None:
        for number in (*self._ours, _FORWARDED_INT):
            signal.signal(number, signal.SIG_DFL if number == signal.SIGTSTP else _raise)

    def listen(self, on_stop: Callable[[int, bool], None]) -> None:
        """`on_stop` gets each signal that asks for a stop, and whether the tasks are to be ended at once."""
        self._on_stop = on_stop
        for number in (*self._ours, _FORWARDED_INT):
            signal.signal(number, self._note)

    def _note(self, number: int, _: FrameType | None) -> None:
        counts = self._counts
        counts[signal.Signals(number)] += 1
        if number != signal.SIGTSTP:
            is_urgent = number == signal.SIGTERM or max(counts[signal.SIGINT], counts[_FORWARDED_INT]) > 1
            self._on_stop(signal.SIGINT if number == _FORWARDED_INT else number, is_urgent)

    def leave_the_job(self) -> None:
        """From now on, what the shell or the terminal sends to the job reaches us only through our parent."""
        global _job
        if self._parent is not None:
            _job = os.getpgrp()
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # we print for the job, also under `stty tostop`
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # a helper that reads the terminal must not suspend us
            # Not a new session: if our parent dies while we are suspended, the kernel wakes only a group in its own.
            os.setpgid(0, 0)

    def leave_the_session(self) -> None:
        """Go on alone, with no terminal. The parent then exits with 0."""
        os.setsid()
        if self._parent is not None and not self.parent_is_gone():
            with suppress(ProcessLookupError):
                os.kill(self._parent, _DETACHED)
        self._parent = None

    @property
    def wants_suspension(self) -> bool:
        return bool(self._counts[signal.SIGTSTP])

    def suspend(self) -> None:
        os.kill(os.getpid(), signal.SIGSTOP)
        self._counts[signal.SIGTSTP] = 0

    def parent_is_gone(self) -> bool:
        return self._parent is not None and os.getppid() != self._parent


def supervise(run: Callable[[Signals], int]) -> int:
    """Call `run` in a child process and return its exit code, or minus the signal that killed it."""
    from fourstate.system.forking import exit_after, split

    ours = _not_ignored()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, (*ours, _FORWARDED_INT, _DETACHED))
    parent, child = split()
    if child:
        return _wait_for(child, ours, before)

    def in_child() -> int:
        signals = Signals(parent)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())  # tasks inherit the mask, and we need SIGCHLD
        return run(signals)

    return exit_after(in_child)


def _wait_for(pid: int, ours: list[signal.Signals], mask: set[int | signal.Signals]) -> int:
    suspending = False

    def forward(number: int, _: FrameType | None) -> None:
        nonlocal suspending
        if number == signal.SIGTSTP:
            suspending = True
        with suppress(ProcessLookupError):  # it has just ended
            os.kill(pid, _FORWARDED_INT if number == signal.SIGINT else number)

    def exit_if_detached(*_: object) -> None:
        with suppress(OSError):
            if os.getsid(pid) == pid:
                os._exit(0)

    for number in ours:
        signal.signal(number, forward)
    signal.signal(_DETACHED, exit_if_detached)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask - {_DETACHED})
    while True:
        _, status = os.waitpid(pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            signal.pthread_sigmask(signal.SIG_BLOCK, ours)  # the pid is no longer ours to signal
            return os.waitstatus_to_exitcode(status)
        if suspending:  # only now, so that the runner cannot miss its SIGCONT
            os.kill(os.getpid(), signal.SIGSTOP)
            suspending = False
            os.kill(pid, signal.SIGCONT)


def is_in_foreground(terminal: int) -> bool:
    return os.tcgetpgrp(terminal) in (0, _job or os.getpgrp())


def stop_printing_to_terminal() -> None:
    """Whichever of stdout and stderr is a terminal goes nowhere from now on."""
    with open(os.devnull, "wb") as nowhere:
        for fd in (1, 2):
            with suppress(OSError):
                if stat.S_ISCHR(os.fstat(fd).st_mode):
                    os.dup2(nowhere.fileno(), fd)
