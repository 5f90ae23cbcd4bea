"""`review`: a walk through the night's work."""

from __future__ import annotations

from contextlib import closing

import click

from fourstate.api.location import Location
from fourstate.api.merging import Branches
from fourstate.api.reading.branches import readable_diff
from fourstate.api.reading.details import show
from fourstate.api.reading.reader import Reader, open_batch
from fourstate.cli.common import choose_batch, hints_for, say, with_location
from fourstate.cli.subcommand import Subcommand
from fourstate.core.states import CLEARED
from fourstate.errors import Busy, UsageError
from fourstate.views import branches as view
from fourstate.views import review
from fourstate.views.words import plain, tasks

_CHOICES = {
    "m": "[m]erge",
    "f": "[f]ollow up",
    "d": "[d]iscard",
    "v": "[v]iew all of the diff",
    "s": "[s]kip",
    "q": "[q]uit",
}


@click.command("review", cls=Subcommand)
@with_location
def review_command(location: Location, /) -> int:
    """Walk through the tasks with their answers, checks, cost and diffs, and decide about each.

    Each decision is logged as it is made, so you can leave at any point and carry on later.

    \b
    Example:
      fourstate review
    """
    choose_batch(location, reading=False)
    with closing(Branches(location, say)) as branches, open_batch(location) as reader:
        ids = branches.undecided()
        for number, id in enumerate(ids, 1):
            reader.refresh()
            click.echo(f"\n── {number} of {len(ids)} ──")
            click.echo("\n".join(review.as_lines(show(reader, id))))
            if not _decide(branches, reader, id):
                break
        left = len(branches.undecided())
        reader.refresh()
        has_follow_ups = any(task.continuation and task.next in CLEARED for task in reader.ledger.tasks.values())
    if left:
        say(f"Left to review: {tasks(left)}. Next: {hints_for(location).command('review')}")
    else:
        say("Nothing is left to review.")
    if has_follow_ups:
        say(f"To have the agents go on: {hints_for(location).command('resume')}")
    return 0


def _decide(branches: Branches, reader: Reader, id: str) -> bool:
    """Ask until something is decided. False to leave the walk."""
    choices = dict(_CHOICES)
    if not branches.can_merge(id):
        del choices["m"]
    if not reader.ledger.has_agent:
        del choices["f"]
    while True:
        answer = _ask(choices)
        try:
            if answer == "q":
                return False
            if answer == "v":
                click.echo_via_pager(plain(readable_diff(reader, id)))
                continue
            if answer == "m":
                (merged,) = branches.merge([id])
                click.echo(view.of_merge(merged))
                if merged.problem:
                    continue
            elif answer == "f":
                words = click.prompt("Tell the agent", "", show_default=False).strip()
                if not words:
                    continue
                branches.follow_up(id, words)
                click.echo("Noted. It goes on in its own conversation at the next run.")
            elif answer == "d":
                click.echo(view.of_discard(id, branches.discard(id)))
            else:
                branches.skip(id)
        except click.Abort:
            return False
        except (Busy, UsageError) as error:
            say(str(error))
        return True


def _ask(choices: dict[str, str]) -> str:
    try:
        kind = click.Choice(list(choices), case_sensitive=False)
        return str(click.prompt(", ".join(choices.values()), "s", type=kind, show_choices=False))
    except click.Abort:  # Ctrl-C, or the end of the input
        click.echo()
        return "q"
