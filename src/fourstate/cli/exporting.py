"""The commands that write a batch out: export and report."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from fourstate.api.location import Location
from fourstate.api.reading import destination
from fourstate.api.reading.reader import Reader
from fourstate.api.reading.table import Table
from fourstate.cli.common import say, with_location
from fourstate.cli.reading import looking_at, say_which_log
from fourstate.cli.stdout import write_encoded
from fourstate.cli.subcommand import Subcommand
from fourstate.core.summary import counts
from fourstate.views.table import FORMATS, TableWriter
from fourstate.views.words import Hints, tasks

_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
_STDOUT = Path("-")


@click.command("export", cls=Subcommand)
@click.option("-o", "--output", "target", type=_FILE, default="-", help="The file to write (default: stdout).")
@click.option("--format", type=click.Choice(FORMATS), help="The default is FILE's extension, or csv.")
@click.option("--delimiter", metavar="CHAR", help="For csv: ';' suits Excel where the decimal sign is a comma.")
@with_location
def export_command(location: Location, target: Path, format: str | None, delimiter: str | None) -> int:
    """Write a table: each task's input, state, times and output.

    \b
    Examples:
      fourstate export -o results.csv
      fourstate export --format jsonl | jq -r .output
    """
    writer = TableWriter(target, format, delimiter)
    for_a_file = target != _STDOUT or stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    with looking_at(location) as reader:
        _deliver(reader, target, writer.chunks(Table(reader), for_a_file=for_a_file))
        say_which_log(reader)
    writer.check_nothing_was_missing()
    return 0


@click.command("report", cls=Subcommand)
@click.option("-o", "--output", "target", type=_FILE, default="report.html", help="The page (default: report.html).")
@with_location
def report_command(location: Location, target: Path) -> int:
    """Write a web page: what needs you, a timeline, and every task.

    It is one file that makes no requests. It holds the tasks' inputs and output, so mind who gets it.

    \b
    Example:
      fourstate report -o report.html
    """
    from fourstate.views.report import page

    with looking_at(location) as reader:
        hints = Hints(location.where, reader.name)  # its commands may be pasted in any folder
        _deliver(reader, target, (text.encode(errors="replace") for text in page(reader, hints)))
    return 0


def _deliver(reader: Reader, target: Path, chunks: Iterable[bytes]) -> None:
    if target == _STDOUT:
        write_encoded(chunks)
        return
    destination.save(reader, target, chunks)
    say(f"Wrote {tasks(sum(counts(reader.ledger).values()))} to {target}.")
