"""From what `fourstate add` is given, which says little about its format, to tasks in the form that the batch has."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec

from fourstate.api.adding import Adder
from fourstate.api.lists import GivenList, list_from_python, read_for_batch, read_given_list, read_sources
from fourstate.api.location import Location
from fourstate.core.raw_bytes import to_os
from fourstate.core.records import Listed
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import MAX_INPUT_BYTES
from fourstate.errors import UsageError
from fourstate.lists.added_text import AddedText
from fourstate.lists.formats import EXTENSIONS, ListOptions, Source
from fourstate.lists.headers import header_keys
from fourstate.lists.list_file import ListFile, excerpt
from fourstate.lists.source import read_bytes

Say = Callable[[str], None]
_NOT_BY_LINE = ("json", "xlsx")
_MOST_TRIED_SINGLY = 1000  # lines. More at once come from a file, not from a feed
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def add_from_python(location: Location, items: Any, say: Say, *, first: bool, key: Any, after: Any) -> list[str]:
    with Adder(location, first=first) as adder:
        if isinstance(items, os.PathLike):
            add_file(adder, os.fspath(items), say, {})
        elif adder.plan.work.function is not None:
            adder.add_items(items, key, after)
        elif after is not None:
            raise UsageError("For a command, added rows follow the batch's own order column, so leave out after=.")
        else:
            adder.add_lines_or_rows(list_from_python(items, None), say)
        return adder.addition.ids


def add_arguments(adder: Adder, items: Sequence[str], say: Say, how: Mapping[str, Any]) -> None:
    if not all(map(str.strip, items)):
        raise UsageError("One of the items is blank, so nothing was added.")
    _add(adder, _read_arguments(adder.listed, items, say, how), say)


def _read_arguments(listed: Listed, items: Sequence[str], say: Say, how: Mapping[str, Any]) -> GivenList:
    text = AddedText(listed, ListOptions(name="the argument", **how), is_arguments=True)
    parts = [text.read(os.fsencode(to_os(item)), at) for at, item in enumerate(items)]
    for part in parts:
        _tell_notes(part, say)
    tasks = [task for part in parts for task in part.items]
    if text.header_line and not tasks:
        raise UsageError(f"That is a header, with no rows. If it is a task, say {option('no_header', True)}.")
    return list_from_python(tasks, None)


def id_as_added(listed: Listed, typed: str) -> str | None:
    """The id that `add` gives to this argument, if it takes it as one task."""
    with suppress(UsageError, ValueError):
        (id,) = _read_arguments(listed, [typed], lambda _: None, {}).identified(listed.rule, "once").ids
        return id
    return None


def add_sources(adder: Adder, sources: Sequence[Source], say: Say, how: Mapping[str, Any]) -> None:
    """What follows `:::` and `::::`."""
    if len(sources) > 1:
        _add(adder, read_sources(sources, say, None, **how), say)
    elif sources[0].file is None:
        add_arguments(adder, sources[0].values, say, how)
    else:
        add_file(adder, sources[0].file, say, how)


def add_file(adder: Adder, file: str, say: Say, how: Mapping[str, Any]) -> None:
    """A file whose name tells its format is read as `run` would read it. Any other is read as standard input is."""
    listed = adder.listed
    format = how.get("format") or EXTENSIONS.get(os.path.splitext(file)[1].lower(), "lines")
    is_own = os.path.realpath(file) == listed.source
    is_bare_rows = format == "lines" or (format in ("csv", "tsv") and how.get("no_header"))
    if is_own or not (is_bare_rows and (listed.columns or listed.form)) or os.path.isdir(file):
        adder.puts_back = not is_own  # as when the `run` is typed again
        _add(adder, read_for_batch(listed, file, say, **how), say)
    elif listed.form and listed.form.is_folder and not how.keys() - {"encoding"}:
        add_arguments(adder, [file], say, how)
    else:
        try:
            content = read_bytes(to_os(file), format, bool(how.get("null"))).read()
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
        typed = how if format == "lines" else {**how, "format": format}
        add_stream(adder, iter([content]), say, {**typed, "name": file})


def add_stream(
    adder: Adder, bursts: Iterator[bytes], say: Say, how: Mapping[str, Any], goes_on: Callable[[], bool] = lambda: False
) -> None:
    """Add each task once its line is whole. A format that does not go by lines is read to its end first.

    While the writer `goes_on`, as one that watches a folder does, a line that is refused costs only that line.
    """
    end = b"\0" if how.get("null") else b"\n"
    begun = b""
    while end not in begun.lstrip() and len(begun) <= MAX_INPUT_BYTES and (burst := next(bursts, b"")):
        begun += burst
    if not begun.strip():
        return
    listed = adder.listed
    text = AddedText(listed, ListOptions(**how))
    format = text.format_of(begun)
    is_table = format in ("csv", "tsv")
    is_wide = begun.startswith(_UTF_16_MARKS) or "16" in how.get("encoding", "")
    if format in _NOT_BY_LINE or is_wide or how.get("header_row", 1) > 1 or (is_table and not listed.columns):
        whole = {**how, "format": format, "named": header_keys(listed.columns)}
        _add(adder, read_given_list(None, say, content=b"".join([begun, *bursts]), **whole), say)
        return

    def add_lines(lines: bytes, before: int) -> None:
        if lines.strip(b" \t\r\n\0"):
            content = text.read(lines, before)
            _tell_notes(content, say)
            _add(adder, GivenList(content), say)

    is_quoted = is_table and len(listed.columns or ()) > 1
    for before, lines in _numbered(_whole_lines(chain([begun], bursts), end, quoted=is_quoted), end, 0):
        try:
            add_lines(lines, before)
        except UsageError:
            if text.is_header_in_doubt or lines.count(end) > _MOST_TRIED_SINGLY or not goes_on():
                raise
            singles = _whole_lines((line + end for line in lines.split(end)), end, quoted=is_quoted)
            for at, line in _numbered(singles, end, before):
                try:
                    add_lines(line, at)
                except UsageError as why:
                    adder.addition.refused += 1
                    say(f"{why}\nLine {at + 1} is left out. The lines after it are still taken.")


def _tell_notes(content: ListFile, say: Say) -> None:
    for note in content.notes:
        say(note)


def _numbered(pieces: Iterable[bytes], end: bytes, before: int) -> Iterator[tuple[int, bytes]]:
    """Each piece, with the number of lines before it."""
    for piece in pieces:
        yield before, piece
        before += piece.count(end)


def _whole_lines(bursts: Iterable[bytes], end: bytes, *, quoted: bool) -> Iterator[bytes]:
    pending = b""
    for burst in bursts:
        pending += burst
        cut = pending.rfind(end) + 1
        quotes = pending.count(b'"', 0, cut) if quoted else 0
        while quotes % 2:  # that line ends inside a cell
            earlier = pending.rfind(end, 0, cut - 1) + 1
            quotes -= pending.count(b'"', earlier, cut)
            cut = earlier
        if len(pending) - cut > 6 * MAX_INPUT_BYTES:
            cut = len(pending)  # the reader refuses it
        yield pending[:cut]
        pending = pending[cut:]
    yield pending


def _add(adder: Adder, given: GivenList, say: Say) -> None:
    if given.content.header_doubt:
        raise UsageError(given.content.header_doubt)
    if adder.plan.work.function is None:
        adder.add_lines_or_rows(given, say)
    elif given.content.columns is not None or adder.takes_text:
        adder.add_items(given.content.items)
    else:
        adder.add_items([_as_json(str(line)) for line in given.content.items])


def _as_json(line: str) -> Any:
    try:
        return msgspec.json.decode(line)
    except msgspec.MsgspecError:
        raise UsageError(f"This batch's items are not text, so give each as JSON. {excerpt(line)} is not.") from None
