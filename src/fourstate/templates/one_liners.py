"""What can be told of a shell script from its outline."""

from __future__ import annotations

import re

_FIRST_WORD = r"\s*([\w./+-]+)(?:\s+(?![\s(])|\s*$|\s*[;|&<>])"
_ONE_COMMAND = r"(?:[^;&|`(\n]|(?<=>)&)*\n?"


def first_word(script: str) -> str | None:
    """The name that the script's first command is called by, if that is written out plainly."""
    found = re.match(_FIRST_WORD, script)
    return found[1] if found and not found[1].isdigit() else None


def runs_one_program(script: str) -> bool:
    """Whether it does no more than change folder and run one command."""
    return bool(re.fullmatch(r"(?:cd [^\s;&|`(]+ *&& *)?" + _ONE_COMMAND, script))
