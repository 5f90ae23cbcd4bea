"""Typed commands and plain texts with placeholders, and what they become for one task."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fourstate.core.spelling import how_to_run_lines, option
from fourstate.core.tasklist.rows import Item
from fourstate.errors import UsageError
from fourstate.templates.placeholders import (
    MARK,
    Filling,
    Gap,
    Parts,
    Placeholder,
    Vocabulary,
    marked,
    placeholders_in,
    reader,
)
from fourstate.templates.programs import code_in, mentions_a_language, operands_in, program_name, shell_scripts
from fourstate.templates.shell_habits import check_typed_command, check_variables

if TYPE_CHECKING:
    from fourstate.templates.plain_values import CodeUse
    from fourstate.templates.script import Script
    from fourstate.templates.shell.outline import Edit, Word


class TextTemplate:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.parts = vocabulary.parse(text)
        self.has_placeholders = bool(placeholders_in(self.parts))
        self.read = reader(self.parts)

    def fill(self, id: str, item: Item, number: int = 1, slot: int = 1) -> str:
        return self.read(Filling(id, item, number, slot))


def text_template(text: str, columns: Sequence[str] | None) -> TextTemplate:
    return TextTemplate(text, Vocabulary(columns))


class Arguments:
    """An argument list, made ready to be filled quickly."""

    def __init__(self, words: list[Parts]) -> None:
        self._fixed = [marked(word) for word in words]
        self._readers = [(at, reader(word)) for at, word in enumerate(words) if placeholders_in(word)]

    def fill(self, task: Filling) -> list[str]:
        argv = self._fixed.copy()
        for at, read in self._readers:
            argv[at] = read(task)
        return argv


def as_word(parts: Parts) -> Word:
    from fourstate.templates.shell.outline import word_of

    return word_of(marked(parts), placeholders_in(parts))


def parse_command_text(text: str, vocabulary: Vocabulary, command: str) -> Parts:
    if MARK in text:
        raise UsageError("The command holds a NUL character, which no program can be given. Remove it.")
    if not vocabulary.first_release:
        check_variables(text)
    return vocabulary.parse(text, command)


def split_at_gaps(parts: Parts) -> list[Parts]:
    words: list[Parts] = [[]]
    for part in parts:
        if isinstance(part, Gap):
            words.append([])
        else:
            words[-1].append(part)
    return words


def check_loose_words(text: str, vocabulary: Vocabulary, *, appends: bool) -> None:
    """With a list of lines, a `{word}` is text. Outside a program's code, it was probably meant as a column."""
    words = vocabulary.loose_words
    vocabulary.loose_words = []
    if not words or mentions_a_language(text):
        return
    problem = f"{{{words[0]}}} looks like a column, but the list is plain lines"
    if appends:
        raise UsageError(
            f"{problem}. For the line, write {{}}. If the list is a table, give {option('format', 'csv')} "
            f"(or tsv, jsonl). For the text itself, write {{{{{words[0]}}}}}."
        )
    vocabulary.warn(f"{problem}, so it stays text. To say that you mean that, write {{{{{words[0]}}}}}.")


class CommandTemplate:
    """A typed command. With `append`, one that has no placeholder gets the line as its last argument."""

    def __init__(
        self, typed: Sequence[str], vocabulary: Vocabulary, *, append: bool, stdin: Parts | None = None
    ) -> None:
        if not typed:
            raise UsageError("There is no command. Give one after --, or a script with -c.")
        if not vocabulary.first_release:
            check_typed_command(typed, vocabulary)
        script_positions = {at for _, at in shell_scripts(typed)}
        command = " ".join(typed)
        words: list[Parts] = []
        for at, text in enumerate(typed):
            parts = parse_command_text(text, vocabulary, command)
            words += [parts] if at in script_positions else split_at_gaps(parts)
        texts = [marked(word) for word in words]
        scripts = list(shell_scripts(texts))
        if scripts and scripts[-1][1] == len(words):
            raise UsageError(f"{scripts[-1][0]} -c has no script after it. {how_to_run_lines()}.")
        self.has_placeholders = any(MARK in text for text in texts)
        appends = append and not self.has_placeholders
        check_loose_words(command, vocabulary, appends=appends)
        if appends:
            line = vocabulary.appended()
            if scripts and scripts[-1][1] == len(words) - 1:
                words += _script_name(texts[-1], scripts[-1][0], vocabulary)
            words += split_at_gaps(line)
        for at in set(operands_in(list(map(marked, words)))) - {at for _, at in scripts}:
            if isinstance(first := words[at][0], Placeholder):
                words[at][0] = first.as_operand()

        self.program = None if MARK in texts[0] else texts[0]
        self.code_uses: list[CodeUse] = []
        self._typed = Arguments(words)
        self._scripts: dict[int, Script] = {}
        if any(code_in(texts)):
            self._mind_code(words, scripts, vocabulary, stdin or [])
        self.fill = Arguments(words).fill

    def _mind_code(
        self, words: list[Parts], scripts: list[tuple[str, int]], vocabulary: Vocabulary, stdin: Parts
    ) -> None:
        """Finds the values that land in code, and takes those of the `sh -c` scripts out of their text."""
        from fourstate.templates.code_uses import uses_in_command
        from fourstate.templates.script import Script
        from fourstate.templates.shell.outline import edited

        self.code_uses = uses_in_command(list(map(as_word, words)), [as_word(stdin)])
        for shell, at in reversed(scripts):
            opening, edits = _pipeline_checks(shell, words[: at + 1], vocabulary)
            if placeholders_in(words[at]):
                warn_if_alone(words[at], vocabulary)
                self._scripts[at] = Script(words[at])
                # A script's $0 follows it, unless the command ends there, as `find -exec` does at ";".
                if words[at + 1 : at + 2] in ([], [[";"]]):
                    words.insert(at + 1, [shell])
                words[at : at + 2] = self._scripts[at].words(words[at + 1], opening, edits)
            elif edits:
                words[at] = [opening + edited(marked(words[at]), edits)]

    def display(self, task: Filling) -> str:
        """One line that does the same when pasted into a shell."""
        from fourstate.templates.pasting import command_line

        argv = self._typed.fill(task)
        for at, script in self._scripts.items():
            written = script.written_out(task)
            if written is None:
                return command_line(self.fill(task))
            argv[at] = written
        return command_line(argv)


def _pipeline_checks(shell: str, words: list[Parts], vocabulary: Vocabulary) -> tuple[str, list[Edit]]:
    """The opening and the edits that fail a typed `bash -c` as they fail a script. `words` end with its script."""
    *options, script = map(marked, words)
    if "|" not in script or "pipefail" in options or vocabulary.first_release:
        return "", []
    from fourstate.templates.shell import pipelines
    from fourstate.templates.shell.parser import parse

    try:
        outline = parse(script, placeholders_in(words[-1]))
    except UsageError:  # it is left for the shell to judge
        return "", []
    edits = pipelines.pipeline_edits(outline, is_question=False)
    if edits and program_name(shell) == "bash":
        return pipelines.DEFINITION, edits
    if edits and "pipefail" not in script:
        vocabulary.warn(
            f"{shell} -c judges a pipeline by its last command alone, so a task can succeed after an earlier one "
            "failed. With `bash -c`, or fourstate's own -c, any failure counts."
        )
    return "", []


def warn_if_alone(script: Parts, vocabulary: Vocabulary) -> None:
    if marked(script).strip(" '\"") == MARK:
        vocabulary.warn(
            f"{placeholders_in(script)[0]} alone is taken as a program's name, with no arguments. {how_to_run_lines()}."
        )


def _script_name(script: str, shell: str, vocabulary: Vocabulary) -> list[Parts]:
    """The $0 to put before an appended line, so that the line is $1. None, if the script expects it as $0."""
    if re.search(r"\$\{?[1@*]", script):
        return [[shell]]
    if re.search(r"\$\{?0", script):
        return []
    if "FOURSTATE_" not in script:
        vocabulary.warn(f'The script of {shell} -c gets each line as "$1", and does not mention it or {{}}.')
    return [[shell]]
