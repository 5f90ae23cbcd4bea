"""`resolve`: a person's verdict, a script's, or a walk through the held tasks."""

from __future__ import annotations

import os
from contextlib import closing
from typing import Any

import click

from fourstate.api import resolving
from fourstate.api.location import Location
from fourstate.api.options import settled
from fourstate.api.resolving import Decided, Deliberation, Selection
from fourstate.cli.common import (
    choose_batch,
    complete_id,
    hints_for,
    names_of,
    say,
    say_each,
    with_location,
)
from fourstate.cli.flags import run_flags
from fourstate.cli.subcommand import Subcommand
from fourstate.core import summary
from fourstate.core.ledger import Ledger
from fourstate.core.options import CommandOptions
from fourstate.core.records import Decision, Hold
from fourstate.core.scheduling.stop_request import StopRequest, Urgency
from fourstate.core.states import CLEARED, Cause
from fourstate.errors import Interrupted, UsageError
from fourstate.views.words import Hints, one_line, tasks

_LISTED = 20
_ANSWERS = {verdict[0]: verdict for verdict in resolving.VERDICTS}


@click.command("resolve", cls=Subcommand)
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_id)
@click.option("--all", "everything", is_flag=True, help="Every interrupted task.")
@click.option("--untraced", is_flag=True, help="Every task that is held though this log has no attempt at it.")
@click.option("--as", "verdict", type=click.Choice(list(map(str, resolving.VERDICTS))), help="What you found, or want.")
@click.option("--again", is_flag=True, help="With --as rerun: even a task that has succeeded.")
@click.option("--note", metavar="TEXT", default="", help="Why; it is kept with the decision.")
@run_flags(["inspect", "inspect_timeout", "jobs", "from_step"])
@with_location
def resolve_command(
    location: Location,
    /,
    ids: tuple[str, ...],
    everything: bool,
    untraced: bool,
    verdict: str | None,
    again: bool,
    note: str,
    **typed: Any,
) -> int:
    """Decide about tasks that may have acted. It starts no task.

    With neither --as nor --inspect, on a terminal, it shows each held task and asks. A decision settles
    only the task's open step.

    \b
    Examples:
      fourstate resolve task-4 --as rerun --note 'not in the outbox'
      fourstate resolve --all --inspect './was-sent.sh {id}'
      fourstate resolve
    """
    options = settled(typed)
    asks = verdict is None and "inspect" not in options
    if (verdict and "inspect" in options) or (asks and not os.isatty(0)):
        raise UsageError("Give one verdict: --as succeeded, --as failed, --as rerun, or --inspect SCRIPT.")
    if (ids and (everything or untraced)) or not (ids or everything or untraced or asks):
        raise UsageError("Say which tasks: either their ids, or --all for every interrupted one.")

    selection = Selection(ids, interrupted=everything, untraced=untraced)
    hints = hints_for(choose_batch(location, reading=False))
    if verdict:
        from_step = options.get("from_step")
        decided = resolving.resolve(location, selection, verdict, note=note, from_step=from_step, again=again)
        _report(decided, location)
        return 0
    with closing(Deliberation(location, selection)) as deliberation:
        if asks:
            _ask_person(location, deliberation, hints)
        else:
            _ask_script(deliberation, options)
        decided = deliberation.result()
    _report(decided, location)
    return summary.SOME_HELD if decided.still_held and not asks else 0


def _ask_script(deliberation: Deliberation, options: CommandOptions) -> None:
    from fourstate.system.signals import Signals

    stop_request = StopRequest()
    Signals().listen(lambda number, _: stop_request.ask_by_signal(number, Urgency.END_TASKS))
    deliberation.inspect(options, stop_request, say)
    if stop_request.signal:
        raise Interrupted(stop_request.signal)


def _ask_person(location: Location, deliberation: Deliberation, hints: Hints) -> None:
    from fourstate.api.reading.details import show
    from fourstate.api.reading.reader import open_batch
    from fourstate.views import details

    with open_batch(location) as reader:
        for number, id in enumerate(deliberation.ids, 1):
            seen = deliberation.state_of(id)
            click.echo(f"\n── {number} of {len(deliberation.ids)} ──")
            reader.refresh()
            click.echo("\n".join(details.as_lines(show(reader, id), hints)))
            can_continue = reader.ledger.has_agent and seen.attempts > 0
            answers = list(_ANSWERS) if can_continue else ["s", "f", "r"]
            question = "[s]ucceeded, [f]ailed, [r]erun, [l]eave it held, or [q]uit"
            if can_continue:
                question = f"[c]ontinue, {question}"
            answer = click.prompt(question, "l", type=click.Choice([*answers, "l", "q"], False), show_choices=False)
            if answer == "q":
                break
            if answer in _ANSWERS:
                note = click.prompt("Note", "", show_default=False)
                if not deliberation.decide(id, seen, _ANSWERS[answer], note):
                    say("That task changed while you were looking, so nothing was recorded for it.")


def _report(decided: Decided, location: Location) -> None:
    say_each(decided.notices)
    ledger = decided.ledger
    records = [record for record in decided.records if isinstance(record, Decision | Hold)]
    ids = [record.id if isinstance(record, Decision) else record.task for record in records[:_LISTED]]
    names = names_of(location, ledger, ids)
    for id, record in zip(ids, records, strict=False):
        click.echo(f"{one_line(names(id), 100)}: {one_line(_effect(ledger, id, record))}")
    if len(records) > _LISTED:
        click.echo(f"… {tasks(len(records))} in all.")
    if not records:
        say("No task was decided about.")
    elif any(record.next in CLEARED for record in records) and ledger.plan:
        say(f"Next: {'run the script again' if ledger.plan.work.function else hints_for(location).command('resume')}")


def _effect(ledger: Ledger, id: str, record: Decision | Hold) -> str:
    task = ledger.tasks[id]
    if task.held:
        return f"still held: {record.note}" if isinstance(record, Decision) else "still held"
    if task.next not in CLEARED:
        return task.state
    if id in ledger.removed:
        return "cleared, but it is no longer on the list"
    if task.continuation:
        return "cleared to continue"
    effect = "its open step is done; the rest will run" if task.cause == Cause.BETWEEN_STEPS else "cleared to run"
    return f"{effect}: {record.note}" if isinstance(record, Decision) and record.automatic else effect
