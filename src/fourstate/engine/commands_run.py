"""The commands that a step comes to, once its shell scripts are opened and its plain variables are filled in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from fourstate.core.raw_bytes import to_os
from fourstate.core.records import Work
from fourstate.core.tasklist.shell_words import (
    commands_in,
    first_step_text,
    has_shell_shebang,
    program_of,
    without_comments,
)

_LARGEST_SCRIPT = 20_000
_DEEPEST = 2
_VARIABLE = re.compile(r"\$(\d|@|[A-Za-z_]\w*)")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")
_ASSIGNMENT = re.compile(r"(?:export |local |readonly )?(\w+)=(\S*)")
_PLACEHOLDER = re.compile(r"(?<!\$)\{[\w/.-]*\}")


def commands_run(work: Work, step: int, folder: str) -> list[list[str]]:
    """The words of each. It is a rough reading, which takes no account of quotes or branches."""
    text = first_step_text(work) if step == 1 else work.then[step - 2]
    if step == 1 and not _PLACEHOLDER.search(text):
        text += " {}"
    return list(_opened(text, {}, folder, _DEEPEST))


def _opened(text: str, variables: dict[str, str], folder: str, depth: int) -> Iterator[list[str]]:
    def value_of(found: re.Match[str]) -> str:
        return variables.get(found[1], found[0])

    for line in _lines(text):
        for command in commands_in(line):
            words = _VARIABLE.sub(value_of, " ".join(command)).split()
            program = program_of(words)
            if assignment := _ASSIGNMENT.fullmatch(" ".join(words)):
                variables[assignment[1]] = assignment[2]
            elif depth and (script := _shell_script(os.path.join(folder, to_os(program)))):
                given = words[words.index(program) + 1 :]
                end = next((at for at, word in enumerate(given) if word[0] in "<>"), len(given))
                arguments = {str(number): word for number, word in enumerate(given[:end], 1)}
                yield from _opened(script, {**arguments, "@": " ".join(given[:end])}, folder, depth - 1)
                yield given[end:]
            else:
                yield words


def _lines(text: str) -> Iterator[str]:
    """With no quotes. What is inside `$(…)` comes first, as a line of its own."""
    text = re.sub(r"\$\{(\w+)\}", r"$\1", re.sub("[\"']", "", text.replace("\\\n", " ")))
    for line in text.splitlines():
        yield from _SUBSTITUTION.findall(line)
        yield _SUBSTITUTION.sub("$?", line)


def _shell_script(path: str) -> str | None:
    """Its text without comments, if its arguments can be followed through it."""
    try:
        if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_SCRIPT:
            return None
        with open(path, errors="replace") as file:
            text = file.read()
    except (OSError, ValueError):
        return None
    is_shell = path.endswith(".sh") or has_shell_shebang(text)
    return without_comments(text) if is_shell and not re.search(r"\b(?:shift|getopts)\b", text) else None
