"""The programs that some Python code has started, and whether a signal to the terminal's whole job has ended one."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from fourstate.system import late_handler
from fourstate.system.kernel import native
from fourstate.system.processes import Process

_BY_THE_TERMINAL = (-signal.SIGINT, -signal.SIGHUP, 128 + signal.SIGINT, 128 + signal.SIGHUP)
_KILLED = (-signal.SIGKILL, -signal.SIGTERM)
_LEAST_ROOM = 8
_TO_DIE = 0.1  # seconds from a program's closing its output to its having an exit code
_BETWEEN_LOOKS = 0.0005
_FOR_THE_HANDLER = 0.25  # only the main thread handles a signal, and another may see a program die of it first


class Helper:
    """A program from before the run, which tasks may share. Its Popen is not to be had, so this stands for it."""

    stdout = None

    def __init__(self, process: Process) -> None:
        self.pid = process.pid
        self._process = process

    @property
    def returncode(self) -> int | None:
        """Its owner may have taken the true one. A helper is meant to last, so any end may be the signal's doing."""
        return None if self._process.alive() else -signal.SIGINT


_Program: TypeAlias = "subprocess.Popen[Any] | Helper"


class Popens:
    def __init__(self) -> None:
        self._kept: list[_Program] = []
        self._room = _LEAST_ROOM
        # These three hold pids.
        self._apart: set[int] = set()  # the terminal does not reach them
        self._outlasting: set[int] = set()  # waited for once, in vain
        self._explained: set[int] = set()  # sent a signal that this process did not get
        self._signals: list[int] = []  # that came
        self._has_unseen_child = False
        self._alive_at_signal: list[_Program] = []
        self._catching: list[_Program] = []  # those that may leave off at that signal, and still exit with 0

    def add(self, program: _Program) -> None:
        if len(self._kept) >= self._room:
            self._let_go_of_the_ended()
        self._note_if_apart(program)
        self._kept.append(program)

    def _note_if_apart(self, program: _Program) -> None:
        with suppress(OSError):
            if os.getpgid(program.pid) != os.getpgrp():
                self._apart.add(program.pid)

    def start(self, program: subprocess.Popen[Any], launch: Callable[[], None]) -> None:
        """The program runs before `launch` returns, so a signal that came meanwhile may have reached it."""
        earlier = len(self._signals)
        launch()
        self.add(program)
        for number in self._signals[earlier:]:
            self._note_reached(program, number)

    def note_unseen_child(self) -> None:
        """One with no Popen, as of a fork or of multiprocessing. How it ends cannot be seen from here."""
        self._has_unseen_child = True

    def note_sent(self, program: _Program) -> None:
        self._explained.add(program.pid)

    def add_helper(self, process: Process) -> None:
        self.add(Helper(process))

    def _let_go_of_the_ended(self) -> None:
        """To keep one keeps its pipes open. Polling it would take its exit code from asyncio."""
        self._kept = [one for one in self._kept if one.returncode is None and native.born(one.pid) is not None]
        self._apart.intersection_update(one.pid for one in self._kept)
        self._room = _LEAST_ROOM + 2 * len(self._kept)

    def note_signal(self, number: int) -> None:
        self._signals.append(number)
        # One that has ended, and that nobody has asked about yet, may have been quicker than this handler.
        for program in self._in_reach():
            if program.returncode is None:
                self._note_reached(program, number)

    def _note_reached(self, program: _Program, number: int) -> None:
        self._note_if_apart(program)  # `timeout` and `setsid` leave the job by themselves
        if program.pid in self._apart:
            return
        if native.catches(program.pid, number):
            self._catching.append(program)
        code = _exit_code(program)
        # One that has just died of it counts too, since `os.waitpid` may yet take its exit code away.
        if code is None or (code in _BY_THE_TERMINAL and program.pid not in self._explained):
            self._alive_at_signal.append(program)

    def _in_reach(self) -> list[_Program]:
        return [one for one in self._kept if one.pid not in self._apart]

    def running(self) -> list[_Program]:
        """Those that the terminal can reach."""
        return [one for one in self._in_reach() if _exit_code(one) is None and native.born(one.pid) is not None]

    def has_killed_one(self) -> bool:
        """As `subprocess.run` does at its timeout. What that program had started lives on."""
        return any(one.returncode in _KILLED for one in self._kept)

    def let_finish_dying(self) -> None:
        """A program's output can be read to its end a moment before it has an exit code."""
        for program in self._in_reach():
            if program.stdout and program.pid not in self._outlasting and _exit_code(program, _TO_DIE) is None:
                self._outlasting.add(program.pid)

    def were_cut_off(self) -> bool:
        """An exit code alone does not tell, since the code that started a program may have sent it that signal."""
        late_handler.catch_up()
        signalled = {one.pid for one in self._in_reach() if _exit_code(one) in _BY_THE_TERMINAL} - self._explained
        if signalled and not self._signals:
            if late_handler.would_be_missed():
                return True
            time.sleep(_FOR_THE_HANDLER)
        if not self._signals:
            self._explained |= signalled
            return False
        if signalled or self._has_unseen_child or any(map(_has_ended, self._catching)):
            return True
        return any(_has_ended(one) and _exit_code(one, _TO_DIE) != 0 for one in self._alive_at_signal)


def _has_ended(program: _Program) -> bool:
    """One that `os.waitpid` has reaped leaves no exit code."""
    return _exit_code(program, _TO_DIE) is not None or native.born(program.pid) is None


def _exit_code(program: _Program, patience: float = 0.0) -> int | None:
    """As Popen gives it. The program is left for its owner to reap, or asyncio would lose its code."""
    deadline = time.monotonic() + patience
    while program.returncode is None:
        with suppress(ChildProcessError, AttributeError):  # it has just been reaped; macOS has `waitid` from 3.13
            if ended := os.waitid(os.P_PID, program.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                return ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status
        if time.monotonic() >= deadline:
            return None
        time.sleep(_BETWEEN_LOOKS)
    return int(program.returncode)
