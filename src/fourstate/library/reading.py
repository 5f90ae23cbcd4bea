"""The command's list formats, as items."""

from __future__ import annotations

import os
from typing import Any, Literal

from fourstate.api.lists import read_given_list
from fourstate.library.notices import say


def read(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    no_header: bool = False,
    comments: Literal["skip", "keep"] | None = None,
) -> list[Any]:
    """The tasks in a file or a folder: each line's text, or each row of a table as a dict of text cells."""
    how: dict[str, Any] = {
        "format": format,
        "encoding": encoding,
        "delimiter": delimiter,
        "sheet": sheet,
        "header_row": header_row,
        "no_header": no_header,
        "comments": comments,
    }
    content = read_given_list(path, say, **how).content
    content.check_comments()
    return list(content.items)
