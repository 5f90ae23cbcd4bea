"""`resume` and `retry`: what they take from the command line."""

from __future__ import annotations

from functools import partial
from typing import Any

import click

from fourstate.api.location import Location
from fourstate.api.resuming import ResumedRun, RetryRun
from fourstate.cli.common import choose_batch, complete_id, with_location
from fourstate.cli.flags import GroupedHelp, detach_flag, dry_run_flag, flag, run_flags
from fourstate.cli.runner_process import carry_out
from fourstate.core.options import AGENTS, FLAGS, SHARING

_ON_RESUME = [name for name in FLAGS if name not in ("new", "changed", "duplicates", "after")]
_trust_store = flag(SHARING, "--trust-store", is_flag=True, help="Run commands that others could have stored.")


@click.command("resume", cls=GroupedHelp)
@dry_run_flag
@detach_flag
@run_flags(_ON_RESUME, negatable=True)
@_trust_store
@with_location
def resume_command(location: Location, /, dry_run: bool, detach: bool, trust_store: bool, **typed: Any) -> int:
    """Carry on, with the list, command, options and folder from the log.

    Untouched and cleared tasks run. Interrupted ones stay held until they are inspected or resolved.

    \b
    Examples:
      fourstate resume -j 8
      fourstate resume --wait --inspect './was-sent.sh {id}'
    """
    choose_batch(location, reading=False)
    return carry_out(partial(ResumedRun, location, typed, trusted=trust_store), dry_run=dry_run, detached=detach)


@click.command("retry", cls=GroupedHelp)
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_id)
@flag(AGENTS, "--say", metavar="TEXT", help="Tell the task's agent this, even if the task has succeeded.")
@dry_run_flag
@detach_flag
@run_flags([name for name in _ON_RESUME if name != "retry_failed"], negatable=True)
@_trust_store
@with_location
def retry_command(
    location: Location, /, ids: tuple[str, ...], dry_run: bool, detach: bool, trust_store: bool, **typed: Any
) -> int:
    """Run failed tasks again, and only those.

    \b
    Examples:
      fourstate retry
      fourstate retry task-2 --from-step 1
      fourstate retry task-3 --say 'Add a test for that too'
    """
    choose_batch(location, reading=False)
    words = typed.pop("say")
    make_run = partial(RetryRun, location, ids or None, typed, trusted=trust_store, say=words)
    return carry_out(make_run, dry_run=dry_run, detached=detach)
