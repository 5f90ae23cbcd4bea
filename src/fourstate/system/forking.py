"""Going on as two processes, also where a fork is only safe if an exec follows it."""

import os
import signal
import sys
from collections.abc import Callable
from typing import NamedTuple

from fourstate.errors import Interrupted
from fourstate.system.kernel import native

_HANDOVER = "FOURSTATE_HANDOVER"


class Split(NamedTuple):
    parent: int
    child: int  # 0 in the child
    pipe: int  # the child has the end to write, and the parent the end to read


def split() -> Split:
    """Returns in two processes, as `os.fork` does.

    Where that is unsafe, the child is the same command begun afresh, which returns here when it gets this far.
    So nothing that matters may be read or written before the call.
    """
    if handover := os.environ.pop(_HANDOVER, None):
        parent, pipe = map(int, handover.split())
        os.set_inheritable(pipe, False)
        return Split(parent, 0, pipe)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, no exit code could be collected
    parent = os.getpid()
    read_end, write_end = os.pipe()
    if native.FORK_IS_SAFE:
        child = os.fork()
    else:
        os.set_inheritable(write_end, True)
        environment = {**os.environ, _HANDOVER: f"{parent} {write_end}"}
        child = os.posix_spawn(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
    if child:
        os.close(write_end)
        return Split(parent, child, read_end)
    os.close(read_end)
    return Split(parent, 0, write_end)


def exit_after(work: Callable[[], int]) -> int:
    """For the child. It never returns, since the code that called it is its parent's."""
    code = 1
    try:
        code = work()
    except Interrupted as stop:
        code = 128 + stop.number
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(code)


def begin_again_in_utf8() -> None:
    """Replace this process with the same command, in Python's UTF-8 mode."""
    os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
