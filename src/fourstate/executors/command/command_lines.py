"""A batch's command, checkers and scripts, ready to be filled in for each task."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from fourstate.core.options import CommandOptions
from fourstate.core.raw_bytes import bytes_of, from_os
from fourstate.core.records import Plan, Work
from fourstate.core.spelling import option
from fourstate.core.tasklist.rows import Item, column_key
from fourstate.errors import UsageError
from fourstate.templates.placeholders import Filling, Parts, Vocabulary
from fourstate.templates.programs import shell_scripts
from fourstate.templates.shell.bash import exported_functions, misread_by_sh, runs_one_program
from fourstate.templates.template import CommandTemplate, TextTemplate, check_loose_words

if TYPE_CHECKING:  # a run with no script does not load the shell parser
    from fourstate.templates.plain_values import CodeUse
    from fourstate.templates.script_template import Invocation, ScriptTemplate, Shell

FIRST_SYNTAX = 1
CURRENT_SYNTAX = 2


class Launch(Struct, frozen=True):
    argv: list[str]
    skipped_shell: Sequence[str] = ()  # see `Invocation`
    stdin: bytes | None = None


def as_recorded(typed: Work, plan: Plan | None) -> Work:
    """The work to record for what was typed. A command that its batch already has is read as it was then."""
    work = replace(
        typed,
        words=tuple(map(from_os, typed.words)),
        script=typed.script and from_os(typed.script),
        stdin=typed.stdin and from_os(typed.stdin),
        then=tuple(map(from_os, typed.then)),
        syntax=CURRENT_SYNTAX,
    )
    if plan and _first_step(plan.work) == _first_step(work):
        return replace(work, syntax=plan.work.syntax)
    return work


def _first_step(work: Work) -> tuple[object, ...]:
    return work.words, work.script, work.lines_are_commands, work.stdin, work.agent


class CommandLines:
    def __init__(self, work: Work, columns: Sequence[str] | None, options: CommandOptions) -> None:
        self.work = work
        self.first_release = work.syntax == FIRST_SYNTAX
        self._columns = None if columns is None else set(map(column_key, columns))
        self._vocabulary = Vocabulary(columns, first_release=self.first_release)
        self._stdin = None
        stdin = _prompt_of(work, columns) if work.agent else work.stdin
        if stdin is not None:
            self._stdin = TextTemplate(stdin, self._vocabulary)
            check_loose_words(stdin, self._vocabulary, appends=False)
        self._command = self._first_template()
        self._then = [self.script(script) for script in work.then]
        self.questions = {
            kind: self.script(script, is_question=True)
            for kind, script in (("inspect", options.get("inspect")), ("claim", options.get("unclaimed")))
            if script
        }
        if setup := options.get("setup"):
            self.questions["setup"] = self.script(setup)
        notify = options.get("notify")
        self._notify = self.shell.text_invocation(notify) if notify else None

        self.program = self._command.program if isinstance(self._command, CommandTemplate) else None
        self.script_program = None
        """The placeholder with which the script begins."""
        if self._command and not isinstance(self._command, CommandTemplate) and not self.first_release:
            self.script_program = self._command.program
        self.calls_function = self.program in exported_functions()
        self._templates = [template for template in (self._command, *self._then, *self.questions.values()) if template]
        self.uses_numbers = self._vocabulary.has_given("#")
        """Whether anything has a {#}. Looking the numbers up takes a pass over the log."""
        self.code_uses: list[CodeUse] = []
        """The places where each task's values have to be plain."""
        if self.first_release:
            self._warn_of_first_release()
        elif not options.get("values_as_code"):
            self.code_uses = [use for template in self._templates for use in template.code_uses]

    @cached_property
    def shell(self) -> Shell:
        from fourstate.templates.script_template import Shell

        return Shell()

    @cached_property
    def first_shell(self) -> Shell:
        """What a batch makes must not change halfway, so one from 0.1.0 keeps sh for its command."""
        from fourstate.templates.script_template import Shell

        return Shell(first_release=self.first_release)

    def script(self, text: str, *, is_question: bool = False) -> ScriptTemplate:
        return self.shell.template(text, self._vocabulary, is_question=is_question)

    def _first_template(self) -> CommandTemplate | ScriptTemplate | None:
        work = self.work
        stdin: Parts = self._stdin.parts if self._stdin else []
        append = not (self._stdin and self._stdin.has_placeholders)
        if work.agent:
            return self._agent_template(work.agent, stdin)
        if work.script is not None:
            return self.first_shell.template(work.script, self._vocabulary, append=append, stdin=stdin)
        if work.words:
            return CommandTemplate(work.words, self._vocabulary, append=append, stdin=stdin)
        if work.lines_are_commands and self._columns is not None:
            raise UsageError("--commands takes a list of lines, and this is a table. Say --format lines, or use -c.")
        return None

    def _agent_template(self, agent: str, prompt: Parts) -> CommandTemplate:
        from fourstate.agents import CLIENTS

        if self._stdin and not self._stdin.has_placeholders:
            self._vocabulary.warn(
                "The prompt has no placeholder, so every task is asked the same. "
                "Put in {} for the line, or {column} for a cell."
            )
        return CommandTemplate(CLIENTS[agent].command(self.work.words), self._vocabulary, append=False, stdin=prompt)

    def _warn_of_first_release(self) -> None:
        for template in self._templates:
            for use in template.code_uses:
                self._vocabulary.warn(f"{use.placeholder} lands in {use.place}. {use.advice}.")
        if self._command is None or isinstance(self._command, CommandTemplate):
            return
        if problem := misread_by_sh(self._command.outline):
            self._vocabulary.warn(
                f"This batch was begun by fourstate 0.1.0, so its script still runs in sh, which will {problem}. "
                "A new batch runs it in bash."
            )

    @property
    def warnings(self) -> list[str]:
        return self._vocabulary.warnings

    def check_values(self, task: Filling) -> None:
        """Refuses a value that would be taken for code."""
        for use in self.code_uses:
            if problem := use.problem(task):
                raise UsageError(problem)

    def launch(self, step: int, id: str, item: Item, number: int = 1, slot: int = 1) -> Launch:
        task = Filling(id, item, number, slot)
        self.check_values(task)  # again, for a task that was added after the run began
        if step > 1:
            checker = self._then[step - 2]
            return Launch(checker.fill(task), checker.skipped_shell)
        stdin = bytes_of(self._stdin.read(task)) if self._stdin else None
        command = self._command
        if command is None:
            return _fixed(self.first_shell.text_invocation(str(item)), stdin)
        if not isinstance(command, CommandTemplate):
            return Launch(command.fill(task), command.skipped_shell, stdin)
        if self.calls_function:
            return _fixed(self.shell.function_call(command.fill(task)), stdin)
        return Launch(command.fill(task), (), stdin)

    def notification(self, event: bytes) -> Launch:
        assert self._notify
        return _fixed(self._notify, event)

    def is_one_program(self, step: int, item: Item) -> bool:
        """Whether the step's shell text, if it has any, does no more than change folder and run one program."""
        work = self.work
        if step > 1:
            return runs_one_program(work.then[step - 2])
        if work.agent:
            return True
        if not work.words:
            return runs_one_program(work.script or str(item))
        if self.calls_function:
            return False
        return all(runs_one_program(work.words[at]) for _, at in shell_scripts(work.words))

    def question(self, kind: str, id: str, item: Item, number: int = 1, slot: int = 1) -> Launch:
        template = self.questions[kind]
        # A removed row keeps its old shape, and a blank in a script's question could pass for "not done".
        fits = isinstance(item, str)
        if self._columns is not None:
            fits = isinstance(item, Mapping) and self._columns <= set(map(column_key, item))
        if not fits and template.has_placeholders:
            raise UsageError("its input is from a list with other columns")
        task = Filling(id, item, number, slot)
        self.check_values(task)
        return Launch(template.fill(task), template.skipped_shell)

    def display(self, id: str, item: Item, from_step: int, number: int = 1) -> str:
        task = Filling(id, item, number)
        first = self._command.display(task) if self._command else str(item)
        if self._stdin:
            first = f"printf %s {shlex.quote(self._stdin.read(task))} | {first}"
        steps = [first, *(template.display(task) for template in self._then)][from_step - 1 :]
        if len(steps) == 1:
            return steps[0]
        return " && ".join(f"( {step} )" if set(step) & set(";&|\n") else step for step in steps)


def _prompt_of(work: Work, columns: Sequence[str] | None) -> str:
    prompt = _default_prompt(columns) if work.stdin is None else work.stdin
    if prompt in work.words:
        raise UsageError(
            f"{option('agent')} hands over the prompt itself, so with {prompt} among the client's words it would "
            "be asked twice. Leave that out."
        )
    return prompt


def _default_prompt(columns: Sequence[str] | None) -> str:
    if columns is None:
        return "{}"
    if "prompt" in map(column_key, columns):
        return "{prompt}"
    raise UsageError(
        f"The list has no column named prompt: it has {', '.join(columns)}. "
        f"Say what to ask, as in {option('prompt', repr(f'Do this: {{{columns[-1]}}}'))}."
    )


def _fixed(invocation: Invocation, stdin: bytes | None) -> Launch:
    """For an invocation that has no placeholders."""
    return Launch(["".join(map(str, word)) for word in invocation.words], invocation.skipped_shell, stdin)
