"""Going on as two processes, also where a fork is only safe if an exec follows it."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable

from fourstate.errors import Interrupted

# On macOS, once one of Apple's frameworks is loaded, a forked child that uses it may be aborted.
FORK_IS_SAFE = sys.platform == "linux"
_HANDOVER = "FOURSTATE_HANDOVER"


def split() -> tuple[int, int]:
    """Returns in two processes, as `os.fork` does: the parent's pid, and the child's or 0 in the child.

    Where a fork is unsafe, the child is the same command begun afresh, which returns here when it gets this far.
    So nothing that matters may be read or written before the call.
    """
    if handover := os.environ.pop(_HANDOVER, None):
        return int(handover), 0
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, no exit code could be collected
    parent = os.getpid()
    if FORK_IS_SAFE:
        return parent, os.fork()
    environment = {**os.environ, _HANDOVER: str(parent)}
    return parent, os.posix_spawn(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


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
