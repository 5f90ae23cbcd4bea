"""Which scripts dash carries out exactly as bash does. It starts in half the time, and for short tasks that counts.

Only what is known to be the same is let through: programs with plain words, joined by `;`, `&&` or `||`, with
redirections that cannot fail (for one that does, dash exits 2 and bash 1). Anything else is bash's.
"""

from __future__ import annotations

import os
import re
from functools import cache

from fourstate.system.spawning import head_of, missing_interpreter
from fourstate.templates.placeholders import MARK
from fourstate.templates.shell.bash import on_path
from fourstate.templates.shell.outline import Edit, Outline, Pipeline

_PART_OF_A_WORD = rf"""[\w./,:+@%={MARK}-]|'[^']*'|"[^"$`\\]*["]"""
_REDIRECTION = r" (?:[12]?>&[12]|(?:[12]?>>?|<) */dev/null)(?![^ \n;&|])"
_PLAIN_SCRIPT = rf"(?:{_REDIRECTION}|{_PART_OF_A_WORD}|[ \n;]|&&|\|\|)*+"
_SET_THEM_APART = {"BASH_ENV", "BASHOPTS", "SHELLOPTS", "EXECIGNORE", "OPTIND"}


def find_dash() -> str | None:
    """None if the environment would not be the same in it: it drops a variable such as `a-b`, and bash's functions."""
    if _SET_THEM_APART & os.environ.keys() or not all(name.isascii() and name.isidentifier() for name in os.environ):
        return None
    return on_path("dash")


def has_plain_syntax(outline: Outline) -> bool:
    if not re.fullmatch(_PLAIN_SCRIPT, outline.text):
        return False
    return bool(outline.pipelines) and all(map(_is_a_simple_command, outline.pipelines))


def _is_a_simple_command(pipeline: Pipeline) -> bool:
    command = pipeline.commands[0]
    return command.is_simple and bool(command.words) and not pipeline.is_prefixed


@cache
def starts_by_itself(path: str) -> bool:
    """A script with no #! line, or a bad one, does not. What happens then is up to the shell, so it has to be bash."""
    head = head_of(path)
    return head.startswith((b"#!", b"\x7fELF")) and not missing_interpreter(head)


def ending_in_place(outline: Outline) -> Edit:
    """Has the last program take the shell's place, as bash does unasked."""
    start = outline.pipelines[-1].start
    return Edit(start, start, "exec ")
