"""Puts a task's token in the environment of the programs that its Python code starts, so that they can be found.

The environment is one for the whole process, and tasks run side by side in threads and coroutines. So the token is
added at each start, by wrapping `subprocess.Popen` (which `run` and asyncio use) and `os.system`. Outside a task
they do exactly what they did. The wrapper also keeps the programs, to tell how they ended.
"""

from __future__ import annotations

import os
import posix
import subprocess  # noqa: F401 (for `_popen_class`)
from collections import defaultdict
from collections.abc import Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, Any

from fourstate.system.facts import TOKEN_VARIABLE
from fourstate.system.overhearing import overhearing
from fourstate.system.processes import Process

if TYPE_CHECKING:
    from fourstate.system.popens import Popens

_ARGUMENTS_BEFORE_ENV = 10


@cache
def _popen_class() -> Any:
    """The real one, also while a user's test has put a mock in its place."""
    return next(one for one in object.__subclasses__() if (one.__name__, one.__module__) == ("Popen", "subprocess"))


def _no_programs() -> Popens:
    from fourstate.system import late_handler
    from fourstate.system.popens import Popens

    late_handler.catch_up_before_each_exit_code(_popen_class())
    return Popens()


started: defaultdict[str, Popens] = defaultdict(_no_programs)
"""By token. Whoever ends an attempt takes its entry out."""
UNCLAIMED = ""
"""The token of those that no task is known to have started, as from a thread of a function's own."""
_keeps_unclaimed = False


def keep_unclaimed(helpers: list[Process]) -> None:
    """Those that start from now on, and the `helpers` that are there already."""
    global _keeps_unclaimed
    _keeps_unclaimed = True
    for helper in filter(Process.alive, helpers):
        started[UNCLAIMED].add_helper(helper)


def forget_unclaimed() -> None:
    global _keeps_unclaimed
    _keeps_unclaimed = False
    started.pop(UNCLAIMED, None)


def _note_signal(number: int, is_handled_by_the_script: bool) -> None:
    """Ctrl-C or a closed terminal has reached this process, and so probably its programs."""
    for token, programs in list(started.items()):
        # After the script's own handler the run goes on, and an unclaimed program would put every later task in doubt.
        if token != UNCLAIMED or not is_handled_by_the_script:
            programs.note_signal(number)


def mark_children(current_token: Callable[[], str | None]) -> None:
    """`current_token` is asked in the thread or coroutine that starts a program."""
    _watch_starts(current_token)
    if os.system is posix.system:  # not a user's mock, which must stay what is called
        os.system = _marked_system(current_token)


@cache
def _watch_starts(current_token: Callable[[], str | None]) -> None:
    popen_class = _popen_class()
    start = popen_class.__init__
    send = popen_class.send_signal

    @wraps(start)
    def start_marked(popen: Any, *arguments: Any, **keywords: Any) -> None:
        token = current_token() if len(arguments) <= _ARGUMENTS_BEFORE_ENV else None
        if token:
            given = keywords.get("env")
            keywords["env"] = {**(os.environ if given is None else given), TOKEN_VARIABLE: token}
        if token or _keeps_unclaimed:
            # The entry is made first, since a time limit may cut the start short.
            started[token or UNCLAIMED].start(popen, lambda: start(popen, *arguments, **keywords))
        else:
            start(popen, *arguments, **keywords)

    @wraps(send)
    def send_noted(popen: Any, sig: int) -> None:
        if programs := started.get(current_token() or UNCLAIMED):
            programs.note_sent(popen)
        send(popen, sig)

    def note_fork() -> None:
        if token := current_token():
            started[token].note_fork()

    popen_class.__init__ = start_marked
    popen_class.send_signal = send_noted
    os.register_at_fork(after_in_parent=note_fork)
    overhearing.on_signal = _note_signal


def _marked_system(current_token: Callable[[], str | None]) -> Any:
    @wraps(posix.system)
    def system_marked(command: Any) -> int:
        if not current_token():
            return posix.system(command)
        # The C library's would keep both Ctrl-C and a time limit from this process until the program had ended.
        code: int = _popen_class()(os.fspath(command), shell=True, close_fds=False).wait()
        return -code if code < 0 else code << 8  # as `wait` gives it in C

    return system_marked
