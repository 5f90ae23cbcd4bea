"""`output`: what the tasks printed, as it is stored or as it comes."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Iterable
from itertools import chain
from typing import TYPE_CHECKING

import click

from fourstate.api.location import Location
from fourstate.api.reading.reader import Reader
from fourstate.cli.common import complete_id, hints_for, say, with_location
from fourstate.cli.reading import looking_at
from fourstate.cli.subcommand import Subcommand
from fourstate.core.states import FAILED, SUCCEEDED
from fourstate.errors import StoreError
from fourstate.views.names import Names
from fourstate.views.tagging import LineWriter
from fourstate.views.words import plain, tasks

if TYPE_CHECKING:
    from fourstate.api.reading.following import Follower
    from fourstate.api.reading.output import TaskOutput


@click.command("output", cls=Subcommand)
@click.argument("ids", metavar="[ID]...", nargs=-1, shell_complete=complete_id)
@click.option("--step", type=click.IntRange(1), default=1, metavar="N", help="Step N's output; the command is step 1.")
@click.option("--stderr", is_flag=True, help="Print the stored stderr instead.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing output as it comes, until the tasks end.")
@click.option("--tag", is_flag=True, help="Begin each line with its task and a tab.")
@with_location
def output_command(location: Location, ids: tuple[str, ...], step: int, stderr: bool, follow: bool, tag: bool) -> int:
    """Print the tasks' stored stdout in list order, or a function's values as JSON Lines.

    The output of a task that was cut off, or is to run again, is printed only if you name the task.

    \b
    Examples:
      fourstate output > all.txt
      fourstate output task-2 --stderr
      fourstate output --follow --tag
    """
    from fourstate.api.reading.following import Follower
    from fourstate.api.reading.output import read_output

    with looking_at(location) as reader:
        printing = _Printing(reader, tag)
        if follow:
            printing.live(Follower(reader, ids, step=step, stderr=stderr), is_one_task=len(ids) == 1)
        else:
            printing.stored(read_output(reader, ids, step=step, stderr=stderr))
        sys.stdout.flush()
        listed = hints_for(location).command("list")
        if printing.unfinished:
            lack = "returned no value" if printing.gives_values else "did not finish"
            say(f"This is not the whole output: {tasks(printing.unfinished)} {lack}. `{listed}` shows which.")
        if printing.stale:
            fate = "out of date" if ids and not printing.gives_values else "left out"
            say(
                f"The earlier output of {tasks(printing.stale)} cleared to run again is {fate}. `{listed}` shows which."
            )
    return printing.exit_code


class _Printing:
    def __init__(self, reader: Reader, tag: bool) -> None:
        self._reader = reader
        self._names = Names(reader.ledger, reader.input_of) if tag else None
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace") if sys.stdout.isatty() else None
        self.exit_code = 0
        self.unfinished = 0
        self.stale = 0
        self.gives_values = False

    def stored(self, outputs: Iterable[TaskOutput]) -> None:
        for output in outputs:
            self.unfinished += not (output.finished or output.is_stale)
            self.stale += output.is_stale
            self.gives_values = output.is_value
            chunks: Iterable[bytes] = output.content.chunks()
            if output.is_value and output.finished:
                chunks = chain(chunks, [b"\n"])
            if self._names:
                chunks = LineWriter(self._names(output.id)).whole(chunks)
            try:
                for chunk in chunks:
                    self._write(chunk)
            except StoreError as error:
                self._tell_of_missing(output.id, error)
        self._write(b"", final=True)

    def live(self, follower: Follower, *, is_one_task: bool) -> None:
        writers: dict[str, LineWriter] = {}
        for piece in follower.pieces():
            if is_one_task and not self._names:
                self._write(piece.data)
            else:
                if piece.id not in writers:
                    writers[piece.id] = LineWriter(self._names(piece.id) if self._names else None)
                self._write(writers[piece.id].feed(piece.data))
                if piece.is_last:
                    self._write(writers.pop(piece.id).end())
            sys.stdout.flush()
            if piece.missing:
                self._tell_of_missing(piece.id, piece.missing)
        self._write(b"", final=True)
        self.gives_values = follower.gives_values
        whole = (SUCCEEDED,) if follower.gives_values else (SUCCEEDED, FAILED)
        self.unfinished = sum(task.state not in whole for task in follower.tasks())
        self.stale = follower.count_stale()

    def _tell_of_missing(self, id: str, error: StoreError) -> None:
        say(f"Task {id!r}: {error}")
        self.exit_code = error.exit_code

    def _write(self, data: bytes, *, final: bool = False) -> None:
        if self._decoder:
            data = plain(self._decoder.decode(data, final).replace("\r\n", "\n")).encode()
        sys.stdout.buffer.write(data)
