"""The commands that only look: status, list and show."""

from __future__ import annotations

import os
import re
import sys
import time

import click

from fourstate.api.location import Location
from fourstate.api.reading.reader import Reader
from fourstate.api.reading.status import read_status
from fourstate.cli.common import complete_id, hints_for, with_location
from fourstate.cli.reading import looking_at, say_which_log
from fourstate.cli.stdout import print_json, print_lines
from fourstate.cli.subcommand import Subcommand
from fourstate.core.states import NO_TRACE, STATES
from fourstate.core.summary import has_hashed_ids
from fourstate.errors import UsageError
from fourstate.views import status as status_view
from fourstate.views.names import Names
from fourstate.views.words import is_terminal

_PIPED_WIDTH = 100
_BETWEEN_PIPED_LINES = 2.0


@click.command("status", cls=Subcommand)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--check", is_flag=True, help="Exit with the batch's code, as `run` would: 0 only if all succeeded.")
@click.option("--watch", is_flag=True, help="Show live progress until no runner is left.")
@with_location
def status_command(location: Location, as_json: bool, check: bool, watch: bool) -> int:
    """Count the four states, and say what to do next.

    \b
    Examples:
      fourstate status
      fourstate status --watch
      fourstate status --check >/dev/null || echo unfinished
    """
    with looking_at(location, brief=not watch) as reader:
        if watch:
            _watch(reader, quietly=as_json)
        status = read_status(reader)
        if as_json:
            print_json([{"batch": reader.name} | status_view.as_json(status)])
        else:
            width = (os.get_terminal_size().columns or 80) if sys.stdout.isatty() else _PIPED_WIDTH
            print_lines(status_view.as_lines(status, hints_for(location), width))
    return status.exit_code if check else 0


def _watch(reader: Reader, *, quietly: bool) -> None:
    from fourstate.views.meter import Meter

    meter = Meter(reader.ledger, names=Names(reader.ledger, reader.input_of))
    if is_terminal(sys.stdout):
        from fourstate.views.drawing import TerminalScreen

        screen = TerminalScreen(sys.stdout)
        try:
            for _ in reader.watch():
                screen.draw(meter)
        finally:
            screen.clear()
        return
    said = ""
    next_line_at = 0.0
    for _ in reader.watch():
        if not quietly and time.monotonic() >= next_line_at and (line := meter.sentence()) != said:
            print(time.strftime("%H:%M:%S"), line, sep="  ", flush=True)
            said = line
            next_line_at = time.monotonic() + _BETWEEN_PIPED_LINES


def _states(_: click.Context, __: click.Parameter, typed: tuple[str, ...]) -> set[str]:
    known = {state.replace(" ", ""): state for state in STATES}
    try:
        return {known[re.sub(r"[\s_-]", "", word.lower())] for words in typed for word in words.split(",")}
    except KeyError as unknown:
        raise UsageError(f"{unknown} is not a state. Choose from: {', '.join(STATES)}.") from None


@click.command("list", cls=Subcommand)
@click.option(
    "--state",
    "states",
    metavar="STATE",
    multiple=True,
    callback=_states,
    shell_complete=lambda _, __, typed: [s.replace(" ", "-") for s in STATES if s.startswith(typed)],
    help="Only succeeded, failed, interrupted, no-trace or running tasks. Repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, with each task's input.")
@with_location
def list_command(location: Location, states: set[str], as_json: bool) -> int:
    """List the tasks, one a line, in list order.

    \b
    Examples:
      fourstate list --state interrupted
      fourstate list --state failed --json | jq -r .id
    """
    from fourstate.api.reading.tasks import list_tasks
    from fourstate.views import task_line

    with looking_at(location) as reader:
        if as_json:
            print_json(list_tasks(reader, states))
            return 0
        ledger = reader.ledger
        if has_hashed_ids(ledger):
            print_lines(task_line.line(ledger, task.id, task.input) for task in list_tasks(reader, states))
        else:
            print_lines(task_line.line(ledger, id) for id, task in ledger.shown() if not states or task.state in states)
        if not states or NO_TRACE in states:
            say_which_log(reader)
    return 0


@click.command("show", cls=Subcommand)
@click.argument("id", shell_complete=complete_id)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--full", is_flag=True, help="Print all of each output, not only its end.")
@with_location
def show_command(location: Location, id: str, as_json: bool, full: bool) -> int:
    """Show one task: its input, attempts, decisions, output and evidence.

    \b
    Example:
      fourstate show task-4
    """
    from fourstate.api.reading.details import show
    from fourstate.views import details

    with looking_at(location) as reader:
        task = show(reader, id)
        if as_json:
            print_json([details.as_json(task)])
        else:
            print_lines(details.as_lines(task, hints_for(location), full=full))
    return 0
