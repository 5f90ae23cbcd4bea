"""What would stop a task from being spawned is found before any task starts."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import msgspec

from fourstate.core.options import CommandOptions
from fourstate.core.raw_bytes import to_os
from fourstate.core.spelling import abridged, either, how_to_run_lines, how_to_use_a_shell, option
from fourstate.core.tasklist.inputs import EncodedInputs
from fourstate.core.tasklist.rows import Item
from fourstate.errors import UsageError
from fourstate.executors.command.command_lines import CommandLines, Launch
from fourstate.system import capacity
from fourstate.system.programs import find_program
from fourstate.system.spawning import complaint_of
from fourstate.templates.placeholders import Filling
from fourstate.templates.shell.bash import BUILT_IN, first_word

if TYPE_CHECKING:
    from fourstate.templates.script_template import Shell

_SURELY_FITS = 1000
_ENCODED_TOGETHER = 100
_HAS_SYNTAX = r"[^\w ./{}#%=:,@+-]|^ *(\{ |(if|then|else|elif|fi|for|while|until|do|done|case|esac)\b)"
_IF_MADE_LATER = " If an earlier step makes it, put `exec` before it."


def check_programs(commands: CommandLines, options: CommandOptions) -> None:
    has_setup = "setup" in options
    program = None if commands.calls_function else commands.program
    if program is not None and not (has_setup and _may_be_in_the_tree(program)):
        _check_program(program, "")
    if commands.work.script is not None:
        flag = either(command="-c", library="command's")
        _check_script(flag, commands.work.script, commands.first_shell, follows_setup=has_setup)
    for script in commands.work.then:
        _check_script(option("then"), script, commands.shell, follows_setup=has_setup)
    for name in ("inspect", "unclaimed", "notify", "setup"):
        if name in options:
            follows_setup = has_setup and name == "inspect"
            _check_script(option(name), str(options.get(name)), commands.shell, follows_setup=follows_setup)


def _may_be_in_the_tree(program: str) -> bool:
    """Whether it is looked for from the task's own folder, where --setup may put it."""
    places = [program] if "/" in program else os.get_exec_path()
    return not all(map(os.path.isabs, places))


def _check_program(program: str, where: str, advice: str = "") -> None:
    if find_program(to_os(program)):
        return
    if "/" in program and os.path.isdir(program):
        problem = "is a folder. Name the file to run"
    elif "/" in program and os.path.isfile(program):
        problem = f"is not executable. Run `chmod +x {program}`"
    elif os.path.isfile(program):
        problem = f"is not on PATH. For the file in this folder, write ./{program}"
    elif re.search(r"[\s|;&<>]", program):
        problem = f"was not found. For a line of shell, {how_to_use_a_shell()}. {how_to_run_lines()}"
    elif program in BUILT_IN or "=" in program:
        problem = f"was not found: only a shell knows it, so {how_to_use_a_shell()}"
    else:
        problem = (
            "was not found. Check its spelling, install it, or give its full path. "
            f"If it is a bash function, run `export -f {abridged(program)}` first"
        )
    raise UsageError(f"{where}The program {abridged(program)!r} {problem}.{advice} Nothing ran.")


def _check_script(flag: str, script: str, shell: Shell, *, follows_setup: bool) -> None:
    """Refuse a script that the shell cannot parse, or that begins with a missing program."""
    if re.search(_HAS_SYNTAX, script):
        complaint = complaint_of([shell.path, "-n", "-c", to_os(script)])
        # `shopt -s extglob` changes what parses, and -n does not run it.
        if complaint is not None and "extglob" not in script:
            remedy = "Mend it" if shell.is_bash else "Mend it or, if it needs bash, run it with `bash -c`"
            raise UsageError(f"The {flag} script is not valid for {shell.path}: {complaint}. {remedy}. Nothing ran.")
    word = first_word(script)
    if not word or "||" in script or word in BUILT_IN or word in shell.functions or find_program(word):
        return
    if follows_setup and _may_be_in_the_tree(word):
        return
    # The shell may know better: it has a PATH of its own if there is none, expands a ~ there, and reads BASH_ENV.
    if "/" in word or complaint_of([shell.path, "-c", 'command -v -- "$0"', word]) is not None:
        _check_program(word, f"In the {flag} script: ", _IF_MADE_LATER if flag == option("then") else "")


def need_no_check(commands: CommandLines, inputs: Sequence[Item]) -> bool:
    """A quick way to tell that `check_tasks` would find nothing."""
    if commands.code_uses or commands.script_program or _launches_may_fail(commands):
        return False
    if isinstance(inputs, EncodedInputs):
        return inputs.longest < _SURELY_FITS and not inputs.may_hold_nul
    for start in range(0, len(inputs), _ENCODED_TOGETHER):
        encoded = list(map(msgspec.json.encode, inputs[start : start + _ENCODED_TOGETHER]))
        if max(map(len, encoded)) >= _SURELY_FITS or rb"\u0000" in b"".join(encoded):
            return False
    return True


def _names_program(commands: CommandLines) -> bool:
    return bool(commands.work.words) and commands.program is None


def _launches_may_fail(commands: CommandLines) -> bool:
    """Even for short values: one names the program, or is a line of shell where there is no bash."""
    lines_need_bash = commands.work.lines_are_commands and not commands.shell.is_bash and not commands.first_release
    return lines_need_bash or _names_program(commands)


def check_tasks(commands: CommandLines, tasks: Iterable[tuple[str, Item]], place_of: Callable[[str], str]) -> None:
    """Refuse values that would be taken for code or cannot be arguments, and missing programs that a value names."""
    room = capacity.room_for_arguments()
    names_program = _names_program(commands)
    launches_may_fail = _launches_may_fail(commands)
    programs: set[str] = set()
    for id, item in tasks:
        text = item if isinstance(item, str) else "".join(item.values())
        try:
            if commands.code_uses:
                commands.check_values(Filling(id, item))
            if commands.script_program:
                _check_is_one_word(commands.script_program.fill(Filling(id, item)))
            if len(text) >= _SURELY_FITS or "\0" in text or launches_may_fail:
                argv = _check_arguments(commands, id, item, room)
        except UsageError as error:
            raise UsageError(f"{place_of(id)}{error} Nothing ran.") from None
        if names_program and argv[0] not in programs:
            programs.add(argv[0])
            if not find_program(argv[0]):
                _check_program(argv[0], place_of(id))


def _check_is_one_word(program: str) -> None:
    if len(program.split()) > 1 and not find_program(program):
        example = either(
            command="--values-as-code -c 'eval {} | sort'", library='"eval {} | sort", values_as_code=True'
        )
        raise UsageError(
            f"The script begins with a value, so all of {abridged(program)!r} would be a program's name. "
            f"To run it as shell, begin with eval, as in: {example}."
        )


def _check_arguments(commands: CommandLines, id: str, item: Item, room: int) -> list[str]:
    """Returns the arguments of the task's first step."""
    launches = [commands.launch(step + 1, id, item) for step in range(commands.work.steps)]
    launches += [commands.question(kind, id, item) for kind in commands.questions]
    for launch in launches:
        if problem := _problem(launch, room):
            example = either(command="--stdin '{}' or --stdin '{column}'", library='stdin="{}" or stdin="{column}"')
            raise UsageError(
                f"{problem} Take it out of the list, or pass the value on standard input, as in {example}."
            )
    return launches[0].argv


def _problem(launch: Launch, room: int) -> str | None:
    if any("\0" in word for word in launch.argv):
        return "A value holds a NUL byte, which no argument can."
    sizes = [len(word.encode(errors="surrogateescape")) for word in launch.argv]
    if max(sizes) > capacity.LONGEST_ARGUMENT:
        return f"An argument is too long: {max(sizes):,} bytes, where the system allows {capacity.LONGEST_ARGUMENT:,}."
    if sum(sizes) > room:
        return f"The arguments are too long: {sum(sizes):,} bytes, where the system allows {room:,}."
    return None


def reserve_descriptors(jobs: int) -> None:
    needed = capacity.descriptors_for(jobs)
    # The reckoning is generous, and below one job there is nothing to suggest.
    if not capacity.allow_descriptors(needed) and jobs > 1:
        fewer = option("jobs", min(jobs - 1, capacity.most_jobs()))
        raise UsageError(
            f"{option('jobs', jobs)} needs about {needed:,} file descriptors, which is over the limit. "
            f"Use {fewer}, or raise the limit with `ulimit -n`. Nothing ran."
        )
