"""Puts a task's token in the environment of the programs that its Python code starts, so that they can be found.

The environment is one for the whole process, and tasks run side by side in threads and coroutines. So the token is
added at each start, by wrapping `subprocess.Popen` (which `run` and asyncio use), `os.system` and `os.posix_spawn`.
Outside a task they do exactly what they did. The wrappers also keep the programs, to tell how they ended. Of a fork, or
a child of multiprocessing, they note only that there was one.
"""

from __future__ import annotations

import _posixsubprocess
import os
import posix
import subprocess  # noqa: F401 (for `_popen_class`)
import sys
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, wraps
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fourstate.system.facts import TOKEN_VARIABLE
from fourstate.system.overhearing import overhearing
from fourstate.system.processes import Process

if TYPE_CHECKING:
    from fourstate.system.popens import Popens

_ARGUMENTS_BEFORE_ENV = 10
CurrentToken = Callable[[], str | None]
_is_in_popen = ContextVar("is_in_popen", default=False)  # it forks or spawns too, and that child is seen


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


def _programs_of(token: str | None) -> Popens | None:
    return started[token or UNCLAIMED] if token or _keeps_unclaimed else None


def mark_children(current_token: CurrentToken) -> None:
    """`current_token` is asked in the thread or coroutine that starts a program."""
    _watch_popen(current_token)
    _watch_forks(current_token)
    if "multiprocessing.process" in sys.modules:
        _watch_multiprocessing(current_token)
    _replace_everywhere(_wrappers(current_token))


def marked(function: Any, current_token: CurrentToken) -> Any:
    """For a function that was looked up before it was wrapped, as in `batch.map(os.system, commands)`."""
    return _wrappers(current_token).get(id(function), function)


@cache
def _watch_popen(current_token: CurrentToken) -> None:
    popen_class = _popen_class()
    start = popen_class.__init__
    send = popen_class.send_signal

    @wraps(start)
    def start_marked(popen: Any, *arguments: Any, **keywords: Any) -> None:
        token = current_token() if len(arguments) <= _ARGUMENTS_BEFORE_ENV else None
        if token:
            keywords["env"] = _with_token(keywords.get("env"), token)
        # The entry is made first, since a time limit may cut the start short.
        if not (programs := _programs_of(token)):
            start(popen, *arguments, **keywords)
            return
        earlier = _is_in_popen.set(True)
        try:
            programs.start(popen, lambda: start(popen, *arguments, **keywords))
        finally:
            _is_in_popen.reset(earlier)

    @wraps(send)
    def send_noted(popen: Any, sig: int) -> None:
        if programs := started.get(current_token() or UNCLAIMED):
            programs.note_sent(popen)
        send(popen, sig)

    popen_class.__init__ = start_marked
    popen_class.send_signal = send_noted
    overhearing.on_signal = _note_signal


def _with_token(environment: Any, token: str) -> dict[Any, Any]:
    return {**(os.environ if environment is None else environment), TOKEN_VARIABLE: token}


def _note_unseen_child(current_token: CurrentToken) -> None:
    if not _is_in_popen.get() and (programs := _programs_of(current_token())):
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


@cache
def _wrappers(current_token: CurrentToken) -> dict[int, Any]:
    """By the id of the function of `os` that each stands for."""
    wrappers = [_marked_system(current_token)]
    wrappers += (_marked_spawn(spawn, current_token) for spawn in (posix.posix_spawn, posix.posix_spawnp))
    for wrapper in wrappers:
        wrapper.__module__ = "os"  # where pickle will find it
    return {id(wrapper.__wrapped__): wrapper for wrapper in wrappers}


def _replace_everywhere(wrappers: dict[int, Any]) -> None:
    """In `os`, and under any name by which a module has imported one. A user's mock stays what is called."""
    if not any(getattr(os, one.__name__) is one.__wrapped__ for one in wrappers.values()):
        return  # it is done, and a later import gets the wrapper
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        is_spared = package == "fourstate" or package in sys.stdlib_module_names
        if (name == "os" or not is_spared) and issubclass(type(module), ModuleType):
            names = object.__getattribute__(module, "__dict__")  # `vars` would load a lazy module
            names.update({key: wrappers[id(value)] for key, value in names.copy().items() if id(value) in wrappers})


def _marked_system(current_token: CurrentToken) -> Any:
    @wraps(posix.system)
    def system_marked(command: Any) -> int:
        if not current_token():
            return posix.system(command)
        # The C library's would keep both Ctrl-C and a time limit from this process until the program had ended.
        code: int = _popen_class()(os.fspath(command), shell=True, close_fds=False).wait()
        return -code if code < 0 else code << 8  # as `wait` gives it in C

    return system_marked


def _marked_spawn(spawn: Callable[..., int], current_token: CurrentToken) -> Any:
    @wraps(spawn)
    def spawn_marked(path: Any, argv: Any, env: Any, /, **keywords: Any) -> int:
        if token := current_token():
            env = _with_token(env, token)
            _programs_of(token)  # so that it is ended with a call that is cut off
        leaves_the_job = keywords.get("setsid") or keywords.get("setpgroup") == 0
        if not leaves_the_job:
            _note_unseen_child(current_token)
        return spawn(path, argv, env, **keywords)

    return spawn_marked
