"""How tasks' inputs name files.

A *field* is a column, a place in a tuple, `WHOLE_INPUT`, or a path that the work builds from one of those, such as
`inbox/{name}.pdf` or `{.}.srt`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from fourstate.core.raw_bytes import to_os
from fourstate.core.records import Plan, Work
from fourstate.core.tasklist.path_forms import TEXT_FORMS, in_form
from fourstate.core.tasklist.rows import column_key

WHOLE_INPUT = ""
_WORDS = "*"  # of a line that is a command
_METHOD = rf"\|(?:{'|'.join(TEXT_FORMS)}):[\da-f]*"
_PLACEHOLDER = rf"\{{([\w-]*)(//|/\.|/|\.|(?:{_METHOD})*)\}}"
_SAMPLED = 40
_MOST_TEXTS = 1000  # of one cell


def fields_naming_files(plan: Plan, inputs: Sequence[Any], templates: Callable[[], Iterable[str]]) -> set[str]:
    """It goes by a sample. The `inputs` are those of tasks that have not run, since what a task makes is no input.

    `templates` gives the paths that the work may build. Which of those are outputs is seen as the tasks end.
    """
    sample = _sample(inputs)

    def is_there(path: str) -> bool:
        path_here = os.path.join(plan.folder, to_os(path))
        if not os.path.exists(path_here):  # as most cells are not
            return False
        return os.path.isfile(path_here) or (bool(path) and not plan.work.function and os.path.isdir(path_here))

    def names_a_file(field: str) -> bool:
        return any(is_there(path) for input in sample for _, path in paths_in(input, field))

    if plan.work.lines_are_commands:
        return set(filter(names_a_file, [_WORDS]))
    found = {
        field
        for input in sample
        for field, cell in _cells(input)
        if any(is_there(text) for text in islice(_texts(_stripped(cell) if field else cell), _SAMPLED))
    }
    built = list(filter(_is_more_than_a_cell, templates())) if sample else []
    # A file beside a listed one counts even if it is yet to come.
    return found.union(built if found else filter(names_a_file, built))


def _sample(inputs: Sequence[Any]) -> list[Any]:
    """The first few, some from all over, and the first few that fill a column which is blank in all of those."""
    sample = [*inputs[:_SAMPLED], *inputs[_SAMPLED :: 1 + len(inputs) // _SAMPLED]]
    rows = [input for input in sample if isinstance(input, Mapping)]
    filled = {name for row in rows for name, cell in row.items() if cell not in (None, "", [])}
    for name in {name for row in rows for name in row} - filled:
        sample += islice((row for row in inputs if isinstance(row, dict) and row.get(name)), _SAMPLED)
    return sample


def paths_built_by(command: Work, folder: str) -> set[str]:
    from fourstate.core.tasklist.shell_words import folders_entered, words_read
    from fourstate.engine.commands_run import commands_run

    words = words_read("\n".join(map(" ".join, commands_run(command, 1, folder))))
    folders = ["", *folders_entered(words)]
    return {os.path.join(folder, word.rpartition("=")[2]) for _, word in words for folder in folders}


def is_built(field: str) -> bool:
    return "{" in field and re.search(_PLACEHOLDER, field) is not None


def _is_more_than_a_cell(path: str) -> bool:
    alone = re.fullmatch(_PLACEHOLDER, path)
    return bool(alone[2]) if alone else is_built(path)


def paths_in(input: Any, field: str) -> Iterator[tuple[str, str]]:
    """What may be paths, each after its place. That is the field, with a number if its cell holds several texts."""
    if field == _WORDS:
        from fourstate.core.tasklist.shell_words import INSTALLED, commands_in

        words = (word for command in commands_in(input) for word in command if not word.startswith(INSTALLED))
        yield from ((f"{field}[{at}]", word) for at, word in enumerate(islice(words, _SAMPLED)))
        return
    if is_built(field) and "*" in field:
        from fourstate.engine.file_stamps import matching

        yield from ((f"{field}[{path}]", path) for path in matching(_built(input, field) or ""))
        return
    if is_built(field):
        if path := _built(input, field):
            yield field, path
        return
    cell = input if field == WHOLE_INPUT else _cell(input, field)
    if isinstance(cell, str):
        yield field, cell
    elif field != WHOLE_INPUT:
        yield from ((f"{field}[{at}]", text) for at, text in enumerate(islice(_texts(cell), _MOST_TEXTS)))


def _built(input: Any, field: str) -> str | None:
    path, *rest = re.split(_PLACEHOLDER, field)
    path = os.path.expanduser(os.path.expandvars(path))  # only now, since the log keeps no variable's value
    for column, form, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        cell = input if isinstance(input, str | int) else _cell(input, column)
        if not isinstance(cell, str | int) or cell == "":
            return None
        path += in_form(str(cell), form) + after
    return path


def _cells(input: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(input, Mapping):
        return ((column_key(str(name)), cell) for name, cell in input.items())
    if isinstance(input, list):
        return ((str(at), cell) for at, cell in enumerate(input[:_SAMPLED]))
    return iter([(WHOLE_INPUT, input)])


def _cell(input: Any, column: str) -> Any:
    wanted = column_key(column)
    return _stripped(next((cell for field, cell in _cells(input) if field == wanted), None))


def _stripped(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else cell


def _texts(cell: Any) -> Iterator[str]:
    if isinstance(cell, str):
        yield cell
    elif isinstance(cell, list | dict):
        for part in islice(cell.values() if isinstance(cell, dict) else cell, _MOST_TEXTS):
            yield from _texts(part)
