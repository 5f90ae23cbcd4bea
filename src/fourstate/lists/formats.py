"""The list formats and the options for reading them, apart from the readers so that `--help` need not load those."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

FORMATS = ("lines", "csv", "tsv", "json", "jsonl", "xlsx")
EXTENSIONS = {
    ".txt": "lines",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
READING_OPTIONS = ("format", "null", "encoding", "delimiter", "sheet", "header_row", "no_header", "colsep", "comments")
"""Those of ListOptions that a person gives."""
RAW = "raw"
"""The encoding that passes every byte through."""


class Source(Struct, frozen=True):
    """One group of GNU parallel's values: those that were typed, or the lines of a file."""

    values: Sequence[str] = ()
    file: str | None = None
    is_linked: bool = False
    """Whether it goes in step with the source before it, rather than with each of that one's values."""
    repeats: bool = False  # as under --link: all sources go in step, and a shorter one starts again


class ListOptions(Struct, frozen=True):
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    no_header: bool = False
    null: bool = False
    colsep: str | None = None
    comments: str | None = None
    content: bytes | None = None
    """The list itself, if it has been read already."""
    name: str = "stdin"
    """What messages call a list that is not read from a file."""
    may_have_no_rows: bool = False
    """Whether a header alone will do, since rows will be added."""
    named: frozenset[str] | None = None
    """The keys of the columns that the command may be naming. None where there is no command."""
