"""Puts a task's token in the environment of the programs that its Python code starts, so that they can be found.

The environment is one for the whole process, and tasks run side by side in threads and coroutines. So the token is
added at each start, by wrapping `subprocess.Popen` (which `run` and asyncio use) and `os.system`. Outside a task
they do exactly what they did. The wrappers also keep each attempt's programs, to tell how those ended.
"""

import os
import signal
import subprocess
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

from fourstate.system.facts import TOKEN_VARIABLE

_ARGUMENTS_BEFORE_ENV = 10
_BY_THE_TERMINAL = (-signal.SIGINT, -signal.SIGHUP, 128 + signal.SIGINT, 128 + signal.SIGHUP)


class Programs:
    """Those that one attempt has started."""

    def __init__(self) -> None:
        self._kept: list[subprocess.Popen[Any]] = []  # all but those that are known to have ended by themselves
        self._alive_at_signal: list[subprocess.Popen[Any]] | None = None  # once there has been one
        self.system_was_cut_off = False

    def add(self, program: "subprocess.Popen[Any]") -> None:
        self._kept = [one for one in self._kept if one.returncode in (None, *_BY_THE_TERMINAL)] + [program]

    def note_signal(self) -> None:
        if self._alive_at_signal is None:
            self._alive_at_signal = [one for one in self._kept if one.returncode is None]

    @property
    def look_cut_off(self) -> bool:
        """By an exit code alone. The attempt may have sent that signal itself."""
        return any(one.returncode in _BY_THE_TERMINAL for one in self._kept)

    @property
    def were_cut_off(self) -> bool:
        if self._alive_at_signal is None:
            return self.system_was_cut_off
        return self.system_was_cut_off or self.look_cut_off or any(one.returncode for one in self._alive_at_signal)


started: defaultdict[str, Programs] = defaultdict(Programs)
"""By token. Whoever ends an attempt takes its entry out."""


def note_signal() -> None:
    """Ctrl-C or a closed terminal has reached this process, and so probably its programs."""
    for programs in list(started.values()):
        programs.note_signal()


def mark_children(current_token: Callable[[], str | None]) -> None:
    """Call it once. `current_token` is asked in the thread or coroutine that starts a program."""
    start = subprocess.Popen.__init__
    system = os.system

    @wraps(start)
    def start_marked(popen: Any, *arguments: Any, **keywords: Any) -> None:
        token = current_token() if len(arguments) <= _ARGUMENTS_BEFORE_ENV else None
        if token is None:
            start(popen, *arguments, **keywords)
            return
        given = keywords.get("env")
        keywords["env"] = {**(os.environ if given is None else given), TOKEN_VARIABLE: token}
        programs = started[token]  # first, since a time limit may cut the start short
        start(popen, *arguments, **keywords)
        programs.add(popen)

    @wraps(system)
    def system_marked(command: Any) -> int:
        token = current_token()
        if token is None:
            return system(command)
        programs = started[token]
        status = system(f"export {TOKEN_VARIABLE}={token}; {os.fsdecode(command)}")
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGINT:
            programs.system_was_cut_off = True
            signal.raise_signal(signal.SIGINT)  # the C library has kept it from this process
        return status

    subprocess.Popen.__init__ = start_marked  # type: ignore[method-assign, assignment]
    os.system = system_marked
