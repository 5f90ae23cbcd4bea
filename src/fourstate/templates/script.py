"""A shell script with placeholders.

A value never enters a script's text. It is an extra argument to the shell, which a few words in front
of the script move to an unexported variable; the placeholder becomes a reference to that variable.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from msgspec.structs import replace

from fourstate.templates.code_uses import arguments_of
from fourstate.templates.pasting import as_typed_between
from fourstate.templates.placeholders import MARK, Filling, Parts, Placeholder, marked, placeholders_in
from fourstate.templates.programs import operands_in
from fourstate.templates.shell.outline import Edit, Quoting, Word, edited
from fourstate.templates.shell.parser import parse


class Script:
    def __init__(self, parts: Parts) -> None:
        # Each is a copy, so that its identity tells its place in the script.
        self.outline = parse(marked(parts), [replace(placeholder) for placeholder in placeholders_in(parts)])
        self._mark_operands()

    def _mark_operands(self) -> None:
        operands: dict[int, Placeholder] = {}
        for pipeline in self.outline.pipelines:
            for command in pipeline.commands:
                words = arguments_of(command) if command.is_simple else []
                for at in operands_in([word.text for word in words]):
                    first = words[at].placeholders[0]
                    words[at].placeholders[0] = operands[id(first)] = first.as_operand()
        self.outline.placeholders = [operands.get(id(one), one) for one in self.outline.placeholders]

    @property
    def reads_arguments(self) -> bool:
        """Whether it looks for arguments that it was given, rather than ones that it sets itself."""
        return not self.outline.sets_arguments and any(re.fullmatch("[1-9@*]", name) for name in self.outline.variables)

    @property
    def last_argument_end(self) -> int | None:
        """Where one more argument would go, or None if it does not end with a simple command."""
        if not self.outline.top:
            return None
        pipeline = self.outline.top[-1]
        command = pipeline.commands[-1]
        takes_more = command.is_simple and arguments_of(command) and pipeline.terminator in ("", ";", "&")
        return pipeline.end if takes_more else None

    @property
    def only_command(self) -> list[Word] | None:
        """Its words, if it is one command to which the shell would do nothing but remove quotes."""
        if len(self.outline.pipelines) != 1:
            return None
        pipeline = self.outline.pipelines[0]
        command = pipeline.commands[0]
        if pipeline.joints or pipeline.is_prefixed or pipeline.terminator not in ("", ";"):
            return None
        if not command.is_simple or command.is_redirected or not all(word.is_literal for word in command.words):
            return None
        return command.words or None

    def words(self, name: Parts, opening: str = "", edits: Sequence[Edit] = ()) -> list[Parts]:
        """What follows `sh -c`: the script, its $0, and the values. `opening` and `edits` change the script."""
        outline = self.outline
        variables: dict[Placeholder, str] = {}
        body, *pieces = edited(outline.text, [*outline.edits, *edits]).split(MARK)
        for placeholder, quoting, piece in zip(outline.placeholders, outline.quotings, pieces, strict=True):
            if quoting is not Quoting.COMMENT:
                variable = variables.setdefault(placeholder, f"fourstate{len(variables) + 1}")
                body += quoting.around(f"${{{variable}}}")
            body += piece
        # All on the script's first line, so that the line numbers in the shell's messages hold.
        opening += "".join(f"{variable}=$1; shift; " for variable in variables.values())
        values: list[Parts] = [[placeholder] for placeholder in variables]
        return [[opening + body], name, *values]

    def written_out(self, task: Filling) -> str | None:
        """The script with its values written in, if it is simple enough to show that way."""
        first, *pieces = self.outline.text.strip().split(MARK)
        values = [placeholder.fill(task) for placeholder in self.outline.placeholders]
        if not self.outline.is_plain or not "".join([first, *pieces, *values]).isprintable():
            return None
        shown = [first]
        for value, quoting, after in zip(values, self.outline.quotings, pieces, strict=True):
            shown += [as_typed_between(value, quoting, shown[-1], after), after]
        return "".join(shown)
