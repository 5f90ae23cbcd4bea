"""A script that fourstate runs itself: -c, --then, --inspect, --unclaimed, --notify or a line of --commands."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import Any, NamedTuple

from fourstate.core.raw_bytes import to_os
from fourstate.errors import UsageError
from fourstate.system.programs import find_bash
from fourstate.templates.code_uses import uses_in_script
from fourstate.templates.pasting import command_line, quote
from fourstate.templates.placeholders import MARK, Filling, Parts, Vocabulary, placeholders_in, unmarked
from fourstate.templates.plain_values import CodeUse
from fourstate.templates.script import Script
from fourstate.templates.shell import dash, pipelines
from fourstate.templates.shell.bash import BUILT_IN, SH, check_sh_will_do, exported_functions, on_path
from fourstate.templates.shell.outline import edited
from fourstate.templates.shell.parser import parse
from fourstate.templates.template import (
    Arguments,
    as_word,
    check_loose_words,
    parse_command_text,
    split_at_gaps,
    warn_if_alone,
)

_PROGRAM_NAME = re.compile(r"[\w./+][\w./+-]*")
_BEGINS_WITH_A_VALUE = rf"\s*{MARK}(\s|$|[|;&<>])"
_SAME_AS_THEIR_PROGRAMS = ("true", "false")
_NOTHING = ":"
_ONLY_IN_DASH = "chdir"


class Invocation(NamedTuple):
    """How to start a script."""

    words: list[Parts]
    skipped_shell: tuple[str, ...] = ()
    """If `words` begin with no shell: what to put before them to have the shell run them after all."""


class Shell:
    """The shell for scripts: bash or, where there is none, sh. `first_release` asks for sh as 0.1.0 used it."""

    def __init__(self, *, first_release: bool = False) -> None:
        self.first_release = first_release
        bash = None if first_release else find_bash()
        self.path = bash or SH
        self.is_bash = bash is not None
        self.functions = exported_functions() if bash else {}
        # Without --norc, bash reads ~/.bashrc when it takes itself to have been started by sshd.
        start = (self.path, "--norc", "-c") if bash else (SH, "-c")
        self.start: list[Parts] = [[word] for word in start]
        self._runs_its_arguments = (*start, '"$@"', self.path)
        self._reads_a_start_file = "BASH_ENV" in os.environ
        self._dash = dash.find_dash() if bash else None

    def template(self, text: str, vocabulary: Vocabulary, **how: Any) -> ScriptTemplate:
        return ScriptTemplate(text, vocabulary, self, **how)

    def invocation(self, script: Script, arguments: list[Parts], *, is_question: bool = False) -> Invocation:
        if not arguments and (direct := self._without_shell(script)):
            return direct
        if not arguments and (quicker := self._in_dash(script)):
            return quicker
        if self.is_bash:
            edits = pipelines.pipeline_edits(script.outline, is_question=is_question)
            functions = self._checked_functions(script.outline.text, is_question)
            opening = pipelines.DEFINITION + functions if edits or functions else ""
            words = script.words([self.path], opening, edits)
        else:
            if not self.first_release:
                check_sh_will_do(script.outline)
            words = script.words([self.path])
        return Invocation([*self.start, *words, *arguments])

    def text_invocation(self, text: str) -> Invocation:
        """For a script with no placeholders. One that cannot be read is left for the shell to judge."""
        if MARK in text:
            raise UsageError("The command holds a NUL byte, which no argument can. Remove it.")
        text = to_os(text)
        try:
            script = Script([text])
        except UsageError:
            opening = "set -o pipefail; " if self.is_bash else ""
            return Invocation([*self.start, [opening + text]])
        return self.invocation(script, [])

    def function_call(self, argv: list[str]) -> Invocation:
        """Calls an exported function."""
        arguments: list[Parts] = [[word] for word in argv[1:]]
        return self.invocation(Script([f'{argv[0]} "$@"']), arguments)

    def _without_shell(self, script: Script) -> Invocation | None:
        """A script that only runs a program needs no shell, which takes longer to start than many programs run."""
        words = script.only_command
        if not words or self._reads_a_start_file or not self._program(words[0].text):
            return None
        if words[0].text in _SAME_AS_THEIR_PROGRAMS and words[-1].text in ("--help", "--version"):
            return None  # the programs answer these, and bash's own do not
        return Invocation([unmarked(word.text, word.placeholders) for word in words], self._runs_its_arguments)

    def _in_dash(self, script: Script) -> Invocation | None:
        outline = script.outline
        if not self._dash or not dash.has_plain_syntax(outline):
            return None
        commands = [pipeline.commands[0] for pipeline in outline.pipelines]
        for command in commands:
            name = command.words[0].text
            if name == _NOTHING:
                continue
            if name == _ONLY_IN_DASH or not (path := self._program(name)) or not dash.starts_by_itself(path):
                return None
        ends_with_a_program = commands[-1].words[0].text not in BUILT_IN
        edits = [dash.ending_in_place(outline)] if ends_with_a_program else []
        return Invocation([[self._dash], ["-c"], *script.words([self._dash], edits=edits)])

    def _program(self, name: str) -> str | None:
        """The file that bash would run for this name, unless the name means something else to it."""
        if not _PROGRAM_NAME.fullmatch(name) or name in self.functions:
            return None
        return on_path(name) if name not in BUILT_IN or name in _SAME_AS_THEIR_PROGRAMS else None

    def _checked_functions(self, text: str, is_question: bool) -> str:
        """Commands that define again the exported functions that `text` leads to, with their pipelines checked."""
        reached: list[str] = []
        texts = [text] if self.functions else []
        while texts:
            for name in sorted(self.functions.keys() & set(re.findall(r"[\w.:-]+", texts.pop()))):
                if name not in reached:
                    reached.append(name)
                    texts.append(self.functions[name])
        definitions = ""
        for name in reached:
            definitions += _checked_definition(f"{name} {self.functions[name]}", is_question)
        # A function that is defined again is still exported, so a further bash needs ours too.
        return definitions and f"export -f fourstate_status; {definitions}"


@cache
def _checked_definition(function: str, is_question: bool) -> str:
    edits = pipelines.pipeline_edits(parse(function), is_question=is_question)
    return f"eval {quote(edited(function, edits))}; " if edits else ""


class ScriptTemplate:
    """With `append`, a script that has no placeholder gets the line as its last argument."""

    def __init__(
        self,
        text: str,
        vocabulary: Vocabulary,
        shell: Shell,
        *,
        append: bool = False,
        is_question: bool = False,
        stdin: Parts | None = None,
    ) -> None:
        parts = parse_command_text(text, vocabulary, text)
        self.has_placeholders = bool(placeholders_in(parts))
        appends = append and not self.has_placeholders
        check_loose_words(text, vocabulary, appends=appends)
        warn_if_alone(parts, vocabulary)
        self._shell = shell
        self._script = Script(parts)
        self._arguments: list[Parts] = []
        if appends:
            self._append(vocabulary.appended())
        arguments = [as_word(word) for word in [[], *self._arguments]]
        self.outline = self._script.outline
        self.program = self.outline.placeholders[0] if re.match(_BEGINS_WITH_A_VALUE, self.outline.text) else None
        """The placeholder that names the first program, if one does."""
        self.code_uses: list[CodeUse] = uses_in_script(self.outline, arguments, [as_word(stdin or [])])
        words, self.skipped_shell = shell.invocation(self._script, self._arguments, is_question=is_question)
        self.fill = Arguments(words).fill

    def _append(self, line: Parts) -> None:
        text = self._script.outline.text
        if self._script.reads_arguments:
            self._arguments = split_at_gaps(line)
        elif (end := self._script.last_argument_end) is not None:
            self._script = Script([text[:end], " ", *line, text[end:]])
        else:
            raise UsageError(
                "The script has no placeholder, and does not end with a command that could take the line "
                "as its last argument. Write {} where the line belongs."
            )

    def display(self, task: Filling) -> str:
        """One line that does the same when pasted into a shell."""
        written = None if self._arguments else self._script.written_out(task)
        if written:
            return written
        shell = self._shell.path
        words: list[Parts] = [[shell], ["-c"], *self._script.words([shell]), *self._arguments]
        return command_line(Arguments(words).fill(task))
