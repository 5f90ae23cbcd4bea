"""The shell that runs scripts: where it is, what is built into it, and what a glance at a script tells."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import TYPE_CHECKING

from fourstate.errors import UsageError
from fourstate.system.programs import find_program

if TYPE_CHECKING:
    from fourstate.templates.shell.outline import Outline

SH = "/bin/sh"
_ONLY_IN_BASH = """bind builtin caller compgen complete compopt coproc declare dirs disown enable function help history
    let logout mapfile popd pushd readarray select shopt source suspend typeset"""
_IN_EVERY_SHELL = """. : [ alias bg break case cd command continue echo eval exec exit export false fc fg for getopts
    hash if jobs kill local printf pwd read readonly return set shift test time times trap true type ulimit umask
    unalias unset until wait while"""
BUILT_IN = frozenset(f"{_ONLY_IN_BASH} {_IN_EVERY_SHELL}".split())
_BASH_VARIABLE = r"S?RANDOM|SECONDS|EUID|UID|PIPESTATUS|EPOCH\w+|BASH\w*|OSTYPE"
_BASH_USAGE = r"echo -[nE]*e\w*(?= )|(\[|test) .* == |\w+\+="
_EXPORTED_FUNCTION = r"BASH_FUNC_(.+)(?:%%|\(\))"
_FIRST_WORD = r"\s*([\w./+-]+)(?:\s+(?![\s(])|\s*$|\s*[;|&<>])"
_ONE_COMMAND = r"(?:[^;&|`(\n]|(?<=>)&)*\n?"

_found = lru_cache(maxsize=1024)(find_program)


def on_path(name: str) -> str | None:
    """The full path of the program that a bare name runs."""
    return _found(name, os.environ.get("PATH", os.defpath), os.getcwd())


def exported_functions() -> dict[str, str]:
    """What `export -f` left in the environment: each function's name, and its text from the `()` on."""
    matches = ((re.fullmatch(_EXPORTED_FUNCTION, name), name) for name in os.environ if name.startswith("BASH_FUNC_"))
    return {match[1]: os.environ[name] for match, name in matches if match}


def misread_by_sh(outline: Outline) -> str | None:
    """Something in the script that sh would accept, and not carry out as bash does."""
    from fourstate.templates.shell.pipelines import checked_pipelines

    found = outline.bash_syntax + [
        f"${name}" for name in sorted(outline.variables) if re.fullmatch(_BASH_VARIABLE, name)
    ]
    for pipeline in outline.pipelines:
        for command in pipeline.commands:
            texts = [word.text for word in command.words]
            if texts and texts[0] in _ONLY_IN_BASH.split():
                found.append(texts[0])
            elif usage := re.match(_BASH_USAGE, " ".join(texts)):
                found.append("==" if usage[1] else usage[0])
    if found:
        return f"misread `{found[0]}`"
    return "hide a failure inside a pipeline" if checked_pipelines(outline) else None


def check_sh_will_do(outline: Outline) -> None:
    if problem := misread_by_sh(outline):
        raise UsageError(
            f"Scripts run in bash, which is not installed, and {SH} would {problem}. "
            "Install bash or, to accept what sh does, run the script through `sh -c`."
        )


def first_word(script: str) -> str | None:
    """The name that the script's first command is called by, if that is written out plainly."""
    found = re.match(_FIRST_WORD, script)
    return found[1] if found and not found[1].isdigit() else None


def runs_one_program(script: str) -> bool:
    """Whether it does no more than change folder and run one command."""
    return bool(re.fullmatch(r"(?:cd [^\s;&|`(]+ *&& *)?" + _ONE_COMMAND, script))
