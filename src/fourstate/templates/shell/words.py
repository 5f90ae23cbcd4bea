"""Reads a script's words: quotes, escapes and expansions. The parser builds on it.

Values never enter a script's text, so a mistake here can misquote a value but not execute it.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Self

from fourstate.errors import UsageError
from fourstate.templates.placeholders import MARK, Placeholder
from fourstate.templates.shell.outline import Outline, Pipeline, Quoting, Word

MAX_DEPTH = 40
BLANKS = re.compile(r"(?:[ \t]|\\\n)*+")
REDIRECTION = re.compile(r"(\d*+)(<<<|<<-|<<|&>>?|>>|<&|>&|<>|>\||[<>](?!\())")
OPERATOR = re.compile(r";;&?|;&|&&|\|\||\|&|[;&|()\n]")

_ORDINARY = re.compile(r"""[^\0\\'"`$ \t\n;&|<>(){}\[\]]++""")
_EXPANDS = re.compile(r"[*?\[{~]")
_BRACE_LIST = re.compile(r"\{[^\s{}'\"]*(?:,|\.\.)[^\s{}'\"]*\}")
_ANSI_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_PARAMETER = re.compile(r"([#!]?)(\w++|[@*#?$!-])|")
_VARIABLE = re.compile(r"\$([A-Za-z_]\w*+|[\d@*#?$!-]|)")
_ARRAY_NAME = re.compile(r"[A-Za-z_]\w*+(?=\[[^\]\[\n]*+\]\+?=)")
_WORD_ENDS = " \t\n;&|<>()"


def unclosed(what: str) -> UsageError:
    return UsageError(f"The script has {what} that is never closed. Check its quoting.")


class WordReader(ABC):
    def __init__(self, text: str, outline: Outline, offsets: Sequence[int], depth: int = 0) -> None:
        """`text` is the script or a part of it. `offsets` says where each position of it is in the whole."""
        self.text = text
        self.outline = outline
        self.offsets = offsets
        self.depth = depth
        self.at = 0

    @abstractmethod
    def commands(self, closer: str = "") -> list[Pipeline]:
        """Reads commands past the closer, or to the end."""

    @property
    def ended(self) -> bool:
        return self.at == len(self.text)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.at)
        if match:
            self.at = match.end()
        return match

    def skip(self, prefix: str) -> bool:
        found = self.text.startswith(prefix, self.at)
        if found:
            self.at += len(prefix)
        return found

    def line(self) -> str:
        start = self.at
        end = self.text.find("\n", start)
        self.at = len(self.text) if end < 0 else end
        return self.text[start : self.at]

    def comment(self) -> None:
        self.outline.quotings += [Quoting.COMMENT] * self.line().count(MARK)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise UsageError(f"The script nests more than {MAX_DEPTH} deep. Move it to a file, and run that.")
        try:
            yield
        finally:
            self.depth -= 1

    def reader_of(self, positions: Sequence[int], end: int) -> Self:
        """A reader for the characters at `positions`, which make a text of their own that stops at `end`."""
        text = "".join(self.text[at] for at in positions)
        offsets = [self.offsets[at] for at in [*positions, end]]
        return type(self)(text, self.outline, offsets, self.depth)

    def next_placeholder(self, ahead: int = 0) -> Placeholder:
        return self.outline.placeholders[len(self.outline.quotings) + ahead]

    def mark(self, word: Word, quoting: Quoting) -> None:
        word.placeholders.append(self.next_placeholder())
        word.text += MARK
        self.outline.quotings.append(quoting)

    def literal(self, word: Word, text: str, quoting: Quoting) -> None:
        first, *rest = text.split(MARK)
        word.text += first
        for piece in rest:
            self.mark(word, quoting)
            word.text += piece

    def word(self) -> Word:
        word = Word()
        if name := self.take(_ARRAY_NAME):
            self.skip("[")
            self.arithmetic("]", "a subscript")
            word.text = name[0]
        while not self.ended:
            if self.skip("<(") or self.skip(">("):
                self._substitute(word, self.commands(")"), "<()")
            elif word.text.endswith("=") and self.skip("("):
                self._array(word)
            elif word.text.endswith(tuple("?*+@")) and self.skip("("):
                self._until(word, ")", "a (")
            elif self.text[self.at] in _WORD_ENDS:
                break
            else:
                self._unquoted(word)
        return word

    def _unquoted(self, word: Word) -> None:
        start = self.at
        if braces := _BRACE_LIST.match(self.text, start):
            self.outline.bash_syntax.append(braces[0].replace(MARK, "…"))
        self._piece(word)
        if self.text[start] not in "'\"" and _EXPANDS.search(self.text, start, self.at):
            word.is_literal = False

    def _array(self, word: Word) -> None:
        with self.nested():
            while self.take(BLANKS) and not self.skip(")"):
                if self.ended:
                    raise unclosed("a (")
                if self.text[self.at] == "#":
                    self.comment()
                elif self.skip("["):
                    self.arithmetic("]", "a subscript")
                elif not self.take(OPERATOR) and not self.take(REDIRECTION):
                    element = self.word()
                    word.text += " " + element.text
                    word.placeholders += element.placeholders
                    word.variables += element.variables
                    word.substitutions += element.substitutions

    def _piece(self, word: Word, in_double: bool = False) -> None:
        """Reads one unit of a word: a run of letters, a quoted string, an escape or an expansion."""
        char = self.text[self.at]
        if ordinary := self.take(_ORDINARY):
            word.text += ordinary[0]
        elif not in_double and (ansi := self.take(_ANSI_STRING)):
            self._ansi_string(word, ansi[1])
        elif char == "$":
            self._expansion(word, in_double)
        elif char == "`":
            self._backticks(word, in_double)
        elif self.skip(MARK):
            self.mark(word, Quoting.DOUBLE if in_double else Quoting.BARE)
        elif self.skip('"'):
            self.double_quoted(word, '"')
        elif not in_double and self.skip("'"):
            self._single_quoted(word)
        elif self.skip("\\"):
            self._escape(word, in_double)
        else:
            word.text += char
            self.at += 1

    def _single_quoted(self, word: Word) -> None:
        end = self.text.find("'", self.at)
        if end < 0:
            raise unclosed("a ' quote")
        self.literal(word, self.text[self.at : end], Quoting.SINGLE)
        self.at = end + 1

    def _escape(self, word: Word, in_double: bool) -> None:
        char = self.text[self.at : self.at + 1]
        if char == MARK:
            raise self._after_backslash()
        self.at += len(char)
        word.is_literal = False
        if in_double and char not in '$`"\\\n':
            word.text += "\\"
        word.text += char.strip("\n")

    def _after_backslash(self, ahead: int = 0) -> UsageError:
        return UsageError(
            f"{self.next_placeholder(ahead)} is after a backslash. "
            "Remove the backslash, or double the braces to keep them as text."
        )

    def _ansi_string(self, word: Word, body: str) -> None:
        self.outline.bash_syntax.append("$'…'")
        word.is_literal = False
        pieces = body.split(MARK)
        word.text += pieces[0]
        for before, after in pairwise(pieces):
            if ends_in_escape(before):
                raise self._after_backslash()
            self.mark(word, Quoting.ANSI if "\\" in after else Quoting.SINGLE)
            word.text += after

    def double_quoted(self, word: Word, closer: str) -> None:
        """Reads past the closing quote or, for a here-document, to the end."""
        while not (closer and self.skip(closer)):
            if self.ended:
                if closer:
                    raise unclosed('a " quote')
                return
            if self.skip("\\" + MARK):
                word.text += "\\"
                self.mark(word, Quoting.AFTER_BACKSLASH)
            elif self.skip('"'):
                word.text += '"'
            else:
                self._piece(word, in_double=True)

    def _until(self, word: Word, closer: str, what: str, in_double: bool = False, opened: int = 1) -> None:
        """Reads past the closer, minding quotes and, except in ${…}, nested brackets."""
        opener = {")": "(", "]": "["}.get(closer)
        with self.nested():
            while opened:
                if self.ended:
                    raise unclosed(what)
                if self.text[self.at] == opener:
                    opened += 1
                elif self.text[self.at] == closer:
                    opened -= 1
                self._piece(word, in_double)

    def arithmetic(self, closer: str, what: str, opened: int = 1) -> None:
        expression = Word()
        self._until(expression, closer, what, opened=opened)
        self.outline.arithmetic.append(expression)

    def _substitute(self, word: Word, commands: list[Pipeline], shown: str = "$()") -> None:
        word.substitutions += commands
        word.text += shown
        word.is_literal = False

    def _backticks(self, word: Word, in_double: bool) -> None:
        match = self.take(_BACKTICKS)
        if not match:
            raise unclosed("a ` quote")
        before, escaped_mark, _ = match[1].partition("\\" + MARK)
        if escaped_mark:
            raise self._after_backslash(before.count(MARK))
        self.outline.is_plain = False
        # The shell drops these backslashes before it reads the commands.
        escape = re.compile(r'\\[$`\\"]' if in_double else r"\\[$`\\]")
        dropped = {found.start() for found in escape.finditer(self.text, *match.span(1))}
        inner = self.reader_of([at for at in range(*match.span(1)) if at not in dropped], match.end(1))
        self._substitute(word, inner.commands())

    def _expansion(self, word: Word, in_double: bool) -> None:
        word.is_literal = False
        if self.skip("$(("):
            self.arithmetic(")", "$((…))", opened=2)
            word.text += "$()"
        elif self.skip("$["):
            self.outline.bash_syntax.append("$[…]")
            self.arithmetic("]", "$[…]")
            word.text += "$()"
        elif self.skip("$("):
            self._substitute(word, self.commands(")"))
        elif self.skip("${"):
            self._parameter(word, in_double)
        elif variable := self.take(_VARIABLE):
            word.text += variable[0]
            word.variables.append(variable[1])
            self.outline.variables.add(variable[1])
            if self.text.startswith("[" + MARK, self.at):  # a subscript, in zsh
                subscript = Word(MARK)
                subscript.placeholders.append(self.next_placeholder())
                self.outline.zsh_arithmetic.append(subscript)

    def _parameter(self, word: Word, in_double: bool) -> None:
        """Reads what follows `${`."""
        parameter = self.take(_PARAMETER)
        assert parameter
        name = parameter[2] or ""
        self.outline.variables.add(parameter[0])
        word.text += "${" + parameter[0]
        if parameter[1] != "#":  # a length says nothing of the text
            word.variables.append(name)
        if self.skip("["):
            self.arithmetic("]", "a subscript")
        operator = self.text[self.at : self.at + 2]
        if parameter[1] == "!" or operator == "@P":
            indirect = Word()
            indirect.variables.append(name)
            self.outline.evaluated.append((indirect, "an indirect ${…}"))
        if operator.startswith(("/", "^", ",")):
            self.outline.bash_syntax.append(f"${{{name}{operator[0]}…}}")
        is_default = operator.removeprefix(":").startswith(tuple("-=?+"))
        if operator.startswith(":") and not is_default:
            self.outline.bash_syntax.append(f"${{{name}:…}}")
            self.arithmetic("}", "a ${")
            word.text += "}"
            return
        if operator.startswith(MARK):
            raise UsageError(f"{self.next_placeholder()} is in a variable's name. Put it in the variable's value.")
        before = len(word.placeholders)
        # Within double quotes, ' still quotes in a pattern, but not in a default value.
        self._until(word, "}", "a ${", in_double and is_default)
        if len(word.placeholders) > before:
            self.outline.is_plain = False


def ends_in_escape(text: str) -> bool:
    backslashes = len(text) - len(text.rstrip("\\"))
    return backslashes % 2 == 1
