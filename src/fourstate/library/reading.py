"""The command's list formats, as items."""

import os
import sys
from typing import Any

from fourstate.library.keywords import respell, respelled
from fourstate.lists.read import read_list
from fourstate.views.words import plain


def read(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
) -> list[Any]:
    """The tasks in a file: each line's text, or each row of a table as a dict of text cells."""
    with respelled():
        found = read_list(
            path, format=format, encoding=encoding, delimiter=delimiter, sheet=sheet, header_row=header_row
        )
    for note in found.notes:
        print(plain(f"fourstate: {respell(note)}"), file=sys.stderr)
    return found.items
