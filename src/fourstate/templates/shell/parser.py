"""Reads a script into an outline: its pipelines, their commands, and the quoting at each placeholder.

It is lenient, since the shell itself is asked whether a script is valid.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from fourstate.errors import UsageError
from fourstate.templates.placeholders import Placeholder
from fourstate.templates.shell.outline import Command, Edit, Outline, Pipeline, Quoting, Word
from fourstate.templates.shell.words import BLANKS, OPERATOR, REDIRECTION, WordReader, ends_in_escape, unclosed

_WORD_END = r"(?=[ \t\n;&|<>()]|\Z)"
_OPENER = re.compile(r"(\{|if|while|until|for|select|case|function|\[\[)" + _WORD_END)
_MIDDLE_OR_CLOSER = re.compile(r"(then|elif|else|do|\}|fi|done|esac)" + _WORD_END)
_PREFIX = re.compile(r"(!|time(?: +-p)?)[ \t]+")
_DO = re.compile(r"(?:do|\{)" + _WORD_END)
_ESAC = re.compile("esac" + _WORD_END)
_END_OF_TEST = re.compile(r"\]\]" + _WORD_END)
_END_OF_CASE_ITEM = re.compile(r";;&?|;&")
_PIPE = re.compile(r"\|&|\|(?!\|)")
_NO_PARAMETERS = re.compile(r"[ \t]*\([ \t]*\)")
_CLOSER_OF = {"{": "}", "if": "fi", "while": "done", "until": "done"}


def parse(text: str, placeholders: Sequence[Placeholder] = ()) -> Outline:
    """`text` has a MARK for each of the placeholders."""
    outline = Outline(text, list(placeholders))
    outline.top = _Parser(text, outline, range(len(text) + 1)).commands()
    return outline


class _AwaitedDocument(NamedTuple):
    """A here-document whose body begins on the next line."""

    command: Command
    end_mark: str
    end_mark_span: tuple[int, int]
    is_quoted: bool
    is_indented: bool


class _Parser(WordReader):
    _awaited: tuple[_AwaitedDocument, ...] = ()

    def commands(self, closer: str = "") -> list[Pipeline]:
        pipelines: list[Pipeline] = []
        with self.nested():
            while self._skip_empty_lines():
                if closer == "esac" and (self.take(_END_OF_CASE_ITEM) or _ESAC.match(self.text, self.at)):
                    return pipelines
                if reserved := self.take(_MIDDLE_OR_CLOSER):
                    if reserved[0] == closer:
                        return pipelines
                elif self.text[self.at] in ";&|)" and not REDIRECTION.match(self.text, self.at):
                    operator = self.take(OPERATOR)
                    assert operator
                    if operator[0] == closer:
                        return pipelines
                    if pipelines:
                        pipelines[-1].terminator = operator[0]
                else:
                    pipelines.append(self._pipeline())
        if closer == ")":
            raise unclosed("a (")
        return pipelines

    def _skip_empty_lines(self) -> bool:
        """Passes blanks, comments, line ends and the here-documents after those. False at the end of the text."""
        while self.take(BLANKS) and not self.ended:
            if self.text[self.at] == "#":
                self.comment()
            elif self.skip("\n"):
                self._documents()
            else:
                return True
        return False

    def _pipeline(self) -> Pipeline:
        is_prefixed = False
        while self.take(_PREFIX):
            is_prefixed = True
        pipeline = Pipeline(self.offsets[self.at])
        pipeline.is_prefixed = is_prefixed
        while True:
            pipeline.commands.append(self._command())
            pipeline.end = self.offsets[self.at]
            self.take(BLANKS)
            if not self.take(_PIPE):
                break
            pipeline.joints.append(self.offsets[self.at])
            self._skip_empty_lines()
        self.outline.pipelines.append(pipeline)
        return pipeline

    def _command(self) -> Command:
        """Reads one command, and stops right after its last word."""
        command = Command()
        self._compound(command)
        while True:
            end = self.at
            self.take(BLANKS)
            if redirection := self.take(REDIRECTION):
                self._redirection(command, redirection[1], redirection[2])
            elif not command.is_simple or self.ended or self.text[self.at] == "#":
                break
            elif len(command.words) == 1 and self.take(_NO_PARAMETERS):
                return self._function()
            elif OPERATOR.match(self.text, self.at):
                break
            else:
                command.words.append(self.word())
        self.at = end
        if command.words and command.words[0].text == "set":
            self.outline.sets_arguments |= any(word.text == "--" or word.placeholders for word in command.words)
        return command

    def _compound(self, command: Command) -> None:
        """Reads a compound command, if one begins here."""
        if self.skip("(("):
            self.outline.bash_syntax.append("((…))")
            self.arithmetic(")", "((…))", opened=2)
        elif self.skip("("):
            command.body = self.commands(")")
        elif not (opener := self.take(_OPENER)):
            return
        elif opener[0] in _CLOSER_OF:
            command.body = self.commands(_CLOSER_OF[opener[0]])
        elif opener[0] == "case":
            command.body = self._case()
        elif opener[0] == "[[":
            command.words = self._test()
        elif opener[0] == "function":
            self.take(BLANKS)
            self.word()
            self.take(_NO_PARAMETERS)
            command.body = self._function().body
        else:
            self._loop(command)
        command.is_simple = False

    def _function(self) -> Command:
        self.outline.sets_arguments = True
        self._skip_empty_lines()
        with self.nested():
            return self._command()

    def _loop(self, command: Command) -> None:
        """Reads the rest of a `for` or `select`. Its words are `for`, the variable and its values."""
        self.take(BLANKS)
        if self.skip("(("):
            self.arithmetic(")", "((…))", opened=2)
        command.words = [Word("for")]
        while self.take(BLANKS) and not self.ended and not OPERATOR.match(self.text, self.at):
            if self.text[self.at] in "#<>" or (len(command.words) <= 2 and _DO.match(self.text, self.at)):
                break
            command.words.append(self.word())
        self.skip(";")
        self._skip_empty_lines()
        opener = self.take(_DO)
        command.body = self.commands("}" if opener and opener[0] == "{" else "done")

    def _case(self) -> list[Pipeline]:
        for _ in ("the subject", "in"):
            self._skip_empty_lines()
            self.word()
        body = []
        while self._skip_empty_lines() and not self.take(_ESAC):
            while self._skip_empty_lines() and not self.skip(")"):
                if not self.take(OPERATOR) and not self.take(REDIRECTION):
                    self.word()
            body += self.commands("esac")
        return body

    def _test(self) -> list[Word]:
        self.outline.bash_syntax.append("[[ … ]]")
        words = [Word("[[")]
        while self._skip_empty_lines() and not self.take(_END_OF_TEST):
            if not self.take(OPERATOR) and not self.take(REDIRECTION):
                words.append(self.word())
        return words

    def _redirection(self, command: Command, descriptor: str, operator: str) -> None:
        command.is_redirected = True
        self.take(BLANKS)
        start = self.at
        target = self.word()
        if operator.startswith("&"):
            self.outline.bash_syntax.append(operator)
        if operator in ("<<", "<<-"):
            if target.placeholders:
                raise UsageError(f"{target.placeholders[0]} is the end mark of a here-document. Use a fixed word.")
            document = _AwaitedDocument(
                command=command,
                end_mark=target.text,
                end_mark_span=(start, self.at),
                is_quoted=any(quote in self.text[start : self.at] for quote in "'\"\\"),
                is_indented=operator == "<<-",
            )
            self._awaited += (document,)
        elif operator == "<<<":
            command.documents.append(target)
        elif operator == ">&":
            self.outline.evaluated.append((target, "the target of >& (write > FILE 2>&1)"))
        elif operator == "<" and descriptor in ("", "0"):
            command.reads_from = target
        elif ">" in operator and descriptor in ("", "1"):
            command.writes_to = target

    def _documents(self) -> None:
        awaited = self._awaited
        self._awaited = ()
        for document in awaited:
            self.outline.is_plain = False
            start = self.at
            end = self._skip_body(document)
            body = Word()
            if not document.is_quoted:
                self.reader_of(range(start, end), end).double_quoted(body, "")
            else:
                self.literal(body, self.text[start:end], Quoting.DOUBLE)
                if body.placeholders:
                    self._unquote(document, start, end)
            document.command.documents.append(body)

    def _skip_body(self, document: _AwaitedDocument) -> int:
        """Reads past a here-document's end mark, and returns where its body ends."""
        is_continued = False
        while not self.ended:
            start = self.at
            line = self.line()
            self.skip("\n")
            if not is_continued and document.end_mark == (line.lstrip("\t") if document.is_indented else line):
                return start
            is_continued = not document.is_quoted and ends_in_escape(line)
        return self.at

    def _unquote(self, document: _AwaitedDocument, start: int, end: int) -> None:
        """The shell fills in nothing under <<'EOF'. So it becomes <<EOF, with the rest of its text escaped."""
        in_backticks = self.text != self.outline.text
        if in_backticks or not re.fullmatch(r"[\w.-]+", document.end_mark):
            raise UsageError(
                "A placeholder cannot be filled in this quoted here-document. "
                f"Write <<{document.end_mark} without quotes, or pass the value as an argument."
            )
        self.outline.edits.append(Edit(*document.end_mark_span, document.end_mark))
        for special in re.compile(r"[\\$`]").finditer(self.text, start, end):
            self.outline.edits.append(Edit(special.start(), special.start(), "\\"))
