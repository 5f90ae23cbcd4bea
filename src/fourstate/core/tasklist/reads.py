"""What a step reads besides its task: script files, variables and exported functions, each with a digest."""

from __future__ import annotations

import re
from collections.abc import Mapping

VARIABLE = "$"
FUNCTION = "()"
UNSET = ""
ABSENT = "absent"  # a file that a script sources if it is there
SECRET = "secret"
"""Stands for any value of a key or a password, so that a rotated one is no change."""
# These say where and by whom a job is run, not what it does. They differ between a terminal and cron.
_OF_THE_SESSION = (
    r"_|PATH|HOME|(?:OLD)?PWD|SHLVL|SHELL|USER|LOGNAME|E?UID|HOSTNAME|TMP(?:DIR)?|TERM(?:_\w+)?|COLUMNS|LINES|STY"
    r"|DISPLAY|LANG|EDITOR|PAGER|PS\d|NO_COLOR|COLORTERM|TMUX\w*|VIRTUAL_ENV\w*|(?:PYTHON|LD_LIBRARY_)PATH"
    r"|SSH_(?:AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|(?:JOB|BUILD|INVOCATION)_ID|\w+_VISIBLE_DEVICES"
    r"|GITHUB_(?:RUN_\w+|ENV|OUTPUT|STEP_SUMMARY)|(?:LOCAL_)?RANK"
    r"|(?:FOURSTATE|LC|XDG|SUDO|DBUS|CONDA|SLURM|PBS|LSB|SGE|KUBERNETES)_\w+|(?i:\w+_proxy)"
)

Reads = Mapping[str, str]
"""Digests, by a file's path, by `$NAME`, or by `name()`."""


def is_of_the_session(variable: str) -> bool:
    return re.fullmatch(_OF_THE_SESSION, variable) is not None


def changes_in_reads(before: Reads, now: Reads) -> list[str]:
    """Each change in words. A name that only one side has is none: a release before 0.2.0 recorded no names."""
    return [
        _in_words(name, digest, now[name])
        for name, digest in before.items()
        if now.get(name, digest) != digest and (digest, now[name]) != (UNSET, SECRET)
    ]


def now_unset(before: Reads, now: Reads) -> list[str]:
    """The variables and functions that had a value, and have none now."""
    return [name for name, digest in before.items() if digest != UNSET and now.get(name) == UNSET]


def _in_words(name: str, before: str, now: str) -> str:
    if now == UNSET:
        return f"{name} was set, and is now unset"
    if before == UNSET:
        return f"{name} was unset, and is now set"
    if ABSENT in (before, now):
        return f"{name} was {'deleted' if now == ABSENT else 'created'}"
    return f"{name} has another value" if name.startswith(VARIABLE) else f"{name} was edited"
