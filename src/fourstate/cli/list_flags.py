"""The flags that say how to read a list."""

from __future__ import annotations

from typing import Any

import click

from fourstate.api.lists import FORMATS, READING_OPTIONS
from fourstate.cli.flags import Decorated, flag
from fourstate.core.options import LIST


def list_flags(command: Decorated) -> Decorated:
    """Add them to a command. `take_list_flags` collects them."""
    for add in reversed(
        [
            flag(LIST, "--id", "id_column", metavar="COLUMN", help="The column that identifies a row."),
            flag(LIST, "--format", type=click.Choice(FORMATS), metavar="FORMAT", help=f"{', '.join(FORMATS)}."),
            flag(LIST, "-0", "--null", is_flag=True, help="Tasks end with NUL, as from `find -print0`."),
            flag(LIST, "--encoding", metavar="NAME", help="The list's encoding, if it is not UTF-8."),
            flag(LIST, "--delimiter", metavar="CHAR", help="What separates a table's cells."),
            flag(LIST, "--sheet", metavar="NAME", help="The sheet of an xlsx file."),
            flag(LIST, "--header-row", type=int, metavar="N", help="The line that holds a table's header."),
            flag(LIST, "--no-header", is_flag=True, help="A table's first line is a task. Cells are {1}, {2}..."),
            flag(LIST, "-C", "--colsep", metavar="REGEX", help="Split each line into {1}, {2}..., as parallel does."),
            flag(
                LIST,
                "--comments",
                type=click.Choice(["skip", "keep"]),
                metavar="skip|keep",
                help="What to do with lines that begin with #.",
            ),
        ]
    ):
        command = add(command)
    return command


def take_list_flags(given: dict[str, Any]) -> dict[str, Any]:
    return {name: given.pop(name) for name in READING_OPTIONS}
