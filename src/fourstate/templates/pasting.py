"""Values written so that a shown command does the same when it is pasted into a shell."""

from __future__ import annotations

import re
import shlex

from fourstate.templates.shell.outline import Quoting


def command_line(argv: list[str]) -> str:
    return " ".join([quote(argv[0], always="=" in argv[0]), *map(quote, argv[1:])])


def quote(text: str, always: bool = False) -> str:
    """One shell word, on one line, with nothing in it that a terminal would act on."""
    if not text.isprintable():
        return "$'" + "".join(map(_escape, text)) + "'"
    quoted = shlex.quote(text)
    return f"'{text}'" if always and quoted == text else quoted


def _escape(char: str) -> str:
    if named := {"\n": r"\n", "\t": r"\t", "\r": r"\r", "\\": r"\\", "'": r"\'"}.get(char):
        return named
    if char.isprintable():
        return char
    return "".join(f"\\{byte:03o}" for byte in char.encode(errors="surrogateescape"))


def as_typed_between(value: str, quoting: Quoting, before: str, after: str) -> str:
    """A value as it would be typed between `before` and `after`."""
    if quoting is Quoting.COMMENT:
        return quote(value)
    harmless = bool(re.fullmatch(r"[\w./:+-]+", value))
    if quoting is Quoting.BARE:
        is_argument = re.search(r"([^;&|(] |[<>])[\w./=-]*\Z", before[-200:]) and not after.startswith(("<", ">"))
        return value if harmless and is_argument else quote(value, always=True)
    if quoting in (Quoting.SINGLE, Quoting.ANSI):
        if harmless and "\\" not in before:
            return value
        return str(quoting.value).replace('"@"', quote(value, always=True))
    if harmless and before and not re.search(r"\$\w*\Z", before[-200:]):
        return quoting.around(value)
    return quoting.around(f'"{quote(value, always=True)}"')
