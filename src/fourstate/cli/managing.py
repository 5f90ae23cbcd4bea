"""`stop`, `batches` and `forget`."""

from __future__ import annotations

import click
import msgspec

from fourstate.api import managing, stopping
from fourstate.api.location import Location
from fourstate.api.managing import Overview
from fourstate.cli.common import (
    choose_batch,
    complete_id,
    confirm,
    hints_for,
    names_of,
    say,
    say_each,
    with_location,
)
from fourstate.cli.subcommand import Subcommand
from fourstate.core import summary
from fourstate.views.words import one_line, some, tasks, when


@click.command("stop", cls=Subcommand)
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_id)
@with_location
def stop_command(location: Location, /, ids: tuple[str, ...]) -> int:
    """End running tasks, or have the runners finish up and exit.

    A task that is named gets TERM, then KILL, with all its processes, and is then interrupted. With no
    ID, each runner finishes the tasks that it holds and starts no more.

    \b
    Examples:
      fourstate stop
      fourstate stop task-4
    """
    choose_batch(location, reading=False)
    return _stop_tasks(location, ids) if ids else _stop_runners(location)


def _stop_runners(location: Location) -> int:
    asked = stopping.stop_runners(location)
    for runner in asked.runners:
        say(f"The runner with pid {runner.pid} on {runner.host} will finish the tasks that it holds, and exit.")
    if not asked.runners:
        say("No runner is working on this batch.")
    if asked.orphans:
        stop = hints_for(location).command("stop", ids=asked.orphans)
        say(f"{tasks(len(asked.orphans))} outlived a runner. To end that too: {stop}")
    say_each(asked.notices)
    return 0


def _stop_tasks(location: Location, ids: tuple[str, ...]) -> int:
    stopped = stopping.stop_tasks(location, ids)
    names = names_of(location, stopped.ledger, stopped.ids)
    for id in stopped.ids:
        task = stopped.ledger.tasks[id]
        name = one_line(names(id), 100)
        if id in stopped.still_running:
            say(f"{name} is still running. Its runner may be suspended, or it may be a call that cannot be killed.")
        elif id in stopped.were_running:
            say(f"{name} has ended, and is {task.state}.")
        else:
            cause = f" ({task.cause})" if task.cause else ""
            say(f"{name} is not running here: it is {task.state}{cause}.")
    say_each(stopped.notices)
    return summary.UNFINISHED if stopped.still_running else 0


@click.command("batches", cls=Subcommand)
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
@with_location
def batches_command(location: Location, /, as_json: bool) -> int:
    """List the store's batches, the latest first.

    \b
    Example:
      fourstate batches --store /srv/logs
    """
    names = location.names()
    if not names:
        say(f"There is no batch in {location.where}.")
    width = max(map(len, names), default=0)
    for batch in managing.overviews(location):
        if as_json:
            click.echo(msgspec.json.encode(batch))
        else:
            click.echo(one_line(f"{batch.name:<{width}}  {when(batch.updated):<19}  {_in_words(batch)}"))
    return 0


def _in_words(batch: Overview) -> str:
    counts = ", ".join(f"{count:,} {state}" for state, count in batch.counts.items() if count)
    return batch.error or counts or "no tasks"


@click.command("forget", cls=Subcommand)
@click.argument("name", required=False)
@click.option("--older-than", metavar="TIME", help="Every batch that succeeded in full more than TIME ago (30d).")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@with_location
def forget_command(location: Location, /, name: str | None, older_than: str | None, yes: bool) -> int:
    """Delete a batch, with its log and output, after asking.

    Running its list again then runs every task again.

    \b
    Examples:
      fourstate forget -b prompts
      fourstate forget --older-than 30d --yes
    """
    location.name = name or location.name
    if older_than is not None:
        return _forget_old(location, older_than, yes)
    if location.name is None and not location.names() and len(lost := managing.lost_batches(location)) == 1:
        (location.name,) = lost
    name = choose_batch(location, reading=False).name
    if batch := managing.what_forgetting_loses(location):
        question = f"Delete the batch {name!r} ({_in_words(batch)}), and all record of what ran?"
    else:
        question = f"The log of the batch {name!r} is gone already. Forget that it ever ran?"
    if not confirm(question, yes):
        say("Nothing changed.")
        return 1
    managing.forget(location)
    say(f"Forgot the batch {name!r}.")
    return 0


def _forget_old(location: Location, age: str, yes: bool) -> int:
    old = managing.old_batches(location, age)
    for batch in old.unfinished:
        say(f"Keeping {batch.name!r}, which is in use or not finished ({_in_words(batch)}).")
    names = [batch.name for batch in old.finished]
    if not names:
        say(f"No finished batch is older than {age}.")
        return 0
    if not confirm(f"Delete {_batches(names)}, and all record of what ran?", yes):
        say("Nothing changed.")
        return 1
    say(f"Forgot {_batches(managing.forget_finished(location, names))}.")
    return 0


def _batches(names: list[str]) -> str:
    count = "1 finished batch" if len(names) == 1 else f"{len(names):,} finished batches"
    return f"{count} ({some(names[:50], len(names), 200)})"
