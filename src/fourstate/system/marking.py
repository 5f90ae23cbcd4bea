"""Puts a task's token in the environment of the programs that its Python code starts, so that they can be found.

The environment is one for the whole process, and tasks run side by side in threads and coroutines. So the token is
added at each start, by wrapping `subprocess.Popen` (which `run` and asyncio use), `os.system` and `os.posix_spawn`.
Outside a run they do exactly what they did. They also keep the programs (started.py), to tell how they ended. Of a
fork, or a child of multiprocessing, they note only that there was one.
"""

from __future__ import annotations

import _posixsubprocess
import os
import posix
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, update_wrapper, wraps
from typing import Any

from fourstate.system import started
from fourstate.system.facts import TOKEN_VARIABLE
from fourstate.system.overhearing import overhearing

_ARGUMENTS_BEFORE_ENV = 10
_NO_SHELL = 127  # the exit code that `system` gives if it cannot start one
CurrentToken = Callable[[], str | None]
_is_in_popen = ContextVar("is_in_popen", default=False)  # it forks or spawns too, and that child is seen


def mark_children(current_token: CurrentToken) -> None:
    """`current_token` is asked in the thread or coroutine that starts a program."""
    _watch_popen(current_token)
    _watch_forks(current_token)
    if "multiprocessing.process" in sys.modules:
        _watch_multiprocessing(current_token)
    for stand_in in _stand_ins(current_token).values():
        _put_in_place(stand_in)


def marked(function: Any, current_token: CurrentToken) -> Any:
    """For a function that was looked up before it was wrapped, as in `batch.map(os.system, commands)`."""
    return _stand_ins(current_token).get(id(function), function)


@cache
def _watch_popen(current_token: CurrentToken) -> None:
    popen_class = started.real_popen()
    start = popen_class.__init__
    send = popen_class.send_signal

    @wraps(start)
    def start_marked(popen: Any, *arguments: Any, **keywords: Any) -> None:
        token = current_token() if len(arguments) <= _ARGUMENTS_BEFORE_ENV else None
        if token:
            keywords["env"] = _with_token(keywords.get("env"), token)
        # The entry is made first, since a time limit may cut the start short.
        if not (programs := started.programs_of(token)):
            start(popen, *arguments, **keywords)
            return
        earlier = _is_in_popen.set(True)
        try:
            programs.start(popen, lambda: start(popen, *arguments, **keywords))
        finally:
            _is_in_popen.reset(earlier)

    @wraps(send)
    def send_noted(popen: Any, sig: int) -> None:
        if programs := started.by_token.get(current_token() or started.UNCLAIMED):
            programs.note_sent(popen)
        send(popen, sig)

    popen_class.__init__ = start_marked
    popen_class.send_signal = send_noted
    overhearing.on_signal = started.note_signal


def _with_token(environment: Any, token: str) -> dict[Any, Any]:
    return {**(_inherited() if environment is None else environment), TOKEN_VARIABLE: token}


def _inherited() -> dict[str, str]:
    """What a child gets by default. `os.environ` lacks what `os.putenv` or compiled code has set."""
    array = _c_environment()  # itself null after `clearenv`
    # One call in C reads it up to its null, so that no other thread can change it meanwhile.
    entries = list(iter(iter(array).__next__, None)) if array else []
    pairs = (os.fsdecode(entry).partition("=") for entry in reversed(entries))  # of two with one name, the first counts
    return {name: value for name, _, value in pairs if name}


@cache
def _c_environment() -> Any:
    import ctypes  # slow to import, and most functions start no program

    return ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")


def _note_unseen_child(current_token: CurrentToken) -> None:
    if not _is_in_popen.get() and (programs := started.programs_of(current_token())):
        programs.note_unseen_child()


@cache
def _watch_forks(current_token: CurrentToken) -> None:
    fork_exec = _posixsubprocess.fork_exec

    def fork_exec_noted(*arguments: Any) -> int:
        """multiprocessing starts its first fresh interpreter by this, so a late import of it is not missed."""
        _note_unseen_child(current_token)
        mark_children(current_token)
        return fork_exec(*arguments)

    _posixsubprocess.fork_exec = fork_exec_noted
    os.register_at_fork(after_in_parent=lambda: _note_unseen_child(current_token))


@cache
def _watch_multiprocessing(current_token: CurrentToken) -> None:
    """With a fork server, this process only asks for the child."""
    from multiprocessing.process import BaseProcess

    start = BaseProcess.start

    @wraps(start)
    def start_noted(self: BaseProcess) -> None:
        _note_unseen_child(current_token)
        start(self)

    BaseProcess.start = start_noted  # type: ignore[method-assign]


class _StandIn:
    """For a function of `os`. Like that, and unlike a `def`, it does not become a method in a class."""

    __wrapped__: Any

    def __init__(self, original: Any, wrapper: Callable[..., int], current_token: CurrentToken) -> None:
        update_wrapper(self, original)
        self.__module__ = "os"
        self._wrapper = wrapper
        self._current_token = current_token

    def __call__(self, *arguments: Any, **keywords: Any) -> int:
        return self._wrapper(self._current_token, self.__wrapped__, *arguments, **keywords)

    def __reduce__(self) -> str:
        """It is pickled by its name in `os`."""
        return str(self.__wrapped__.__name__)


@cache
def _stand_ins(current_token: CurrentToken) -> dict[int, _StandIn]:
    """By the id of the function that each stands for."""
    wrappers: dict[Any, Any] = {posix.system: _system, posix.posix_spawn: _spawn, posix.posix_spawnp: _spawn}
    return {id(original): _StandIn(original, wrapper, current_token) for original, wrapper in wrappers.items()}


def _put_in_place(stand_in: _StandIn) -> None:
    name = stand_in.__wrapped__.__name__
    if getattr(os, name) is not stand_in.__wrapped__:
        return  # it is done, or a user's mock is there, which must stay what is called
    setattr(os, name, stand_in)
    # The search is slow, and mostly needless. A function that nobody has stored has two holders, as this one now has.
    if sys.getrefcount(stand_in.__wrapped__) > sys.getrefcount(posix.ctermid):
        from fourstate.system.rebinding import rebind

        rebind(stand_in.__wrapped__, stand_in, spared=[vars(posix), stand_in, vars(stand_in)])


def _system(current_token: CurrentToken, system: Callable[[Any], int], command: Any) -> int:
    if not started.programs_of(current_token()):
        return system(command)
    # The C library's would keep both Ctrl-C and a time limit from this process until the program had ended.
    try:
        program = started.real_popen()(os.fspath(command), shell=True, close_fds=False, restore_signals=False)
    except OSError:
        return _NO_SHELL << 8
    code: int = program.wait()
    return -code if code < 0 else code << 8  # as `wait` gives it in C


def _spawn(current_token: CurrentToken, spawn: Any, path: Any, argv: Any, env: Any, /, **keywords: Any) -> int:
    if token := current_token():
        env = _with_token(env, token)
        started.programs_of(token)  # so that it is ended with a call that is cut off
    leaves_the_job = keywords.get("setsid") or keywords.get("setpgroup") == 0
    if not leaves_the_job:
        _note_unseen_child(current_token)
    return int(spawn(path, argv, env, **keywords))
