"""Running in the background, apart from the terminal."""

import os
from collections.abc import Callable

from fourstate.system import disk
from fourstate.system.forking import exit_after, split

LetGo = Callable[[str], None]
"""Leaves the terminal and lets the parent return. From then on, stderr goes to the file."""


def detach(work: Callable[[LetGo], int]) -> int:
    """Call `work` in a child process. Returns 0 once that lets go, or its exit code if it ends first."""
    _, child, pipe = split()
    if child:
        if os.read(pipe, 1):
            return 0
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return code if code >= 0 else 128 - code

    def let_go(messages: str) -> None:
        disk.make_folder(disk.parent_of(messages))
        errors = disk.create(messages, os.O_WRONLY | os.O_APPEND)
        nothing = os.open(os.devnull, os.O_RDWR)
        os.setsid()
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)
        os.dup2(errors, 2)
        os.write(pipe, b"!")
        for fd in (nothing, errors, pipe):
            os.close(fd)

    return exit_after(lambda: work(let_go))
