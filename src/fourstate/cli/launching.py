"""Starts the process that carries out a run.

The engine is imported only in that process. Pages that were filled before a fork are copied as they are used.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from fourstate.cli.common import say
from fourstate.cli.root import exit_code_of
from fourstate.system.signals import Signals, supervise

if TYPE_CHECKING:
    from fourstate.api.commands import CommandRun
    from fourstate.api.running import Listener


def launch(make_run: "Callable[[Listener], CommandRun]", *, dry_run: bool, detached: bool = False) -> int:
    if detached and not dry_run:
        from fourstate.cli.detached_display import DetachedDisplay
        from fourstate.cli.runner_process import carry_out
        from fourstate.system.detaching import detach

        return detach(lambda let_go: exit_code_of(lambda: carry_out(make_run, DetachedDisplay(let_go), False)))

    def in_child(signals: Signals) -> int:
        from fourstate.cli.run_display import RunDisplay
        from fourstate.cli.runner_process import carry_out

        return exit_code_of(lambda: carry_out(make_run, RunDisplay(signals), dry_run))

    code = supervise(in_child)
    if code >= 0:
        return code
    say(f"The runner was killed (signal {-code}). Its tasks may still be running: see `fourstate status`.")
    return 128 - code
