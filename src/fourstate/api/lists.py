"""A list of lines or rows, from a file or from Python, before its tasks have their ids."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.ledger import Ledger
from fourstate.core.raw_bytes import from_os, to_os
from fourstate.core.records import Listed, Work
from fourstate.core.tasklist.identity import BY_TEXT, TaskList, identify
from fourstate.core.tasklist.rows import Row, cell_text, column_key, column_keys, numbered_columns
from fourstate.errors import EmptyList, UsageError
from fourstate.lists.formats import FORMATS as FORMATS
from fourstate.lists.formats import READING_OPTIONS as READING_OPTIONS
from fourstate.lists.formats import Source as Source
from fourstate.lists.list_file import ListFile, excerpt


class GivenList(Struct):
    content: ListFile
    file: str | None = None  # as it was typed, unless the list came through a pipe or from Python
    id_column: str | None = None
    awaits_additions: bool = False  # it is empty on purpose
    is_piped: bool = False  # or typed after :::. It is not kept anywhere, so it can only add to a batch
    read_with: dict[str, Any] = {}  # the options that were given for reading `file`

    def __post_init__(self) -> None:
        if not isinstance(self.id_column, str | None):
            raise UsageError(f"key cannot be {self.id_column!r}: for a command, give the name of a column.")

    @property
    def source(self) -> str | None:
        """The file, in the form that the log keeps."""
        return self.file and os.fsencode(os.path.realpath(self.file)).decode(errors="replace")

    def identified(self, recorded_rule: str | None, duplicates: str | None, known: Collection[str] = ()) -> TaskList:
        content = self.content
        if self.awaits_additions and content.columns is None:
            return TaskList([], [], BY_TEXT)
        return identify(
            content.items,
            content.lines,
            content.columns,
            id_column=self.id_column,
            recorded_rule=recorded_rule,
            duplicates=duplicates,
            source=self.source,
            may_have_no_rows=self.awaits_additions,
            known=known,
        )

    def leave_out_store_files(self, store: str | None, say: Callable[[str], None]) -> None:
        content = self.content
        if content.columns is not None:
            return
        from fourstate.lists.store_files import store_files

        folder = store or os.environ.get("FOURSTATE_STORE")
        lines: Any = content.items
        found = store_files(lines, None if "://" in (folder or "") else folder)
        if found and any(found):
            first = excerpt(lines[found.index(True)])
            content.leave_out(found)
            say(f"Left out {sum(found):,} of the list's paths, such as {first}: they are in a fourstate store.")

    @contextmanager
    def header_confirmed(self, ledger: Ledger, *, is_same_work: bool = False) -> Iterator[None]:
        """Asks about a doubtful header, unless the batch has settled it. An error from inside is told as well."""
        doubt = self.content.header_doubt
        columns = self.content.columns
        if ledger.listed and column_keys(ledger.listed.columns) == column_keys(columns) and (columns or is_same_work):
            doubt = None
        try:
            yield
        except UsageError as error:
            if doubt:
                raise UsageError(f"{doubt}\n{error}" if columns else doubt) from None
            raise
        if doubt:
            raise UsageError(doubt)


def columns_named(work: Work, options: Mapping[str, Any], id_column: str | None) -> frozenset[str]:
    """The keys of the columns that a run may be naming. One of them in a table's first row confirms its header."""
    from fourstate.templates.placeholders import names_in

    texts = [*work.words, *work.then, work.script, work.stdin, options.get("inspect"), options.get("unclaimed")]
    if work.agent and work.stdin is None:
        texts.append("{prompt}")
    by_option = {column_key(name) for name in (id_column, options.get("after")) if isinstance(name, str)}
    return frozenset(names_in(filter(None, texts)) | by_option)


def no_list() -> GivenList:
    """For a run that begins with nothing, and stays for what is added."""
    return GivenList(ListFile([], []), awaits_additions=True)


def read_sources(sources: Sequence[Source], say: Callable[[str], None], id_column: str | None, **how: Any) -> GivenList:
    """The list that `:::` and `::::` make. One file alone is that file's lines."""
    if len(sources) == 1 and sources[0].file is not None:
        return read_given_list(sources[0].file, say, id_column, **{**how, "format": how.get("format") or "lines"})
    from fourstate.lists.combinations import combine

    content = combine(sources, **how)
    for note in content.notes:
        say(note)
    return GivenList(content, None, id_column, is_piped=True)


def read_given_list(
    path: str | os.PathLike[str] | None, say: Callable[[str], None], id_column: str | None = None, **how: Any
) -> GivenList:
    """Read a file, a folder or standard input. `how` gives its format, its encoding and so on."""
    from fourstate.lists.read import read_list

    file = to_os(os.fspath(path or "-"))
    is_pipe = file == "-" or file.startswith(("/dev/fd/", "/dev/std", "/proc/")) or not os.path.isfile(file)
    try:
        content = read_list(file, **how)
    except EmptyList as empty:
        empty.is_piped = is_pipe and not os.path.isdir(file)
        raise
    for note in content.notes:
        say(note)
    given = GivenList(content, file, id_column, awaits_additions=not content.items)
    if os.path.isdir(file):
        given.file = os.path.abspath(file)
    elif is_pipe:
        return replace(given, file=None, is_piped=True)
    given.read_with = {name: how[name] for name in READING_OPTIONS if how.get(name)}
    return given


def read_for_batch(listed: Listed, file: str, say: Callable[[str], None], **how: Any) -> GivenList:
    """A list for a batch that exists. Unless `how` says otherwise, the batch's own file is read as it was before."""
    from fourstate.lists.headers import header_keys

    if os.path.realpath(file) == listed.source:
        how = how or {name: value for name, value in listed.read_with.items() if name in READING_OPTIONS}
    return read_given_list(file, say, named=header_keys(listed.columns), **how)


def list_from_python(items: Iterable[Any], id_column: str | None) -> GivenList:
    """Dicts are a table's rows, tuples are rows with no header, and anything else is a line. Each value is text."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise UsageError(
            f"Items cannot be a {type(items).__name__}. Give a list of text, paths or dicts, or a file's Path. "
            'For ids of your own, give dicts with an "id".'
        )
    given = list(items)
    if given and all(isinstance(item, tuple) for item in given):
        given = [_as_row(item) for item in given]
    rows = [item for item in given if isinstance(item, Mapping)]
    if rows and len(rows) < len(given):
        raise UsageError("Some items are dicts and some are not. Give rows, or lines, but not both.")
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines: list[str] | list[Row]
    if rows:
        lines = [Row({str(name): _as_text(row.get(name)) for name in columns}) for row in rows]
    else:
        lines = [_as_text(item) for item in given]
    content = ListFile(lines, range(1, len(lines) + 1), list(map(str, columns)) if rows else None)
    return GivenList(content, None, id_column)


def _as_row(cells: tuple[Any, ...]) -> dict[str, Any]:
    """A named tuple's columns are its fields. A plain one's are {1}, {2} and so on."""
    return dict(zip(getattr(cells, "_fields", None) or numbered_columns(len(cells)), cells, strict=True))


def _as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, os.PathLike | bytes | str):
        return from_os(os.fsdecode(value))
    try:
        return cell_text(value)
    except TypeError:
        raise UsageError(f"A {type(value).__name__} cannot be given to a command. Make it text first.") from None
