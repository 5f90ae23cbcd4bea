"""The `repair` command."""

from __future__ import annotations

from collections.abc import Iterator

import click

from fourstate.api.location import Location
from fourstate.api.repairing import Repair, repair
from fourstate.cli.common import choose_batch, confirm, hints_for, say, with_location
from fourstate.cli.subcommand import Subcommand
from fourstate.errors import StoreError
from fourstate.views.words import Hints, plain, some, tasks

_LISTS = {
    "lost": "The list or the command is not known for sure any more, so give both again with `fourstate run` (or "
    "your script). Rows that this log does not know will be held too, since they may have run.",
    "doubtful": "The damage could hide a whole run. If the list or the command changed around then, give both again "
    "with `fourstate run`. Rows that this log does not know will be held the next time that a list is given.",
}


@click.command("repair", cls=Subcommand)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@with_location
def repair_command(location: Location, yes: bool) -> int:
    """Mend a damaged log. It starts nothing.

    The original is kept, every good record is saved, and each task whose start the
    damage could hide is held as interrupted until you or an inspection resolve it.

    \b
    Examples:
      fourstate repair
      fourstate repair --yes && fourstate list --state interrupted
    """
    name = str(choose_batch(location, reading=False).name)
    found = repair(location, say, dry_run=not yes)
    if found and not yes:
        say(_cause(found))
        if not confirm(f"Rebuild the log from {found.rebuilt.kept:,} good records, and hold {_held(found)}?", yes):
            say("Nothing changed.")
            return StoreError.exit_code
        found = repair(location, say, dry_run=False)
    elif found:
        say(_cause(found))
    lines = (
        _report(found, hints_for(location)) if found else [f"The log of {name!r} is sound: there is nothing to mend."]
    )
    click.echo(plain("\n".join(lines)))
    return 0


def _cause(found: Repair) -> str:
    return str(found.damage).partition(" `fourstate repair`")[0]


def _held(found: Repair) -> str:
    return f"{tasks(len(found.held))} ({some(found.held[:50], len(found.held), 60)})" if found.held else "no task"


def _report(found: Repair, hints: Hints) -> Iterator[str]:
    yield f"Mended, with {found.rebuilt.kept:,} good records. The original is kept as {found.original}."
    yield f"Held as interrupted (damaged log), since the damage could hide a start or a result: {_held(found)}."
    if found.rebuilt.list_state in _LISTS:
        yield _LISTS[found.rebuilt.list_state]
    if found.rebuilt.header_lost:
        yield "The log's first line was lost, so from now on each task has another FOURSTATE_KEY than before."
    steps = [hints.command("status")]
    if found.held:
        steps += [hints.command("show", ids=found.held[:1]), hints.command("resolve")]
    yield f"Next: {' · '.join(steps)}"
