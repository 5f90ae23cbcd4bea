"""The programs that Python code has started during a run, by the token of the attempt that started them."""

from __future__ import annotations

import subprocess  # noqa: F401 (for `real_popen`)
import sys
from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING, Any

from fourstate.system.processes import Process

if TYPE_CHECKING:
    from fourstate.system.popens import Popens


@cache
def real_popen() -> Any:
    """The real one, also while a user's test has put a mock in its place."""
    return next(one for one in object.__subclasses__() if (one.__name__, one.__module__) == ("Popen", "subprocess"))


def _no_programs() -> Popens:
    from fourstate.system import late_handler
    from fourstate.system.popens import Popens

    late_handler.catch_up_before_each_exit_code(real_popen())
    return Popens()


by_token: defaultdict[str, Popens] = defaultdict(_no_programs)
"""Whoever ends an attempt calls `release`."""
UNCLAIMED = ""
"""The token of those that no task is known to have started, as from a thread of a function's own."""
_keeps_unclaimed = False


def keep_unclaimed(helpers: list[Process]) -> None:
    """Those that start from now on, and the `helpers` that are there already."""
    global _keeps_unclaimed
    _keeps_unclaimed = True
    for helper in filter(Process.alive, helpers):
        by_token[UNCLAIMED].add_helper(helper)


def forget_unclaimed() -> None:
    global _keeps_unclaimed
    _keeps_unclaimed = False
    by_token.pop(UNCLAIMED, None)


def release(token: str) -> None:
    """Take out an attempt's entry. A later task may use what it leaves running, as a helper made at first need."""
    programs = by_token.pop(token, None)
    if programs and _keeps_unclaimed:
        for program in programs.running():
            by_token[UNCLAIMED].add(program)


def note_signal(number: int, is_handled_by_the_script: bool) -> None:
    """Ctrl-C or a closed terminal has reached this process, and so probably its programs."""
    # Any call may be using a pool's worker, which can outlive the signal while the program that it ran does not.
    if _keeps_unclaimed and getattr(sys.modules.get("multiprocessing.process"), "_children", None):
        by_token[UNCLAIMED].note_unseen_child()
    for token, programs in list(by_token.items()):
        # After the script's own handler the run goes on, and an unclaimed program would put every later task in doubt.
        if token != UNCLAIMED or not is_handled_by_the_script:
            programs.note_signal(number)


def programs_of(token: str | None) -> Popens | None:
    """Where to keep a program that starts now. None outside a run."""
    return by_token[token or UNCLAIMED] if token or _keeps_unclaimed else None
