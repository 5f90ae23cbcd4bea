"""`audit`: the four states for a list and logs that another program wrote."""

from __future__ import annotations

from typing import Any

import click
from msgspec.structs import replace

from fourstate.api import auditing
from fourstate.api.lists import read_given_list
from fourstate.api.location import Location
from fourstate.cli.common import hints_for, say, with_location
from fourstate.cli.flags import GroupedHelp
from fourstate.cli.list_flags import list_flags, take_list_flags
from fourstate.cli.stdout import print_json, print_lines
from fourstate.errors import UsageError
from fourstate.views import audit as view
from fourstate.views.words import tasks


@click.command("audit", cls=GroupedHelp)
@click.argument("queue", type=click.Path(readable=False))
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--check", is_flag=True, help="Exit with the code that `run` would: 0 only if all succeeded.")
@click.option("--id-field", metavar="NAME", help="The field of a log line that names its task.")
@click.option("--state-field", metavar="NAME", help="The field of a log line that holds its state.")
@click.option("--state", "states", metavar="WORD=STATE", multiple=True, help="As in done=succeeded. Repeatable.")
@click.option("--adopt", is_flag=True, help="Make a fourstate batch of it, to resolve and then finish with `run`.")
@click.option(
    "--missing",
    type=click.Choice(["hold", "run"]),
    help="With --adopt: tasks that no log has. By default they are held if a log holds no starts.",
)
@click.option("--new", is_flag=True, help="With --adopt: keep a batch of the same name under another.")
@list_flags
@with_location
def audit_command(
    location: Location, /, queue: str, logs: tuple[str, ...], as_json: bool, check: bool, adopt: bool, **typed: Any
) -> int:
    """Tell the four states from another program's list and logs.

    A log is JSON Lines with an id and a state on each line, or a GNU parallel joblog. Without --adopt,
    nothing changes.

    \b
    Examples:
      fourstate audit queue.json log.jsonl
      fourstate audit jobs.csv a.log b.log --state-field status --state done=succeeded
      fourstate audit urls.txt parallel.joblog --adopt
    """
    if not adopt and (typed["missing"] or typed["new"]):
        raise UsageError("--missing and --new only mean something with --adopt.")
    given = read_given_list(queue, say, typed["id_column"], **take_list_flags(typed))
    given.content.check_comments()
    found = auditing.audit(
        given, logs, id_field=typed["id_field"], state_field=typed["state_field"], words=typed["states"]
    )
    if as_json:
        print_json([view.facts(found)])
    else:
        print_lines(view.lines(found))
    if adopt:
        typed_name = location.name
        hold = typed["missing"] and typed["missing"] == "hold"
        held = auditing.adopt(location, given, found, say, hold=hold, new=typed["new"])
        say(f"Adopted as the batch {location.name!r}. Make sure that the other program has stopped.")
        if held:
            say(f"Held, because they may have acted: {tasks(held)} that no log has.")
        hints = hints_for(location)
        run = replace(hints, batch=typed_name).command("run", ids=[queue])
        say(f"Next: {hints.command('status')} · {run} -- COMMAND")
    return found.exit_code if check else 0
