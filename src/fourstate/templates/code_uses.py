"""Finds where a task's values end up in a program's text, however well they are quoted on the way.

A value is followed through variables, `echo` and its like, here-documents, pipes, files that the script
writes, and the scripts of further shells. What a program of the user's own prints is its own affair.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from msgspec.structs import replace

from fourstate.core.spelling import how_to_run_lines
from fourstate.errors import UsageError
from fourstate.templates.placeholders import ID, MARK, Placeholder
from fourstate.templates.plain_values import CodeUse
from fourstate.templates.programs import QUOTE_IT, SHELL, Code, code_in, program_name
from fourstate.templates.shell.outline import Command, Outline, Pipeline, Quoting, Word, joined, word_of
from fourstate.templates.shell.parser import parse

_AS_NUMBER = "Calculate with expr and compare with [ ], as in $(expr {} + 1) and [ {} -gt 1 ]"
_AS_NAME = "Use a fixed variable name, and put the placeholder in its value"

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)(\[.*?\])?\+?=", re.DOTALL)
_NAME = r"[A-Za-z_]\w*"
_PREFIXES = {"command", "builtin", "noglob", "coproc", "-p", "--"}
_DECLARATIONS = {"declare", "typeset", "local", "export", "readonly", "integer", "float", "nameref"}
_COMPARISONS = {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_EVALUATED_VARIABLES = ("PS4", "BASH_ENV", "PROMPT_COMMAND", "RANDOM", "SRANDOM", "OPTIND", "HISTCMD")
_PRINT_THEIR_ARGUMENTS = {"echo", "printf", "basename", "dirname", "realpath", "readlink", "yes"}
_SED_DELIMITER = r"(?:^|[;\s{\d$/!]|-e)[sy]([^\w\s\0])|\\([,:@%+=])"
_DEEPEST_SHELL = 8

Holders = Mapping[str, Sequence[Word]]
"""What each variable may hold."""


def _as_argument() -> str:
    return f"Give it to the command as an argument. {how_to_run_lines()}"


def arguments_of(command: Command) -> list[Word]:
    """A command's words, without the assignments and prefixes before its name."""
    for at, word in enumerate(command.words):
        if not _ASSIGNMENT.match(word.text) and word.text not in _PREFIXES:
            return command.words[at:]
    return []


def uses_in_command(words: list[Word], stdin: list[Word]) -> list[CodeUse]:
    """For a typed command, whose `sh -c` scripts get their values as variables."""
    search = _Search("", {}, depth=0)
    for word in words:  # as in `env NAME={} sh -c …`
        search.note_assignment(word)
    search.programs(words, stdin, is_typed=True)
    return search.uses


def uses_in_script(outline: Outline, arguments: list[Word], stdin: list[Word]) -> list[CodeUse]:
    """`arguments` begin with $0."""
    search = _Search("bash", _as_parameters(arguments), depth=0)
    search.script(outline, stdin)
    return search.uses


def _as_parameters(arguments: list[Word]) -> dict[str, list[Word]]:
    return {str(number): [word] for number, word in enumerate(arguments)} | dict.fromkeys("@*", arguments[1:])


class _Search:
    """The search through the commands of one shell."""

    def __init__(self, shell: str, holders: Holders, depth: int) -> None:
        self.uses: list[CodeUse] = []
        self._is_zsh = "zsh" in shell
        self._numbers_are_code = self._is_zsh or "ksh" in shell
        self._depth = depth
        self._holders = {"FOURSTATE_ID": [word_of(MARK, [ID])]} | {name: list(held) for name, held in holders.items()}
        self._files: dict[str, list[Word]] = {}

    def script(self, outline: Outline, stdin: list[Word]) -> None:
        # The first pass learns what the variables and files hold, which a loop can use before it is set.
        for _ in range(2):
            self.uses.clear()
            self._pipelines(outline.top, stdin)
        for expression in outline.arithmetic + (outline.zsh_arithmetic if self._is_zsh else []):
            self._as_number(expression, "the shell's arithmetic")
            self._pipelines(expression.substitutions, stdin)
        for word, construct in outline.evaluated:
            self._as_code(word, construct, _AS_NAME)
        for name in _EVALUATED_VARIABLES:
            for word in self._holders.get(name, ()):
                self._as_code(word, f"${name}", _as_argument())

    def _pipelines(self, pipelines: list[Pipeline], stdin: list[Word]) -> None:
        for pipeline in pipelines:
            flowing = stdin
            for command in pipeline.commands:
                flowing = self._input(command, flowing)
                self._command(command, flowing)
                flowing = flowing + self._printed(command)
                arguments = arguments_of(command)
                files = arguments[1:] if arguments and arguments[0].text == "tee" else []
                for file in filter(None, [command.writes_to, *files]):
                    self._files[file.text] = list(dict.fromkeys(self._files.get(file.text, []) + flowing))

    def _input(self, command: Command, piped: list[Word]) -> list[Word]:
        if command.documents:
            return command.documents
        return self._content(command.reads_from) if command.reads_from else piped

    def _content(self, file: Word) -> list[Word]:
        """What the file of that name holds, if the script made it."""
        if file.text == "<()":
            return self._printed_by_all(file.substitutions)
        return self._files.get(file.text.removeprefix("./"), []) + self._files.get(file.text, [])

    def _printed(self, command: Command) -> list[Word]:
        """The texts of the script's own that a command may print."""
        words = arguments_of(command)
        name = program_name(words[0].text) if words else ""
        if name == "printf" and len(words) > 1 and "%q" in words[1].text and "%s" not in words[1].text:
            return [words[1]]  # it quotes its arguments for a shell
        if name in _PRINT_THEIR_ARGUMENTS:
            return [joined(words[1:])]
        files = [text for word in words[1:] for text in self._content(word)] if name == "cat" else []
        return files + command.documents + self._printed_by_all(command.body)

    def _printed_by_all(self, pipelines: list[Pipeline]) -> list[Word]:
        commands = (command for pipeline in pipelines for command in pipeline.commands)
        return [text for command in commands for text in self._printed(command)]

    def _indirect(self, word: Word, more_variables: Sequence[str] = ()) -> Iterator[Placeholder]:
        """The values that reach a word through its variables and substitutions."""
        names = [*word.variables, *more_variables]
        words = self._printed_by_all(word.substitutions)
        seen: set[str] = set()
        while names or words:
            if words:
                source = words.pop()
                yield from source.placeholders
                names += source.variables
                words += self._printed_by_all(source.substitutions)
            elif (name := names.pop()) not in seen:
                seen.add(name)
                words += self._holders.get(name, ())

    def _as_code(self, word: Word, place: str, safe_form: str, marks: str = "") -> None:
        for placeholder in [*word.placeholders, *self._indirect(word)]:
            self.uses.append(CodeUse(placeholder, place, safe_form, special_marks=marks))

    def _as_number(self, word: Word, place: str) -> None:
        """In arithmetic, a bare name is a variable too."""
        for placeholder in [*word.placeholders, *self._indirect(word, re.findall(_NAME, word.text))]:
            self.uses.append(CodeUse(placeholder, place, _AS_NUMBER))

    def _hold(self, name: str, words: Sequence[Word]) -> None:
        self._holders.setdefault(name, []).extend(words)

    def note_assignment(self, word: Word) -> bool:
        assignment = _ASSIGNMENT.match(word.text)
        if assignment:
            self._hold(assignment[1], [word])
            if assignment[2]:
                self._as_number(word, "a subscript")
        return bool(assignment)

    def _command(self, command: Command, stdin: list[Word]) -> None:
        for word in filter(None, [*command.words, *command.documents, command.reads_from, command.writes_to]):
            self._pipelines(word.substitutions, stdin)
        self._pipelines(command.body, stdin)
        for word in command.words:
            self.note_assignment(word)
        if words := arguments_of(command):
            self._built_in(words, stdin)
            self.programs(words, stdin, is_typed=False)

    def _built_in(self, words: list[Word], stdin: list[Word]) -> None:
        name = words[0].text
        rest = words[1:]
        if name in ("eval", "trap", "alias", "compgen"):
            self._as_shell_code(joined(rest), f"the code given to {name}", _as_argument(), stdin)
        elif name in (".", "source") and rest:
            for text in stdin if rest[0].text == "/dev/stdin" else self._content(rest[0]):
                self._as_shell_code(text, f"the script that `{name}` reads", _as_argument(), [])
        elif name == "let" or (self._numbers_are_code and name in ("shift", "exit", "return", "repeat")):
            self._as_number(joined(rest), f"the arithmetic of {name}")
        elif name in _DECLARATIONS:
            self._declaration(name, rest)
        elif name == "for" and rest:
            self._hold(rest[0].text, rest[1:])
        elif name == "set":
            for parameter in "123456789@*":
                self._hold(parameter, rest)
        elif name in ("[[", "[", "test"):
            self._test(name, rest)
        elif name in ("read", "unset", "mapfile", "readarray"):
            for before, word in pairwise(words):
                if name == "unset" or not re.fullmatch("-[a-z]*[pdtnNu]", before.text):
                    self._as_code(word, f"a variable name given to {name}", _AS_NAME)
                    self._hold(word.text, stdin)
        elif name == "printf" and rest:
            self._printf(rest)

    def _declaration(self, name: str, words: list[Word]) -> None:
        letters = {letter for word in words if word.text.startswith("-") for letter in word.text}
        for word in words:
            assignment = _ASSIGNMENT.match(word.text)
            if name in ("integer", "float", "nameref") or (name != "export" and letters & set("inEF")):
                self._as_number(word, f"the arithmetic of {name}")
            elif not assignment:
                self._as_code(word, f"a variable name given to {name}", _AS_NAME)
            elif letters & set("aA"):
                self._as_code(word, f"an array given to {name}", "Fill the array apart, as in: list=({})")

    def _test(self, name: str, words: list[Word]) -> None:
        for left, right in pairwise(words):
            if left.text in ("-v", "-R"):
                self._as_code(right, f"a variable name given to {name} {left.text}", _AS_NAME)
            elif left.text == "=~" and self._numbers_are_code:
                self._as_code(right, "the pattern after =~", "Compare with ==")
            elif name == "[[" or self._numbers_are_code:
                for operator, operand in (left, right), (right, left):
                    if operator.text in _COMPARISONS:
                        self._as_number(operand, f"the arithmetic of {name} … {operator.text} …")

    def _printf(self, words: list[Word]) -> None:
        if words[0].text.startswith("-v"):
            name = words[1] if words[0].text == "-v" and len(words) > 1 else words[0]
            self._as_code(name, "a variable name given to printf -v", _AS_NAME)
            self._hold(name.text.removeprefix("-v"), words[1:])
            return
        for placeholder in words[0].placeholders:
            safe_form = "Pass it as an argument: printf '%s\\n' {}"
            self.uses.append(CodeUse(placeholder, "printf's format", safe_form, special_marks="%\\", only_those=True))
        if self._numbers_are_code and re.search(r"%[-+ #\d.]*+[diouxXeEfgG*]", words[0].text):
            self._as_number(joined(words[1:]), "the arithmetic of printf")

    def programs(self, words: list[Word], stdin: list[Word], *, is_typed: bool) -> None:
        texts = [word.text for word in words]
        for code in code_in(texts):
            if code.interpreter is SHELL and code.positions:
                self._inner_shell(code, words[code.positions[0] :], stdin, is_typed)
                if program_name(texts[0]) == "xargs" and any(text.startswith(("-I", "-i")) for text in texts):
                    for text in stdin:
                        self._as_code(text, "the script that xargs fills in", SHELL.safe_form)
                continue
            given = [words[at] for at in code.positions]
            if given and code.interpreter.is_shell_code:
                self._as_shell_code(joined(given), f"the command that {code.program} hands to a shell", QUOTE_IT, stdin)
                continue
            if code.is_on_stdin:
                given += stdin
            elif code.script_file is not None:
                given += self._content(words[code.script_file])
            for text in given:
                self._as_program_text(code, text)
        if texts[0].startswith(("./", "/")):  # a script that this one wrote
            for text in self._content(words[0]):
                self._as_code(text, f"the script {texts[0].replace(MARK, '…')}", "Pass it to that as an argument")

    def _as_program_text(self, code: Code, text: Word) -> None:
        if code.interpreter.is_shell_code:
            self._as_shell_code(text, f"a script that {code.program} reads", QUOTE_IT, [])
            return
        marks = "@" if code.program.startswith("perl") else ""
        if code.program.endswith("sed"):
            marks = "".join("".join(found) for found in re.findall(_SED_DELIMITER, text.text)) or "/"
            if re.match(r"\s*/", text.text):
                marks += "/"
        self._as_code(text, f"the code that {code.program} runs", code.interpreter.safe_form, marks)

    def _inner_shell(self, code: Code, words: list[Word], stdin: list[Word], is_typed: bool) -> None:
        """`words` are a `sh -c` script and its arguments."""
        if not words:
            return
        parameters = _as_parameters(words[1:])
        if not is_typed:
            place = f"the script of an inner {code.program} -c"
            self._as_shell_code(words[0], place, SHELL.safe_form, stdin, parameters)
        elif outline := _parsed(words[0].text, words[0].placeholders):
            self._search_further(code.program, outline, parameters, stdin)

    def _as_shell_code(
        self, text: Word, place: str, safe_form: str, stdin: list[Word], parameters: Holders | None = None
    ) -> None:
        """A further shell reads `text`. That takes off the quoting of {q:}, which is safe if it stands bare."""
        for placeholder in self._indirect(text):
            self.uses.append(CodeUse(placeholder, place, safe_form))
        unquoted = [replace(placeholder, quoted=False) for placeholder in text.placeholders]
        outline = _parsed(text.text, unquoted) if self._depth < _DEEPEST_SHELL else None
        for index, placeholder in enumerate(text.placeholders):
            if not (placeholder.quoted and outline and outline.quotings[index] is Quoting.BARE):
                self.uses.append(CodeUse(placeholder, place, safe_form))
        if outline:
            self._search_further("", outline, parameters or {}, stdin)

    def _search_further(self, shell: str, outline: Outline, parameters: Holders, stdin: list[Word]) -> None:
        # An argument such as "$1" means this shell's $1, not the further shell's.
        resolved = {
            name: [word_of("", [*word.placeholders, *self._indirect(word)]) for word in words]
            for name, words in parameters.items()
        }
        further = _Search(program_name(shell), {**self._holders, **resolved}, self._depth + 1)
        further.script(outline, stdin)
        self.uses += further.uses


def _parsed(text: str, placeholders: list[Placeholder]) -> Outline | None:
    try:
        return parse(text, placeholders)
    except UsageError:
        return None
