"""`audit`: the four states for a list and logs that another program wrote."""

from typing import Any

import click

from fourstate.cli.common import Place, say, source_path, with_place
from fourstate.cli.flags import GroupedHelp, list_flags, take_list_flags
from fourstate.cli.stdout import print_json, print_lines
from fourstate.core.identity import Listing, identify
from fourstate.core.rows import column_key
from fourstate.core.states import FAILED, INTERRUPTED, SUCCEEDED
from fourstate.engine import adoption, batches, lifecycle
from fourstate.errors import UsageError
from fourstate.lists import foreign
from fourstate.lists.read import TaskList, read_list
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
@with_place
def audit_command(
    place: Place, /, queue: str, logs: tuple[str, ...], as_json: bool, check: bool, adopt: bool, **typed: Any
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
    vocabulary = foreign.build_vocabulary(typed["id_field"], typed["state_field"], typed["states"])
    table = read_list(queue, **take_list_flags(typed))
    for note in table.notes:
        say(note)
    lines: Any = table.items
    is_plain = table.columns is None and typed["id_column"] is None  # each is its own id, and there may be millions
    found = foreign.audit(lines if is_plain else _identify(table, queue, typed).ids, logs, vocabulary)
    if as_json:
        print_json([view.facts(found)])
    else:
        print_lines(view.lines(found))
    if adopt:
        _adopt(place, queue, _identify(table, queue, typed), found, typed["missing"], typed["new"])
    return found.exit_code if check else 0


def _identify(table: TaskList, queue: str, typed: dict[str, Any]) -> Listing:
    column, field = typed["id_column"], typed["id_field"]
    if column is None and field and column_key(field) in map(column_key, table.columns or ()):
        column = field
    source = source_path(queue)
    return identify(table.items, table.lines, table.columns, id_column=column, duplicates="once", source=source)


def _adopt(place: Place, queue: str, listing: Listing, found: foreign.Audit, missing: str | None, new: bool) -> None:
    if found.unlisted and len(found.no_trace) == len(listing.ids):
        raise UsageError("No logged id is on the list, so nothing was adopted: every task would run again.")
    states = dict(found.unlisted)
    holds = missing == "hold" or (missing is None and bool(found.without_starts))
    groups = {SUCCEEDED: found.succeeded, FAILED: found.failed, INTERRUPTED: found.interrupted}
    for state, ids in {**groups, adoption.UNLOGGED: found.no_trace if holds else []}.items():
        states.update(dict.fromkeys(ids, state))
    name = place.name if place.name is not None else batches.name_from_file(queue)
    with lifecycle.for_run(place.store, name, new=new, origin=None, default_store=False, say=say) as journal:
        adoption.adopt(journal, listing, states, ", ".join(found.logs))
    hints = place.hints(name)
    say(f"Adopted as the batch {name!r}. Make sure that the other program has stopped.")
    if holds and found.no_trace:
        say(f"Held, because they may have acted: {tasks(len(found.no_trace))} that no log has.")
    say(f"Next: {hints.command('status')} · {hints._replace(batch=place.name).command('run', ids=[queue])} -- COMMAND")
