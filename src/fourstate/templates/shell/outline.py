"""What the parser finds in a script."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from fourstate.templates.placeholders import Placeholder


class Quoting(Enum):
    """Each value is what replaces a placeholder there, with @ for the expansion of its variable."""

    BARE = '"@"'
    DOUBLE = "@"
    AFTER_BACKSLASH = "\\@"
    SINGLE = "'\"@\"'"
    ANSI = "'\"@\"$'"
    COMMENT = ""

    def around(self, expansion: str) -> str:
        return self.value.replace("@", expansion)


class Word:
    """One word of a command, or the body of a here-document."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        """Without its quotes. A variable stays as typed, `$(…)` is `$()`, and `<(…)` is `<()`."""
        self.placeholders: list[Placeholder] = []
        """One for each MARK in the text."""
        self.variables: list[str] = []
        self.substitutions: list[Pipeline] = []
        """The commands whose output becomes part of it."""
        self.is_literal = True
        """Whether the shell does no more to it than remove its quotes."""


def word_of(text: str, placeholders: Sequence[Placeholder]) -> Word:
    word = Word(text)
    word.placeholders = list(placeholders)
    return word


def joined(words: list[Word]) -> Word:
    whole = Word(" ".join(word.text for word in words))
    for word in words:
        whole.placeholders += word.placeholders
        whole.variables += word.variables
        whole.substitutions += word.substitutions
    return whole


class Command:
    """A simple command, which has words, or a compound one (`if`, `for`, `{ }`…), which has a body."""

    def __init__(self) -> None:
        self.words: list[Word] = []
        self.body: list[Pipeline] = []
        self.is_simple = True
        self.is_redirected = False
        self.documents: list[Word] = []
        """The here-documents and here-strings that it reads."""
        self.reads_from: Word | None = None
        self.writes_to: Word | None = None


class Pipeline:
    """One command, or several joined by `|`. Offsets count from the start of the whole script."""

    def __init__(self, start: int) -> None:
        self.commands: list[Command] = []
        self.start = start
        self.end = start
        self.joints: list[int] = []
        """The offset just past each `|`."""
        self.is_prefixed = False
        """By `!` or `time`."""
        self.terminator = ""
        """The operator after it, such as `&&` or `&`."""


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


class Outline:
    def __init__(self, text: str, placeholders: list[Placeholder]) -> None:
        self.text = text
        self.placeholders = placeholders
        self.quotings: list[Quoting] = []
        """The quoting in force at each placeholder."""
        self.top: list[Pipeline] = []
        self.pipelines: list[Pipeline] = []
        """All of them, however deeply nested."""
        self.arithmetic: list[Word] = []
        self.zsh_arithmetic: list[Word] = []
        self.evaluated: list[tuple[Word, str]] = []
        """The other words that the shell's syntax evaluates a second time, each with the construct's name."""
        self.edits: list[Edit] = []
        """What must change for the placeholders in quoted here-documents to be filled."""
        self.variables: set[str] = set()
        """Those that it expands, such as "1" and "@"."""
        self.sets_arguments = False
        """Whether $1 may be something of its own: it defines a function or calls `set --`."""
        self.is_plain = True
        """Whether it is free of backticks, here-documents and ${…} with a placeholder inside."""
        self.bash_syntax: list[str] = []
        """What sh would accept, and read in another way."""


def edited(text: str, edits: list[Edit]) -> str:
    pieces = []
    done = 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        pieces += [text[done : edit.start], edit.replacement]
        done = edit.end
    return "".join(pieces) + text[done:]
