"""The programs that some Python code has started, and whether a signal to the terminal's whole job has ended one."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import Any

from fourstate.system.kernel import native

_BY_THE_TERMINAL = (-signal.SIGINT, -signal.SIGHUP, 128 + signal.SIGINT, 128 + signal.SIGHUP)
_KILLED = (-signal.SIGKILL, -signal.SIGTERM)
_LEAST_ROOM = 8
_TO_DIE = 0.1  # seconds from a program's closing its output to its having an exit code


class Popens:
    def __init__(self) -> None:
        self._kept: list[subprocess.Popen[Any]] = []
        self._room = _LEAST_ROOM
        self._apart: set[int] = set()  # the pids of those that the terminal does not reach
        self._alive_at_signal: list[subprocess.Popen[Any]] | None = None  # once there has been one

    def add(self, program: "subprocess.Popen[Any]") -> None:
        if len(self._kept) >= self._room:
            self._let_go_of_the_ended()
        self._kept.append(program)
        with suppress(OSError):
            if os.getpgid(program.pid) != os.getpgrp():
                self._apart.add(program.pid)

    def _let_go_of_the_ended(self) -> None:
        """To keep one keeps its pipes open. Polling it would take its exit code from asyncio."""
        self._kept = [one for one in self._kept if one.returncode is None and native.born(one.pid) is not None]
        self._apart.intersection_update(one.pid for one in self._kept)
        self._room = _LEAST_ROOM + 2 * len(self._kept)

    def note_signal(self) -> None:
        if self._alive_at_signal is None:
            self._alive_at_signal = [one for one in self._in_reach() if one.returncode is None]

    def _in_reach(self) -> "list[subprocess.Popen[Any]]":
        return [one for one in self._kept if one.pid not in self._apart]

    def has_killed_one(self) -> bool:
        """As `subprocess.run` does at its timeout. What that program had started lives on."""
        return any(one.returncode in _KILLED for one in self._kept)

    def look_cut_off(self) -> bool:
        """By an exit code alone. The code that started the program may have sent that signal itself."""
        return any(one.returncode in _BY_THE_TERMINAL for one in self._in_reach())

    def were_cut_off(self) -> bool:
        if self._alive_at_signal is None:
            return False
        return self.look_cut_off() or any(map(_has_ended_badly, self._alive_at_signal))


def _has_ended_badly(program: "subprocess.Popen[Any]") -> bool:
    """Its output may have been read to the end without anybody's waiting for it."""
    with suppress(subprocess.TimeoutExpired):
        return program.wait(_TO_DIE) != 0
    return False
